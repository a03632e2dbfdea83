"""`useq use`, run by nobody, on real faults in a guest."""

import contextlib
import ctypes
import errno
import fcntl
import os
import shlex
import struct
import subprocess
from pathlib import Path

import pytest
from harness import USEQ, Process, run, spawn, workload
from harness.inputs.counters import Machine, replay
from harness.process import NOBODY, eventually
from harness.setups.devices import dd, load_module, null_disk, scsi_disk, set_scsi
from harness.use import Report, strain, sweep

in_the_guest = pytest.mark.guest("6.12")

CGROUPS = Path("/sys/fs/cgroup")
MIB = 1 << 20


def counter(path, name):
    words = Path(path).read_text().split()
    return int(words[words.index(name) + 1])


@contextlib.contextmanager
def cgroup(folder, **settings):
    """A setting's first underscore stands for a dot."""
    if (folder.parent / "cgroup.subtree_control").exists():
        (folder.parent / "cgroup.subtree_control").write_text("+cpu +memory +pids")
    folder.mkdir()
    try:
        for name, value in settings.items():
            (folder / name.replace("_", ".", 1)).write_text(str(value))
        yield folder
    finally:
        eventually(lambda: not (folder / "cgroup.procs").read_text())
        folder.rmdir()


def inside(*folders):
    moves = [f"echo $$ > {shlex.quote(str(folder))}/cgroup.procs" for folder in folders]
    return ["sh", "-ec", "; ".join([*moves, 'exec "$@"']), "sh"]


@contextlib.contextmanager
def mounted(kind, folder, options):
    libc = ctypes.CDLL(None, use_errno=True)
    folder.mkdir()
    eventually(lambda: libc.mount(b"none", bytes(folder), kind.encode(), 0, options.encode()) == 0)
    try:
        yield folder
    finally:
        libc.umount2(bytes(folder), 2)  # MNT_DETACH
        folder.rmdir()


def follow(report):
    """Runs the next command as a shell would, but for less long."""
    command = report.next.replace("-d 10s", "-d 0.5s -f json").replace("useq", str(USEQ), 1)
    return spawn(["sh", "-c", command])


def slow_disk(milliseconds, depth):
    return null_disk(irqmode=2, completion_nsec=milliseconds * 1000000, hw_queue_depth=depth,
                     submit_queues=1)


@in_the_guest
def test_an_idle_machine_has_no_lead():
    report = sweep("-d", "2s")
    assert report.lead is None
    assert not [row for row in report.record["rows"] if row["verdict"] in ("saturated", "errors")]
    assert report.row("cpu")["errors"] == 0
    assert report.row("net", "lo")["utilization"] is None


@in_the_guest
def test_saturated_cpus_lead():
    with strain("cpu", 8):
        report = sweep()
    assert report.lead == ("cpu", "all")
    assert report.row("cpu")["verdict"] == "saturated"
    assert report.row("cpu")["saturation"] == pytest.approx(3, abs=0.6)


@in_the_guest
def test_busy_cpus_with_nobody_waiting_are_not_saturated():
    with strain("cpu", 2):
        row = sweep("cpu", "-d", "2s").row("cpu")
    assert row["utilization"] > 0.95 and row["verdict"] == "busy"
    assert "no threads wait" in row["evidence"]


@in_the_guest
def test_one_hot_cpu_shows_under_a_low_mean():
    with strain("cpu", 1):
        row = sweep("cpu").row("cpu")
    assert row["utilization"] < 0.9 and row["verdict"] == "busy"
    assert row["readings"]["hottest_cpu"] == 0 and "hot CPU: cpu0" in row["evidence"]


@in_the_guest
def test_a_burst_shows_inside_a_calm_average():
    with strain("bursts", 700):
        row = sweep("cpu", "-d", "2s").row("cpu")
    assert row["utilization"] < 0.7 and row["utilization_peak"] > 0.9
    assert row["verdict"] == "busy" and "burst" in row["evidence"]


@in_the_guest
def test_a_load_of_uninterruptible_sleep_is_not_blamed_on_the_cpus():
    with strain("asleep", 50):
        eventually(lambda: os.getloadavg()[0] > 3)
        report = sweep("cpu")
    row = report.row("cpu")
    assert report.lead is None and row["saturation"] < 0.4
    assert row["readings"]["uninterruptible"] == pytest.approx(50, abs=2)
    assert "uninterruptible sleep" in row["evidence"]


@in_the_guest
def test_a_saturated_disk_leads():
    with slow_disk(40, depth=2) as disk, strain("disk", 8, disk.path):
        report = sweep()
    assert report.lead == ("disk", disk.name)
    assert report.row("disk", disk.name)["verdict"] == "saturated"


@in_the_guest
def test_a_parallel_disk_that_is_always_busy_is_not_saturated():
    with slow_disk(8, depth=64) as disk, strain("disk", 6, disk.path):
        report = sweep("disk")
    row = report.row("disk", disk.name)
    assert row["utilization"] > 0.9 and row["saturation"] > 2
    assert row["verdict"] == "busy" and report.lead is None and "parallel" in row["evidence"]


@in_the_guest
def test_disks_come_and_go():
    with Process([USEQ, "use", "disk", "every", "100ms", "-f", "json"]) as process:
        process.wait_for('"type":"use"')
        with slow_disk(1, depth=64) as disk, strain("disk", 1, disk.path):
            process.wait_for(" each")
        process.wait_for("it has since gone")
        seen = process.stdout.count("\n")
        process.wait_until(lambda: process.stdout.count("\n") > seen + 1)
        windows = [Report(record).rows("disk") for record in process.stop().of_type("use")]
    assert disk.name not in windows[0] and disk.name not in windows[-1]
    assert all(0 <= (rows[disk.name]["utilization"] or 0) <= 1 for rows in windows
               if disk.name in rows)


def ask_for_a_missing_page(disk):
    """An INQUIRY through SG_IO, as monitoring tools make."""
    command = ctypes.create_string_buffer(bytes([0x12, 1, 0xc7, 0, 64, 0]))
    reply = ctypes.create_string_buffer(64)
    header = bytearray(struct.pack("iiBBHIPPPI", ord("S"), -3, 6, 0, 0, len(reply),
                                   ctypes.addressof(reply), ctypes.addressof(command), 0, 5000))
    with open(disk.path, "rb") as file:
        fcntl.ioctl(file, 0x2285, header.ljust(88, b"\0"))


@pytest.mark.guest
def test_a_scsi_disk_has_errors_only_when_requests_fail():
    disk = scsi_disk()
    unsuccessful = Path("/sys/block", disk.name, "device/ioerr_cnt")
    with USEQ.open("rb") as binary, Process(
            [*NOBODY, f"/proc/self/fd/{binary.fileno()}", "use", "disk", "every", "100ms", "-f",
             "json"], pass_fds=[binary.fileno()]) as process:
        def rows_during(action):
            before, first = int(unsuccessful.read_text(), 16), process.stdout.count('"type":"use"')
            action()
            last = process.stdout.count('"type":"use"') + 2
            process.wait_until(lambda: process.stdout.count('"type":"use"') > last)
            assert int(unsuccessful.read_text(), 16) > before
            return slice(first, last + 1)

        process.wait_for('"type":"use"')
        asked = rows_during(lambda: [ask_for_a_missing_page(disk), spawn(dd(disk, 4096, 20))])
        # Its sector 0x1234 then has a medium error.
        set_scsi(opts=2)
        try:
            failed = rows_during(lambda: spawn(dd(disk, 512, 1, "skip=4660"), status=1))
        finally:
            set_scsi(opts=0)
        rows = [Report(record).row("disk", disk.name) for record in process.stop().of_type("use")]
    assert {row["errors"] for row in rows[asked]} == {0}
    assert "errors" not in {row["verdict"] for row in rows[asked]}
    assert [(row["errors"], row["verdict"]) for row in rows[failed] if row["errors"]] == [
        (1, "errors")]


@in_the_guest
def test_a_saturated_link_leads(network):
    load_module("sch_tbf")
    subprocess.run(["tc", "qdisc", "add", "dev", network.device, "root", "tbf", "rate", "200kbit",
                    "burst", "4k", "limit", "8k"], check=True)
    with strain("udp", 4000):
        report = sweep()
    row = report.row("net", network.device)
    assert report.lead == ("net", network.device) and row["verdict"] == "saturated"
    assert row["saturation"] > 10 and "qdisc" in row["evidence"]


@in_the_guest
def test_a_listener_that_turns_connections_away_leads(network):
    with strain("listen", 1):
        report = sweep("net", "tcp")
    assert report.lead == ("tcp", "all") and report.row("tcp")["verdict"] == "saturated"
    assert 0 < report.row("tcp")["saturation"] * report.record["seconds"] \
        <= network.counters()["TcpExtListenOverflows"] * 1.05


@in_the_guest
def test_a_target_in_another_network_namespace_has_rows_of_its_own():
    apart = ["unshare", "--net", "sh", "-ec", 'ip link set lo up; exec "$@"', "sh"]
    with cgroup(CGROUPS / "apart") as group, \
            strain("listen", 1, under=[*inside(group), *apart]) as server:
        reports = [sweep("net", "tcp", *target)
                   for target in (("-p", server.pid), ("--cgroup", group))]
    for report in reports:
        assert report.lead == ("tcp", "target") and report.row("tcp")["verdict"] == "ok"
        assert report.row("net", "target:lo")["readings"]["packets"] > 0
    assert set(sweep("tcp", "-d", "10ms", "-p", os.getpid()).rows("tcp")) == {"all"}


@in_the_guest
def test_a_full_file_system_leads():
    with mounted("tmpfs", Path("/run/no space"), "size=2m") as space, \
            mounted("tmpfs", Path("/run/no-inodes"), "nr_inodes=2") as inodes:
        with pytest.raises(OSError) as failure:
            (space / "big").write_bytes(bytes(3 * MIB))
        assert failure.value.errno == errno.ENOSPC
        (inodes / "last").touch()
        report = sweep()
    assert report.lead == ("fs", str(space))
    for folder, lack in (space, "out of space"), (inodes, "out of inodes"):
        row = report.row("fs", str(folder))
        assert (row["utilization"], row["saturation"], row["verdict"]) == (1, 1, "saturated")
        assert lack in row["evidence"]


@in_the_guest
def test_a_hung_mount_holds_up_nothing_else():
    load_module("fuse")
    with open("/dev/fuse", "r+b", buffering=0) as server, mounted(
            "fuse", Path("/run/hung"),
            f"fd={server.fileno()},rootmode=40000,user_id=0,group_id=0,allow_other"):
        report = sweep("fs", "-d", "1.5s")
    row = report.row("fs", "/run/hung")
    assert row["utilization"] is None and row["verdict"] == "unknown" and "hung" in row["evidence"]
    assert report.lead == ("fs", "/run/hung")
    assert report.row("fs", "/tmp")["utilization"] is not None, "it is asked by the same process"


# Time that the host steals counts against a quota, and a small one takes many periods to repay it.
QUOTA_US = 40000


@in_the_guest
def test_a_throttled_ancestor_leads_on_an_idle_host():
    with cgroup(CGROUPS / "it's capped", cpu_max=f"{QUOTA_US} 100000") as parent, \
            cgroup(parent / "app") as child, strain("cpu", 2, under=inside(child)) as spinner:
        whole, targeted = sweep(), sweep("cgroups", "-p", spinner.pid)
        assert [row["comm"] for row in follow(whole).rows] == ["strain"]
    assert whole.lead == targeted.lead == ("cgroups", "/it's capped")
    assert whole.row("cpu")["verdict"] != "saturated"
    assert set(targeted.rows("cgroups")) == {"/", "/it's capped", "/it's capped/app"}
    row = targeted.row("cgroups", "/it's capped")
    assert row["saturation"] > 0.6 and row["utilization"] > 0.7 and "ancestor" in row["evidence"]


@in_the_guest
def test_a_container_is_told_its_own_limits():
    with cgroup(CGROUPS / "box", cpu_max="150000 100000", memory_max=256 * MIB,
                pids_max=50) as box:
        enter = [*inside(box), "unshare", "--cgroup", "--mount", "sh", "-ec",
                 f'umount {CGROUPS}; mount -t cgroup2 none {CGROUPS}; exec "$@"', "sh"]
        report = sweep("-d", "0.3s", under=enter)
    [(name, row)] = report.rows("cgroups").items()
    assert name == "/"
    assert (row["readings"]["cpu_limit"], row["readings"]["memory_limit"]) == (1.5, 256 * MIB)
    assert report.row("limits", "tasks in /")["readings"]["limit"] == 50
    assert "may use 1.5" in report.row("cpu")["evidence"]
    assert "may use 256 MiB" in report.row("memory")["evidence"]


@in_the_guest
def test_a_cgroups_cache_is_not_taken_for_used_memory():
    with null_disk() as disk, open(disk.path, "rb"), \
            cgroup(CGROUPS / "reader", memory_max=32 * MIB) as group:
        spawn([*inside(group), "dd", f"if={disk.path}", "of=/dev/null", "bs=1M", "count=48"])
        assert int((group / "memory.current").read_text()) > 24 * MIB
        report = sweep("cgroups", "-d", "0.2s")
    assert report.lead is None and report.row("cgroups", "/reader")["utilization"] < 0.25


@pytest.mark.guest
def test_a_cgroup_that_thrashes_its_cache_on_a_slow_disk_is_saturated_in_every_sweep():
    limit = 96 * MIB
    with slow_disk(10, depth=64) as disk, open(disk.path, "rb"), \
            cgroup(CGROUPS / "thrasher", memory_max=limit) as group:
        spawn([*inside(group), "dd", f"if={disk.path}", "of=/dev/null", "bs=1M", "count=160"])
        disk.tune("read_ahead_kb", 0)
        with strain("thrash", 160, disk.path, under=inside(group)) as reader:
            eventually(lambda: counter(group / "memory.stat", "workingset_refault_file") > 100)
            output = run("use", "memory", "cgroups", "every", "1s", "-d", "4s", "-f", "json",
                         "-p", reader.pid)
            alone = sweep("memory", "--cgroup", group)
    for report in map(Report, output.of_type("use")[:4]):
        row = report.row("cgroups", "/thrasher")
        assert row["readings"]["reread"] < limit / 100
        assert row["verdict"] == report.row("memory", "target")["verdict"] == "saturated"
        assert report.lead == ("cgroups", "/thrasher")
    assert alone.lead == ("memory", "target") and alone.next.endswith(f"--cgroup {group}")


@in_the_guest
def test_a_target_s_memory_is_held_against_its_cgroup_s_limit():
    with cgroup(CGROUPS / "roomy", memory_max=128 * MIB) as parent, \
            cgroup(parent / "app") as group, \
            Process([*inside(group), *workload("pages", "hold", 32)]) as holder:
        holder.wait_for("ready")
        rows = [sweep("memory", "-d", "0.2s", *target).row("memory", "target")
                for target in (("-p", holder.pid), ("--cgroup", group))]
    for row in rows:
        assert row["readings"]["resident"] == pytest.approx(32 * MIB, abs=3 * MIB)
        assert row["readings"]["memory_limit"] == 128 * MIB and "/roomy" in row["evidence"]
        assert row["utilization"] == pytest.approx(0.25, abs=0.03) and row["verdict"] == "ok"


@in_the_guest
def test_a_kill_at_a_cgroups_limit_leads_before_the_systems_count_of_it():
    with cgroup(CGROUPS / "small", memory_max=8 * MIB) as group:
        output = run("use", "-f", "json", "-a",
                     "-c", shlex.join([*inside(group), *workload("pages", "hold", 64)]))
    report = Report.of(output)
    assert report.lead == ("cgroups", "/small")
    assert report.row("cgroups", "/small")["errors"] == report.row("memory")["errors"] == 1


@in_the_guest
def test_a_process_out_of_descriptors_leads():
    with strain("descriptors", 64) as process:
        process.wait_until(lambda: len(os.listdir(f"/proc/{process.pid}/fd")) == 64)
        report = sweep("limits", "-d", "0.1s")
    assert report.lead == ("limits", "descriptors") and report.next.endswith(f"-p {process.pid}")


@in_the_guest
def test_the_query_for_machine_checks_runs(tmp_path):
    machine = Machine(tmp_path)
    machine.run(machine_checks=1)
    assert follow(replay(machine)).results


@pytest.mark.guest("6.1")
def test_version_1_cgroups():
    def is_only_the_root():
        [words] = [line.split() for line in Path("/proc/cgroups").read_text().splitlines()
                   if line.startswith("cpu\t")]
        return words[2] == "1"

    # A controller leaves a hierarchy only once its groups have died, which takes a moment.
    enabled = CGROUPS / "cgroup.subtree_control"
    before = enabled.read_text().split()
    enabled.write_text("-cpu")
    with mounted("cgroup", Path("/run/v1"), "cpu,cpuacct") as top:
        with cgroup(top / "old", cpu_cfs_quota_us=QUOTA_US) as group, \
                cgroup(group / "app") as child, strain("cpu", 1, under=inside(child)):
            report = sweep("cpu", "cgroups")
        eventually(is_only_the_root)
    eventually(lambda: "cpu" in (CGROUPS / "cgroup.controllers").read_text().split())
    enabled.write_text("+cpu" if "cpu" in before else "-cpu")
    row = report.row("cgroups", "/old")
    assert report.lead == ("cgroups", "/old") and report.next.endswith("--cgroup /run/v1/old")
    assert row["saturation"] > 0.6 and row["utilization"] > 0.7
    assert row["readings"]["cpu_limit"] == QUOTA_US / 100000


# Last, because it empties the guest's cache of the host's files.
@in_the_guest
def test_a_shortage_of_memory_leads_before_the_disk_that_it_thrashes():
    huge_pages = Path("/proc/sys/vm/nr_hugepages")
    # A boosted kswapd frees more at once than the emulated guest reads in a whole sweep.
    boost = Path("/proc/sys/vm/watermark_boost_factor")
    usual_boost = boost.read_text()
    spare = counter("/proc/meminfo", "MemAvailable:") * 1024 - 260 * MIB
    try:
        boost.write_text("0")
        huge_pages.write_text(str(spare // (2 * MIB)))
        scanned = counter("/proc/vmstat", "workingset_refault_file")
        with slow_disk(1, depth=1) as disk, strain("thrash", 500, disk.path):
            eventually(lambda: counter("/proc/vmstat", "workingset_refault_file") > scanned + 5000)
            report = sweep("-d", "2s")
    finally:
        huge_pages.write_text("0")
        boost.write_text(usual_boost)
    assert report.lead == ("memory", "all") and report.row("memory")["verdict"] == "saturated"

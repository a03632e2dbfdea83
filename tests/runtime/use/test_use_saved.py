"""`useq use` on saved counter files: what no emulator can make, and every kind of lead."""

import os
import random
import re
import shlex
import tempfile
from collections import Counter
from pathlib import Path

import pytest
from harness import run
from harness.inputs.counters import BOOT_TIME, GIB, Machine, replay, run_on
from harness.inputs.troubles import (BURSTS, CONNTRACK, FS_ERRORS, GIGABIT, JAMMED, SLOTS, SPINNING,
                                     TROUBLES, cpu_stat, descriptors, in_group, limited_memory,
                                     report_on, root_mounted)
from harness.places import CHECKOUT

pytestmark = pytest.mark.unprivileged


@pytest.fixture
def folder():
    """In memory, where thousands of small files cost little."""
    with tempfile.TemporaryDirectory(dir="/dev/shm", prefix="useq-test-") as path:
        yield Path(path)


@pytest.fixture
def machine(folder):
    return Machine(folder)


def test_a_calm_machine_has_no_lead(machine):
    machine.run(cpus={0: {"user": 10, "iowait": 80}})
    report = replay(machine)
    assert report.lead is None and report.record["seconds"] == 1
    assert report.row("cpu")["utilization"] == 0.05, "waiting for I/O is idle time"
    assert {row["verdict"] for row in report.record["rows"]} == {"ok"}


def test_steal_is_saturation_and_not_use(machine):
    machine.run(cpus=dict.fromkeys((0, 1), {"user": 30, "steal": 40}))
    row = replay(machine).row("cpu")
    assert (row["utilization"], row["verdict"]) == (0.3, "saturated")
    assert "40% steal" in row["evidence"]
    assert row["readings"]["steal"] == 0.4


def test_softirq_on_one_cpu_shows(folder):
    machine = Machine(folder, cpus=64)
    machine.run(cpus={17: {"softirq": 85}})
    row = replay(machine).row("cpu")
    assert row["utilization"] < 0.02 and row["verdict"] == "busy"
    assert "cpu17 spends 85% in softirq" in row["evidence"]


def test_a_cpu_that_goes_offline_and_iowait_that_steps_back_make_no_false_figure(machine):
    machine.run(cpus={0: {"user": 50, "iowait": 10}, 1: {"user": 50}})
    del machine.cpus[1]
    machine.cpus[0]["iowait"] -= 3
    machine.run(cpus={0: {"user": 50}})
    row = replay(machine).row("cpu")
    assert row["utilization"] == row["utilization_peak"] == 0.5


def test_cache_is_not_used_memory(machine):
    machine.files["proc/meminfo"] = ("MemTotal: 8000000 kB\nMemFree: 100000 kB\n"
                                     "MemAvailable: 6000000 kB\nBuffers: 0 kB\n"
                                     "Cached: 6000000 kB\nSReclaimable: 0 kB\n")
    machine.run()
    row = replay(machine).row("memory")
    assert (row["utilization"], row["verdict"]) == (0.25, "ok")
    assert "is reclaimable cache" in row["evidence"]


@pytest.mark.parametrize("pages, verdict", [(0, "ok"), (20000, "saturated")])
def test_without_psi_stalls_are_unknown_and_swapping_decides(machine, pages, verdict):
    machine.has_psi = False
    machine.run(pswpin=pages, pswpout=pages)
    row = replay(machine).row("memory")
    assert row["saturation"] is None and row["verdict"] == verdict and "no PSI" in row["evidence"]
    assert re.search(r"^memory .* unknown ", run_on(machine).stdout, re.M)


@pytest.mark.parametrize("speed, duplex, share", [
    ("1000", "full", 0.4), ("1000", "half", 0.6), ("-1", "full", None), ("10", "full", None)])
def test_a_links_share_needs_a_speed_that_is_real(machine, speed, duplex, share):
    machine.files |= {"sys/class/net/eth0/speed": speed, "sys/class/net/eth0/duplex": duplex}
    machine.run(interfaces={"eth0": {"rx_bytes": 50_000_000, "tx_bytes": 25_000_000}})
    row = replay(machine).row("net", "eth0")
    assert row["utilization"] == share and ("speed unknown" in row["evidence"]) == (share is None)


def test_counters_that_wrap(machine):
    machine.disks["sda"].update(busy_ms=2**32 - 200, weighted_ms=2**32 - 100)
    machine.interfaces["eth0"].update(rx_bytes=2**32 - 1000, rx_packets=5)
    machine.save()
    machine.run(disks={"sda": {"reads": 10, "read_ms": 500, "busy_ms": 500 - 2**32,
                               "weighted_ms": 500 - 2**32}},
                interfaces={"eth0": {"rx_bytes": 3000 - 2**32, "rx_packets": 2}})
    report = replay(machine)
    assert report.row("disk", "sda")["utilization"] == report.row("disk", "sda")["saturation"] == .5
    assert report.row("net", "eth0")["readings"]["rx_bytes"] == 3000


def test_counters_that_reset(machine):
    machine.disks["sda"].update(reads=10**6, busy_ms=2**32 - 200)
    machine.interfaces["eth0"].update(rx_bytes=2**32 - 1000, rx_packets=10**6, rx_drops=10**6)
    machine.save()
    machine.disks["sda"] = Counter(reads=10, busy_ms=100)
    machine.interfaces["eth0"] = Counter(rx_bytes=500, rx_packets=1)
    machine.run()
    report = replay(machine)
    assert report.lead is None and report.row("disk", "sda")["utilization"] == 0.1
    assert report.row("net", "eth0")["readings"]["rx_bytes"] == 500


def test_a_new_device_is_not_charged_with_its_past_and_one_that_has_gone_does_not_lead(machine):
    machine.run(disks={"sda": JAMMED, "sdb": {"reads": 10**6, "busy_ms": 10**7}})
    del machine.disks["sda"]
    machine.run(disks={"sdb": {"reads": 10, "busy_ms": 100}, "sdc": JAMMED})
    report = replay(machine)
    rows = report.rows("disk")
    assert report.lead is None and "gone" in rows["sda"]["evidence"]
    assert rows["sdb"]["utilization"] == 0.1
    assert (rows["sdc"]["utilization"], rows["sdc"]["verdict"]) == (None, "unknown")


def test_partitions_are_not_disks(machine):
    names = "sda1 sdaa nvme0n1 nvme0n1p2 nvme0n10 dm-1 dm-10".split()
    machine.run(disks=dict.fromkeys(names, {"reads": 1}))
    assert set(replay(machine).rows("disk")) == {"sda", *names} - {"sda1", "nvme0n1p2"}


def test_a_disk_that_is_always_busy_with_one_request_is_not_saturated(machine):
    machine.run(disks={"sda": {"reads": 200, "read_ms": 990, "busy_ms": 1000, "weighted_ms": 990}})
    report = replay(machine)
    assert report.lead is None and report.row("disk", "sda")["verdict"] == "busy"
    assert "none waits" in report.row("disk", "sda")["evidence"]


def test_a_mean_hides_no_burst(machine):
    for second in range(10):
        machine.run(disks={"sda": JAMMED} if second == 4 else {})
    row = replay(machine).row("disk", "sda")
    assert (row["utilization"], row["utilization_peak"]) == (0.097, 0.97)
    assert (row["saturation"], row["saturation_peak"]) == (1.12, 11.2)
    assert row["verdict"] == "busy" and "bursts, 11.2 deep" in row["evidence"]
    assert "lead: disk sda makes requests queue in bursts" in run_on(machine).stdout


def test_a_disk_that_rests_between_bursts_is_saturated_and_leads_after_what_lasts(machine):
    machine.running = 6
    machine.run(cpus={0: SPINNING, 1: SPINNING}, disks={"sda": BURSTS})
    row = replay(machine).row("disk", "sda")
    assert (row["utilization"], row["saturation"], row["verdict"]) == (0.7, 25, "saturated")
    assert replay(machine, "disk").lead == ("disk", "sda")
    assert replay(machine).lead == ("cpu", "all")


def test_a_burst_that_flash_takes_in_its_stride_is_no_lead(machine):
    for second in range(4):
        machine.run(disks={"sda": {"reads": 100000, "read_ms": 25000, "busy_ms": 1000,
                                   "weighted_ms": 25000}} if second == 1 else {})
    assert replay(machine).lead is None


def test_a_flush_is_not_outstanding_twice(machine):
    """One caller of fsync. The kernel adds the flush's time to that of the write that asked."""
    machine.run(disks={"sda": {"writes": 40, "write_ms": 1000, "flushes": 40, "flush_ms": 1000,
                               "busy_ms": 1000, "weighted_ms": 2000}})
    row = replay(machine).row("disk", "sda")
    assert (row["saturation"], row["verdict"]) == (1, "busy")


def test_a_drop_that_a_driver_counts_twice_is_one(machine):
    """As igb does with what it misses, and virtio_net with what it cannot send."""
    machine.run(interfaces={"eth0": {"rx_drops": 30, "rx_fifo": 30, "tx_drops": 5, "tx_fifo": 5}})
    assert replay(machine).row("net", "eth0")["saturation"] == 35


def test_a_conntrack_limit_of_0_is_none(machine):
    machine.files |= {CONNTRACK + "max": "0", CONNTRACK + "count": "99"}
    machine.run()
    row = replay(machine).row("limits", "conntrack")
    assert (row["verdict"], row["evidence"]) == ("ok", "99, with no limit")


@pytest.mark.parametrize("full, counting", [("a", ["a/b"]), ("a/b", ["a", "a/b"])],
                         ids=["6.1", "6.12"])
def test_the_full_group_leads_wherever_its_refusals_are_counted(machine, full, counting):
    for name in "a", "a/b":
        machine.files |= in_group(name, pids_max=9 if name == full else 999, pids_current=9,
                                  pids_events="max 0")
    machine.run(files={f"sys/fs/cgroup/{name}/pids.events": f"max {9 if name == 'a' else 4}\n"
                       for name in counting})
    assert replay(machine).lead == ("limits", f"tasks in /{full}")


def test_a_target_outside_the_container_is_not_given_the_containers_limits(machine):
    machine.files |= {f"proc/{os.getpid()}/cgroup": "0::/../other\n",
                      **in_group(".", cpu_max="50000 100000", cpu_stat=cpu_stat(0, 0, 0))}
    machine.run(files=in_group(".", cpu_stat=cpu_stat(500000, 10, 9)))
    report = replay(machine, "cgroups", "-p", os.getpid())
    [row] = report.record["rows"]
    assert report.lead is None and (row["saturation"], row["verdict"]) == (None, "unknown")


def test_sleepers_are_counted_by_thread_whatever_their_names(machine):
    def stat(state):
        return f"7 (a) D (b) {state} 1 1 1 0 -1 0 0 0 0 0 0 0 0 0 20 0 9 0 1 0 1\n"

    machine.files |= {"proc/loadavg": "8.00 8.00 8.00 1/100 999\n", "proc/7/stat": stat("S"),
                      **{f"proc/7/task/{tid}/stat": stat("D" if tid > 7 else "S")
                         for tid in range(7, 16)}}
    machine.run()
    assert replay(machine).row("cpu")["readings"]["uninterruptible"] == 8


def test_version_1_memory_in_a_container_that_sees_only_its_own_group(machine):
    def group(failures):
        return in_group("memory", memory_limit_in_bytes=GIB, memory_usage_in_bytes=GIB,
                        memory_failcnt=failures, memory_oom_control="under_oom 0\noom_kill 0",
                        memory_stat=f"inactive_file 1\ntotal_inactive_file {GIB // 32}")

    machine.files |= {
        "proc/self/mountinfo": "1 1 0:1 /docker/a /sys/fs/cgroup/memory rw - cgroup x rw,memory\n",
        "proc/self/cgroup": "4:memory:/docker/a\n0::/\n", **group(0)}
    machine.run(files=group(500))
    report = replay(machine)
    row = report.row("cgroups", "/docker/a")
    assert report.lead == ("cgroups", "/docker/a")
    assert (row["utilization"], row["saturation"]) == (31 / 32, None)
    assert "may use 1 GiB" in report.row("memory")["evidence"]


@pytest.mark.parametrize("pages, hits, verdict", [
    (8192, 9, "saturated"), (256, 9, "ok"), (8192, 0, "ok")])
def test_a_cache_that_does_not_fit_its_cgroup_shows_without_stalls(machine, pages, hits, verdict):
    def group(refaults, hits):
        return limited_memory("a", hits) | in_group(
            "a", memory_stat=f"inactive_file {GIB - 4096}\nworkingset_refault_file {refaults}")

    machine.files |= group(10**6, 0)
    machine.run(files=group(10**6 + pages, hits))
    report = replay(machine)
    row = report.row("cgroups", "/a")
    assert (row["readings"]["reread"], row["verdict"]) == (pages * 4096, verdict)
    assert report.lead == (("cgroups", "/a") if verdict == "saturated" else None)


@pytest.mark.parametrize("read_ms, verdict", [(950, "saturated"), (10, "ok")])
def test_a_little_rereading_matters_on_a_slow_disk(machine, read_ms, verdict):
    def group(refaults):
        return limited_memory("a") | in_group(
            "a", memory_stat=f"inactive_file {GIB - 4096}\nworkingset_refault_file {refaults}")

    machine.files |= group(0)
    machine.disks["sdb"] = Counter(reads=1)
    machine.run(files=group(95), disks={
        "sda": {"reads": 95, "read_sectors": 8 * 95, "read_ms": read_ms},
        "sdb": {"reads": 9000, "read_sectors": 2048 * 1000, "read_ms": 900}})
    assert replay(machine, "cgroups").row("cgroups", "/a")["verdict"] == verdict


FAILURE = "3,1,1000500000,-;critical medium error, dev sda, sector 8 op 0x0:(READ) flags 0x0\n"


@pytest.mark.parametrize("requests, commands, unsuccessful, log, failed", [
    ({}, 1, 1, FAILURE, 0), ({"reads": 50}, 51, 1, "", 0), ({"reads": 1}, 4, 3, "", 0),
    ({"writes": 90, "flushes": 10}, 41, 1, "", 0), ({"reads": 50}, 55, 6, "", 1),
    ({"reads": 50}, 60, 1, FAILURE, 1), ({"reads": 50}, 60, 1, FAILURE.replace("sda", "sdab"), 0)],
    ids=["inquiry", "inquiry under load", "retried", "shared flushes", "failed after retries",
         "failed among inquiries", "another disk failed"])
def test_only_a_failed_request_is_a_disk_s_error(machine, requests, commands, unsuccessful, log,
                                                 failed):
    def counts(done, errors):
        return {"sys/block/sda/device/iodone_cnt": hex(done),
                "sys/block/sda/device/ioerr_cnt": hex(errors)}

    machine.files |= counts(500, 7)
    machine.run(disks={"sda": requests},
                files=counts(500 + commands, 7 + unsuccessful) | {"dev/kmsg": log})
    row = replay(machine, "disk").row("disk", "sda")
    assert (row["errors"], row["verdict"]) == (failed, "errors" if failed else "ok")


@pytest.mark.parametrize("available, scanned, lead", [
    (236, 7000, ("memory", "all")), (236, 0, None), (1500, 7000, None)],
    ids=["squeezed", "by a cgroup", "data larger than memory"])
def test_a_cache_that_does_not_fit_the_machine_shows(machine, available, scanned, lead):
    machine.files["proc/meminfo"] = (
        f"MemTotal: {1974 << 10} kB\nMemAvailable: {available << 10} kB\nBuffers: 0 kB\n"
        f"Cached: {(available + 59) << 10} kB\nSReclaimable: 0 kB\n")
    machine.run(workingset_refault_file=6900, pgscan_kswapd=scanned, stalled_us=31000)
    assert replay(machine).lead == lead


def test_a_cause_leads_before_its_symptoms(machine):
    machine.files |= SLOTS
    machine.running = 9
    everything = {"cpus": {0: SPINNING, 1: SPINNING}, "disks": {"sda": JAMMED, "dm-0": JAMMED},
                  "OutSegs": 100, "RetransSegs": 50, "ListenOverflows": 9, "stalled_us": 400000}
    machine.disks["dm-0"] = Counter(reads=1)
    machine.run(**everything)
    assert replay(machine).lead == ("memory", "all")
    assert replay(machine, "cpu", "disk", "tcp").lead == ("disk", "sda")
    assert replay(machine, "cpu", "tcp").lead == ("cpu", "all")


@pytest.mark.parametrize("options, errors, since_boot, has_stopped", [
    ("ro,errors=remount-ro", 2, 60, True), ("rw,errors=remount-ro,emergency_ro", 2, 60, True),
    ("rw,shutdown", 0, -BOOT_TIME, True), ("rw,errors=remount-ro", 2, -60, False),
    ("rw", 2, 60, False), ("ro", 2, -60, False), ("ro", 0, -BOOT_TIME, False)])
def test_a_stopped_file_system_needs_no_new_error(machine, options, errors, since_boot,
                                                  has_stopped):
    machine.files |= {FS_ERRORS: f"{errors}\n", **root_mounted(options),
                      "sys/fs/ext4/sda/last_error_time": f"{BOOT_TIME + since_boot}\n"}
    machine.run()
    report = replay(machine)
    row = report.row("fs", "/")
    assert (row["errors"], row["verdict"]) == (0, "errors" if has_stopped else "ok")
    assert report.lead == (("fs", "/") if has_stopped else None)


@pytest.mark.parametrize("trouble", TROUBLES)
def test_each_trouble_leads(trouble, machine):
    resource, verdict, *_ = TROUBLES[trouble]
    report = report_on(trouble, machine)
    assert report.lead and report.lead[0] == resource
    assert report.row(*report.lead)["verdict"] == verdict


def test_there_is_a_trouble_for_every_lead():
    leads = re.findall(r"^ +\[LEAD_\w+\] =", (CHECKOUT / "runtime/use/leads.c").read_text(), re.M)
    assert len(leads) == len(TROUBLES)


def test_the_text_says_what_the_json_does_and_a_saved_run_redraws_it(machine, tmp_path):
    machine.files |= SLOTS
    machine.run(disks={"sda": JAMMED})
    text = run_on(machine, "--save", tmp_path / "run.json").stdout
    assert re.search(r"^disk sda +97% +97% +11\.2 +11\.2 +unknown saturated$", text, re.M)
    assert text.endswith(f"lead: disk sda is saturated\nnext: {replay(machine).next}\n")
    assert run("report", tmp_path / "run.json").stdout == text


def test_a_name_stays_text_on_the_screen_and_in_the_command(machine):
    name = "a'$(id)\"\\\x1b[2J"
    machine.interfaces[name] = Counter()
    machine.files[f"sys/class/net/{name}/speed"] = "1"
    machine.run(interfaces={name: {"tx_bytes": 125_000}})
    assert "\x1b" not in run_on(machine).stdout
    assert r'''dev == "a'$(id)\"\\\x1b[2J"''' in shlex.split(replay(machine).next)[2]


def test_a_large_machine_fits_one_screen(folder):
    def screen(height):
        lines = run_on(machine).stdout.splitlines()
        assert len(lines) <= height
        assert all(len(line) <= 80 for line in lines if not line.startswith("next: "))
        return " ".join(lines)

    machine = Machine(folder, cpus=256)
    machine.disks = {f"nvme{i}n1": Counter() for i in range(200)}
    for i in range(2000):
        machine.files |= in_group(f"pods/{i}", cpu_max="50000 100000", cpu_stat=cpu_stat(0, 0, 0))
    machine.run()
    assert "busiest of 200, all ok" in screen(23)

    throttled = {f"sys/fs/cgroup/pods/{i}/cpu.stat": cpu_stat(500000, 10, 2 + 7 * (i == 1234))
                 for i in range(1000, 1500)}
    twice_jammed = {name: 2 * amount for name, amount in JAMMED.items()}
    machine.run(disks=dict.fromkeys(list(machine.disks)[:90], twice_jammed), files=throttled)
    report = replay(machine)
    assert (len(report.rows("disk")), len(report.rows("cgroups"))) == (200, 2001)
    assert report.lead == ("cgroups", "/pods/1234")
    assert "110 more ok" in screen(32)


def test_nothing_readable_is_unknown_and_never_zero(tmp_path):
    machine = Machine(tmp_path / "nowhere")
    rows = replay(machine).record["rows"]
    assert {row["resource"] for row in rows} >= {"cpu", "memory", "tcp", "limits"}
    assert all((row["utilization"], row["saturation"], row["errors"], row["verdict"])
               == (None, None, None, "unknown") for row in rows)


@pytest.mark.parametrize("seed", range(12))
def test_damaged_files_give_no_crash_and_no_impossible_figure(machine, seed):
    chance = random.Random(seed)
    machine.files |= {**limited_memory("a"), **descriptors(9), **GIGABIT, **SLOTS}
    for _ in range(3):
        machine.run(cpus={0: SPINNING}, disks={"sda": JAMMED}, RetransSegs=9)
    debris = ["", "\n", " ", ":", "-", "-5", "9" * 19, "9" * 400, "nan", "0", "/", "\0", "\xff"]
    for path in sorted(machine.folder.rglob("*")):
        if path.is_file() and path.name != "uptime" and chance.random() < 0.6:
            parts = re.split(r"(\s)", path.read_text())
            for _ in range(chance.randint(1, 4)):
                parts[chance.randrange(len(parts))] = chance.choice(debris)
            path.write_text("".join(parts), encoding="latin-1")
    run_on(machine)
    for row in replay(machine).record["rows"]:
        assert 0 <= (row["utilization"] or 0) <= 1, row
        assert (row["saturation"] or 0) >= 0 and (row["errors"] or 0) >= 0, row

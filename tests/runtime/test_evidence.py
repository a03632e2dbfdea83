"""A check passes only on evidence: a whole run, its unfinished events, a sound filter."""

import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from harness import USEQ, Process, query, run, spawn, start, workload
from harness.calls import OPENAT, PREAD, READ_OF_INPUT
from harness.setups.devices import mapped, null_disk

NO_MKDIR = 'check syscall: count(name == "mkdirat") == 0'


def verdicts(output):
    return [(row["status"], row.get("reason")) for row in output.of_type("check")]


@pytest.mark.parametrize("number, flags, reason", [
    (signal.SIGTERM, ["-c", "sleep 1000"], "SIGTERM"),
    (signal.SIGHUP, ["-c", "sleep 1000"], "SIGHUP"),
    (signal.SIGINT, ["-c", "sleep 1000"], "Ctrl-C"),
    (signal.SIGINT, ["-d", "1h"], "Ctrl-C"),
    (signal.SIGTERM, [], "SIGTERM"),
    (signal.SIGINT, [], None),
])
def test_a_signal_before_the_end_leaves_a_check_unknown(number, flags, reason):
    with Process(["sleep", 1000]) as idle:
        with start(NO_MKDIR, *flags, *([] if "-c" in flags else ["-p", idle.pid])) as tracer:
            output = tracer.stop(number, status=3 if reason else 0)
    assert verdicts(output) == [
        ("unknown", f"{reason} stopped the run early") if reason else ("pass", None)]


def test_a_run_that_is_cut_short_still_fails_on_what_it_saw():
    program = ("check interval:ms:1: count() == 0\ncheck interval:ms:1: count() > 1000000\n"
               "check interval:ms:1: rate() < 1 every 1ms")
    with start(program, "-d", "1h") as tracer:
        output = tracer.stop(signal.SIGTERM, status=2)
    assert [status for status, _ in verdicts(output)] == ["fail", "unknown", "fail"]


def test_a_reader_who_leaves_is_the_reason_on_standard_error():
    with Process([USEQ, "-e", NO_MKDIR + '\nbegin { printf("x\\n"); }', "-c", "sleep 1000"],
                 stdout=subprocess.PIPE) as tracer:
        tracer.popen.stdout.readline()
        tracer.popen.stdout.close()
        assert "UNKNOWN: the output was closed" in tracer.finish(status=3).stderr


@pytest.mark.parametrize("flags, status", [(["-d", "1h"], 3), ([], 0)])
def test_a_target_must_last_as_long_as_was_asked(flags, status):
    with Process(["sleep", 1000]) as target, start(NO_MKDIR, "-p", target.pid, *flags) as tracer:
        target.popen.kill()
        [(_, reason)] = verdicts(tracer.finish(status))
    assert ("ended before the time was up" in (reason or "")) == bool(flags)


@pytest.mark.guest("6.12")
def test_a_cgroup_that_is_made_anew_was_not_watched():
    group = Path("/sys/fs/cgroup/restarted")
    group.mkdir()
    with start(NO_MKDIR, "--cgroup", group) as tracer:
        group.rmdir()
        group.mkdir()
        output = tracer.stop(status=3)
    group.rmdir()
    assert verdicts(output) == [("unknown", "cgroup /restarted was removed during the run")]


# One read has waited for over 200ms, and ten have returned at once.
TIPPED = {
    "count(latency > 200ms) == 0": "fail",
    "count(200ms <= latency) < 1 by comm": "fail",
    "count() == 0 where latency > 200ms": "fail",
    "count() <= 10": "fail",
    "sum(latency) < 200ms": "fail",
    "avg(latency) < 18ms": "fail",
    "p90(latency) < 1h": "pass",
    "quantile(latency, 1) < 190ms": "fail",
    "p99(latency) < 200ms": "unknown",
    "100 * count(latency > 200ms) / count() < 5": "fail",
    "count(latency < 200ms) / count() > 95%": "fail",
    "count(latency > 200ms) == 0 every 1h": "fail",
    "count(latency > 200ms && latency < 1h) == 0": "unknown",
    "count(latency > 200ms && error != 0) == 0": "unknown",
    "max(latency) < 200ms where error == 0": "unknown",
    "count(error == 0) / count() > 95%": "unknown",
    "count(error != 0) == 0": "pass",
    "count(latency > 1h) == 0": "pass",
    "count() >= 10": "pass",
    "count() >= 11": "fail",
    "count(latency > 200ms) == 0 where !unfinished": "pass",
}


def test_an_unfinished_event_tips_every_measure_that_it_can():
    def on_reads(check):
        head, _, condition = check.partition(" where ")
        return f'check syscall: {head} where name == "pread64" && ({condition or "true"})'

    with Process(workload("interrupted", "hang")) as target:
        target.wait_for("ready")
        with start("\n".join(map(on_reads, TIPPED)), "-p", target.pid) as tracer:
            target.popen.send_signal(signal.SIGUSR1)
            target.wait_until(
                lambda: Path(f"/proc/{target.pid}/syscall").read_text().startswith(PREAD))
            time.sleep(0.25)
            output = tracer.stop(status=2)
    assert dict(zip(TIPPED, (status for status, _ in verdicts(output)), strict=True)) == TIPPED


def test_a_call_that_never_returns_fails_a_count_of_slow_calls():
    output = query("check syscall: count(latency > 1ms) == 0", "-d", "300ms",
                   command=["sleep", "1000"], status=2)
    assert output.of_type("check")[0]["value"] >= 1


def test_a_long_name_or_a_path_matches_the_thread_that_has_it(tmp_path):
    name = "a-name-of-over-15-bytes"
    program = shutil.copy(workload("seek")[0], tmp_path / name)
    calls = "tracepoint:syscalls:sys_enter_lseek"
    output = query(f'param who = "{name}"\n'
                   f'syscall: count(comm == who), count("{program}" == comm), count(comm != who),'
                   f' count(strncmp(comm, who, 99) == 0),'
                   f' count(strcontains(comm, who)) where name == "lseek"\n'
                   f'{calls}: count() where comm == "{name}"\n'
                   f'{calls}: count() where pcomm == "useq" && comm != "{name}"\n'
                   f'tracepoint:sched:sched_process_exit: count() where args.comm == "{name}"',
                   command=[str(program), "1", "2"])
    assert [list(row.values()) for row in output.rows] == [[2, 2, 0, 2, 2], [2], [0], [1]]


def test_a_disk_goes_by_any_path_to_it(loop_device, tmp_path):
    link = tmp_path / "by-id"
    link.symlink_to(loop_device.path)
    names = loop_device.name, loop_device.path, link
    output = query("".join(f'disk: count() where dev == "{name}"\n' for name in names)
                   + f'disk: utilization by dev where dev == "{link}"',
                   command=["dd", f"if={loop_device.path}", "of=/dev/null", "bs=4k", "count=5",
                            "iflag=direct"])
    assert output.rows[:3] == [{"count()": 5}] * 3
    assert output.rows[3]["dev"] == loop_device.name


@pytest.mark.guest("6.12")
def test_a_mapped_disk_goes_by_its_name_and_a_partition_says_what_to_write(loop_device):
    subprocess.run(["modprobe", "dm_mod"], check=True)
    subprocess.run(["dmsetup", "create", "--noudevsync", "vg-data", "--table", "0 64 error"],
                   check=True)
    subprocess.run(["addpart", loop_device.path, "1", "8", "8"], check=True)
    try:
        core = run("--emit", "core", "-e", 'disk: count() where dev == "vg-data"').stdout
        [error] = run("-e", f'disk: count() where dev == "{loop_device.path}p1"', status=1).errors
    finally:
        subprocess.run(["dmsetup", "remove", "--noudevsync", "vg-data"], check=True)
        subprocess.run(["delpart", loop_device.path, "1"], check=True)
    assert '== "dm-' in core and f'write "{loop_device.name}"' in error.text


def test_a_file_goes_by_a_path_through_a_link(tmp_path):
    (tmp_path / "real").mkdir()
    (tmp_path / "link").symlink_to("real")
    output = query(f'fs: sum(bytes) where file == "{tmp_path}//link/./new"',
                   command=["dd", "if=/dev/zero", f"of={tmp_path}/real/new", "bs=3", "count=1"])
    assert output.row == {"sum(bytes)": 3}


@pytest.mark.parametrize("check, name", [
    ('disk: count() == 0 where dev == "/dev/nodisk"', 'disk "nodisk"'),
    ('disk: count(dev == "nodisk") == 0', 'disk "nodisk"'),
    ('net: count() == 0 where dev == "nolink"', 'interface "nolink"'),
])
def test_a_device_that_is_not_there_proves_nothing(check, name):
    output = query(f"check {check}", command=["true"], status=3)
    [(_, reason)] = verdicts(output)
    assert reason.startswith(f"there is no {name}") and reason in output.messages


@pytest.mark.unprivileged
@pytest.mark.parametrize("condition, advice", [
    ('fs: count() where file == "data.db"', f'"{os.getcwd()}/data.db"'),
    ('fs: count() where file == "/var/log/*"', 'strcontains(file, "/var/log/")'),
    ('syscall: count() where comm == "nginx*"', 'strcontains(comm, "nginx")'),
    ('disk: count() where dev == "/var/lib"', "a disk's name"),
    ('net: count() where dev == "eth0:1"', "/proc/net/dev"),
    ('net.drop: count() where dev == "a-name-of-16-bytes"', "/proc/net/dev"),
])
def test_a_filter_that_cannot_match_says_what_to_write(condition, advice):
    [error] = run("--emit", "core", "-e", condition, status=1).errors
    assert advice in error.text


def test_a_call_that_began_before_the_trace_can_be_too_slow_in_it(tmp_path):
    os.mkfifo(tmp_path / "fifo")
    program = ('check syscall: count(latency > 100ms) == 0 where name == "openat"\n'
               "check fs.open: max(latency) < 100ms\n"
               'check syscall: count(name == "openat") == 0')
    with Process(["sh", "-c", "echo ready; : < fifo; echo done; read a"], cwd=tmp_path) as shell:
        shell.wait_for("ready")
        shell.wait_until(lambda: Path(f"/proc/{shell.pid}/syscall").read_text().startswith(OPENAT))
        with start(program, "-p", shell.pid) as tracer:
            time.sleep(0.1)
            (tmp_path / "fifo").write_text("")
            shell.wait_for("done")
            output = tracer.stop(status=2)
    assert [status for status, _ in verdicts(output)] == ["fail", "fail", "pass"]


@pytest.mark.guest
def test_a_request_that_hung_before_the_run_leaves_a_check_on_disks_unknown():
    with null_disk(irqmode=2, completion_nsec=0) as below:
        with mapped("delay", f"{below.path} 0 600000") as disk:
            with Process(["dd", f"if={disk.path}", "of=/dev/null", "iflag=direct",
                          "count=1"]) as dd:
                # Asleep in read(0). Linux 6.12 does not count a delayed request as in flight.
                call = Path(f"/proc/{dd.pid}/syscall")
                dd.wait_until(lambda: call.read_text().startswith(READ_OF_INPUT))
                output = query("check disk: count(latency > 100ms) == 0", "-p", dd.pid,
                               "-d", "1100ms", status=None)
                # Suspending the device lets go of what it has delayed.
                spawn(["sh", "-c", "dmsetup suspend --noudevsync $(cat $0)",
                       f"/sys/block/{disk.name}/dm/name"])
    [(status, reason)] = verdicts(output)
    assert status == "unknown" and "before the run" in reason

"""`useq sixty` on a live machine, against the programs that it stands in for."""

import contextlib
import json
import os
import pty
import re
import shlex
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest

from harness import USEQ, Output, Process, run, spawn, workload
from harness.calls import PAUSE, PPOLL, READ_OF_INPUT
from harness.output import Json
from harness.process import HIGH_PRIORITY, run_as_nobody, with_frozen
from harness.setups.devices import dd

# It then sees neither the machine's processes nor its kernel log.
CONTAINED = ["unshare", "--pid", "--fork", "--mount-proc", "sh", "-c",
             'mount --bind /dev/null /dev/kmsg && exec "$@"', "sh"]
VMSTAT_SECONDS = 4


def children(pid: int) -> list[int]:
    return [int(word) for word in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def find_in_call(pid: int, call: str) -> int:
    """The process or descendant that is in a system call, as soon as there is one."""
    for _ in range(100000):
        family = [pid]
        for member in family:
            with contextlib.suppress(OSError):
                if Path(f"/proc/{member}/syscall").read_text().startswith(call):
                    return member
                family += children(member)
        time.sleep(0.001)
    raise AssertionError(f"{pid} never made call {call}")


def row_of(output: Output, sheet: str, column: str, value: object) -> Json:
    [row] = [row for row in output.sheet(sheet)["rows"] if row[column] == value]
    return dict(row)


def last_table(text: str, heading: str) -> Json:
    """The first row under the last heading of that kind, before the averages."""
    lines = [line.split() for line in text.split("Average")[0].splitlines()]
    at = max(i for i, words in enumerate(lines) if heading in words)
    return {name: float(word) for name, word in zip(lines[at], lines[at + 1])
            if re.fullmatch(r"[\d.]+", word)}


def close_to(expected: float) -> object:
    return pytest.approx(expected, rel=0.05)


def within_points(percent: float) -> object:
    return pytest.approx(percent / 100, rel=0.05, abs=0.02)


def make_connections(count: int) -> None:
    with socket.create_server(("127.0.0.1", 0)) as server:
        for _ in range(count):
            client = socket.create_connection(server.getsockname())
            with client, server.accept()[0] as end:
                client.sendall(bytes(20000))
                end.recv(20000, socket.MSG_WAITALL)


def test_figures_agree_with_procps_and_sysstat(loop_device, network, tmp_path):
    # These are levels, which each program would read at another moment.
    frozen = with_frozen(tmp_path, "/proc/meminfo", "/proc/loadavg")
    script = (f"setsid nice -n 20 {shlex.join(workload('spin', 1, 100000))} & "
              f"read go; {USEQ} sixty -f json -v -d 1000; echo >&2 done; read end")
    with contextlib.ExitStack() as stack:
        def begin(*command: object) -> Process:
            """So that it takes its samples when told to, however busy the machine."""
            return stack.enter_context(Process([*HIGH_PRIORITY, *command], env={"LC_ALL": "C"}))

        stack.callback(os.setpriority, os.PRIO_PROCESS, 0, os.getpriority(os.PRIO_PROCESS, 0))
        os.setpriority(os.PRIO_PROCESS, 0, -20)
        sixty = begin(*CONTAINED, *frozen, "sh", "-c", script)
        [spinner] = children(find_in_call(sixty.pid, READ_OF_INPUT))
        tools = {"mpstat": begin("mpstat", "-P", "ALL", "-o", "JSON", 1000, 2),
                 "pidstat": begin("pidstat", "-p", spinner, 1000, 2),
                 "iostat": begin("iostat", "-xy", "-o", "JSON", loop_device.name, 1000, 2),
                 "sar": begin("sar", "-n", "DEV,TCP,ETCP", f"--iface={network.device}", 1000, 2)}
        # sysstat samples at each SIGALRM, so its second interval can be made the same as useq's.
        samplers = [find_in_call(tool.pid, PAUSE) for tool in tools.values()]
        assert sixty.popen.stdin
        os.write(sixty.popen.stdin.fileno(), b"\n")
        useq = find_in_call(sixty.pid, PPOLL)
        for sampler in samplers:
            os.kill(sampler, signal.SIGALRM)
        vmstat = begin("vmstat", VMSTAT_SECONDS, 2)
        # Two lines of headings, then the first sample. Load before that would be in useq's alone.
        vmstat.wait_until(lambda: vmstat.stdout.count("\n") >= 3)
        # Its second sample must come after the work, however long that takes.
        vmstat.popen.send_signal(signal.SIGSTOP)
        spawn(dd(loop_device, 8192, 2000))
        spawn(["dd", "if=/dev/zero", f"of={loop_device.path}", "oflag=direct", "bs=64k",
               "count=500"])
        make_connections(200)
        vmstat.popen.send_signal(signal.SIGCONT)
        vmstat.popen.wait()
        os.kill(useq, signal.SIGINT)
        for sampler in samplers:
            os.kill(sampler, signal.SIGALRM)
        printed = {name: tool.finish().stdout for name, tool in tools.items()}
        sixty.wait_until(lambda: "done" in sixty.stderr)
        output = sixty.finish(stdin="\n")
        system = last_table("\n".join(vmstat.stdout.splitlines()[1::2]), "us")

    [load] = output.sheet("uptime")["rows"]
    assert [load["load 1m"], load["load 5m"], load["load 15m"]] == [
        float(word) for word in spawn([*frozen, "uptime"]).stdout.split("average:")[1].split(",")]

    intervals = output.sheet("vmstat")["rows"]
    ends = [0, *(row["until"] for row in intervals)]

    def mean(name: str) -> float:
        return float(sum(row[name] * (row["until"] - start) for row, start in zip(intervals, ends))
                     / ends[-1])

    for ours, theirs in ("user", "us"), ("sys", "sy"), ("idle", "id"), ("iowait", "wa"):
        assert mean(ours) == within_points(system[theirs]), ours
    # vmstat divides by the interval that it was given, whatever time passed.
    assert mean("switches") * ends[-1] / 1e9 == close_to(system["cs"] * VMSTAT_SECONDS)

    def last_report(tool: str) -> Json:
        return dict(json.loads(printed[tool])["sysstat"]["hosts"][0]["statistics"][-1])

    for cpu in last_report("mpstat")["cpu-load"]:
        row = row_of(output, "mpstat", "CPU", cpu["cpu"])
        assert row["user"] == within_points(cpu["usr"] + cpu["nice"] + cpu["guest"])
        for name in "sys", "irq", "soft", "iowait", "steal", "idle":
            assert row[name] == within_points(cpu[name]), name

    header, _, last = printed["pidstat"].split("Average")[0].strip().splitlines()[-3:]
    process = last_table(f"{header}\n{last}", "%CPU")
    row = row_of(output, "pidstat", "name", "spin")
    for ours, theirs in ("CPU", "%CPU"), ("user", "%usr"), ("sys", "%system"):
        assert row[ours] == within_points(process[theirs]), ours

    [disk], row = last_report("iostat")["disk"], row_of(output, "iostat", "disk", loop_device.name)
    assert [row["reads"], row["writes"], row["read"] / 1024, row["written"] / 1024] == [
        close_to(disk[name]) for name in ("r/s", "w/s", "rkB/s", "wkB/s")]
    waited = disk["r_await"] * disk["r/s"] + disk["w_await"] * disk["w/s"]
    # iostat prints these two to two places.
    assert row["await"] / 1e6 == pytest.approx(waited / (disk["r/s"] + disk["w/s"]), 0.05, 0.006)
    assert row["queue"] == pytest.approx(disk["aqu-sz"], rel=0.05, abs=0.011)
    assert row["busy"] == within_points(disk["util"])

    free = spawn([*frozen, "free", "-b"]).stdout
    row, sizes = row_of(output, "free", "kind", "memory"), free.splitlines()[1].split()[1:]
    for name, size in zip(["total", "used", "free", "shared", "cache", "available"], sizes):
        assert row[name] == pytest.approx(int(size), abs=1024), name

    link = last_table(printed["sar"], "IFACE")
    row = row_of(output, "sar-dev", "interface", network.device)
    assert [row["rx"] / 1024, row["tx"] / 1024, row["rx packets"], row["tx packets"]] == [
        close_to(link[name]) for name in ("rxkB/s", "txkB/s", "rxpck/s", "txpck/s")]
    assert row["link"] is None
    tcp = last_table(printed["sar"], "active/s") | last_table(printed["sar"], "retrans/s")
    [row] = output.sheet("sar-tcp")["rows"]
    assert [row["active"], row["passive"], row["in"], row["out"], row["retransmits"]] == [
        close_to(tcp[name]) for name in ("active/s", "passive/s", "iseg/s", "oseg/s", "retrans/s")]


def test_it_needs_no_privilege_runs_nothing_and_shows_no_arguments(tmp_path):
    log = tmp_path / "calls"
    output = run_as_nobody("sixty", "-d", "200ms", "-v", under=[
        *CONTAINED, "sh", "-c", 'sleep 987654 & "$@"; exit $?', "sh",
        "strace", "-fo", log, "-e", "execve,clone,clone3,fork,vfork,bpf"])
    assert re.findall(r"(?m)^(\d+)\. ", output.stdout) == [str(n) for n in range(1, 11)]
    assert " sleep " in output.stdout and "987654" not in output.stdout
    assert "the kernel log cannot be read" in output.stdout and "container" in output.stdout
    assert '"sixty"' in log.read_text().splitlines()[-2]
    assert output.stderr == ""


@pytest.mark.parametrize("flags, is_shown", [([], True), (["-q"], False)])
def test_the_progress_bar_is_erased_and_quiet_hides_it(flags, is_shown):
    screen, terminal = pty.openpty()
    run("sixty", "-d", "300ms", *flags, under=CONTAINED, stderr=terminal)
    os.write(terminal, b"$")
    shown = b""
    while not shown.endswith(b"$"):
        shown += os.read(screen, 65536)
    os.close(terminal)
    os.close(screen)
    assert b"% Sampling" in shown and shown.endswith(b"\r\033[K$") if is_shown else shown == b"$"


@pytest.mark.parametrize("flags", [["-p", 1], ["-c", "true"], ["now"]])
def test_a_target_is_refused(flags):
    assert "whole machine" in run("sixty", *flags, status=1).stderr


@pytest.mark.guest("6.12")
def test_the_kernel_log_is_dmesgs_and_closed_to_others():
    def tail() -> list[str]:
        return subprocess.check_output(["dmesg", "-t"], text=True).splitlines()[-10:]

    Path("/dev/kmsg").write_text("<3>a line from a test\n")
    before = tail()
    log = run("sixty", "-d", "100ms", "-f", "json").sheet("dmesg")
    assert [row["message"] for row in log["rows"]] in (before, tail())
    assert {"level": "err", "message": "a line from a test"} in [
        {"level": row["level"], "message": row["message"]} for row in log["rows"]]
    output = run_as_nobody("sixty", "-d", "100ms", "-f", "json")
    assert "without root" in output.sheet("dmesg")["remarks"][0]
    assert "Part 2 could not be read." in output.sheet("summary")["remarks"]

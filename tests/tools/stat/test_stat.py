"""`useq stat`, against `perf stat` and the workload's own accounting."""

import json
import os
import shlex
import signal
from pathlib import Path

import pytest

from harness import GUEST, USEQ, Output, Process, run, workload
from harness.calls import PPOLL
from harness.output import Json
from harness.process import HIGH_PRIORITY, run_as_nobody

TOIL = workload("toil", 3000, 150, 200)
PERF_NAMES = {"task-clock": "on CPU", "page-faults": "page faults",
              "context-switches": "context switches", "cpu-migrations": "migrations",
              "cycles": "cycles", "instructions": "instructions"}


def stat(*flags: object, command: list[str], status: int = 0) -> Output:
    return run("stat", "-f", "json", "-c", shlex.join(command), *flags, status=status)


def rows(output: Output) -> dict[str, Json]:
    return {row["figure"]: row for row in output.sheet("counters")["rows"]}


def figures(output: Output) -> Json:
    return {name: row["value"] for name, row in rows(output).items()}


def reading(output: Output) -> str:
    return str(output.sheet("reading")["rows"][0]["reading"])


def stolen() -> float:
    """perf's clock runs while a hypervisor has the CPU, and the scheduler's does not."""
    return int(Path("/proc/stat").read_text().split()[8]) * 1e9 / os.sysconf("SC_CLK_TCK")


def assert_matches_usage(output: Output, steal: float = 0) -> None:
    """useq counts from the exec, which lies between the start of getrusage's count and main()."""
    found, (before_main, usage) = figures(output), output.reports
    for name, total in usage.items():
        most = 1.05 * total + (steal if name == "on CPU" else 0)
        assert 0.95 * (total - before_main[name]) <= found[name] <= most, name
    assert found["user"] + found["system"] == pytest.approx(found["on CPU"])


def wait_until_counting(counter: Process) -> None:
    counter.wait_until(lambda: Path(f"/proc/{counter.pid}/syscall").read_text().startswith(PPOLL))


def child_of(process: Process) -> int:
    return int(Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text())


def test_a_command_with_its_threads_and_children_agrees_with_getrusage():
    before = stolen()
    output = stat(command=TOIL)
    assert_matches_usage(output, stolen() - before)


def test_a_running_family_agrees_with_perf_stat(tmp_path):
    log = tmp_path / "perf"
    with Process(["perf", "stat", "-x,", "-o", log, "-e", ",".join(PERF_NAMES), "--",
                  *workload("toil", 10000, 300, 300, "wait")]) as perf:
        perf.wait_for("ready")
        with Process([USEQ, "stat", "-f", "json", "-p", child_of(perf)]) as counter:
            wait_until_counting(counter)
            perf.finish(stdin="\n")
            output = counter.finish()
    lines = [line.split(",") for line in log.read_text().splitlines() if line.count(",") > 2]
    assert len(lines) == len(PERF_NAMES)
    # QEMU's arm64 counts cycles and nothing else.
    has_pmu = any(event in ("cycles", "instructions") and count != "<not supported>"
                  for count, _, event, *_ in lines)
    for count, unit, event, *_ in lines:
        found = figures(output)[PERF_NAMES[event]]
        if count == "<not supported>":
            assert found is None
            remarks = " ".join(output.sheet("counters")["remarks"])
            assert ("PMU lacks some" if has_pmu else "no PMU") in remarks
            assert reading(output) in ("on-cpu", "waiting")
        else:
            # perf also saw the workload start.
            expected = float(count) * (1e6 if unit == "msec" else 1)
            assert found == pytest.approx(expected, rel=0.05, abs=10), event


def test_sleep_is_blocked_time_and_reads_as_waiting():
    output = stat(command=workload("nap", 2, 200))
    found = figures(output)
    assert found["off CPU"] >= output.report["total"] * 0.98
    assert 400e6 * 0.98 <= found["blocked"] <= found["elapsed"] - found["run queue"]
    assert found["on CPU"] + found["off CPU"] == pytest.approx(found["elapsed"])
    assert reading(output) == "waiting"


def test_threads_that_share_a_cpu_wait_on_the_run_queue():
    # useq rests for 50 times as long as a look at /proc took: under emulation, half a second.
    output = stat(command=workload("spin", 4, 6000 if GUEST else 600))
    queued = rows(output)["run queue"]
    waited = sum(report["waited"] for report in output.reports)
    assert queued["note"] == "at least"
    assert waited / 2 < queued["value"] < waited + 2 * figures(output)["elapsed"]
    assert reading(output) == "waiting"
    assert "for a CPU" in output.sheet("reading")["remarks"][0]


def test_the_run_queue_of_lasting_threads_is_the_schedulers():
    def queued() -> int:
        return sum(int((task / "schedstat").read_text().split()[1]) for task in tasks.iterdir())

    def freeze() -> None:
        busy.popen.send_signal(signal.SIGSTOP)
        busy.wait_until(lambda: all(") T " in (task / "stat").read_text()
                                    for task in tasks.iterdir()))

    with Process(workload("spin", 3, 100000)) as busy:
        tasks = Path(f"/proc/{busy.pid}/task")
        busy.wait_until(lambda: len(list(tasks.iterdir())) == 4)
        freeze()
        before = queued()
        with Process([USEQ, "stat", "-f", "json", "-p", busy.pid]) as counter:
            wait_until_counting(counter)
            busy.popen.send_signal(signal.SIGCONT)
            busy.wait_until(lambda: queued() - before > 300e6)
            freeze()
            found = rows(counter.stop())
        assert found["run queue"]["value"] == pytest.approx(queued() - before, rel=0.001)


def test_a_starved_thread_is_on_the_run_queue_though_its_wait_is_not_over():
    # They share a session, since with autogroups a policy counts only within one.
    with Process(["sh", "-c", '"$@" & echo $!; exec "$@"', "sh",
                  *workload("spin", 1, 100000)]) as rival:
        rival.wait_for("\n")
        starved = int(rival.stdout)
        tasks = Path(f"/proc/{starved}/task")
        rival.wait_until(lambda: len(list(tasks.iterdir())) == 2)
        [thread] = {int(task.name) for task in tasks.iterdir()} - {starved}
        rival.wait_until(lambda: int((tasks / f"{thread}/stat").read_text().split()[13]))
        os.sched_setscheduler(thread, os.SCHED_IDLE, os.sched_param(0))
        found = figures(run("stat", "-f", "json", "-p", starved, "-d", "1s", under=HIGH_PRIORITY))
        os.sched_setscheduler(thread, os.SCHED_OTHER, os.sched_param(0))
    # Its first thread sleeps, and the other never does.
    assert found["on CPU"] + found["run queue"] == pytest.approx(found["elapsed"], rel=0.1)
    assert found["blocked"] == pytest.approx(found["elapsed"], rel=0.1)


@pytest.mark.parametrize("command", [["sleep", "0.2"], workload("toil", 0, 80, 0)])
def test_the_next_command_runs(command):
    words = shlex.split(stat(command=command).sheet("reading")["next"])
    assert words[:2] == ["useq", "-e"] and shlex.split(words[-1]) == command
    assert words[2] in run(*words[1:]).stdout


def test_repeats_give_the_mean_and_the_spread(tmp_path):
    script = f"echo >>{tmp_path}/n; exec {TOIL[0]} $(wc -l <{tmp_path}/n)000 0 0"
    output = stat("--repeat", 3, command=["sh", "-c", script])
    faults = rows(output)["page faults"]
    least, middle, most = (report["page faults"] for report in output.reports[1::2])
    assert [faults["min"], faults["value"], faults["max"]] == pytest.approx(
        [least, middle, most], rel=0.05)
    assert faults["spread"] == pytest.approx(3000 / middle, rel=0.05)


def test_a_repeated_command_starts_with_no_signal_blocked():
    output = stat("--repeat", 2, command=["grep", "SigBlk", "/proc/self/status"])
    assert output.stderr.count("\t0000000000000000") == 2


def test_a_command_that_fails_is_counted_and_exits_1():
    output = stat("--repeat", 5, command=["sh", "-c", "echo ran; exit 7"], status=1)
    assert output.stderr.count("ran\n") == 1 and "exited with status 7" in output.stderr
    assert figures(output)["page faults"] > 0


def test_a_duration_ends_a_command_and_is_no_failure():
    assert 100e6 <= figures(stat("-d", "100ms", command=["sleep", "1000"]))["elapsed"]


@pytest.mark.parametrize("flags, words", [
    ([], "needs a target"),
    (["ls"], "useq stat -c"),
    (["--cgroup", "/no/such/cgroup"], "no/such/cgroup"),
    (["-c", "true", "--repeat", "0"], "from 1 to"),
    (["-c", "true", "-a"], "takes none"),
    (["-p", "1", "--repeat", "2"], "needs a duration"),
    (["-p", "2147483647"], "no process"),
    (["-c", "/no/such/program"], "/no/such/program"),
])
def test_bad_arguments_are_refused(flags, words):
    output = run("stat", *flags, status=1)
    assert words in output.stderr and not output.stdout


@pytest.mark.guest("6.12")
@pytest.mark.parametrize("paranoia, words", [(2, "Migrations are left out"), (3, "were refused")])
def test_without_root_it_gives_what_it_may_and_no_false_zero(paranoia, words):
    setting = Path("/proc/sys/kernel/perf_event_paranoid")
    original = setting.read_text()
    setting.write_text(str(paranoia))
    try:
        with open(TOIL[0], "rb") as toil:
            output = run_as_nobody("stat", "-f", "json", "-c",
                                   f"/proc/self/fd/{toil.fileno()} 1000 700 100",
                                   pass_fds=[toil.fileno()])
    finally:
        setting.write_text(original)
    output.reports = [json.loads(line) for line in output.stderr.splitlines()]
    assert_matches_usage(output)
    assert words in output.sheet("counters")["remarks"][0]
    assert figures(output)["migrations"] is None

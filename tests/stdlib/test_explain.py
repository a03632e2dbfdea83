"""explain(latency) finds a cause that was planted in one request of a hundred."""

import re

import pytest

from harness import GUEST, query, run, workload
from harness.pictures import read_folded
from why.faults import Stage

PLANTED = workload("planted")[0]
EXPLAIN = f"call:{PLANTED}:request: explain(latency)"
SLOWEST = "slowest 1%"


def parts_of(result):
    whole, *parts = result["explanation"]
    assert whole["part"] == "latency"
    for column in "typical", SLOWEST:
        assert sum(part[column] for part in parts) == pytest.approx(whole[column], abs=len(parts))
    return whole, {part["part"]: part for part in parts}


@pytest.mark.parametrize("cause, part, place", [
    pytest.param("file-lock", "file-lock", r"{folder}/audit\.log, in audit; held by rotate",
                 marks=pytest.mark.everywhere),
    ("mutex", "futex", "{mutex}, in add_to_cart; released by rotate"),
    ("query", "tcp", r"127\.0\.0\.1:{port}, in ask; ended by database"),
    ("fsync", "disk", r"{folder}/audit\.log, in commit"),
    ("code", "running", "recount"),
])
def test_a_planted_cause(tmp_path, cause, part, place):
    # A fast disk's sync takes no longer than another request might wait for a CPU.
    priority = ["chrt", "--fifo", "1"] if cause == "fsync" else []
    output = query(EXPLAIN, command=[*priority, *workload("planted", cause, 200, tmp_path)])
    # Linux 6.1 denies a thread's variables to a probe that interrupts another's use of them.
    assert set(output.lost) <= ({"keys"} if GUEST == "6.1" else set())
    whole, parts = parts_of(output.results[0])
    assert whole["where"] == "the slowest 2 of 200"
    assert re.match(r"(\d+%: )?" + place.format(folder=tmp_path, **output.report),
                    parts[part]["where"])
    assert parts[part][SLOWEST] > 10 * parts[part]["typical"]
    if cause != "fsync":
        # The program's own clock is outside the probes, and a busy machine adds waits for a CPU.
        assert 100e6 < parts[part][SLOWEST] <= whole[SLOWEST] <= output.report["slow"]


@pytest.mark.guest("6.12")
def test_throttling(tmp_path):
    with Stage() as stage:
        group = stage.start("sleep", 600, cpu_max="30000 100000").folder
        output = query(
            EXPLAIN, command=[
                "sh", "-c", f"echo $$ > {group}/cgroup.procs; exec {PLANTED} code 200 {tmp_path}"
            ])
    _, parts = parts_of(output.results[0])
    assert next(iter(parts)) == "throttled"
    # The quota is found spent at a tick, or when the loop asks the kernel for its CPU time.
    assert re.fullmatch(r"(\d+%: )?(recount|clock_of)", parts["throttled"]["where"])


def test_it_takes_by_is_saved_merges_and_is_drawn(tmp_path):
    program = 'syscall: explain(latency) by name where name == "flock" || name == "write" top 1'
    saved = [tmp_path / "one.json", tmp_path / "other.json"]
    for path in saved:
        live = run("-e", program, "--save", path, command=workload("planted", "file-lock", 100,
                                                                   tmp_path))
    assert run("report", saved[1]).stdout.endswith(
        live.stdout) and "1 more left out by top" in live.stdout
    [merged] = run("merge", *saved, "-f", "json").results
    whole, parts = parts_of(merged)
    assert (whole["name"], whole["where"]) == ("flock", "the slowest 4 of 404")
    assert "held by rotate" in parts["file-lock"]["where"]
    picture = run("report", saved[0], "-f", "svg").stdout
    assert "[typical]" in picture and f"[{SLOWEST}]" in picture
    assert [stack for stack in read_folded(run("report", saved[0], "-f", "folded").stdout)
            if "file-lock" in stack and "audit" in stack]
    for form in "csv", "html", "prom":
        assert "held by rotate" in run("report", saved[0], "-f", form).stdout


@pytest.mark.unprivileged
@pytest.mark.parametrize("program, message", [
    ("disk: explain(latency)", "on one thread"),
    ("profile: explain(latency)", "on one thread"),
    ("syscall: explain(ret)", "the field `latency`"),
    ("syscall: explain(latency), count()", "no other measure"),
    ("check syscall: explain(latency) < 1ms", "explain"),
])
def test_what_cannot_be_explained(program, message):
    [error] = run("--emit", "core", "-e", program, status=1).errors
    assert message in error.text

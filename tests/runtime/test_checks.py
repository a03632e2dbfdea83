"""Checks, on values that the workload chose."""

import os
import re
import signal
import subprocess
import time

import pytest
from harness import Process, query, run, start, workload
from harness.calls import READ
from harness.places import USEQ

SEEK = "tracepoint:syscalls:sys_enter_lseek"
STATUSES = {"pass": 0, "fail": 2, "unknown": 3}


def judge(check, *values, before="", status=None):
    output = query(f"{before}check {SEEK}: {check}", command=workload("seek", *values),
                   status=status)
    assert not output.results
    return output


@pytest.mark.parametrize("check, values, status, value", [
    ("max(offset) < 10", [3, 9], "pass", 9),
    ("max(offset) < 9", [3, 9], "fail", 9),
    ("max(offset) <= 9", [3, 9], "pass", 9),
    ("min(offset) > 3", [3, 9], "fail", 3),
    ("avg(offset) >= 6", [3, 9], "pass", 6),
    ("count(offset > 5) == 0", [3, 9], "fail", 1),
    ("count() != 2", [3, 9], "fail", 2),
    ("sum(offset) < 2 * (3 + 4)", [3, 9], "pass", 12),
    ("max(offset) < 9007199254740993", [2**53], "pass", 2**53),
    ("count(offset > 5) / count() < 1%", [9] + [1] * 99, "fail", 0.01),
    ("count(offset > 5) / count() <= 1%", [9] + [1] * 99, "pass", 0.01),
    ("count() == 0", [], "pass", 0),
    ("count() > 0", [], "fail", 0),
    ("max(offset) < 10", [], "unknown", None),
    ("count() == 0 by whence", [], "unknown", None),
    ("count(offset > 5) / count() < 1%", [], "unknown", None),
    ("p99(offset) < 10", [1] * 99, "unknown", 1),
    ("p99(offset) < 10", [20] * 99, "unknown", 20),
    ("p99(offset) < 10", [1] * 99 + [20], "pass", 1),
    ("p99(offset) < 10", [1] * 98 + [20, 20], "fail", 20),
    ("p99(offset) - p50(offset) < 10", [1] * 99, "unknown", 0),
    ("p50(offset) <= 4096", [4096, 4096], "pass", 4096),
    # The true median is 4,200, and its bucket's middle is below the limit.
    ("p50(offset) < 4180", [1, 4200, 9000], "unknown", pytest.approx(4200, rel=0.02)),
])
def test_a_check_gives_its_verdict_and_its_status(check, values, status, value):
    [row] = judge(check, *values, status=STATUSES[status]).of_type("check")
    assert (row["status"], row["value"], row["key"]) == (status, value, {})


def test_each_row_is_judged_and_the_worst_comes_first():
    output = judge("max(offset) < 10 by whence", "1:3", "2:30", "3:5", "4:10", status=2)
    rows = output.of_type("check")
    assert [(row["key"]["whence"], row["status"], row["value"], row["limit"]) for row in rows] == [
        (2, "fail", 30, 10), (4, "fail", 10, 10), (3, "pass", 5, 10), (1, "pass", 3, 10)]


def test_top_hides_no_failure():
    [row] = judge("min(offset) > 4 by whence top 1", "1:3", "2:30", status=2).of_type("check")
    assert (row["key"], row["omitted"]) == ({"whence": 1}, 1)


def test_text_shows_the_values_and_only_a_failed_checks_advice():
    program = (f"/// Unseen.\ncheck {SEEK}: count() == 2\n"
               f"/// Look here.\ncheck {SEEK}: max(offset) * 1ms < 5ms by whence\n"
               f"check {SEEK}: p99(offset) < 9")
    output = run("-e", program, command=workload("seek", "1:3", "2:31"), status=2)
    assert [" ".join(line.split()) for line in output.stdout.splitlines()
            if line and not line.startswith("check")] == [
        "PASS 2, limit 2", "FAIL whence = 2: 31ms, limit 5ms", "PASS whence = 1: 3ms, limit 5ms",
        "Look here.", "UNKNOWN 31, limit 9 (p99 needs 100 events, and had 2)"]


def windows(check, *bursts):
    """Each burst is in a window of its own."""
    ours = f"where whence == {os.getpid()} every 20ms"
    with start(f"{SEEK}: count() {ours}\ncheck {SEEK}: {check} {ours}") as tracer:
        made = 0
        for values in bursts:
            subprocess.run(workload("seek", *(f"{os.getpid()}:{value}" for value in values)),
                           check=True)
            made += len(values)
            tracer.wait_until(
                lambda: sum(map(int, re.findall(r'"count\(\)": ?(\d+)', tracer.stdout))) == made)
            seen = tracer.stdout.count('"result"')
            tracer.wait_until(lambda: tracer.stdout.count('"result"') > seen + 1)
        [row] = tracer.stop(status=None).of_type("check")
    return row["status"], row["value"]


def test_one_bad_window_fails_the_check():
    assert windows("avg(offset) < 10", [1] * 50, [30], [1] * 50) == ("fail", 30)
    assert windows("avg(offset) < 10", [1], [9]) == ("pass", 9)


def test_a_key_that_goes_quiet_fails_a_floor():
    assert windows("count() > 0 by whence", [1]) == ("fail", 0)


def test_a_thin_window_past_the_limit_leaves_a_percentile_unknown():
    assert windows("p50(offset) < 10", [1] * 50, [5]) == ("pass", 5)
    assert windows("p50(offset) < 10", [1] * 50, [30]) == ("unknown", 30)


def test_only_a_checks_own_losses_count_against_it():
    program = (f"config = {{ max_map_keys = 2 }}\ncheck {SEEK}: count() < 5 by offset\n"
               f"check {SEEK}: count() < 5\ncheck {SEEK}: max(offset) < 2 by offset + 1\n"
               f"{SEEK} /pid == cpid/ {{ @[args.offset] = count(); }}")
    output = query(program, command=workload("seek", 1, 2, 3, 4), status=2)
    rows = output.of_type("check")
    assert [row["status"] for row in rows] == ["unknown", "unknown", "pass", "fail", "unknown"]
    assert rows[0]["reason"] == "it lost 2 events"


def test_a_command_that_fails_fails_the_run():
    check = "check process.exec: count() == 1"
    assert query(check, command=["false"], status=1).of_type("check")[0]["status"] == "pass"
    query(check, command=["sh", "-c", "kill -9 $$"], status=1)
    query("process.exec: count()", command=["false"], status=0)


def test_exit_does_not_hide_a_verdict():
    check = "check interval:ms:1: count() == 0\n"
    query(check + "interval:ms:20 { exit(); }", status=2)
    query(check + "interval:ms:20 { exit(7); }", status=7)
    query(check + "begin { exit(); }", status=3)


def test_a_reader_who_leaves_does_not_change_the_status():
    program = 'check interval:ms:1: count() == 0\ninterval:ms:20 { printf("x\\n"); }'
    with Process([USEQ, "-e", program], stdout=subprocess.PIPE) as tracer:
        tracer.popen.stdout.readline()
        tracer.popen.stdout.close()
        tracer.finish(status=2)


@pytest.mark.parametrize("limit, status", [("100ms", 2), ("1h", 0)])
def test_a_call_that_has_not_returned_counts_against_a_maximum(limit, status):
    program = f'check syscall: max(latency) < {limit} where name == "read"'
    with Process(["sh", "-c", "read a; echo b; read c"]) as shell:
        with start(program, "-p", shell.pid) as tracer:
            shell.popen.stdin.write(b"a\n")
            shell.popen.stdin.flush()
            shell.wait_for("b")
            shell.wait_until(lambda: open(f"/proc/{shell.pid}/syscall").read().startswith(READ))
            time.sleep(0.1)
            [row] = tracer.stop(signal.SIGINT, status).of_type("check")
    assert row["value"] >= 100e6


@pytest.mark.unprivileged
@pytest.mark.parametrize("check, words", [
    ("disk: p99(latency)", "needs a limit"),
    ("disk: p99(latency) < 20", "20 what? write 20ms"),
    ("disk: p99(latency) < 4KiB", "expected a duration"),
    ("disk: count() < 5%", "expected a plain number"),
    ("disk: hist(latency) < 20ms", "not one number"),
    ("disk: 20ms > p99(latency)", "must be a constant"),
    ("disk: p99(latency) < max(latency)", "must be a constant"),
    ("disk: latency < 20ms", "not a measure"),
    ("disk: count() < 1 / 0", "must be a constant"),
    ("disk: count() > 1 && count() < 9", "one comparison"),
    ("disk: 1 < count() < 9", "one comparison"),
    ("disk: count() > 1, count() < 9", "one comparison"),
    ("disk: count() = 0", "write `==`"),
    ("disk: trace() < 1", "error"),
    ("cpu: utilization < 80", "80 what? write 80%"),
    ("use() < 1", "not one number"),
])
def test_a_check_that_cannot_be_judged_is_an_error(check, words):
    assert words in run("-e", f"check {check}", status=1).messages


def test_a_rate_s_limit_is_per_second():
    program = "check fs: rate(bytes) < 1MiB\ncheck fs: rate(bytes) < 60MiB / 1m"
    rows = query(program, command=["true"], status=None).of_type("check")
    assert [(row["limit"], row["unit"]) for row in rows] == [(2**20, "bytes/s")] * 2

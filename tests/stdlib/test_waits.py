"""What each wait was on, against what the program knows that it did; and bursts of work."""

import pytest

from harness import Process, query, start, workload
from harness.places import CHECKOUT

WAITS = ["/usr/bin/python3", "-B", str(CHECKOUT / "tests/workloads/python/waits.py")]


# One query at a time, since verifying both takes minutes under emulation.
@pytest.mark.everywhere("6.1", "6.12", slow=True)
@pytest.mark.parametrize("program, fields", [
    ("offcpu: max(latency) by {}", ["comm", "on", "object", "owed", "waker_tid"]),
    ('wall: sum(time) by {} where state == "sleep"', ["comm", "on"])], ids=["offcpu", "wall"])
def test_every_kind_of_wait(tmp_path, program, fields):
    output = query(program.format(", ".join(fields)), command=[*WAITS, str(tmp_path)])
    seen = [[row[name] for name in fields] for row in output.rows]
    assert len(output.reports) == 29
    for report in output.reports:
        assert [report[name] for name in fields] in seen


def test_the_waker_s_process_and_stack(tmp_path):
    output = query('offcpu: trace(pid, on, waker_pid, waker_stack) where latency > 100ms && owed',
                   command=workload("planted", "query", 100, tmp_path))
    [event] = [event for event in output.events if event["on"] == "tcp"]
    assert event["waker_pid"] == event["pid"] and "answer" in event["waker_stack"]


def test_a_sync_waits_on_the_disk_for_its_file(tmp_path):
    output = query('offcpu: count() by on, object, owed, waker_pid where syscall == "fsync"',
                   command=workload("planted", "fsync", 100, tmp_path))
    assert {(row["on"], row["object"], row["owed"]) for row in output.rows} == {
        ("disk", f"{tmp_path}/audit.log", True)}


def test_a_wait_that_is_older_than_the_trace(tmp_path):
    lock = tmp_path / "lock"
    with Process(["flock", lock, "sh", "-c", "echo ready; read a"]) as holder:
        holder.wait_for("ready")
        with Process(["flock", lock, "true"]) as waiter:
            waiter.wait_until(
                lambda: f"-> FLOCK  ADVISORY  WRITE {waiter.pid} " in open("/proc/locks").read())
            with start("offcpu: count() by on, object, owed, partial", "-p", waiter.pid) as tracer:
                output = tracer.stop()
    assert output.row == {
        "on": "file-lock",
        "object": str(lock),
        "owed": True,
        "partial": True,
        "count()": 1
    }


def test_a_burst_lasts_from_a_wakeup_to_a_sleep(tmp_path):
    output = query(
        "oncpu.burst: trace(latency, stack) where latency > 150ms",
        command=["sh", "-c", f"sleep 0.4; exec {workload('planted')[0]} code 100 {tmp_path}"])
    [event] = output.events
    assert output.report["slow"] <= event[
        "latency"] <= output.of_type("end")[0]["seconds"] * 1e9 - 4e8
    assert "request" in event["stack"]

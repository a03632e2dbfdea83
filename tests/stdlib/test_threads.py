"""oncpu, offcpu, wall and throttling, against each thread's own clocks and counters."""

import os
import re
import time
from pathlib import Path

import pytest
from harness import Process, query, start, workload
from harness.calls import PAUSE_FUNCTION
from harness.output import flatten

MS = 1_000_000


def tables(output):
    return [[flatten(row) for row in result["rows"]] for result in output.results]


def total(rows, **wanted):
    return sum(row["t"] for row in rows if wanted.items() <= row.items())


def assert_adds_up(rows, least, most):
    """A thread cannot time its own exit, which shares a last piece with what went before."""
    assert 0.95 * least <= total(rows)
    assert total(rows) - total(rows, comm="leaving") <= 1.05 * most


def assert_ran_for(thread, rows):
    # A thread's own clock leaves out interrupts and stolen time, and a stretch does not.
    assert_adds_up([row for row in rows if row["tid"] == thread["tid"]],
                   thread["ran"], thread["lived"] - thread["queued"])


# In a run of its own: under emulation, another probe's stack walk at each switch takes
# milliseconds, which fall inside the stretch.
@pytest.mark.everywhere
def test_stretches_on_a_cpu_add_up_to_the_threads_own_clock():
    output = query("oncpu: sum(latency) as t by tid, comm", command=workload("waits", "mixed"))
    [burner] = [thread for thread in output.reports if thread["name"] == "burner"]
    assert_ran_for(burner, output.rows)


# With no stacks and no emulation, both read the clock at nearly the same moment of each switch.
def test_oncpu_and_wall_agree():
    output = query("oncpu: sum(latency) as t by tid\nwall: sum(time) as t by tid, state",
                   command=workload("waits", "mixed"))
    ran, wall = tables(output)
    [tid] = [thread["tid"] for thread in output.reports if thread["name"] == "burner"]
    assert total(wall, tid=tid, state="running") == pytest.approx(total(ran, tid=tid), rel=0.01)


@pytest.mark.everywhere
def test_a_threads_time_is_accounted_for():
    output = query("offcpu: sum(latency) as t, count() as n by comm, state, waker, stack\n"
                   "wall: sum(time) as t by tid, comm, state, stack\n"
                   'wall: count() as n where comm == "swapper/0"',
                   command=workload("waits", "mixed"))
    blocked, wall, idle = tables(output)
    threads = {thread["name"]: thread for thread in output.reports}

    # The wait for a CPU after each wakeup is not blocked time.
    sleeper = threads["sleeper"]
    naps = [row for row in blocked
            if row["comm"] == "sleeper" and "do_nanosleep" in row["stack"]]
    assert all("doze" in row["stack"] for row in naps)
    assert total(naps) == pytest.approx(sleeper["slept"], rel=0.05)
    # A wakeup that the kernel did not show has no waker.
    assert {(row["state"], row["waker"]) for row in naps} - {("sleep", None)} == {
        ("sleep", "[timer]")}
    assert 45 <= sum(row["n"] for row in naps if row["waker"])
    assert sum(row["n"] for row in naps) <= 50
    assert total(blocked, comm="reader", waker="burner", state="sleep") > 100 * MS
    assert total(blocked, comm="forker", state="uninterruptible") > 100 * MS

    on_cpu = total(wall, tid=threads["burner"]["tid"], state="running")
    assert_ran_for(threads["burner"], [row for row in wall if row["state"] == "running"])
    assert total([row for row in wall if "burn" in row["stack"]], state="running") > 0.7 * on_cpu
    tids = [thread["tid"] for thread in threads.values()]
    lived = sum(thread["lived"] for thread in threads.values())
    assert_adds_up([row for row in wall if row["tid"] in tids], lived, lived)
    assert idle == [{"n": 0}]


@pytest.mark.everywhere
def test_threads_blocked_across_either_end_of_the_trace_are_accounted_for():
    program = ("offcpu: sum(latency) as t by comm, partial, waker, stack\n"
               "wall: sum(time) as t by comm\n"
               "lock: sum(latency) as t by comm, kind, address, partial\n"
               'oncpu: sum(latency) as t where comm == "spinner"\n'
               'wall: sum(time) as t where comm == "spinner" && state == "running"')
    with Process(workload("waits", "stuck")) as stuck:
        def blocked_in(word):
            places = Path(f"/proc/{stuck.pid}/task").glob("*/wchan")
            return sum(word in place.read_text() for place in places)

        stuck.wait_for("ready")
        stuck.wait_until(lambda: blocked_in("futex") == 3 and blocked_in("pipe"))
        with start(program, "-p", stuck.pid) as tracer:
            time.sleep(0.5)
            os.write(stuck.popen.stdin.fileno(), b"x")
            stuck.wait_until(lambda: blocked_in(PAUSE_FUNCTION))
            time.sleep(0.5)
            output = tracer.stop()
    blocked, wall, locks, [ran], [sampled] = tables(output)
    elapsed = output.results[0]["seconds"] * 1e9

    assert {row["comm"] for row in blocked} == {"waits", "stuck", "idler", "listener"}
    for row in blocked:
        if row["comm"] != "listener":
            assert row["t"] == pytest.approx(elapsed, rel=0.01)
            assert (row["partial"], row["waker"]) == (True, None)
            assert "[truncated]" not in row["stack"]
            assert ("main" if row["comm"] == "waits" else row["comm"]) in row["stack"]
            assert any("futex" in frame for frame in row["stack"])
    waker = Path("/proc/self/comm").read_text().strip()
    assert total(blocked, comm="listener", partial=True, waker=waker) >= 500 * MS
    paused = [row for row in blocked if "listener" in row["stack"]]
    assert total(paused, partial=True, waker=None) >= 500 * MS

    assert total(wall) == pytest.approx(5 * elapsed, rel=0.05)
    assert ran["t"] == pytest.approx(sampled["t"], rel=0.05)
    assert {row["comm"]: row["kind"] for row in locks} == {
        "waits": "other", "stuck": "mutex", "idler": "condition"}
    assert total(locks, address="ledger", partial=True) == pytest.approx(elapsed, rel=0.01)


@pytest.mark.guest("6.12")
def test_an_idle_kernel_thread_is_not_in_uninterruptible_sleep():
    output = query("offcpu: count() by pid, state where partial", "-d", "10ms")
    # A workqueue's rescuer runs only when memory is short.
    rescuers = {int(stat.parent.name) for stat in Path("/proc").glob("[0-9]*/stat")
                if re.search(r"\(kworker/R-.*\) I ", stat.read_text())}
    assert rescuers
    assert {(row["pid"], row["state"]) for row in output.rows if row["pid"] in rescuers} == {
        (pid, "sleep") for pid in rescuers}


@pytest.mark.guest
def test_an_ancestors_quota_shows_as_throttling():
    root = Path("/sys/fs/cgroup")
    parent, child = root / "quota", root / "quota/inner"
    (root / "cgroup.subtree_control").write_text("+cpu")
    child.mkdir(parents=True)
    try:
        (parent / "cgroup.subtree_control").write_text("+cpu")
        (parent / "cpu.max").write_text("20000 100000")
        spin = " ".join(map(str, workload("spin", 1, 1000)))
        script = f"{spin}; (echo 0 >{child}/cgroup.procs; exec {spin})"
        output = query("cpu: sum(latency) as t by tid, throttled", command=["sh", "-c", script])
    finally:
        child.rmdir()
        parent.rmdir()
    free, limited = output.reports

    assert total(output.rows, tid=free["tid"], throttled=True) == 0
    waited = total(output.rows, tid=limited["tid"], throttled=True)
    assert waited > 0.7 * limited["waited"] > 0

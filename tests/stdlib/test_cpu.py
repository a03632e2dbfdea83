"""The cpu source, against the scheduler's own account."""

import os
import re
import signal
from pathlib import Path

import pytest
from harness import Process, query, start, workload

THREADS = 4


@pytest.mark.everywhere
def test_busy_threads_on_one_cpu_wait_for_each_other():
    output = query('cpu: sum(latency), count(preempted) as preemptions by tid, cpu, comm\n'
                   'where comm != "spun"', command=workload("spin", THREADS, 1000))

    waits = []
    assert len(output.reports) == THREADS
    for thread in output.reports:
        [row] = [row for row in output.rows if row["tid"] == thread["tid"]]
        assert (row["comm"], row["cpu"]) == ("spin", thread["cpu"])
        assert 0.9 * thread["waited"] < row["sum(latency)"] < 1.1 * thread["waited_by_renaming"]
        assert row["preemptions"] > 0
        waits.append(row["sum(latency)"])
    # While one runs the others wait, except as they start and finish.
    assert sum(waits) >= 0.7 * (THREADS - 1) * sum(thread["ran"] for thread in output.reports)
    assert not output.lost


@pytest.mark.everywhere
def test_a_wait_belongs_to_the_woken_task_and_never_to_the_idle_one():
    output = query('cpu: count(!preempted) as wakeups by pid where comm == "nap"\n'
                   'cpu: count() as idle where comm == "swapper/0" || comm == "swapper/1"',
                   "-a", command=workload("nap", 20, 10))
    naps, idle = output.results

    [wakeups] = [row["values"]["wakeups"] for row in naps["rows"]
                 if row["key"]["pid"] == output.report["pid"]]
    # A nap can be over before the task has left its CPU, and then there is no wait.
    assert wakeups >= 10
    assert idle["rows"][0]["values"] == {"idle": 0}


def test_no_wait_and_no_sleep_is_missed_even_where_the_kernel_hides_a_switch():
    def counted(pid):
        sleeps = re.search(r"\nvoluntary_ctxt_switches:\s+(\d+)",
                           Path(f"/proc/{pid}/status").read_text())
        return int(Path(f"/proc/{pid}/schedstat").read_text().split()[2]), int(sleeps[1])

    def halt(process):
        process.popen.send_signal(signal.SIGSTOP)
        process.wait_until(lambda: "signal_stop" in Path(f"/proc/{process.pid}/wchan").read_text())

    with Process(workload("nap", 100_000, 1)) as napper:
        halt(napper)
        turns, sleeps = counted(napper.pid)
        with start("cpu: count()\noffcpu: count() where !partial", "-p", napper.pid) as tracer:
            napper.popen.send_signal(signal.SIGCONT)
            napper.wait_until(lambda: counted(napper.pid)[0] > turns + 1500)
            halt(napper)
            output = tracer.stop()
        turns_after, sleeps_after = counted(napper.pid)
    waits, naps = (row["count()"] for row in output.rows)

    assert waits == turns_after - turns
    # The last sleep is the stop, which the trace's end cuts short.
    assert naps == sleeps_after - sleeps - 1
    assert not output.lost


def test_a_thread_that_starves_from_before_the_trace_to_its_end_is_in_the_maximum():
    with Process(workload("spin", THREADS, 60_000)) as spin:
        threads = Path(f"/proc/{spin.pid}/task")
        spin.wait_until(lambda: sum(") R " in stat.read_text()
                                    for stat in threads.glob("*/stat")) == THREADS)
        victim = max(int(thread.name) for thread in threads.iterdir()
                     if int(thread.name) != spin.pid)
        [place] = os.sched_getaffinity(victim)
        os.sched_setscheduler(victim, os.SCHED_IDLE, os.sched_param(0))
        # It still gets a turn every few seconds.
        for _ in range(20):
            before = (threads / f"{victim}/schedstat").read_text()
            output = query(f"cpu: count(), max(latency) where tid == {victim}\n"
                           "oncpu: count() by cpu", "-p", spin.pid, "-d", "100ms")
            if (threads / f"{victim}/schedstat").read_text() == before:
                break
        os.sched_setscheduler(victim, os.SCHED_OTHER, os.sched_param(0))
    starved, ran = output.rows

    assert starved["count()"] == 0
    assert starved["max(latency)"] == pytest.approx(output.results[0]["seconds"] * 1e9, rel=0.01)
    assert ran["cpu"] == place

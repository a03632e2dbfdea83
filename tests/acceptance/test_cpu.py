"""The cpu source, against the scheduler's own account."""

import pytest
from harness import query, workload

THREADS = 4


@pytest.mark.everywhere
def test_busy_threads_on_one_cpu_wait_for_each_other():
    output = query("cpu: sum(latency), count(preempted) as preemptions by tid, cpu, comm",
                   command=workload("spin", THREADS, 1000))

    waits = []
    assert len(output.reports) == THREADS
    for thread in output.reports:
        [row] = [row for row in output.rows if row["tid"] == thread["tid"]]
        assert (row["comm"], row["cpu"]) == ("spin", thread["cpu"])
        assert row["sum(latency)"] == pytest.approx(thread["waited"], rel=0.1)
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

"""Waits for locks, against the waiting threads' own clocks."""

import pytest
from harness import query, workload
from harness.output import flatten


@pytest.mark.everywhere
def test_a_contended_mutex_stands_apart_from_an_idle_pool():
    output = query("lock: sum(latency) as t by kind\n"
                   'lock: sum(latency) as t by address, comm, holder where kind == "mutex"',
                   command=workload("waits", "locks"))
    kinds, mutexes = ([flatten(row) for row in result["rows"]] for result in output.results)
    [waited] = [report["waited"] for report in output.reports if report["name"] == "ledger"]

    assert kinds[0]["kind"] == "condition"
    assert (mutexes[0]["address"], mutexes[0]["comm"]) == ("ledger", "contender")
    assert "hold_ledger" in mutexes[0]["holder"]
    on_ledger = sum(row["t"] for row in mutexes if row["address"] == "ledger")
    assert on_ledger == pytest.approx(waited, rel=0.1)


@pytest.mark.everywhere
def test_threads_that_map_memory_wait_for_their_address_space():
    output = query('lock.kernel: sum(latency) as t by kind, caller where comm == "mapper"\n'
                   'lock.kernel: count() by kind where unfinished && comm == "mapper"',
                   command=workload("waits", "maps"))
    # A spin inside a sleeping wait must not take the place of that wait, or leave it open.
    assert not output.results[1]["rows"]
    waits = [row for row in output.rows if row["kind"] == "rwsem"]
    waited = sum(row["t"] for row in waits)
    blocked = sum(thread["lived"] - thread["ran"] - thread["queued"] for thread in output.reports)

    # They block on nothing else, but a wait also spins, and queues for a CPU.
    assert 0 < waited <= sum(thread["lived"] for thread in output.reports)
    assert waited >= 0.5 * blocked
    assert any(word in waits[0]["caller"] for word in ("mmap", "munmap", "populate"))

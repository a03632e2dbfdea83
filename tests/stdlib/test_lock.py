"""Waits for locks, against the waiting threads' own clocks."""

import os
from pathlib import Path

import pytest
from harness import Process, query, spawn, start, workload
from harness.output import flatten
from harness.setups import runtimes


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


@pytest.mark.parametrize("futexes, is_whole", [(50_000, True), (150_000, False)])
def test_waits_on_many_futexes_are_contested_or_counted_as_lost(futexes, is_whole):
    output = query('lock: count(contested) as contested, count() as n where comm == "second"',
                   command=workload("semaphores", futexes))
    assert output.row["n"] == futexes
    assert output.row["contested"] + output.lost.get("keys", 0) == futexes
    assert is_whole == (not output.lost)


def test_a_counter_that_passes_through_two_is_no_mutex():
    output = query('lock: count() as n by kind, contested, address',
                   command=workload("semaphores", 0))
    assert [(row["kind"], row["contested"], row["n"]) for row in output.rows
            if row["address"].startswith("counter")] == [("other", False, 1)]


@pytest.fixture(scope="module")
def java_classes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("java")
    spawn(["javac", "-d", folder, Path(__file__).parents[1] / "workloads/threads/Waits.java"])
    return folder


# A heap of 30 GiB starts at 2 GiB, and the serial collector puts new objects there.
HEAPS = ["-Xmx64m", "-Xmx8g", "-Xmx30g -XX:+UseSerialGC", "-XX:-UseCompressedOops",
         "-Xmx64m -XX:+UseZGC"]
LATER_HEAPS = {
    "21": ["-Xmx64m -XX:+UseZGC -XX:+ZGenerational"],
    "25": [f"-XX:+UseCompactObjectHeaders {heap}" for heap in HEAPS],
}


@pytest.mark.parametrize("release, heap", [
    (release, heap) for release in runtimes.releases("openjdk")
    for heap in HEAPS + LATER_HEAPS.get(release, [])])
def test_java_threads_that_wait_for_a_lock_are_contested(release, heap, java_classes):
    # Each thread's last wait outlasts the trace, and any that it had as it started does not.
    program = 'lock: sum(latency) as t by comm, kind, contested where partial top 1000'
    with Process([runtimes.program("java", "openjdk", release), *heap.split(), "-cp", java_classes,
                  "Waits"]) as java:
        java.wait_for("old ready")
        with start(program, "-p", java.pid) as tracer:
            os.write(java.popen.stdin.fileno(), b"x")
            java.wait_for("new ready")
            java.wait_until(lambda: all(
                state.read_text().rpartition(") ")[2][0] == "S"
                for state in Path(f"/proc/{java.pid}/task").glob("*/stat")))
            output = tracer.stop()
    waits = {row["comm"]: row for row in output.rows if row["comm"][:4] in ("old ", "new ")}
    assert len(waits) == 20
    assert {name: row["kind"] for name, row in waits.items() if row["contested"]} == {
        f"{age} {way}": "mutex" for age in ("old", "new")
        for way in ("monitor", "lock", "writer", "reader")}


def test_the_main_thread_of_a_jvm_that_is_traced_from_its_start(java_classes):
    output = query('lock: sum(latency) by kind where in_stack("Waits.enter")',
                   command=["java", "-cp", str(java_classes), "Waits", "main"])
    assert output.rows[0]["kind"] == "mutex"

"""The disk source, against the kernel's counters and the workload's own clock."""

import pytest
from harness import Process, query, spawn, start, workload
from harness.devices import dd, null_disk

MILLISECOND = 1_000_000
SECTOR = 512


def on(disk, measures):
    return f'disk: {measures} where dev == "{disk.name}"'


@pytest.mark.everywhere
def test_direct_reads_are_counted_exactly(loop_device):
    before = loop_device.counters()
    output = query(on(loop_device, "count(), sum(bytes), hist(latency) as h by comm, op, dev"),
                   command=dd(loop_device, 8192, 200))
    happened = loop_device.counters() - before

    row = output.row
    assert (row["comm"], row["op"], row["dev"]) == ("dd", "read", loop_device.name)
    assert row["count()"] == row["h"]["count"] == happened["reads"] == 200
    assert row["sum(bytes)"] == happened["read_sectors"] * SECTOR == 200 * 8192
    assert not output.lost


@pytest.mark.everywhere
def test_a_request_belongs_to_its_submitter_with_no_target(loop_device):
    program = on(loop_device, "trace(pid, tid, uid, comm, sector, bytes, error, latency, queue, "
                              "service)")
    with start(program) as tracer, Process(dd(loop_device, 4096, 5, "skip=3")) as reader:
        reader.finish()
        events = tracer.stop().events

    assert sorted(event["sector"] for event in events) == [24, 32, 40, 48, 56]
    for event in events:
        assert (event["pid"], event["tid"], event["comm"]) == (reader.pid, reader.pid, "dd")
        assert (event["uid"], event["bytes"], event["error"]) == (0, 4096, None)
        assert event["latency"] == event["queue"] + event["service"]
        assert event["service"] > 0


def test_a_target_leaves_out_other_readers(loop_device):
    with Process(workload("nap", 1, 600_000)) as idler:
        with start(on(loop_device, "count()"), "-p", idler.pid) as tracer:
            spawn(dd(loop_device, 4096, 10))
            assert tracer.stop().row == {"count()": 0}


@pytest.mark.everywhere
@pytest.mark.parametrize("pattern, expected", [
    ("flush", {"flush": (20, 0)}),
    ("write-and-flush", {"write": (20, 20 * 4096), "flush": (20, 0)}),
    ("discard", {"discard": (20, 20 * 4096)}),
], ids=["flush", "write-and-flush", "discard"])
def test_each_operation_counts_once_under_its_caller(loop_device, pattern, expected):
    before = loop_device.counters()
    output = query(on(loop_device, "count(), sum(bytes), sum(latency) by op, comm, pid"), "-a",
                   command=workload("disk_io", pattern, loop_device.path, 20))
    happened = loop_device.counters() - before

    assert happened["discards" if pattern == "discard" else "flushes"] == 20
    assert {(row["comm"], row["pid"]) for row in output.rows} == {("disk_io", output.report["pid"])}
    assert {row["op"]: (row["count()"], row["sum(bytes)"]) for row in output.rows} == expected
    assert 0 < sum(row["sum(latency)"] for row in output.rows) <= output.report["total"]


@pytest.mark.guest
def test_a_disk_of_known_latency():
    with null_disk(irqmode=2, completion_nsec=5 * MILLISECOND) as disk:
        output = query(on(disk, "p50(latency), min(service)"),
                       command=workload("disk_io", "read", disk.path, 100))

    # A starved guest delivers the timer late, and then the reader sees that too.
    assert 5 * MILLISECOND <= output.row["p50(latency)"] <= max(6.5 * MILLISECOND,
                                                                1.02 * output.report["p50"])
    assert output.row["min(service)"] >= 5 * MILLISECOND


@pytest.mark.guest
def test_a_victim_behind_a_full_queue_shows_the_wait_that_it_feels():
    with null_disk(irqmode=2, completion_nsec=20 * MILLISECOND, hw_queue_depth=2) as disk:
        disk.tune("scheduler", "none")
        with Process(workload("disk_io", "hog", disk.path, 1)) as hog:
            hog.wait_until(lambda: disk.counters()["reads"] > 10)
            output = query(on(disk, "count(), sum(latency), sum(queue), sum(service) by pid"), "-a",
                           command=workload("disk_io", "read", disk.path, 15))

    [victim] = [row for row in output.rows if row["pid"] == output.report["pid"]]
    assert victim["count()"] == 15
    assert victim["sum(latency)"] == pytest.approx(output.report["total"], rel=0.2)
    assert victim["sum(queue)"] > victim["sum(service)"]


def assert_matches_counters(output, happened, comm):
    assert output.row["comm"] == comm
    assert output.row["count()"] == output.row["h"]["count"] == happened["reads"]
    assert output.row["sum(bytes)"] == happened["read_sectors"] * SECTOR
    assert not output.lost


@pytest.mark.guest
def test_every_part_of_a_split_read_has_its_owner_and_latency():
    with null_disk(irqmode=2, completion_nsec=MILLISECOND) as disk:
        disk.tune("max_sectors_kb", 64)
        before = disk.counters()
        output = query(on(disk, "count(), sum(bytes), hist(latency) as h by comm"), "-a",
                       command=dd(disk, 1 << 20, 4))
        happened = disk.counters() - before

    assert happened["reads"] >= 64
    assert_matches_counters(output, happened, "dd")


@pytest.mark.guest
@pytest.mark.parametrize("pattern", ["back-merge", "front-merge"])
def test_merged_reads_are_one_request(pattern):
    with null_disk(irqmode=2, completion_nsec=MILLISECOND) as disk:
        before = disk.counters()
        output = query(on(disk, "count(), sum(bytes), hist(latency) as h by comm"), "-a",
                       command=workload("disk_io", pattern, disk.path, 20))
        happened = disk.counters() - before

    assert happened["read_merges"] > 0
    assert_matches_counters(output, happened, "disk_io")
    assert output.row["h"]["max"] <= output.report["max"]


@pytest.mark.guest
def test_a_failed_request_has_its_errno():
    with null_disk(badblocks="+8-15") as disk:
        output = query(on(disk, "count(), count(error == EIO) as eio by error"),
                       command=dd(disk, 4096, 4))

    assert output.column("error", "count()") == {None: 1, "EIO": 1}
    assert output.column("error", "eio") == {None: 0, "EIO": 1}

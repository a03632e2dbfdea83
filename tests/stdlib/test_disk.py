"""The disk source, against the kernel's counters and the workload's own clock."""

import pytest
from harness import Process, query, spawn, start, workload
from harness.setups.devices import dd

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


def test_a_target_leaves_out_other_readers(loop_device):
    with Process(workload("nap", 1, 600_000)) as idler:
        with start(on(loop_device, "count()"), "-p", idler.pid) as tracer:
            spawn(dd(loop_device, 4096, 10))
            assert tracer.stop().row == {"count()": 0}


OPERATIONS = {"flush": {"flush": (20, 0)},
              "write-and-flush": {"write": (20, 20 * 4096), "flush": (20, 0)},
              "discard": {"discard": (20, 20 * 4096)}}


@pytest.mark.everywhere
def test_each_operation_counts_once_and_belongs_to_its_submitter_with_no_target(loop_device):
    program = (on(loop_device, "trace(pid, tid, uid, comm, sector, bytes, error, latency, queue, "
                               "service)") + ' && op == "read"\n' +
               on(loop_device, "count(), sum(bytes), sum(latency) by op, comm, pid"))
    reports = {}
    with start(program) as tracer, Process(dd(loop_device, 4096, 5, "skip=3")) as reader:
        reader.finish()
        for pattern in OPERATIONS:
            before = loop_device.counters()
            reports[pattern] = spawn(workload("disk_io", pattern, loop_device.path, 20)).report
            happened = loop_device.counters() - before
            assert happened["discards" if pattern == "discard" else "flushes"] == 20
        output = tracer.stop()

    assert sorted(event["sector"] for event in output.events) == [24, 32, 40, 48, 56]
    for event in output.events:
        assert (event["pid"], event["tid"], event["comm"]) == (reader.pid, reader.pid, "dd")
        assert (event["uid"], event["bytes"], event["error"]) == (0, 4096, None)
        assert event["latency"] == event["queue"] + event["service"]
        assert event["service"] > 0

    assert {(row["comm"], row["pid"]) for row in output.rows} == {
        ("dd", reader.pid), *(("disk_io", report["pid"]) for report in reports.values())}
    for pattern, report in reports.items():
        rows = [row for row in output.rows if row["pid"] == report["pid"]]
        assert {row["op"]: (row["count()"], row["sum(bytes)"])
                for row in rows} == OPERATIONS[pattern]
        assert 0 < sum(row["sum(latency)"] for row in rows) <= report["total"]

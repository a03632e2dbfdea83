"""The disk source on disks that are slow, full, failing, stacked or hung.

Starting useq is slow under emulation, so one run watches them all, each on a device of its own.
"""

import contextlib
import time
from collections import Counter
from dataclasses import dataclass
from types import SimpleNamespace

import pytest
from harness import Process, start, workload
from harness.output import Json, flatten
from harness.setups.devices import Disk, array, dd, mapped, null_disk, scsi_disk, set_scsi

MILLISECOND = 1_000_000
SECTOR = 512

PROGRAM = """
disk: count(), sum(bytes), hist(latency) as h, p50(latency), min(latency), sum(latency),
      max(latency), sum(queue), sum(service), min(service), max(service),
      hist(service) as served, count(error == EIO) as eio by dev, op, comm, pid, error
disk: count() by dev, op, comm where unfinished
rawtracepoint:block_rq_requeue: count()"""

pytestmark = pytest.mark.guest


@dataclass
class Trial:
    """One command on one disk, with the kernel's account of it and the command's own."""
    disk: Disk
    pid: int
    happened: Counter[str]
    reports: list[Json]


def trial(disk, command):
    before = disk.counters()
    with Process(command) as process:
        reports = process.finish(None).reports
    return Trial(disk, process.pid, disk.counters() - before, reports)


def timed(disk, pattern, count):
    return trial(disk, workload("disk_io", pattern, disk.path, count))


@pytest.fixture(scope="module")
def seen():
    with contextlib.ExitStack() as stack:
        keep = stack.enter_context

        def null(name, milliseconds, **settings):
            return keep(null_disk(name, irqmode=2, completion_nsec=milliseconds * MILLISECOND,
                                  **settings))

        known, narrow = null("known", 5), null("narrow", 20, hw_queue_depth=2)
        small, plain = null("small", 1), null("plain", 1)
        narrow.tune("scheduler", "none")
        small.tune("max_sectors_kb", 64)
        bad, below = keep(null_disk("bad", badblocks="+8-15")), keep(null_disk("below"))
        delayed = keep(mapped("delay", f"{below.path} 0 40"))
        # Never up, and down for an hour.
        flakey = keep(mapped("flakey", f"{below.path} 0 0 3600"))
        striped = keep(array("raid0", [keep(null_disk(name)) for name in ("even", "odd")]))
        scsi = scsi_disk()

        tracer = keep(start(PROGRAM))
        trials = {"known": timed(known, "read", 100), "split": trial(small, dd(small, 1 << 20, 4)),
                  "back-merge": timed(plain, "back-merge", 20),
                  "front-merge": timed(plain, "front-merge", 20),
                  "bad": trial(bad, dd(bad, 4096, 4)), "delayed": timed(delayed, "read", 10),
                  "flakey": trial(flakey, dd(flakey, 4096, 3)),
                  "array": trial(striped, dd(striped, 64 << 10, 5))}
        with Process(workload("disk_io", "hog", narrow.path, 1)) as hog:
            idle = narrow.counters()
            hog.wait_until(lambda: (narrow.counters() - idle)["reads"] > 10)
            trials["victim"] = timed(narrow, "read", 15)
        # Every third command finds the host busy, and is sent again.
        set_scsi(opts="0x8000", every_nth=3)
        trials["requeued"] = timed(scsi, "read", 30)
        # Five seconds, in the kernel's ticks.
        set_scsi(every_nth=0, opts=0, delay=1250)
        before = time.monotonic_ns()
        with Process(dd(scsi, SECTOR, 1)) as reader:
            reader.wait_until(lambda: scsi.counters()["in_flight"])
            time.sleep(1.1)
            output = tracer.stop()
            trials["hung"] = Trial(scsi, reader.pid, Counter(),
                                   [{"total": time.monotonic_ns() - before}])
        set_scsi(delay=1)
    rows, unfinished, [requeues] = ([flatten(row) for row in result["rows"]]
                                    for result in output.results)
    assert not output.lost
    return SimpleNamespace(trials=trials, rows=rows, unfinished=unfinished, stderr=output.stderr,
                           requeues=requeues["count()"])


def rows_of(seen, name):
    done = seen.trials[name]
    return [row for row in seen.rows if (row["dev"], row["pid"]) == (done.disk.name, done.pid)]


def row_and_report(seen, name):
    [row], [report] = rows_of(seen, name), seen.trials[name].reports
    return row, report


def test_a_disk_of_known_latency(seen):
    row, report = row_and_report(seen, "known")
    # A starved guest delivers the timer late, and then the reader sees that too.
    assert 5 * MILLISECOND <= row["p50(latency)"] <= max(6.5 * MILLISECOND, 1.02 * report["p50"])
    assert row["min(service)"] >= 5 * MILLISECOND


def test_a_victim_behind_a_full_queue_shows_the_wait_that_it_feels(seen):
    victim, report = row_and_report(seen, "victim")
    assert victim["count()"] == 15
    assert victim["sum(latency)"] == pytest.approx(report["total"], rel=0.2)
    assert victim["sum(queue)"] > victim["sum(service)"]


def assert_matches_counters(row, happened, comm):
    assert row["comm"] == comm
    assert row["count()"] == row["h"]["count"] == happened["reads"]
    assert row["sum(bytes)"] == happened["read_sectors"] * SECTOR


def test_every_part_of_a_split_read_has_its_owner_and_latency(seen):
    [row], happened = rows_of(seen, "split"), seen.trials["split"].happened
    assert happened["reads"] >= 64
    assert_matches_counters(row, happened, "dd")


@pytest.mark.parametrize("pattern", ["back-merge", "front-merge"])
def test_merged_reads_are_one_request(seen, pattern):
    row, report = row_and_report(seen, pattern)
    assert seen.trials[pattern].happened["read_merges"] > 0
    assert_matches_counters(row, seen.trials[pattern].happened, "disk_io")
    assert row["h"]["max"] <= report["max"]


def test_no_request_is_without_its_owner(seen):
    disks = {done.disk.name for done in seen.trials.values()}
    assert {row["comm"] for row in seen.rows if row["dev"] in disks} == {"dd", "disk_io"}


def test_a_failed_request_has_its_errno(seen):
    assert {row["error"]: (row["count()"], row["eio"]) for row in rows_of(seen, "bad")} == {
        None: (1, 0), "EIO": (1, 1)}


def test_a_delay_shows_on_the_mapped_device_and_not_on_the_disk_below(seen):
    top, report = row_and_report(seen, "delayed")
    below = [row for row in seen.rows if row["dev"] == "below"]
    assert (top["op"], top["count()"], top["sum(bytes)"]) == ("read", 10, 10 * 4096)
    assert top["min(latency)"] >= 30 * MILLISECOND
    assert top["sum(latency)"] <= report["total"]
    assert top["max(service)"] is None
    assert sum(row["count()"] for row in below) == 10
    assert sum(row["sum(latency)"] for row in below) <= top["sum(latency)"] - 10 * 30 * MILLISECOND


def test_a_mapped_device_s_failures_have_their_errno_and_their_owner(seen):
    [row] = rows_of(seen, "flakey")
    assert (row["comm"], row["error"], row["count()"]) == ("dd", "EIO", 1)


def test_a_read_that_an_md_array_splits_counts_once(seen):
    [row] = rows_of(seen, "array")
    assert (row["comm"], row["count()"], row["h"]["count"]) == ("dd", 5, 5)
    assert row["sum(bytes)"] == 5 * (64 << 10)


def test_a_requeued_request_counts_once(seen):
    row, report = row_and_report(seen, "requeued")
    assert seen.requeues > 0
    assert row["count()"] == row["served"]["count"] == 30
    assert row["sum(queue)"] + row["sum(service)"] == row["sum(latency)"]
    assert row["sum(latency)"] <= report["total"]


def test_a_hung_request_counts_in_the_maximum_and_nowhere_else(seen):
    row, report = row_and_report(seen, "hung")
    assert 1.1e9 <= row["max(latency)"] <= report["total"]
    assert (row["count()"], row["p50(latency)"]) == (0, None)
    assert 1e9 < row["max(service)"] < row["max(latency)"]
    # After all those splits, merges, failures and requeues, it is all that is left in the maps.
    assert seen.unfinished == [{"dev": row["dev"], "op": "read", "comm": "dd", "count()": 1}]
    assert "waiting for over a second at exit" in seen.stderr

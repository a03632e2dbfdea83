"""With `every`, each event is in exactly one window."""

import os
from collections import Counter

import pytest
from harness import query, spawn, start, workload
from harness.inputs.samples import SEEK


@pytest.mark.everywhere
@pytest.mark.parametrize("key", ["", "by args.whence, args.offset"], ids=["no key", "keyed"])
def test_windows_add_up_under_a_flood(key):
    output = query(f"{SEEK}: count(), sum(args.offset) as sum, hist(args.offset) as h {key} "
                   "every 10ms", command=workload("flood", 1000))

    assert sum(any(row["values"]["count()"] for row in result["rows"])
               for result in output.results) > 2
    assert sum(row["count()"] for row in output.rows) == output.report["calls"]
    assert sum(row["sum"] for row in output.rows) == output.report["sum"]
    for row in output.rows:
        assert row["count()"] == sum(bucket["count"] for bucket in row["h"]["buckets"])
    assert not output.lost


@pytest.mark.everywhere
def test_queries_with_different_windows_agree():
    output = query("\n".join(f'syscall: count() where name == "lseek" {every}'
                             for every in ("every 10ms", "every 70ms", "")),
                   command=workload("flood", 500))

    totals = Counter()
    for result in output.results:
        totals[result["id"]] += result["rows"][0]["values"]["count()"]
    assert totals == dict.fromkeys(range(3), output.report["calls"])


def test_each_window_starts_from_zero():
    group = os.getpid()
    with start(f"{SEEK}: max(args.offset) as most, count() where args.whence == {group} "
               "every 20ms") as tracer:
        spawn(workload("seek", f"{group}:987654321987"))
        tracer.wait_for("987654321987")
        spawn(workload("seek", f"{group}:5"))
        rows = tracer.stop().rows

    assert [row["most"] for row in rows if row["count()"]] == [987654321987, 5]
    assert all(row["most"] is None for row in rows if not row["count()"])


def test_the_last_partial_window_prints_at_exit():
    output = query(f"{SEEK}: count() every 1h", command=workload("seek", 1, 2, 3))
    assert output.rows == [{"count()": 3}]
    assert output.results[0]["seconds"] < 3600


def test_windows_cover_the_run():
    output = query(f"{SEEK}: count() every 50ms", command=workload("nap", 1, 400))
    [end] = output.of_type("end")
    covered = sum(result["seconds"] for result in output.results)
    assert 0.99 * output.report["total"] / 1e9 <= covered <= 1.01 * end["seconds"]

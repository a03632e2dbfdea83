"""The shape of the JSON, which is also the saved format."""

import os
import re
from datetime import datetime, timezone

import pytest
from harness import query, run, workload
from harness.inputs.samples import SAMPLE_SOURCE, SEEK


def test_a_run_opens_and_closes_its_results():
    program = f"{SEEK}: count()"
    before = datetime.now(timezone.utc).replace(microsecond=0)
    first, result, last = query(program, command=workload("seek", 1)).records
    after = datetime.now(timezone.utc)

    assert (first["type"], first["format"], first["program"]) == ("run", 1, program)
    assert (first["host"], first["kernel"]) == (os.uname().nodename, os.uname().release)
    assert first["version"] in run("-V").stdout
    assert (result["type"], result["id"], result["query"]) == ("result", 0, program)
    assert (result["omitted"], result["rows"][0]["key"]) == (0, {})
    assert last["type"] == "end"
    assert last["lost"].keys() >= {"events", "keys", "stacks", "probes", "unpaired"}
    for record in first, result:
        assert before <= datetime.fromisoformat(record["start"]) <= after
    for record in result, last:
        assert 0 < record["seconds"] <= (after - before).total_seconds()


def test_an_event_has_its_query_and_time():
    program = f"{SEEK}: trace(args.offset)"
    before = datetime.now(timezone.utc)
    [event] = query(program, command=workload("seek", 9)).of_type("event")

    assert (event["query"], event["values"]) == (program, {"args.offset": 9})
    assert re.fullmatch(r"[-\d]{10}T[:\d]{8}\.\d{6}Z", event["time"])
    assert before <= datetime.fromisoformat(event["time"]) <= datetime.now(timezone.utc)


def test_units_follow_fields_through_measures_and_arithmetic():
    [result] = query(SAMPLE_SOURCE + "sample: hist(latency), p99(latency * 2), sum(bytes), "
                     "rate(bytes), sum(bytes) / count() as each, max(latency / 1ms) as plain",
                     command=workload("seek", 1)).results
    assert {name: unit for name, unit in result["units"].items() if unit} == {
        "hist(latency)": "ns", "p99(latency * 2)": "ns", "sum(bytes)": "bytes",
        "rate(bytes)": "bytes/s", "each": "bytes"}


def test_top_says_how_many_rows_it_left_out():
    [result] = query(f"{SEEK}: sum(args.offset) by args.offset top 2",
                     command=workload("seek", *range(1, 8))).results
    assert (len(result["rows"]), result["omitted"]) == (2, 5)


def test_a_rate_is_a_total_over_the_seconds_of_its_result():
    output = query(f"{SEEK}: rate(), rate(args.offset) as values", command=workload("flood", 100))
    seconds = output.results[0]["seconds"]
    assert output.row["rate()"] == pytest.approx(output.report["calls"] / seconds, rel=0.01)
    assert output.row["values"] == pytest.approx(output.report["sum"] / seconds, rel=0.01)


def test_linear_buckets_hold_what_their_edges_say():
    values = [-5, 0, 9, 10, 15, 19, 39, 40, 1000]
    histogram = query(f"{SEEK}: lhist(args.offset, 0, 40, 10) as h",
                      command=workload("seek", *values)).row["h"]

    assert (histogram["count"], histogram["min"], histogram["max"]) == (9, -5, 1000)
    assert sum(bucket["count"] for bucket in histogram["buckets"]) == len(values)
    for bucket in histogram["buckets"]:
        inside = [value for value in values if bucket["min"] <= value <= bucket["max"]]
        assert len(inside) == bucket["count"]
        assert len({min(value, 40) // 10 for value in inside}) == 1


def test_a_name_that_is_not_utf8_stays_valid_json(tmp_path):
    odd_name = tmp_path / os.fsdecode(b'\xc3\xa9"\x01\xff')
    odd_name.symlink_to(workload("seek")[0])
    launcher = tmp_path / "launch"
    launcher.write_bytes(b"#!/bin/sh\nexec '" + bytes(odd_name) + b"' 1\n")
    launcher.chmod(0o755)

    output = query(f"{SEEK}: count() by comm", command=[str(launcher)])
    assert output.row["comm"] == 'é"\x01\\xff'

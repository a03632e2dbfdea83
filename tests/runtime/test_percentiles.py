"""Histograms and percentiles of known values, against exact arithmetic."""

import math
import random
from fractions import Fraction

import pytest
from harness import query, workload
from harness.inputs.samples import SAMPLE_SOURCE, SEEK

IN_A_HISTOGRAM = {"p50": "0.5", "p90": "0.9", "p99": "0.99", "p999": "0.999"}
QUANTILES = {**IN_A_HISTOGRAM, "p95": "0.95", "low": "0.01", "high": "0.995"}


def every_magnitude(count):
    draw = random.Random(count)
    return [1, 2**62] + [draw.randrange(2**(bits % 62), 2**(bits % 62 + 1))
                         for bits in range(count - 2)]


DATA = {
    "every magnitude": every_magnitude(1000),
    "negative": [-value for value in every_magnitude(500)],
    "both signs": [0] + [value * (-1)**index for index, value in enumerate(every_magnitude(300))],
    "small": list(range(1, 101)),
    "beside powers of two": [2**bits + step for bits in range(1, 62) for step in (-1, 0, 1)],
    "one value": [123_456_789] * 10,
    "a tail of exactly one in ten": [1000] * 90 + [10**9] * 10,
    "the ends of the range": [-2**63, -1, 0, 2**63 - 1],
}


def measures(value):
    return (f"hist({value}) as hist, count() as count, min({value}) as min, max({value}) as max, "
            f"sum({value}) as sum, quantile({value}, 0.01) as low, "
            f"quantile({value}, 0.995) as high, "
            + ", ".join(f"{name}({value}) as {name}" for name in [*IN_A_HISTOGRAM, "p95"]))


def assert_summarises(found, values, quantiles):
    assert (found["count"], found["min"], found["max"], found["sum"]) == (
        len(values), min(values), max(values), sum(values))
    for name, share in quantiles.items():
        exact = sorted(values)[math.ceil(Fraction(share) * len(values)) - 1]
        assert abs(found[name] - exact) <= 0.02 * abs(exact), name
        assert min(values) <= found[name] <= max(values), name


def assert_describes(row, values):
    assert_summarises(row, values, QUANTILES)
    assert_summarises(row["hist"], values, IN_A_HISTOGRAM)
    buckets = row["hist"]["buckets"]
    assert sum(bucket["count"] for bucket in buckets) == len(values)
    for bucket in buckets:
        assert 0 < bucket["count"] == sum(bucket["min"] <= x <= bucket["max"] for x in values)


@pytest.mark.everywhere
def test_with_a_key():
    arguments = [f"{group}:{value}" for group, name in enumerate(DATA) for value in DATA[name]]
    output = query(f"{SEEK}: {measures('args.offset')} by args.whence as group",
                   command=workload("seek", *arguments))

    assert len(output.rows) == len(DATA)
    for row in output.rows:
        assert_describes(row, list(DATA.values())[row["group"]])
    assert not output.lost


@pytest.mark.parametrize("name", [
    pytest.param(name, marks=[pytest.mark.everywhere] if name == "both signs" else [])
    for name in DATA])
def test_with_no_key(name):
    output = query(f"{SEEK}: {measures('args.offset')}", command=workload("seek", *DATA[name]))
    assert_describes(output.row, DATA[name])


def test_unsigned_values_reach_the_top_of_the_range():
    values = [5, 2**63, 2**63 + 2**60, 2**64 - 1]
    output = query(f"{SEEK}: {measures('(uint64)args.offset')}",
                   command=workload("seek", *((value + 2**63) % 2**64 - 2**63 for value in values)))
    assert_describes(output.row, values)


def test_no_bucket_of_a_duration_crosses_a_bar_edge():
    edges = [unit * 2**power for unit in (1, 10**3, 10**6) for power in range(10)]
    edges += [10**9 * 2**power for power in range(32)]
    values = every_magnitude(500) + edges + [edge - 1 for edge in edges]
    output = query(f"{SAMPLE_SOURCE} sample: {measures('latency')}",
                   command=workload("seek", *values))

    assert_describes(output.row, values)
    for bucket in output.row["hist"]["buckets"]:
        assert not [edge for edge in edges if bucket["min"] < edge <= bucket["max"]], bucket

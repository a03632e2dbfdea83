"""Which way each column gets worse, as a run records it."""

import pytest

from harness import query, run, workload
from harness.inputs.samples import SEEK

SOURCE = f"""
source work {{
  field latency: duration worse higher;
  field bytes: size worse slower;
  field hit: bool = true worse lower;
  field error: errno = 0 worse higher;
  field lifetime: duration;
  field name: string = "x";
  field ret: int = 0;
  count worse slower;
  {SEEK} {{ emit(latency = 1ms, bytes = 1KiB, lifetime = 1s); }}
}}
source stall {{
  field latency: duration worse higher;
  count worse higher;
  {SEEK} {{ emit(latency = 1ms); }}
}}
param limit = 5ms
param sign = -1
"""

COLUMNS = {
    "work: count()": "slower",
    "work: count() as failures": "slower",
    'work: rate() by name, comm, pid where name != "y"': "slower",
    "work: count(error != 0)": "higher",
    "work: count(error == ENOENT)": "higher",
    "work: count(error != ENOENT)": "unknown",
    "work: count(!(error == 0 && hit))": "higher",
    "work: count(error == 0)": "slower",
    "work: count() where limit < latency && ret == 1": "higher",
    "work: count(latency > 1ms && latency < 2ms)": "unknown",
    "work: count(ret < 0)": "unknown",
    "work: count() by error": "unknown",
    "work: count(), p99(latency)": "neither",
    "work: count(error != 0), p99(latency)": "higher",
    "work: sum(bytes)": "slower",
    "work: avg(bytes)": "unknown",
    "work: sum(latency)": "longer",
    "work: sum(latency) by stack": "higher",
    "work: hist(args.latency / 1ms)": "higher",
    "work: max(lifetime)": "unknown",
    "work: sum(bytes) / sum(latency)": "lower",
    "work: sum(bytes) / count()": "unknown",
    "work: 100 * count(error != 0) / count()": "higher",
    "work: 1 - count(error != 0) / count()": "lower",
    "work: count(hit) / count()": "lower",
    "work: sign * p99(latency)": "lower",
    "work: p99(latency) - p50(latency)": "unknown",
    "stall: count()": "higher",
    "stall: count(latency < 1ms)": "unknown",
    "stall: sum(latency) / count()": "higher",
    "stall, work: count()": "unknown",
    "stall, work: max(latency)": "higher",
    f"{SEEK}: count() as errors": "unknown",
    f"{SEEK}: hist((duration)args.offset)": "unknown",
    f"{SEEK}: count() as errands worse higher by comm": "higher",
    "work: p99(latency) worse lower": "lower",
    "work: count() * 100% worse neither": "neither",
    "work: count() as worse by name": "slower",
    "profile: count()": "higher",
    "cpu: saturation": "higher",
}


@pytest.fixture(scope="module")
def results():
    output = query(SOURCE + "\n".join(COLUMNS), command=workload("seek", 1))
    return {result["id"]: result for result in output.results}


@pytest.mark.parametrize("number, text", enumerate(COLUMNS))
def test_a_columns_direction_follows_from_the_declarations(number, text, results):
    assert results[number]["columns"][0]["worse"] == COLUMNS[text]


@pytest.mark.parametrize("program, words", [
    ("disk: count() worse high", "takes `higher`, `lower`"),
    ("disk: count() worse", "write `worse higher`"),
    ("disk: count() by dev worse higher", "after a measure"),
    ("check disk: count() < 3 worse higher", "its comparison already says"),
    ("disk: trace(dev) worse lower", "takes no `worse`"),
    ("source s { count worse lower; count worse higher; }", "only one `count worse`")])
def test_a_direction_out_of_place_is_an_error(program, words):
    assert words in run("--dry-run", "-e", program, status=1).stderr


@pytest.mark.parametrize("declared, status", [("", 3), ("worse higher", 2), ("worse lower", 0)])
def test_the_newer_runs_word_judges_a_baseline_that_had_none(declared, status, tmp_path):
    for name, words, value in ("a", "", 10), ("b", declared, 90):
        run("-e", f"{SEEK}: avg(args.offset) as n {words}", "--save", tmp_path / name,
            command=workload("seek", *[value] * 20))
    run("diff", tmp_path / "a", tmp_path / "b", "--tolerance=10%", "--floor=1h", status=status)

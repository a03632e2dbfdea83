"""-f csv, as Python's csv module reads it."""

from collections import Counter
from datetime import datetime, timezone

import pytest

from harness import run, workload
from harness.formats import SAMPLES, in_turn, pick, read_csv


def table(program, command=(), *flags):
    return read_csv(run("-f", "csv", "-e", SAMPLES + program, *flags, command=command).stdout)


def test_several_queries_and_windows_are_one_table(tmp_path):
    before = datetime.now(timezone.utc)
    run("-o", tmp_path / "x.csv", "-e", SAMPLES + """
        sample: count(), sum(bytes) by group every 50ms
        sample: min(value), avg(latency), max(latency) as worst""",
        *in_turn(tmp_path, ["1:10", "2:30"], ["1:5", "1:7"], ["2:-4"]))
    lines = read_csv((tmp_path / "x.csv").read_bytes().decode())
    counts = Counter()
    for group, count in pick(lines, "key1", "value", measure="count()", by="group"):
        counts[group] += int(count)
    assert counts == {"1": 3, "2": 2}
    times = {datetime.fromisoformat(time) for time, in pick(lines, "time", measure="count()")}
    assert len(times) > 1 and before < min(times) < max(times) < datetime.now(timezone.utc)
    assert set(pick(lines, "unit", measure="sum(bytes)")) == {("bytes",)}
    assert pick(lines, "value", "unit", measure="min(value)") == [("-4", "")]
    assert pick(lines, "unit", "by", measure="worst") == [("ns", "")]


def test_a_histogram_has_its_figures_and_its_bars():
    lines = table("sample: hist(latency), lhist(value, 0, 2000, 1000), heatmap(bytes)",
                  workload("seek", 600, 1000, 1999, 4000))
    assert pick(lines, "from", "to", "value", measure="hist(latency)", figure="bar") == [
        ("512", "999", "1"), ("1000", "1999", "2"), ("2000", "3999", "0"), ("4000", "7999", "1")]
    figures = dict(pick(lines, "figure", "value", measure="hist(latency)"))
    assert {"count": "4", "sum": "7599", "min": "600", "max": "4000"}.items() < figures.items()
    assert pick(lines, "from", "to", "value", measure="lhist(value, 0, 2000, 1000)",
                figure="bar") == [("0", "999", "1"), ("1000", "1999", "2"), ("2000", "", "1")]
    cells = pick(lines, "from", "to", "value", figure="cell")
    assert sum(int(count) for _, _, count in cells) == 4
    assert all(any(int(low) <= value <= int(high) for low, high, _ in cells)
               for value in (600, 1000, 1999, 4000))


def test_a_stack_is_one_cell():
    towers = workload("towers", "counts", 10)
    lines = table(f"uprobe:{towers[0]}:mark: count() by ustack", towers)
    assert sum(int(count) for count, in pick(lines, "value")) == 60
    assert lines[0]["key1"].endswith(";main;left;leaf;mark") and lines[0]["value"] == "30"


def test_events_keys_past_the_fourth_and_top():
    lines = table("""sample: trace(comm, group, latency, bytes)
        sample: count() by group, value, value + 1, value + 2, value + 3 as fifth top 1""",
                  workload("seek", "1:10", "1:10", "2:30"))
    assert pick(lines, "row", "by", "key1", "key2", "measure", "value", type="event")[-2:] == [
        ("3", "comm, group", "seek", "2", "latency", "30"),
        ("3", "comm, group", "seek", "2", "bytes", "30")]
    assert pick(lines, "key4", "measure", "figure", "value", type="result") == [
        ("12", "fifth", "key", "13"), ("12", "count()", "", "2")]
    assert pick(lines, "value", type="omitted") == [("1",)]


def test_maps_and_what_has_no_place():
    output = run("-f", "csv", "-e", """begin {
        @n["a", -2] = -7; @h = hist(5); @s = stats(4); printf("aside\\n"); }""")
    assert pick(read_csv(output.stdout), "query", "key1", "key2", "figure", "from", "value") == [
        ("'@h", "", "", "bar", "4", "1"), ("'@n", "a", "-2", "", "", "-7"),
        ("'@s", "", "", "count", "", "1"), ("'@s", "", "", "average", "", "4"),
        ("'@s", "", "", "total", "", "4")]
    assert "aside\n" in output.stderr


def test_text_is_never_a_formula():
    cells = {"=1+1": "'=1+1", "+1": "'+1", "-1": "'-1", "@SUM(A1)": "'@SUM(A1)", " =1": "' =1",
             "'a": "''a", "\\t=1": "\\x09=1", "\\r=1": "\\x0d=1", 'a,\\"b\\"': 'a,"b"',
             "a=1": "a=1"}
    lines = table("begin {" + "".join(f'@m["{text}"] = -{i};' for i, text in enumerate(cells, 1))
                  + "}")
    assert dict(pick(lines, "value", "key1")) == {
        f"-{i}": cell for i, cell in enumerate(cells.values(), 1)}


def test_losses_are_lines():
    lines = table("config = { max_map_keys = 2 }\nsample: count() by value",
                  workload("seek", *range(300)))
    [(lost,)] = pick(lines, "value", type="lost", measure="keys")
    assert int(lost) + len(pick(lines, type="result")) == 300


@pytest.mark.unprivileged
def test_a_name_that_promises_no_format_is_refused():
    assert "no output format matches" in run("-o", "x.xlsx", "-e", "begin {}", status=1).stderr

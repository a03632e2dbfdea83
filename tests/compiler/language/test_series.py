"""tseries(), against the times and values that the same run prints."""

import csv
import json
from collections import defaultdict
from datetime import datetime, timedelta

import pytest
from harness import run
from harness.blocks import F, trace, values

# No run is long enough to see a second one of these begin.
FOREVER = 2 ** 62
KINDS = {"": lambda seen: seen[-1], ', "min"': min, ', "max"': max, ', "sum"': sum,
         ', "avg"': lambda seen: int(sum(seen) / len(seen))}


def series_of(output):
    return {name: data for record in output.of_type("tseries")
            for name, data in record["data"].items()}


@pytest.mark.everywhere
def test_each_kind_combines_the_values_of_all_cpus():
    program = "".join(f"@m{i} = tseries((int64)arg0, {FOREVER}, 3{kind});"
                      for i, kind in enumerate(KINDS))
    program += f'@keyed[arg0 & 1] = tseries((int64)arg0, {FOREVER}, 3, "sum");'
    output = trace(f"{F} {{ {program} }}", "probed", "cpu=1", 7, -20, "cpu=0", 40, 3, "cpu=1", -5)
    found = series_of(output)
    for i, combine in enumerate(KINDS.values()):
        assert [point["value"] for point in found[f"@m{i}"]] == [combine([7, -20, 40, 3, -5])]
    assert {key: point["value"] for key, [point] in found["@keyed"].items()} == {"0": 20, "1": 5}


@pytest.mark.parametrize("kind", KINDS)
def test_old_intervals_give_way_to_new_ones(kind):
    """The clock is read on both sides of each event, so its interval is known from outside."""
    program = f"""interval:3ms {{
        $before = nsecs;
        if ($before % 20000000 > 10000000) {{ return; }}
        @n++;
        $value = @n * 37 % 23 - 11;
        @ = tseries($value, 20ms, 4{kind});
        print(($before / 20000000, nsecs / 20000000, $value));
        if (@n == 30) {{ exit(); }}
    }}"""
    output = run("-f", "json", "-e", program)
    while any(before != after for before, after, _ in values(output)):  # the machine stalled
        output = run("-f", "json", "-e", program)
    seen = defaultdict(list)
    for number, _, value in values(output):
        seen[number].append(value)
    kept = [number for number in seen if number > max(seen) - 4]
    points = series_of(output)["@"]
    assert [point["value"] for point in points] == [KINDS[kind](seen[number]) for number in kept]
    starts = [datetime.fromisoformat(point["interval_start"][:26]) for point in points]
    assert [start - starts[0] for start in starts] == [
        timedelta(milliseconds=20 * (number - kept[0])) for number in kept]


def saved_series(tmp_path, points):
    run("-e", "begin { @ = tseries(1, 100ms, 5); }", "--save", tmp_path / "run.json")
    records = [json.loads(line) for line in (tmp_path / "run.json").read_text().splitlines()]
    [row] = records[1]["exact"]["rows"]
    row["value"] = {"array": [{"tuple": point} for point in points]}
    (tmp_path / "run.json").write_text("".join(json.dumps(record) + "\n" for record in records))
    return tmp_path / "run.json"


def test_the_plot_has_a_line_for_each_interval(tmp_path):
    saved = saved_series(tmp_path, [[10 ** 8, -10], [2 * 10 ** 8, 42], [4 * 10 ** 8, 16]])
    assert run("report", saved, env={"TZ": "UTC"}).stdout.strip().splitlines() == [
        "@:",
        "             -10                                                 42",
        "hh:mm:ss.ms  |___________________________________________________|",
        "00:00:00.100 *                                                   | -10",
        "00:00:00.200 |                                                   * 42",
        "00:00:00.300 |                                                   | -",
        "00:00:00.400 |                         *                         | 16",
        "             v___________________________________________________v",
        "             -10                                                 42"]
    rows = csv.DictReader(run("report", saved, "-f", "csv").stdout.splitlines())
    assert [(row["time"][17:], row["value"]) for row in rows] == [
        ("00.100000Z", "-10"), ("00.200000Z", "42"), ("00.400000Z", "16")]


def test_a_damaged_series_is_refused(tmp_path):
    saved = saved_series(tmp_path, [[2, 1], [1, "text"]])
    assert "a series should be" in run("report", saved, status=1).stderr


@pytest.mark.parametrize("program, error", [
    ("begin { @ = tseries(1, 1s, 0); }", "from 1 to 1000"),
    ("begin { @ = tseries(1, 1KiB, 5); }", "a duration"),
    ('begin { @ = tseries(1, 1s, 5, "median"); }', '"avg", "max"'),
    ("begin { @ = tseries(1, 1s, 5); @ = tseries(1, 2s, 5); }", "the same settings"),
    ("begin { @ = tseries(1, 1s, 5); print(@ + 1); }", "printed but not read"),
    ("begin: tseries(1, 1s, 5)", "for a block's map")])
def test_mistakes(program, error):
    assert error in run("-e", program, status=1).errors[0].text

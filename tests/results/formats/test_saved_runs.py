"""Verdicts in CSV and for Prometheus, and the formats of a saved run beside those of a live one."""

import re
from pathlib import Path

import pytest

from harness import run, workload
from harness.formats import SAMPLES, Metrics, in_turn, pick, read_csv
from harness.inputs.saved import result, write_run

INCIDENT = Path(__file__).with_name("incident.json")


def report(path, output_format):
    return run("report", path, "-f", output_format, status=None).stdout


@pytest.mark.unprivileged
def test_verdicts_as_csv():
    lines = read_csv(report(INCIDENT, "csv"))
    assert pick(lines, "figure", "value", "unit", key2="vda", measure="utilization")[:2] == [
        ("mean", "0.97", "share"), ("peak", "1", "share")]
    assert pick(lines, "value", key1="cpu", measure="errors") == [("",), ("",)]
    assert pick(lines, "key2", "value", figure="reason") == [("vda", "is saturated")]
    assert pick(lines, "measure", "value", "unit", type="check", key1="vda") == [
        ("status", "fail", ""), ("value", "31000000", "ns"), ("limit", "20000000", "ns")]
    assert pick(lines, "key1", "key2", "value", measure="stack") == [
        ("disk-saturation", "812", "main;copy;write")]
    assert pick(lines, "by", "key1", "key2", "value", measure="cpu",
                query="busiest: The busiest processes") == [
        ("pid, comm", "812", "backup", "0.5"), ("pid, comm", "90", "db", "0.125")]
    assert pick(lines, "measure", "value", type="lost") == [("keys", "7")]


@pytest.mark.unprivileged
def test_verdicts_as_gauges():
    found = Metrics(report(INCIDENT, "prom"))
    assert found.by("name", "useq_use_utilization_ratio") == {"all": 0.75, "vda": 0.1}
    assert found.by("name", "useq_use_errors") == {"vda": 0}, "what is unknown is not 0"
    assert found.by("name", "useq_use_verdict", outcome="busy") == {"all": 1, "vda": 0}
    assert found.by("outcome", "useq_check_status", dev="vda") == {
        "pass": 0, "fail": 1, "unknown": 0}
    assert found.by("dev", "useq_check_value_seconds") == {"vda": 0.031}
    assert found.by("dev", "useq_check_limit_seconds") == {"vda": 0.02, "vdb": 0.02}
    assert found.value("useq_finding_rank", cause="disk-saturation", pid="812") == 1
    assert found.by("comm", "useq_sheet_cpu_ratio", sheet="busiest") == {"backup": 0.5, "db": 0.125}
    assert found.by("kind", "useq_lost_total") == {
        "events": 0, "keys": 7, "stacks": 0, "unpaired": 0}


@pytest.mark.parametrize("output_format", ["csv", "prom", "html"])
def test_a_saved_run_gives_what_the_live_one_gave(tmp_path, output_format):
    live = run("-f", output_format, "-e", SAMPLES + """
        sample: count(), rate(), rate(bytes), p99(latency), stats(value), max(bytes) / 2 as half
          by group every 50ms
        sample: heatmap(latency), lhist(value, 0, 30, 10)
        sample: count() by stack
        sample: trace(comm, latency)
        sample { @n[group] = count(); @h = hist(value); @last = value; }""",
               *in_turn(tmp_path, ["1:10", "2:3000"], ["1:5", "1:700000"])).stdout
    saved = report(tmp_path / "saved.json", output_format)
    # A saved time has whole microseconds, which can move a point or a label by its last digit.
    drawn_in_time = r'(?<= d=")[^"]*|(?<=class="strip").*?>|(?<=<title>)[\d:.]{11}|>[\d:.]{11}<'
    assert re.sub(drawn_in_time, "", saved) == re.sub(drawn_in_time, "", live)


def test_a_key_that_top_cut_from_a_saved_run_has_no_total(tmp_path):
    run("-e", SAMPLES + "sample: count() by group top 1 every 50ms",
        *in_turn(tmp_path, ["1:0", "1:0", "2:0"] * 20, ["2:0"] * 3))
    found = Metrics(report(tmp_path / "saved.json", "prom"))
    assert found.by("group", "useq_sample_events_total") == {"1": 40}
    assert found.value("useq_query_omitted_keys") == 1
    assert "only the keys that it never cut" in report(tmp_path / "saved.json", "html")


def test_a_comparison_keeps_all_its_tables_and_its_flame_graphs(tmp_path):
    for name, value in ("before", 1000), ("after", 9000):
        run("--save", tmp_path / name, "-e", SAMPLES + """
            sample: hist(latency)
            sample: avg(bytes)
            sample: count() by stack""", command=workload("seek", *[value] * 200))

    def compared(output_format):
        return run("diff", tmp_path / "before", tmp_path / "after", "-f", output_format).stdout

    found = Metrics(compared("prom"))
    assert found.value("useq_sheet_after_bytes", title="sample: avg(bytes)") == 9000
    assert found.value("useq_sheet_after_seconds", measure="max") == 9e-6
    assert compared("html").count('<g class="flame"') == 2


@pytest.mark.parametrize("value, limit, unit, words", [
    (20_000_001, 20_000_000, "ns", ["20000001ns", "20ms"]),
    (20_000_000.5, 20_000_000, "ns", ["just over 20ms", "20ms"]),
    (0.79999, 0.8, "share", ["just under 80%", "80%"]),
    (31_000_001, 20_001_000, "ns", ["31ms", "20001us"])])
def test_a_check_shows_which_side_of_its_limit_it_fell_on(value, limit, unit, words, tmp_path):
    path = write_run(tmp_path / "run.json", {"type": "check", "query": "q", "status": "fail",
                                             "value": value, "limit": limit, "unit": unit})
    assert re.findall(r'data-value="[^"]*">([^<]*)', report(path, "html")) == words
    assert ", limit ".join(words) in report(path, "text")


def test_a_legend_tells_long_names_apart(tmp_path):
    rows = [({"file": f"/x/{'é' * 40}/{name}"}, {"count()": 5}) for name in ("a", "bb")]
    path = write_run(tmp_path / "run.json", *(
        result("s: count() by file", rows, start=f"2026-01-01T10:00:0{i}Z") for i in range(2)))
    names = re.findall(r'class="legend"[^>]*>([^<]*)', report(path, "html"))
    assert [re.sub("é+", "é", name) for name in names] == ["file = /x/é…é/a", "file = /x/é…é/bb"]


def test_one_drop_in_a_minute_is_not_shown_as_none(tmp_path):
    row = {"resource": "net", "instance": "eth0", "saturation": 1 / 60, "verdict": "saturated"}
    path = write_run(tmp_path / "run.json", {"type": "use", "seconds": 60, "rows": [row]})
    assert " <0.1/s " in report(path, "text")


@pytest.mark.parametrize("name, file", [("junit", "out.xml"), ("trace", "out.trace.json")])
def test_a_format_refuses_a_run_of_which_it_can_hold_nothing(name, file, tmp_path):
    run("-e", "begin: trace(pid)", "--save", tmp_path / "run.json")
    for words in ["-e", "begin: trace(pid)"], ["report", tmp_path / "run.json"]:
        output = run(*words, "-o", tmp_path / file, status=1)
        assert f"nothing here to write as {name}" in output.errors[0].text
        assert not (tmp_path / file).exists()

"""-f html in Chromium with no network, and a hostile name in every format."""

import json
import os
import re
import shlex
from datetime import datetime, timedelta
from pathlib import Path

import pytest

from harness import Output, run, workload
from harness.formats import SAMPLES, Metrics, WebPage, in_turn, pick, read_csv, windows_apart
from harness.inputs.saved import result, write_run
from harness.pictures import MARK, Picture, read_folded


@pytest.fixture
def show(browser, tmp_path):
    def draw_and_open(*arguments, **options):
        run(*arguments, "-o", tmp_path / "x.html", **options)
        return WebPage(browser, tmp_path / "x.html")

    return draw_and_open


def test_the_page_has_the_run_its_totals_and_its_charts(show, tmp_path):
    program = SAMPLES + """sample: count(), max(latency) by group every 50ms
        sample: hist(latency), heatmap(bytes)
        sample: trace(group, latency)
        sample { @seen[group] = count(); @last = value; printf("<b>\\t%d\\n", value); }"""
    page = show("-e", program, *in_turn(tmp_path, ["1:1000", "2:3000"], ["1:5000", "1:7000"]))
    assert os.uname().nodename in page.find("h1").text and os.uname().release in page.texts("dd")
    assert page.texts(".program") == [program] and not page.texts(".lost")
    assert page.texts("nav a") == page.texts("h2") and len(page.texts("h2")) == 6
    assert page.rows("#s1") == [["1", "3", "7us"], ["2", "1", "3us"]]
    assert page.texts("#s1 figcaption") == ["count() a second", "max(latency) in each window"]
    assert any("\ngroup = 1: 7us" in tip for tip in page.texts("#s1 .strip"))
    assert page.find("#s1 .edge").value_of_css_property("stroke") != "none", "the style applies"
    assert "[4us, 8us): 2 (50%)" in page.texts("#s2 .bar")
    assert sum(int(tip.split()[-1]) for tip in page.texts("#s2 .heat") if tip) == 4
    assert [row[1:] for row in page.rows("#s3")] == [
        ["1", "1us"], ["2", "3us"], ["1", "5us"], ["1", "7us"]]
    assert page.rows("#s4") == [["7000"]] and page.rows("#s5") == [["1", "3"], ["2", "1"]]
    assert page.texts("#s6 pre") == ["<b>\t1000\n<b>\t3000\n<b>\t5000\n<b>\t7000\n"]


def test_a_flame_graph_zooms_and_searches(show):
    page = show("-e", f"{MARK}: count(), max(arg0) by ustack",
                command=workload("towers", "counts", 10))
    assert [row[1] for row in page.rows("#s1")] == ["30", "20", "10"]
    page.find(".toolbar input").send_keys("right")
    assert page.find("output").text == "matched 30 (50%)"
    page.find(".found").click()
    assert page.texts(".caller")


def test_tables_sort_by_value_and_filter(show):
    page = show("-e", SAMPLES + "sample: count(), max(latency) by value",
                command=workload("seek", 900, 900, *(3**power for power in range(20))))
    assert page.rows("")[0] == ["900", "2", "900ns"]
    page.find("th:nth-child(3)").click()
    assert [row[2] for row in page.rows("")][:3] == ["1.16s", "387ms", "129ms"]
    page.find(".filter").send_keys("900n")
    assert len(page.rows("")) == 1


@pytest.mark.unprivileged
def test_verdicts_come_first(show):
    page = show("report", Path(__file__).with_name("incident.json"), status=None)
    assert page.texts("h2")[:4] == [
        "Findings", "Checks", "Utilization, saturation and errors", "Tables"]
    assert "keys: 7" in page.find(".lost").text
    assert page.texts(".finding dd") == ['</script>=1+1" (pid 812)', "vda", "main → copy → write"]
    assert [[row[0], *row[2:5]] for row in page.rows("#s2")] == [
        ["fail", "dev = vda", "31ms", "20ms"], ["unknown", "dev = vdb", "-", "20ms"]]
    assert [[*row[1:3], row[4], row[8]] for row in page.rows("#s3")] == [
        ["all", "busy", "75%", "unknown"], ["vda", "saturated", "97%", "0"]], "the worst windows"
    assert page.texts("#s3 code") == ["useq -e 'disk: hist(latency) by comm'"]
    assert "disk utilization in each window" in page.texts("#s3 figcaption")
    assert page.rows("#s4") == [["812", "backup", "50%"], ["90", "db", "12.5%"]]
    assert page.rows("#s5") == [["vda", "200"], ["vdb", "30"]]


def test_a_long_run_makes_a_small_page_that_keeps_its_spike(show, tmp_path):
    program = SAMPLES + "sample: max(latency) by group every 1s\nsample: trace(value)"
    start, *records, end = run("-f", "json", "-e", program, command=workload("seek", 1000)).records
    [event] = [record for record in records if record["type"] == "event"]
    [window] = [record for record in records if record.get("rows")]
    lines = [start]
    for second in range(20_000):
        time = (datetime(2026, 1, 1) + timedelta(seconds=second)).isoformat() + "Z"
        rows = json.dumps(window["rows"]).replace("1000", "9000" if second == 12_345 else "1000")
        lines += [{**window, "start": time, "seconds": 1, "rows": json.loads(rows)},
                  {**event, "time": time, "values": {"value": second}}]
    (tmp_path / "long.json").write_text("".join(json.dumps(line) + "\n" for line in [*lines, end]))
    page = show("report", tmp_path / "long.json")
    assert (tmp_path / "x.html").stat().st_size < 300_000
    assert sum(tip.endswith("1us to 9us") for tip in page.texts(".strip")) == 1
    assert [int(row[1]) for row in page.rows("#s2")] == [*range(500), *range(19_500, 20_000)]
    assert "The first 500 and the last 500 of 20000 events" in page.find("#s2 .note").text


def test_the_policy_lets_nothing_else_run_or_load(show, browser, tmp_path):
    show("-e", "begin { @n = 1; }")
    path = tmp_path / "x.html"
    path.write_text(path.read_text().replace(
        "<main>", '<main><script>document.title = "ran"</script><img src="x.html">'))
    browser.get(path.as_uri())
    assert browser.title.startswith("useq on")
    assert sum("Content Security Policy" in line["message"]
               for line in browser.get_log("browser")) == 2


CONTROLS = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\udc80-\udcff]|\r(?!\n)")


@pytest.mark.parametrize("name, in_json, shown", [
    ('</script>=1+1"', '</script>=1+1"', '</script>=1+1"'),
    ("\x1b]0;\a\x9b2J\r\n\udcff\\", "\x1b]0;\a\x9b2J\r\n\\xff\\",
     "\\x1b]0;\\x07\\xc2\\x9b2J\\x0d\\x0a\\xff\\")], ids=["markup", "escape codes"])
def test_a_process_name_stays_text_in_every_format(browser, tmp_path, name, in_json, shown):
    commands = f"printf %s {shlex.quote(name)} >/proc/self/comm; kill -0 $$", "kill -0 $$"
    program = "\n".join(f'syscall: {query} where name == "kill"' for query in (
        "count() by comm every 50ms", "hist(latency) by comm", "count() by comm, stack",
        "trace(comm)")) + '\ncheck syscall: count() > 0 by comm where name == "kill"'

    def printed(output_format) -> Output:
        output = run("-f", output_format, "-e", program, *windows_apart(tmp_path, *commands))
        assert not CONTROLS.search(output.stdout + output.stderr)
        return output

    assert printed("text").stdout.count(shown) >= 6
    assert {row["comm"] for row in printed("json").rows} == {in_json}
    lines = read_csv(printed("csv").stdout)
    assert set(pick(lines, "type", "key1")) == {
        (kind, shown) for kind in ("result", "event", "check")}
    assert {stack[0] for stack in read_folded(printed("folded").stdout)} == {
        shown.replace(";", "\\x3b")}
    assert shown in Picture(printed("svg").stdout).texts("label")
    metrics = Metrics(printed("prom").stdout)
    assert {labels["comm"] for _, labels, _ in metrics.samples if "query" in labels} == {shown}
    (tmp_path / "x.html").write_text(printed("html").stdout)
    page = WebPage(browser, tmp_path / "x.html")
    assert len(page.texts("script")) == 2
    assert page.texts("td").count(shown) == 4 and shown in page.texts(".label")
    assert f"comm = {shown}" in page.texts(".legend") and f"comm = {shown}" in page.texts("td")


@pytest.mark.parametrize("width", [800, 1024, 1400])
def test_use_evidence_is_in_view(width, show, browser, tmp_path):
    rows = [{"resource": "fs", "instance": f"/var/lib/kubelet/pods/{'0123456789' * 6}/{number}",
             "utilization": 0.99, "saturation": 0, "errors": None, "verdict": "saturated",
             "evidence": f"3.2 GiB left of 320 GiB, most of it taken by /{'x' * 80}"}
            for number in range(30)]
    page = show("report", write_run(tmp_path / "run", {"type": "use", "seconds": 1, "rows": rows}))
    usual = browser.get_window_size()
    browser.set_window_size(width, 900)
    hidden = browser.execute_script("""const box = arguments[0];
        return [box.scrollWidth - box.clientWidth, box.scrollHeight - box.clientHeight]""",
                                    page.find(".scroll"))
    browser.set_window_size(usual["width"], usual["height"])
    assert hidden == [0, 0]


def test_a_series_has_one_colour_in_every_chart(show, browser, tmp_path):
    rows = [({"dev": f"d{n}"}, {"count()": 1 + n, "max(latency)": 20 - n}) for n in range(12)]
    window = result("disk: count(), max(latency) by dev", rows)
    show("report", write_run(tmp_path / "run", window, {**window, "start": "2026-01-01T10:00:01Z"}))
    charts = browser.execute_script("""
      return [...document.querySelectorAll('figure')].map(chart => {
        const all = name => [...chart.querySelectorAll(name)];
        return [all('.legend').map(name => name.textContent),
                all('.swatch').map(box => getComputedStyle(box).fill),
                all('.edge').map(line => getComputedStyle(line).stroke).reverse()]; })""")
    assert len(charts) == 2 and all(swatches == lines for _, swatches, lines in charts)
    pairs = {pair for names, swatches, _ in charts for pair in zip(names, swatches)}
    assert len(pairs) == len(dict(pairs)) == len(set(dict(pairs).values())) == 12


@pytest.mark.parametrize("figures", [(1e308, -1e308), (5e-324, 0), (1.7e308, 1)])
def test_extreme_figures_leave_a_chart_drawable(figures, show, tmp_path):
    windows = [result("s: avg(x)", [({}, {"avg(x)": figure})]) for figure in (*figures, 3)]
    page = show("report", write_run(tmp_path / "run", *windows))
    assert re.fullmatch(r"[MHV\d. ]+", page.find(".edge").get_attribute("d"))

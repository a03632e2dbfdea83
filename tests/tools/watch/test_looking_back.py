"""report, why and diff on recordings that are made up, so that every figure is known."""

import calendar
import shutil
import time

import pytest
from harness import run
from harness.formats import Metrics, read_csv
from harness.inputs.recordings import (DAY, HOUR, LATENCY, MadeUp, latencies, look, processes,
                                       profile, rows_of, second_of, stamp, sweep)
from harness.pictures import read_folded

pytestmark = pytest.mark.unprivileged

NIGHT = calendar.timegm((2026, 3, 1, 3, 10, 0))
TROUBLE = NIGHT + 120
UTC = {"TZ": "UTC"}
FINDING = {"cause": "cpu-saturation", "pid": 77, "comm": "backup", "summary": "backup hogs"}


def a_second(second):
    is_bad = TROUBLE <= second < TROUBLE + 30
    return [sweep(second, *((1.0, "saturated") if is_bad else (0.2,))),
            processes(second, {("backup", 77): 10**9 if is_bad else 10**6, ("db", 9): 2 * 10**8}),
            latencies(second, [50_000_000 if is_bad else 1_000_000] * 20),
            profile(second, "db", {("main", "squeeze" if is_bad else "serve"): 2})]


@pytest.fixture(scope="module")
def night(tmp_path_factory):
    made = MadeUp(tmp_path_factory.mktemp("night"))
    made.segment(NIGHT, NIGHT + 100, a_second)
    made.segment(NIGHT + 100, NIGHT + 300, a_second)
    made.incident(TROUBLE, TROUBLE + 30, "cpu is saturated", FINDING)
    return made.folder


def cpu_of(output):
    [report] = output.of_type("use")
    return report["rows"][0]


def span_of(output):
    [row] = output.sheet("watch-span")["rows"]
    return second_of(row["from"]), second_of(row["until"])


def test_a_span_has_the_totals_of_its_seconds(night):
    output = look("report", night, TROUBLE)
    cpu = cpu_of(output)
    assert (cpu["verdict"], cpu["utilization_peak"]) == ("saturated", 1)
    assert (cpu["utilization"], cpu["readings"]["troubled"]) == pytest.approx((0.6, 0.5))
    assert {row["comm"]: row["time"] for row in rows_of(output, "processes")} == {
        "backup": 30 * 10**9 + 30 * 10**6, "db": 12 * 10**9}
    [disk] = rows_of(output, LATENCY)
    assert (disk["hist(latency)"]["count"], disk["hist(latency)"]["max"]) == (1200, 50_000_000)
    assert span_of(output) == (TROUBLE, TROUBLE + 60)


def test_a_span_is_printed_in_every_format(night, tmp_path):
    def printed(form):
        return run("report", night, "--at", stamp(TROUBLE), "--for", "40s", "-f", form).stdout

    assert read_folded(printed("folded")) == {("db", "main", "squeeze"): 60,
                                              ("db", "main", "serve"): 20}
    assert Metrics(printed("prom")).value("useq_disk_latency_seconds_count") == 800
    assert "backup" in {line["key1"] for line in read_csv(printed("csv"))}
    assert "squeeze" in printed("svg") and "squeeze" in printed("html")
    assert "in trouble for 30s" in printed("text")
    (tmp_path / "span.json").write_text(printed("json"))
    assert "backup" in run("report", tmp_path / "span.json").stdout


def test_the_timeline_has_each_incident_with_its_cause(night):
    output = run("report", night, "-f", "json")
    [incident] = output.sheet("watch-incidents")["rows"]
    assert second_of(incident.pop("start")) == TROUBLE
    assert incident == {"length": 30 * 10**9, "cause": "cpu-saturation", "comm": "backup",
                        "pid": 77, "trouble": "cpu is saturated"}
    rows = output.sheet("watch-timeline")["rows"]
    assert sum(row["length"] for row in rows) == 300 * 10**9
    assert {(row["busiest"], row["saturated"], row["incidents"]) for row in rows} == {
        ("backup (PID 77)", "cpu", 1), ("db (PID 9)", None, 0)}
    last = run("report", night, "--for", "1m", "-f", "json")
    assert sum(row["length"] for row in last.sheet("watch-timeline")["rows"]) == 60 * 10**9
    assert not last.sheet("watch-incidents")["rows"]
    assert f"why {night} --at '2026-03-01 03:12:00'" in run("report", night, env=UTC).stdout


def test_why_gives_the_findings_that_were_kept(night):
    [found] = look("why", night, TROUBLE + 10).of_type("finding")
    assert FINDING.items() <= found.items()
    [calm] = look("why", night, NIGHT).of_type("finding")
    assert (calm["cause"], calm["pid"]) == ("none", None)


def test_an_incident_with_no_diagnosis_blames_nobody(tmp_path):
    made = MadeUp(tmp_path)
    made.segment(TROUBLE, TROUBLE + 30, a_second)
    made.incident(TROUBLE, TROUBLE + 30, "cpu is saturated")
    [found] = look("why", tmp_path, TROUBLE).of_type("finding")
    assert (found["cause"], found["pid"]) == ("undiagnosed", None)
    assert any("backup (PID 77) used the most CPU" in each["text"] for each in found["evidence"])


def test_diff_compares_two_spans(night):
    def compared(second, status):
        return look("diff", night, second, "--against", stamp(NIGHT), "--for", "30s",
                    "--tolerance", "10%", status=status)

    worse = compared(TROUBLE, 2)
    assert all(row["file"].startswith(f"{night} at ") for row in worse.sheet("diff-sides")["rows"])
    assert "cpu-saturation" in str(worse.sheet("diff-findings"))
    assert worse.sheet("diff-outcome")["rows"][0]["outcome"] == "regression"
    assert compared(NIGHT + 200, 0).sheet("diff-outcome")["rows"][0]["outcome"] == "no regression"


@pytest.mark.parametrize("written, zone", [
    ("2026-03-01 03:12", "UTC"), ("2026-03-01 04:12:00", "CET-1"),
    ("2026-03-01T03:12:00Z", "CET-1"), ("2026-02-28T22:12:00.000-05:00", "UTC")])
def test_a_date_and_time_is_local_unless_it_has_a_zone(night, written, zone):
    output = run("report", night, "--at", written, "-f", "json", env={"TZ": zone})
    assert span_of(output)[0] == TROUBLE


def test_a_time_without_a_date_is_relative_to_now(tmp_path):
    # In this zone it is about noon, so the date cannot change during the test.
    now = int(time.time())
    offset = (12 - time.gmtime(now).tm_hour) * HOUR
    midnight = (now + offset) // DAY * DAY - offset
    made = MadeUp(tmp_path)
    cases = {"03:12": 3, "today 03:12": 3, "yesterday 03:12": 3 - 24, "22:12": 22 - 24}
    for hour in sorted(set(cases.values())):
        made.segment(midnight + hour * HOUR + 720, midnight + hour * HOUR + 725, a_second)
    made.segment(now - 600, now - 300, lambda second: [sweep(second, 0.2)])

    def start_at(written):
        return span_of(run("report", tmp_path, "--at", written, "--for", "1s", "-f", "json",
                           env={"TZ": f"ABC{-offset // HOUR}"}))[0]

    assert {written: (start_at(written) - midnight - 720) / HOUR for written in cases} == cases
    assert now - 600 <= start_at("10m ago") <= time.time() - 600


@pytest.mark.parametrize("written, says", [
    ("2026-03-01 02:00", "has no data from 2026-03-01 02:00:00 to 2026-03-01 02:01:00"),
    ("2026-10-25 02:30", "write 2026-10-25T02:30:00+02:00 or 2026-10-25T02:30:00+01:00"),
    ("2026-03-29 02:30", "there was no 2026-03-29 02:30"),
    *((bad, "--at takes a time") for bad in (
        "", "3", "25:00", "2026-02-30 03:12", "2026-03-01", "10 ago", "10KiB ago", "03:12 pm",
        "tomorrow 03:12", "03:12#", "999999999d ago"))])
def test_a_time_that_cannot_be_shown_says_why(night, written, says):
    output = run("report", night, "--at", written, status=1,
                 env={"TZ": "CET-1CEST,M3.5.0,M10.5.0/3"})
    assert says in output.stderr and not output.stdout


def test_gaps_reboots_and_clock_steps_show_as_such(tmp_path):
    made = MadeUp(tmp_path)
    made.segment(NIGHT, NIGHT + 10, a_second)
    made.segment(NIGHT + 20, NIGHT + 30, a_second)
    made.session = 2
    made.segment(NIGHT + 40, NIGHT + 50, a_second)
    made.session, made.boot = 3, "second"
    made.segment(NIGHT + 60, NIGHT + 90, a_second)
    made.session, made.clock_step = 4, -20
    made.segment(NIGHT + 70, NIGHT + 100, lambda second: [sweep(second, 0.7)])
    breaks = run("report", tmp_path, "-f", "json").sheet("watch-breaks")["rows"]
    assert [(row["kind"], second_of(row["from"]) - NIGHT, second_of(row["until"]) - NIGHT)
            for row in breaks] == [("gap", 10, 20), ("stopped", 30, 40), ("reboot", 50, 60),
                                   ("clock step", 90, 70)]
    assert "is in a gap" in look("report", tmp_path, NIGHT + 12, "--for", "5s", status=1).stderr
    assert "is ambiguous" in look("report", tmp_path, NIGHT + 75, "--for", "5s", status=1).stderr
    passes = [run("report", tmp_path, "--at", f"{stamp(NIGHT + 75)}#{number}", "--for", "5s",
                  "-f", "json") for number in (1, 2)]
    assert [cpu_of(each)["utilization"] for each in passes] == pytest.approx([0.2, 0.7])


@pytest.mark.parametrize("harm", [
    lambda data: data[:len(data) // 2], lambda data: bytes(len(data)), lambda data: b"",
    lambda data: data[:200] + bytes([data[200] ^ 16]) + data[201:]],
    ids=["cut", "zeroed", "emptied", "flipped"])
def test_damage_costs_one_segment_and_gives_no_wrong_figure(night, tmp_path, harm):
    copy = shutil.copytree(night, tmp_path / "copy")
    first = min(copy.glob("*.seconds.*"))
    first.write_bytes(harm(first.read_bytes()))
    output = look("report", copy, NIGHT, "--for", "5m")
    [report] = output.of_type("use")
    [db] = [row for row in rows_of(output, "processes") if row["comm"] == "db"]
    assert 200 <= report["seconds"] < 300 and db["time"] == report["seconds"] * 2 * 10**8
    assert span_of(output)[1] == NIGHT + 300


def test_a_damaged_segment_is_named(night, tmp_path):
    copy = shutil.copytree(night, tmp_path / "copy")
    first = min(copy.glob("*.seconds.*"))
    first.write_bytes(b"not zstd")
    assert f"{first} is damaged" in run("report", copy).stderr


def test_a_span_is_compared_with_the_same_hour_on_other_days(night, tmp_path):
    made = MadeUp(shutil.copytree(night, tmp_path / "copy"))
    for days, share in (1, 0.1), (2, 0.3), (3, 0.2):
        for hours, cpu in (0, share), (1, 1.0):
            start = NIGHT // HOUR * HOUR - days * DAY + hours * HOUR
            made.segment(start, start + HOUR, lambda second: [
                sweep(second, cpu, seconds=HOUR), latencies(second, [1_000_000] * 200, HOUR)],
                "hours")

    def verdicts(second):
        rows = look("report", made.folder, second, "--for", "30s").sheet("watch-normal")["rows"]
        return {row["figure"]: (row["median"], row["verdict"]) for row in rows}

    assert verdicts(NIGHT) == {"cpu utilization": (0.2, "usual"),
                               "memory utilization": (0.5, "usual")}
    assert verdicts(TROUBLE) == {
        "cpu utilization": (0.2, "HIGHER"), "cpu time saturated": (0, "HIGHER"),
        "memory utilization": (0.5, "usual"), f"p99 of {LATENCY}, vda": (1_000_000, "HIGHER")}


@pytest.mark.parametrize("words, says", [
    ("why DIR", "give a time with --at"), ("diff DIR --at 03:12", "--against"),
    ("report DIR DIR", "name one folder"), ("report / --at 03:12", "/ is not a recording"),
    ("report DIR -p 1", "-p is for tracing"), ("report DIR -f svg", "give --at TIME"),
    ("use --at 03:12", "--at is for `useq report`, `useq why` and `useq diff`"),
    ("watch", "name a folder"), ("watch DIR --keep 7", "with its unit"),
    ("watch DIR --max-size 10", "at least 1MiB"), ("watch DIR --without stacks", "profile"),
    ("watch DIR -o x.html", "Prometheus"), ("watch DIR absent.useq", "cannot read absent.useq"),
    ("watch /proc/nowhere", "cannot record to /proc/nowhere")])
def test_a_mistaken_command_is_refused(night, words, says):
    before = sorted(night.iterdir())
    assert says in run(*words.replace("DIR", str(night)).split(), status=1).stderr
    assert sorted(night.iterdir()) == before

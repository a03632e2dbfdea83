"""`useq merge`, against the pooled values that the runs were made from."""

import json
import random

import pytest

from harness import USEQ, run, spawn, workload
from harness.formats import Metrics
from harness.inputs.samples import SAMPLE_SOURCE
from harness.inputs.saved import histogram, nearest_rank, result, write_run

PROGRAM = SAMPLE_SOURCE + """
sample: hist(latency), p99(bytes) as tail, avg(latency), min(latency), count(), rate(),
        stats(bytes), sum(bytes) / count() as mean, lhist(latency, 0, 1ms, 100us) as line by group
sample: heatmap(latency)
sample: count() by group top 1
check sample: max(latency) < 20ms
sample { @n[group] = count(); @avg = avg(latency); }
"""


def merged(*arguments, **options):
    return run("merge", *arguments, "-f", "json", **options)


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    """Each host's file, and its events as (group, value). Their latencies are far apart."""
    folder, dice, hosts = tmp_path_factory.mktemp("fleet"), random.Random(8), {}
    for host, typical, weights in [("a", 9, (9, 1)), ("b", 12, (9, 1)), ("c", 16, (1, 9))]:
        events = [(dice.choices((1, 2), weights)[0], int(dice.lognormvariate(typical, 1)))
                  for _ in range(1500)]
        path = folder / f"{host}.json"
        run("-e", PROGRAM, "--save", path, status=None,
            command=workload("seek", *(f"{group}:{value}" for group, value in events)))
        first, rest = path.read_text().split("\n", 1)
        path.write_text(json.dumps({**json.loads(first), "host": host}) + "\n" + rest)
        hosts[path] = events
    return hosts


def assert_rows_are_of(rows, events):
    for row in rows:
        values = [value for group, value in events if group == row["key"]["group"]]
        got = row["values"]
        for name, quantile in [("p50", 0.5), ("p90", 0.9), ("p99", 0.99), ("p999", 0.999)]:
            for column in "hist(latency)", "line":
                assert got[column][name] == pytest.approx(nearest_rank(values, quantile), rel=0.02)
        assert got["tail"] == pytest.approx(nearest_rank(values, 0.99), rel=0.02)
        assert (got["count()"], got["min(latency)"]) == (len(values), min(values))
        assert got["stats(bytes)"]["total"] == sum(values)
        assert got["avg(latency)"] == pytest.approx(sum(values) / len(values)) == got["mean"]


def test_merged_figures_are_those_of_the_pooled_values(fleet):
    output, events = merged(*fleet), sum(fleet.values(), [])
    table, heat, _, average, counts = output.results
    assert len(table["rows"]) == 2
    assert_rows_are_of(table["rows"], events)
    cells = heat["rows"][0]["values"]["heatmap(latency)"]["cells"]
    assert sum(cell["count"] for cell in cells) == 4500
    assert {row["key"]["key"]: row["values"]["@n"] for row in counts["rows"]} == {
        group: sum(own == group for own, _ in events) for group in (1, 2)}
    assert average["rows"][0]["values"]["@avg"] == pytest.approx(sum(v for _, v in events) / 4500)
    [check] = output.of_type("check")
    assert (check["status"], check["value"]) == ("fail", max(value for _, value in events))
    assert "on c" in check["reason"]


def test_a_merged_run_is_a_saved_run(fleet, tmp_path):
    a, b, c = fleet
    run("merge", a, b, "--save", tmp_path / "ab.json")
    in_steps, at_once = merged(tmp_path / "ab.json", c), merged(a, b, c)
    assert_rows_are_of(in_steps.results[0]["rows"], sum(fleet.values(), []))
    assert in_steps.records[0]["hosts"] == ["a", "b", "c"]
    for one, other in zip(in_steps.results[0]["rows"], at_once.results[0]["rows"]):
        assert one["values"]["rate()"] == pytest.approx(other["values"]["rate()"])
    assert run("report", "-", stdin=at_once.stdout).stdout == run("merge", a.parent).stdout


def test_by_host_keeps_each_hosts_rows(fleet):
    rows = merged(*fleet, "--by", "host").results[0]["rows"]
    assert len(rows) == 6
    for path, events in fleet.items():
        assert_rows_are_of([row for row in rows if row["key"]["host"] == path.stem], events)


def test_rows_that_top_cut_are_flagged(fleet):
    a, b, c = fleet
    cut = merged(a, b, c).results[2]
    assert cut["partial"] and [row.get("partial") for row in cut["rows"]] == [True, True]
    assert [row.get("partial") for row in merged(a, b).results[2]["rows"]] == [None]
    assert "partial" in run("merge", a, c).stdout


def rate_run(path, host, rate, seconds, start="2026-01-01T10:00:00Z"):
    line = result("net: rate()", [({}, {"rate()": rate})], seconds, {"rate()": "1/s"}, start=start)
    return write_run(path, line, host=host)


@pytest.mark.parametrize("host, start, rate", [
    ("b", "2026-01-01T10:00:00Z", 400),  # another host, for three times as long
    ("b", "2026-01-01T10:00:07Z", 400),  # its clock, or its start, is a little late
    ("a", "2026-01-01T11:00:00Z", 250),  # the same host later: (1,000 + 9,000) / 40 s
])
def test_rates_add_across_hosts_and_average_over_time(host, start, rate, tmp_path):
    output = merged(rate_run(tmp_path / "1", "a", 100, 10),
                    rate_run(tmp_path / "2", host, 300, 30, start))
    assert output.row == {"rate()": pytest.approx(rate)} and not output.stderr


def test_a_fleets_days_average_in_whatever_order_its_hosts_were_merged(tmp_path):
    for day, hosts in (1, "ab"), (2, "ba"):
        start = f"2026-01-0{day}T10:00:00Z"
        run("merge", *(rate_run(tmp_path / host, host, 100, 10, start) for host in hosts),
            "-o", tmp_path / f"{day}.json")
    assert merged(tmp_path).row == {"rate()": 200}


def test_hosts_that_never_ran_together_are_pointed_out(tmp_path):
    output = merged(rate_run(tmp_path / "1", "a", 100, 10),
                    rate_run(tmp_path / "2", "b", 100, 10, "2026-01-02T10:00:00Z"))
    assert "at one time" in output.stderr


@pytest.fixture
def overlapping(tmp_path):
    """Runs a, b and c count 1, 2 and 4 events. The other files are merges of those they name."""
    def count_run(host, count):
        line = result("net: count()", [({}, {"count()": count})])
        return write_run(tmp_path / host, line, host=host)
    for host, count in ("a", 1), ("b", 2), ("c", 4):
        count_run(host, count)
    for hosts in "ab", "bc":
        assert not merged(*(tmp_path / host for host in hosts), "--save", tmp_path / hosts).stderr
    merged(tmp_path / "ab", tmp_path / "c", "--save", tmp_path / "abc")
    return lambda names, **more: merged(*(tmp_path / name for name in names.split()), **more)


@pytest.mark.parametrize("names, count", [
    ("a a", 1), ("a b a", 3), ("a ab", 3), ("ab b", 3), ("ab c a", 7), ("ab ab", 3), ("b abc", 7),
    ("ab abc", 7), ("abc bc ab", 7), ("ab bc c", 7), ("a b c ab bc abc", 7)])
def test_a_run_counts_once(names, count, overlapping):
    output = overlapping(names)
    assert output.row == {"count()": count} and "counted once" in output.stderr


def test_merges_that_share_only_some_runs_are_refused(overlapping):
    assert "share some runs" in overlapping("ab bc", status=1).stderr


def test_runs_that_start_in_one_second_on_one_host_are_both_counted(tmp_path):
    for count in 1, 2:
        write_run(tmp_path / f"{count}.json", result("net: count()", [({}, {"count()": count})]))
    output = merged(tmp_path)
    assert output.row == {"count()": 3} and not output.stderr


def test_a_copy_counts_once_in_any_form(tmp_path):
    saved, printed, early = (tmp_path / f"{name}.json" for name in ("saved", "printed", "early"))
    run("-e", 'syscall: count() where name == "nanosleep" every 20ms', "--save", saved,
        "-o", printed, command=workload("nap", 10, 10))
    early.write_text("".join(saved.read_text().splitlines(keepends=True)[:3]))
    (tmp_path / "sorted.json").write_text("".join(
        json.dumps(json.loads(line), sort_keys=True, indent=1) + "\n" for line in saved.open()))
    assert merged(tmp_path).row == {"count()": 10}


def test_runs_with_other_params_are_pointed_out(tmp_path):
    for limit in "1ms", "2ms":
        run("-e", "param limit = 5ms; syscall: count() where latency > limit", "--limit", limit,
            "--save", tmp_path / f"{limit}.json", command=workload("nap", 1, 1))
    assert "another `limit`" in merged(tmp_path).stderr


def use_run(folder, host, verdict, saturation):
    rows = [{"resource": "disk", "instance": "vda", "utilization": 0.9, "saturation": saturation,
             "errors": 0, "verdict": verdict},
            {"resource": "memory", "instance": "all", "utilization": saturation / 100,
             "saturation": 0, "errors": 0, "verdict": "ok"}]
    lead = {"resource": "disk", "instance": "vda", "next": f"look at {host}"}
    return write_run(folder / f"{host}.json", {
        "type": "use", "seconds": 1, "rows": rows, "lead": None if verdict == "ok" else lead},
        host=host)


def test_of_use_rows_the_worst_is_kept_with_its_host(tmp_path):
    for host, verdict, saturation in ("a", "saturated", 5), ("b", "saturated", 9), ("c", "ok", 30):
        use_run(tmp_path, host, verdict, saturation)
    [report] = merged(tmp_path).of_type("use")
    assert [(row["instance"], row["utilization"], row["saturation"]) for row in report["rows"]] == [
        ("c:all", 0.3, 0), ("b:vda", 0.9, 9)]
    assert (report["lead"]["instance"], report["lead"]["next"]) == ("b:vda", "look at b")
    [report] = merged(tmp_path, "--by", "host").of_type("use")
    assert [row["instance"] for row in report["rows"]] == [
        "a:all", "b:all", "c:all", "a:vda", "b:vda", "c:vda"]
    assert report["lead"]["instance"] == "b:vda"


@pytest.mark.parametrize("verdict", ["ok", "busy"])
def test_what_could_not_be_read_is_not_hidden_by_what_could(verdict, tmp_path):
    paths = [use_run(tmp_path, "a", verdict, 0), use_run(tmp_path, "b", "unknown", 0)]
    [report] = merged(tmp_path).of_type("use")
    assert (report["rows"][-1]["verdict"], report["lead"]["instance"]) == ("unknown", "b:vda")
    assert 'class="badge unknown"' in run("report", *paths, "-f", "html").stdout


def test_by_host_every_hosts_check_has_a_series(tmp_path):
    values = {"a": 5, "b": 30, "c": 40}
    for host, value in values.items():
        write_run(tmp_path / f"{host}.json", {
            "type": "check", "query": "disk: count() < 20 by dev", "key": {"dev": "vda"},
            "status": "pass" if value < 20 else "fail", "value": value, "limit": 20}, host=host)
    found = Metrics(run("merge", tmp_path, "--by", "host", "-f", "prom").stdout)
    assert found.by("host", "useq_check_value", dev="vda") == values


def test_a_merged_finding_says_what_each_host_could_not_see(tmp_path):
    for host, notes in ("a", []), ("b", ["No stacks."]):
        write_run(tmp_path / f"{host}.json", {"type": "finding", "cause": "none", "notes": notes},
                  host=host)
    assert merged(tmp_path).of_type("finding")[0]["notes"] == ["On b: No stacks."]


@pytest.mark.parametrize("output_format", ["csv", "prom", "html"])
def test_a_report_that_names_one_host_of_several_says_so(output_format, tmp_path):
    first, other = use_run(tmp_path, "a", "saturated", 9), use_run(tmp_path, "b", "ok", 0)
    assert "several hosts" in run("report", first, other, "-f", output_format).stderr
    assert not run("report", first, first, "-f", output_format).stderr


def test_findings_are_joined_by_cause_and_name_with_the_commonest_first(tmp_path):
    found = {"a": [("none", None)], "b": [("none", None)], "c": [("none", None)],
             "d": [("slow-sync", "db"), ("disk-saturation", "backup")],
             "e": [("disk-saturation", "backup"), ("disk-saturation", "indexer")]}
    for host, findings in found.items():
        write_run(tmp_path / f"{host}.json", *(
            {"type": "finding", "cause": cause, "comm": comm, "summary": "slow"}
            for cause, comm in findings), host=host)
    assert [(line["rank"], line["comm"], line["summary"])
            for line in merged(tmp_path).of_type("finding")] == [
        (1, "backup", "In 2 runs. On d: slow"), (2, "db", "On d: slow"),
        (3, "indexer", "On e: slow"), (4, None, "In 3 runs. On a: slow")]


def test_losses_are_summed_and_other_programs_are_named(tmp_path):
    common = result("disk: count()", [({}, {"count()": 5})])
    own = result("net: count()", [({}, {"count()": 7})], id=1)
    output = merged(write_run(tmp_path / "1", common, events=3),
                    write_run(tmp_path / "2", common, own, host="db2", events=4, keys=1))
    assert [line["rows"][0]["values"]["count()"] for line in output.results] == [10, 7]
    assert (output.lost["events"], output.lost["keys"]) == (7, 1)
    assert "`net: count()` is in only 1 of the 2 runs" in output.stderr
    assert "lost 7 events, 1 map update" in output.stderr


def test_what_cannot_be_added_up_is_never_guessed(tmp_path):
    def saved(name, value, unit):
        column = "p99(latency)"
        return write_run(tmp_path / name, result(f"disk: {column}", [({}, {column: value})], 1,
                                                 {column: unit}), host=name)
    output = merged(saved("a", 5, "ns"), saved("b", 9, "ns"))
    assert output.row == {"p99(latency)": None} and "without what it takes" in output.stderr
    output = merged(saved("a", 5, "ns"), saved("b", 9, "bytes"), status=1)
    assert "other keys, units or bars" in output.stderr


def test_memory_follows_the_keys_and_not_the_files(tmp_path):
    values = list(range(1000, 400_000, 4000))
    line = result("disk: hist(latency) by dev",
                  [({"dev": f"sd{i}"}, {"hist(latency)": histogram(values)})
                   for i in range(4)], 1, {"hist(latency)": "ns"})
    text = write_run(tmp_path / "model", line).read_text()
    paths = [tmp_path / f"{i}.json" for i in range(1000)]
    for i, path in enumerate(paths):
        path.write_text(text.replace('"db1"', f'"db{i}"'))

    def peak_kib(files):
        output = spawn(["time", "-f", "%M", USEQ, "merge", "-f", "json", *files],
                       env={"ASAN_OPTIONS": "quarantine_size_mb=0"})
        assert {row["hist(latency)"]["count"] for row in output.rows} == {100 * len(files)}
        return int(output.stderr)
    # Kept whole, the buckets of 900 more files would take 5,600 KiB.
    assert peak_kib(paths) - peak_kib(paths[:100]) < 2500


def test_findings_merged_by_host_stay_apart(tmp_path):
    files = [write_run(tmp_path / host, {"type": "finding", "cause": "packet-loss"}, host=host)
             for host in "ab"]
    fleet = tmp_path / "fleet.json"
    fleet.write_text(merged(*files, "--by", "host").stdout)
    for command in (["merge", *files, "--by", "host"], ["report", fleet],
                    ["merge", fleet, "--by", "host"]):
        found = Metrics(run(*command, "-f", "prom").stdout)
        assert found.by("host", "useq_finding_rank") == {"a": 1, "b": 2}

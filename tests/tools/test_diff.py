"""`useq diff`, on runs whose differences are known."""

import random
import shutil

import pytest

from harness import run, workload
from harness.inputs.saved import histogram, result, write_run
from harness.pictures import Picture, offline_browser

PASS, REGRESSION, UNSURE = 0, 2, 3
MS = 1_000_000


def latencies(typical, count=200, **more):
    values = [int(typical * (1 + i % 50 / 100)) for i in range(count)]
    return result("disk: hist(latency)", [({}, {"hist(latency)": histogram(values)})],
                  units={"hist(latency)": "ns"}, **more)


def scalar(query, value, unit=None, seconds=1):
    name = query.split(": ")[1].split(" where ")[0]
    return result(query, [({}, {name: value})], seconds, {name: unit} if unit else {})


def use(utilization, verdict, **figures):
    row = {"resource": "disk", "instance": "vda", "utilization": utilization, "saturation": 0.1,
           "errors": 0, "verdict": verdict, **figures}
    return {"type": "use", "seconds": 1, "rows": [row], "lead": None}


def check(status, value):
    return {"type": "check", "query": "disk: p99(latency) < 20ms", "key": {}, "status": status,
            "value": value, "limit": 20}


def timed_check(milliseconds, limit=100):
    return {"type": "check", "query": "disk: p99(latency) < limit", "unit": "ns",
            "status": "pass" if milliseconds < limit else "fail",
            "value": int(milliseconds * MS), "limit": limit * MS}


def rate_check(rate):
    return {"type": "check", "query": "disk: rate() >= 100", "unit": "1/s", "status": "pass",
            "value": rate, "limit": 100}


def finding(cause):
    return {"type": "finding", "cause": cause, "summary": "", "evidence": []}


def by_dev(**typicals):
    rows = [({"dev": dev}, {"n": 100, "avg(latency)": value}) for dev, value in typicals.items()]
    return result("disk: count() as n, avg(latency) by dev", rows, units={"avg(latency)": "ns"})


def compare(folder, before, after, status, tolerance="10%", flags=()):
    return run("diff", write_run(folder / "before.json", *before),
               write_run(folder / "after.json", *after),
               "-f", "json", "--tolerance", tolerance, *flags, status=status)


CASES = {
    "the same": ([latencies(1000)], [latencies(1000)], PASS),
    "a little slower": ([latencies(100_000)], [latencies(105_000)], PASS),
    "slower": ([latencies(100_000)], [latencies(125_000)], REGRESSION),
    "faster": ([latencies(100_000)], [latencies(50_000)], PASS),
    "too few events": ([latencies(1000, 5)], [latencies(1000, 5)], UNSURE),
    "another query": ([latencies(1000)], [scalar("net: count()", 500)], UNSURE),
    "a query has gone": ([latencies(1000), scalar("net: count()", 500)], [latencies(1000)], UNSURE),
    "nothing": ([], [], UNSURE),
    "no rows": ([latencies(1000)], [result("disk: hist(latency)", [])], UNSURE),
    "cut by top": ([latencies(1000, omitted=2)], [latencies(1000, omitted=2)], UNSURE),
    "one rate for longer": ([scalar("net: count()", 1000)],
                            [scalar("net: count()", 5000, seconds=5)], PASS),
    "more throughput": ([scalar("disk: sum(bytes)", 1000, "bytes")],
                        [scalar("disk: sum(bytes)", 3000, "bytes")], PASS),
    "less throughput": ([scalar("net: rate()", 3000, "1/s")], [scalar("net: rate()", 1000, "1/s")],
                        REGRESSION),
    "more drops": ([scalar("net.drop: count()", 100)], [scalar("net.drop: count()", 300)],
                   REGRESSION),
    "fewer drops": ([scalar("net.drop: count()", 300)], [scalar("net.drop: count()", 0)], PASS),
    "drops by chance": ([scalar("net.drop: count()", 20)], [scalar("net.drop: count()", 26)],
                        UNSURE),
    "more errors": ([scalar("fs: count() where error != 0", 0)],
                    [scalar("fs: count() where error != 0", 90)], REGRESSION),
    "larger requests": ([scalar("disk: avg(bytes)", 10, "bytes")],
                        [scalar("disk: avg(bytes)", 99, "bytes")], UNSURE),
    "one row is slower": ([by_dev(a=100, b=100)], [by_dev(b=200, a=100)], REGRESSION),
    "idle either way": ([use(0.01, "ok")], [use(0.05, "ok")], PASS),
    "now saturated": ([use(0.3, "ok")], [use(0.99, "saturated")], REGRESSION),
    "now unknown": ([use(0.3, "ok")], [use(None, "unknown")], UNSURE),
    "unknown for a while": ([use(0.3, "ok")], [use(0.3, "ok"), use(None, "unknown")], UNSURE),
    "stopped by an earlier error": ([use(0.3, "ok")], [use(0.3, "errors")], REGRESSION),
    "stopped all along": ([use(0.3, "errors")], [use(0.3, "errors")], PASS),
    "errors that were not counted before":
        ([use(0.3, "ok", errors=None)], [use(0.3, "errors", errors=9)], REGRESSION),
    "saturated by another sign":
        ([use(0.3, "ok", saturation=None)], [use(0.3, "saturated", saturation=None)], REGRESSION),
    "saturated, and unknown before":
        ([use(None, "unknown", saturation=None)], [use(0.99, "saturated")], UNSURE),
    "just across the threshold":
        ([use(0.9, "busy", saturation=1.99)], [use(0.9, "saturated", saturation=2.01)], PASS),
    "a check now fails": ([check("pass", 19)], [check("fail", 20.5)], REGRESSION),
    "a check is mended": ([check("fail", 40)], [check("pass", 5)], PASS),
    "a check is unknown": ([check("pass", 5)], [check("unknown", None)], UNSURE),
    "a new finding": ([finding("none")], [finding("slow-sync")], REGRESSION),
    "steady and slower": ([latencies(t) for t in (1000, 1020, 990, 1010)],
                          [latencies(t) for t in (1300, 1320, 1290, 1310)], REGRESSION),
    "steady and alike": ([latencies(t) for t in (1000, 1020, 990, 1010)],
                         [latencies(t) for t in (1010, 1000, 1020, 1015)], PASS),
    "noise could hide it": ([latencies(t * MS) for t in (50, 150, 70, 130)],
                            [latencies(t * MS) for t in (150, 52, 131, 70)], UNSURE),
    "a fast service is noisy": ([latencies(t) for t in (50_000, 150_000, 70_000, 130_000)],
                                [latencies(t) for t in (190_000, 60_000, 150_000, 80_000)], PASS),
    "more retransmits, by a probe": ([scalar("tracepoint:tcp:tcp_retransmit_skb: count()", 100)],
                                     [scalar("tracepoint:tcp:tcp_retransmit_skb: count()", 1000)],
                                     UNSURE),
    "as many retransmits": ([scalar("tracepoint:tcp:tcp_retransmit_skb: count()", 100)],
                            [scalar("tracepoint:tcp:tcp_retransmit_skb: count()", 102)], PASS),
    "more retransmits, by a source": ([scalar("tcp.retransmit: count()", 100)],
                                      [scalar("tcp.retransmit: count()", 1000)], REGRESSION),
    "a passing check is slower": ([timed_check(8.9)], [timed_check(41.5)], REGRESSION),
    "a passing check is a little slower": ([timed_check(40)], [timed_check(43)], PASS),
    "a passing check is faster": ([timed_check(41.5)], [timed_check(8.9)], PASS),
    "a check is far from its limit": ([timed_check(0.2)], [timed_check(0.5)], PASS),
    "a check nears a short limit": ([timed_check(0.2, 1)], [timed_check(0.5, 1)], REGRESSION),
    "a check's floor comes nearer": ([rate_check(900.5)], [rate_check(300.5)], REGRESSION),
    "a check's floor is further off": ([rate_check(300.5)], [rate_check(900.5)], PASS),
    "a limit was raised": ([timed_check(40, 25)], [timed_check(38, 100)], UNSURE),
    "a limit was lowered": ([timed_check(40, 100)], [timed_check(40, 25)], UNSURE),
    "a raised limit hides a slowdown": ([timed_check(40, 25)], [timed_check(80, 100)], REGRESSION),
}


@pytest.mark.parametrize("name", CASES)
def test_the_exit_status(name, tmp_path):
    compare(tmp_path, *CASES[name])


def test_a_difference_within_the_noise_says_so(tmp_path):
    output = compare(tmp_path, [latencies(t * MS) for t in (50, 150, 70, 130)],
                     [latencies(t * MS) for t in (190, 60, 150, 80)], UNSURE)
    assert output.sheet("diff-outcome")["rows"][0]["outcome"] == "within the noise"


@pytest.mark.parametrize("shift, status", [(19, UNSURE), (20, REGRESSION)])
def test_the_line_is_where_students_table_puts_it(shift, status, tmp_path):
    """With four samples a side and this variance, t is shift / 10; at 6 degrees, 5% is 1.943."""
    def windows(mean):
        return [scalar("disk: avg(latency)", (mean + offset * 150 ** 0.5) * MS, "ns")
                for offset in (-1, 1, -1, 1)]
    compare(tmp_path, windows(100), windows(100 + shift), status)


def test_runs_that_differ_by_luck_seldom_raise_an_alarm(tmp_path):
    dice, alarms = random.Random(1), 0
    for _ in range(40):
        sides = [[scalar("disk: avg(latency)", dice.gauss(100, 30), "ns") for _ in range(5)]
                 for _ in range(2)]
        alarms += compare(tmp_path, *sides, None, "0%").status == REGRESSION
    assert alarms <= 5


def test_whole_runs_are_the_samples_once_there_are_three(tmp_path):
    for side, typicals in {"before": (500, 1500, 1000), "after": (1800, 700, 1400)}.items():
        for typical in typicals:
            write_run(tmp_path / side / f"{typical}.json",
                      *[scalar("disk: avg(latency)", typical * MS, "ns")] * 30)
    run("diff", tmp_path / "before", tmp_path / "after", "--tolerance", "10%", status=UNSURE)


def test_a_run_with_losses_never_passes(tmp_path):
    run("diff", write_run(tmp_path / "a", latencies(1000)),
        write_run(tmp_path / "b", latencies(1000), keys=9),
        "--tolerance", "10%", status=UNSURE)


def test_rows_are_matched_by_key_and_counts_are_per_second(tmp_path):
    output = compare(tmp_path, [by_dev(a=100, b=100, old=5)],
                     [{**by_dev(new=5, b=90, a=100), "seconds": 2}], PASS)
    rows = {(row["dev"], row["measure"]): (row["before"], row["after"], row["verdict"])
            for row in output.sheet("diff")["rows"]}
    assert rows["a", "n"] == (100, 50, "changed")
    assert rows["b", "avg(latency)"] == (100, 90, "same")
    assert rows["old", "n"] == (100, 0, "only before")
    assert rows["new", "avg(latency)"] == (None, 5, "only after")


def test_histograms_stand_side_by_side_and_only_a_tolerance_fails(tmp_path):
    text = run("diff", write_run(tmp_path / "a", latencies(1000)),
               write_run(tmp_path / "b", latencies(4000))).stdout
    lines = [" ".join(line.split()) for line in text.splitlines()]
    assert f"[1us, 2us) 100% {'#' * 18} 0%" in lines and f"[4us, 8us) 0% 100% {'#' * 18}" in lines
    assert any(line.startswith("p99 ") and line.endswith("WORSE") for line in lines)


@pytest.mark.parametrize("value", ["10", "0.1", "-5%", "ten%", "%"])
def test_a_tolerance_is_a_share(value):
    assert "such as 10%" in run("diff", "a", "b", f"--tolerance={value}", status=1).stderr


def test_stacks_match_across_two_paths_of_a_binary(tmp_path):
    for side, rounds in ("old", 10), ("new", 30):
        binary = shutil.copy(workload("towers")[0], tmp_path / f"towers-{side}")
        run("-e", f"uprobe:{binary}:mark: count() by stack", "--save", tmp_path / side,
            command=[str(binary), "counts", str(rounds)])
    output = run("diff", tmp_path / "old", tmp_path / "new", "-f", "json")
    assert sorted((row["before"], row["after"]) for row in output.rows) == [
        (10, 30), (20, 60), (30, 90)]


@pytest.fixture
def profiles(tmp_path):
    def profile(name, seconds, **counts):
        rows = [({"stack": ["main", leaf]}, {"count()": count}) for leaf, count in counts.items()]
        return write_run(tmp_path / name, result("profile: count() by stack", rows, seconds))
    return (profile("a", 1, grows=100, shrinks=400, stays=100, goes=100),
            profile("b", 2, grows=800, shrinks=200, stays=200, comes=200))


def test_folded_stacks_have_both_weights(profiles):
    assert run("diff", *profiles, "-f", "folded").stdout.splitlines() == [
        "main;comes 0 100", "main;goes 100 0", "main;grows 100 400", "main;shrinks 400 100",
        "main;stays 100 100"]


def test_what_grew_is_red_and_what_shrank_is_blue(profiles, tmp_path):
    run("diff", *profiles, "-o", tmp_path / "diff.svg", "--save", tmp_path / "diff.json")
    text = (tmp_path / "diff.svg").read_text()
    assert run("report", tmp_path / "diff.json", "-f", "svg").stdout == text
    drawn = {style: {tip.split(":")[0] for tip in Picture(text).tooltips(style)}
             for style in ("more", "less", "same")}
    assert drawn == {"more": {"grows", "comes"}, "less": {"shrinks", "goes"},
                     "same": {"all", "main", "stays"}}


def test_the_script_draws_the_same_colours_in_a_page(profiles, tmp_path):
    pytest.importorskip("selenium")
    run("diff", *profiles, "-o", tmp_path / "diff.html")
    with offline_browser() as browser:
        browser.get((tmp_path / "diff.html").as_uri())
        fills = dict(browser.execute_script(
            "return [...document.querySelectorAll('.live .frames rect')].map(box =>"
            " [box.textContent, getComputedStyle(box).fill.match(/\\d+/g).map(Number)])"))
    red, _, blue = fills["grows: 400/s (57.1%), before 100/s"]
    assert red > blue + 50
    red, _, blue = fills["goes: 100/s (14.3%), after 0/s"]
    assert blue > red + 50


def test_checks_of_two_binaries_are_kept_apart(tmp_path):
    def checks(**values):
        return [{**check("fail" if value > 20 else "pass", value),
                 "query": f"call:/{name}:f: max(latency) < 20ns"} for name, value in values.items()]

    def figures(before, after, status):
        return [[(row["before"], row["after"]) for row in sheet["rows"]]
                for sheet in compare(tmp_path, before, after, status).of_type("sheet")
                if sheet["name"] == "diff-check"]

    assert figures(checks(a=90, b=5), checks(a=90, b=50), REGRESSION) == [[(90, 90)], [(5, 50)]]
    assert figures(checks(a=1, b=2), checks(c=3, a=4), UNSURE) == [[(2, 3)], [(1, 4)]]
    assert figures(checks(a=1, b=2), checks(c=2, a=1), PASS) == [[(2, 2)], [(1, 1)]]
    assert figures(checks(a=1, b=2), checks(a=3), UNSURE) == [[(1, 3)]]
    assert figures(checks(a=1, b=2), checks(c=3), UNSURE) == [[(None, 3)]]


@pytest.mark.parametrize("source, status", [
    ("wallet", UNSURE), ("locker", UNSURE), ("disk", REGRESSION), ("lock.kernel", PASS)])
def test_only_a_source_of_that_very_name_declares_a_direction(source, status, tmp_path):
    before, after = ([scalar(f"{source}: rate()", rate, "1/s")] for rate in (3000, 1000))
    compare(tmp_path, before, after, status)


@pytest.mark.parametrize("name", ["errands", "chores", "failures", "slow", "drops"])
@pytest.mark.parametrize("subject, status", [("syscall", PASS), ("kprobe:f", UNSURE)])
def test_a_name_decides_nothing(name, subject, status, tmp_path):
    before, after = ([result(f"{subject}: count() as {name}", [({}, {name: count})])]
                     for count in (100, 1000))
    compare(tmp_path, before, after, status)


def test_a_change_with_no_direction_is_reported_beside_figures_that_pass(tmp_path):
    def side(size):
        return [result("disk: avg(latency), avg(bytes)",
                       [({}, {"avg(latency)": MS, "avg(bytes)": size})],
                       units={"avg(latency)": "ns", "avg(bytes)": "bytes"})]
    remarks = compare(tmp_path, side(512), side(4096), UNSURE).sheet("diff-outcome")["remarks"]
    assert "went from 512 B to 4 KiB" in remarks[0] and "--worse 'avg(bytes)=higher'" in remarks[1]
    for word, status in ("higher", REGRESSION), ("lower", PASS), ("neither", PASS):
        compare(tmp_path, side(512), side(4096), status, flags=["--worse", f"avg(bytes)={word}"])
    assert "no column" in compare(tmp_path, side(1), side(1), 1, flags=["--worse=x=lower"]).stderr


def test_rows_that_trade_places_are_a_change(tmp_path):
    before, after = ([result("kprobe:f: count() by arg0",
                             [({"arg0": key}, {"count()": n}) for key, n in enumerate(counts)])]
                     for counts in ((900, 100), (100, 900)))
    compare(tmp_path, before, after, UNSURE)


@pytest.mark.parametrize("before, after, floor, status", [
    (0.1, 4, "5ms", PASS), (0.1, 6, "5ms", REGRESSION), (0.1, 4, "1ms", REGRESSION),
    (100, 109, "1ms", PASS)])
def test_a_floor_that_is_given_hides_any_smaller_change(before, after, floor, status, tmp_path):
    sides = ([scalar("disk: avg(latency)", value * MS, "ns")] for value in (before, after))
    compare(tmp_path, *sides, status, flags=["--floor", floor])


def test_with_no_floor_all_noise_counts(tmp_path):
    before, after, _ = CASES["a fast service is noisy"]
    assert "floor of 5ms" in compare(tmp_path, before, after, PASS).stdout
    compare(tmp_path, before, after, UNSURE, flags=["--floor", "0"])


@pytest.mark.parametrize("flag, help", [
    ("--floor=5", "such as 5ms"), ("--floor=10%", "a duration"), ("--worse=n", "higher, lower"),
    ("--worse=n=up", "higher, lower")])
def test_a_floor_has_a_unit_and_a_direction_is_a_word(flag, help):
    assert help in run("diff", "a", "b", flag, status=1).stderr


def test_histograms_that_are_not_drawn_are_counted(tmp_path):
    rows = [({"k": key}, {"hist(x)": histogram([4] * 200)}) for key in range(12)]
    path = write_run(tmp_path / "run.json", result("s: hist(x) by k", rows))
    assert "first 8 of 13 histograms" in run("diff", path, path).stdout, "with that of all rows"


def test_a_fix_beside_a_small_regression_is_named_with_the_flag_that_passes_it(tmp_path):
    sides = [by_dev(vda=79 * MS, vdb=856_000)], [by_dev(vda=MS, vdb=1_020_000)]
    worse, hint, better = compare(tmp_path, *sides, REGRESSION).sheet("diff-outcome")["remarks"]
    assert "vdb" in worse and "--floor 5ms" in hint
    assert better.startswith("Better: ") and "from 79ms to 1ms" in better
    compare(tmp_path, *sides, PASS, flags=["--floor", "5ms"])
    remarks = compare(tmp_path, *reversed(sides), REGRESSION).sheet("diff-outcome")["remarks"]
    assert "--floor" not in " ".join(remarks)

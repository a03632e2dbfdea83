"""`useq diff` on commands that ran to their end, on their params, and on `useq stat`."""

import shlex

import pytest

from harness import run, workload
from harness.inputs.saved import result, write_run

PASS, REGRESSION, UNSURE = 0, 2, 3
MS = 1_000_000


def compare(before, after, status, *flags):
    return run("diff", before, after, "-f", "json", "--tolerance", "10%", *flags, status=status)


def figures(output, sheet="diff", by="measure"):
    return {row[by]: (row["before"], row["after"], row["verdict"])
            for row in output.sheet(sheet)["rows"]}


def job(path, seconds, exit_status=0, query="wall: sum(time)", value=None, **start):
    name = query.split(": ")[1]
    line = result(query, [({}, {name: value or round(seconds * 1e9)})], seconds,
                  {} if value else {name: "ns"})
    end = {} if exit_status is None else {"exit_status": exit_status}
    return write_run(path, line, run={"target": "-c job", **start}, end=end)


def test_a_job_that_is_three_times_as_slow_is_a_regression(tmp_path):
    slept = {}
    for name, milliseconds in ("a", 200), ("b", 600):
        slept[name] = run("-e", "wall: sum(time)", "--save", tmp_path / name,
                          command=workload("nap", 1, milliseconds)).report["total"]
    output = compare(tmp_path / "a", tmp_path / "b", None)
    for before, after, _ in (figures(output)["sum(time)"], figures(output, "diff-job")["length"]):
        assert before >= slept["a"] and after >= slept["b"], "totals, and not per second"
    compare(job(tmp_path / "a", 1), job(tmp_path / "b", 3), REGRESSION)


@pytest.mark.parametrize("flags, command, status", [
    ([], "true", 0), ([], "sh -c 'exit 7'", 7), ([], "sh -c 'kill $$'", 143),
    (["-d", "50ms"], "sleep 60", None)])
@pytest.mark.parametrize("words", [["-e", "syscall: count()"], ["stat"]], ids=["query", "stat"])
def test_a_run_says_how_its_command_ended(words, flags, command, status):
    output = run(*words, "-f", "json", "-c", command, *flags, status=None)
    assert shlex.split(output.of_type("run")[0]["target"]) == ["-c", command]
    assert output.of_type("end")[0].get("exit_status") == status


@pytest.mark.parametrize("before, after, status", [
    ({"seconds": 3}, {"seconds": 1}, PASS),
    ({"seconds": 1}, {"seconds": 1.05}, PASS),
    ({"seconds": 3}, {"seconds": 1, "exit_status": 1}, UNSURE),
    ({"seconds": 3, "exit_status": 1}, {"seconds": 3, "exit_status": 1}, PASS),
    ({"seconds": 3, "exit_status": 137}, {"seconds": 3, "exit_status": 137}, UNSURE),
    ({"seconds": 3}, {"seconds": 3, "exit_status": None}, UNSURE),
    ({"seconds": 1, "exit_status": None, "target": None}, {"seconds": 3}, UNSURE),
])
def test_a_job_passes_only_beside_one_that_ended_alike(before, after, status, tmp_path):
    compare(job(tmp_path / "a", **before), job(tmp_path / "b", **after), status)


@pytest.mark.parametrize("query, before, after, status", [
    ("memory.fault: count()", (3, 900), (1, 900), PASS),  # though it has more a second
    ("memory.fault: count()", (1, 900), (3, 900), REGRESSION),  # by its length alone
    ("memory.fault: count()", (1, 900), (1, 2700), REGRESSION),
    ("memory.fault: count()", (0.010, 900), (0.013, 900), PASS),  # under the floor
    ("syscall: count()", (1, 900), (1, 9000), UNSURE),  # more work is no better
    ("syscall: count()", (1, 900), (1, 90), UNSURE),  # and less is no worse
])
def test_a_jobs_counts_are_totals(query, before, after, status, tmp_path):
    compare(*(job(tmp_path / name, seconds, query=query, value=count)
              for name, (seconds, count) in zip("ab", (before, after))), status)


def test_several_jobs_and_their_merge_give_the_mean_of_one(tmp_path):
    for seconds in 0.99, 1, 1.01:
        job(tmp_path / "runs" / f"{seconds}.json", seconds)
    run("merge", tmp_path / "runs", "-o", tmp_path / "merged.json")
    for side in "runs", "merged.json":
        output = compare(tmp_path / side, job(tmp_path / "slow", 3), REGRESSION)
        assert figures(output)["sum(time)"] == (1e9, 3e9, "WORSE")
        assert figures(output, "diff-job")["length"] == (1e9, 3e9, "WORSE")


def test_a_moved_limit_is_shown_and_is_no_improvement(tmp_path):
    program = """param limit = 5ms; param call = "nanosleep"
        check syscall: min(latency) < limit where name == call
        syscall: count(latency > limit) where name == call"""
    for name, limit, status in ("a", "0.001s", 2), ("b", "1m", 0):
        run("-e", program, "--limit", limit, "--save", tmp_path / name, status=status,
            command=workload("nap", 30, 2 if name == "a" else "02"))
    output = compare(tmp_path / "a", tmp_path / "b", UNSURE, "--floor=1m")
    settings = {row["setting"]: row for row in output.sheet("diff-settings")["rows"]}
    assert list(settings) == ["(target)", "limit"]
    assert (settings["limit"]["before"], settings["limit"]["after"]) == ("1ms", "60s")
    [row] = output.sheet("diff-check")["rows"]
    assert (row["was"], row["is"], row["verdict"]) == ("fail", "pass", "another limit")
    assert figures(output)["count(latency > limit)"] == (30, 0, "changed")


def test_a_param_that_picks_a_process_is_shown_and_leaves_no_doubt(tmp_path):
    before, after = (job(tmp_path / who, 1, query="cpu: count(pid == who)", value=100,
                         params={"who": who}) for who in ("7", "8"))
    assert compare(before, after, PASS).sheet("diff-settings")["rows"] == [
        {"setting": "who", "before": "7", "after": "8"}]


def test_arguments_and_options_are_kept_too():
    output = run("-fjson", "-e", 'syscall: count(ret == $1 + getopt("more", 2))', "-d", "1ms", 5)
    assert output.of_type("run")[0]["params"] == {"$1": "5", "more": "2"}


COUNTERS = {"elapsed": 1000 * MS, "on CPU": 900 * MS, "system": 4 * MS, "off CPU": 100 * MS,
            "run queue": 1 * MS, "context switches": 10, "page faults": 20_000,
            "instructions": 5e9, "IPC": 1.5}


def counted(path, changes, is_job=True, spread=None):
    values = {**COUNTERS, **changes}
    sheet = {"type": "sheet", "name": "counters", "columns": ["figure", "value", "spread"],
             "title": "Counters of job" + (", mean of 4 runs" if spread else ""),
             "units": {"value": "row"},
             "row_units": ["ns" if name in list(values)[:5] else "" for name in values],
             "rows": [{"figure": name, "value": value, "spread": spread}
                      for name, value in values.items()]}
    return write_run(path, sheet, run={"target": "-c job" if is_job else "-p 1"},
                     end={"exit_status": 0} if is_job else {})


@pytest.mark.parametrize("changes, status", [
    ({}, PASS), ({"elapsed": 1300 * MS}, REGRESSION), ({"on CPU": 1200 * MS}, REGRESSION),
    ({"instructions": 6e9}, REGRESSION), ({"instructions": 4e9, "IPC": 1.2}, PASS),
    ({"page faults": 90_000}, REGRESSION), ({"context switches": 90_000}, REGRESSION),
    ({"context switches": 50, "system": 12 * MS, "run queue": 20 * MS}, PASS),
    ({"instructions": None}, UNSURE)])
def test_counters_are_judged(changes, status, tmp_path):
    compare(counted(tmp_path / "a", {}), counted(tmp_path / "b", changes), status)


@pytest.mark.parametrize("spread, status", [(0.01, REGRESSION), (0.3, UNSURE)])
def test_repeats_show_the_noise_of_counters(spread, status, tmp_path):
    compare(counted(tmp_path / "a", {}, spread=spread),
            counted(tmp_path / "b", {"elapsed": 1300 * MS}, spread=spread), status)


def test_noise_in_what_the_machines_load_decides_leaves_no_doubt(tmp_path):
    paths = [counted(tmp_path / side / f"{number}.json", {"run queue": wait * MS})
             for side, waits in (("a", (1, 300, 20)), ("b", (400, 5, 90)))
             for number, wait in enumerate(waits)]
    compare(paths[0].parent, paths[-1].parent, PASS)


@pytest.mark.parametrize("work, status", [(3, PASS), (4, REGRESSION)])
def test_a_running_process_is_compared_per_second(work, status, tmp_path):
    longer = {name: COUNTERS[name] * work for name in ("on CPU", "instructions")}
    compare(counted(tmp_path / "a", {}, is_job=False),
            counted(tmp_path / "b", {**longer, "elapsed": 3000 * MS}, is_job=False), status)


def test_real_counters_are_compared(tmp_path):
    for name, milliseconds in ("a", 1), ("b", 300):
        run("stat", "--save", tmp_path / name, command=workload("nap", 1, milliseconds))
    counters = figures(compare(tmp_path / "a", tmp_path / "b", None), "diff-counters", "figure")
    assert counters["elapsed"][1] >= 300 * MS and {"on CPU", "page faults"} < set(counters)
    compare(tmp_path / "b", tmp_path / "b", PASS)

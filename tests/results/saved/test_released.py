"""Files that useq 0.1.0 saved. `released/reports.txt` is what that release printed for them."""

import json
import re
from pathlib import Path

import pytest

from harness import run, workload

FOLDER = Path(__file__).with_name("released")
REPORTS = dict(part.split("\n", 1) for part in ("\n" + (FOLDER / "reports.txt").read_text())
               .replace("\n== ", "\n\0").split("\0")[1:])


def files(names):
    return [FOLDER / f"{name}.json" for name in names.split()]


@pytest.mark.parametrize("name", sorted(path.name for path in FOLDER.glob("*.json")))
def test_each_prints_as_it_did_and_is_saved_again_whole(name, tmp_path):
    output = run("report", FOLDER / name, "--save", tmp_path / name,
                 env={"TZ": "UTC", "LC_ALL": "C.UTF-8"})
    text, summaries = re.subn(r"\n  .* by function, over .*\n(.+\n)+", "", output.stdout)
    assert text == REPORTS[name] and summaries == (name == "stacks.json")
    assert [json.loads(line) for line in (tmp_path / name).open()] == [
        json.loads(line) for line in (FOLDER / name).open()]


@pytest.mark.parametrize("names, status", [
    ("fast slow", 2), ("slow fast", 0), ("fast fast", 0), ("stat-fast stat-slow", 2),
    ("stat-fast stat-fast", 0), ("limit-25ms limit-100ms", 3), ("limit-100ms limit-100ms", 0),
    ("use use", 0), ("stacks stacks", 0)])
def test_they_compare(names, status):
    run("diff", *files(names), "--tolerance", "10%", status=status)


@pytest.mark.parametrize("names, count", [
    ("one two four", 7), ("one one", 1), ("one seven", 7), ("seven seven", 7),
    ("seven one two four", 7)])
def test_they_merge_with_each_run_counted_once(names, count):
    assert run("merge", *files(names), "-f", "json").row == {"count()": count}


def test_a_merge_that_may_hold_a_run_is_pointed_out():
    assert "may hold" in run("merge", *files("seven two"), "-f", "json").stderr


def test_they_merge_with_new_runs_and_are_known_inside_new_merges(tmp_path):
    run("-e", 'syscall: count() where name == "lseek"', "--save", tmp_path / "new",
        command=workload("seek", *range(8)))
    run("merge", *files("one two"), tmp_path / "new", "--save", tmp_path / "merged")
    output = run("merge", tmp_path / "merged", *files("two four"), "-f", "json")
    assert output.row == {"count()": 15}


def test_a_runs_identity_in_a_merge_never_changes():
    [start] = run("merge", *files("one"), "-f", "json").of_type("run")
    assert [part["id"] for part in start["runs"]] == ["ceb23a34a3626089"]


@pytest.mark.parametrize("name", ["measures", "stacks", "blocks", "use", "limit-25ms"])
def test_every_kind_of_result_merges(name):
    output = run("merge", *files(f"{name} {name}"), "-f", "json")
    assert output.stdout == run("merge", *files(name), "-f", "json").stdout


def test_a_limit_that_moved_inside_a_measure_is_no_improvement():
    output = run("diff", *files("over-1ms over-1s"), "--tolerance", "10%", status=3)
    assert "better" not in output.stdout

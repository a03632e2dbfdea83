"""The table of functions that opens a result by stack, and what saved runs keep of frames."""

import json
import re

import pytest

from harness import run
from harness.inputs.saved import result, write_run
from harness.pictures import Picture, read_folded

pytestmark = pytest.mark.unprivileged


def by_stack(stacks, measure="count()", **more):
    """A stack is outermost first. A frame ends in /k, /i, /l or /h if it is the kernel's, inlined,
    a language's or an interpreter's helper. A tuple is several keys."""
    line = result(f"profile: {measure} by stack", [], **more)
    for key, weight in stacks.items():
        row = {"key": {}, "values": {measure: weight}, "kernel_frames": {}, "frames": {}}
        for name, stack in zip(["stack", "other"], key if isinstance(key, tuple) else [key]):
            if stack.startswith("comm="):
                row["key"][name] = stack
                continue
            frames = [frame.partition("/") for frame in stack.split()]
            row["key"][name] = [function for function, _, _ in frames]
            row["kernel_frames"][name] = stack.count("/k")
            row["frames"][name] = {flag: [i for i, (_, _, marks) in enumerate(frames)
                                          if letter in marks]
                                   for flag, letter in [("inlined", "i"), ("language", "l"),
                                                        ("interpreter", "h")]}
        line["rows"].append(row)
    return line


def summary_in(text):
    """Its title and its rows, or None."""
    found = re.match(r".*\n\n  (.* function.*)\n +own +total +function\n((?:.+\n)+)", text)
    return found and (found[1], [tuple(line.split(None, 2)) for line in found[2].splitlines()])


@pytest.fixture
def summary(tmp_path):
    return lambda *arguments, **more: summary_in(
        run("report", write_run(tmp_path / "run.json", by_stack(*arguments, **more))).stdout)


def test_a_function_is_added_up_over_its_stacks_and_recursion_counts_once(summary):
    assert summary({"main walk walk copy": 30, "main send copy": 25, "main walk send walk": 40,
                    "main send write/k": 5}) == (
        "count() by function, over all 4 rows",
        [("55%", "55%", "copy"), ("40%", "70%", "walk"), ("5%", "5%", "[k] write"),
         ("0%", "70%", "send"), ("0%", "100%", "main")])


def test_only_the_ten_heaviest_are_shown(summary):
    _, rows = summary({f"main f{weight}": weight for weight in range(1, 30)})
    assert [name for _, _, name in rows] == [f"f{weight}" for weight in range(29, 19, -1)]


def test_frames_with_no_name_are_added_up_by_file(summary):
    _, rows = summary({"f libz.so+0x10 libz.so+0x20": 4, "f libz.so+0x30": 3, "f 0x7f10": 2,
                       "f 0x7f20": 1})
    assert rows[:2] == [("70%", "70%", "[libz.so]"), ("30%", "30%", "[unknown]")]


def test_an_interpreter_works_for_the_function_above_it(summary):
    _, rows = summary({"total/l alloc/h": 5, "total/l": 2, "total/l call/h deflate": 2,
                       "total/l alloc/h fault/k": 1})
    assert rows == [("70%", "100%", "total"), ("20%", "20%", "deflate"),
                    ("10%", "10%", "[k] fault")]


def test_a_function_is_marked_if_it_is_inlined_everywhere(summary):
    _, rows = summary({"a always/i": 4, "b always/i": 3, "a some/i": 2, "b some": 1})
    assert rows[:2] == [("70%", "70%", "always (inlined)"), ("30%", "30%", "some")]


def test_where_every_stack_ends_in_the_kernel_its_caller_has_the_share(summary):
    assert summary({"main read sys/k schedule/k": 6, "main sleep sys/k schedule/k": 3,
                    "worker/k schedule/k": 1}, "sum(latency)") == (
        "sum(latency) by user function, over all 3 rows",
        [("60%", "60%", "read"), ("30%", "30%", "sleep"), ("10%", "10%", "[k] schedule"),
         ("0%", "90%", "main"), ("0%", "10%", "[k] worker")])


@pytest.mark.parametrize("order", [1, -1])
def test_a_kernel_stack_and_a_user_stack_are_one(summary, order):
    _, rows = summary({("sys/k copy/k", "main read")[::order]: 3, ("", "main")[::order]: 1})
    assert rows == [("75%", "75%", "[k] copy"), ("25%", "100%", "main"), ("0%", "75%", "[k] sys"),
                    ("0%", "75%", "read")]


def test_other_keys_play_no_part(summary):
    assert summary({("comm=x", "a"): 1, ("comm=y", "a"): 2, ("comm=y", "b"): 1})[1] == [
        ("75%", "75%", "a"), ("25%", "25%", "b")]
    assert summary({("a", "waker"): 3, ("b", "waker"): 1}) == (
        "count() by function of stack, over all 2 rows", [("75%", "75%", "a"), ("25%", "25%", "b")])


@pytest.mark.parametrize("stacks, measure", [
    ({"main a": 1}, "count()"), ({("comm=x", "main a"): 1, ("comm=y", "main a"): 2}, "count()"),
    ({"a": 1, "b": 2}, "avg(x)"), ({"a": 1, "b": 2}, "p99(x)"), ({"a": 1, "b": 2}, "max(x)"),
    ({"a": 5, "b": -2}, "sum(x)"), ({"a": 0, "b": 0}, "sum(x)")])
def test_there_is_none_of_one_stack_or_of_what_cannot_be_shared_out(summary, stacks, measure):
    assert summary(stacks, measure) is None


def test_rows_that_top_cut_are_covered_only_if_the_run_says_what_they_held(summary, tmp_path):
    assert summary({"a": 3, "b": 1},
                   omitted=5)[0] == "count() by function, over only the 2 rows that top kept"
    stated = {"column": "count()",
              "heaviest": [{"name": "c", "own": 0.5, "total": 0.75, "inlined": True}]}
    assert summary({"a": 3, "b": 1}, omitted=5, functions=stated) == (
        "count() by function, over all 7 rows", [("50%", "75%", "c (inlined)")])
    assert run("report", tmp_path / "run.json", "-f", "json").results[0]["functions"] == stated
    other = write_run(tmp_path / "other.json", by_stack({"b": 4}), host="db2")
    assert summary_in(run("merge", tmp_path / "run.json", other).stdout) == (
        "count() by function, over only the 2 rows that top kept",
        [("62.5%", "62.5%", "b"), ("37.5%", "37.5%", "a")])


def with_lines(line, *lines):
    line["rows"][0]["frames"]["stack"] |= {"lines": [list(each) for each in lines],
                                           "sources": ["a.c"]}
    return line


def test_a_merge_keeps_what_its_frames_agree_on(tmp_path):
    one = with_lines(by_stack({"[truncated] total/l a/i b/i alloc/h": 1}), (2, 0, 7), (3, 0, 8))
    other = with_lines(by_stack({"[truncated] total/l a/i b alloc/h": 2}), (2, 0, 7), (3, 0, 9))
    runs = write_run(tmp_path / "1.json", one), write_run(tmp_path / "2.json", other, host="db2")
    [row] = run("merge", *runs, "-f", "json").results[0]["rows"]
    assert row["values"] == {"count()": 3} and row["frames"] == {"stack": {
        "inlined": [2], "language": [1], "interpreter": [4], "lines": [[2, 0, 7]],
        "sources": ["a.c"]}}


def test_a_table_in_html_has_the_lines(tmp_path):
    saved = write_run(tmp_path / "run.json",
                      with_lines(by_stack({"main a/i": 1}, "max(x)"), (1, 0, 7)))
    assert "\na (inlined)  a.c:7\nmain\n" in run("report", saved, "-f", "html").stdout


def test_a_comparison_pairs_frames_whether_or_not_they_are_inlined(tmp_path):
    runs = (write_run(tmp_path / "1.json", by_stack({"main a/i b": 100})),
            write_run(tmp_path / "2.json", by_stack({"main a/i b/i": 300})))
    assert run("diff", *runs, "-f", "folded").stdout == "main;a;b 100 300\n"
    assert "b (inlined) < a (inlined) < main" in run("diff", *runs).stdout
    assert "a (inlined): 300/s (100%), before 100/s" in Picture(
        run("diff", *runs, "-f", "svg").stdout).tooltips("more")


def test_a_comparison_takes_only_a_compilers_suffix_from_a_name(tmp_path):
    line = by_stack({"shop.part.Order.total main.coldStart f.part.0 g.cold": 99})
    line["rows"][0]["key"]["stack"].append("h(int) [clone .isra.0]")
    saved = write_run(tmp_path / "run.json", line)
    assert run("diff", saved, saved, "-f",
               "folded").stdout == "shop.part.Order.total;main.coldStart;f;g;h(int) 99 99\n"


@pytest.mark.parametrize("command", ["report", "merge"])
def test_a_finding_marks_its_inlined_frames(tmp_path, command):
    finding = {"type": "finding", "cause": "cpu-bound", "stack": ["main", "a", "b"], "inlined": [1]}
    saved = write_run(tmp_path / "run.json", finding)
    assert re.search(r" b\n +a \(inlined\)\n +main\n", run(command, saved).stdout)
    assert "main \u2192 a (inlined) \u2192 b" in run(command, saved, "-f", "html").stdout
    assert finding.items() <= run(command, saved, "-f", "json").of_type("finding")[0].items()
    assert "should be" in run(command, write_run(saved, {**finding, "inlined": [3]}),
                              status=1).stderr


def test_a_flame_marks_a_frame_that_is_inlined_in_all_its_stacks(tmp_path, browser):
    saved = write_run(tmp_path / "run.json",
                      by_stack({"main a/i x": 1, "main a y/i": 1, "total/l a/i": 2}))
    assert read_folded(run("report", saved, "-f", "folded").stdout) == {
        ("main", "a", "x"): 1, ("main", "a", "y"): 1, ("total", "a"): 2}
    run("report", saved, "-o", tmp_path / "flame.svg")
    picture = Picture((tmp_path / "flame.svg").read_text())
    labels = ["all", "main", "a", "x", "y (inlined)", "total", "a (inlined)"]
    assert picture.texts("label") == labels and picture.tooltips("language") == ["total: 2 (50%)"]
    browser.get((tmp_path / "flame.svg").as_uri())
    assert labels == browser.execute_script(
        "return [...document.querySelectorAll('.live .label')].map(label => label.textContent)")


@pytest.mark.parametrize("details", [
    {"inlined": [3]}, {"inlined": [0]}, {"language": "x"}, {"lines": [[1, 0, 1]]},
    {"lines": [[1, 1, 1]], "sources": ["a.c"]}, {"lines": [[1]], "sources": ["a.c"]}],
                         ids=json.dumps)
def test_details_of_frames_that_are_not_there_are_refused(tmp_path, details):
    line = by_stack({"[truncated] a b": 1})
    line["rows"][0]["frames"]["stack"] = details
    assert "should be" in run("report", write_run(tmp_path / "run.json", line), status=1).stderr

"""JUnit XML, as junitparser reads it."""

import pytest
from harness import run, start, workload
from harness.formats import SAMPLES
from harness.places import CHECKOUT
from junitparser import JUnitXml

CHECKS = SAMPLES + """
check sample: count() == 3 as enough
/// Ask the <team> & "friends".
check sample: max(value) < 5 by group where value > 0 as "values stay <small> & \\"nice\\""
check sample: p99(latency) < 1s as tail
check sample: min(value) > 0
"""
LAB = CHECKOUT / "examples/lab"


def cases_of(path):
    """Each case's name, with the kind and the message of its result."""
    [suite] = JUnitXml.fromfile(str(path))
    cases = [(case.name, *((type(case.result[0]).__name__, case.result[0].message)
                           if case.result else ("Pass", None))) for case in suite]
    kinds = [kind for _, kind, _ in cases]
    assert (suite.tests, suite.failures, suite.errors, suite.skipped) == (
        len(cases), kinds.count("Failure"), kinds.count("Error"), 0)
    return cases


def test_each_check_is_a_case_live_saved_and_merged(tmp_path):
    saved = tmp_path / "run.json"
    run("-e", CHECKS, "-o", tmp_path / "live.xml", "--save", saved, status=2,
        command=workload("seek", 1, 2, 9))
    assert cases_of(tmp_path / "live.xml") == [
        ("enough", "Pass", None),
        ('values stay <small> & "nice"', "Failure", "group = 0: 9, limit 5"),
        ("tail", "Error", "9ns, limit 1s (p99 needs 100 events, and had 3)"),
        ("sample: min(value) > 0", "Pass", None)]
    [suite] = JUnitXml.fromfile(str(tmp_path / "live.xml"))
    assert 'Ask the <team> & "friends".' in list(suite)[1].result[0].text
    run("report", saved, "-o", tmp_path / "again.xml")
    assert (tmp_path / "again.xml").read_text() == (tmp_path / "live.xml").read_text()
    run("merge", saved, "-o", tmp_path / "merged.xml", status=None)
    assert [case[:2] for case in cases_of(tmp_path / "merged.xml")] == [
        case[:2] for case in cases_of(tmp_path / "live.xml")]


def test_traced_text_stays_text(tmp_path):
    run("-e", r'check begin: count() < 1 by "]]></failure>\x1b\xff\n&" as text', "-f", "junit",
        "-o", tmp_path / "out", status=2)
    [(_, kind, message)] = cases_of(tmp_path / "out")
    assert (kind, message) == ("Failure", r"text = ]]></failure>\x1b\xff\x0a&: 1, limit 1")


def test_a_command_that_fails_is_an_error(tmp_path):
    run("-e", "check begin: count() == 1 as began", "-o", tmp_path / "live.xml",
        "--save", tmp_path / "run.json", command=["false"], status=1)
    run("report", tmp_path / "run.json", "-o", tmp_path / "saved.xml", status=None)
    for name in "live.xml", "saved.xml":
        assert cases_of(tmp_path / name)[-1] == (
            "the command succeeds", "Error", "it ended with status 1")


def test_a_run_that_is_cut_short_does_not_pass(tmp_path):
    with start(SAMPLES + "check sample: count(value == -77) == 0 as quiet", "-d", "1h",
               "--save", tmp_path / "run.json") as tracer:
        tracer.stop(status=3)
    run("report", tmp_path / "run.json", "-o", tmp_path / "out.xml", status=None)
    assert [case[:2] for case in cases_of(tmp_path / "out.xml")] == [("quiet", "Error")]


@pytest.mark.parametrize("first, second, outcome", [
    ("after", "before", ("Failure", "regression")), ("before", "before", None)])
def test_a_comparison_has_a_case_for_each_figure(tmp_path, first, second, outcome):
    sides = [LAB / f"disk-tail.{name}.json" for name in (first, second)]
    run("diff", *sides, "-o", tmp_path / "out.xml")
    *figures, last = cases_of(tmp_path / "out.xml")
    [table] = [table for table in run("diff", *sides, "-f", "json").of_type("sheet")
               if table["name"] == "diff-outcome"]
    [row] = table["rows"]
    assert last[0] == "outcome" and (last[1] == "Pass") == (row["outcome"] == "no regression")
    assert not outcome or last[1:] == outcome
    assert [kind for _, kind, _ in figures].count("Failure") == row["worse"]
    assert "saturation of disk loop0" in [name for name, _, _ in figures]


def test_a_comparison_that_cannot_tell_is_an_error(tmp_path):
    for name, measure in ("before", "count()"), ("after", "sum(1)"):
        run("-e", f"begin: {measure}", "--save", tmp_path / f"{name}.json")
    run("diff", tmp_path / "before.json", tmp_path / "after.json", "-o", tmp_path / "out.xml",
        status=3)
    assert {kind for _, kind, _ in cases_of(tmp_path / "out.xml")} == {"Error"}


@pytest.mark.parametrize("program, error", [
    ("check begin: count() > 0 as a; check begin: count() < 9 as a", "two checks are named `a`"),
    ("check begin: count() > 0 as a where true as b", "has a name already"),
    ("begin: count() where true as a", "only a check takes a name here"),
    ('begin: count() as "a"', "only a check's name can be in quotes")])
def test_mistakes_in_names(program, error):
    assert error in run("-e", program, status=1).errors[0].text

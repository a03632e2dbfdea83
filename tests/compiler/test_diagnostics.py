"""How errors look. Which programs are errors is in tests/compiler/scripts/errors."""

import re

import pytest
from harness import run


def underlined(output):
    """The text above each row of carets."""
    lines = output.stderr.split("\n")
    return [lines[index - 1][found.start(1):found.end(1)] for index, line in enumerate(lines)
            if (found := re.match(r" *\| *(\^+)", line))]


def test_an_error_has_its_place_its_text_and_a_suggestion(tmp_path):
    script = tmp_path / "slip.useq"
    script.write_text("// Slow disks.\n\ndisk: hist(latncy) by dev\n")
    output = run(script, status=1)

    [error] = output.errors
    assert (error.file, error.line, error.column) == (str(script), 3, 12)
    assert underlined(output) == ["latncy"]
    assert "did you mean `latency`?" in error.text
    assert output.stdout == ""


def test_several_errors_come_in_one_run_in_order():
    output = run("-e", "dsik: count()\ncpu: hsit(latency)\nsyscall: count() by nmae, rte", status=1)
    assert underlined(output) == ["dsik", "hsit", "nmae", "rte"]
    assert [error.line for error in output.errors] == [1, 2, 3, 3]


@pytest.mark.parametrize("before", ["\t", 'printf("é漢");'], ids=["tab", "utf-8"])
def test_a_column_counts_characters(before):
    program = f"BEGIN {{ {before} $x = nonesuch; }}"
    [error] = run("-e", program, status=1).errors
    assert error.column == program.index("nonesuch") + 1


@pytest.mark.unprivileged
@pytest.mark.parametrize("program", [
    "disk:", "disk: hist(latency", "disk: count() by", "BEGIN {", 'BEGIN { printf("open); }',
    "/* open", "source s { field }", "disk: count() `"])
def test_an_unfinished_program_gets_an_error_with_a_place(program):
    assert run("-e", program, status=1).errors[0].line == 1


def test_an_error_points_at_the_query_and_not_into_the_library():
    output = run("-e", "disk: sum(op)", status=1)
    assert [(error.line, error.file.endswith(".useq")) for error in output.errors] == [(1, False)]


def test_no_warnings_hides_warnings():
    arguments = ["--dry-run", "-e", "syscall: max(latency / 1000)"]
    assert [found.severity for found in run(*arguments).diagnostics] == ["warning"]
    assert not run("--no-warnings", *arguments).diagnostics

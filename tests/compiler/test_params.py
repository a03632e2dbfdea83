"""A script's params and --help."""

import os

import pytest
from harness import run, spawn, workload
from harness.places import USEQ, WORKLOADS

SCRIPT = """#!/usr/bin/env useq
/// What the script is for.

/// The slowest.
param limit = 20ms
param size = 4KiB
param busy = 80%
param max_rows = 3
param ratio = 0.5
param who = "dd"
param loud = false
param duration = -7

begin { printf("%d %d %d %s %d %d %s\\n", limit, size, max_rows, who, loud, duration, str($1)); }
"""
DEFAULTS = "20000000 4096 3 dd 0 -7"


@pytest.fixture
def script(tmp_path):
    path = tmp_path / "book.useq"
    path.write_text(SCRIPT)
    path.chmod(0o755)
    return path


@pytest.mark.parametrize("flags, printed", [
    ("", DEFAULTS),
    ("--limit 1.5s --size=1MB --max-rows 010 --who --x", "1500000000 1000000 10 --x 0 -7"),
    ("--limit 0 --max_rows=9 --loud word", "0 4096 9 dd 1 -7 word"),
    ("--loud false --busy 99.5% --ratio 2", DEFAULTS),
    ("--duration -5 -q", "20000000 4096 3 dd 0 -5"),
    ("-- --limit 1us --size=1B", "1000 1 3 dd 0 -7"),
])
def test_a_param_takes_the_value_that_is_given(script, flags, printed):
    assert run(script, *flags.split()).stdout.strip() == printed


def test_before_the_file_an_option_is_useqs_own(script):
    assert run("--duration", "10ms", script).stdout.strip() == DEFAULTS


def test_a_script_runs_by_its_first_line(script):
    output = spawn([script, "--who", "a b"], env={"PATH": f"{os.path.dirname(USEQ)}:/usr/bin"})
    assert output.stdout.strip() == "20000000 4096 3 a b 0 -7"


def test_a_script_on_standard_input_has_params_too():
    assert run("-", "--max-rows", 5, stdin=SCRIPT).stdout.split()[2] == "5"


@pytest.mark.unprivileged
@pytest.mark.parametrize("flags, words", [
    ("--limit 50", "50 what? write its unit, as in 50ms"),
    ("--limit 4KiB", "takes a duration"),
    ("--limit 5MS", "did you mean `5ms`"),
    ("--limit 1,5ms", "with a point"),
    ("--limit -5ms", "takes a duration"),
    ("--limit", "needs a value"),
    ("--limit=", "takes a duration"),
    ("--size 4K", "KiB"),
    ("--busy 90", "as in 90%"),
    ("--max-rows 1.5", "a whole number"),
    ("--max-rows 5ms", "a whole number"),
    ("--max-rows 99999999999999999999", "does not fit"),
    ("--loud=perhaps", "true or false"),
    ("--limt 5ms", "did you mean `--limit`"),
])
def test_a_wrong_value_is_refused_before_anything_runs(script, tmp_path, flags, words):
    output = run(script, *flags.split(), command=["touch", str(tmp_path / "ran")], status=1)
    assert words in output.errors[0].text
    assert not output.stdout and not (tmp_path / "ran").exists()


@pytest.mark.unprivileged
@pytest.mark.parametrize("program, words", [
    ("param a = 1\nparam a = 2\nbegin {}", "declared twice"),
    ("param a = pid\nbegin {}", "a number, a string"),
    ("param help = 1\nbegin {}", "--help"),
    ("param a = 1\nmacro a() { 2 }\nbegin {}", "already a param"),
    ("param a = 1ms\nbegin { print(a > 10); }", "10 what?"),
    ("param a = 4KiB\nsyscall: count() where latency > a", "expected a duration"),
    ('param a = "wirte"\nfs: count() where op == a', "wirte"),
])
def test_a_wrong_param_is_an_error(program, words):
    assert words in run("-e", program, status=1).errors[0].text


@pytest.mark.unprivileged
def test_a_syntax_error_is_not_hidden_by_the_params_that_it_hides(script):
    script.write_text("begin { (\n}\nparam limit = = 5ms\n")
    assert all(error.line for error in run(script, "--limit", "1ms", status=1).errors)


@pytest.mark.unprivileged
def test_help_needs_nothing_that_the_script_traces(script):
    script.write_text(SCRIPT + "check call:/no/such/file:f: p99(latency) < limit\n")
    text = run(script, "--help").stdout
    assert text.startswith("What the script is for.\n")
    assert "--limit TIME  (default: 20ms)\n      The slowest.\n" in text
    assert "--loud  (default: false)" in text and "p99(latency) < limit" in text


def test_params_stand_in_paths_and_clauses_and_come_before_fields(tmp_path):
    (tmp_path / "shared").mkdir()
    (tmp_path / "shared" / "common.useq").write_text("param top = 9\nparam every = 1ms\n")
    program = ('import "common.useq"\nparam binary = "none"\nparam name = "nothing"\n'
               "syscall: count() as n by args.name top top every every where args.name == name\n"
               "call:$binary:main: count() as n\n")
    output = run("-f", "json", "-e", program, "--binary", "./seek", "--every", "1m", "--top", 1,
                 "--name", "lseek", "-I", tmp_path / "shared", command=workload("seek", 1, 2, 3),
                 cwd=WORKLOADS)
    assert [row["n"] for row in output.rows] == [3, 1]


def test_the_words_are_keywords_only_at_the_start_of_an_item():
    program = ("source check { field param: int; begin { emit(param = 4); } }\n"
               "check: sum(param) as check")
    assert run("-f", "json", "-e", program).row == {"check": 4}

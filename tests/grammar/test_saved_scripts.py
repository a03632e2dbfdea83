"""Scripts as editors save them, and as wikis and slides change them."""

import re

import pytest
from harness import query, run

SCRIPT = '#!/usr/bin/env useq\n#define N 3\nBEGIN { // caf\u00e9\n\tprint(N);\n\tprint(4);\n}\n'
SAVED = {
    "crlf": SCRIPT.replace("\n", "\r\n").encode(),
    "cr": SCRIPT.replace("\n", "\r").encode(),
    "bom": SCRIPT.encode("utf-8-sig"),
    "latin-1": SCRIPT.encode("latin-1"),
    "utf-16": SCRIPT.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-big-endian": f"\ufeff{SCRIPT}".encode("utf-16-be"),
    "no-final-newline": SCRIPT.rstrip().encode(),
    "no-break-space": re.sub("[ \t]", "\u00a0", SCRIPT.replace("\n", "\n ")).encode(),
    "thin-space": SCRIPT.replace(" ", "\u202f").replace(";", "\u200b;").encode(),
}


@pytest.mark.parametrize("form", SAVED)
def test_it_runs_as_the_clean_file_does(tmp_path, form):
    (tmp_path / "script.useq").write_bytes(SAVED[form])
    assert run(tmp_path / "script.useq").stdout.split() == ["3", "4"]


def test_an_import_may_be_utf16_and_a_string_keeps_its_spaces(tmp_path):
    (tmp_path / "words.useq").write_text('macro word() { "\u6f22\u00a0\U0001d11e" }', "utf-16")
    (tmp_path / "script.useq").write_text('import "words.useq"; begin { print(word()) }')
    output = run(tmp_path / "script.useq")
    assert output.stdout == "\u6f22\u00a0\U0001d11e\n"
    assert "no-break" in output.diagnostics[0].text


@pytest.mark.parametrize("program, fix", [
    ("disk: count() where op == \u201cread\u201d", 'write `"` in place of `\u201c`'),
    ('begin { printf("a\u201d); }', 'write `"` in place of `\u201d`'),
    ("call:\u201c./app\u201d:main: count()", 'write `"` in place of `\u201c`'),
    ("disk: max(latency \u2013 queue)", "write `-` in place of `\u2013`"),
    ("disk: count() where latency > 10 ms", "write `10ms`"),
    ("disk: count() where latency > 10MS", "did you mean `ms`"),
    ("disk: count() where bytes > 4K", "did you mean `KiB`"),
    ("DISK: count()", "did you mean `disk`"),
    ("disk: count() where latency > 1,5ms", "write `1.5ms`"),
    ("disk: count(latency > 1,5ms)", "write `1.5ms`"),
    ("disk: quantile(latency, 0,995)", "write `0.995`"),
    ("disk: count() where sector > 1,000", "or `1000` for thousands"),
    ("check fs: utilization < 80 %", "write `80%`"),
    ("check fs: utilization < 80 % by instance", "write `80%`"),
    ("check fs: utilization < 80 %\ncheck cpu: saturation < 1", "write `80%`"),
    ("check fs: utilization < 80,5%", "write `80.5%`"),
    ("disk: count() where latency > .5ms", "a 0 before the point"),
    ("disk: count() where latency &gt; 1ms", "write `>` in place of `&gt;`"),
    ("CHECK disk: count() > 0", "did you mean `check`"),
    ("USE()", "write `use()`"),
    ("disk: count() \\\n by dev", "leave it out"),
    ("```\nuse()\n```", "Markdown"),
    ("check disk: max(bytes) < 4096", "write 4096B"),
    ("disk: count() where latency > 10\udcb5s", "save the file as UTF-8"),
])
def test_a_slip_is_named_with_its_fix(program, fix):
    assert fix in run("-e", program, status=1).errors[0].text


def test_a_remainder_is_not_taken_for_a_share():
    assert query("begin: sum(7 % 4) as a, sum(7 %\n 4) as b, sum(7 % ncpus * 0) as c").row == {
        "a": 3, "b": 3, "c": 0}


def test_utf16_with_no_mark_gets_one_error(tmp_path):
    (tmp_path / "script.useq").write_text("begin { print(1) }", "utf-16-le")
    [error] = run(tmp_path / "script.useq", status=1).errors
    assert "save it as UTF-8" in error.text


def test_utf16_that_was_cut_short_is_named(tmp_path):
    (tmp_path / "script.useq").write_bytes("begin { print(1) }".encode("utf-16")[:-1])
    [error] = run(tmp_path / "script.useq", status=1).errors
    assert "starts as UTF-16" in error.text


def test_help_is_the_same_with_no_break_spaces():
    script = "/// Is it fast?\n\n/// How slow it may be.\nparam limit = 1ms\nuse()"
    assert (run("-", "--help", stdin=script.replace(" ", "\u00a0")).stdout
            == run("-", "--help", stdin=script).stdout)


GOAL = 'param limit = 1s; param only = ""; check disk: max(latency) < limit where dev == only'


@pytest.mark.parametrize("words, fix", [
    (["-e", "use()", "\u2013d", "1"], "a typographic dash"),
    (["-e", "\u2018disk:", "count()\u2019"], "curly quote"),
    (["-e", GOAL, "--only", "\u201cvda\u201d"], "curly quote"),
    (["-e", GOAL, "--limit\u00a05ms"], "the space after --limit is a no-break"),
    (["-e", "use()", "-d\u00a01"], "the space after -d is a no-break"),
    (["-e", "use()", "-d", "5", "m"], "no space between a number and its unit"),
    (["-e", "use()", "-d", "5 ms"], "no space between a number and its unit"),
    (["-e", "use()", "-d", "1,5s"], "with a point"),
    (["-e", "use()", "-d", "10MS"], "did you mean `10ms`"),
    (["-e", GOAL, "50ms"], "as in `--limit VALUE`"),
    (["-e", GOAL, "limit=50ms"], "as in `--limit VALUE`"),
    (["-e", "disk: count()", "-c", "sleep", "1"], "in quotes"),
    (["diff", "a", "b", "--tolerance", "10"], "as in 10%"),
    (["list", "DISK"], "did you mean `disk`"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_a_slip_on_the_command_line_is_named_with_its_fix(words, fix):
    [error] = run(*words, status=1).errors
    assert fix in error.text


def test_after_two_dashes_any_word_is_an_argument():
    assert run("-e", "begin { print(str($1)) }", "--", "\u2013d").stdout == "\u2013d\n"


def test_blocks_run_with_an_argument_that_they_do_not_read():
    output = run("-e", "begin { print(1) }", "stray")
    assert output.stdout == "1\n" and "nothing reads the argument `stray`" in output.stderr


def test_an_ending_in_capitals_implies_its_format(tmp_path):
    run("-e", "begin: count()", "-o", tmp_path / "RUN.JSON")
    assert run("report", tmp_path, "-f", "json").row == {"count()": 1}


@pytest.mark.parametrize("directive", ['import "near.useq";', '#include "near.useq"'])
def test_nothing_comes_from_the_current_folder_by_accident(tmp_path, directive):
    (tmp_path / "near.useq").write_text("enum { NEAR = 1 }")
    program = f"{directive}\nbegin {{ print((int8)NEAR) }}"
    (tmp_path / "far").mkdir()
    (tmp_path / "far/script.useq").write_text(program)
    for arguments in ["far/script.useq"], ["-e", program], ["-"]:
        output = run(*arguments, stdin=program, cwd=tmp_path, status=1)
        assert 'cannot find "near.useq"' in output.errors[0].text
    assert run("far/script.useq", "-I", ".", cwd=tmp_path).stdout == "1\n"

"""Scripts as editors save them, and as wikis and slides change them."""

import re

import pytest
from harness import run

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
    ("disk: count() where latency > 10\udcb5s", "save the file as UTF-8"),
])
def test_a_slip_is_named_with_its_fix(program, fix):
    assert fix in run("-e", program, status=1).errors[0].text


def test_a_pasted_dash_is_not_taken_for_an_argument():
    assert "dash" in run("-e", "begin {}", "\u2013d", "1", status=1).errors[0].text
    assert run("-e", "begin { print(str($1)) }", "--", "\u2013d").stdout == "\u2013d\n"


@pytest.mark.parametrize("directive", ['import "near.useq";', '#include "near.useq"'])
def test_nothing_comes_from_the_current_folder_by_accident(tmp_path, directive):
    (tmp_path / "near.useq").write_text("enum { NEAR = 1 }")
    program = f"{directive}\nbegin {{ print(NEAR) }}"
    (tmp_path / "far").mkdir()
    (tmp_path / "far/script.useq").write_text(program)
    for arguments in ["far/script.useq"], ["-e", program], ["-"]:
        output = run(*arguments, stdin=program, cwd=tmp_path, status=1)
        assert 'cannot find "near.useq"' in output.errors[0].text
    assert run("far/script.useq", "-I", ".", cwd=tmp_path).stdout == "1\n"

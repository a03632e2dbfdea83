"""Scripts as editors save them."""

import pytest
from harness import run

SCRIPT = '#!/usr/bin/env useq\n#define N 3\nBEGIN { // caf\u00e9\n\tprint(N);\n\tprint(4);\n}\n'


@pytest.mark.parametrize("saved", [
    SCRIPT.replace("\n", "\r\n").encode(), SCRIPT.replace("\n", "\r").encode(),
    SCRIPT.encode("utf-8-sig"), SCRIPT.encode("latin-1"), SCRIPT.rstrip().encode(),
    SCRIPT.replace("\t", "\u00a0").encode(),
], ids=["crlf", "cr", "bom", "latin-1", "no-final-newline", "no-break-space"])
def test_it_runs_as_the_clean_file_does(tmp_path, saved):
    (tmp_path / "script.useq").write_bytes(saved)
    assert run(tmp_path / "script.useq").stdout.split() == ["3", "4"]

"""The manual's examples load, and its reference of sources is the library's own text."""

import re
import shlex
import subprocess
from pathlib import Path

import pytest
from harness import query, run, workload
from harness.places import USEQ, WORKLOADS

ROOT = Path(__file__).parent.parent.parent
EXAMPLE = re.compile(r"```useq\n(.*?)```", re.S)
PROGRAMS = {f"{page.name}-{number}": program
            for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
            for number, program in enumerate(EXAMPLE.findall(page.read_text()))}
SOURCE_EXAMPLES = re.findall(r"^useq (-e .*)$", (ROOT / "docs/sources.md").read_text(), re.M)


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program_in_the_manual_loads(name):
    assert not run("--dry-run", "-e", PROGRAMS[name]).diagnostics


@pytest.mark.parametrize("example", SOURCE_EXAMPLES)
def test_a_source_s_example_loads(example):
    output = run("--dry-run", *shlex.split(example)[:2], status=None)
    assert output.status == 0 or "this kernel has no kprobes" in output.stderr


def test_the_reference_of_sources_is_up_to_date():
    made = subprocess.check_output([ROOT / "scripts/source-reference", USEQ], text=True)
    assert made == (ROOT / "docs/sources.md").read_text(), \
        "run scripts/source-reference > docs/sources.md"


def test_the_example_source_can_be_imported():
    output = query('import "request.useq"\nrequest:./markers: count(latency > 0) by path, status',
                   "-I", ROOT / "examples", command=workload("markers"), cwd=WORKLOADS)
    assert output.column("status", "path") == dict.fromkeys((-3, -2, -1), "/index")
    assert [row["count(latency > 0)"] for row in output.rows] == [1, 1, 1]

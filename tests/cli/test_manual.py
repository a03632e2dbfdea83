"""The manual's examples run, its links lead somewhere, and its sources are the library's text."""

import re
import shlex
import shutil
import subprocess

import pytest
from harness import Process, query, run, workload
from harness.places import CHECKOUT, USEQ, WORKLOADS

PAGES = [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").rglob("*.md"))]
# Their commands need a lesson that is under way: see test_workshop.py and test_lab.py.
CLASSROOM = {"workshop.md", "teacher.md", "lab.md"}

PROGRAM = re.compile(r"```useq\n(.*?)```", re.S)
FENCED = re.compile(r"^```.*?^```", re.S | re.M)
# In a fence, three spaces part a command from its meaning.
FENCED_COMMAND = re.compile(r"^ *(?:\$ |next: )?(?:sudo )?useq +(.*?)(?: {3,}[a-zA-Z].*)?$", re.M)
QUOTED_COMMAND = re.compile(r"`(?:sudo )?useq ([^`\n]+)`")
SYNOPSIS = re.compile(r"\b(FILE|PATTERN|PROGRAM|LINE|BEFORE|PATH)\b| \[|\.\.\.|…|⇥")
# A sentence names these without giving a whole command. `why` looks beyond any target, and has
# tests/tools/why/.
MENTION = re.compile(r"why.*|(stat|report|diff|merge|lab)( -f json)?")

PROGRAMS = {f"{page.name}-{number}": program for page in PAGES
            for number, program in enumerate(PROGRAM.findall(page.read_text()))}


def commands_of(page):
    text = page.read_text()
    found = FENCED_COMMAND.findall("\n".join(FENCED.findall(text))) + QUOTED_COMMAND.findall(text)
    return [line for line in found if not SYNOPSIS.search(line) and not MENTION.fullmatch(line)]


COMMANDS = sorted({line for page in PAGES if page.name not in CLASSROOM
                   for line in commands_of(page)})


@pytest.fixture(scope="module")
def pid(own_libc):
    """Every example is kept to this process, so that none prints another's data."""
    with Process(workload("nap", 100_000, 2), env=own_libc) as process:
        yield process.pid


@pytest.fixture
def folder(tmp_path):
    """With the files that the examples name."""
    (tmp_path / "fleet").mkdir()
    for name, moment in [("before", "before"), ("after", "after"), ("run", "after"),
                         ("fleet/a", "before"), ("fleet/b", "after")]:
        shutil.copy(CHECKOUT / f"examples/lab/disk-tail.{moment}.json", tmp_path / f"{name}.json")
    shutil.copy(CHECKOUT / "examples/runbooks/storage.useq", tmp_path)
    (tmp_path / "towers").symlink_to(WORKLOADS / "towers")
    return tmp_path


def briefly(words, pid):
    """The same command, for a moment, and with a target of the test's own."""
    if words[0] in ("report", "diff", "merge", "list", "doctor") or {"-h", "--help"} & set(words):
        return words
    kept = [word for before, word in zip(["", *words], words)
            if not {before, word} & {"-c", "-p", "-d"}]
    target = [] if words[0] == "sixty" else ["-p", pid]
    return [*kept, *target, "-d", "50ms"]


def assert_ran(output):
    """A check may fail on this machine, but the program itself must draw no remark."""
    assert output.status in (0, 2, 3)
    assert not [remark for remark in output.diagnostics if remark.line]


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program_in_the_manual_runs(name, pid):
    assert_ran(run(*briefly(["-e", PROGRAMS[name]], pid), status=None))


@pytest.mark.parametrize("line", COMMANDS)
def test_a_command_in_the_manual_runs(line, pid, folder):
    output = run(*briefly(shlex.split(line), pid), cwd=folder, status=None)
    if "this kernel has no kprobes" not in output.stderr:
        assert_ran(output)


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", FENCED.sub("", page.read_text()), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.unprivileged
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_is_listed_and_its_links_lead_somewhere(page):
    assert page == PAGES[0] or f"({page.relative_to(CHECKOUT)})" in PAGES[0].read_text()
    for path, anchor in re.findall(r"\]\(([^:)#]*)#?([^:)]*)\)", FENCED.sub("", page.read_text())):
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in anchors_of(target)), (path, anchor)


def test_the_reference_of_sources_is_up_to_date():
    made = subprocess.check_output([CHECKOUT / "scripts/source-reference", USEQ], text=True)
    assert made == (CHECKOUT / "docs/reference/sources.md").read_text(), \
        "run scripts/source-reference > docs/reference/sources.md"


def test_the_example_source_can_be_imported():
    output = query('import "request.useq"\nrequest:./markers: count(latency > 0) by path, status',
                   "-I", CHECKOUT / "examples", command=workload("markers"), cwd=WORKLOADS)
    assert output.column("status", "path") == dict.fromkeys((-3, -2, -1), "/index")
    assert [row["count(latency > 0)"] for row in output.rows] == [1, 1, 1]

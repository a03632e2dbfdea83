"""The manual's examples run and answer what they ask, its links lead somewhere, and its sources
are the library's text."""

import csv
import gzip
import json
import re
import shlex
import shutil
import subprocess
from xml.etree import ElementTree

import pytest
from harness import Process, query, run, workload
from harness.formats import CSV_COLUMNS
from harness.places import CHECKOUT, USEQ, WORKLOADS

PAGES = [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").rglob("*.md"))]
# Their commands need a lesson that is under way: see test_workshop.py and test_lab.py.
CLASSROOM = {"workshop.md", "teacher.md", "lab.md"}

PROGRAM = re.compile(r"```useq\n(.*?)```", re.S)
FENCED = re.compile(r"^```.*?^```", re.S | re.M)
# In a fence, three spaces part a command from its meaning.
FENCED_COMMAND = re.compile(r"^ *(?:\$ |next: )?(?:sudo )?useq +(.*?)(?: {3,}[a-zA-Z].*)?$", re.M)
QUOTED_COMMAND = re.compile(r"`(?:sudo )?useq ([^`\n]+)`")
SYNOPSIS = re.compile(r"\b(FILE|PATTERN|PROGRAM|LINE|BEFORE|PATH|DIR)\b| \[|\.\.\.|…|⇥"
                      r"|--(container|pod|unit) ")  # see runtime/test_containers.py
# A sentence names these without giving a whole command. `why` looks beyond any target, and has
# tests/tools/why/.
MENTION = re.compile(r"why.*|(stat|report|diff|merge|lab|watch)( -f json)?")
QUERY = re.compile(r"(?:^|; )(check )?([a-z][^\s{]*: [^;\n]*)", re.M)
VERDICT = re.compile(r"^  (PASS|FAIL|UNKNOWN) ", re.M)
SHOWN_OUTPUT = re.compile(r"^\$ (?:sudo )?useq ([^\n]*)\n(.*?)(?=^\$ |^```)", re.S | re.M)
HEADING = re.compile(r"^(\S.*)   \[\d\d:\d\d:\d\d.*\]$", re.M)

# What each subcommand prints on any machine.
SUBCOMMANDS = {
    "use": r"^resource +utilization +peak +saturation +peak +errors +verdict$",
    "sixty": r"^1\. Load \(uptime\)$(?s:.*)^10\. .*\(top\)$",
    "stat": r"^Counters of PID \d+ \(nap\)(?s:.*)^  on CPU +\d",
    "report": r"^  count \d+  min \S+  avg \S+  p50 ",
    "diff": r"^  p99 +584ms +23\.7ms +-95\.9% +better$(?s:.*)^  no regression ",
    "merge": r"^  host = guest$",
    "list": r"^(disk +A completed block request|oncpu +A period that a thread spent running)",
    "doctor": r"^useq \S+ on Linux .*\n\nBasics$",
    "-h": r"^Usage:$",
    "storage.useq": r"disk: p99\(latency\) < limit by dev",
    "/usr/sbin/opensnoop.bt": r"^PID +COMM +FD +ERR +PATH$",
}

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
    (tmp_path / "orders").symlink_to(WORKLOADS / "planted")
    (tmp_path / "shop").symlink_to(WORKLOADS / "shop-stripped")
    return tmp_path


def briefly(words, pid):
    """The same command, for a moment, and with a target of the test's own."""
    if words[0] in ("report", "diff", "merge", "list", "doctor") or {"-h", "--help"} & set(words):
        return words
    kept = [word for before, word in zip(["", *words], words)
            if not {before, word} & {"-c", "-p", "-d"}]
    target = [] if words[0] == "sixty" else ["-p", pid]
    return [*kept, *target, "-d", "50ms"]


def assert_ran(output, junit=None):
    """A check may fail on this machine, but the program itself must draw no remark, and the exit
    status must be that of the verdicts that were printed."""
    assert not [remark for remark in output.diagnostics if remark.line]
    verdicts = VERDICT.findall(output.stdout)
    if junit:
        verdicts = [each.get("type") for each in ElementTree.parse(junit).iterfind(".//testcase/*")]
    assert output.status == (2 if "FAIL" in verdicts else 3 if "UNKNOWN" in verdicts else 0)


def assert_answers(program, output):
    """Each query has its heading and then figures, or else is said to have seen nothing."""
    queries = QUERY.findall(program)
    for check, text in queries:
        is_empty = f"no events for `{text}`" in output.stderr
        if check:
            assert re.search(f"^check {re.escape(text)}\n  (PASS|FAIL|UNKNOWN) .*limit \\d",
                             output.stdout, re.M), text
        elif "trace(" in text:
            assert is_empty or f"{text}\n  time " in output.stdout, text
        elif "explain(" in text:
            assert is_empty or f"{text}\n  part " in output.stdout, text
        elif "use()" in text:
            assert re.search(SUBCOMMANDS["use"], output.stdout, re.M), text
        else:
            body = re.search(f"^{re.escape(text)}   \\[.*\\]\n+((?:  .*\n+)+)", output.stdout, re.M)
            assert body and (is_empty or re.search(r"\d", body[1])), text
    if program.strip() == "use()":
        assert re.search(SUBCOMMANDS["use"], output.stdout, re.M)
    elif not queries:
        assert re.search(r"^Attached \d+ probe", output.stderr, re.M)


def assert_written(path):
    text = "" if path.suffix == ".pprof" else path.read_text()
    if path.suffix == ".pprof":
        assert gzip.decompress(path.read_bytes())
    elif path.name.endswith(".trace.json"):
        assert json.loads(text)["traceEvents"]
    elif path.suffix == ".xml":
        assert ElementTree.fromstring(text).findall("testsuite/testcase")
    elif path.suffix == ".svg":
        assert ElementTree.fromstring(text).tag == "{http://www.w3.org/2000/svg}svg"
    elif path.suffix == ".csv":
        assert next(csv.reader(text.splitlines())) == CSV_COLUMNS
    elif path.suffix == ".prom":
        assert "\nuseq_run_info{" in "\n" + text
    else:
        assert path.suffix == ".html" and "disk: hist(latency)" in text and "</html>" in text


def value_of(flag, words):
    return words[words.index(flag) + 1] if flag in words else None


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program_in_the_manual_runs(name, pid):
    output = run(*briefly(["-e", PROGRAMS[name]], pid), status=None)
    assert_ran(output)
    assert_answers(PROGRAMS[name], output)


@pytest.mark.parametrize("line", COMMANDS)
def test_a_command_in_the_manual_runs(line, pid, folder):
    words = shlex.split(line)
    program, form = value_of("-e", words), value_of("-f", words)
    output = run(*briefly(words, pid), cwd=folder, status=None)
    if "this kernel has no kprobes" in output.stderr:
        return
    is_judged_in_file = program and (value_of("-o", words) or "").endswith(".xml")
    assert_ran(output, folder / value_of("-o", words) if is_judged_in_file else None)
    if "-o" in words:
        assert not output.stdout
        assert_written(folder / value_of("-o", words))
    elif form == "folded":
        assert re.fullmatch(r"(.+ \d+\n)+", output.stdout) or "no events" in output.stderr
    elif form == "json":
        assert [result["query"] for result in output.results] == [program]
    elif form:
        (folder / f"printed.{form}").write_text(output.stdout)
        assert_written(folder / f"printed.{form}")
    elif program:
        assert_answers(program, output)
    else:
        assert re.search(SUBCOMMANDS[words[0]], output.stdout, re.M)
    if "--save" in words and "-o" not in words:
        assert run("report", folder / value_of("--save", words)).stdout == output.stdout


@pytest.mark.unprivileged
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_output_on_a_page_is_that_of_the_query_above_it(page):
    for line, shown in SHOWN_OUTPUT.findall(page.read_text()):
        if program := value_of("-e", shlex.split(line)):
            assert set(HEADING.findall(shown)) <= {text for _, text in QUERY.findall(program)}


def test_the_tutorial_s_service_gives_each_of_its_queries_events(tmp_path):
    page = (CHECKOUT / "docs/guide/tutorial.md").read_text()
    [script] = re.findall(r"^\$ echo '(.*)' > service\.sh$", page, re.M)
    (tmp_path / "service.sh").write_text(re.sub(r"seq \d+", "seq 10", script))
    lines = [line for line, _ in SHOWN_OUTPUT.findall(page) if "service.sh" in line]
    programs = {value_of("-e", shlex.split(line)) for line in lines}
    program = "\n".join(sorted(programs))
    output = run("-e", program, command=["sh", "service.sh"], cwd=tmp_path, status=None)
    assert len(programs) >= 3 and "no events" not in output.stdout + output.stderr
    assert_ran(output)
    assert_answers(program, output)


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

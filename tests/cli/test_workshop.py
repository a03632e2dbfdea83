"""The workshop's commands work as they are printed, and so do the saved runs of the lessons."""

import contextlib
import json
import os
import re
import shlex
from pathlib import Path

import pytest
from harness import USEQ, run, spawn
from harness.lab import ANSWERS, DURATION, Lab
from harness.places import CHECKOUT
from harness.process import NOBODY

SAVED = CHECKOUT / "examples" / "lab"
TEACHER = (CHECKOUT / "docs/guide/teacher.md").read_text()
PARTS = {part.partition("\n")[0]: part
         for part in (CHECKOUT / "docs/guide/workshop.md").read_text().split("\n## ")[1:]}

# What each part's commands must show between them, for its questions to have answers.
SHOWS = {
    "0": ["disk-tail"],
    "1": [r"\ncpu .* saturated\n", r"sum\(latency\)\n  indexer "],
    "2": ["sort_price_list"],
    "3": [r"condition .*\n  mutex ", "address = inventory", "reserve_stock", "lock-contention"],
    "4": [r"indexer +write", r"storefront +read", "FAIL", "PASS"],
    "5": [],
    "W": ["indexer", "sort_price_list"],
}


def lines_of(part):
    return re.findall(r"^(\$|lab>) (.*)$", part, re.M)


def answer_of_mystery(lab):
    """Nothing may have given it away before it is revealed."""
    told = lab.stdout.partition("Hint:")[0] + "".join(
        Path(f"/proc/{pid}/cmdline").read_text() for pid in [lab.pid, *lab.children])
    assert not any(name in told or cause in told for name, (cause, _) in ANSWERS.items())
    answer = re.match(r"The cause is (\S+), .* culprit is (\w+)", lab.type("reveal")).groups()
    assert answer in ANSWERS.values()
    return answer


def run_briefly(words, status, folder):
    """In less than the page's ten seconds, unless that leaves a check with too few events."""
    once = ["4s" if "why" in words else "1s"]
    for duration in ["3s", "10s", "30s"] if "--limit" in words else once:
        output = run(*[duration if word == "10s" else word for word in words], cwd=folder,
                     status=None)
        if output.status == status:
            break
    assert output.status == status, output.stderr
    return output.stdout


def place_of(part):
    return [pytest.mark.guest("6.12")] if re.search("--cgroup|lab mystery", part) else []


@pytest.mark.parametrize("title", [pytest.param(title, marks=place_of(part), id=title[0])
                                   for title, part in PARTS.items()])
def test_a_part_of_the_workshop(title, tmp_path):
    (tmp_path / "examples").symlink_to(SAVED.parent)
    for name, text in re.findall(r"in `(\w+\.useq)`\.\n\n```useq\n(.*?)```", PARTS[title], re.S):
        (tmp_path / name).write_text(text)
    shown, stand_ins = "", {}
    with contextlib.ExitStack() as stack:
        for prompt, line in lines_of(PARTS[title]):
            words = shlex.split(line.removeprefix("sudo "), comments=True)
            if words[:2] == ["useq", "lab"] and words[2:]:
                lesson, lab = words[2], stack.enter_context(Lab(words[2]))
                stand_ins["GOAL"] = "".join(re.search("at most " + DURATION, lab.ready()).groups())
                stand_ins["PID"] = str(lab.services["storefront"].pid)
            elif prompt == "$":
                assert words[0] == "useq"
                status = re.search(r"# exits (\d)", line)
                shown += run_briefly([stand_ins.get(word, word) for word in words[1:]],
                                     int(status[1]) if status else 0, tmp_path)
            elif line == "answer CAUSE SERVICE":
                cause, culprit = ANSWERS.get(lesson) or answer_of_mystery(lab)
                assert lab.type(f"answer {cause} {culprit}").startswith("Right")
            elif line == "quit":
                lab.finish(stdin=line)
                assert not lab.leftovers()
            else:
                assert {"fix": "the goal is met", "hint": "Hint: "}[line] in lab.type(line)
    for pattern in "*.svg", "*.html":
        shown += "".join(path.read_text() for path in tmp_path.glob(pattern))
    for pattern in SHOWS[title[0]]:
        assert re.search(pattern, shown), pattern


@pytest.mark.unprivileged
def test_the_teacher_s_answers_are_the_lessons():
    rows = re.findall(r"^\| `([a-z-]+)` \| `(\S+) (\w+)` \|", TEACHER, re.M)
    assert {lesson: (cause, culprit) for lesson, cause, culprit in rows} == ANSWERS
    assert sum(int(minutes) for title in PARTS
               for minutes in re.findall(r"\((\d+) minutes\)", title)) == 90


@pytest.mark.unprivileged
def test_the_teacher_s_loop_tries_every_lesson_and_names_those_that_fail():
    """Its sudo lets only one harmless lesson through."""
    [loop] = re.findall(r"```sh\n(.*?)```", TEACHER, re.S)
    binary = shlex.quote(str(USEQ))
    student = f"3<{binary} {shlex.join(NOBODY) if os.geteuid() == 0 else ''} /proc/self/fd/3"
    script = f"""useq() {{ {binary} "$@"; }}
                 sudo() {{ [ "$3" = slow-dependency ] && {student} "$2" "$3"; }}
                 {loop}"""
    assert spawn(["sh", "-c", script]).stdout.splitlines() == [
        f"{name} failed" for name in [*ANSWERS, "mystery"] if name != "slow-dependency"]


# What a student must be able to find in the run from before the fix.
EVIDENCE = {
    "cpu-saturation": r"sum\(latency\)\n  indexer ",
    "hot-thread": "sort_price_list",
    "throttled-cgroup": r"/useq-lab/catalog +true",
    "memory-pressure": r"/useq-lab/catalog +reclaim +true",
    "disk-tail": r"indexer +write",
    "small-writes": r"statement\.csv.* 16 B",
    "slow-sync": r"payments\.log +sync",
    "lock-contention": "address = inventory",
    "slow-dependency": r"p50\(latency\) +count\(\)\n +\d+ +\d{3}ms",
    "listen-overflow": r"\[1s, 2s\)",
    "process-churn": "template +/useq-lab/mailer",
}


@pytest.mark.unprivileged
@pytest.mark.parametrize("lesson", EVIDENCE)
def test_a_lesson_s_saved_runs_can_be_explored(lesson):
    before, after = (SAVED / f"{lesson}.{when}.json" for when in ("before", "after"))
    report = run("report", before)
    assert re.search(EVIDENCE[lesson], report.stdout) and not report.errors
    assert run("report", after).stdout != report.stdout
    difference = run("diff", before, after).stdout

    steps = run("lab", lesson, "--dry-run", status=None).stdout
    queries = re.findall(r"-e '(.*)'", steps)
    # Queries by stack are recorded only where they are the evidence.
    assert all(text in difference for text in queries if "stack" not in text)
    for path in before, after:
        start = json.loads(path.read_text().partition("\n")[0])
        assert start["host"] == "guest" and '"resource":"fs"' not in path.read_text()
        recorded = set(start["program"].split("\n")) - {"use()"}
        assert {text for text in queries if "stack" not in text} <= recorded <= set(queries), \
            "run scripts/record-lessons"

"""What `cmake --install` puts in place, under the programs that it is for."""

import json
import os
import pty
import re
import select
import subprocess
from collections import namedtuple

import pytest

from harness import Process, run, spawn
from harness.places import BUILD
from harness.process import TIMEOUT_SECONDS

pytestmark = pytest.mark.unprivileged

Help = namedtuple("Help", "text flags commands")


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    # Naming the component keeps the record of a real installation from being overwritten.
    spawn(["cmake", "--install", BUILD, "--prefix", folder, "--component", "Unspecified"])
    return folder


@pytest.fixture(scope="module")
def own_help():
    text = run("-h").stdout
    terms = re.findall(r"^  (-\w)?(?:, )?(--[\w-]+)?", text, re.M)
    return Help(text, {flag for pair in terms for flag in pair if flag},
                set(re.findall(r"^  useq ([a-z]+)", text, re.M)))


def offered(line):
    return [answer.split("\t")[0] for answer in run("--complete", line).stdout.split("\n")[2:-1]]


def source_names():
    return {source["name"] for source in run("list", "-f", "json", "sources").records}


def test_the_manual_and_its_examples_are_installed(prefix):
    manual = prefix / "share/doc/useq"
    assert (manual / "docs/reference/formats.md").exists()
    assert (manual / "examples/request.useq").exists()
    assert spawn([prefix / "bin/useq", "-V"], cwd="/").stdout == run("-V").stdout


def test_the_lessons_functions_keep_their_names(prefix):
    assert b"\0reserve_stock\0" in (prefix / "bin/useq").read_bytes()


def test_the_man_page_says_all_that_the_help_does(prefix, own_help):
    page = spawn(["man", "--warnings", "-M", prefix / "share/man", "useq"], env={"MANWIDTH": "80"})
    assert not page.stderr
    words = " ".join(page.stdout.split())
    for line in re.findall(r"^  (.*)", own_help.text, re.M):
        assert " ".join(line.replace("`", "").split()) in words
    assert source_names() <= set(words.split())
    assert {word[:-1] for word in offered("useq -e 'disk: ") if word.endswith("(")} <= set(
        re.findall(r"\w+", words))


def test_completion_offers_all_that_the_help_does(own_help):
    assert set(offered("useq -")) == own_help.flags
    assert set(offered("useq ")) == own_help.commands | {"help"}
    assert offered("useq -f ") == re.findall(
        r"\w+", re.search(r"-f FORMAT +(.*)", own_help.text)[1].replace(" or ", " "))
    assert {name.split(":")[0] + ":" for name in source_names()} < set(offered("useq -e '"))
    [disk] = run("list", "-f", "json", "disk").records
    assert offered("useq -e 'disk: hist(") == [field["name"] for field in disk["fields"]]
    lessons = offered("useq lab ")
    assert lessons and set(lessons) <= set(run("lab").stdout.split())


def type_into(shell, keys, folder, prefix):
    """Returns what a shell on a terminal printed, once it has run what was typed."""
    ours, theirs = pty.openpty()
    environment = {"PATH": f"{prefix}/bin:/usr/bin:/bin", "HOME": str(folder), "TERM": "vt100"}
    with Process(["setsid", "--wait", "--ctty", *shell], env=environment, cwd=folder, stdin=theirs,
                 stdout=theirs, stderr=theirs), open(ours, "r+b", buffering=0) as terminal:
        os.close(theirs)
        screen = b""
        # Each line waits for its prompt, since a terminal between prompts would act on the keys.
        for count, line in enumerate([*keys, ""], 1):
            while screen.count(b"<ready>") < count:
                assert select.select([terminal], [], [], TIMEOUT_SECONDS)[0], screen
                screen += terminal.read(4096)
            terminal.write(line.encode())
    return screen.decode()


SHELLS = {
    "bash": (["bash", "--rcfile", "startup", "-i"], "startup", """
        XDG_DATA_DIRS={prefix}/share; . /usr/share/bash-completion/bash_completion
        PROMPT_COMMAND='echo "<ready>"'"""),
    "zsh": (["zsh", "-d", "-i"], ".zshrc", """
        fpath=({prefix}/share/zsh/site-functions $fpath); autoload compinit; compinit -u -D
        bindkey -e; precmd() {{ echo "<ready>"; }}"""),
}

COMPLETIONS = {
    "useq doc\t": ["doctor"],
    "useq --dry\t-f pr\t": ["--dry-run", "-f", "prom"],
    "useq --emit=ll\t": ["--emit=llvm"],
    "useq sto\t-o sto\t": ["storage.useq", "-o", "storage.useq"],
    "useq list tcp.ret\t": ["list", "tcp.retransmit"],
    "useq -e 'dis\t hi\tlat\t) b\t de\t wh\t byt\t > 0'":
        ["-e", "disk: hist(latency) by dev where bytes > 0"],
    'useq -e "cpu: count(); offc\t sum(latency) by comm, wak\t"':
        ["-e", "cpu: count(); offcpu: sum(latency) by comm, waker"],
    "useq -e 'disk:hist(sect\t)'": ["-e", "disk:hist(sector)"],
    "useq -e 'disk /lat\t > 1ms/ { print(sec\t); }'":
        ["-e", "disk /latency > 1ms/ { print(sector); }"],
}


@pytest.mark.parametrize("name", SHELLS)
def test_tab_completes_in_a_real_shell(prefix, tmp_path, name):
    command, startup_name, startup = SHELLS[name]
    (tmp_path / "storage.useq").touch()
    (tmp_path / startup_name).write_text(
        startup.format(prefix=prefix) + '\nshow() { shift; (IFS="|"; echo "<<$*>>"); }\n')
    lesson = max(offered("useq lab "), key=len)
    expected = {**COMPLETIONS, f"useq lab {lesson[:-1]}\t": ["lab", lesson]}
    # Ctrl-A goes to the start of the line.
    screen = type_into(command, [f"{keys}\x01show \n" for keys in expected], tmp_path, prefix)
    assert [line.split("|") for line in re.findall("<<(.*)>>", screen)] == list(expected.values())


RUNBOOK = """#!/usr/bin/env useq
/// The limit.
param limit = 20ms
check disk: p99(latency) < limit by dev every 1s // note
cpu: saturation
use()
tracepoint:sched:sched_switch: count() by args.top
kprobe:vfs_read /pid == $1/ { if (1.5ms) { @reads[comm] = hist(80%); printf("by %d\\n", 4KiB); } }
source request { }
"""


def vim_styles(prefix, path, words):
    """The file's type, and the style of the first letter of each word's first appearance."""
    style = "{_, word -> synIDattr(call('synID', searchpos('\\V' . word, 'cnW') + [1]), 'name')}"
    subprocess.run(["vim", "-N", "-n", "-u", "NONE", "-i", "NONE", "-es",
                    "--cmd", f"set rtp^={prefix}/share/vim/vimfiles",
                    "--cmd", "filetype plugin on | syntax on",
                    "-c", "call cursor(1, 1)",
                    "-c", f"let styles = map({json.dumps(words)}, {style})",
                    "-c", f"call writefile([&filetype] + styles, '{path}.out')",
                    "-c", "quit!", path], check=True, stdin=subprocess.DEVNULL)
    kind, *styles = path.with_name(path.name + ".out").read_text().splitlines()
    return kind, [style.removeprefix("useq") for style in styles]


def test_vim_knows_the_language(prefix, tmp_path):
    expected = {"/// The": "Doc", "param": "Item", "check": "Item", "20ms": "Number",
                "disk:": "Subject", "p99": "Measure", "latency": "", "by dev": "Clause",
                "every": "Clause", "// note": "Comment", "saturation": "Measure",
                "use()": "Measure", "sched_switch": "Subject", "count": "Measure", "top": "",
                "vfs_read": "Subject", "$1": "Variable", "if (": "Statement", "5ms": "Number",
                "@reads": "Map", "%)": "Number", "printf": "Function", "by %d": "String",
                "KiB": "Number", "source": "Item"}
    (tmp_path / "runbook").write_text(RUNBOOK)
    kind, styles = vim_styles(prefix, tmp_path / "runbook", list(expected))
    assert kind == "useq" and dict(zip(expected, styles)) == expected

    measures = offered("useq -e 'disk: ")
    (tmp_path / "x.useq").write_text("disk: " + " ".join(measures))
    assert vim_styles(prefix, tmp_path / "x.useq", [f" \\zs{word}" for word in measures]) == (
        "useq", ["Measure"] * len(measures))

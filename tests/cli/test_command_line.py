"""Where the program comes from, where its results go, and what ends the run."""

import json
import os
import re
import signal
import struct
import time

import pytest
from harness import query, run, spawn, start, workload
from harness.inputs.samples import SEEK
from harness.places import GUESTS

COUNT = f"{SEEK}: count()"
HELLO = 'BEGIN { printf("hello\\n"); exit(); }'


@pytest.mark.unprivileged
@pytest.mark.parametrize("flag", ["-h", "--help"])
def test_help_names_every_flag(flag):
    words = set(re.findall(r"--?[a-zA-Z][-a-z]*", run(flag).stdout))
    assert words >= {"-e", "-d", "-c", "-p", "--cgroup", "-a", "-o", "-f", "--dry-run", "--emit",
                     "-q", "-v", "-V"}


@pytest.mark.unprivileged
@pytest.mark.parametrize("flag", ["-V", "--version"])
def test_version(flag):
    assert re.match(r"useq v?\d+\.\d+\.\d+", run(flag).stdout)


@pytest.mark.unprivileged
@pytest.mark.parametrize("arguments, named", [
    (["--no-such-flag", "-e", HELLO], "--no-such-flag"),
    (["-e"], "-e"),
    (["/no/such/script.useq"], "/no/such/script.useq"),
    (["-e", HELLO, "-d", "soon"], "soon"),
    (["-e", HELLO, "-d", "4KiB"], "4KiB"),
    (["-e", HELLO, "-f", "yaml"], "yaml"),
    (["-e", HELLO, "-p", "twelve"], "twelve"),
    (["-e", HELLO, "--emit", "poetry"], "poetry"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_a_bad_argument_is_named(arguments, named):
    output = run(*arguments, status=1)
    assert named in output.stderr
    assert output.stdout == ""


@pytest.mark.unprivileged
def test_no_program_is_an_error_that_says_how_to_give_one():
    assert "-e" in run(status=1).stderr


def test_the_program_can_come_from_standard_input():
    assert run("-", stdin=HELLO).stdout.strip() == "hello"


def test_flags_come_before_or_after_the_file(tmp_path):
    script = tmp_path / "count.useq"
    script.write_text(f"#!/usr/bin/env useq\n{COUNT}\n")
    flags = ["-f", "json", "-c", " ".join(workload("seek", 1, 2))]
    assert run(*flags, script).row == run(script, *flags).row == {"count()": 2}


@pytest.mark.parametrize("flags, seconds", [
    (["-d", "200ms"], 0.2), (["-d", "0.3"], 0.3), (["--duration", "1"], 1)])
def test_a_duration_ends_the_run(flags, seconds):
    before = time.monotonic()
    [end] = query(COUNT, *flags).of_type("end")
    assert seconds <= end["seconds"] <= time.monotonic() - before


def test_a_duration_ends_a_run_whose_command_goes_on():
    assert query(COUNT, "-d", "100ms", command=workload("nap", 1, 600_000)).row == {"count()": 0}


@pytest.mark.parametrize("signal_number", [
    pytest.param(signal.SIGINT, marks=pytest.mark.everywhere), signal.SIGTERM],
    ids=["SIGINT", "SIGTERM"])
def test_a_signal_prints_the_results(signal_number):
    group = os.getpid()
    with start(f'{COUNT} where args.whence == {group}\nEND {{ printf("bye"); }}') as tracer:
        spawn(workload("seek", f"{group}:1", f"{group}:2"))
        output = tracer.stop(signal_number)

    assert output.row == {"count()": 2}
    assert [record["data"] for record in output.of_type("printf")] == ["bye"]
    assert output.records[-1]["type"] == "end"


def test_the_ending_of_the_output_file_implies_its_format(tmp_path):
    for name in "out.json", "out.txt":
        assert run("-e", COUNT, "-o", tmp_path / name, command=workload("seek", 1)).stdout == ""

    records = [json.loads(line) for line in (tmp_path / "out.json").read_text().splitlines()]
    assert records[1]["rows"][0]["values"] == {"count()": 1}
    assert "count()" in (tmp_path / "out.txt").read_text()
    assert '"type"' not in (tmp_path / "out.txt").read_text()


def test_the_format_flag_comes_before_the_ending(tmp_path):
    query(COUNT, "-d", "10ms", "-o", tmp_path / "out.txt")
    assert json.loads((tmp_path / "out.txt").read_text().splitlines()[0])["type"] == "run"


def test_an_output_file_that_cannot_be_made_is_named():
    assert "/no/such/out.json" in run("-e", HELLO, "-o", "/no/such/out.json", status=1).stderr


@pytest.mark.everywhere(*GUESTS)
def test_a_dry_run_attaches_every_source_and_leaves():
    output = run("--dry-run", "-e", "disk: hist(latency); cpu: hist(latency); syscall: trace()")
    assert output.stdout.strip() == ""
    assert not output.diagnostics


@pytest.mark.parametrize("prefix", ["USEQ", "BPFTRACE"])
def test_the_environment_comes_before_a_scripts_settings(prefix):
    program = """config = { max_strlen = 64; str_trunc_trailer = "!" }
        tracepoint:syscalls:sys_enter_openat /pid == cpid/ { print(str(args.filename)); }"""
    settings = {f"{prefix}_MAX_STRLEN": "5", f"{prefix}_STR_TRUNC_TRAILER": "<cut>"}
    assert "/dev<cut>" in run("-e", program, command=["cat", "/dev/null"], env=settings).stdout


def test_quiet_leaves_out_the_status_line():
    assert run("-q", "-e", COUNT, command=workload("seek", 1)).stderr == ""


@pytest.mark.parametrize("kind, pattern", [
    ("core", r"sys_enter_lseek[^{]*\{"), ("llvm", r"(?m)^define "), ("asm", r"(?m)^\s+exit$")],
    ids=["core", "llvm", "asm"])
def test_emit_prints_and_does_not_run(kind, pattern):
    assert re.search(pattern, run("--emit", kind, "-e", COUNT).stdout)


def test_emit_obj_is_a_bpf_elf_object():
    machine_bpf = 247
    image = run("--emit", "obj", "-e", COUNT).stdout.encode(errors="surrogateescape")
    assert struct.unpack_from("<4s14xH", image) == (b"\x7fELF", machine_bpf)


@pytest.mark.parametrize("flags", [["-f", "json"], ["-fjson"], ["-qf", "json"],
                                   ["--no-warnings", "-f", "json", "-o", "-"]])
def test_flags_may_come_before_a_subcommand(flags):
    assert run(*flags, "list", "irq").stdout == run("list", "irq", "-f", "json").stdout


def test_a_subcommands_own_flags_may_come_before_it_too():
    assert run("--repeat", "2", "-c", "true", "-f", "json", "stat").sheet("counters")["rows"]


def test_a_value_or_an_argument_is_no_subcommand():
    assert run("-q", "-e", "begin { print(str($1)) }", "why").stdout == "why\n"
    assert "cannot read nothing" in run("-I", "why", "nothing", status=1).stderr

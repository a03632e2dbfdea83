"""Kept + reported lost = what happened, in every format, when a signal ends the run."""

import csv
import json
import os
import re
import shlex
import signal

import pytest
from harness import USEQ, Process, query, spawn, workload
from harness.blocks import F, reported_loss
from harness.places import WORKLOADS

CALLS = 300


def interrupted(program, output_format, tmp_path, *steps):
    output, saved, report = interrupt_once_reported(
        program, output_format, tmp_path, workload("probed", *steps, "report", "pause"))
    return output, saved, report["calls"]


def interrupt_once_reported(program, output_format, tmp_path, words):
    reports = tmp_path / "reports"
    reports.touch()
    command = shlex.join(words)
    with Process([USEQ, "-f", output_format, "--save", tmp_path / "saved.json", "-e", program, "-c",
                  command], cwd=WORKLOADS, env={"WORKLOAD_REPORT": str(reports)}) as tracer:
        tracer.wait_until(reports.read_text)
        output = tracer.stop(signal.SIGTERM)
    saved = [json.loads(line) for line in (tmp_path / "saved.json").read_text().splitlines()]
    return output, saved, json.loads(reports.read_text())


# How many rows each format shows. Every row has a count of 1.
ROWS = {
    "text": lambda text: len(re.findall(r"^ *\d+ +1\b", text, re.M)),
    "json": lambda text: text.count('"count()":1'),
    "csv": lambda text: sum(row["type"] == "result" for row in csv.DictReader(text.splitlines())),
    "prom": lambda text: len(re.findall(r'arg0="\d+".* 1$', text, re.M)),
    "html": lambda text: len(re.findall(r"<tr[^>]*><td", text)),
}


@pytest.mark.parametrize("output_format", ROWS)
def test_a_full_map(output_format, tmp_path):
    program = f"config = {{ max_map_keys = 16 }} {F}: count() by arg0"
    output, saved, calls = interrupted(program, output_format, tmp_path, f"keys={CALLS}")
    lost = reported_loss(output, "map update")
    assert 0 < lost == saved[-1]["lost"]["keys"]
    assert ROWS[output_format](output.stdout) + lost == calls == CALLS


@pytest.mark.parametrize("output_format", ["folded", "svg"])
def test_a_full_map_of_stacks(output_format, tmp_path):
    program = f"config = {{ max_map_keys = 16 }} {F}: count() by arg0, ustack"
    output, saved, calls = interrupted(program, output_format, tmp_path, f"keys={CALLS}")
    [result] = [line for line in saved if line["type"] == "result"]
    kept = sum(row["values"]["count()"] for row in result["rows"])
    assert kept + reported_loss(output, "map update") == calls > kept
    if output_format == "folded":
        assert sum(int(line.split()[-1]) for line in output.stdout.splitlines()) == kept
    else:
        assert str(calls - kept) in re.search(r"[^>]*lost[^<]*", output.stdout, re.I)[0]


@pytest.mark.parametrize("output_format, event", [
    ("text", r"^ +\d\d:\d\d:"), ("json", '"type":"event"'), ("csv", "^event,")])
def test_a_full_buffer(output_format, event, tmp_path):
    program = f"config = {{ perf_rb_pages = 1 }} {F}: trace(arg0)"
    output, saved, calls = interrupted(program, output_format, tmp_path, "flood=20000")
    lost = reported_loss(output, "event")
    assert 0 < lost == saved[-1]["lost"]["events"]
    assert len(re.findall(event, output.stdout, re.M)) + lost == calls


@pytest.mark.parametrize("output_format, count", [
    ("text", r"^ +(\d+) +0$"), ("json", r'"count\(\)":(\d+)')])
def test_runs_that_the_kernel_skips(output_format, count, tmp_path):
    """Reading the bad address faults again, inside the probe on faults."""
    event = spawn(["unshare", "--mount", "--propagation", "private", "sh", "-ec", """
        mount -t tracefs none "$0"; cat "$0/events/exceptions/page_fault_kernel/id"
        """, tmp_path]).stdout.strip()
    address = 4096 + os.getpid() % 4096 * 8
    program = ("rawtracepoint:page_fault_kernel: count(), sum(*uptr((int8 *)args.address)) "
               f"where args.address == {address}")
    output, saved, report = interrupt_once_reported(
        program, output_format, tmp_path, workload("stumbles", event, address, CALLS))
    kept, lost = int(re.search(count, output.stdout, re.M)[1]), reported_loss(output, "probe run")
    assert 0 < lost == saved[-1]["lost"]["probes"]
    assert output_format == "text" or output.lost == {"probes": lost}
    assert (kept, kept + lost) == (CALLS, report["faults"])


@pytest.mark.guest("6.12")
@pytest.mark.parametrize("functions", ["hrtimer_nanosleep", "hrtimer_nanosleep*"],
                         ids=["alone", "in bulk"])
def test_calls_for_which_a_kretprobe_has_no_room(functions):
    threads = 120
    # On one CPU, since the kernel's own count of misses is not atomic.
    output = query(f'kretprobe:{functions}: count() where comm == "nested"',
                   under=["taskset", "-c", "0"],
                   command=workload("nested", threads, 1, 999_000_000))
    assert output.row["count()"] + output.lost["probes"] == threads

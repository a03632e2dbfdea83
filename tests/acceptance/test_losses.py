"""Kept + reported lost = what happened, in every format, when a signal ends the run."""

import csv
import json
import os
import re
import shlex
import signal
import time
from pathlib import Path

import pytest
from harness import USEQ, Process, spawn, start, workload
from harness.blocks import F, reported_loss
from harness.places import WORKLOADS
from harness.samples import SEEK

CALLS = 300


def interrupted(program, output_format, tmp_path, *steps):
    reports = tmp_path / "reports"
    reports.touch()
    command = shlex.join(workload("probed", *steps, "report", "pause"))
    with Process([USEQ, "-f", output_format, "--save", tmp_path / "saved.json", "-e", program, "-c",
                  command], cwd=WORKLOADS, env={"WORKLOAD_REPORT": str(reports)}) as tracer:
        tracer.wait_until(reports.read_text)
        output = tracer.stop(signal.SIGTERM)
    saved = [json.loads(line) for line in (tmp_path / "saved.json").read_text().splitlines()]
    return output, saved, json.loads(reports.read_text())["calls"]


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


def test_stacks_are_given_back_once_their_process_and_their_window_have_gone():
    def stored():
        """The kernel's own count, for the one hash that grows and has values as large as these."""
        for info in Path(f"/proc/{tracer.pid}/fdinfo").iterdir():
            facts = dict(re.findall(r"(\w+):\s+(\w+)", info.read_text()))
            if (facts.get("key_size"), facts.get("max_entries")) == ("8", "131072") and int(
                    facts["value_size"]) > 1000:
                return len(json.loads(spawn(["bpftool", "-j", "map", "dump", "id",
                                             facts["map_id"]]).stdout))

    brief, lasting = os.getpid(), os.getpid() + 1
    program = (f"{SEEK}: count() by ustack where args.whence == {brief} every 100ms\n"
               f"{SEEK}: count() by ustack where args.whence == {lasting}")
    with start(program) as tracer:
        for group in [lasting, *[brief] * 10]:
            spawn(workload("seek", f"{group}:1"))
        tracer.wait_until(lambda: time.sleep(0.5) or stored() <= 1)
        output = tracer.stop()
    [kept] = output.results[-1]["rows"]
    assert kept["key"]["ustack"][0] == "_start" and "main" in kept["key"]["ustack"]
    assert sum(row["count()"] for row in output.rows) == 11 and "stacks" not in output.lost

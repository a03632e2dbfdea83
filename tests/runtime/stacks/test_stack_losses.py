"""Stacks that there is no room for are counted, and none that is in use is ever given back."""

import contextlib
import json
import os
import re
import shlex
import signal
import time
from collections import Counter

import pytest
from harness import USEQ, Process, spawn, start, workload
from harness.blocks import reported_loss
from harness.inputs.samples import SEEK
from harness.process import descriptors_of

ROOM_FOR_STACKS = 131072
SHOWN_DESCRIPTOR = 987  # that of the workloads' show_value()


def show(group):
    """A call like the workloads', from this process, which lives on."""
    with contextlib.suppress(OSError):
        os.lseek(SHOWN_DESCRIPTOR, 1, group)


def tally(output, output_format):
    """Calls by the state of their stack, and the reported loss."""
    if output_format == "json":
        rows = [(row["count()"], row["ustack"]) for row in output.rows]
        assert output.lost == {"stacks": reported_loss(output, "stack")}
    else:
        rows = [(int(count.replace(",", "")), frames.split()) for count, frames
                in re.findall(r"count\(\) = ([\d,]+)\n((?: +\S.*\n)+)", output.stdout)]
    calls = Counter()
    for count, frames in rows:
        [state] = {"[lost]", "[truncated]", "_start"}.intersection(frames)
        calls[state] += count
    return calls, reported_loss(output, "stack")


@pytest.mark.parametrize("output_format, ending", [("text", signal.SIGINT),
                                                   ("json", signal.SIGTERM)])
def test_a_full_table(output_format, ending, tmp_path):
    """Each call has a stack of its own. Two queries share them, so neither runs out of keys."""
    names = ["former", "latter"]
    for name in names:
        (tmp_path / name).symlink_to(*workload("towers"))
    runs, each = 66, 1000
    script = f"""for name in {" ".join(names)}; do
                   for run in $(seq {runs}); do {tmp_path}/$name forks {each}; done
                 done; touch {tmp_path}/done; exec sleep 600"""
    program = "\n".join(f'{SEEK}: count() by ustack where comm == "{name}"' for name in names)
    with Process([USEQ, "-f", output_format, "-e", program,
                  "-c", shlex.join(["sh", "-c", script])]) as tracer:
        tracer.wait_until((tmp_path / "done").exists)
        output = tracer.stop(ending)
    calls, lost = tally(output, output_format)
    assert calls["_start"] + lost == calls.total() == len(names) * runs * each
    assert calls["[lost]"] > 0 and calls["_start"] <= ROOM_FOR_STACKS
    assert "the table of stacks was full" in output.stderr


@pytest.mark.parametrize("output_format, ending", [("text", signal.SIGTERM),
                                                   ("json", signal.SIGINT)])
def test_a_full_buffer_of_copies(output_format, ending, tmp_path):
    """While useq is stopped it loads no rules, so each call needs a copy. The signal is already
    waiting when it wakes."""
    made = 4000
    script = f"""touch {tmp_path}/ready; until [ -e {tmp_path}/go ]; do sleep 0.01; done
                 {shlex.join(workload("towers", "forks", made))}
                 touch {tmp_path}/done; exec sleep 600"""
    program = f'{SEEK}: count() by ustack where comm == "towers"'
    with Process([USEQ, "-f", output_format, "-e", program,
                  "-c", shlex.join(["sh", "-c", script])]) as tracer:
        tracer.wait_until((tmp_path / "ready").exists)
        os.kill(tracer.pid, signal.SIGSTOP)
        (tmp_path / "go").touch()
        tracer.wait_until((tmp_path / "done").exists)
        os.kill(tracer.pid, ending)
        output = tracer.stop(signal.SIGCONT)
    calls, lost = tally(output, output_format)
    assert calls["_start"] + lost == calls.total() == made
    assert calls["[truncated]"] == lost > 0 and calls["_start"] > 0
    assert "faster than useq could finish them" in output.stderr


def stored_stacks(pid):
    """The kernel's own count, for the one hash that grows and has values as large as these."""
    for facts in descriptors_of(pid):
        if (facts.get("key_size"), facts.get("max_entries")) == (
                "8", str(ROOM_FOR_STACKS)) and int(facts["value_size"]) > 1000:
            return len(json.loads(spawn(["bpftool", "-j", "map", "dump", "id",
                                         facts["map_id"]]).stdout))
    raise AssertionError("no table of stacks")


def test_stacks_are_given_back_unless_a_map_or_a_thread_has_them():
    brief, lasting, hold, release = (os.getpid() * 4 + offset for offset in range(4))
    program = f"""
        {SEEK}: count() by ustack, kstack where args.whence == {brief} every 100ms
        {SEEK}: count() by ustack where args.whence == {lasting}
        {SEEK} /args.whence == {hold}/ {{ self.held = (1, ustack(2)); }}
        {SEEK} /args.whence == {release}/ {{ printf("held: %s.", self.held.1); }}"""
    with start(program) as tracer:
        spawn(workload("seek", f"{lasting}:1"))
        show(hold)
        for _ in range(5):
            spawn(workload("seek", f"{brief}:1"))
            show(brief)
        tracer.wait_until(lambda: time.sleep(0.5) or stored_stacks(tracer.pid) <= 2)
        assert stored_stacks(tracer.pid) == 2
        show(brief)
        show(release)
        tracer.wait_for("held: ")
        output = tracer.stop()
    assert re.search(r"held: .*lseek", output.stdout) and "stacks" not in output.lost
    [kept] = output.results[-1]["rows"]
    assert "main" in kept["key"]["ustack"]
    assert {row["ustack"][0] for row in output.rows} == {"_start"}
    assert sum(row["count()"] for row in output.rows) == 12

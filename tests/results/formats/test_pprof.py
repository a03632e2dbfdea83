"""pprof's format, as `go tool pprof` reads it."""

import os
import pty
import re
from collections import Counter
from pathlib import Path

import pytest
from harness import run, spawn, start, workload
from harness.calls import DISPATCHER
from harness.places import CHECKOUT

SEEK = "tracepoint:syscalls:sys_enter_lseek"
OURS = "where args.fd == 987"
# For `towers counts 2`: the innermost callers of `leaf`, their calls, and the value of each.
TOWERS = {("left", "main"): (6, 1), ("right", "main"): (2, 10), ("right", "left"): (4, 100)}


def pprof(path, *flags):
    output = spawn(["go", "tool", "pprof", *flags, path], env={"HOME": str(path.parent)})
    assert "rror" not in output.stderr
    return output.stdout


class Profile:
    """What `-raw` prints. A frame is its name, file and line; a location is a list of them."""

    def __init__(self, path):
        self.text = pprof(path, "-raw")
        samples, locations = re.search(r"^Samples:\n(.*)^Locations\n(.*)^Mappings", self.text,
                                       re.S | re.M).groups()
        self.types, *lines = samples.splitlines()
        self.locations = {
            int(number): re.findall(r"^ *(.*?) (\S*):(\d+)(?::\d+)? s=", frames, re.M)
            for number, frames in re.findall(r"^ *(\d+): 0x0 M=1 (.*\n(?: {13}.*\n)*)", locations,
                                             re.M)}
        self.samples = []
        for line in lines:
            if found := re.fullmatch(r"([-\d ]+): ([\d ]+)", line):
                self.samples.append({"values": [*map(int, found[1].split())], "labels": "",
                                     "locations": [self.locations[int(number)]
                                                   for number in found[2].split()]})
            else:
                self.samples[-1]["labels"] += line.strip() + " "

    def stacks(self, column=0):
        """Innermost first."""
        totals = Counter()
        for sample in self.samples:
            names = tuple(name for location in sample["locations"] for name, _, _ in location)
            totals[names] += sample["values"][column]
        return totals

    def towers(self, column=0):
        return {stack[stack.index("leaf") + 1:][:2]: total
                for stack, total in self.stacks(column).items() if total}


def towers(tmp_path, program, *flags):
    run("-e", program, "-o", tmp_path / "out.pprof", *flags,
        command=workload("towers", "counts", 2))
    return Profile(tmp_path / "out.pprof")


def test_each_measure_has_the_workload_s_totals_and_its_unit(tmp_path):
    profile = towers(tmp_path, f"{SEEK}: count(), sum((duration)args.offset) as time, "
                     f"sum((size)args.offset) as bytes by ustack {OURS}")
    assert profile.types == "count()/count[dflt] time/nanoseconds bytes/bytes"
    assert profile.towers(0) == {stack: calls for stack, (calls, _) in TOWERS.items()}
    assert profile.towers(2) == {stack: calls * value for stack, (calls, value) in TOWERS.items()}
    assert "of 12 total" in pprof(tmp_path / "out.pprof", "-top")
    assert "of 426ns total" in pprof(tmp_path / "out.pprof", "-top", "-sample_index=time")


def test_other_keys_are_labels(tmp_path):
    profile = towers(tmp_path, f"{SEEK}: count() by comm, ustack, (size)args.offset as size, "
                     f"args.fd as fd {OURS}")
    assert {sample["labels"]: sample["values"][0] for sample in profile.samples} == {
        f"comm:[towers] fd:[987] size:[{value} bytes] ": calls for calls, value in TOWERS.values()}
    assert "accounting for 4," in pprof(tmp_path / "out.pprof", "-top", "-tagfocus=size=100B")


def test_frames_have_lines_and_inlined_ones_share_a_location(tmp_path):
    source = (CHECKOUT / "tests/workloads/stacks/checkout.c").read_text().split("\n")
    run("-e", f"{SEEK}: count() by ustack {OURS}", "-o", tmp_path / "out.pb.gz",
        command=workload("checkout"))
    found = Counter()
    for sample in Profile(tmp_path / "out.pb.gz").samples:
        for location in sample["locations"]:
            if location[-1][0] == "ring_up":
                assert {Path(file).name for _, file, _ in location} == {"checkout.c"}
                remarks = tuple(source[int(line) - 1].split("// ")[1] for _, _, line in location)
                found[remarks] += sample["values"][0]
    assert found == {("in tax", "in gross", "first in ring_up"): 3,
                     ("in tax", "in gross", "second in ring_up"): 2}


def test_a_profile_has_the_totals_of_its_saved_run(tmp_path):
    saved = tmp_path / "run.json"
    run("-e", "profile:hz:997: count(), rate() by kstack, ustack every 20ms", "--save", saved,
        "-o", tmp_path / "live.pprof", command=workload("planted", "code", 100, tmp_path))
    run("report", saved, "-o", tmp_path / "saved.pprof")
    total = sum(row["values"]["count()"] for result in run("report", saved, "-f", "json").results
                for row in result["rows"])
    live, again = Profile(tmp_path / "live.pprof"), Profile(tmp_path / "saved.pprof")
    assert live.stacks() == again.stacks() == live.stacks(1)
    assert sum(live.stacks().values()) == total > 0
    assert live.types == "count()/count[dflt] rate() * seconds/count"


def test_kernel_frames_are_inside_user_ones_whatever_the_keys_order(tmp_path):
    for keys in "ustack, kstack", "kstack, ustack":
        for stack in towers(tmp_path, f"{SEEK}: count() by {keys} {OURS}").stacks():
            assert stack.index(DISPATCHER) < stack.index("leaf")


@pytest.mark.parametrize("printing", ["", "print(@);", "print(@); clear(@);"])
def test_a_map_counts_once_however_it_is_printed(tmp_path, printing):
    profile = towers(tmp_path, f"{SEEK} /pid == cpid && args.fd == 987/ "
                     f"{{ @[ustack] = count(); {printing} }}")
    assert sum(profile.stacks().values()) == 12


def test_queries_are_not_added_to_one_another(tmp_path):
    profile = towers(tmp_path, f"{SEEK}: count() by ustack {OURS}; "
                     f"{SEEK}: sum(args.offset) / 7 by ustack {OURS}")
    assert [sum(profile.stacks(column).values()) for column in (0, 1)] == [12, round(426 / 7)]


def test_a_comparison_has_both_sides(tmp_path):
    for name in "before", "after":
        towers(tmp_path, f"{SEEK}: count() by ustack {OURS}", "--save", tmp_path / f"{name}.json")
    run("diff", tmp_path / "before.json", tmp_path / "after.json", "-o", tmp_path / "diff.pprof")
    profile = Profile(tmp_path / "diff.pprof")
    assert profile.towers(0) == profile.towers(1) and len(profile.towers()) == 3


def test_a_run_that_is_interrupted_before_any_event_still_opens(tmp_path):
    with start(f"{SEEK}: count() by ustack where args.fd == 986", "--save", tmp_path / "run.json"
               ) as tracer:
        tracer.stop()
    run("report", tmp_path / "run.json", "-o", tmp_path / "out.pprof")
    assert Profile(tmp_path / "out.pprof").samples == []


def test_what_cannot_be_a_profile_is_refused(tmp_path):
    for program, error in [("begin: count()", "nothing to draw as pprof"),
                           (f"{SEEK}: max(args.offset) by ustack", "does not add up")]:
        assert error in run("-e", program, "-o", tmp_path / "out.pprof", status=1).errors[0].text
    assert not (tmp_path / "out.pprof").exists()
    master, terminal = pty.openpty()
    output = run("-f", "pprof", "-e", "begin: count() by kstack", stdout=terminal, status=1)
    os.close(master)
    os.close(terminal)
    assert "cannot be printed to a terminal" in output.errors[0].text

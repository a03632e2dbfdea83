"""The irq source, against /proc/interrupts and /proc/softirqs."""

import os
import time
from collections import Counter
from pathlib import Path

import pytest
from harness import GUEST, query, spawn, start, workload
from harness.places import IS_ARM64

SOFTIRQS = ("hi", "timer", "net_tx", "net_rx", "block", "irq_poll", "tasklet", "sched", "hrtimer",
            "rcu")
VECTORS = {"LOC": "local_timer", "RES": "reschedule", "CAL": "call_function"}


def handled():
    """The kernel's counts, by kind and name. Handlers that share a line each run every time."""
    counts = Counter()
    for kind, path in ("soft", "/proc/softirqs"), ("hard", "/proc/interrupts"):
        heading, *lines = Path(path).read_text().splitlines()
        cpus = len(heading.split())
        for line in lines:
            label, *words = line.replace(":", " ", 1).replace(",", "").split()
            # arm64 gives the number and the trigger of a line in a column each.
            first = cpus + (3 if IS_ARM64 else 2)
            names = ([label.lower()] if kind == "soft" else [VECTORS[label]] if label in VECTORS
                     else ["IPI"] if label.startswith("IPI")
                     else words[first:] if label.isdigit() else [])
            for name in names:
                counts[kind, name] += sum(map(int, words[:cpus]))
    return counts


@pytest.mark.everywhere
def test_counts_lie_between_the_kernels_from_inside_and_outside_the_trace():
    before, began = handled(), time.monotonic_ns()
    with start("irq: count() by kind, name\n"
               "irq: sum(latency), min(latency) by cpu, pid, comm") as tracer:
        first = handled()
        spawn(workload("nap", 20, 5))
        if GUEST:
            # Each is a request to the host, answered by a device's interrupt.
            for _ in range(20):
                os.statvfs("/usr")
        inside = handled() - first
        output = tracer.stop()
    outside, elapsed = handled() - before, time.monotonic_ns() - began
    found = Counter({(row["kind"], row["name"]): row["count()"]
                     for row in output.rows if "name" in row})

    assert inside["hard", "arch_timer" if IS_ARM64 else "local_timer"] >= 20
    assert not GUEST or any("virtio" in name for _, name in inside)
    assert {name for kind, name in found if kind == "soft"} <= set(SOFTIRQS)
    for handler in inside:
        assert inside[handler] <= found[handler] <= outside[handler], handler
    for row in (row for row in output.rows if "cpu" in row):
        assert (row["pid"], row["comm"]) == (0, "[kernel]")
        assert 0 <= row["min(latency)"] <= row["sum(latency)"] < elapsed
    assert not output.lost


def test_a_target_cannot_narrow_it_and_useq_says_so():
    output = query('irq: count() where name == "local_timer"', command=workload("nap", 20, 5))
    assert output.row["count()"] >= 20
    assert "whole system" in output.stderr

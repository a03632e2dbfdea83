"""Fuzzes the languages' readers on real runtimes, whose memory useq is made to read wrongly.

USEQ_SEEDS=FIRST:END tries other seeds.
"""

import os
import re

import pytest

from harness import Process, query
from harness.places import CHECKOUT
from harness.process import mishap
from harness.setups import runtimes

SEEDS = range(*map(int, os.environ.get("USEQ_SEEDS", "5:8").split(":")))
SOURCES = CHECKOUT / "tests/workloads"
# The program, its arguments, and a frame that its threads have.
RUNTIMES = {
    "python": ("python3", ["-B", SOURCES / "python/app.py",
                           "blocked"], r"wait_for_ever \(app\.py\)"),
    "openjdk": ("java", [SOURCES / "com/shop/Orders.java", "calls"], r"com\.shop\.Orders\.\w+"),
    "nodejs": ("node", ["--no-concurrent-recompilation", SOURCES / "node/orders.js", "blocked"],
               r"start \(orders\.js\)"),
}


@pytest.mark.parametrize("package, release", [
    (package, release) for package in RUNTIMES for release in runtimes.releases(package)])
def test_no_crash_and_no_hang(package, release):
    program, arguments, frame = RUNTIMES[package]
    with Process([runtimes.program(program, package, release), *arguments],
                 env={"THREADS": "100"}) as target:
        target.wait_for("ready")

        def stacks(**options):
            output = query("offcpu: count() by stack, line", "-p", target.pid, "-d", "1ms",
                           **options)
            return {tuple(row["stack"]) for row in output.rows}

        clean = stacks()
        assert [stack for stack in clean if any(re.fullmatch(frame, name) for name in stack)]
        assert set().union(*(stacks(env=mishap(f"damage {seed}")) for seed in SEEDS)) - clean

"""Running blocks against the workloads, and reading what they print in bpftrace's formats."""

import re
from typing import Any

from harness.output import Json, Output
from harness.places import WORKLOADS, workload
from harness.process import run

# The `probed` workload's functions of one long and of one string.
F = "uprobe:./probed:f"
S = "uprobe:./probed:s"


def trace(program: str, name: str, *arguments: object, flags: tuple[object, ...] = ("-f", "json"),
          **options: Any) -> Output:
    """Runs a program against a workload, from the folder in which a probe can say ./NAME."""
    return run(*flags, "-e", program, command=workload(name, *arguments), cwd=WORKLOADS, **options)


def lines(text: str) -> list[str]:
    return [line for line in text.split("\n") if line]


def values(output: Output) -> list[Any]:
    """What each print() of a value printed."""
    return [record["data"] for record in output.of_type("value")]


def maps(output: Output) -> Json:
    """The last that was printed of each map."""
    return {name: data for record in output.records if record["type"] in ("map", "hist", "stats")
            for name, data in record["data"].items()}


def reported_loss(output: Output, noun: str) -> int:
    """How many events or map updates the one summary of losses owns up to."""
    [summary] = [found for found in output.diagnostics if found.text.startswith("lost ")]
    count = re.search(rf"(\d+) {noun}", summary.text)
    assert count, summary.text
    return int(count[1])

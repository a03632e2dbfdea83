"""Prints useq's start-up time, memory and cost per event beside its peers'.

Each figure is the best of several rounds, and every round runs every tool, so that a busy spell
cannot fall on one alone. Only the ratios carry over from one run to another.
"""

import argparse
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import measure
import stacks
from cases import EVENT_CASES, START_UP, TOOLS, Commands, EventCase

Sample = TypeVar("Sample")
Figures = dict[str, float]


class Benchmark:
    def __init__(self, build: Path, rounds: int) -> None:
        self.useq = str(build / "useq")
        self.batches = build / "tests" / "workloads" / "batches"
        self.build = build
        self.rounds = rounds
        self.failures: dict[str, str] = {}

    def sample(self, commands: Commands,
               take: Callable[[list[str]], Sample]) -> dict[str, list[Sample]]:
        samples: dict[str, list[Sample]] = {tool: [] for tool in commands}
        for _ in range(self.rounds):
            for tool in list(samples):
                command = [self.useq if word == "useq" else word for word in commands[tool]]
                try:
                    samples[tool].append(take(command))
                except measure.ToolFailed as failure:
                    self.failures[commands[tool][0]] = str(failure)
                    del samples[tool]
        return samples

    def start_up(self) -> None:
        samples = self.sample(START_UP, measure.start_up)
        for index, name in enumerate(["start-up, wall ms", "start-up, CPU ms", "peak memory, MiB"]):
            print_row(name, {tool: min(run[index] for run in runs)
                             for tool, runs in samples.items()})

    def cost_per_event(self, case: EventCase) -> None:
        untraced: list[float] = []

        def traced(command: list[str]) -> float:
            untraced.append(measure.nanoseconds_per_operation(self.batches, case.operation))
            with measure.tracing(command):
                return measure.nanoseconds_per_operation(self.batches, case.operation)

        samples = self.sample(case.commands, traced)
        print_row(f"{case.name}, ns added",
                  {tool: min(runs) - min(untraced) for tool, runs in samples.items()})

    def whole_stacks(self) -> None:
        print()
        print_cells("", list(stacks.TOOLS))
        for name, figures in stacks.figures(self.build, self.rounds).items():
            print_cells(name, [f"{figure:.1f}" for figure in figures])


def print_cells(name: str, cells: list[str]) -> None:
    print(name.ljust(38) + "".join(cell.rjust(15) for cell in cells), flush=True)


def print_row(name: str, figures: Figures) -> None:
    values = [f"{figures[tool]:.0f}" if tool in figures else "-" for tool in TOOLS]
    ratios = [f"{figures['useq'] / figures[peer]:.2f}x"
              if "useq" in figures and figures.get(peer, 0) > 0 else "-" for peer in TOOLS[1:]]
    print_cells(name, values + ratios)


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--rounds", type=int, default=8)
    parser.add_argument("words", nargs="*", help="run only the cases whose names hold one of these")
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")

    def is_chosen(name: str) -> bool:
        return any(word in name for word in options.words or [""])

    benchmark = Benchmark(options.build, options.rounds)
    print(f"Linux {os.uname().release}, {os.cpu_count()} CPUs, best of {options.rounds} rounds. "
          "A ratio under 1 means that useq costs less.\n")
    print_cells("", [*TOOLS, *(f"/ {peer}" for peer in TOOLS[1:])])
    if is_chosen("start-up"):
        benchmark.start_up()
    for case in EVENT_CASES:
        if is_chosen(case.name):
            benchmark.cost_per_event(case)
    if is_chosen("stacks"):
        benchmark.whole_stacks()
    for program, reason in benchmark.failures.items():
        print(f"{program} failed: {reason}", file=sys.stderr)
    return 1 if "useq" in benchmark.failures else 0


if __name__ == "__main__":
    sys.exit(main())

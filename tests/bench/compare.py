"""Prints useq's start-up time, memory and cost per event beside its peers'.

Each figure is the best of several rounds, and every round runs every tool, so that a busy spell
cannot fall on one alone. Only the ratios carry over from one run to another.
"""

import argparse
import math
import os
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypeVar

import frames
import growth
import heap
import measure
import recorder
import run_times
import served
import server
import stacks
import volumes
from cases import EVENT_CASES, START_UP, TOOLS, Commands, EventCase
from launches import LAUNCHES

Sample = TypeVar("Sample")
Figures = dict[str, float]


class Benchmark:
    def __init__(self, build: Path, rounds: int) -> None:
        self.useq = str(build / "useq")
        self.own = {"useq": self.useq, "floor": str(build / "tests" / "bench" / "floor")}
        self.workloads = build / "tests" / "workloads"
        self.batches = self.workloads / "batches"
        self.build = build
        self.rounds = rounds
        self.failures: dict[str, str] = {}

    def sample(self, commands: Commands, take: Callable[[list[str]], Sample],
               most_rounds: int = sys.maxsize) -> dict[str, list[Sample]]:
        samples: dict[str, list[Sample]] = {tool: [] for tool in commands}
        for _ in range(min(self.rounds, most_rounds)):
            for tool in list(samples):
                command = [self.own.get(word, word.replace("BATCHES", str(self.batches)))
                           for word in commands[tool]]
                try:
                    samples[tool].append(take(command))
                except measure.ToolFailed as failure:
                    self.failures[commands[tool][0]] = str(failure)
                    del samples[tool]
        return samples

    def start_up(self, name: str, commands: Commands, once: str = "") -> None:
        samples = self.sample({tool: commands[tool] for tool in commands if tool != once},
                              measure.start_up)
        if once:
            samples |= self.sample({once: commands[once]}, measure.start_up, most_rounds=1)
        for index, figure in enumerate(["wall ms", "CPU ms", "peak MiB"]):
            print_row(f"{name}, {figure}",
                      {tool: min(run[index] for run in runs) for tool, runs in samples.items()})

    def launch(self, name: str) -> None:
        """bpftrace runs once, since it takes minutes to detach."""
        with tempfile.TemporaryDirectory() as folder:
            self.start_up(name, LAUNCHES[name](Path(folder)), once="bpftrace")

    def run_time(self, name: str, commands: Commands, take: Callable[[list[str]], float]) -> None:
        print_row(name, {tool: min(runs) for tool, runs in self.sample(commands, take).items()})

    def floods(self) -> None:
        """The worst round, since the aim is to lose nothing."""
        for name, commands in volumes.FLOODS.items():
            samples = self.sample(commands, partial(volumes.flood, self.workloads), most_rounds=3)
            worst = {tool: max(runs, key=lambda run: run[1]) for tool, runs in samples.items()}
            for index, figure in enumerate(["thousands a second", "% lost"]):
                print_row(f"{name} flood, {figure}",
                          {tool: run[index] for tool, run in worst.items()})
        print_row("a lone event, ms", {"useq": volumes.lone_event_ms(self.useq)})

    def print_keys(self, count: int) -> None:
        samples = self.sample(volumes.keyed_count(count),
                              partial(volumes.with_keys, self.workloads, count, 1), most_rounds=3)
        print_row(f"printing {count:,} keys, ms",
                  {tool: min(run.ms for run in samples[tool]) for tool in samples})
        print_row("  peak MiB",
                  {tool: max(run.peak_mib for run in samples[tool]) for tool in samples})
        print_row("  most updates lost", {"useq": max((run.lost for run in samples.get("useq", [])),
                                                      default=math.nan)})

    def keys(self) -> None:
        for count in 100_000, 1_000_000:
            self.print_keys(count)
        command = [self.useq, *volumes.keyed("p99((duration)args.offset)", 10_000)[1:]]
        run = volumes.with_keys(self.workloads, 10_000, 200, command)
        print_row("p99 over 10,000 keys, MiB of maps", {"useq": run.maps_mib})
        print_row("  updates lost", {"useq": run.lost})

    def cost_per_event(self, case: EventCase) -> None:
        untraced: list[float] = []

        def traced(command: list[str]) -> float:
            if Path(command[0]).name == "useq":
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

    def language_frames(self, name: str) -> None:
        print(f"\nframes of {name}")
        for what, figure in frames.CASES[name](self.build, self.rounds):
            print_cells(f"  {what}", [f"{figure:.2f}".removesuffix(".00")])

    def allocations(self) -> None:
        print("\nheap")
        for what, figure in heap.figures(self.build, self.rounds):
            print_cells(f"  {what}", [f"{figure:.1f}"])

    def requests(self, name: str) -> None:
        print()
        for what, figure in served.figures(name, self.rounds):
            print_cells(what, [] if math.isnan(figure) else [f"{figure:.2f}".removesuffix(".00")])

    def recording(self, name: str) -> None:
        print(f"\n{name}")
        for what, figure in recorder.CASES[name](self.build, self.rounds):
            print_cells(f"  {what}", [f"{figure:.2f}"])

    def growth_with_size(self, cases: list[growth.Case]) -> None:
        print()
        print_cells("", ["CPU ms", "at 10 times", "peak MiB", "at 10 times"])
        for name, figures in growth.figures(self.build, cases):
            print(name)
            print_cells("", [f"{figure:.0f}" for figure in figures])

    def server_under_why(self, asks_about_machine: bool) -> None:
        print()
        print_cells("", ["median", "mean", "its error"])
        for name, figures in server.figures(self.useq, self.rounds, asks_about_machine).items():
            print_cells(name, [f"{figure:.1f}" for figure in figures])


def print_cells(name: str, cells: list[str]) -> None:
    print(name.ljust(38) + "".join(cell.rjust(14) for cell in cells), flush=True)


def print_row(name: str, figures: Figures) -> None:
    values = [f"{figures[tool]:.{0 if figures[tool] >= 10 else 2}f}" if tool in figures else "-"
              for tool in TOOLS]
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
        benchmark.start_up("start-up", START_UP)
    for name in filter(is_chosen, LAUNCHES):
        benchmark.launch(name)
    for case in EVENT_CASES:
        if is_chosen(case.name):
            benchmark.cost_per_event(case)
    if is_chosen("disk"):
        benchmark.run_time("disk, BPF ns a request", run_times.FOR_DISK, run_times.per_request)
    if is_chosen("offcpu"):
        benchmark.run_time("offcpu, BPF ns a switch", run_times.FOR_OFFCPU,
                           partial(run_times.per_switch, benchmark.workloads))
        for part, program in run_times.OFFCPU_PARTS.items():
            benchmark.run_time(f"  {part}", {"useq": ["useq", "-e", program, "-p"]},
                               partial(run_times.per_switch, benchmark.workloads))
    if is_chosen("flood"):
        benchmark.floods()
    if is_chosen("keys"):
        benchmark.keys()
    if is_chosen("waiting"):
        print_row("waiting, % of a CPU", {"useq": volumes.idle_percent(benchmark.useq)})
    if is_chosen("stacks"):
        benchmark.whole_stacks()
    for name in frames.CASES:
        if is_chosen(f"frames of {name}"):
            benchmark.language_frames(name)
    if is_chosen("heap"):
        benchmark.allocations()
    for name in filter(is_chosen, served.CASES):
        benchmark.requests(name)
    for name in filter(is_chosen, recorder.CASES):
        benchmark.recording(name)
    if is_chosen("growth"):
        benchmark.growth_with_size(growth.CASES)
    if "in-guest" in options.words:
        benchmark.growth_with_size(growth.GUEST_CASES)
    # With no target it looks into every process, so that is done only on request.
    if is_chosen("why") or "why-machine" in options.words:
        benchmark.server_under_why("why-machine" in options.words)
    for program, reason in benchmark.failures.items():
        print(f"{program} failed: {reason}", file=sys.stderr)
    return 1 if "useq" in benchmark.failures else 0


if __name__ == "__main__":
    sys.exit(main())

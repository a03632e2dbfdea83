"""Tracing a program that says "ready", and starts its work at a line of input."""

import signal
from collections import Counter
from collections.abc import Sequence

from harness.output import Output
from harness.process import Process, start

Stack = tuple[str, ...]


def trace_running(program: str, command: Sequence[object],
                  *flags: object) -> tuple[Output, Output]:
    """useq's output and the command's. It has exited before useq prints."""
    with Process(command) as target:
        target.wait_for("ready")
        with start(program, "-p", target.pid, *flags) as tracer:
            theirs = target.finish(stdin="\n")
            return tracer.finish(), theirs


def finish_unwatched(tracer: Process, target: Process) -> tuple[Output, Output]:
    """useq is stopped until the target has gone, so it has only what its probes sent."""
    tracer.popen.send_signal(signal.SIGSTOP)
    theirs = target.finish(stdin="\n")
    return tracer.stop(signal.SIGCONT), theirs


def weights(output: Output) -> Counter[Stack]:
    return Counter({tuple(row["stack"]): row["count()"] for row in output.rows if row["stack"]})


def share(stacks: Counter[Stack], chosen: Sequence[Stack]) -> float:
    return sum(stacks[stack] for stack in chosen) / stacks.total()

"""What a case is, and how an answer to it is marked."""

import contextlib
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Union

from harness.process import Process
from harness.setups.servers import Server
from why.cases.stage import Stage
from why.cases.truths import Truth, family

CAUSES = """oom-kill disk-errors limit-reached memory-pressure cpu-throttling listen-overflow
    packet-loss process-churn slow-sync small-io disk-saturation cpu-saturation lock-contention
    hot-thread dependency-wait pool-exhausted deadlock interpreter-lock gc-pause slow-dns
    slow-statement database-lock back-pressure stopped delayed-ack retry-storm busy-polling
    memory-leak descriptor-leak thread-leak stall""".split()

RIGHT = "right"
ONE_OF_TWO = "one fault of two"
OTHER_CAUSE = "right culprit, another cause"
WRONG_CULPRIT = "wrong culprit"
MISSED = "missed"
FALSE_ALARM = "false alarm"

Finding = Mapping[str, Any]
# A server or a process stands for its descendants too.
Suspect = Union[Server, Process, int, Callable[[], set[int]]]


def pid_of(subject: Union[Server, Process, int]) -> int:
    if isinstance(subject, Server):
        return subject.process.pid
    return subject if isinstance(subject, int) else subject.pid


class Blame:
    """One fault: the causes that name it, each with the processes that may be its culprit."""

    def __init__(self, causes: str, *suspects: Suspect) -> None:
        self._answers: list[tuple[list[str], Sequence[Suspect], set[int]]] = []
        self.otherwise(causes, *suspects)

    def otherwise(self, causes: str, *suspects: Suspect) -> "Blame":
        assert set(causes.split()) <= set(CAUSES), causes
        self._answers.append((causes.split(), suspects, set()))
        return self

    def look(self) -> None:
        """Notes the culprits that there are now. Call it before and after a run."""
        for _, suspects, pids in self._answers:
            for suspect in suspects:
                if callable(suspect):
                    pids |= suspect()
                else:
                    pids |= {suspect} if isinstance(suspect, int) else family(pid_of(suspect))

    @property
    def answers(self) -> list[tuple[list[str], set[int]]]:
        return [(causes, pids) for causes, _, pids in self._answers]

    def has_culprit(self, finding: Finding) -> bool:
        return any(finding.get("pid") in pids for _, _, pids in self._answers)

    def accepts(self, finding: Finding) -> bool:
        return any(finding["cause"] in causes and finding.get("pid") in pids
                   for causes, _, pids in self._answers)

    def __str__(self) -> str:
        return "; or ".join(f"{' or '.join(causes)} in {','.join(map(str, sorted(pids)))}"
                            for causes, _, pids in self._answers)


@dataclass
class Scene:
    """A case that is running."""
    target: Sequence[Union[Server, Process, int]]
    faults: Sequence[Blame]  # the costliest first, and none if it is healthy
    truths: Sequence[Truth]
    words: Sequence[str] = ()  # a good answer has at least one

    @property
    def pids(self) -> str:
        """For -p."""
        return ",".join(str(pid_of(subject)) for subject in self.target)

    def look(self) -> None:
        for fault in self.faults:
            fault.look()

    def mark(self, findings: Sequence[Finding]) -> str:
        """The findings are in order of rank."""
        findings = [finding for finding in findings if finding["cause"] != "none"]
        if not self.faults:
            return FALSE_ALARM if findings else RIGHT
        if not findings:
            return MISSED
        if any(fault.accepts(findings[0]) for fault in self.faults):
            has_all = all(any(map(fault.accepts, findings)) for fault in self.faults)
            return RIGHT if has_all else ONE_OF_TWO
        is_close = any(fault.has_culprit(findings[0]) for fault in self.faults)
        return OTHER_CAUSE if is_close else WRONG_CULPRIT


@dataclass
class Case:
    """As a decorator, it makes a case of a function whose docstring tells the story."""
    build: Callable[[Stage], Scene]
    needs_guest: bool = False

    @property
    def name(self) -> str:
        return self.build.__name__.replace("_", "-")

    @property
    def story(self) -> str:
        return " ".join((inspect.getdoc(self.build) or "").split())

    @property
    def is_held_out(self) -> bool:
        return ".held_out" in self.build.__module__

    @property
    def is_healthy(self) -> bool:
        return self.build.__module__.endswith("healthy")

    @contextlib.contextmanager
    def start(self) -> Iterator[Scene]:
        with Stage() as stage:
            scene = self.build(stage)
            assert self.is_healthy != bool(scene.faults) and scene.truths
            scene.look()
            yield scene


def guest_case(build: Callable[[Stage], Scene]) -> Case:
    return Case(build, needs_guest=True)

"""`useq why` puts each cause first and names its culprit.

With USEQ_WHY_ROUNDS=N or FIRST:END, each fault is instead tried in that many rounds, with and
without a busy bystander, and a table of the scores is printed. Even rounds ask about the machine,
and odd ones about the victim.
"""

import os
import time
from collections.abc import Iterator

import pytest

from harness.output import Json
from harness.places import USEQ
from why.faults import CASES, VARIANTS, Case, try_case

pytestmark = pytest.mark.guest("6.1")

ROUNDS = os.environ.get("USEQ_WHY_ROUNDS")
DURATION = "4s"


def mistakes_in(finding: Json, cause: str, culprits: set[int],
                details: dict[str, str]) -> Iterator[str]:
    if finding["cause"] != cause:
        yield f"the cause is {finding['cause']}"
    if finding["pid"] not in (culprits or {None}):
        yield f"the culprit is {finding['comm']} ({finding['pid']})"
    for name, value in details.items():
        if finding["culprit"].get(name) != value:
            yield f"the {name} is {finding['culprit'].get(name)}"
    if not any(evidence["readings"] and evidence["query"] for evidence in finding["evidence"]):
        yield "no evidence has figures and a query"


def attempt(case: Case, has_target: bool, has_bystander: bool) -> list[str]:
    """What was wrong with the first finding."""
    trial = try_case(case, has_target, has_bystander, USEQ, DURATION)
    mistakes = list(mistakes_in(trial.findings[0], case.cause, trial.culprits, trial.details))
    if mistakes:
        for finding in trial.findings:
            print(finding["cause"], finding["summary"], *finding["notes"], sep="\n  ")
            for point in finding["evidence"] + finding["ruled_out"]:
                print(" ", point.get("cause", "+"), point["text"])
    return mistakes


def ways_to_ask(case: Case, number: int) -> Iterator[tuple[bool, bool]]:
    """A busy process is the one thing to say of a machine that is otherwise idle."""
    has_target = number % 2 == 1 and case.name != "idle-machine"
    yield has_target, False
    if case.name != "idle-machine":
        yield has_target or case.cause == "none", True


if not ROUNDS:
    @pytest.mark.parametrize("case", [case for case in CASES if not case.is_traced_on_host],
                             ids=lambda case: case.name)
    def test_the_cause_comes_first_with_its_culprit(case: Case) -> None:
        assert not attempt(case, case.has_target, case.has_bystander)
else:
    @pytest.mark.parametrize("case", CASES + VARIANTS, ids=lambda case: case.name)
    def test_nine_runs_in_ten(case: Case, capsys: pytest.CaptureFixture[str]) -> None:
        scores: dict[bool, list[bool]] = {False: [], True: []}
        start = time.monotonic()
        for number in range(*map(int, str(ROUNDS).split(":"))):
            for has_target, has_bystander in ways_to_ask(case, number):
                mistakes = attempt(case, has_target, has_bystander)
                scores[has_bystander].append(not mistakes)
                if mistakes:
                    # A miss is worth seeing even where nine others pass.
                    findings = capsys.readouterr().out
                    with capsys.disabled():
                        print(f"\nround {number}, bystander {has_bystander}:", *mistakes, findings)
        alone, beside = (f"{sum(score)} of {len(score)}" for score in scores.values())
        with capsys.disabled():
            print(f"\n{case.name:18} {case.cause:16} alone {alone:9} beside a busy process "
                  f"{beside:9} {time.monotonic() - start:4.0f} s ", end="")
        assert all(10 * sum(score) >= 9 * len(score) for score in scores.values())

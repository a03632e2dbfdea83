"""The marking of answers, and that a case leaves nothing running."""

import os
from pathlib import Path

import pytest

from harness import Process
from why.cases import all_cases, model
from why.cases.model import Blame, Scene
from why.cases.processes import slow_end_of_pipeline
from why.cases.truths import family, stat_of

LOCK, LEAK, NONE = ("database-lock", 10), ("memory-leak", 20), ("none", None)


@pytest.mark.unprivileged
@pytest.mark.parametrize("faults, answer, mark", [
    (0, [], model.RIGHT),
    (0, [NONE], model.RIGHT),
    (0, [LOCK], model.FALSE_ALARM),
    (1, [NONE], model.MISSED),
    (1, [LOCK, LEAK], model.RIGHT),
    (1, [("stall", 11)], model.RIGHT),
    (1, [("stall", 10)], model.OTHER_CAUSE),
    (1, [("database-lock", None)], model.WRONG_CULPRIT),
    (1, [LEAK, LOCK], model.WRONG_CULPRIT),
    (2, [LEAK, LOCK], model.RIGHT),
    (2, [LOCK], model.ONE_OF_TWO),
])
def test_an_answer_is_marked(faults, answer, mark):
    blames = [Blame(*LOCK).otherwise("stall", lambda: {11}), Blame(*LEAK)]
    scene = Scene([1], blames[:faults], [])
    scene.look()
    assert scene.mark([{"cause": cause, "pid": pid} for cause, pid in answer]) == mark


@pytest.mark.unprivileged
def test_each_case_has_its_own_name_and_a_story():
    cases = all_cases()
    assert len({case.name for case in cases if case.story}) == len(cases) >= 52


def is_running(pid):
    try:
        return stat_of(pid)[0] not in "ZX"
    except OSError:
        return False


@pytest.mark.unprivileged
def test_a_case_ends_its_processes_after_an_error():
    others = family(os.getpid())
    with pytest.raises(KeyError), slow_end_of_pipeline.start() as scene:
        assert Path(f"/proc/{scene.pids}/comm").read_text() == "seq\n"
        started = family(os.getpid()) - others
        raise KeyError
    with Process(["cat"]) as waiter:
        waiter.wait_until(lambda: not any(map(is_running, started)))
    assert len(started) == 5

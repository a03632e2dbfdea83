"""Every generated program loads, and prints what the evaluator computes.

USEQ_SEEDS=FIRST:END tries other seeds, and as many as there is time for.
"""

import os

import pytest
from generated.generator import Generator
from generated.statements import evaluate
from harness import GUEST, run
from harness.blocks import lines

# Each kernel gets seeds of its own, so that the three together try more programs.
USUAL_SEEDS = {None: "0:50", "6.1": "50:54", "6.12": "54:57"}
SEEDS = range(*map(int, os.environ.get("USEQ_SEEDS", USUAL_SEEDS[GUEST]).split(":")))


@pytest.mark.everywhere
@pytest.mark.parametrize("seed", SEEDS)
def test_random_program(seed, tmp_path):
    program = Generator(seed).program()
    printed, rows = evaluate(program)
    printed = [line for line in printed if line]
    script = tmp_path / "random.useq"
    script.write_text(f"begin {program}\nbegin {{ exit(); }}\n")
    print(script.read_text())

    actual = lines(run("-q", "--no-warnings", script).stdout)

    assert actual[:len(printed)] == printed
    assert sorted(actual[len(printed):]) == rows

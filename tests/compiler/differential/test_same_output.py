"""useq prints what Debian's bpftrace prints. The differences that it intends are script tests."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from differential import peer
from differential.cases import CASES
from harness import run
from harness.blocks import lines

# bpftrace spends most of a short run waiting for the kernel.
PEERS_AT_ONCE = 4


@pytest.fixture(scope="module")
def answers(request):
    """bpftrace works ahead through the selected cases while useq runs them."""
    selected = [item.callspec.params["case"] for item in request.session.items
                if "answers" in getattr(item, "fixturenames", ())]
    pool = ThreadPoolExecutor(PEERS_AT_ONCE)
    yield {case: pool.submit(peer.answer, case) for case in selected}
    pool.shutdown(cancel_futures=True)


def comparable(case, stdout):
    """Blank lines, spaces that end a line, and JSON's spacing differ among bpftrace's versions."""
    return list(map(json.loads if case.output_format == "json" else str.rstrip, lines(stdout)))


@pytest.mark.unprivileged
def test_there_are_enough_programs():
    assert len({case.program for case in CASES}) >= 200


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_same_output(case, answers, tmp_path):
    case.furnish(tmp_path)
    output = run(*case.arguments, cwd=tmp_path)
    assert comparable(case, output.stdout) == comparable(case, answers[case].result())

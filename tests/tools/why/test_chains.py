"""`useq why` on a few of the services in cases/. Snapshots check the rank, and the others.

This machine may be short of CPUs, which would be a true finding, so none of these asks for rank.
"""

import shlex

import pytest

from harness import run, spawn
from harness.places import USEQ
from why.cases import databases, dependencies, designed, processes, runtimes


def ask(scene, tmp_path, *flags):
    """The finding that the case accepts, and the text."""
    text = run("why", "-p", scene.pids, "--save", tmp_path / "why.json", *flags).stdout
    scene.look()
    findings = run("report", "-f", "json", tmp_path / "why.json").of_type("finding")
    return next(finding for finding in findings if scene.faults[0].accepts(finding)), text


def test_a_row_lock_is_found_two_services_away(tmp_path, network):
    with databases.row_lock.start() as scene:
        finding, text = ask(scene, tmp_path)
        for point in finding["evidence"]:
            assert not spawn([USEQ, *shlex.split(point["query"])[1:], "--emit", "core"]).diagnostics
    chain = finding["chain"]
    assert finding["cause"] == "database-lock"
    assert [link["comm"] for link in chain] == ["nginx", "python3", "postgres", "postgres"]
    assert (chain[0]["on"], chain[2]["on"], chain[-1]["pid"]) == ("tcp", "lock", finding["pid"])
    assert 1 >= chain[0]["share"] >= chain[-1]["share"] > 0
    assert "nginx ─ tcp 127.0.0.1:" in text
    assert "nginx ─ tcp" in run("report", "-f", "html", tmp_path / "why.json").stdout
    assert "nginx - tcp" in run("report", "-f", "csv", tmp_path / "why.json").stdout
    [merged] = [
        found for found in run("merge", "-f", "json", tmp_path / "why.json").of_type("finding")
        if found["cause"] == "database-lock"
    ]
    assert merged["chain"] == chain


def test_a_deadlock_from_before_the_run_has_its_cycle(tmp_path):
    with processes.file_lock_deadlock.start() as scene:
        finding, _ = ask(scene, tmp_path, "-d", "1s")
    waits = [point["text"] for point in finding["evidence"] if " for TID " in point["text"]]
    assert {text.split()[-1]
            for text in waits} == {str(pid)
                                   for _, pids in scene.faults[0].answers for pid in pids}
    assert all("move_funds" in text for text in waits)


def test_a_pipeline_is_followed_to_its_slow_end(tmp_path):
    with processes.slow_end_of_pipeline.start() as scene:
        finding, _ = ask(scene, tmp_path, "-d", "5s")
    assert finding["chain"][0]["on"] == "pipe"


@pytest.mark.slow
@pytest.mark.parametrize("case", [
    runtimes.go_mutex, dependencies.header_then_body, designed.pipe_deadlock,
    designed.stopped_now_and_then
], ids=lambda case: case.name)
def test_a_fault_that_takes_a_probe_of_its_own(case, tmp_path, network):
    with case.start() as scene:
        assert ask(scene, tmp_path)[0]["chain"]

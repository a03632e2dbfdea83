"""The syscall source, against strace and the workload's own clock."""

import errno

import pytest
from harness import query, spawn, workload


def counted_by_strace(command, summary):
    spawn(["strace", "-c", "-U", "name,calls,errors", "-o", summary, *command])
    lines = [line.split() for line in summary.read_text().splitlines()[2:-2]]
    return {name: (int(calls), int(errors[0]) if errors else 0) for name, calls, *errors in lines}


@pytest.mark.everywhere
def test_counts_match_strace(tmp_path):
    command = workload("calls", 100)
    expected = counted_by_strace(command, tmp_path / "summary")
    output = query("syscall: count(), count(error != 0) as failed by name", command=command)
    found = {row["name"]: (row["count()"], row["failed"]) for row in output.rows}

    assert expected["chdir"] == (300, 200)
    # The command starts inside execve, so that call may count as its own or not.
    assert found.pop("execve", (1, 0)) == expected.pop("execve")
    assert found == expected
    assert not output.lost


@pytest.mark.everywhere
def test_latency_is_what_the_caller_waited():
    output = query('syscall: count(), sum(latency), min(latency) by pid, comm '
                   'where name == "nanosleep"', command=workload("nap", 10, 20))

    assert (output.row["pid"], output.row["comm"]) == (output.report["pid"], "nap")
    assert output.row["count()"] == 10
    assert output.row["min(latency)"] >= 20_000_000
    assert output.row["sum(latency)"] <= output.report["total"]


def test_errors_have_names_and_results_have_signs():
    output = query('syscall: count() by error, ret where name == "chdir"',
                   command=workload("calls", 7))
    assert {(row["error"], row["ret"]): row["count()"] for row in output.rows} == {
        (None, 0): 7, ("ENOENT", -errno.ENOENT): 7, ("ENOTDIR", -errno.ENOTDIR): 7}


def test_a_child_does_not_finish_the_fork_that_its_parent_began():
    output = query('syscall: count() where name == "clone"', command=workload("family", 1))
    assert output.row == {"count()": 2}


def test_trace_with_no_arguments_shows_the_main_fields():
    output = query('syscall: trace() where name == "lseek"', command=workload("seek", 1, 2))
    assert [event["name"] for event in output.events] == ["lseek", "lseek"]
    assert all(event["latency"] > 0 for event in output.events)

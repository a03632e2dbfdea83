"""The syscall source, against strace and the workload's own clock."""

import errno

import pytest
from harness import query, spawn, workload
from harness.output import tables
from harness.places import IS_ARM64

OPEN = "openat" if IS_ARM64 else "open"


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
    # It makes two threads and two processes, by whichever call its C library prefers.
    output = query('syscall: count() where name == "clone" || name == "clone3"',
                   command=workload("family", 1))
    assert output.row == {"count()": 4}


def test_trace_with_no_arguments_shows_the_main_fields():
    output = query('syscall: trace() where name == "lseek"', command=workload("seek", 1, 2))
    assert [event["name"] for event in output.events] == ["lseek", "lseek"]
    assert all(event["latency"] > 0 for event in output.events)


@pytest.mark.everywhere
def test_calls_that_seccomp_answers_are_counted_with_their_errors():
    output = query("syscall: count() as n by name, error\n"
                   "fs.open: count() as n by path, error where error == EACCES\n"
                   'fs: count() as n by error where op == "sync"',
                   command=workload("interrupted", "refuse"))
    calls, opens, syncs = tables(output)
    assert {row["name"]: row["error"] for row in calls if row["n"] == 100} == {
        "mkdirat": "EPERM", OPEN: "EACCES", "fsync": "EIO", "chdir": None, "unlinkat": "ENOSYS",
        "rt_sigreturn": None}
    assert [row["n"] for row in calls if row["name"] == "clone"] == [1]
    assert opens == [{"path": "/refused", "error": "EACCES", "n": 100}]
    assert syncs == [{"error": "EIO", "n": 100}]


@pytest.mark.everywhere
def test_a_call_that_a_signal_interrupts_is_one_call(tmp_path):
    measures = "count() as n, sum(latency) as t by comm"
    output = query(f'syscall: {measures}, error where comm != "interrupted" && (name == "{OPEN}"'
                   ' || name == "futex" || name == "restart_syscall" || error == EINTR)\n'
                   f'fs.open: {measures}, error where comm != "interrupted" && flags == 0\n'
                   f'lock: {measures} where comm != "interrupted"',
                   command=workload("interrupted", "interrupt"), cwd=tmp_path)
    calls, opens, locks = tables(output)
    own = {report["name"]: report for report in output.reports}
    errors = {"left": "EINTR", "killed": "EINTR",
              **{name: errno.errorcode.get(report["error"]) for name, report in own.items()}}

    assert [name for name, error in errors.items() if not error] == [
        "restarted", "stopped", "stopped futex"]
    assert sorted((row["comm"], row["error"]) for row in calls) == sorted(errors.items())
    assert sorted((row["comm"], row["error"]) for row in opens) == sorted(
        (name, error) for name, error in errors.items() if "futex" not in name)
    assert {row["comm"] for row in locks} == {"stopped futex", "failed futex"}
    for row in calls + opens + locks:
        name = row["comm"]
        assert row["n"] == 1
        assert row["t"] >= (50e6 if errors[name] else 100e6)
        assert name not in own or row["t"] <= own[name]["took"]

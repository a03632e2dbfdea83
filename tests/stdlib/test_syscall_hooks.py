"""Queries that name a few system calls, on kernels where useq hooks only those."""

import errno

import pytest
from harness import query, run, workload

pytestmark = pytest.mark.guest("6.12")

# That is where a kernel says that it does not preempt itself.
WITH_DEBUGFS = ["unshare", "--mount", "sh", "-c",
                'mount -t debugfs none /sys/kernel/debug && exec "$@"', "sh"]


def named(*names):
    return "(" + " || ".join(f'name == "{name}"' for name in names) + ")"


def hooked(program, command, **options):
    output = query(program, "-v", command=command, under=WITH_DEBUGFS, **options)
    assert "fexit:" in output.stderr and "sys_exit" not in output.stderr
    assert not output.lost
    return output


@pytest.mark.guest("6.1", "6.12")
def test_calls_of_32_and_64_bits_are_counted_once():
    output = hooked(f"syscall: count() by name, error where {named('getppid', 'chdir')}",
                    workload("calls", 50, 32))
    assert {(row["name"], row["error"]): row["count()"] for row in output.rows} == {
        ("getppid", None): 200, ("chdir", None): 50, ("chdir", "ENOENT"): 50,
        ("chdir", "ENOTDIR"): 50}


def test_calls_that_seccomp_answers_are_counted():
    output = hooked("syscall: count() by name, error where "
                    + named("fsync", "chdir", "unlinkat"), workload("interrupted", "refuse"))
    assert {(row["name"], row["error"]): row["count()"] for row in output.rows} == {
        ("fsync", "EIO"): 100, ("chdir", None): 100, ("unlinkat", "ENOSYS"): 100}


def test_a_call_that_a_signal_interrupts_is_one_call(tmp_path):
    output = hooked('syscall: count() as n, sum(latency) as t by comm, error '
                    f'where comm != "interrupted" && {named("open", "futex")}',
                    workload("interrupted", "interrupt"), cwd=tmp_path)
    own = {report["name"]: report for report in output.reports}
    errors = {"left": "EINTR", "killed": "EINTR",
              **{name: errno.errorcode.get(report["error"]) for name, report in own.items()}}
    assert sorted((row["comm"], row["error"]) for row in output.rows) == sorted(errors.items())
    for row in output.rows:
        assert row["n"] == 1
        assert row["t"] >= (50e6 if errors[row["comm"]] else 100e6)
        assert row["comm"] not in own or row["t"] <= own[row["comm"]]["took"]


@pytest.mark.parametrize("program", [
    'syscall: count() where name == "fsync" || error != 0',
    'syscall: count() where name == "fsync"; syscall { @ = count(); }'])
def test_a_program_that_may_want_any_call_keeps_the_tracepoints(program):
    code = run("--emit", "core", "-e", program, under=WITH_DEBUGFS).stdout
    assert "sys_enter" in code and "fentry" not in code

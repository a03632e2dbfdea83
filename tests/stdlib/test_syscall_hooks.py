"""Queries of `fs`, or of a few system calls, on kernels where useq hooks only those calls."""

import errno
import os

import pytest
from harness import Process, query, run, start, workload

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


def test_fs_sees_each_call_on_a_file(tmp_path):
    output = hooked("fs: count() as n, sum(bytes) as moved by file, op, error",
                    workload("files", tmp_path))
    report = output.report
    assert {(os.path.basename(row["file"]), row["op"], row["error"]): (row["n"], row["moved"])
            for row in output.rows if row["file"].endswith(("/data", "/copy"))} == {
        ("data", "write", None): (5, report["written"]),
        ("data", "read", None): (8, report["read"] + report["copied"]),
        ("data", "sync", None): (3, 0),
        ("copy", "write", None): (3, report["copied"]),
        ("copy", "read", "EBADF"): (1, 0)}


@pytest.mark.parametrize("command, errors", [
    (("async_files", "sync"), {None: 2}),
    (("async_files", "aio"), {None: 1}),
    (("interrupted", "refuse"), {"EIO": 100})], ids=["mapping", "aio", "seccomp"])
def test_fs_hooks_only_the_syncs_for_a_query_of_syncs(command, errors, tmp_path):
    program = 'fs: count() by error where op == "sync"'
    output = hooked(program, workload(*command), cwd=tmp_path)
    assert output.column("error", "count()") == errors
    assert "sys_read" not in output.stderr


# A read of the kernel's log is one of the few on a regular file that a signal can interrupt.
RESTARTED_READ = """
import os, signal, time
log, reads = os.open("/proc/kmsg", os.O_RDONLY), 1
signal.signal(signal.SIGUSR1, lambda *_: None)
signal.siginterrupt(signal.SIGUSR1, False)
if not os.fork():
    for _ in range(20):
        time.sleep(0.05)
        os.kill(os.getppid(), signal.SIGUSR1)
    open("/dev/kmsg", "w").write(f"last line for {os.getppid()}\\n")
    raise SystemExit
while b"last line for %d" % os.getpid() not in os.read(log, 1 << 20):
    reads += 1
os.wait()
open("reads", "w").write(str(reads))
"""


def test_a_read_that_is_restarted_is_one_event(tmp_path):
    output = hooked('fs: count() by error where op == "read" && file == "/proc/kmsg"',
                    ["/usr/bin/python3", "-BSc", RESTARTED_READ], cwd=tmp_path)
    assert output.column("error", "count()") == {None: int((tmp_path / "reads").read_text())}


def test_fs_needs_no_tracepoint_of_system_calls_for_threads_that_are_running_already():
    code = run("--emit", "core", "-e", "fs: hist(latency)", under=WITH_DEBUGFS).stdout
    assert "fentry" in code and ":sys_enter" not in code and ":sys_exit" not in code


def test_reads_that_hang_are_seen_whether_they_began_before_the_trace_or_in_it(tmp_path):
    with Process(workload("hangs", tmp_path)) as hangs:
        hangs.wait_until(lambda: "old" in hangs.stdout and hangs.is_asleep())
        with start('fs: max(latency) by comm where op == "read" && unfinished', "-p", hangs.pid,
                   under=WITH_DEBUGFS) as tracer:
            os.write(hangs.popen.stdin.fileno(), b"x")
            hangs.wait_until(lambda: "new" in hangs.stdout and hangs.is_asleep())
            output = tracer.stop()
    assert {row["comm"] for row in output.rows} == {
        "old read", "old read32", "new read", "new read32"}


@pytest.mark.parametrize("program", [
    "fs: count(); syscall: count()",
    'syscall: count() where name == "fsync" || error != 0',
    'syscall: count() where name == "fsync"; syscall { @ = count(); }'])
def test_a_program_that_may_want_any_call_keeps_the_tracepoints(program):
    code = run("--emit", "core", "-e", program, under=WITH_DEBUGFS).stdout
    assert "sys_enter" in code and "fentry" not in code


@pytest.mark.guest("6.1")
def test_a_call_whose_function_does_not_know_its_registers_is_counted(tmp_path):
    """In Debian's 5.10, the file that has msync only declares `struct pt_regs`."""
    output = query('syscall: count() where name == "msync"', under=WITH_DEBUGFS,
                   command=workload("async_files", "sync"), cwd=tmp_path)
    assert output.row == {"count()": 1}

"""Work that is still waiting when the trace ends. A hung disk is in test_disk_faults.py."""

import contextlib
import errno
import os
import socket
import time

import pytest
from harness import Process, query, start, workload
from harness.output import tables
from harness.places import WORKLOADS

PAUSE = 300_000_000
WAYS = ("read", "read32", "open", "futex32", "futex2")


@pytest.mark.everywhere
def test_hung_threads_reach_the_maximum_whether_they_hung_before_the_trace_or_in_it(tmp_path):
    program = ("fs: max(latency) as t, count() as n by comm, op, file, stack\n"
               "syscall: max(latency) as t by comm, name where unfinished\n"
               "offcpu: count() by comm, syscall where partial\n"
               "fs.open: max(latency) as t by comm, path where unfinished\n"
               "lock: max(latency) as t by comm, kind, partial\n"
               f"call:{WORKLOADS}/hangs:in_*: max(latency) as t, count() as n by comm, func")
    with Process(workload("hangs", tmp_path)) as hangs:
        hangs.wait_until(lambda: "old" in hangs.stdout and hangs.is_asleep())
        with start(program, "-p", hangs.pid) as tracer:
            before = time.monotonic_ns()
            os.write(hangs.popen.stdin.fileno(), b"x")
            hangs.wait_until(lambda: "new" in hangs.stdout and hangs.is_asleep())
            time.sleep(PAUSE / 1e9)
            output = tracer.stop()
            after = time.monotonic_ns()
    files, calls, blocked, opens, locks, functions = (
        {row["comm"]: row for row in rows if row["comm"] != "hangs"} for rows in tables(output))

    def both(*ways):
        return {f"{age} {way}" for age in ("old", "new") for way in ways}

    assert files.keys() == both("read", "read32")
    assert calls.keys() == both(*WAYS)
    assert {name: row["path"] for name, row in opens.items()} == {
        "old open": None, "new open": "fifo"}
    assert locks.keys() == both("futex32", "futex2")
    assert {name: (row["func"], row["n"]) for name, row in functions.items()} == {
        f"new {way}": (f"in_{way}", 0) for way in WAYS}
    for name, row in files.items():
        assert (row["op"], row["file"], row["n"]) == ("read", f"{tmp_path.resolve()}/data", 0)
        assert {"hang", f"in_{name.split()[1]}"} <= set(row["stack"])
    assert [calls[f"old {way}"]["name"] for way in WAYS[:4]] == [
        "pread64", "read", "openat", "futex"]
    assert all(blocked[name]["syscall"] == row["name"] for name, row in calls.items())
    assert {(row["kind"], row["partial"]) for row in locks.values()} == {("mutex", True)}
    for rows in files, calls, opens, locks, functions:
        for name, row in rows.items():
            if name.startswith("old"):
                assert row["t"] == pytest.approx(output.results[0]["seconds"] * 1e9, rel=0.01)
            else:
                assert PAUSE <= row["t"] <= after - before


@pytest.mark.usefixtures("network")
def test_connects_and_requests_that_get_no_answer():
    program = ("tcp.connect: max(latency) as t, count() as n by lport, pid\n"
               "tcp.reply: max(latency) as t, count() as n by lport, role, pid")
    with contextlib.ExitStack() as stack:
        keep = stack.enter_context
        full, mute = (keep(socket.create_server(("127.0.0.1", 0), backlog=room)) for room in (0, 9))
        keep(socket.create_connection(full.getsockname()))

        def begin_connect():
            client = keep(socket.socket())
            client.setblocking(False)
            assert client.connect_ex(full.getsockname()) == errno.EINPROGRESS
            return client.getsockname()[1]

        old = begin_connect()
        pairs = [(keep(socket.create_connection(mute.getsockname())), keep(mute.accept()[0]))
                 for _ in range(4)]
        hung, impatient, deserted, answered = (client.getsockname()[1] for client, _ in pairs)
        tracer = keep(start(program, "-p", os.getpid()))
        before = time.monotonic_ns()
        new = begin_connect()
        for client, server in pairs:
            client.send(b"?")
            server.recv(1)
        # From here on this server waits too, but it is only idle.
        pairs[3][1].send(b"!")
        time.sleep(PAUSE / 1e9)
        pairs[1][0].close()
        pairs[2][1].close()
        pairs[2][0].recv(1)
        closed = time.monotonic_ns()
        time.sleep(PAUSE / 1e9)
        output = tracer.stop()
        after = time.monotonic_ns()
    connects, replies = ({row["lport"]: row for row in rows} for rows in tables(output))

    assert {port: row["n"] for port, row in connects.items()} == {old: 0, new: 0}
    assert 2 * PAUSE <= connects[new]["t"] <= min(after - before, connects[old]["t"])
    assert {port: row["n"] for port, row in replies.items()} == {
        hung: 0, impatient: 0, deserted: 0, answered: 1}
    assert 2 * PAUSE <= replies[hung]["t"] <= after - before
    for port in impatient, deserted:
        assert PAUSE <= replies[port]["t"] <= closed - before
    assert {row["pid"] for row in output.rows} == {os.getpid()}


def test_a_call_that_its_thread_never_leaves_is_counted_as_lost(own_libc):
    output = query("call:libc:exit: count(), max(latency)", command=["true"], env=own_libc)
    assert output.row == {"count()": 0, "max(latency)": None}
    assert output.lost == {"unpaired": 1}

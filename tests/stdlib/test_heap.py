"""Allocations, against the programs' own accounts and their allocators' statistics."""

import os
import re
import shutil
import socket
from collections import Counter
from pathlib import Path

import pytest
from harness import Process, query, run, spawn, start, workload
from harness.output import tables
from harness.places import CHECKOUT, WORKLOADS
from harness.process import copy_libraries

SOURCES = CHECKOUT / "tests/workloads"
FAIL, UNKNOWN = 2, 3
LIVE = "heap: sum(bytes) as b by stack where live"
ALL_AND_LIVE = f"heap: count() as n, sum(bytes) as b by stack\n{LIVE}"
NO_LEAK = "check heap: sum(bytes) < 1TiB where live"

slow = pytest.mark.slow


@pytest.fixture(scope="module")
def libraries(tmp_path_factory):
    """The environment for private copies of libc, libstdc++ and jemalloc."""
    folder = tmp_path_factory.mktemp("libraries")
    [jemalloc] = Path("/usr/lib").glob("*/libjemalloc.so.2")
    return copy_libraries(shutil.copy(jemalloc, folder), folder)


def leaks(allocator, *arguments):
    if allocator == "preloaded":
        return ["env", "LD_PRELOAD=libjemalloc.so.2", *workload("leaks", *arguments)]
    return workload("leaks" if allocator == "glibc" else f"leaks-{allocator}", *arguments)


def by_site(rows, column):
    """Adds up by the function of the workload that allocated."""
    totals = Counter()
    for row in rows:
        for frame in row["stack"]:
            if site := re.match(r"(by|in|before|after)_\w+", frame):
                totals[site[0]] += row[column]
                break
    return dict(totals)


def accounts(reports, column):
    return {report["site"]: report[column] for report in reports if report.get(column)}


def assert_agrees(output, reports):
    everything, live = tables(output)
    assert len(accounts(reports, "live")) > 1
    assert by_site(everything, "n") == accounts(reports, "count")
    assert by_site(everything, "b") == accounts(reports, "bytes")
    assert by_site(live, "b") == accounts(reports, "live")
    # Nothing else is large, as what the allocator maps for itself would be.
    assert sum(row["b"] for row in live) - sum(accounts(reports, "live").values()) < 128 << 10
    assert "did not see" not in output.messages and "counted only" not in output.messages


@pytest.mark.parametrize("allocator", [
    pytest.param("static", marks=pytest.mark.everywhere),
    "glibc", "musl", "jemalloc"])
def test_each_allocation_counts_once_and_what_is_left_of_a_mapping_is_live(allocator, libraries):
    output = query(ALL_AND_LIVE, command=leaks(allocator, "everything"), env=libraries)
    assert_agrees(output, output.reports)
    assert ("by_xallocx" in accounts(output.reports, "live")) == (allocator == "jemalloc")


@pytest.mark.parametrize("wrapper", [[], ["env", "LD_PRELOAD=libjemalloc.so.2"]],
                         ids=["glibc", "jemalloc"])
def test_new_and_delete(wrapper, libraries):
    output = query(ALL_AND_LIVE, command=[*wrapper, *workload("leaks_cxx")], env=libraries)
    assert_agrees(output, output.reports)


def test_threads_free_each_others_blocks_and_cut_one_mapping(libraries):
    output = query(ALL_AND_LIVE, command=leaks("glibc", "threads", 1500), env=libraries)
    assert_agrees(output, output.reports)


@pytest.mark.parametrize("allocator, header", [("static", 16), ("jemalloc", 0)])
def test_the_allocators_own_statistics_agree(allocator, header, libraries):
    output = query('heap: count() as n, sum(bytes) as b where live && stack.leaf == "by_realloc"',
                   command=leaks(allocator, "statistics", 900), env=libraries)
    assert output.row["n"] == 300
    assert output.row["b"] + header * 300 == output.reports[0]["allocator"]


def traced_between_pauses(program, process):
    process.wait_for("ready")
    with start(program, "-p", process.pid) as tracer:
        process.say("\n")
        process.wait_for("done")
        return tracer.stop()


def test_older_blocks_are_left_out_and_a_running_process_has_live_ones(libraries):
    with Process(leaks("preloaded", "outlast"), env=libraries) as process:
        output = traced_between_pauses(ALL_AND_LIVE, process)
        assert_agrees(output, process.finish().reports)


@pytest.mark.slow
@pytest.mark.guest("6.12")
def test_a_cgroup_with_two_allocators():
    group = Path("/sys/fs/cgroup/heap")
    group.mkdir()
    with Process(leaks("static", "outlast")) as one, Process(leaks("musl", "outlast")) as other:
        for process in one, other:
            process.wait_for("ready")
            (group / "cgroup.procs").write_text(str(process.pid))
        with start("heap: sum(bytes) as b by pid where live", "--cgroup", group) as tracer:
            for process in one, other:
                process.say("\n")
                process.wait_for("done")
            output = tracer.stop()
        assert output.column("pid", "b") == {
            process.pid: sum(accounts(process.finish().reports, "live").values())
            for process in (one, other)}
    group.rmdir()


@pytest.mark.everywhere(slow=True)
def test_an_exit_frees_nothing_and_an_exec_everything():
    output = query("heap: sum(bytes) as b by stack.leaf as site, live, pid",
                   command=leaks("static", "family", *leaks("static", "many", 10)))
    rows = {row["site"]: row for row in tables(output)[0]}
    assert {site: (rows[site]["b"], rows[site]["live"])
            for site in ("in_parent", "in_child", "before_exec", "by_malloc")} == {
        "in_parent": (1000, True), "in_child": (2000, True), "before_exec": (2000, False),
        "by_malloc": (160, True)}
    assert rows["in_parent"]["pid"] != rows["in_child"]["pid"] != rows["by_malloc"]["pid"]


def test_the_blocks_of_a_process_that_exits_are_reported_once_without_waiting_for_the_end():
    with start("heap: trace(bytes, live, age) where bytes == 2000B || bytes == 1000B", "-c",
               " ".join(leaks("static", "linger", *leaks("static", "many", 0)))) as tracer:
        tracer.wait_until(lambda: tracer.stdout.count('"live"') >= 2)
        output = tracer.finish()
    *children, parent = output.events
    assert sorted((event["bytes"], event["live"]) for event in children) == [
        (2000, False), (2000, True)]
    assert (parent["bytes"], parent["live"]) == (1000, True)
    assert all(0 < event["age"] < parent["age"] for event in children)


def test_an_allocation_is_in_the_window_in_which_it_was_made_unless_its_end_is_asked_for():
    with Process(leaks("static", "outlast")) as process:
        process.wait_for("ready")
        with start("heap: sum(bytes) as made every 50ms\n"
                   "heap: sum(bytes) as kept where live every 50ms", "-p", process.pid) as tracer:
            process.say("\n")
            process.wait_for("done")
            windows = tracer.stdout.count('"made"')
            tracer.wait_until(lambda: tracer.stdout.count('"made"') > windows + 8)
            output = tracer.stop()
        reports = process.finish().reports
    made, kept = ([row[name] for row in output.rows if name in row] for name in ("made", "kept"))
    assert sum(made) == sum(accounts(reports, "bytes").values()) and made[-1] == 0
    assert sum(kept) == kept[-1] == sum(accounts(reports, "live").values())
    assert output.messages.count("all that outlast the run are in the last") == 1


def test_a_query_that_does_not_ask_what_became_of_a_block_probes_no_free():
    def core(program):
        return run("--emit", "core", "-e", program, command=leaks("static", "many", 0)).stdout

    assert "@blocks" in core("heap: count() where live") and "free" in core("heap: max(age)")
    assert not re.search("@blocks|@mappings|free", core("heap: sum(bytes) by stack"))


def test_a_check_fails_on_a_leak():
    output = query("\n".join(f"check heap: sum(bytes) {test} 1600B where live {window}"
                             for window in ("", "every 1h") for test in ("<", "<=")),
                   command=leaks("musl-static", "many", 100), status=FAIL)
    assert [check["status"] for check in output.of_type("check")] == ["fail", "pass"] * 2


def test_what_does_not_fit_is_a_loss():
    output = query(f"heap: count() as n where live\n{NO_LEAK}", status=UNKNOWN,
                   command=leaks("musl-static", "pages", 65536 + 100))
    assert (output.row["n"], output.lost) == (65536, {"keys": 100})


def test_a_program_that_does_nothing_but_allocate_draws_a_warning():
    command = " ".join(leaks("static", "pairs", 1 << 40))
    with start("heap: count() where live", "-c", command) as tracer:
        tracer.wait_until(lambda: re.search(r"warning: probes take .* is heap:", tracer.stderr))
        assert "note: `heap` slows each allocation" in tracer.stop().stderr


@pytest.mark.unprivileged
@pytest.mark.parametrize("flags", [[], ["-a", "-p", os.getpid()]])
def test_it_needs_a_target(flags):
    [error] = run("--emit", "core", "-e", "heap: count()", *flags, status=1).errors
    assert "`heap` needs a target" in error.text


def test_a_stripped_static_program_shows_only_its_mappings():
    output = query(f"heap: sum(bytes) as b where live\n{NO_LEAK}", status=UNKNOWN,
                   command=leaks("stripped", "mappings"))
    assert "found no malloc" in output.messages
    assert output.row["b"] == sum(accounts(output.reports, "live").values())


def test_a_program_that_starts_later_with_another_allocator_is_named(tmp_path, libraries):
    script = tmp_path / "launch"
    script.write_text(f"#!/bin/sh\n{' '.join(leaks('musl-static', 'many', 10))}\n")
    script.chmod(0o755)
    output = query(NO_LEAK, command=[str(script)], env=libraries, status=UNKNOWN)
    assert "an allocator that useq had not found" in output.messages


# ---- Other languages, and real software


def live_in(output, function):
    return sum(row["b"] for row in output.rows
               if any(frame.startswith(function) for frame in row["stack"]))


@pytest.mark.parametrize("size, setting", [
    (5000, {}), pytest.param(100, {"PYTHONMALLOC": "malloc"}, marks=slow)])
def test_a_leak_in_python(size, setting, tmp_path):
    python = shutil.copy("/usr/bin/python3", tmp_path)
    environment = {**copy_libraries(python, tmp_path), "PYTHONHOME": "/usr", **setting}
    with Process([python, "-S", SOURCES / "python/leaks.py", size], env=environment) as process:
        output = traced_between_pauses(f"{LIVE} && bytes > {size}B && bytes < {size + 64}B",
                                       process)
        kept = int(process.stdout.split()[-1])
    assert (live_in(output, "remember ("), live_in(output, "forget (")) == (kept, 0)
    assert ("PYTHONMALLOC=malloc" in output.messages) == (not setting)


@slow
def test_direct_buffers_in_java(libraries, tmp_path):
    spawn(["javac", "-J-XX:TieredStopAtLevel=1", "-d", tmp_path, SOURCES / "heap/Buffers.java"])
    with Process(["java", "-Xint", "-cp", tmp_path, "Buffers"], env=libraries) as process:
        output = traced_between_pauses(f"{LIVE} && bytes == 40000B", process)
    assert live_in(output, "Buffers.remember") == 100 * 40000
    assert "does not see Java's objects" in output.messages


def test_calls_of_malloc_from_go(libraries):
    output = query(f"{LIVE}\n{NO_LEAK}", status=UNKNOWN, stdin="\n",
                   command=[str(WORKLOADS / "shop-cgo-pie"), "leaks"], env=libraries)
    assert live_in(output, "main.leaksInC") == 100 * 3000
    assert "does not see Go's objects" in output.messages


@slow
def test_redis_keeps_what_its_own_statistics_say(tmp_path):
    # Debian's redis-server is a link to this program.
    server = shutil.copy("/usr/bin/redis-check-rdb", tmp_path / "redis-server")
    path = tmp_path / "socket"
    with socket.socket(socket.AF_UNIX) as client, Process(
            [server, "--port", 0, "--unixsocket", path, "--save", ""], cwd=tmp_path,
            env=copy_libraries(server, tmp_path)) as redis:
        redis.wait_until(lambda: "ready to accept" in redis.stdout.lower())
        client.connect(str(path))
        replies = client.makefile("rb")

        def ask(command):
            words = command.split()
            client.sendall("".join([f"*{len(words)}\r\n",
                                    *(f"${len(word)}\r\n{word}\r\n" for word in words)]).encode())
            reply = replies.readline()
            return replies.read(int(reply[1:]) + 2) if reply.startswith(b"$") else reply

        def used_memory():
            return int(re.search(rb"used_memory:(\d+)", ask("INFO memory"))[1])

        # With its header, a value fills a size class. A command allocates when it is first used.
        value = "x" * (8192 - 6)
        ask(f"SET first {value}"), ask("DEL first"), used_memory()
        with start(LIVE, "-p", redis.pid) as tracer:
            before = used_memory()
            for key in range(600):
                ask(f"SET key{key} {value}")
            for key in range(0, 600, 3):
                ask(f"DEL key{key}")
            grown = used_memory() - before
            output = tracer.stop()
    assert not output.lost
    assert grown > 400 * 8192
    # Redis counts the rounding of small blocks, and frees some that are older than the trace.
    assert sum(row["b"] for row in output.rows) == pytest.approx(grown, rel=0.03)
    assert output.rows[0]["b"] == 400 * 8192 and "readQueryFromClient" in output.rows[0]["stack"]

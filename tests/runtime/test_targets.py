"""Whom -c, -p, --cgroup and -a let a query see."""

import contextlib
import os
from pathlib import Path

import pytest
from harness import USEQ, Process, query, run, spawn, start, workload
from harness.inputs.samples import SEEK

# Values that no other run of these tests is using.
OURS, THEIRS = 2 * os.getpid(), 2 * os.getpid() + 1

BY_RELATIVE = f"{SEEK}: count() by args.whence as relative"
EVERY_RELATIVE = {relative: relative for relative in range(1, 6)}


@contextlib.contextmanager
def family(value):
    with Process(workload("family", value)) as process:
        process.wait_for("ready")
        yield process


@pytest.mark.everywhere
def test_a_command_and_its_descendants_are_seen_and_nobody_else():
    with Process(workload("flood", 120_000)):
        output = query(BY_RELATIVE, command=workload("family", OURS))
    assert output.column("relative", "count()") == EVERY_RELATIVE


@pytest.mark.everywhere
def test_a_process_is_followed_into_threads_and_new_children_until_it_ends():
    with family(OURS) as target, family(THEIRS) as stranger:
        with start(BY_RELATIVE, "-p", target.pid) as tracer:
            stranger.finish()
            target.finish()
            assert tracer.finish().column("relative", "count()") == EVERY_RELATIVE


def test_a_target_confines_a_source_too():
    with family(OURS) as target, family(THEIRS) as stranger:
        with start('syscall: count() where name == "lseek"', "-p", target.pid) as tracer:
            stranger.finish()
            target.finish()
            assert tracer.finish().row == {"count()": 15}


def test_all_sees_beyond_the_target():
    program = (f"{SEEK}: count() by args.offset as value "
               f"where args.offset == {OURS} || args.offset == {THEIRS}")
    with family(OURS) as target, family(THEIRS) as stranger:
        with start(program, "-a", "-p", target.pid) as tracer:
            stranger.finish()
            target.finish()
            assert tracer.finish().column("value", "count()") == {OURS: 15, THEIRS: 15}


def test_a_running_target_outlives_useq():
    with family(OURS) as target:
        query(BY_RELATIVE, "-p", target.pid, "-d", "10ms")
        assert target.finish().stdout == "ready\n"


@pytest.mark.guest
def test_a_cgroup_covers_its_subtree():
    top = Path("/sys/fs/cgroup/watched")
    (top / "inner").mkdir(parents=True)
    with family(OURS) as member, family(THEIRS) as stranger:
        (top / "inner" / "cgroup.procs").write_text(str(member.pid))
        (top / "other").mkdir()
        program = (f'{BY_RELATIVE}\nsyscall: count(), count(in_cgroup("{top}")) as below, '
                   f'count(in_cgroup("{top}/inner")) as inside, '
                   f'count(in_cgroup("{top}/other")) as beside by cgroup where name == "lseek"')
        with start(program, "--cgroup", top) as tracer:
            stranger.finish()
            member.finish()
            *relatives, by_cgroup = tracer.stop().rows

    assert {row["relative"]: row["count()"] for row in relatives} == EVERY_RELATIVE
    assert by_cgroup["cgroup"].endswith("/watched/inner")
    assert [by_cgroup[name] for name in ("count()", "below", "inside", "beside")] == [15, 15, 15, 0]


def test_the_command_shares_standard_output_only_with_text():
    command = ["echo", "from-the-command"]
    assert "from-the-command\n" in run("-e", BY_RELATIVE, command=command).stdout
    as_json = query(BY_RELATIVE, command=command)
    assert [record["type"] for record in as_json.records] == ["run", "result", "end"]
    assert "from-the-command\n" in as_json.stderr


def test_a_failing_command_is_no_error_without_checks():
    assert query(f"{SEEK}: count()", command=["false"]).row == {"count()": 0}


@pytest.mark.parametrize("flag, missing", [
    ("-c", "/no/such/command"), ("-p", "4194303"), ("--cgroup", "/no/such/cgroup"),
    ("--container", "no-such-name"), ("--pod", "no/such-name"), ("--unit", "no-such-name")])
def test_a_missing_target_is_named(flag, missing):
    output = run("-e", BY_RELATIVE, flag, missing, status=1)
    assert missing in output.stderr
    assert output.stdout == ""


@pytest.mark.everywhere
def test_descendants_that_are_older_than_the_run_are_seen():
    # The shells stay, so the workload is a grandchild.
    script = f"sh -c '{workload('family', OURS)[0]} {OURS}; true'; true"
    with Process(["sh", "-c", script]) as shell, family(THEIRS) as stranger:
        shell.wait_for("ready")
        with start(f"{BY_RELATIVE} where args.fd == 987", "-p", shell.pid) as tracer:
            stranger.finish()
            shell.finish()
            assert tracer.finish().column("relative", "count()") == EVERY_RELATIVE


def test_useq_is_no_target_when_the_target_started_it():
    script = f"{USEQ} -f json -d 100ms -p $$ -e 'syscall: count() by comm'; true"
    assert "useq" not in [row["comm"] for row in spawn(["sh", "-c", script]).rows]


def test_a_command_s_life_starts_when_it_is_let_run():
    output = query("process.exit: trace(duration)", command=["sleep", "0.2"])
    assert 200_000_000 <= output.events[0]["duration"] <= output.records[-1]["seconds"] * 1e9


@pytest.mark.parametrize("flags", ["-p {},{}", "-p {} -p {}"])
def test_several_processes_are_seen_until_the_last_has_ended(flags):
    with family(OURS) as first, family(OURS) as second, family(THEIRS) as stranger:
        with start(BY_RELATIVE, *flags.format(first.pid, second.pid).split()) as tracer:
            for process in first, stranger, second:
                process.finish()
            assert tracer.finish().column("relative", "count()") == {
                relative: 2 * count for relative, count in EVERY_RELATIVE.items()}


def test_a_command_bounds_a_run_with_other_targets():
    with family(OURS) as server, family(THEIRS) as stranger:
        script = f"read line; {workload('family', OURS)[0]} {OURS}"
        with start(BY_RELATIVE, "-p", server.pid, "-c", f"sh -c '{script}'") as tracer:
            server.finish()
            stranger.finish()
            assert tracer.finish().column("relative", "count()") == {
                relative: 2 * count for relative, count in EVERY_RELATIVE.items()}

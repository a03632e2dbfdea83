"""Uprobes under -c, -p and --cgroup: in the whole target, and in nobody else."""

import contextlib
import os
import re
import shutil
import signal
from pathlib import Path

import pytest
from harness import GUEST, Process, query, spawn, start, workload
from harness.places import BREAKPOINT
from harness.process import NOBODY

pytestmark = pytest.mark.everywhere


@pytest.fixture
def program(tmp_path):
    return shutil.copy(*workload("relatives"), tmp_path)


@contextlib.contextmanager
def waiting(*command):
    with Process(command) as process:
        process.wait_for("ready")
        yield process


def has_breakpoint(pid, program):
    [offset] = re.findall(r"(\w+) T mark\n", spawn(["nm", program]).stdout)
    base = int(Path(f"/proc/{pid}/maps").read_text().partition("-")[0], 16)
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        return os.pread(memory.fileno(), len(BREAKPOINT), base + int(offset, 16)) == BREAKPOINT


# These kernels can take a process's uprobes away as a relative exits, and that must be said.
SWAPS_EVENTS = GUEST in ("5.10", "6.1")


def assert_counted(output, calls):
    if SWAPS_EVENTS and output.lost:
        assert output.lost.keys() == {"probes"} and 0 < output.row["count()"] <= calls
    else:
        assert output.row == {"count()": calls} and not output.lost


def definitions_of(pid):
    script = "mount -t tracefs none /mnt && cat /mnt/uprobe_events"
    return re.findall(f"useq_{pid}_.*", spawn(["unshare", "--mount", "sh", "-c", script]).stdout)


@pytest.mark.parametrize("text", ["call:{}:mark: count()", "uprobe:{}:mark: count()",
                                  "uprobe:{}:mark {{ @ = count(); }}"])
def test_another_process_of_the_same_program_has_no_breakpoint(text, program):
    with waiting(program, "plain") as target, waiting(program, "plain") as earlier:
        with start(text.format(program), "-p", target.pid), waiting(program, "plain") as later:
            assert has_breakpoint(target.pid, program)
            assert not any(has_breakpoint(other.pid, program) for other in (earlier, later))


def test_nor_has_it_beside_several_processes(program):
    with waiting(program, "plain") as first, waiting(program, "plain") as second:
        with waiting(program, "plain") as stranger:
            pids = f"{first.pid},{second.pid}"
            with start(f"call:{program}:mark: count()", "-p", pids) as tracer:
                assert not has_breakpoint(stranger.pid, program)
                for process in stranger, first, second:
                    process.finish()
                assert tracer.finish().row == {"count()": 20}


@pytest.mark.slow
def test_none_is_left_after_a_target_of_very_many_processes(program):
    """useq detaches from those in another way."""
    count = 520
    script = f"exec 3<&0; for _ in $(seq {count}); do {program} plain <&3 & done; wait"
    with Process(["sh", "-c", script]) as target, waiting(program, "plain") as stranger:
        target.wait_for("ready\n" * count)
        workers = Path(f"/proc/{target.pid}/task/{target.pid}/children").read_text().split()
        with start(f"call:{program}:mark: count()", "-p", target.pid) as tracer:
            assert all(has_breakpoint(pid, program) for pid in (workers[0], workers[-1]))
            assert not has_breakpoint(stranger.pid, program)
            assert tracer.stop(signal.SIGINT).row == {"count()": 0}
        assert not any(has_breakpoint(pid, program)
                       for pid in (workers[0], workers[-1], stranger.pid))
        assert len(target.finish().reports) == count


def test_nor_has_it_beside_a_command(program):
    with start(f"call:{program}:mark: count()", "-c", f"{program} plain") as tracer:
        with waiting(program, "plain") as stranger:
            assert not has_breakpoint(stranger.pid, program)
        assert tracer.finish().row == {"count()": 10}


@pytest.mark.parametrize("mode", ["forks", "relay"])
def test_a_command_s_new_tasks_are_probed_from_their_first_instruction(mode, program):
    output = query(f"uprobe:{program}:mark: count()",
                   command=["sh", "-c", f"{program} {mode}; true"])
    assert_counted(output, output.reports[0]["calls"])


@pytest.mark.parametrize("mode", ["forks", "relay", "headless"])
def test_so_are_a_running_process_s(mode, program):
    with waiting(program, mode) as target:
        with start(f"uprobe:{program}:mark: count()", "-p", target.pid) as tracer:
            calls = target.finish().reports[0]["calls"]
            output = tracer.finish()
    assert_counted(output, calls)


@pytest.mark.parametrize("mode", ["forks", "relay"])
def test_even_while_useq_is_stopped(mode, program):
    with waiting(program, mode) as target:
        with start(f"uprobe:{program}:mark: count()", "-p", target.pid) as tracer:
            tracer.popen.send_signal(signal.SIGSTOP)
            calls = target.finish().reports[0]["calls"]
            assert_counted(tracer.stop(signal.SIGCONT), calls)


@pytest.mark.parametrize("mode", ["relay", "headless"])
def test_a_block_sees_a_process_whose_first_thread_exits(mode, program):
    with waiting(program, mode) as target:
        with start("uprobe:relatives:mark { @calls = count(); }", "-p", target.pid,
                   "-f", "text") as tracer:
            calls = target.finish().reports[0]["calls"]
            output = tracer.finish()
    # Every call comes after the first thread's exit.
    [counted] = map(int, re.findall(r"@calls: (\d+)\n", output.stdout))
    if SWAPS_EVENTS and "ran before its uprobes were set" in output.stderr:
        assert 0 < counted <= calls
    else:
        assert counted == calls


def test_a_worker_that_was_forked_before_the_run_is_probed(program):
    with waiting("sh", "-c", f"{program} plain; true") as shell:
        with start(f"call:{program}:mark: count()", "-p", shell.pid) as tracer:
            shell.finish()
            assert tracer.finish().row == {"count()": 10}


def test_a_killed_useq_leaves_no_breakpoint_and_no_definition(program):
    with waiting(program, "plain") as target:
        with start(f"call:{program}:mark: count()", "-p", target.pid) as tracer:
            # A reading can skip lines while another useq removes its own.
            tracer.wait_until(lambda: definitions_of(tracer.pid))
            os.killpg(tracer.pid, signal.SIGKILL)
            tracer.popen.wait()
        assert not has_breakpoint(target.pid, program)
        target.wait_until(lambda: not definitions_of(tracer.pid))
        assert target.finish().reports == [{"calls": 10}]


@pytest.mark.guest
def test_a_cgroup_s_members_are_probed_from_when_they_join_and_nobody_else(program):
    group = Path("/sys/fs/cgroup/probed")
    group.mkdir()
    with waiting(program, "plain") as member, waiting(program, "plain") as joiner:
        (group / "cgroup.procs").write_text(str(member.pid))
        with start(f"uprobe:{program}:mark: count()", "--cgroup", group) as tracer:
            assert not has_breakpoint(joiner.pid, program)
            (group / "cgroup.procs").write_text(str(joiner.pid))
            joiner.wait_until(lambda: has_breakpoint(joiner.pid, program))
            calls = sum(process.finish().reports[0]["calls"] for process in (member, joiner))
            output = tracer.stop()
    assert output.row == {"count()": calls}
    # useq cannot know that the one that joined made no call before it was probed.
    assert output.lost == {"probes": 1}


@pytest.mark.guest
def test_a_set_user_id_program_is_probed_again(program, tmp_path):
    Path(program).chmod(0o4755)
    for folder in tmp_path, *tmp_path.parents[:-2]:
        folder.chmod(0o755)
    command = " ".join([*NOBODY, "sh", "-c", f"'{program} plain; true'"])
    with start(f"uprobe:{program}:mark: count()", "-c", command, "-f", "text") as tracer:
        tracer.wait_for("ready")
        pid = int(spawn(["pgrep", "-x", "relatives"]).stdout)
        tracer.wait_until(lambda: has_breakpoint(pid, program))
        assert re.search(r"count\(\)\s+10\n", tracer.finish().stdout)

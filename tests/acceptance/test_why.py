"""`useq why` on a process of the test's own. tests/why/ has a fault for each cause, in a guest.

This machine may be short of CPUs, which would be a true finding, so none of these asks for rank.
"""

import os
import shlex
import shutil
import socket
from pathlib import Path

import pytest

from harness import USEQ, Process, query, run, spawn
from why.faults import script

NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


def started(name, *arguments):
    process = Process(script(name, *arguments))
    process.wait_for("ready")
    return process


def findings_of(process, *flags):
    output = run("why", "-f", "json", "-d", "1s", "-p", process.pid, *flags)
    return {finding["cause"]: finding for finding in output.of_type("finding")}


def test_a_sleeping_process_has_nothing_wrong_and_every_command_runs():
    with Process(["sleep", 600]) as sleeper:
        sleeper.wait_until(
            lambda: "(sleep) S" in Path(f"/proc/{sleeper.pid}/stat").read_text())
        finding = findings_of(sleeper)["none"]
        assert finding["pid"] is None
        assert "clock_nanosleep" in finding["evidence"][-1]["text"]
        assert {"cpu-saturation", "hot-thread", "lock-contention", "slow-sync", "oom-kill"} <= {
            point["cause"] for point in finding["ruled_out"]}
        for command in {point["query"] for point in finding["evidence"] + finding["ruled_out"]}:
            program, *words = shlex.split(command)
            assert program == "useq"
            assert not run(*words, *(["--dry-run"] if "-e" in words else ["-d", "10ms"])).errors


def test_a_lock_is_named_with_its_holder_and_a_saved_run_says_the_same(tmp_path):
    saved = tmp_path / "why.json"
    with started("one-lock") as process:
        shown = run("why", "-d", "2s", "-p", process.pid, "--save", saved).stdout
    assert run("report", saved).stdout.endswith(shown)
    findings = run("report", "-f", "json", saved).of_type("finding")
    [finding] = [found for found in findings if found["cause"] == "lock-contention"]
    assert finding["pid"] == process.pid
    assert finding["stack"][-1] == "sem_post"
    assert max(len(line) for line in shown.splitlines() if "$ " not in line) <= 80


def test_a_server_that_never_answers_is_named():
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    with started("hung-server", port) as server, started("client", port) as client:
        finding = findings_of(client, "-d", "2s")["dependency-wait"]
    assert finding["pid"] == server.pid
    assert finding["culprit"]["peer"] == f"127.0.0.1:{port}"


def test_a_mutex_that_is_never_released_is_no_idle_pool():
    with started("deadlock") as process:
        process.wait_until(lambda: "futex" in Path(f"/proc/{process.pid}/wchan").read_text())
        finding = findings_of(process, "-d", "2s")["lock-contention"]
    assert finding["pid"] == process.pid
    assert "deadlock" in finding["evidence"][-1]["text"]


def test_a_pool_that_has_had_no_work_is_acquitted_without_tracing_its_calls():
    with Process(script("hung-server", 0)) as process:
        process.wait_for("ready")
        process.wait_until(lambda: "futex" in Path(f"/proc/{process.pid}/wchan").read_text())
        findings = findings_of(process)
    [point] = [point for finding in findings.values() for point in finding["ruled_out"]
               if point["cause"] == "lock-contention"]
    assert "offcpu" in point["query"]


def test_the_holder_of_a_file_s_lock_is_named(tmp_path):
    def locking():
        return Process(["flock", "--no-fork", tmp_path / "lock", "sh", "-c", "echo held; read _"])

    with locking() as holder:
        holder.wait_for("held")
        with locking() as waiter:
            waiter.wait_until(lambda: "lock" in Path(f"/proc/{waiter.pid}/wchan").read_text())
            assert findings_of(waiter)["lock-contention"]["pid"] == holder.pid


def test_a_receiver_that_lets_datagrams_overflow_is_named(network):
    with started("deaf-receiver", 7000) as receiver, started("datagrams", 7000):
        finding = findings_of(receiver)["packet-loss"]
    assert (finding["pid"], finding["culprit"]["port"]) == (receiver.pid, "7000")


@pytest.mark.parametrize("name, is_contested", [("one-lock", True), ("idle-pool", False)])
def test_a_semaphore_is_contested_only_when_it_serves_as_a_lock(name, is_contested):
    """Long enough for each of the pool's workers to have had a job, and to wait afresh."""
    with started(name) as process:
        output = query("lock: sum(latency) by contested where !partial", "-d", "2s",
                       "-p", process.pid)
    assert output.rows[0]["contested"] == is_contested


def test_without_privilege_it_says_what_root_would_add():
    with Process([*NOBODY, "sleep", 600]) as sleeper:
        descriptor = os.open(USEQ, os.O_RDONLY)
        output = spawn([*NOBODY, f"/proc/self/fd/{descriptor}", "why", "-f", "json", "-d", "200ms",
                        "-p", sleeper.pid], pass_fds=[descriptor])
        os.close(descriptor)
    finding = output.of_type("finding")[0]
    assert "As root" in finding["notes"][0]
    assert "lock-contention" in finding["notes"][-1]
    assert "lock-contention" not in {point["cause"] for point in finding["ruled_out"]}


def test_ctrl_c_gives_what_is_known():
    with Process(["sleep", 600]) as sleeper, Process(
            [USEQ, "why", "-f", "json", "-d", "1h", "-p", sleeper.pid]) as why:
        why.wait_for('"run"')
        output = why.stop()
    assert output.of_type("finding")[0]["notes"][0].startswith("The run was stopped")
    assert output.records[-1]["type"] == "end"


def test_a_command_s_end_ends_the_run_and_its_name_stays_text(tmp_path):
    program = tmp_path / "it's \033[2J"
    shutil.copy("/bin/true", program)
    output = run("why", "-d", "1h", "-c", shlex.quote(str(program)))
    assert "The target ended" in output.stdout
    assert "\033" not in output.stdout


@pytest.mark.parametrize("words, message", [
    (["postgres"], "takes no arguments"),
    (["-e", "cpu: count()"], "takes no program"),
    (["--dry-run"], "are for programs"),
    (["-c", "no-such-program"], "no-such-program"),
])
def test_a_slip_is_an_error(words, message):
    output = run("why", *words, status=1)
    assert message in output.errors[0].text
    assert not output.stdout

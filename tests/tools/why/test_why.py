"""`useq why` on a process of the test's own. faults.py has a fault for each cause, in a guest.

This machine may be short of CPUs, which would be a true finding, so none of these asks for rank.
"""

import os
import shlex
import shutil
import tempfile
from pathlib import Path

import pytest

from harness import USEQ, Process, query, run, spawn
from harness.inputs.counters import Machine
from harness.inputs.troubles import limited_memory, report_on
from harness.places import CHECKOUT
from harness.process import NOBODY, run_as_nobody
from why.faults import script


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
        for command in {point["query"]
                        for point in finding["evidence"] + finding["ruled_out"]} - {None}:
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
    assert finding["culprit"]["function"].startswith("one_lock.<locals>.work")
    assert [link["on"] for link in finding["chain"]] == ["futex", "timer"]
    assert "- " not in shown.split("ruled out")[1]
    assert "- oom-kill: " in run("report", "-v", saved).stdout
    assert max(len(line) for line in shown.splitlines() if "$ " not in line) <= 80


@pytest.mark.parametrize("name", ["client", "impatient-client"])
def test_a_server_that_never_answers_is_named(name, network):
    with started("hung-server", 7000) as server, started(name, 7000) as client:
        finding = findings_of(client, "-d", "2s")["dependency-wait"]
    assert finding["pid"] == server.pid
    assert finding["culprit"]["peer"] == "127.0.0.1:7000"


def test_a_slow_server_is_named(network):
    with started("slow-server", 7000) as server, started("client", 7000) as client:
        finding = findings_of(client, "-d", "2s")["dependency-wait"]
    assert (finding["pid"], finding["culprit"]["peer"]) == (server.pid, "127.0.0.1:7000")


def test_a_target_that_is_a_child_of_useq_itself_is_examined():
    """As when a shell starts a job, and replaces itself with its last command."""
    with Process(["sh", "-c", '"$@" & echo $!; read _; exec "$0" why -f json -d 1s -p $!', USEQ,
                  *script("deadlock")]) as shell:
        shell.wait_for("ready")
        pid = int(shell.stdout.split()[0])
        shell.wait_until(lambda: "futex" in Path(f"/proc/{pid}/wchan").read_text())
        shell.say("\n")
        shell.wait_for('"type":"end"')
        assert '"cause":"deadlock","rank":1' in shell.stdout


def test_a_server_outside_the_pid_namespace_does_not_join_the_target(network):
    """All outside have the number 0, so it would bring in the whole machine."""
    ask = shlex.join(map(str, script("client", 7000)))
    program = f'{ask} | {{ read _; exec "$0" -f json -p 1 -d 1s -e "$1"; }} & read _'
    with started("slow-server", 7000), Process([
            "unshare", "--pid", "--fork", "--kill-child", "--mount-proc", "sh", "-c", program, USEQ,
            "__dependency: count() by joined"]) as inside:
        inside.wait_for('"type":"end"')
        assert '"rows":[]' in inside.stdout


def test_a_sender_that_polls_something_else_awaits_no_answer(network):
    with started("hung-server", 7000), started("reporter", 7000) as reporter:
        assert "dependency-wait" not in findings_of(reporter, "-d", "2s")


def test_a_mutex_that_is_never_released_is_no_idle_pool():
    with started("deadlock") as process:
        process.wait_until(lambda: "futex" in Path(f"/proc/{process.pid}/wchan").read_text())
        finding = findings_of(process, "-d", "2s")["deadlock"]
    assert finding["pid"] == process.pid
    assert f"for TID {process.pid}" in finding["evidence"][-1]["text"]


def test_a_pool_that_has_had_no_work_is_ruled_out_without_tracing_its_calls():
    with Process(script("hung-server", 0)) as process:
        process.wait_for("ready")
        process.wait_until(lambda: "futex" in Path(f"/proc/{process.pid}/wchan").read_text())
        findings = findings_of(process)
    [point] = [point for finding in findings.values() for point in finding["ruled_out"]
               if point["cause"] == "lock-contention"]
    assert "offcpu" in point["query"]


def test_a_pool_that_waits_for_its_next_job_has_nothing_wrong():
    with started("idle-pool") as process:
        assert set(findings_of(process, "-d", "2s")) <= {"none", "cpu-saturation"}


def locking(file):
    return ["flock", "--no-fork", str(file), "sh", "-c", "echo held; read _"]


def waiting_for_locks():
    """By the kernel's list, which has -1 for the lock of an open file."""
    return [int(line.split()[5]) for line in Path("/proc/locks").read_text().splitlines()
            if "->" in line]


def test_the_holder_of_a_file_s_lock_is_named(tmp_path):
    with Process(locking(tmp_path / "lock")) as holder:
        holder.wait_for("held")
        with Process(locking(tmp_path / "lock")) as waiter:
            waiter.wait_until(lambda: waiter.pid in waiting_for_locks())
            assert findings_of(waiter)["lock-contention"]["pid"] == holder.pid


@pytest.mark.parametrize("busier", "ab")
def test_the_holder_is_that_of_the_lock_that_the_waiter_wants(busier, tmp_path):
    """Two threads wait for one lock, and another process for the other."""
    program = """if True:
        import fcntl, os, sys, threading
        def lock(name):
            fcntl.flock(open(f"{sys.argv[1]}/{name}"), fcntl.LOCK_EX)
        if not os.fork():
            lock("ab".replace(sys.argv[2], ""))
            os._exit(0)
        threading.Thread(target=lock, args=sys.argv[2]).start()
        lock(sys.argv[2])"""
    with Process(locking(tmp_path / "a")) as a, Process(locking(tmp_path / "b")) as b:
        a.wait_for("held")
        b.wait_for("held")
        with Process(["/usr/bin/python3", "-c", program, tmp_path, busier]) as waiter:
            waiter.wait_until(lambda: waiting_for_locks().count(waiter.pid) == 2)
            finding = findings_of(waiter)["lock-contention"]
    assert f"(PID {waiter.pid}) waits" in finding["summary"]
    assert finding["pid"] == {"a": a, "b": b}[busier].pid


def test_a_lock_that_belongs_to_no_process_names_no_holder(tmp_path):
    program = "import fcntl, sys; fcntl.lockf(open(sys.argv[1], 'w'), fcntl.LOCK_EX)"
    with started("record-lock", tmp_path / "lock"), Process(
            ["/usr/bin/python3", "-c", program, tmp_path / "lock"]) as waiter:
        waiter.wait_until(lambda: waiter.pid in waiting_for_locks())
        assert findings_of(waiter)["lock-contention"]["pid"] == waiter.pid


def test_a_receiver_that_lets_datagrams_overflow_is_named(network):
    with started("deaf-receiver", 7000) as receiver, started("datagrams", 7000):
        finding = findings_of(receiver)["packet-loss"]
    assert (finding["pid"], finding["culprit"]["port"]) == (receiver.pid, "7000")


@pytest.mark.parametrize("cause, recovered, failing, load", [
    ("packet-loss", "recovered-receiver", "deaf-receiver", "datagrams"),
    ("listen-overflow", "recovered-acceptor", "slow-acceptor", "crowd")])
def test_drops_from_before_the_run_are_not_held_against_a_socket(cause, recovered, failing, load,
                                                                 network):
    with started(recovered) as innocent, started(failing, 7000) as guilty, started(load, 7000):
        assert cause not in findings_of(innocent)
        assert findings_of(guilty)[cause]["culprit"]["port"] == "7000"


def test_an_overflow_is_held_against_the_server_of_a_client_that_soon_gives_up(network):
    with started("slow-acceptor", 7000) as server, started("hasty-caller", 7000) as client, \
            started("hasty-caller", 7001) as stranger:
        finding = findings_of(client, "-d", "2s")["listen-overflow"]
        assert (finding["pid"], finding["culprit"]["port"]) == (server.pid, "7000")
        assert "listen-overflow" not in findings_of(stranger, "-d", "2s")


def test_each_of_two_listeners_that_overflow_is_named_when_asked_about(network):
    with started("slow-acceptor", 7000) as first, started("crowd", 7000), \
            started("slow-acceptor", 7001) as second, started("crowd", 7001):
        for server in first, second:
            assert findings_of(server, "-d", "2s")["listen-overflow"]["pid"] == server.pid


def replayed(machine):
    """With no privilege, so that nothing of this machine is traced."""
    output = run_as_nobody("why", "-f", "json", "-d", "500ms",
                           env={"USEQ_COUNTERS": str(machine.folder)})
    return {finding["cause"]: finding for finding in output.of_type("finding")}


@pytest.fixture
def machine():
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        yield Machine(Path(folder))


@pytest.mark.parametrize("hits, short", [({}, "the machine"), ({"a": 9}, "/a"),
                                         ({"a": 9, "a/b": 9}, "/a/b")])
def test_a_kill_is_put_down_to_the_limit_that_was_met(hits, short, machine):
    machine.files |= limited_memory("a") | limited_memory("a/b")
    machine.run(oom_kill=1, files=limited_memory("a", hits.get("a", 0), kills=1)
                | limited_memory("a/b", hits.get("a/b", 0), kills=1))
    assert replayed(machine)["oom-kill"]["summary"].startswith(f"{short} ran out of memory")


def test_kills_that_cannot_be_counted_are_not_ruled_out(machine):
    machine.run()
    for counters in machine.folder.glob("*/proc/vmstat"):
        counters.unlink()
    finding = next(iter(replayed(machine).values()))
    assert "oom-kill" not in {point["cause"] for point in finding["ruled_out"]}
    assert "oom-kill" in finding["notes"][-1]


def test_a_file_system_that_has_stopped_is_a_finding(machine):
    report_on("stopped fs", machine)
    assert replayed(machine)["disk-errors"]["culprit"] == {"mount": "/"}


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


@pytest.mark.guest("6.12", slow=True)
def test_the_verifier_takes_the_query_for_waits():
    with Process(["sleep", 600]) as sleeper:
        assert not run("--dry-run", "-p", sleeper.pid, CHECKOUT / "stdlib/why/periods.useq").errors

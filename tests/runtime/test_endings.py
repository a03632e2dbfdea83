"""However a run ends, it leaves nothing behind, and no reader can hold it up."""

import contextlib
import fcntl
import json
import os
import re
import select
import shlex
import shutil
import signal
import struct
import subprocess
import termios
import time
from pathlib import Path

import pytest
from harness import USEQ, Process, spawn, start, workload
from harness.inputs.samples import SEEK
from harness.process import TIMEOUT_SECONDS, descriptors_of, eventually

TICK = 'interval:ms:20 { printf("tick\\n"); }'
STATUSES = {"SIGINT": 0, "SIGTERM": 0, "SIGHUP": 0, "SIGKILL": -9, "closed pipe": 0, "full disk": 1}


def objects_of(pid):
    return {(kind, facts[f"{kind}_id"]) for facts in descriptors_of(pid)
            for kind in ("map", "prog", "link") if f"{kind}_id" in facts}


def exists(kind, number):
    return subprocess.run(["bpftool", kind, "show", "id", number], check=False,
                          capture_output=True).returncode == 0


def living_in_session(session):
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            state, _, _, its_session = stat.read_bytes().rpartition(b")")[2].split()[:4]
            if int(its_session) == session and state != b"Z":
                found.append(stat.parent.name)
    return found


@contextlib.contextmanager
def ended_by(ending, program, *flags):
    """Ends the run after the body, and checks what it left."""
    # Writing past this limit fails as it does on a full disk.
    under = ["prlimit", "--fsize=1000000"]
    with contextlib.ExitStack() as stack:
        pipe = {"stdout": subprocess.PIPE} if ending == "closed pipe" else {}
        tracer = stack.enter_context(
            Process([*under, USEQ, "-e", f"{program} {TICK}", *flags], **pipe))
        if pipe:
            tracer.popen.stdout.readline()
        else:
            tracer.wait_for("tick")
        objects = objects_of(tracer.pid)
        assert {kind for kind, _ in objects} == {"map", "prog", "link"}
        assert exists(*min(objects))
        yield
        if pipe:
            tracer.popen.stdout.close()
        elif ending == "full disk":
            os.truncate(f"/proc/{tracer.pid}/fd/1", 1000000)
        elif ending in STATUSES:
            tracer.popen.send_signal(getattr(signal, ending))
        assert tracer.popen.wait(TIMEOUT_SECONDS) == STATUSES.get(ending, 0)
        eventually(lambda: not living_in_session(tracer.pid))
        for found in objects:
            eventually(lambda: not exists(*found))


def semaphore_of(pid, program):
    [offset] = re.findall(r"(\w+) . app_costly_semaphore", spawn(["nm", program]).stdout)
    base = int(Path(f"/proc/{pid}/maps").read_text().partition("-")[0], 16)
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        return struct.unpack("H", os.pread(memory.fileno(), 2, base + int(offset, 16)))[0]


@contextlib.contextmanager
def guarded(folder):
    """Stopped, so that it stays to be looked at."""
    program = shutil.copy(*workload("guarded"), folder)
    with Process([program, "wait"]) as target:
        target.wait_until(lambda: "nanosleep" in Path(f"/proc/{target.pid}/wchan").read_text())
        target.popen.send_signal(signal.SIGSTOP)
        yield target.pid, program


@pytest.mark.parametrize("ending", STATUSES)
def test_no_object_command_or_raised_semaphore_remains(ending, tmp_path):
    with guarded(tmp_path) as (pid, program):
        with ended_by(ending, f"usdt:{program}:app:costly {{ @ = count(); }}", "-p", pid):
            assert semaphore_of(pid, program) > 0
        eventually(lambda: semaphore_of(pid, program) == 0)
    with ended_by(ending, f"{SEEK}: count();", "-c", "sleep 1000"):
        pass


def test_a_descendant_that_ignores_the_request_to_end_does_not_remain(tmp_path):
    ready = tmp_path / "ready"
    command = ["sh", "-c", f'(trap "" TERM; touch {ready}; exec sleep 1000) & wait']
    with ended_by("SIGTERM", f"{SEEK}: count();", "-c", shlex.join(command)):
        eventually(ready.exists)


def test_a_target_that_is_killed_ends_the_run():
    with Process(["sleep", 1000]) as target:
        with ended_by("the target's end", f"{SEEK}: count();", "-p", target.pid):
            target.popen.kill()


def test_an_attachment_that_fails_halfway_leaves_nothing(tmp_path):
    capacity = 20_000 + os.getpid() % 20_000  # tells this run's map from any other's
    # The last block is attached first, and no kernel samples as fast as the first one asks.
    with guarded(tmp_path) as (pid, program):
        script = (f"let @m = hash({capacity}); profile:hz:900000000 {{ @m[1] = 1; }} "
                  f"usdt:{program}:app:costly {{ @m[2] = 1; }}")
        for target in ["-p", pid], ["-c", shlex.join(["touch", str(tmp_path / "ran")])]:
            with Process([USEQ, "-e", script, *target]) as tracer:
                assert "cannot attach to profile" in tracer.finish(1).errors[0].text
                assert not living_in_session(tracer.pid)
        eventually(lambda: semaphore_of(pid, program) == 0)
    assert not (tmp_path / "ran").exists()
    eventually(lambda: all(found.get("max_entries") != capacity for found in
                           json.loads(spawn(["bpftool", "-j", "map"], status=None).stdout)))


def test_twenty_copies_run_side_by_side():
    group = os.getpid()
    program = f"{SEEK}: count(), sum(args.offset) where args.whence == {group}"
    with contextlib.ExitStack() as stack:
        tracers = [stack.enter_context(start(program)) for _ in range(20)]
        spawn(workload("seek", *(f"{group}:{value}" for value in range(100))))
        for tracer in tracers:
            tracer.popen.send_signal(signal.SIGINT)
        assert [tracer.finish().row for tracer in tracers] == [
            {"count()": 100, "sum(args.offset)": 4950}] * 20


# ---- Readers

KEYS = 4000
LARGE_RESULT = f'begin {{ for ($i : 0..{KEYS}) {{ @[$i, "{"x" * 40}"] = 1; }} }} '


def waiting_bytes(pipe):
    return struct.unpack("i", fcntl.ioctl(pipe, termios.FIONREAD, b"\0" * 4))[0]


def waits_after_the_signal(log):
    """The seconds for which it asked to wait in vain, which a busy machine does not lengthen."""
    after = log.read_text().partition('"\\17\\0\\0\\0')[2]  # as signalfd spells SIGTERM
    assert after
    return sum(int(seconds) + int(rest) / 1e9 for seconds, rest in
               re.findall(r"POLLOUT.*tv_sec=(\d+), tv_nsec=(\d+).*Timeout", after))


@pytest.mark.parametrize("errors", [None, subprocess.STDOUT], ids=["apart", "in the same pipe"])
def test_a_blocked_reader_is_given_up_on_within_a_second(errors, tmp_path):
    log = tmp_path / "calls"
    flood = 'interval:ms:1 { printf("%01000d\\n", 1); }'
    with Process(["strace", "-D", "-o", log, "-e", "trace=ppoll,read", USEQ, "-e",
                  LARGE_RESULT + flood], env={"ASAN_OPTIONS": "detect_leaks=0"},
                 stdout=subprocess.PIPE, **({"stderr": errors} if errors else {})) as tracer:
        tracer.wait_until(lambda: waiting_bytes(tracer.popen.stdout) > 20_000)
        output = tracer.stop(signal.SIGTERM, status=1)
        eventually(lambda: "+++ exited" in log.read_text())
    assert 0 < waits_after_the_signal(log) < 0.9
    assert errors or "nobody was reading" in output.errors[0].text


def test_a_blocked_pipe_for_the_saved_run_is_given_up_on_within_a_second(tmp_path):
    log, saved = tmp_path / "calls", tmp_path / "saved"
    os.mkfifo(saved)
    with open(saved, "r+b", buffering=0) as pipe, Process(
            ["strace", "-D", "-o", log, "-e", "trace=poll,rt_sigpending", USEQ, "--save", saved,
             "-e", LARGE_RESULT], env={"ASAN_OPTIONS": "detect_leaks=0"}) as tracer:
        tracer.wait_until(lambda: waiting_bytes(pipe) > 20_000)
        assert "cannot write to" in tracer.stop(signal.SIGTERM, status=1).errors[0].text
        eventually(lambda: "+++ exited" in log.read_text())
    after = log.read_text().partition("rt_sigpending([TERM]")[2]
    assert after and sum(map(int, re.findall(r"POLLOUT.*, (\d+)\) += 0", after))) < 900


def test_a_terminal_that_takes_nothing_is_given_up_on():
    """As under a stalled ssh. Unlike a pipe, it is ready while it has room for a single byte."""
    master, terminal = os.openpty()
    flood = 'interval:ms:1 { printf("%03000d\\n", 1); }'
    with open(master), open(terminal), Process([USEQ, "-e", LARGE_RESULT + flood], stdout=terminal,
                                               stderr=terminal) as tracer:
        tracer.wait_until(lambda: waiting_bytes(master) > 1000
                          and not select.select([], [terminal], [], 0)[1])
        tracer.stop(signal.SIGTERM, status=1)
        assert os.get_blocking(terminal)


def test_a_pager_gets_everything_after_a_natural_end():
    with Process([USEQ, "-e", LARGE_RESULT], stdout=subprocess.PIPE) as tracer:
        tracer.wait_until(lambda: waiting_bytes(tracer.popen.stdout))
        time.sleep(1.5)
        assert tracer.popen.stdout.read().count(b"@[") == KEYS
        tracer.finish()


def test_a_slow_reader_gets_everything_after_two_signals():
    with Process([USEQ, "-e", LARGE_RESULT + TICK], stdout=subprocess.PIPE, bufsize=0) as tracer:
        text = tracer.popen.stdout.read(1)
        tracer.popen.send_signal(signal.SIGINT)
        tracer.popen.send_signal(signal.SIGTERM)
        while chunk := tracer.popen.stdout.read(4096):
            text += chunk
            time.sleep(0.025)
        tracer.finish()
    assert text.count(b"@[") == KEYS


def slow_to_end(folder, seconds):
    """Says when it is ready, and which signals it had by the time that it ended."""
    script = (f'clean_up() {{ echo $1 >>{folder}/signals; sleep {seconds}; '
              f'touch {folder}/done; exit; }}; trap "clean_up TERM" TERM; trap "clean_up INT" INT; '
              f'touch {folder}/ready; while :; do sleep 0.05; done')
    return shlex.join(["sh", "-c", script])


def test_a_command_has_time_to_end(tmp_path):
    with start(f"{SEEK}: count()", "-c", slow_to_end(tmp_path, 1.5)) as tracer:
        tracer.wait_until((tmp_path / "ready").exists)
        output = tracer.stop()
    assert (tmp_path / "done").exists()
    assert "Waiting for the command" in output.stderr


def test_a_second_interrupt_kills_the_command(tmp_path):
    with start(f"{SEEK}: count()", "-c", slow_to_end(tmp_path, 1000)) as tracer:
        tracer.wait_until((tmp_path / "ready").exists)
        tracer.popen.send_signal(signal.SIGINT)
        tracer.wait_until(lambda: "Waiting for the command" in tracer.stderr)
        assert '"count()"' in tracer.stdout
        tracer.stop()
        eventually(lambda: not living_in_session(tracer.pid))
    assert not (tmp_path / "done").exists()


def test_a_command_that_had_the_terminal_s_interrupt_gets_no_second_signal(tmp_path):
    keyboard, terminal = os.openpty()
    with Process([USEQ, "-e", f"{SEEK}: count()", "-c", slow_to_end(tmp_path, 0.5)], stdin=terminal,
                 preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0)) as tracer:
        tracer.wait_until((tmp_path / "ready").exists)
        os.write(keyboard, b"\x03")
        tracer.finish()
    os.close(keyboard)
    os.close(terminal)
    assert (tmp_path / "signals").read_text() == "INT\n"
    assert (tmp_path / "done").exists()

"""`useq lab`: each lesson's fault is real, its fix works, and it leaves nothing behind."""

import contextlib
import fcntl
import json
import os
import pty
import re
import shlex
import signal
import termios
from pathlib import Path

import pytest
from harness import run
from harness.calls import FUTEX
from harness.lab import (ANSWERS, CGROUPS, PROMPT, Lab, kernel_leftovers, nanoseconds,
                         prepare_guest)
from harness.process import eventually

NEED_ROOT = {"throttled-cgroup", "memory-pressure", "disk-tail", "slow-sync"}
GOAL, NOW = r"Goal: +p\d+ at most ", r"Now: +p\d+ "


def counter(path, name):
    return int(re.search(rf"^{name}:? +(\d+)", Path(path).read_text(), re.M)[1])


def group(service, file):
    return CGROUPS / "useq-lab" / service / file


def disk_counter(field):
    [device] = Path("/sys/block").glob("loop*/loop")
    return int((device.parent / "stat").read_text().split()[field])


def listen_overflows():
    names, values = Path("/proc/net/netstat").read_text().splitlines()[:2]
    return int(values.split()[names.split().index("ListenOverflows")])


def threads(lab, service, file):
    tasks = Path(f"/proc/{lab.services[service].pid}/task")
    return [(task / file).read_text() for task in tasks.iterdir()]


def has_hot_thread(lab):
    times = sorted(int(text.split()[0]) for text in threads(lab, "storefront", "schedstat"))
    return times[-1] > 3 * times[-2]


def awaited_mutexes(lab):
    # A thread that waits for a contended mutex is in futex(), expecting a 2.
    calls = [text.split() for text in threads(lab, "storefront", "syscall")]
    return [call[1] for call in calls if call[0] == FUTEX.strip() and call[3] == "0x2"]


def time_run(lab, service):
    return sum(int(text.split()[0]) for text in threads(lab, service, "schedstat"))


def writes_little(lab):
    path = f"/proc/{lab.services['ledger'].pid}/io"
    return counter(path, "syscw") > 8192 and counter(path, "wchar") < 4096 * counter(path, "syscw")


# What the kernel itself says of each fault. `start` is its counters before the lesson.
KERNEL_AGREES = {
    "cpu-saturation": lambda lab, start: sum(
        ") R " in text for text in threads(lab, "indexer", "stat")) >= 10 * os.cpu_count(),
    "hot-thread": lambda lab, start: has_hot_thread(lab),
    "throttled-cgroup": lambda lab, start: counter(group("catalog", "cpu.stat"),
                                                   "nr_throttled") > 5,
    "memory-pressure": lambda lab, start: counter(group("catalog", "memory.stat"),
                                                  "workingset_refault_file") > 50,
    "disk-tail": lambda lab, start: disk_counter(8) > 32,  # requests in flight
    "small-writes": lambda lab, start: writes_little(lab),
    "slow-sync": lambda lab, start: disk_counter(15) > 100,  # flushes
    "lock-contention": lambda lab, start: len(awaited_mutexes(lab)) >= 4,
    "slow-dependency": lambda lab, start: "sk_wait_data" in threads(lab, "storefront", "stack")[0],
    "listen-overflow": lambda lab, start: listen_overflows() > start["overflows"],
    "process-churn": lambda lab, start: counter("/proc/stat", "processes") > start["forks"] + 70,
    "service-chain": lambda lab, start: time_run(lab, "ledger") > 10 * time_run(lab, "catalog"),
    "rare-stall": lambda lab, start: time_run(lab, "catalog") > 0.3e9,
    "deadlock": lambda lab, start: len(awaited_mutexes(lab)) == 6,
}


@pytest.mark.guest("6.12")
@pytest.mark.parametrize("name", ANSWERS)
def test_a_lesson_from_symptom_to_fix(name):
    cause, culprit = ANSWERS[name]
    start = {"overflows": listen_overflows(), "forks": counter("/proc/stat", "processes")}
    with Lab(name) as lab:
        opening = lab.ready()
        goal = nanoseconds(GOAL, opening)
        assert "Symptom: " in opening and nanoseconds(NOW, opening) > goal
        lab.wait_until(lambda: KERNEL_AGREES[name](lab, start))
        assert group(culprit, "cgroup.procs").read_text().split().count(
            str(lab.services[culprit].pid)) == 1

        bystander = next(service for service in lab.services if service != culprit)
        assert lab.type(f"answer {cause} {bystander}").startswith("Not yet")
        assert lab.type(f"answer packet-loss {culprit}").startswith("Not yet")
        assert "Fix:" not in lab.type("fix")
        assert lab.type(f"answer {cause} {culprit}").startswith("Right")

        fixed = lab.type("fix")
        assert nanoseconds(NOW, fixed) <= nanoseconds(GOAL, fixed) == goal
        assert "the goal is met" in fixed
        assert not lab.finish().stderr
        assert not lab.leftovers()


if os.environ.get("USEQ_LAB_STEPS"):
    @pytest.mark.guest("6.12")
    @pytest.mark.parametrize("name", [*ANSWERS, "mystery"])
    def test_every_step_runs(name):
        with Lab(name) as lab:
            for _ in range(int(re.search(r"step 1 of (\d)", lab.ready())[1])):
                reply = lab.type("step 2")
                assert "Look: " in reply and "command failed" not in reply
                assert "no events" not in reply + lab.stderr
            lab.finish()


@pytest.mark.guest("6.12")
def test_ctrl_c_removes_the_disk_and_the_cgroups():
    with Lab("memory-pressure") as lab:
        lab.wait_until(lambda: group("mailer", "cgroup.procs").exists()
                       and group("mailer", "cgroup.procs").read_text())
        assert len(kernel_leftovers()) == 3
        os.killpg(lab.pid, signal.SIGINT)
        assert "Stopped." in lab.finish().stdout
        assert not kernel_leftovers()


@pytest.mark.guest("6.12")
def test_after_kill_9_the_next_lesson_removes_the_little_that_is_left():
    with Lab("slow-sync") as lab:
        lab.ready()
        os.killpg(lab.pid, signal.SIGKILL)
        eventually(lambda: lab.leftovers() == [CGROUPS / "useq-lab"])
    stale, foreign = CGROUPS / "useq-lab-7" / "ledger", CGROUPS / "useq-lab-notes"
    stale.mkdir(parents=True)
    foreign.mkdir()
    try:
        with Lab("small-writes") as first:
            assert "`--cgroup /useq-lab`" in " ".join(first.ready().split())
            with Lab("slow-dependency") as second:
                second.wait_until((CGROUPS / "useq-lab-2").exists)
                second.stop()
            assert group("ledger", "cgroup.procs").read_text()
            first.finish()
        assert kernel_leftovers() == [foreign]
    finally:
        foreign.rmdir()


@pytest.mark.guest("6.12")
def test_a_controller_that_is_off_is_left_off():
    prepare_guest()
    control = CGROUPS / "cgroup.subtree_control"
    control.write_text("-cpu")
    output = run("lab", "throttled-cgroup", status=1)
    was_left_off = "cpu" not in control.read_text().split()
    control.write_text("+cpu")
    assert f"echo +cpu | sudo tee {control}" in output.stderr and was_left_off


@pytest.mark.unprivileged
def test_the_list_gives_each_lesson_s_privilege():
    text = run("lab").stdout
    listed = dict(re.findall(r"^  ([a-z-]+)  +(root|any user)  ", text, re.M))
    assert listed == {name: "root" if name in NEED_ROOT else "any user"
                      for name in [*ANSWERS, "mystery"]}
    assert max(map(len, text.splitlines())) <= 80
    [sheet] = [line for line in run("lab", "-f", "json").records if line["type"] == "sheet"]
    assert {row["lesson"]: row["needs"] for row in sheet["rows"]} == listed


@pytest.mark.unprivileged
@pytest.mark.parametrize("name", sorted(NEED_ROOT))
def test_a_lesson_refuses_without_its_privilege(name):
    with Lab(name) as lab:
        output = lab.finish(status=1)
    assert f"{name} needs root" in output.stderr and "sudo" in output.stderr
    assert not output.stdout


@pytest.mark.unprivileged
@pytest.mark.parametrize("arguments, words", [
    (["disk-tial"], "did you mean `disk-tail`"), (["zzz"], "`useq lab` lists"),
    (["hot-thread", "disk-tail"], "one lesson"), (["hot-thread", "-p", "1"], "no target")])
def test_a_bad_command_line_is_explained(arguments, words):
    assert words in run("lab", *arguments, status=1).stderr


@pytest.mark.parametrize("name", [*ANSWERS, "mystery"])
def test_the_steps_are_valid_queries(name):
    commands = [shlex.split(line)
                for line in run("lab", name, "--dry-run", status=None).stdout.splitlines()]
    assert commands[0][:2] == ["useq", "use"] and len(commands) >= 3
    program = "\n".join(words[2] for words in commands if words[1] == "-e")
    assert not run("--emit", "core", "-e", program).diagnostics


def test_the_dialogue():
    with Lab("lock-contention", "-d", "1h") as lab:
        assert max(map(len, lab.ready().splitlines())) <= 80
        for name, service in lab.services.items():
            assert Path(f"/proc/{service.pid}/comm").read_text() == name + "\n"
            assert Path(f"/proc/{service.pid}/cmdline").read_text().rstrip("\0") == name
        hints = [lab.type("hint") for _ in range(4)]
        assert len(set(hints)) == 4 and "no more hints" in hints[3]
        assert "dependency-wait" in lab.type("help")
        assert lab.type("mesure") == "Did you mean `measure`?"
        assert "\033" not in lab.type("\033[2J") + lab.stdout
        assert "from 1 to 600" in lab.type("step soon")
        assert re.search(r"useq use -d 1s .*cpu.*Look: .*step 2 of 4", lab.type("step 1"))
        assert re.search(r"sudo useq -e 'wall: .* another terminal.*Look: ", lab.type(""))

        for unclear in ["", "lock-contention", "storefront", "cpu storefront", "gremlins ledger",
                        "lock-contention storefront ledger"]:
            assert lab.type(f"answer {unclear}").startswith("Give one cause"), unclear
        assert "`mutex` does not name" in lab.type("answer mutex storefront")
        assert "to blame for lock-contention?" in lab.type("answer lock")
        assert "type `answer" in lab.type("lock-contention storefront")
        for wrong in ["hot-thread storefront", "lock-contention mailer"]:
            assert lab.type(f"answer {wrong}").startswith("Not yet"), wrong
        for right in ["Lock Contention in the storefront", "storefront, lock_contention",
                      "lock-contension storfront", f"lock {lab.services['storefront'].pid}\r",
                      "contention /useq-lab/storefront"]:
            assert lab.type(f"answer {right}").startswith("Right"), right

        assert "the goal is met" in lab.type("fix")
        assert re.search(r"^useq use .*Before the fix: .*step 2 of 4", lab.type("step 1"))
        assert "Enter starts them again" in [lab.type("") for _ in range(3)][-1]
        assert "the goal is missed" in lab.type("undo")
        assert "Goodbye." in lab.finish(stdin="exit").stdout
        assert not lab.leftovers()


def test_measurements_are_saved_as_checks():
    with Lab("slow-dependency", "-f", "json") as lab:
        output = lab.finish(stdin="reveal\nfix\n")
    before, *_, after = [line for line in map(json.loads, output.stdout.splitlines())
                         if line["type"] == "check"]
    assert (before["status"], after["status"]) == ("fail", "pass")
    # The ledger sleeps for 150 ms, and the catalog for one.
    assert before["value"] > 151_000_000 and after["value"] > 2_000_000
    assert before["limit"] == after["limit"] and "Symptom:" in output.stderr


@contextlib.contextmanager
def opening(*arguments, **options):
    """A lesson whose services have started, which is sooner than its first prompt."""
    with Lab("slow-dependency", *arguments, **options) as lab:
        children = Path(f"/proc/{lab.pid}/task/{lab.pid}/children")
        lab.wait_until(lambda: len(children.read_text().split()) == 5)
        lab.children = list(map(int, children.read_text().split()))
        yield lab


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_ends_the_lesson(number):
    with opening() as lab:
        assert "Stopped." in lab.stop(number).stdout
        assert not lab.leftovers()


def test_the_services_die_with_a_lesson_that_is_killed():
    with opening() as lab:
        lab.popen.kill()
        eventually(lambda: not lab.leftovers())


def test_a_lesson_stops_by_itself():
    with Lab("slow-dependency", "-d", "500ms") as lab:
        assert "Time is up" in lab.finish().stdout


def test_a_lesson_ends_when_a_service_is_killed():
    with opening("-d", "1h") as lab:
        os.kill(lab.children[-1], signal.SIGKILL)
        assert "mailer has ended" in lab.finish(status=1).stderr
        assert not lab.leftovers()


@contextlib.contextmanager
def on_a_terminal():
    """Yields the lesson, the keyboard, and a function that reads the screen up to some text."""
    ours, theirs = pty.openpty()

    def read_until(text):
        screen = b""
        while text.encode() not in screen:
            screen += os.read(ours, 4096)
        return screen

    with opening(stdin=theirs, stdout=theirs,
                 preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0)) as lab:
        os.close(theirs)
        yield lab, ours, read_until


def test_ctrl_c_ends_a_step_and_at_the_prompt_the_lesson():
    with on_a_terminal() as (lab, keyboard, read_until):
        read_until(PROMPT)
        os.write(keyboard, b"step 600\n")
        children = Path(f"/proc/{lab.pid}/task/{lab.pid}/children")
        lab.wait_until(lambda: len(children.read_text().split()) == 6)
        os.write(keyboard, b"\x03")
        screen = read_until(PROMPT)
        assert b"step 2 of 4" in screen and b"command failed" not in screen
        os.write(keyboard, b"\x03")
        read_until("Stopped.")
        lab.finish()
        os.close(keyboard)
        assert not lab.leftovers()


def test_a_lesson_on_a_terminal_ends_when_that_closes():
    with on_a_terminal() as (lab, ours, read_until):
        screen = read_until(PROMPT)
        os.write(ours, b"hint\n")
        screen += read_until("Hint:")
        assert b"\033[1m" in screen and screen.count(b"hint\r\n") == 1
        os.close(ours)
        lab.finish()
        assert not lab.leftovers()

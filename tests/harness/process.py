"""Running useq and workloads, so that none outlives its test and no crash goes unnoticed."""

import contextlib
import json
import os
import re
import select
import shlex
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Optional

from harness.output import Output
from harness.places import GUEST, IS_ARM64, OLD_GUEST, USEQ, USEQ_REPLAY, WORKLOADS

# Only a hang should reach this, even under emulation on a busy machine.
# The old guest runs `useq doctor`, which compiles and loads every source.
TIMEOUT_SECONDS = 600 if IS_ARM64 or GUEST == OLD_GUEST else 120
NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
# Each Process has a session, and with autogroups a task's own nice value counts only within that.
HIGH_PRIORITY = ["sh", "-c", '[ ! -e /proc/self/autogroup ] || echo -20 >/proc/self/autogroup\n'
                 'exec nice -n -20 "$@"', "sh"]

SANITIZER_REPORT = re.compile(r"ERROR: \w+Sanitizer|\.[chly]:\d+:\d+: runtime error: ")

# An interval fires only while every probe is live, which the status line does not promise.
HEARTBEAT_BLOCK = '\ninterval:ms:50 { printf("<live>\\n"); }'
HEARTBEAT_LINE = re.compile(r'^(<live>|\{"type": ?"printf", ?"data": ?"<live>\\n"\})\n', re.M)


def decode(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def eventually(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.03)


def descriptors_of(pid: int) -> Iterator[dict[str, str]]:
    """The fields of each one's fdinfo. The process may close some meanwhile."""
    for info in Path(f"/proc/{pid}/fdinfo").iterdir():
        with contextlib.suppress(FileNotFoundError):
            yield dict(re.findall(r"(\w+):\s+(\w+)", info.read_text()))


class Process:
    """A command in a process group of its own. Leaving the `with` block ends that group."""

    def __init__(self, command: Sequence[object], env: Optional[Mapping[str, str]] = None,
                 **popen_options: Any) -> None:
        replays = "USEQ_COUNTERS" in (env or {})
        self.command = [str(USEQ_REPLAY if replays and word == USEQ else word) for word in command]
        self._folder = tempfile.TemporaryDirectory(prefix="useq-test-")
        self._stdout, self._stderr, self._reports = (
            Path(self._folder.name, name) for name in ("stdout", "stderr", "reports"))
        self._reports.touch()
        environment = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "LANG": "C.UTF-8", "TERM": "xterm",
                       # No probe may land in the system's libssl.
                       "USEQ_READ_TLS": "0",
                       "WORKLOAD_REPORT": str(self._reports), **(env or {})}
        if "strace" in self.command:
            # The leak checker needs to trace the process itself.
            environment["ASAN_OPTIONS"] = "detect_leaks=0"
        with self._stdout.open("ab") as stdout, self._stderr.open("ab") as stderr:
            options: dict[str, Any] = {
                "stdin": subprocess.PIPE, "stdout": stdout, "stderr": stderr, **popen_options}
            self.popen = subprocess.Popen(self.command, env=environment, start_new_session=True,
                                          **options)
        self.pid = self.popen.pid
        self._exited = os.pidfd_open(self.pid)

    def __enter__(self) -> "Process":
        return self

    def __exit__(self, *_: object) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        self.popen.wait()
        os.close(self._exited)
        # pytest shows this if the test fails.
        print(f"$ {shlex.join(self.command)[:2000]}\n[exit status {self.popen.returncode}]")
        for path in self._stdout, self._stderr, self._reports:
            if text := path.read_bytes()[:6000].decode(errors="backslashreplace"):
                print(f"[{path.name}]\n{text.rstrip()}")
        self._folder.cleanup()

    @property
    def stdout(self) -> str:
        return decode(self._stdout.read_bytes())

    @property
    def stderr(self) -> str:
        return decode(self._stderr.read_bytes())

    def _ends_within(self, seconds: float) -> bool:
        return bool(select.select([self._exited], [], [], seconds)[0])

    def is_asleep(self) -> bool:
        states = Path(f"/proc/{self.pid}/task").glob("*/stat")
        return all(state.read_text().rpartition(") ")[2][0] != "R" for state in states)

    def wait_until(self, condition: Callable[[], object]) -> None:
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not condition():
            if self._ends_within(0.03):
                assert condition(), f"{self.command[0]} ended early: {self.stderr}"
            assert time.monotonic() < deadline, f"gave up waiting for {self.command[0]}"

    def wait_for(self, text: str) -> None:
        self.wait_until(lambda: text in self.stdout)

    def say(self, text: str) -> None:
        assert self.popen.stdin
        self.popen.stdin.write(text.encode())
        self.popen.stdin.flush()

    def finish(self, status: Optional[int] = 0, stdin: str = "") -> Output:
        """Closes standard input, waits for the end, and checks the status unless that is None."""
        if self.popen.stdin and not self.popen.stdin.closed:
            with contextlib.suppress(BrokenPipeError), self.popen.stdin as pipe:
                pipe.write(stdin.encode(errors="surrogateescape"))
        assert self._ends_within(TIMEOUT_SECONDS), f"{self.command[0]} did not end"
        stdout = HEARTBEAT_LINE.sub("", self.stdout)
        reports = [json.loads(line) for line in self._reports.read_text().splitlines()]
        output = Output(self.command, self.popen.wait(), stdout, self.stderr, reports)
        assert not SANITIZER_REPORT.search(output.stderr), output.stderr
        if status is None:
            assert output.status >= 0, f"killed by signal {-output.status}"
        else:
            assert output.status == status, output.stderr
        return output

    def stop(self, signal_number: int = signal.SIGINT, status: Optional[int] = 0) -> Output:
        self.popen.send_signal(signal_number)
        return self.finish(status)


def spawn(command: Sequence[object], status: Optional[int] = 0, stdin: str = "",
          **options: Any) -> Output:
    """Runs any command to its end."""
    with Process(command, **options) as process:
        return process.finish(status, stdin)


def mishap(words: str) -> dict[str, str]:
    """The environment for one: see workloads/libraries/mishap.c."""
    return {"LD_PRELOAD": str(WORKLOADS / "mishap.so"), "MISHAP": words,
            "ASAN_OPTIONS": "verify_asan_link_order=0"}


def copy_libraries(program: object, folder: Path) -> dict[str, str]:
    """So that no probe lands in the system's. Returns the environment that uses the copies."""
    for path in re.findall(r" => ((?:/usr)?/lib\S+)", spawn(["ldd", program]).stdout):
        shutil.copy(path, folder)
    return {"LD_LIBRARY_PATH": str(folder)}


def with_frozen(folder: Path, *paths: str) -> list[str]:
    """A wrapper under which these files keep what they hold now, so that two readers must agree."""
    script = ""
    for path in map(Path, paths):
        (folder / path.name).write_bytes(path.read_bytes())
        script += f"mount --bind {shlex.quote(str(folder / path.name))} {path}; "
    return ["unshare", "--mount", "sh", "-ec", script + 'exec "$@"', "sh"]


def run(*arguments: object, command: Sequence[str] = (), under: Sequence[object] = (),
        **options: Any) -> Output:
    """Runs useq to its end. `command` becomes -c; `under` is a wrapper, such as unshare."""
    target = ["-c", shlex.join(command)] if command else []
    return spawn([*under, USEQ, *target, *arguments], **options)


def run_as_nobody(*arguments: object, under: Sequence[object] = (), pass_fds: Sequence[int] = (),
                  **options: Any) -> Output:
    """Through a descriptor, since that user may not be able to reach the checkout."""
    program = USEQ_REPLAY if "USEQ_COUNTERS" in (options.get("env") or {}) else USEQ
    with program.open("rb") as binary:
        return spawn([*under, *NOBODY, "env", "-u", "WORKLOAD_REPORT",
                      f"/proc/self/fd/{binary.fileno()}", *arguments],
                     pass_fds=[binary.fileno(), *pass_fds], **options)


def query(program: str, *flags: object, **options: Any) -> Output:
    """Runs a program with JSON output."""
    return run("-f", "json", "-e", program, *flags, **options)


def start(program: str, *flags: object, under: Sequence[object] = (), **options: Any) -> Process:
    """Starts useq, with JSON output unless `flags` has -f, and returns once its probes are live."""
    output_format = [] if "-f" in flags else ["-f", "json"]
    with contextlib.ExitStack() as on_failure:
        process = on_failure.enter_context(Process(
            [*under, USEQ, *output_format, "-e", program + HEARTBEAT_BLOCK, *flags], **options))
        process.wait_until(lambda: HEARTBEAT_LINE.search(process.stdout))
        on_failure.pop_all()
    return process


def wait_for_catching_up(tracer: Process) -> None:
    """Until a useq from start() has seen all that happened before. It polls between two ticks, and
    one more tick may be on its way already."""
    seen = len(HEARTBEAT_LINE.findall(tracer.stdout))
    tracer.wait_until(lambda: len(HEARTBEAT_LINE.findall(tracer.stdout)) >= seen + 3)

"""Time spent inside a tool's BPF programs, by the kernel's own statistics."""

import contextlib
import ctypes
import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import measure
from cases import Commands

SYS_BPF, BPF_ENABLE_STATS = 321, 32
REQUESTS = 20000
FOR_DISK: Commands = {"useq": ["useq", "-e", "disk: hist(service)"], "libbpf-tools": ["biolatency"]}
FOR_OFFCPU: Commands = {"useq": ["useq", "-e", "offcpu: sum(latency) by stack", "-p"],
                        "libbpf-tools": ["offcputime", "-p"]}
# What that time is made of. A profile cannot show it, since interrupts are off during a switch.
OFFCPU_PARTS = {
    "with no stack": "offcpu: sum(latency)",
    **{f"{stack} alone": f"rawtracepoint:sched_switch /args.1.__state/ {{ @[{stack}] = count(); }}"
       for stack in ("kstack", "ustack")}}


@contextlib.contextmanager
def statistics() -> Iterator[None]:
    """The kernel keeps them for as long as this descriptor is open."""
    libc = ctypes.CDLL(None, use_errno=True)
    descriptor = libc.syscall(SYS_BPF, BPF_ENABLE_STATS, ctypes.byref(ctypes.c_uint64()), 4)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), "cannot enable BPF statistics")
    try:
        yield
    finally:
        os.close(descriptor)


def per_request(command: list[str]) -> float:
    with tempfile.NamedTemporaryFile(dir="/dev/shm") as backing:
        backing.truncate(REQUESTS * 512)
        device = subprocess.check_output(["losetup", "--find", "--show", backing.name], text=True)
        try:
            with measure.tracing(command) as pid, statistics():
                subprocess.run(["dd", f"if={device.strip()}", "of=/dev/null", "iflag=direct",
                                "status=none"], check=True)
                return measure.fdinfo_total(pid, "run_time_ns") / REQUESTS
        finally:
            subprocess.run(["losetup", "--detach", device.strip()], check=True)


def per_switch(workloads: Path, command: list[str]) -> float:
    with subprocess.Popen([workloads / "rally"], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          bufsize=0) as rally:
        def play() -> int:
            assert rally.stdin and rally.stdout
            rally.stdin.write(b"\n")
            return int(rally.stdout.readline())

        with measure.tracing([*command, str(rally.pid)]) as pid:
            play()
            with statistics():
                blocks = play()
                return measure.fdinfo_total(pid, "run_time_ns") / blocks

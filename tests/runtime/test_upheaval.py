"""CPUs, cgroups and devices that come and go in the middle of a run."""

import os
import signal
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from harness import Process, spawn, start, workload
from harness.inputs.samples import SEEK
from harness.setups import devices

pytestmark = pytest.mark.guest("6.12")

SECOND_CPU = Path("/sys/devices/system/cpu/cpu1/online")


def test_a_cpu_that_comes_and_goes_is_counted_and_sampled():
    def sampled_on_second_cpu():
        seen = len(tracer.stdout)
        with Process(["taskset", "-c", 1, "sh", "-c", "while :; do :; done"]) as busy:
            tracer.wait_until(lambda: f"sampled {busy.pid}" in tracer.stdout[seen:])

    program = (f"{SEEK}: sum(args.offset) by cpu where args.whence == 77 every 1s\n"
               f"{SEEK}: max(args.offset) where args.whence == 77\n"
               'profile:hz:9 /cpu == 1/ { printf("sampled %d\\n", pid); }')
    SECOND_CPU.write_text("0")
    try:
        with start(program) as tracer:
            for value in 1, 2:
                SECOND_CPU.write_text("1")
                sampled_on_second_cpu()
                spawn(["taskset", "-c", 1, *workload("seek", f"77:{value}")])
                SECOND_CPU.write_text("0")
            output = tracer.stop()
    finally:
        SECOND_CPU.write_text("1")
    *windows, whole = output.rows
    assert {row["cpu"] for row in windows} == {1}
    assert (sum(row["sum(args.offset)"] for row in windows), whole["max(args.offset)"]) == (3, 2)
    assert "a CPU came online" in output.stderr and "(2 times)" in output.stderr


def test_a_cpu_that_went_and_came_unseen_still_tells_of_brief_processes():
    @contextmanager
    def asleep():
        os.kill(tracer.pid, signal.SIGSTOP)
        try:
            yield
        finally:
            os.kill(tracer.pid, signal.SIGCONT)

    program = (f"{SEEK}: count() by ustack where args.whence == 77\n"
               f'{SEEK} /args.whence == 78/ {{ printf("awake\\n"); }}')
    with start(program) as tracer:
        with asleep():  # as in a suspend
            SECOND_CPU.write_text("0")
            SECOND_CPU.write_text("1")
            time.sleep(1)  # from one look at the CPUs to the next
        spawn(["taskset", "-c", 0, *workload("seek", "78:1")])
        tracer.wait_for("awake")
        with asleep():  # so that /proc cannot help
            spawn(["taskset", "-c", 1, *workload("seek", "77:1")])
        output = tracer.stop()
    assert "main" in output.row["ustack"]


def test_a_cgroup_and_a_disk_that_vanish_keep_their_names_and_counts():
    group = Path("/sys/fs/cgroup/fleeting")
    group.mkdir()
    program = 'disk: count() by dev, cgroup, comm where op == "read"\nuse() every 1s'
    with start(program, "--cgroup", group) as tracer:
        with devices.null_disk() as disk:
            subprocess.run(["sh", "-c", f'echo $$ > {group}/cgroup.procs; exec "$@"', "sh",
                            *devices.dd(disk, 4096, 10)], check=True)
            tracer.wait_for(f'"instance":"{disk.name}"')
        group.rmdir()
        windows = tracer.stdout.count('"type":"use"')
        tracer.wait_until(lambda: tracer.stdout.count('"type":"use"') > windows)
        output = tracer.stop()
    assert output.row == {"dev": disk.name, "cgroup": "/fleeting", "comm": "dd", "count()": 10}

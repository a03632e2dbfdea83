"""The CPU time that `useq use` takes on a large machine, from saved counter files in memory."""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

from harness.inputs.counters import GIB, Machine  # noqa: E402
from harness.inputs.troubles import cpu_stat, in_group  # noqa: E402
from harness.places import USEQ_REPLAY  # noqa: E402

CPUS, DISKS, CGROUPS, SAMPLES, ROUNDS = 256, 200, 2000, 4, 5


def group_files(number: int, used_us: int) -> dict[str, str]:
    """With all three limits, which is the dearest kind to read."""
    return in_group(
        f"pods/{number}", cpu_max="50000 100000", cpu_stat=cpu_stat(used_us, 0, 0), memory_max=GIB,
        memory_high="max", memory_current=GIB // 2 + 100 * used_us,
        memory_stat="inactive_file 0",
        memory_events="high 0\nmax 0\noom_kill 0", memory_pressure="some total=0", pids_max=100,
        pids_current=3, pids_events="max 0")


def save_machine(folder: Path, active: int) -> None:
    machine = Machine(folder, CPUS)
    machine.disks = {f"nvme{i}n1": Counter() for i in range(DISKS)}
    for number in range(CGROUPS):
        machine.files |= group_files(number, 0)
    for second in range(1, SAMPLES):
        for number in range(active):
            machine.files |= group_files(number, second * 1000)
        machine.run(disks=dict.fromkeys(machine.disks, {"reads": 10}))


def cpu_milliseconds(folder: Path) -> float:
    def once() -> float:
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run([USEQ_REPLAY, "use", "-d", "1ms"],
                       env={**os.environ, "USEQ_COUNTERS": str(folder)},
                       stdout=subprocess.DEVNULL, check=True)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

    return 1000 * min(once() for _ in range(ROUNDS))


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    print("| cgroups at work | each later sample | launch, first sample and report |")
    print("|---|---|---|")
    for active in CGROUPS // 10, CGROUPS:
        with tempfile.TemporaryDirectory(dir="/dev/shm") as path:
            folder = Path(path)
            save_machine(folder, active)
            whole = cpu_milliseconds(folder)
            (folder / "1/proc/uptime").unlink()
            first = cpu_milliseconds(folder)
        print(f"| {active} | {(whole - first) / (SAMPLES - 1):.0f} ms | {first:.0f} ms |")


if __name__ == "__main__":
    main()

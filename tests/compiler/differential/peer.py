"""Asks bpftrace for its answer to a case, once for each boot, since it is slow to start."""

import hashlib
import os
import random
import subprocess
import tempfile
from pathlib import Path

from differential.cases import Case
from harness.places import CHECKOUT
from harness.process import TIMEOUT_SECONDS

BPFTRACE = Path("/usr/bin/bpftrace")
ANSWERS = Path(tempfile.gettempdir(), f"useq-bpftrace-answers-{os.geteuid()}")

# bpftrace needs tracefs mounted, and nobody else should see that mount.
WITH_TRACEFS = ["unshare", "--mount", "--propagation", "private", "sh", "-ec",
                'mountpoint -q /sys/kernel/tracing || mount -t tracefs none /sys/kernel/tracing\n'
                'exec "$@"', "sh"]


def fingerprint(case: Case) -> str:
    """Covers whatever could change the answer."""
    inputs = [Path("/proc/sys/kernel/random/boot_id"), Path("/proc/self/cgroup"), Path(__file__)]
    if case.workload:
        inputs += CHECKOUT.glob(f"tests/workloads/*/{case.workload.split()[0]}.c")
    facts = [case.arguments, BPFTRACE.stat().st_mtime, [path.read_text() for path in inputs]]
    return hashlib.sha256(repr(facts).encode()).hexdigest()


def ask(case: Case) -> str:
    with tempfile.TemporaryDirectory(prefix="useq-test-") as folder:
        case.furnish(Path(folder))
        # It reads each CPU's events apart, so those of a workload that moves can change places.
        cpu = random.choice(list(os.sched_getaffinity(0)))
        command = ["taskset", "-c", str(cpu), *WITH_TRACEFS, str(BPFTRACE), *case.arguments]
        done = subprocess.run(command, cwd=folder,
                              stdin=subprocess.DEVNULL, capture_output=True, text=True,
                              env={"PATH": os.defpath, "LANG": "C.UTF-8"}, timeout=TIMEOUT_SECONDS)
    assert done.returncode == 0, f"bpftrace refuses {case.program}\n{done.stderr}"
    assert done.stdout.strip(), f"bpftrace prints nothing for {case.program}\n{done.stderr}"
    return done.stdout


def answer(case: Case) -> str:
    ANSWERS.mkdir(mode=0o700, exist_ok=True)
    assert ANSWERS.lstat().st_uid == os.geteuid(), f"{ANSWERS} belongs to someone else"
    kept = ANSWERS / fingerprint(case)
    if not kept.exists():
        # Renamed into place, so that a run beside this one never reads half an answer.
        draft = kept.with_suffix(f".{os.getpid()}")
        draft.write_text(ask(case))
        draft.rename(kept)
    return kept.read_text()

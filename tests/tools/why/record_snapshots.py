#!/usr/bin/python3
"""Records snapshots/CASE.snapshot again for each case in faults.py, in one guest.

Usage: tests/tools/why/record_snapshots.py [CASE...]
"""

import contextlib
import io
import json
import os
import re
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.dont_write_bytecode = True
sys.path[:0] = [str(HERE.parent), str(HERE.parents[1])]

from harness.places import BUILD, CHECKOUT, GUEST  # noqa: E402
from why.faults import CASES, VARIANTS, Case, try_case  # noqa: E402


def without_the_host(text: str) -> str:
    """The guest mounts some of the host's files, which are no part of any fault."""
    text = re.sub(r"^counter resource=fs instance=(/etc|/run/exchange) .*\n", "", text, flags=re.M)
    return text.replace(str(CHECKOUT), "/checkout")


def record(case: Case) -> str:
    file = Path("/run/snapshot")
    with contextlib.redirect_stdout(io.StringIO()):
        trial = try_case(case, case.has_target or case.names_cgroup, case.has_bystander,
                         BUILD / "useq-record", "4s", USEQ_SNAPSHOT=str(file))
    planted = {"cause": [case.cause], "pids": map(str, sorted(trial.culprits)),
               "details": map("=".join, trial.details.items()), "says": case.says,
               "also": case.also}
    texts = {name: ";".join(values) for name, values in planted.items()}
    words = [f'{name}="{text}"' if " " in text else f"{name}={text}"
             for name, text in texts.items() if text]
    return (f"# Recorded by record_snapshots.py, on Linux {os.uname().release}.\n"
            f"expect {' '.join(words)}\n{file.read_text()}")


def main(names: list[str]) -> int:
    cases = {case.name: case for case in CASES + VARIANTS}
    if unknown := set(names) - set(cases):
        sys.exit(f"faults.py has no case called {', '.join(unknown)}")
    if GUEST:
        for name in names or cases:
            print(json.dumps([name, record(cases[name])]), flush=True)
        return 0
    subprocess.run(["cmake", "--build", BUILD, "--target", "useq-record"], check=True)
    # The guest cannot write to the checkout.
    with subprocess.Popen([CHECKOUT / "scripts/guest", "6.1", HERE / "record_snapshots.py", *names],
                          stdout=subprocess.PIPE) as guest:
        for name, text in map(json.loads, guest.stdout or ()):
            (HERE / "snapshots" / f"{name}.snapshot").write_text(without_the_host(text))
            print(name, flush=True)
    return guest.returncode


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

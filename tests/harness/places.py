"""Where the tests are running, and where the things under test are."""

import functools
import os
import re
from pathlib import Path

GUESTS = ("6.1", "6.12")
OLD_GUEST = "5.10"  # runs only the tests that tests/guest/5.10-tests lists
GUEST = os.environ.get("USEQ_GUEST")  # None on the host
IS_ARM64 = os.uname().machine == "aarch64"
BREAKPOINT = bytes.fromhex("a00020d4" if IS_ARM64 else "cc")  # that of a uprobe

CHECKOUT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("USEQ_BUILD", CHECKOUT / "build"))
USEQ = Path(os.environ.get("USEQ", BUILD / "useq"))
WORKLOADS = BUILD / "tests" / "workloads"
# The same program, but it reads the saved counters that USEQ_COUNTERS names.
USEQ_REPLAY = USEQ.with_name("useq-replay")


def release_build() -> Path:
    """Where the static useq was built. That for arm64 is the one under test."""
    return USEQ.parent if IS_ARM64 else Path(f"{USEQ.parent}-release/amd64")


@functools.cache
def _left_out_on_arm64() -> re.Pattern[str]:
    patterns = re.findall(r"^not (.*)", (CHECKOUT / "tests/guest/arm64-tests").read_text(), re.M)
    return re.compile("|".join(re.escape(pattern).replace(r"\*", ".*") for pattern in patterns))


def is_left_out_on_arm64(test: str) -> bool:
    return bool(_left_out_on_arm64().fullmatch(test))


def workload(name: str, *arguments: object) -> list[str]:
    """The command line of the program built from tests/workloads/*/NAME.c."""
    return [str(WORKLOADS / name), *map(str, arguments)]

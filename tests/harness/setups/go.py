"""tests/workloads/shop, as each release of Go builds it."""

import functools
import os
import subprocess
from pathlib import Path

import pytest

from harness.places import CHECKOUT, IS_ARM64, WORKLOADS
from harness.setups import runtimes

PREBUILT = ["stripped", "plain", "cgo-pie"]


def each_build(*kinds: str) -> pytest.MarkDecorator:
    """Gives a test `build`, for shop(). Only with USEQ_ALL_RUNTIMES does it compile anything."""
    builds = [(release, kind) for release in runtimes.releases("go-nocgo") for kind in kinds
              if kind in PREBUILT or (os.environ.get("USEQ_ALL_RUNTIMES") and not IS_ARM64)]
    return pytest.mark.parametrize("build", builds, ids="-".join)


@functools.cache
def shop(build: tuple[str, str]) -> Path:
    release, kind = build
    if release == runtimes.INSTALLED and kind in PREBUILT:
        return WORKLOADS / f"shop-{kind}"
    output = WORKLOADS / f"shop-{kind}-{release}"
    subprocess.check_call([CHECKOUT / "tests/workloads/shop/build",
                           runtimes.program("go", "go-nocgo", release), kind, output],
                          env={**os.environ, "GOCACHE": str(WORKLOADS.parent / "go-cache")})
    return output

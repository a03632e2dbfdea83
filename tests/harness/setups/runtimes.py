"""The interpreters and compilers whose frames useq names: this machine's own, and with
USEQ_ALL_RUNTIMES set, every other supported release, from conda-forge."""

import os
import shutil
import subprocess
from pathlib import Path

from harness.places import CHECKOUT, IS_ARM64

INSTALLED = "installed"
OTHER_RELEASES = {
    "python": ["3.9", "3.10", "3.11", "3.12", "3.13", "3.13t", "3.14", "3.14t", "3.15"],
    "openjdk": ["21", "25"],
    "nodejs": ["22", "24"],
    "go-nocgo": ["1.18", "1.21", "1.23", "1.26"],
}


def releases(package: str) -> list[str]:
    """For pytest.mark.parametrize. The other releases are fetched for x86-64 only."""
    has_others = os.environ.get("USEQ_ALL_RUNTIMES") and not IS_ARM64
    return [INSTALLED, *(OTHER_RELEASES[package] if has_others else [])]


def fetch(*packages: str) -> Path:
    script = CHECKOUT / "scripts" / "fetch-runtime"
    return Path(subprocess.check_output([script, *packages], text=True).strip())


def program(name: str, package: str, release: str) -> Path:
    """Such as program("javac", "openjdk", "21")."""
    if release == INSTALLED:
        path = Path(shutil.which(name, path="/usr/bin:/usr/local/bin") or name)
        # Debian's own Node is older than any that useq knows.
        is_usable = package != "nodejs" or (path.exists() and subprocess.check_output(
            [path, "-v"], text=True).startswith("v20."))
        return path if is_usable else program(name, package, "20")
    if release.endswith("t"):
        package, release = "python-freethreading", release[:-1]
    folder = fetch(f"{package}={release}")
    return (folder / "lib/jvm" if package == "openjdk" else folder) / "bin" / name

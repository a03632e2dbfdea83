"""Reading what useq draws: folded stacks, SVG as a file, and SVG in a browser."""

import contextlib
import os
import shutil
import xml.etree.ElementTree as ElementTree
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harness.places import workload

SVG = "{http://www.w3.org/2000/svg}"

# What the humps workload shows, as a source with a duration.
REQUESTS = """source request {
  field latency: duration;
  field hump: int;
  tracepoint:syscalls:sys_enter_lseek { emit(latency = args.offset, hump = args.whence); }
}
"""

MARK = f"uprobe:{workload('towers')[0]}:mark"
ROOMY_NAME = b"a_function_with_room_for_any_name_that_a_test_may_want"


def towers_with_function_named(name: bytes, folder: Path) -> list[str]:
    """The command line of a copy of the towers workload, which calls that function once."""
    copy = folder / "towers"
    shutil.copy(workload("towers")[0], copy)
    copy.write_bytes(copy.read_bytes().replace(ROOMY_NAME, name.ljust(len(ROOMY_NAME), b"\0")))
    return [str(copy), "names", "1"]


def read_folded(text: str) -> dict[tuple[str, ...], float]:
    lines = [line.rsplit(" ", 1) for line in text.split("\n")[:-1]]
    stacks = {tuple(frames.split(";")): float(weight) for frames, weight in lines}
    assert len(stacks) == len(lines), "a stack has two lines"
    return stacks


class Picture:
    """An SVG file, as a viewer that runs no script sees it."""

    def __init__(self, text: str) -> None:
        self.root = ElementTree.fromstring(text.encode())

    def having(self, style: str) -> list[ElementTree.Element]:
        return [part for part in self.root.iter() if style in part.get("class", "").split()]

    def texts(self, style: str) -> list[str]:
        return [part.text or "" for part in self.having(style)]

    def tooltips(self, style: str) -> list[str]:
        return [tip.text or "" for box in self.having(style) for tip in box.iter(SVG + "title")]


@contextlib.contextmanager
def offline_browser() -> Iterator[Any]:
    """Headless Chromium, in which no name resolves."""
    from selenium import webdriver
    from selenium.webdriver.chrome.service import Service

    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in ("headless", "disable-gpu", "disable-quic", "no-first-run", "disable-sync",
                 "disable-background-networking", "disable-component-update",
                 "disable-dev-shm-usage", "no-proxy-server", "window-size=1300,1000",
                 "host-resolver-rules=MAP * ~NOTFOUND"):
        options.add_argument("--" + flag)
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    options.ignore_local_proxy_environment_variables()
    with webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options) as driver:
        yield driver

"""Decides which tests run on this kernel, and collects .useq scripts as tests."""

import os
import re
import shutil
import signal
import zlib
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any, Optional

import pytest

pytest.register_assert_rewrite("harness")

from harness import places, script  # noqa: E402
from harness.process import copy_libraries  # noqa: E402
from harness.setups import devices  # noqa: E402
from harness.setups.network import Network, private_network  # noqa: E402


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--host-tests", action="store_true",
                     help="in a guest, also run the tests that are meant for the host only")
    parser.addoption("--any-place", action="store_true",
                     help="with --collect-only, list the guests' tests as well as the host's")
    parser.addoption("--one-guest", action="store_true",
                     help="run a test that names no kernel in only one of the guests")


def pytest_configure() -> None:
    """nohup and a shell's `&` ignore signals that the tests send. A child would inherit that, but
    does not inherit a handler."""
    for number in signal.SIGHUP, signal.SIGINT, signal.SIGQUIT:
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


def pytest_ignore_collect(collection_path: Path, config: pytest.Config) -> Optional[bool]:
    """Importing is slow under emulation, so a guest leaves out the files that never name it."""
    if places.GUEST is None or config.getoption("--host-tests"):
        return None
    is_test = collection_path.match("test_*.py") or collection_path.suffix == ".useq"
    return is_test and not re.search("guest|everywhere", collection_path.read_text()) or None


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> Optional[pytest.Collector]:
    # A name that starts with an underscore is there for other scripts to import.
    if file_path.suffix != ".useq" or file_path.name.startswith("_"):
        return None
    collector: pytest.Collector = script.ScriptFile.from_parent(parent, path=file_path)
    return collector


def guests_of(item: pytest.Item, mark: pytest.Mark) -> tuple[str, ...]:
    if unknown := set(mark.args) - {*places.GUESTS, places.OLD_GUEST}:
        raise pytest.UsageError(f"{item.nodeid}: there is no guest called {unknown}")
    if mark.args or not item.config.getoption("--one-guest"):
        return mark.args or places.GUESTS
    # The host has a newer kernel than either guest, so the oldest adds most to it.
    if mark.name == "everywhere":
        return places.GUESTS[:1]
    return (places.GUESTS[zlib.crc32(item.nodeid.encode()) % len(places.GUESTS)],)


def belongs_here(item: pytest.Item) -> bool:
    mark = item.get_closest_marker("guest") or item.get_closest_marker("everywhere")
    is_slow = item.get_closest_marker("slow") or (places.GUEST and mark and mark.kwargs.get("slow"))
    if places.GUEST == places.OLD_GUEST or item.config.getoption("--any-place"):
        return True  # the command line has chosen them
    if places.IS_ARM64:
        is_for_another_kernel = (mark and mark.name == "guest"
                                 and places.GUEST not in guests_of(item, mark))
        return not is_for_another_kernel and not places.is_left_out_on_arm64(item.nodeid)
    if is_slow and not os.environ.get("USEQ_ALL_RUNTIMES"):
        return False
    if places.GUEST is None:
        return not mark or mark.name == "everywhere"
    if not mark:
        return bool(item.config.getoption("--host-tests"))
    return places.GUEST in guests_of(item, mark)


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    runs_here = {item: belongs_here(item) for item in items}
    config.hook.pytest_deselected(items=[item for item in items if not runs_here[item]])
    items[:] = [item for item in items if runs_here[item]]


def pytest_runtest_logreport(report: pytest.TestReport) -> None:
    """A guest that crashes or runs out of time never gets to its summary."""
    if report.failed:
        reasons = re.findall(r"^E .*", report.longreprtext, re.M)
        print(f"\nfailed: {report.nodeid}", *(line[:300] for line in reasons[:8]), sep="\n",
              flush=True)


def pytest_runtest_setup(item: pytest.Item) -> None:
    if os.geteuid() != 0 and not item.get_closest_marker("unprivileged"):
        pytest.skip("loading BPF programs takes root: use scripts/test")


@pytest.hookimpl(hookwrapper=True)  # type: ignore[misc]
def pytest_runtest_makereport() -> Generator[None, Any, None]:
    """CI has root and both guests, so whatever it skips is a test that nothing runs."""
    report = (yield).get_result()
    if report.skipped and os.environ.get("CI") and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"CI skips nothing; move this test to a guest. {report.longrepr[2]}"


@pytest.fixture
def loop_device(tmp_path: Path) -> Iterator[devices.Disk]:
    with devices.loop_device(tmp_path / "backing") as disk:
        yield disk


@pytest.fixture
def network() -> Iterator[Network]:
    with private_network() as made:
        yield made


@pytest.fixture(scope="session")
def own_libc(tmp_path_factory: pytest.TempPathFactory) -> dict[str, str]:
    """An environment in which useq and its command both take `libc` to be a private copy."""
    return copy_libraries(places.workload("seek")[0], tmp_path_factory.mktemp("libc"))


@pytest.fixture(scope="module")
def browser() -> Iterator[Any]:
    from harness.pictures import offline_browser

    pytest.importorskip("selenium")
    if not shutil.which("chromedriver"):
        pytest.skip("chromium-driver is missing; scripts/test installs it")
    with offline_browser() as driver:
        yield driver

"""The tools that Debian's bpftrace package installs run unchanged, from where it put them."""

import functools
import os
import re
import subprocess
from fnmatch import fnmatchcase
from pathlib import Path

import pytest
from harness import run, workload
from harness.setups.devices import load_module

pytestmark = pytest.mark.guest("6.1")

TOOLS = {path.stem: path for path in sorted(Path("/usr/sbin").glob("*.bt"))}
LIBRARIES = Path(f"/usr/lib/{os.uname().machine}-linux-gnu")
PROBE_LIST = re.compile(r"^(?:[a-z]+:\S+,\s+)*[a-z]+:[^\s,]+", re.M)

# What each tool must print about the `one_of_each` workload. Names in <> come from its report.
TIME = r"\d\d:\d\d:\d\d"
SIGHTINGS = {
    "capable": [rf"{TIME} +0 +<pid> +one_of_each +7 +CAP_SETUID +\d+"],
    "dcsnoop": [r"\d+ +<pid> +one_of_each +R no/such/entry"],
    "execsnoop": [r"\d+ +<child> +/bin/true one two"],
    "gethostlatency": [rf"{TIME} +<pid> +one_of_each +\d+ 127\.0\.0\.9"],
    "killsnoop": [rf"{TIME} +<pid> +one_of_each +18 +<pid> +0"],
    "naptime": [rf"{TIME} +<ppid> +useq +<pid> +one_of_each +0\.025"],
    "opensnoop": [r"<pid> +one_of_each +-1 +2 /no/such/entry",
                  r"<pid> +one_of_each +\d+ +0 /dev/zero"],
    "runqlat": [r"@usecs:", r"\[\S+ \S+\) +[1-9]\d* \|@{52}\|"],
    "setuids": [rf"{TIME} +<pid> +one_of_each +0 +setuid +uid=0 \(0\)"],
    "statsnoop": [r"<pid> +one_of_each +20 /dev/null/x"],
    "syncsnoop": [rf"{TIME} +<pid> +one_of_each +tracepoint:syscalls:sys_enter_fdatasync"],
    "syscount": [r"@process\[one_of_each\]: 5\d\d"],
    "tcpaccept": [rf"{TIME} +<pid> +one_of_each +127\.0\.0\.1 +<client> +127\.0\.0\.2 +<server>"
                  r" +0/17"],
    "tcpconnect": [rf"{TIME} +<pid> +one_of_each +127\.0\.0\.1 +<client> +127\.0\.0\.2 +<server>"],
    # The tool cuts the name to ten characters.
    "tcplife": [r"<pid> +one_of_eac +127\.0\.0\.1 +<client> +127\.0\.0\.2 +<server> +3 +0 \d+"],
    "tcpsynbl": [r"@backlog\[17\]:", r"\[0\] +1 \|@{52}\|"],
    # pthread_create has moved to libc, where useq follows it.
    "threadsnoop": [r"\d+ +<pid> +one_of_each +idle"],
    "undump": [rf"{TIME} +one_of_each +<pid> +5 +ping\\x01"],
    "vfscount": [r"@\[vfs_read\]: ([5-9]\d\d|\d{4,})"],
}


@functools.cache
def kernel_probes():
    """By the kernel's own lists, with the modules that the tools trace."""
    load_module("xfs")
    load_module("md_mod")
    listing = subprocess.check_output(
        ["unshare", "--mount", "sh", "-ec", "mount -t tracefs none /sys/kernel/tracing; "
         "cd /sys/kernel/tracing; cat available_events available_filter_functions"], text=True)
    return re.sub(r" \[.*", "", listing)


@functools.cache
def functions_of(binary):
    path = binary if binary.startswith("/") else next(LIBRARIES.glob(f"{binary}.so.*"))
    listing = subprocess.check_output(["nm", "--dynamic", "--defined-only", path], text=True)
    return re.findall(r" [TW] (\w+)", listing)


def exists(probe):
    provider, name = probe.split(":", 1)
    if provider in ("interval", "profile"):
        return True
    if provider in ("uprobe", "uretprobe"):
        binary, function = name.split(":")
        return any(fnmatchcase(known, function) for known in functions_of(binary))
    return re.search("\n" + re.escape(name).replace(r"\*", ".*") + "\n", kernel_probes())


def missing_probes(tool):
    """Those of any list that has no probe here. A list may name one function in several ways."""
    code = re.sub(r"(?s)/\*.*?\*/", "", tool.read_text())
    lists = [re.split(r",\s+", found) for found in PROBE_LIST.findall(code)]
    assert lists, f"{tool} seems to have no probes"
    return [probe for probes in lists if not any(map(exists, probes)) for probe in probes]


def test_the_package_is_installed():
    assert len(TOOLS) >= 30 and SIGHTINGS.keys() <= TOOLS.keys()


@pytest.mark.parametrize("name", sorted(TOOLS.keys() - SIGHTINGS.keys()))
def test_a_tool_attaches_if_its_probes_exist(name):
    missing = missing_probes(TOOLS[name])
    output = run("--dry-run", TOOLS[name], status=1 if missing else 0)
    for error in output.errors:
        assert any(probe.split(":")[-1] in error.text for probe in missing)


@pytest.mark.parametrize("name", SIGHTINGS)
def test_a_tool_sees_the_workload(name):
    output = run(TOOLS[name], command=workload("one_of_each"))
    for sighting in SIGHTINGS[name]:
        pattern = re.sub(r"<(\w+)>", lambda found: str(output.report[found[1]]), sighting)
        assert re.search(rf"^{pattern} *$", output.stdout, re.M)

"""use(), utilization, saturation and errors in a program."""

import os

import pytest
from harness import Process, query, run, spawn
from harness.places import USEQ
from harness.process import NOBODY

pytestmark = pytest.mark.unprivileged


def fullness(path):
    space = os.statvfs(path)
    used = space.f_blocks - space.f_bfree
    return max(used / (used + space.f_bavail), 1 - space.f_ffree / (space.f_files or 1)
               if space.f_files else 0)


def test_a_figure_is_the_kernels_and_without_a_key_the_worst():
    output = query("fs: utilization, 100 * utilization as percent by instance\n"
                   'fs: utilization\nfs: utilization where dev == "/" || instance == "none"\n'
                   'fs: utilization by instance where !(instance == "/")', "-d", "0.1")
    each, [worst], [root], others = ([{**row["key"], **row["values"]} for row in result["rows"]]
                                     for result in output.results)
    assert root["utilization"] == pytest.approx(fullness("/"), abs=0.01)
    assert worst["utilization"] == pytest.approx(each[0]["utilization"], abs=0.01)
    assert each[0]["percent"] == pytest.approx(100 * each[0]["utilization"])
    assert {row["instance"] for row in each} - {row["instance"] for row in others} == {"/"}


def test_a_sweep_stops_after_a_second_and_loads_nothing(tmp_path):
    log = tmp_path / "calls"
    output = query("use()\nmemory: use()", under=["strace", "-f", "-o", log, "-e", "bpf,execve"])
    whole, memory = output.of_type("use")
    assert {"cpu", "memory", "fs", "limits", "tcp"} <= {row["resource"] for row in whole["rows"]}
    assert [row["resource"] for row in memory["rows"]] == ["memory"]
    assert output.of_type("end")[0]["seconds"] >= 1
    assert (log.read_text().count("execve("), log.read_text().count("bpf(")) == (1, 0)


def test_counters_have_windows():
    with Process([USEQ, "-f", "json", "-e",
                  "memory: utilization every 100ms\ncpu: use() every 100ms"]) as process:
        process.wait_until(lambda: process.stdout.count('"type":"use"') >= 2)
        output = process.stop()
    assert len(output.results) == len(output.of_type("use")) >= 2
    assert sum(result["seconds"] for result in output.results) == pytest.approx(
        output.of_type("end")[0]["seconds"], abs=0.1)


@pytest.mark.parametrize("check, status", [
    ("memory: utilization < 100%", 0),
    ("memory: utilization < 0.001%", 2),
    ('fs: utilization <= 100% where instance == "/"', 0),
    ('fs: utilization <= 100% where instance == "/no/such"', 3),
    ('fs: utilization <= 100% by instance where instance == "/no/such"', 3),
    # A loopback has no speed.
    ('net: utilization <= 100% by dev where dev == "lo"', 3),
])
def test_anyone_can_check_a_counter(check, status):
    with open(USEQ, "rb") as binary:
        spawn([*(NOBODY if os.geteuid() == 0 else []), f"/proc/self/fd/{binary.fileno()}", "-d",
               "0.05", "-e", f"check {check}"], status, pass_fds=[binary.fileno()])


@pytest.mark.parametrize("program, words", [
    ("disk: utilization, p99(latency)", "does not mix"),
    ("disk: utilization by comm", "one key"),
    ("disk: utilization by dev, instance", "one key"),
    ("disk: utilization where bytes > 0", "no field `bytes`"),
    ("disk: utilization where errors > 0", "only by instance"),
    ("disk: utilization()", "no brackets"),
    ("disk: use() by dev", "takes only `every`"),
    ("disk: use(), errors", "takes only `every`"),
    ("use(disk)", "write `disk: use()`"),
    ("syscall: errors", "not one of the USE resources"),
    ("cgroup: use()", "did you mean `cgroups`"),
    ("limits: count()", "no events"),
    ("cpu, disk: saturation", "one resource at a time"),
])
def test_a_wrong_query_of_counters_is_explained(program, words):
    assert words in run("-e", program, status=1).errors[0].text

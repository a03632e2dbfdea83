"""What `list` and `doctor` say, against the kernel's files and binutils."""

import re
from pathlib import Path

import pytest
from harness import run, spawn, workload
from harness.blocks import lines
from harness.places import WORKLOADS


def listed(*arguments):
    return lines(run(*arguments, cwd=WORKLOADS).stdout)


def in_tracefs(command):
    return spawn(["unshare", "--mount", "--propagation", "private", "sh", "-ec",
                  "mountpoint -q /sys/kernel/tracing || mount -t tracefs none /sys/kernel/tracing\n"
                  f"cd /sys/kernel/tracing; {command}"]).stdout


def verdicts(output):
    return dict(re.findall(r"^  (\S.*?) +(yes|no) ", output.stdout, re.M))


@pytest.mark.parametrize("command", ["list", "-l"])
def test_tracepoints_are_those_of_tracefs(command):
    def lasting(names):
        """Another useq's uprobes come and go."""
        return sorted(name for name in names if not name.startswith("tracepoint:useq_"))

    expected = [f"tracepoint:{event}" for event in lines(in_tracefs("cat available_events"))]
    assert lasting(listed(command, "tracepoint:*")) == lasting(expected)


def test_a_tracepoint_s_fields_are_those_of_its_format():
    fields = re.findall(r"field:(.*?);", in_tracefs("cat events/sched/sched_switch/format"))
    name, *shown = listed("-lv", "tracepoint:sched:sched_switch")
    assert name == "tracepoint:sched:sched_switch"
    assert [re.search(r"(\w+)(\[\d+\])?$", field)[1] for field in shown] == [
        re.search(r"(\w+)(\[\d+\])?$", field)[1] for field in fields if " common_" not in field]


def test_uprobes_are_the_functions_that_nm_finds():
    functions = re.findall(r" [Tt] (in_\w+)", spawn(["nm", *workload("markers")]).stdout)
    assert sorted(listed("list", "uprobe:./markers:in_*")) == [
        f"uprobe:./markers:{name}" for name in sorted(functions)]


def test_usdt_probes_are_listed_once_each():
    assert sorted(listed("list", "usdt:./markers:*")) == [
        "usdt:./markers:app:request__done", "usdt:./markers:app:request__start",
        "usdt:./markers:p:n"]


def test_a_function_s_arguments_come_from_dwarf():
    _, parcel, priority, city = listed("-lv", "uprobe:./parcels:ship")
    assert re.fullmatch(r" +struct Parcel ?\* ?parcel", parcel)
    assert priority.strip() == "int priority"
    assert re.fullmatch(r" +(const )?char ?\* ?city", city)


def test_a_kernel_structure_is_listed_as_c():
    assert "".join(listed("-lv", "struct list_head")).replace(" ", "") == (
        "structlist_head{structlist_head*next;structlist_head*prev;};")


def test_sources_are_listed_with_their_fields():
    assert {"disk", "cpu", "syscall"} <= {line.split()[0] for line in listed("list")}
    fields = {tuple(line.split()[:2]) for line in listed("-lv", "disk")}
    assert {("latency", "duration"), ("bytes", "size")} <= fields


def test_a_source_is_summed_up_in_whole_sentences():
    doctors = run("doctor").stdout.split("\nSources\n")[1]
    summaries = [*listed("list", "sources"), *re.findall(r" yes  (.*)", doctors)]
    assert [line for line in summaries if not line.endswith(".")] == []
    assert any("cgroup. It belongs to the victim." in line for line in summaries)


def test_a_pattern_that_matches_nothing_is_an_error():
    [error] = run("list", "*no_such_probe*", status=1).errors
    assert "no_such_probe" in error.text


@pytest.mark.guest("6.1")
def test_kernel_functions_are_listed():
    expected = lines(in_tracefs("grep '^vfs_read' available_filter_functions"))
    assert sorted(listed("list", "kprobe:vfs_read*")) == sorted(f"kprobe:{n}" for n in expected)


@pytest.mark.parametrize("command", ["doctor", "--info"])
def test_doctor_knows_what_this_kernel_has(command):
    said = verdicts(run(command))
    for feature in ("privilege", "BTF", "tracepoint", "uprobe, usdt", "profile", "disk", "syscall",
                    "heap"):
        assert said[feature] == "yes"
    assert (said["kprobe"] == "yes") == Path("/sys/bus/event_source/devices/kprobe").exists()


def test_doctor_tells_the_unprivileged_what_to_do():
    output = run("doctor", under=["setpriv", "--bounding-set=-all", "--inh-caps=-all"])
    assert verdicts(output)["privilege"] == "no"
    assert "sudo" in output.stdout

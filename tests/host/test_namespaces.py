"""useq itself in a namespace other than the first gives what it gives outside."""

import datetime
import os
import time
from pathlib import Path

import pytest
from harness import Process, query, run, workload
from harness.places import WORKLOADS

NAMESPACES = {
    "later": ["--time", "--fork", "--boottime=1000000", "--monotonic=500000"],
    "earlier": ["--time", "--fork", "--boottime=-1"],
    "pid": ["--pid", "--fork", "--mount-proc"],
    "pid with the outer proc": ["--pid", "--fork"],
    "others": ["--mount", "--net", "--uts", "--ipc", "--cgroup"],
}


@pytest.mark.parametrize("flags", [
    pytest.param(flags, id=name, marks=[pytest.mark.everywhere] * (name == "later"))
    for name, flags in NAMESPACES.items()])
def test_times_counts_and_names_are_the_same(flags):
    program = ('syscall: trace(pid, stack) where name == "nanosleep"\n'
               'syscall: max(latency) as t where unfinished\n'
               f"uprobe:{WORKLOADS}/nap:main: count()\n"
               "interval:ms:10 /elapsed > 3600s/ { exit(9); }")
    # The command ends once a child has hung.
    script = f"{WORKLOADS}/nap 2 1; {{ {WORKLOADS}/interrupted hang & }} | head -n1; sleep 0.2"
    before = time.time()
    output = query(program, command=["sh", "-c", script], under=["unshare", *flags])
    after = time.time()

    events = output.of_type("event")
    assert [event["values"]["pid"] for event in events] == [output.report["pid"]] * 2
    for event in events:
        assert "main" in event["values"]["stack"]
        assert before <= datetime.datetime.fromisoformat(event["time"]).timestamp() <= after
    waited, calls = output.rows
    assert 0 < waited["t"] <= (after - before) * 1e9
    assert calls == {"count()": 1}


def test_the_mounts_of_a_container_can_be_entered_alone():
    inside = ["unshare", "--pid", "--fork", "--mount-proc", "sh", "-c", "echo ready; read a"]
    with Process(inside) as container:
        container.wait_for("ready")
        output = query(f"uprobe:{WORKLOADS}/nap:main: count() by ustack",
                       command=workload("nap", 1, 1),
                       under=["nsenter", "--mount", "--target", container.pid])
    assert (output.row["count()"], output.row["ustack"][-1]) == (1, "main")


def test_a_user_namespace_reads_counters_and_says_why_it_cannot_trace():
    inside = ["unshare", "--user", "--map-root-user"]
    assert query("cpu: utilization", "-d", "50ms", under=inside).row["utilization"] is not None
    [error] = run("-e", "syscall: count()", command=["true"], under=inside, status=1).errors
    assert "the host's user namespace" in error.text


@pytest.mark.guest("6.12")
def test_cgroups_have_their_outer_names_in_a_cgroup_namespace():
    own, other = Path("/sys/fs/cgroup/tracer/deep"), Path("/sys/fs/cgroup/traced")
    own.mkdir(parents=True)
    other.mkdir()
    (other.parent / "cgroup.subtree_control").write_text("+pids")
    (other / "pids.max").write_text("10")
    inside = ["sh", "-c", f'echo $$ > {own}/cgroup.procs; exec unshare --cgroup "$@"', "sh"]
    with Process(workload("flood", 10**12)) as target:
        (other / "cgroup.procs").write_text(str(target.pid))
        traced = query('syscall: count() by cgroup where cgroup == "/traced"',
                       "--cgroup", "/traced", "-d", "200ms", under=inside)
        used = run("use", "cgroups", "-p", target.pid, "-d", "100ms", "-f", "json", under=inside)
    for group in own, own.parent, other:
        os.rmdir(group)
    assert traced.row["cgroup"] == "/traced"
    assert '"/traced' in used.stdout and "/.." not in used.stdout

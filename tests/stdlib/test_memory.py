"""The memory sources, against getrusage, a cgroup's counters, /proc/vmstat and the kernel's log."""

import re
import signal
import time
from collections import Counter
from pathlib import Path

import pytest
from harness import Process, query, run, spawn, start, workload

PAGE = 4096


def counters(path):
    words = Path(path).read_text().split()
    return Counter(dict(zip(words[::2], map(int, words[1::2]))))


def inside(group, command):
    return ["sh", "-c", f'echo $$ > {group}/cgroup.procs && exec "$@"', "sh", *command]


@pytest.fixture
def limited_group():
    root = Path("/sys/fs/cgroup")
    (root / "cgroup.subtree_control").write_text("+memory")
    group = root / "limited"
    group.mkdir()
    (group / "memory.max").write_text("48M")
    yield group
    group.rmdir()


@pytest.mark.everywhere
def test_each_fault_has_its_address_and_kind(loop_device):
    output = query("memory.fault: count() by address, major",
                   command=workload("pages", "fault", 50, loop_device.path))

    def faults_from(start_address):
        rows = [{**row, "offset": int(row["address"], 16) - start_address} for row in output.rows]
        return sorted((row["offset"], row["major"], row["count()"])
                      for row in rows if 0 <= row["offset"] < 50 * PAGE)

    assert faults_from(output.report["fresh"]) == [(i * PAGE, False, 1) for i in range(50)]
    assert faults_from(output.report["stored"]) == [(i * PAGE, True, 1) for i in range(50)]
    assert output.report["major"] >= 50


@pytest.mark.guest
def test_a_cgroup_at_its_limit_stalls_and_the_kill_names_its_victim(limited_group, loop_device):
    program = ("memory.oom: trace(pid, comm, cgroup, rss, trigger)\n"
               "memory: count(), sum(latency) by kind, at_limit\n"
               "memory: count(), max(latency) by comm, kind, at_limit where unfinished\n"
               'rawtracepoint:mm_vmscan_lru_shrink_inactive /comm == "cksum"/ { exit(); }')
    with (start(program, "--cgroup", limited_group) as tracer,
          Process(inside(limited_group, workload("pages", "hold", 32))) as victim):
        victim.wait_for("ready")
        Path(f"/proc/{victim.pid}/oom_score_adj").write_text("1000")
        began = time.monotonic_ns()
        # It is spared, or else a victim slow to give its memory back would get it killed too.
        spawn(inside(limited_group, ["choom", "-n", "-1000", "--", "dd", "if=/dev/zero",
                                     "of=/dev/null", "bs=24M", "count=1"]), status=None)
        victim.finish(-signal.SIGKILL)
        # The page cache now has to make room, and the trace ends in the middle of that.
        (limited_group / "memory.max").write_text("8M")
        with Process(inside(limited_group, ["cksum", loop_device.path])):
            output = tracer.finish()
        elapsed = time.monotonic_ns() - began
    events = counters(limited_group / "memory.events")
    [logged] = re.findall(rf"Killed process {victim.pid} .* anon-rss:(\d+)kB, file-rss:(\d+)kB, "
                          r"shmem-rss:(\d+)kB", spawn(["dmesg"]).stdout)

    [kill] = output.events
    assert events["oom_kill"] == 1
    assert (kill["pid"], kill["comm"], kill["trigger"]) == (victim.pid, "pages", "dd")
    assert kill["cgroup"] == "/limited"
    # Each of two CPUs, or each thread, may hold back 64 pages of each of three kinds.
    assert kill["rss"] == pytest.approx(sum(map(int, logged)) * 1024, abs=2 * 3 * 64 * PAGE)

    stalls, cut_short = output.rows
    assert (stalls["kind"], stalls["at_limit"]) == ("reclaim", True)
    # The kernel reclaims 17 times before it kills. `max` also counts charges that could not wait.
    assert 17 <= stalls["count()"] <= events["max"]
    assert 0 < stalls["sum(latency)"] < elapsed
    assert 0 < cut_short.pop("max(latency)") < elapsed
    assert cut_short == {"comm": "cksum", "kind": "reclaim", "at_limit": True, "count()": 1}


@pytest.mark.guest
def test_a_machine_that_runs_short_stalls_only_those_who_allocate():
    before = counters("/proc/vmstat")
    with start("memory: count(), sum(latency) by comm, kind, at_limit") as tracer:
        # Neither this, nor the work of kswapd and kcompactd, is a stall.
        spawn(["tee", "/proc/sys/vm/compact_memory"], stdin="1")
        elapsed = spawn(workload("pages", "huge", 10000)).report["elapsed"]
        output = tracer.stop()
    change = counters("/proc/vmstat") - before
    stalls = {row["kind"]: row for row in output.rows if row["comm"] == "pages"}

    assert not {row["comm"] for row in output.rows} & {"tee", "kswapd0", "kcompactd0"}
    assert not any(row["at_limit"] for row in output.rows)
    # The kernel counts a reclaim again when it retries, and a compaction once for all its zones.
    assert 0 < stalls["reclaim"]["count()"] <= sum(
        count for name, count in change.items() if name.startswith("allocstall"))
    assert any(row["kind"] == "compaction" for row in output.rows) == bool(change["compact_stall"])
    assert 0 < sum(row["sum(latency)"] for row in stalls.values()) < elapsed


def test_oom_loads_where_the_kernel_names_the_victim_by_its_id(tmp_path):
    """No kernel here does, so two tracepoints swap names: wake_reaper passes only an id."""
    swapped = {b"mark_victim": b"wake_reaper", b"wake_reaper": b"mark_victim"}
    real, types = Path("/sys/kernel/btf/vmlinux"), tmp_path / "vmlinux"
    types.write_bytes(re.sub(b"|".join(swapped), lambda name: swapped[name[0]], real.read_bytes()))
    under = ["unshare", "--mount", "sh", "-ec", f'mount --bind {types} {real}; exec "$@"', "sh"]
    assert "task_struct" not in run("list", "-v", "rawtracepoint:mark_victim", under=under).stdout
    output = query("memory.oom: count(), sum(rss) by comm, trigger", command=["true"], under=under)
    assert output.rows == []

"""Built-ins and functions whose right answers depend on the machine or the run."""

import os
import pwd
import re
import time
from pathlib import Path

import pytest
from harness import query, spawn, workload
from harness.blocks import F, S, lines, maps, trace, values


def printed(expression):
    [value] = values(query(f"begin {{ print({expression}); exit(); }}"))
    return value


def kernel_address(symbol):
    found = re.search(rf"^(\w+) \w {symbol}$", Path("/proc/kallsyms").read_text(), re.M)
    return int(found[1], 16)


def test_the_task_and_its_parent():
    output = trace(f"{F} {{ print((pid, tid, cpid, ppid, comm, pcomm, curtask.comm, cpu)); }}",
                   "probed", "cpu=1", 1, "report")
    pid, ppid, cpu = (output.report[name] for name in ("pid", "ppid", "cpu"))
    assert values(output) == [[pid, pid, pid, ppid, "probed", "useq", "probed", cpu]]


def test_threads_share_a_pid_and_not_a_tid():
    output = trace(f"{F} {{ @pids[pid] = count(); @tids[tid] = count(); }}",
                   "probed", "flood=3", "report")
    assert maps(output)["@pids"] == {str(output.report["pid"]): output.report["calls"]}
    assert list(maps(output)["@tids"].values()) == [3] * output.report["threads"]


def test_the_user_and_the_group():
    output = query("tracepoint:syscalls:sys_enter_exit_group /pid == cpid/ "
                   "{ print((uid, gid, username)); }",
                   command=["setpriv", "--reuid=1", "--regid=2", "--clear-groups", "true"])
    assert values(output) == [[1, 2, pwd.getpwuid(1).pw_name]]


def test_the_processors():
    count, cpu, node = printed("(ncpus, cpu, numaid)")
    assert count == os.sysconf("SC_NPROCESSORS_CONF")
    assert Path(f"/sys/devices/system/cpu/cpu{cpu}/node{node}").exists()


def test_the_clocks():
    before = time.clock_gettime_ns(time.CLOCK_BOOTTIME)
    now, elapsed = printed("(nsecs, elapsed)")
    assert before <= now - elapsed <= now <= time.clock_gettime_ns(time.CLOCK_BOOTTIME)


def test_jiffies_are_the_kernel_s():
    def jiffies():
        return int(re.search(r"^jiffies: (\d+)", Path("/proc/timer_list").read_text(), re.M)[1])

    assert jiffies() <= printed("jiffies") <= jiffies()


def test_time_and_strftime_tell_the_time():
    before = int(time.time())
    output = query('begin { time("%s"); print(strftime("%s.%f", nsecs)); exit(); }')
    [by_time], [by_strftime] = output.of_type("time"), values(output)
    assert re.fullmatch(r"\d+\.\d{6}", by_strftime)
    for told in by_time["data"], by_strftime:
        assert before - 1 <= float(told) <= time.time() + 1


def test_rand_varies_over_32_bits():
    drawn = [int(key) for key in maps(query("begin { for ($i : 0..64) { @[rand] = 1; } exit(); }"))
             ["@"]]
    assert len(drawn) > 60 and 1 << 24 < max(drawn) < 1 << 32


@pytest.mark.guest("6.1")
def test_kernel_symbols_and_addresses():
    address = kernel_address("vfs_read")
    assert printed(f'(kaddr("vfs_read"), ksym({address}), str(kaddr("linux_banner"), 13))') == [
        address, "vfs_read", "Linux version"]


def test_user_symbols_and_addresses_in_a_pie():
    output = trace('uprobe:./markers:in_global { print(*(int32 *)uaddr("global_value")); '
                   'print(usym(uaddr("serve"))); print(usym(reg("ip"))); }', "markers")
    assert values(output) == [-7, "serve", "in_global"]


def test_kptr_and_uptr_change_nothing():
    output = trace(f"{S} {{ print((str(uptr(arg0)), str(kptr(arg0)), kptr(curtask).comm)); }}",
                   "probed", "s=text")
    assert values(output) == [["text", "text", "probed"]]


@pytest.mark.guest
def test_cgroups_by_number_and_by_path():
    group = Path("/sys/fs/cgroup/builtins")
    group.mkdir()
    try:
        output = query(f't:syscalls:sys_enter_exit_group /cgroup == cgroupid("{group}")/ '
                       "{ print((cgroup, cgroup_path(cgroup))); }",
                       command=["sh", "-c", f"echo $$ >{group}/cgroup.procs"])
        [[number, path]] = values(output)
        assert number == group.stat().st_ino
        assert path == "unified:/builtins"
    finally:
        group.rmdir()


def test_stacks_take_a_depth_and_a_style():
    output = trace('uprobe:./frames:f { printf("%s|%s|%s", ustack(1), ustack(perf, 1), '
                   "ustack(raw, 1)); }", "frames", flags=())
    plain, perf, raw = (lines(part) for part in output.stdout.split("|"))
    assert plain == ["        f+0"]
    assert perf == [f"\t{raw[0]} f+0 ({workload('frames')[0]})"]
    symbol = re.search(r"^(\w+) T f$", spawn(["nm", *workload("frames")]).stdout, re.M)
    assert int(raw[0], 16) % 4096 == int(symbol[1], 16) % 4096


@pytest.mark.parametrize("name, rank", [
    ("p50", 500), ("p90", 900), ("p95", 950), ("p99", 990), ("p999", 999)])
def test_percentiles_in_blocks(name, rank):
    output = query(f"begin {{ for ($i : 1..1001) {{ @ = {name}($i * 1000); }} exit(); }}")
    assert maps(output)["@"] == pytest.approx(rank * 1000, rel=0.02)

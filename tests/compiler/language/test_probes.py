"""Probes that need more set-up than a script test has."""

import os
import re
import shutil
from pathlib import Path

import pytest
from harness import GUEST, Process, query, run, spawn, start, workload
from harness.blocks import lines, maps, trace, values
from harness.setups.devices import load_module


@pytest.mark.everywhere
def test_a_semaphore_is_raised_for_a_command():
    output = trace("usdt:./guarded:app:costly { print(arg0); }", "guarded")
    assert (values(output), output.report) == ([42], {"semaphore": 1})
    assert spawn(workload("guarded")).report == {"semaphore": 0}


def test_a_semaphore_rises_and_falls_in_a_running_process():
    with Process(workload("guarded", "wait")) as target:
        output = query("usdt:*:app:costly { @ = arg0; exit(); }", "-p", target.pid)
        assert maps(output) == {"@": 42}
        assert target.finish().report == {"semaphore": 1}


def test_a_uprobe_without_a_target_sees_every_process_of_its_file(tmp_path):
    program = shutil.copy(*workload("probed"), tmp_path)
    with start(f"uprobe:{program}:f {{ @[arg0] = count(); }}") as tracer:
        spawn([program, 1, 2])
        spawn([program, 2])
        assert maps(tracer.stop()) == {"@": {"1": 1, "2": 2}}


def test_a_command_confines_uprobes_and_not_tracepoints(tmp_path):
    program, group = shutil.copy(*workload("probed"), tmp_path), os.getpid()
    with start(f"uprobe:{program}:f {{ @calls = count(); }} "
               f"t:syscalls:sys_enter_lseek /args.whence == {group}/ {{ @seeks = count(); }}",
               "-c", f"{program} pause") as tracer:
        spawn([program, 1])
        spawn(workload("seek", f"{group}:1"))
        counts = maps(tracer.stop())
    assert (counts.get("@calls", 0), counts["@seeks"]) == (0, 1)


@pytest.mark.guest
def test_a_target_in_a_container(tmp_path):
    """Its program is at a path that exists only in its mounts, and it believes that it is pid 1."""
    script = (f"mount -t tmpfs none {tmp_path}; cp {workload('probed')[0]} {tmp_path}/app; "
              f"exec {tmp_path}/app report flood={1 << 60}")
    with Process(["unshare", "--mount", "--pid", "--fork", "sh", "-ec", script],
                 env={"WORKLOAD_REPORT": "/dev/stdout"}) as container:
        container.wait_for('"pid": 1,')
        pid = int(Path(f"/proc/{container.pid}/task/{container.pid}/children").read_text())
        assert not (tmp_path / "app").exists()
        output = query(f'uprobe:{tmp_path}/app:f {{ @[pid, usym(reg("ip"))] = 1; exit(); }}',
                       "-p", pid)
    assert maps(output) == {"@": {f"{pid},f": 1}}


@pytest.mark.guest
def test_a_module_s_functions_and_types():
    load_module("loop")
    output = query("kprobe:loop:lo_release /pid == cpid/ { @closes = count(); } "
                   "fentry:loop:lo_release /pid == cpid/ "
                   "{ @number = ((struct loop_device *)args.disk.private_data).lo_number; }",
                   command=["head", "-c0", "/dev/loop5"])
    assert maps(output) == {"@closes": 1, "@number": 5}


@pytest.mark.guest
def test_an_iterator_visits_each_task():
    with Process(workload("nap", 1, 600_000)) as napper:
        output = run("-e", 'iter:task { printf("%d %s\\n", ctx.task.pid, ctx->task->comm); }')
        assert lines(output.stdout).count(f"{napper.pid} nap") == 1
    assert "2 kthreadd" in lines(output.stdout)


@pytest.mark.everywhere
def test_samples_and_software_events_fall_on_a_busy_command():
    output = trace("profile:hz:499, software:cpu-clock:2000000, software:faults:1 /pid == cpid/ "
                   "{ @[probe] = count(); }", "spin", 1, 200)
    assert maps(output)["@"].keys() == {
        "profile:hz:499", "software:cpu-clock:2000000", "software:faults:1"}


def test_a_hardware_counter_counts_or_is_said_to_be_absent():
    has_counters = any(Path("/sys/bus/event_source/devices").glob("cpu*/events/instructions"))
    output = trace("hardware:instructions:100000 /pid == cpid/ { @ = count(); }", "spin", 1, 50,
                   status=0 if has_counters else 1)
    if has_counters:
        assert maps(output)["@"] > 0
    else:
        [error] = output.errors
        assert re.search(r"no such hardware counter(.|\n)*profile", error.text)


@pytest.mark.parametrize("provider", ["kprobe", "kretprobe", "fentry", "fexit"])
def test_a_kernel_function_attaches_or_one_message_suggests_another_way(provider):
    """Which it is depends on the host's kernel. The guests show that these probes work."""
    output = run("--dry-run", "-e", f"{provider}:vfs_read {{ @ = count(); }}", status=None)
    assert len(output.diagnostics) == output.status <= (0 if GUEST else 1)
    for error in output.diagnostics:
        assert re.search(rf"{provider.replace('ret', '')}(.|\n)*source.*tracepoint", error.text)
    assert "libbpf" not in output.stderr


@pytest.mark.everywhere
@pytest.mark.parametrize("mode, in_first_thread", [("w", 5), ("rw", 8)])
def test_a_watchpoint_follows_a_command_s_threads(mode, in_first_thread):
    output = trace(f"watchpoint:0x10000000:8:{mode} "
                   '{ @[pid == tid, usym(reg("ip"))] = count(); }', "watched")
    assert maps(output) == {"@": {"true,main": in_first_thread, "false,write_seven_times": 7}}


def test_a_watchpoint_is_set_in_each_thread_of_a_running_process():
    with Process(workload("watched", "wait")) as target:
        target.wait_until(lambda: len(os.listdir(f"/proc/{target.pid}/task")) == 2)
        with start("watchpoint:0x10000000:8:w: count()", "-p", target.pid) as useq:
            target.finish()
            assert useq.finish().row == {"count()": 12}


@pytest.mark.guest("6.1")
def test_a_kprobe_finds_the_compiler_s_copy():
    [copy] = re.findall(r" (finish_task_switch\S*)$", Path("/proc/kallsyms").read_text(), re.M)
    assert copy == "finish_task_switch.isra.0"
    output = trace("kprobe:finish_task_switch /pid == cpid/ { @[func] = count(); }", "nap", 3, 1)
    assert maps(output)["@"][copy] >= 3
    assert f"so useq probes `{copy}`" in output.stderr
    refused = run("-e", "kprobe:finish_task_switch { @[arg0] = count(); }", status=1)
    assert "may have moved or dropped them" in refused.errors[0].text
    doubted = run("--emit", "core", "-e", f"kprobe:{copy} {{ @[arg0] = count(); }}")
    assert "may mean nothing" in doubted.stderr


@pytest.mark.guest("6.1")
def test_missing_probes_covers_a_function_that_cannot_be_probed():
    """The kernel's handler of breakpoints is marked NOKPROBE_SYMBOL."""
    program = "kprobe:do_int3 { @ = count(); } begin { print(1); exit(); }"
    assert "do_int3" in run("-q", "-e", program, status=1).errors[0].text
    ignored = run("-q", "-e", 'config = { missing_probes = "ignore" } ' + program)
    assert (ignored.stdout.split(), ignored.stderr) == (["1"], "")
    warned = run("-q", "-e", 'config = { missing_probes = "warn" } ' + program)
    assert warned.stdout.split() == ["1"] and "going on without kprobe:do_int3" in warned.stderr


@pytest.mark.guest
def test_percpu_kaddr_finds_each_cpu_s_copy():
    output = query("""begin {
        for ($i : 0..ncpus) { print(((struct rq *)percpu_kaddr("runqueues", $i)).cpu); }
        print(((struct rq *)percpu_kaddr("runqueues")).curr == curtask);
        print((uint64)percpu_kaddr("runqueues", ncpus));
    }""")
    assert values(output) == [*range(os.sysconf("SC_NPROCESSORS_CONF")), True, 0]
    refused = run("-e", 'begin { print(percpu_kaddr("jiffies")); }', status=1)
    assert "not a per-CPU variable" in refused.errors[0].text

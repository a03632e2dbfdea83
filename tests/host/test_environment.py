"""Machines that lack something: a tracefs mount, privilege, or the kernel's BTF."""

import re
from pathlib import Path

import pytest
from harness import GUEST, USEQ, Process, query, run, spawn, workload
from harness.inputs.samples import SEEK
from harness.places import WORKLOADS
from harness.process import NOBODY

PROGRAMS = {"source": "disk: hist(latency)", "tracepoint": f"{SEEK}: count()"}
for_each_program = pytest.mark.parametrize("program", PROGRAMS.values(), ids=PROGRAMS)


def in_private_mounts(script):
    """A wrapper that runs `script`, in which "$@" is useq's command line."""
    return ["unshare", "--mount", "--propagation", "private", "sh", "-ec", script, "sh"]


@pytest.mark.everywhere
def test_tracepoints_work_without_tracefs_and_no_mount_changes(tmp_path):
    script = """
        umount --all --lazy --types tracefs,debugfs
        cp /proc/self/mountinfo before
        "$@"
        cp /proc/self/mountinfo after
    """
    output = query("tracepoint:syscalls:sys_enter_exit_group: count() by comm", cwd=tmp_path,
                   under=in_private_mounts(script),
                   command=["cp", "/proc/self/mountinfo", "during"])

    assert output.row == {"comm": "cp", "count()": 1}
    before, during, after = ((tmp_path / name).read_text()
                             for name in ("before", "during", "after"))
    assert " - tracefs " not in before
    assert before == during == after


@pytest.mark.guest
def test_tracepoints_work_with_tracefs_mounted():
    script = 'mount -t tracefs none /sys/kernel/tracing; exec "$@"'
    output = query("tracepoint:syscalls:sys_enter_exit_group: count()", command=["true"],
                   under=in_private_mounts(script))
    assert output.row == {"count()": 1}


def assert_explains(output, cause, remedy):
    [error] = output.errors
    assert re.search(cause, error.text) and re.search(remedy, error.text)
    assert "libbpf:" not in output.stderr
    assert output.stdout == ""


@for_each_program
def test_an_ordinary_user_is_told_to_use_sudo(program):
    # Through a descriptor, since that user may not be able to reach the checkout.
    with USEQ.open("rb") as binary:
        output = spawn([*NOBODY, f"/proc/self/fd/{binary.fileno()}", "-d", "10ms", "-e", program],
                       pass_fds=[binary.fileno()], status=1)
    assert_explains(output, "root|privilege", "sudo")


@pytest.mark.everywhere
def test_root_without_capabilities_is_told_which_it_lacks():
    output = run("-d", "10ms", "-e", PROGRAMS["source"], status=1,
                 under=["setpriv", "--bounding-set=-all", "--inh-caps=-all"])
    assert_explains(output, "CAP_BPF", "CAP_PERFMON")


@pytest.mark.everywhere
def test_missing_btf_is_named_with_its_remedy():
    script = 'mount -t tmpfs none /sys/kernel/btf; exec "$@"'
    output = run("-d", "10ms", "-e", PROGRAMS["source"], under=in_private_mounts(script), status=1)
    assert_explains(output, "BTF", "CONFIG_DEBUG_INFO_BTF")


def holding(*names):
    return ["setpriv", "--bounding-set=" + ",".join(["-all", *(f"+{name}" for name in names)])]


TWO_CAPABILITIES = holding("bpf", "perfmon")


def test_only_two_capabilities_are_needed():
    program = 'syscall: count() by stack where name == "lseek"; cpu: count(); profile: count()'
    output = run("-f", "json", "-e", program, command=workload("seek", 1, 2),
                 under=TWO_CAPABILITIES)
    # With no names for the kernel's frames, those that call each tracer stay in the stack, and they
    # change when another tracer attaches.
    calls = [row for row in output.rows if "stack" in row]
    assert sum(row["count()"] for row in calls) == 2
    assert {row["stack"][0] for row in calls} == {"_start"}
    for held, missing in ("bpf", "CAP_PERFMON"), ("perfmon", "CAP_BPF"):
        [error] = run("-d", "10ms", "-e", program, under=holding(held), status=1).errors
        assert f"lacks {missing}\n" in error.text


@pytest.mark.everywhere
def test_uprobes_and_usdt_run_with_two_capabilities_or_name_the_third():
    """Before the bulk link, a uprobe took a perf event, and that takes CAP_SYS_ADMIN."""
    program = ("uprobe:./guarded:main: count(); uretprobe:./guarded:main: count();"
               "usdt:./guarded:app:costly: sum(arg0)")
    output = query(program, command=workload("guarded"), cwd=WORKLOADS, under=TWO_CAPABILITIES,
                   status=1 if GUEST == "6.1" else 0)
    if output.status:
        assert_explains(output, "CAP_SYS_ADMIN", "sudo")
    else:
        assert output.rows == [{"count()": 1}, {"count()": 1}, {"sum(arg0)": 42}]
        assert output.report == {"semaphore": 1}


@pytest.mark.guest("6.12")
def test_debian_keeps_perf_events_for_a_third_capability():
    assert Path("/proc/sys/kernel/perf_event_paranoid").read_text() == "3\n"
    output = run("-d", "10ms", "-e", "profile: count()", under=TWO_CAPABILITIES, status=1)
    assert_explains(output, "CAP_SYS_ADMIN", "sudo")
    output = query('kprobe:hrtimer_nanosleep: count() where comm == "nested"',
                   command=workload("nested", 1, 3, 1), under=TWO_CAPABILITIES)
    assert output.row == {"count()": 3}


def test_mounting_tracefs_names_its_capability():
    unmounted = in_private_mounts('umount --all --lazy --types tracefs,debugfs; exec "$@"')
    output = run("-e", PROGRAMS["tracepoint"], under=[*unmounted, *TWO_CAPABILITIES], status=1)
    assert_explains(output, "CAP_SYS_ADMIN", "/sys/kernel/tracing")


def test_kernel_frames_without_names_name_their_capability():
    for under in [], TWO_CAPABILITIES:
        is_hidden = not int(spawn([*under, "tail", "-n1", "/proc/kallsyms"]).stdout.split()[0], 16)
        output = query('syscall: count() by stack where name == "lseek"', under=under,
                       command=workload("seek", 1))
        assert ("CAP_SYSLOG" in output.stderr) == is_hidden


def test_another_user_s_process_names_the_capability_that_shows_its_files():
    with Process(["setpriv", "--reuid=65534", "sleep", 1000]) as target:
        target.wait_until(lambda: Path(f"/proc/{target.pid}/comm").read_text() == "sleep\n")
        for under in [], TWO_CAPABILITIES:
            output = run("--emit", "core", "-p", target.pid, "-e", "uprobe:libc:getppid {}",
                         under=under)
            assert ("CAP_SYS_PTRACE" in output.stderr) == bool(under)


@pytest.mark.guest("6.1")
def test_the_kernel_s_limit_on_a_block_s_maps_is_not_called_a_bug():
    program = "begin {" + "".join(f"@m{i}[1] = 1;" for i in range(65)) + "}"
    assert_explains(run("-e", program, status=1), "too large for the kernel.* 64 ", "split it")

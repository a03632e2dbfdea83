"""Machines that lack something: a tracefs mount, privilege, or the kernel's BTF."""

import re

import pytest
from harness import USEQ, query, run, spawn, workload
from harness.samples import SEEK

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
        output = spawn(["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups",
                        f"/proc/self/fd/{binary.fileno()}", "-d", "10ms", "-e", program],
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


def test_only_two_capabilities_are_needed():
    def holding(*names):
        return ["setpriv", "--bounding-set=" + ",".join(["-all", *(f"+{name}" for name in names)])]

    program = 'syscall: count() by stack where name == "lseek"; cpu: count(); profile: count()'
    output = run("-f", "json", "-e", program, command=workload("seek", 1, 2),
                 under=holding("bpf", "perfmon"))
    assert (output.rows[0]["count()"], output.rows[0]["stack"][0]) == (2, "_start")
    for held, missing in ("bpf", "CAP_PERFMON"), ("perfmon", "CAP_BPF"):
        [error] = run("-d", "10ms", "-e", program, under=holding(held), status=1).errors
        assert f"lacks {missing}\n" in error.text

"""The static useq that scripts/release builds, alone in an empty root, in a guest."""

import fnmatch
import re
import shutil

import pytest

from harness import Process, spawn, workload
from harness.output import tables
from harness.places import release_build
from harness.process import HEARTBEAT_BLOCK, HEARTBEAT_LINE

pytestmark = [pytest.mark.slow, pytest.mark.guest("6.1")]


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    """Its mounts are in a namespace of its own, and go with it."""
    root = tmp_path_factory.mktemp("empty")
    for folder in "dev", "proc", "sys":
        (root / folder).mkdir()
    shutil.copy(release_build() / "useq", root)
    return ["unshare", "--mount", "sh", "-ec",
            'for at in dev proc sys; do mount --rbind /$at "$0/$at"; done; exec chroot "$0" "$@"',
            root, "/useq"]


def test_it_traces_a_disk_and_takes_whole_stacks(alone, loop_device):
    program = f"""
        disk: count(), hist(latency) where dev == "{loop_device.name}" && op == "read"
        profile: count() by stack.user as stack where comm == "stacks"
        tracepoint:syscalls:sys_enter_lseek /comm == "stacks" && args.fd == 987/ {{ @main = pid; }}
        profile:hz:99 /pid && pid == @main/ {{ if (++@samples == 30) {{ printf("in %d", pid); }} }}
        end {{ clear(@samples); clear(@main); }}"""
    with Process([*alone, "-f", "json", "-e", program + HEARTBEAT_BLOCK]) as tracer:
        tracer.wait_until(lambda: HEARTBEAT_LINE.search(tracer.stdout))
        spawn(["dd", f"if={loop_device.path}", "of=/dev/null", "bs=4k", "count=50", "iflag=direct"])
        with Process(workload("stacks", "sort", 10**9)) as sorter:
            tracer.wait_for(f"in {sorter.pid}")
            disk, samples = tables(tracer.stop())
    assert disk[0]["count()"] == 50
    sorting = [row["stack"] for row in samples if "third" in row["stack"]]
    assert sorting
    for stack in sorting:
        assert stack[0] == "_start"
        assert stack[stack.index("main"):][:4] == ["main", "first", "second", "third"]


def test_why_names_a_lock_and_its_holder(alone, tmp_path):
    lock = tmp_path / "lock"
    with Process(["flock", lock, "sh", "-c", "echo held; read x"]) as holder:
        holder.wait_for("held")
        with Process(["flock", lock, "true"]) as waiter:
            waiter.wait_until(lambda: "->" in open("/proc/locks").read())
            said = spawn([*alone, "why", "-p", waiter.pid], status=None).stdout
    assert re.search(rf"^1\. .*lock(?s:.*)\b{holder.pid}\b", said, re.M)


def test_it_reads_utf16_and_names_users_without_the_c_library_s_modules(alone, tmp_path):
    script = tmp_path / "script.useq"
    script.write_text('begin { printf("\U0001d11e %s\\n", username); exit(); }', "utf-16")
    assert spawn([release_build() / "useq", "-q", script]).stdout.strip() == "\U0001d11e root"
    # Its own root has no names, so they are the machine's.
    said = spawn([*alone, "-q", "-e", "begin { print(username); exit(); }"])
    assert said.stdout.strip() == "root"


def test_every_library_that_is_linked_in_has_its_licence():
    licenses = (release_build() / "third-party-licenses.txt").read_text()
    covered = " ".join(re.findall(r"^======== \S+-dev: (.*)", licenses, re.M)).split()
    with (release_build() / "useq.map").open() as lines:
        linked = {line[5:].strip().rsplit("/", 1)[-1] for line in lines
                  if line.startswith("LOAD ") and line.endswith(".a\n")}
    assert {"libc.a", "libbpf.a", "libLLVMCore.a"} < linked
    assert not [name for name in linked if not name.startswith("libuseq_") and
                not any(fnmatch.fnmatch(name, pattern) for pattern in covered)]
    assert "GNU LESSER GENERAL PUBLIC LICENSE" in licenses and "Apache License" in licenses

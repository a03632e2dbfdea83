"""The disk source on stacked devices, against fio's own totals and each layer's counters.

Starting useq and fio is slow under emulation, so one run of fio has a job for each stack.
"""

import contextlib
import json
import os
import shlex
import struct
import subprocess
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from types import SimpleNamespace

import pytest
from harness import Process, query, spawn, start
from harness.output import flatten
from harness.places import GUEST
from harness.setups.devices import (Disk, array, dd, load_module, loop_device, mapped, null_disk,
                                    nvme_namespace)

SECTOR = 512
CIPHER = f"aes-xts-plain64 {'0123456789abcdef' * 2}{'fedcba9876543210' * 2} 0"
STACKS = ["linear", "linear on raid1", "raid0", "raid10", "raid5", "striped", "crypt on raid0",
          "delay", "thin", "partition", "multipath", "linear on multipath", "loop"]
NVME_STACKS = ["nvme", "linear on nvme"]

PROGRAM = """
disk: count(), sum(bytes), hist(latency) as h by pid, comm, op
disk: count(), sum(bytes), hist(latency) as h by dev, pid, op
disk: count() by dev where unfinished
disk: count() by comm where dev != "exported0" && dev != "exported1" && dev != "under_loop"
"""

pytestmark = pytest.mark.guest
every_stack = pytest.mark.parametrize("name", STACKS + [
    pytest.param(name, marks=pytest.mark.guest("6.12")) for name in NVME_STACKS])


@dataclass
class Stack:
    top: Disk
    below: list[Disk] = field(default_factory=list)  # those whose I/O is all fio's own
    options: str = ""


def memory_disk(name):
    """With a cache, it takes flushes. With one queue, it completes requests in a soft interrupt, as
    loop and multipath do: the kernel would skip a probe that interrupted its own run in a task."""
    return null_disk(name, memory_backed=1, cache_size=8, poll_queues=0)


def partition_of(disk):
    with open(disk.path, "r+b") as file:
        file.write(bytes(446) + struct.pack("<4xB3xII48xH", 0x83, 2048, 65536, 0xaa55))
    subprocess.run(["blockdev", "--rereadpt", disk.path], check=True)
    return f"{disk.path}p1"


def multipath_over(first, second):
    load_module("dm_round_robin")
    return mapped("multipath", f"0 0 1 1 round-robin 0 2 1 {first.path} 1 {second.path} 1")


def dmsetup(command, disk, *arguments):
    name = Path("/sys/block", disk.name, "dm/name").read_text().strip()
    subprocess.run(["dmsetup", command, "--noudevsync", name, *arguments], check=True)


@contextlib.contextmanager
def ext4_on(disk, folder):
    subprocess.run(["mkfs.ext4", "-q", "-O", "^has_journal", "-E", "lazy_itable_init=0,nodiscard",
                    disk.path, "96M"], check=True)
    subprocess.run(["mount", "-o", "noatime", disk.path, folder], check=True)
    try:
        yield
    finally:
        subprocess.run(["umount", folder], check=True)


def build_stacks(keep, folder):
    names = (f"member{number}" for number in range(100))

    def disks(count):
        return [keep(memory_disk(next(names))) for _ in range(count)]

    def linear_on(stack):
        return Stack(keep(mapped("linear", f"{stack.top.path} 0")), [stack.top, *stack.below])

    def raid(level, count):
        members = disks(count)
        return Stack(keep(array(level, members)), members)

    def multipath():
        paths = disks(2)
        return Stack(keep(multipath_over(*paths)), paths)

    stripes, [slow, parted, metadata, data] = disks(2), disks(4)
    encrypted = raid("raid0", 2)
    pool = keep(mapped("thin-pool", f"{metadata.path} {data.path} 128 0 1 skip_block_zeroing"))
    dmsetup("message", pool, "0", "create_thin 0")
    stacks = {
        "linear": linear_on(Stack(*disks(1))),
        "linear on raid1": linear_on(raid("raid1", 2)),
        "raid0": raid("raid0", 2),
        "raid10": raid("raid10", 4),
        "raid5": Stack(raid("raid5", 3).top),
        "striped": Stack(keep(mapped("striped", f"2 32 {stripes[0].path} 0 {stripes[1].path} 0")),
                         stripes),
        "crypt on raid0": Stack(keep(mapped("crypt", f"{CIPHER} {encrypted.top.path} 0")),
                                [encrypted.top, *encrypted.below]),
        "delay": Stack(keep(mapped("delay", f"{slow.path} 0 1")), [slow]),
        "thin": Stack(keep(mapped("thin", f"{pool.path} 0"))),
        "partition": Stack(keep(mapped("linear", f"{partition_of(parted)} 0")), [parted]),
        "multipath": multipath(),
        "linear on multipath": linear_on(multipath()),
    }
    keep(ext4_on(keep(memory_disk("under_loop")), folder))
    stacks["loop"] = Stack(keep(loop_device(folder / "image", 32 << 20)))
    if GUEST == "6.12":
        for number, name in enumerate(NVME_STACKS):
            exported = keep(memory_disk(f"exported{number}"))
            namespace, path = keep(nvme_namespace(exported))
            stacks[name] = Stack(namespace, [path])
        stacks["linear on nvme"] = linear_on(stacks["linear on nvme"])
    return stacks


def fio(stacks, report):
    """Half of these blocks cross the end of a 16 KiB chunk. The jobs take turns, so that one's
    completions do not interrupt another's."""
    jobs = [word for name, stack in stacks.items()
            for word in (f"--name={name}", f"--filename={stack.top.path}")]
    return ["fio", "--output-format=json", f"--output={report}", "--direct=1", "--rw=randrw",
            "--bs=8k", "--offset=4k", "--size=8m", "--number_ios=50", "--fdatasync=5",
            "--stonewall", *jobs]


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    report = tmp_path_factory.mktemp("fio") / "report.json"
    with contextlib.ExitStack() as cleanup:
        stacks = build_stacks(cleanup.enter_context, tmp_path_factory.mktemp("mount"))
        layers = [disk for stack in stacks.values() for disk in (stack.top, *stack.below)]
        os.sync()
        before = {disk.name: disk.counters() for disk in layers}
        with start(PROGRAM) as tracer:
            targeted = query(PROGRAM, command=fio(stacks, report))
            whole = tracer.stop()
        happened = {disk.name: disk.counters() - before[disk.name] for disk in layers}
    jobs = {job["jobname"]: job for job in json.loads(report.read_text())["jobs"]}
    views = {}
    for name, output in (("-c", targeted), ("all", whole)):
        assert not output.lost
        tables = ([flatten(row) for row in result["rows"]] for result in output.results)
        views[name] = SimpleNamespace(
            **dict(zip(("once", "by_dev", "unfinished", "outside_servers"), tables)))
    return SimpleNamespace(stacks=stacks, jobs=jobs, happened=happened, views=views)


@pytest.fixture(params=["-c", "all"])
def view(request, seen):
    return seen.views[request.param]


def pid_of_job(view, stack):
    [pid] = {row["pid"] for row in view.by_dev if row["dev"] == stack.top.name}
    return pid


@every_stack
def test_an_io_counts_once_and_has_its_owner(seen, view, name):
    pid, job = pid_of_job(view, seen.stacks[name]), seen.jobs[name]
    rows = {row["op"]: row for row in view.once if row["pid"] == pid}
    assert job["read"]["total_ios"] and job["write"]["total_ios"] and job["sync"]["lat_ns"]["N"]
    assert {op: (row["comm"], row["count()"], row["h"]["count"], row["sum(bytes)"])
            for op, row in rows.items()} == {
        "flush": ("fio", *[job["sync"]["lat_ns"]["N"]] * 2, 0),
        **{op: ("fio", *[job[op]["total_ios"]] * 2, job[op]["io_bytes"])
           for op in ("read", "write")}}


@every_stack
def test_by_dev_sees_each_layer_in_the_owner_s_name(seen, view, name):
    stack = seen.stacks[name]
    pid = pid_of_job(view, stack)
    for disk in stack.below:
        rows = [row for row in view.by_dev if row["dev"] == disk.name and row["op"] != "flush"]
        assert all(row["pid"] == pid and row["h"]["count"] == row["count()"] for row in rows)
        assert Counter({row["op"]: row["sum(bytes)"] for row in rows}) == Counter(
            {op: seen.happened[disk.name][f"{op}_sectors"] * SECTOR for op in ("read", "write")})


def test_nothing_is_left_unfinished(view):
    assert view.unfinished == []


def test_no_kernel_thread_is_given_an_application_s_io(seen):
    assert {row["comm"] for row in seen.views["all"].outside_servers} == {"fio"}


def test_which_layers_a_program_sees():
    with (null_disk("first") as first, null_disk("second") as second,
          array("raid1", [first, second]) as mirror,
          mapped("linear", f"{mirror.path} 0") as volume):
        program = f"""
            disk: count(), sum(bytes)
            disk: count() where dev == "first"
            disk: count() where dev != "first"
            disk: count() where dev == "first" || op == "write"
            disk: count(), count(dev == "{mirror.name}") as mirrored, hist(service) as served
            disk: count() where queue >= 0
            check disk: count() == 13
            disk {{ @once = count(); }}
            disk {{ @each[dev] = count(); }}"""
        output = query(program, command=["sh", "-c", f"""
            dd if=/dev/zero of={volume.path} oflag=direct bs=4k count=10 status=none
            dd if={second.path} of=/dev/null iflag=direct bs=4k count=3 status=none"""])
    [total], [member], [others], [either], [mixed], [queued] = (
        [flatten(row) for row in result["rows"]] for result in output.results[:6])
    # Three of them are reads of a member, past the array.
    assert total == {"count()": 13, "sum(bytes)": 13 * 4096}
    assert (member["count()"], others["count()"], either["count()"]) == (10, 13, 10)
    assert (mixed["count()"], mixed["mirrored"]) == (13, 10)
    assert mixed["served"]["count"] == queued["count()"] == 23
    maps = {name: value for record in output.records if record["type"] == "map"
            for name, value in record["data"].items()}
    assert maps == {"@once": 13,
                    "@each": {volume.name: 10, mirror.name: 10, "first": 10, "second": 13}}


def test_what_the_kernel_writes_back_to_a_loop_device_s_file_is_not_counted_again(tmp_path):
    size = 4 << 20
    with (memory_disk("backing") as backing, ext4_on(backing, tmp_path),
          loop_device(tmp_path / "image") as loop):
        os.sync()
        with start('disk: sum(bytes) where op == "write"\n'
                   'disk: sum(bytes) where op == "write" && dev == "backing"') as tracer:
            spawn(["dd", "if=/dev/zero", f"of={loop.path}", "oflag=direct", f"bs={size}",
                   "count=1"])
            os.sync()
            once, below = (row["sum(bytes)"] for row in tracer.stop().rows)
    assert below >= size
    # The rest is the file system's own bookkeeping.
    assert size <= once < size + size // 4


def test_a_cgroup_has_its_writeback_and_what_its_limit_held_back():
    group = Path("/sys/fs/cgroup/writer")
    (group.parent / "cgroup.subtree_control").write_text("+io +memory")
    with (null_disk("shared") as disk, open(disk.path, "rb"), contextlib.ExitStack() as stack):
        group.mkdir()
        stack.callback(group.rmdir)
        number = Path("/sys/block", disk.name, "dev").read_text().strip()
        (group / "io.max").write_text(f"{number} riops=20")
        with start("disk: sum(bytes) by op, cgroup", "--cgroup", group) as tracer:
            spawn(["sh", "-ec", f"""echo $$ > {group}/cgroup.procs
                   dd if=/dev/zero of={disk.path} bs=1M count=1 seek=8
                   {shlex.join(dd(disk, 4096, 10))}"""])
            os.sync()
            rows = tracer.stop().rows
        charged = dict(word.split("=") for word in (group / "io.stat").read_text().split()[1:])
    assert {row["cgroup"] for row in rows} == {"/writer"}
    assert {row["op"]: row["sum(bytes)"] for row in rows} == {"read": 10 * 4096, "write": 1 << 20}
    assert int(charged["wbytes"]) == 1 << 20


def test_a_read_that_multipath_retries_on_another_path_counts_once():
    with (null_disk("broken", badblocks="+0-1000", poll_queues=0) as broken,
          memory_disk("sound") as sound, multipath_over(broken, sound) as top):
        output = query("disk: count() by op, error\ndisk: count() by dev, error",
                       command=dd(top, 4096, 10))
    once, *each = output.rows
    assert once == {"op": "read", "error": None, "count()": 10}
    assert {(row["dev"], row["error"]): row["count()"] for row in each} == {
        (top.name, None): 10, ("sound", None): 10, ("broken", "EIO"): 1}
    assert not output.lost


@pytest.mark.guest("6.12")
def test_every_part_of_a_read_that_an_nvme_namespace_splits_has_its_owner_and_latency():
    with memory_disk("exported") as exported, nvme_namespace(exported) as (namespace, path):
        namespace.tune("max_sectors_kb", 64)
        before = path.counters()
        output = query("disk: count(latency > 0) as timed, sum(bytes) by comm\n"
                       "disk: count() where unfinished", command=dd(namespace, 256 << 10, 5))
        happened = path.counters() - before
    assert happened["reads"] > 5
    assert output.rows == [{"comm": "dd", "timed": happened["reads"], "sum(bytes)": 5 * 256 << 10},
                           {"count()": 0}]


def test_a_hung_io_is_unfinished_once():
    with (null_disk("idle") as disk, mapped("linear", f"{disk.path} 0") as lower,
          mapped("linear", f"{lower.path} 0") as upper, contextlib.ExitStack() as stack):
        tracer = stack.enter_context(start("disk: count() by comm where unfinished\n"
                                           "disk: count() by dev where unfinished"))
        dmsetup("suspend", lower)
        reader = stack.enter_context(Process(dd(upper, 4096, 1)))
        stack.callback(dmsetup, "resume", lower)
        reader.wait_until(lambda: Path(f"/proc/{reader.pid}/stat").read_text().split()[2] == "D"
                          and upper.counters()["in_flight"])
        once, *each = tracer.stop().rows
    assert once == {"comm": "dd", "count()": 1}
    assert {row["dev"]: row["count()"] for row in each} == {upper.name: 1, lower.name: 1}

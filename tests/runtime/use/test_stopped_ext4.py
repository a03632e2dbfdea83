"""A real ext4 after an error. Whether it has stopped is settled by trying to write to it."""

import fcntl
import os
import subprocess
import time
from pathlib import Path

import pytest
from harness import Process
from harness.process import NOBODY, run_as_nobody
from harness.setups.devices import null_disk
from harness.use import sweep
from why.faults import Stage

EXT4_IOC_SHUTDOWN = 0x8004587d

pytestmark = pytest.mark.guest


def takes_writes(folder):
    try:
        with Path(folder, "probe").open("w") as file:
            os.fsync(file.fileno())
    except OSError:
        return False
    return True


def break_journal(disk):
    first = 8 * int(subprocess.check_output(["debugfs", "-R", "bmap <8> 0", disk.path]))
    Path("/sys/kernel/config/nullb", disk.name, "badblocks").write_text(f"+{first}-{first + 15}")


def mounts_blamed_for(process):
    output = run_as_nobody("why", "-f", "json", "-d", "200ms", "-p", process.pid)
    return [finding["culprit"]["mount"] for finding in output.of_type("finding")
            if finding["cause"] == "disk-errors"]


def test_an_ext4_is_said_to_have_stopped_only_if_it_has():
    with Stage() as stage:
        disks, folders = {}, {}
        # The policy is the superblock's, which mountinfo leaves out.
        for name, policy in [("stopped", "remount-ro"), ("remounted", "remount-ro"),
                             ("going", "continue"), ("aborted", "continue")]:
            disk = disks[name] = stage.enter_context(null_disk(name, memory_backed=1, size=16))
            subprocess.run(["mkfs.ext4", "-q", "-b4096", "-Elazy_journal_init=1", "-e", policy,
                            disk.path], check=True)
            folders[name] = stage.mount(disk.path)
        log = Path(folders["stopped"], "log")
        log.touch()
        log.chmod(0o666)
        writer, reader = (stage.enter_context(Process(
            [*NOBODY, "sh", "-c", f'exec 3{way}"$0"; echo ready; read _', log]))
            for way in "><")
        writer.wait_for("ready")
        reader.wait_for("ready")
        time.sleep(2)  # the times of the mount and of the error are known only to the second
        for name in "stopped", "remounted", "going":
            Path("/sys/fs/ext4", name, "trigger_fs_error").write_text("a test")
        subprocess.run(["umount", folders["remounted"]], check=True)
        subprocess.run(["mount", disks["remounted"].path, folders["remounted"]], check=True)
        break_journal(disks["aborted"])
        for _ in "the journal fails", "ext4 notices":
            assert not takes_writes(folders["aborted"])

        report = sweep("fs", "-d", "100ms")
        blamed = mounts_blamed_for(writer), mounts_blamed_for(reader)
        truth = {name: not takes_writes(folder) for name, folder in folders.items()}
    assert truth == {"stopped": True, "remounted": False, "going": False, "aborted": True}
    rows = {name: report.row("fs", folder) for name, folder in folders.items()}
    assert {name: "refuses every write" in row["evidence"] for name, row in rows.items()} == truth
    assert {name: row["verdict"] == "errors" for name, row in rows.items()} == truth
    assert blamed == ([folders["stopped"]], [])


def test_a_file_system_that_is_shut_down_says_so_with_no_journal_and_at_once():
    with Stage() as stage:
        folders = []
        for name in "shut", "open":
            disk = stage.enter_context(null_disk(name, memory_backed=1, size=16))
            subprocess.run(["mkfs.ext4", "-q", "-O", "^has_journal", disk.path], check=True)
            folders.append(stage.mount(disk.path))
        root = os.open(folders[0], os.O_RDONLY)
        fcntl.ioctl(root, EXT4_IOC_SHUTDOWN, bytes(4))
        os.close(root)
        report = sweep("fs", "-d", "100ms")
        assert [takes_writes(folder) for folder in folders] == [False, True]
    assert [report.row("fs", folder)["verdict"] for folder in folders] == ["errors", "ok"]

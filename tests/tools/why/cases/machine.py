"""Faults of cgroups, disks and the network, which are made only in a guest."""

import os
from pathlib import Path

from harness.places import GUEST
from harness.process import spawn
from harness.setups import devices
from harness.setups.network import private_network
from harness.setups.servers import Server
from why.cases.model import Blame, Scene, guest_case
from why.cases.stage import Stage
from why.cases.truths import rate

CGROUPS = Path("/sys/fs/cgroup")


def cgroup(stage: Stage, name: str) -> tuple[Path, list[object]]:
    """A new group, and a wrapper that runs a command in it."""
    assert GUEST, "cgroups are made only in a guest"
    (CGROUPS / "cgroup.subtree_control").write_text("+cpu +memory")
    group = CGROUPS / f"{name}-{os.urandom(2).hex()}.service"
    group.mkdir()
    return group, ["sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', group]


def slow_disk(stage: Stage, ms: int, **settings: object) -> devices.Disk:
    return stage.enter_context(devices.null_disk(
        "shopdisk", memory_backed=1, size=128, irqmode=2, completion_nsec=ms * 1_000_000,
        **settings))


def ext4(stage: Stage, disk: devices.Disk) -> Path:
    folder = stage.folder / "data"
    folder.mkdir()
    devices.load_module("ext4")
    spawn(["mkfs.ext4", "-q", "-b", 4096, "-E", "lazy_itable_init=0,nodiscard", disk.path])
    spawn(["mount", disk.path, folder])
    stage.callback(spawn, ["umount", "--lazy", folder])
    return folder


def site_behind_nginx(stage: Stage, data: object) -> tuple[Server, Server]:
    site = stage.gunicorn(flags="--threads 4", data=data)
    return stage.nginx(site), site


@guest_case
def frozen_dependency(stage: Stage) -> Scene:
    """The application's cgroup was frozen before the run, as `docker pause` does."""
    group, inside = cgroup(stage, "shop")
    site = stage.gunicorn(under=inside)
    front = stage.nginx(site)
    load = stage.load(front, "home", rate=2, connections=64)
    (group / "cgroup.freeze").write_text("1")
    site.process.wait_until(lambda: "frozen 1" in (group / "cgroup.events").read_text())
    # A reply may have been on its way.
    served = load.count("served", lambda _, status: status == 200, most=1)
    return Scene([front], [Blame("stopped", site)], [served], ["frozen", group.name])


@guest_case
def sync_per_request(stage: Stage) -> Scene:
    """Each payment syncs a journal on a disk that takes 40 ms over a write."""
    front, site = site_behind_nginx(stage, ext4(stage, slow_disk(stage, 40)) / "journal")
    return Scene([front], [Blame("slow-sync", site)],
                 stage.load(front, "pay", rate=3, warm=6).slow(100), ["journal", "fsync"])


@guest_case
def lossy_network(stage: Stage) -> Scene:
    """The network drops one packet in twelve."""
    network = stage.enter_context(private_network())
    site = stage.gunicorn()
    front = stage.nginx(site)
    load = stage.load(front, "home", rate=6)
    network.impair("loss 8%")
    resent = rate("resent", lambda: network.counters()["TcpRetransSegs"], least=1)
    return Scene([front], [Blame("packet-loss", front, site, load.process)],
                 [load.latency(90, least=200), resent])


@guest_case
def backup_fills_disk_queue(stage: Stage) -> Scene:
    """A backup keeps the disk's queue full, and the application's few reads wait behind it."""
    disk = slow_disk(stage, 20, hw_queue_depth=2)
    disk.tune("scheduler", "mq-deadline")
    disk.tune("nr_requests", 64)
    front, _ = site_behind_nginx(stage, disk.path)
    backup = stage.run("fio", "--name=backup", f"--filename={disk.path}", "--rw=randread",
                       "--bs=64k", "--direct=1", "--ioengine=libaio", "--iodepth=32", "--thread",
                       "--time_based", "--runtime=86400")
    backup.wait_until(lambda: disk.counters()["reads"] > 200)
    return Scene([front], [Blame("disk-saturation", backup)],
                 stage.load(front, "photo", rate=3, warm=6).slow(150), ["fio", disk.name])

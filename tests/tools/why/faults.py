"""One fault for each cause, and what a right finding says of it."""

import contextlib
import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Optional

from harness.output import Json
from harness.process import Process
from harness.setups import devices
from harness.setups.containers import kill_group
from harness.setups.network import private_network

CGROUPS = Path("/sys/fs/cgroup")
PORT = 7000
BUSY_LOOP = ("sh", "-c", "while :; do :; done")


def script(name: str, *arguments: object) -> list[object]:
    return ["/usr/bin/python3", "-S", Path(__file__).with_name("misbehave.py"), name, *arguments]


@dataclass
class Actor:
    """A program with a cgroup to itself, which tells its processes from all others."""
    process: Process
    folder: Path

    @property
    def pids(self) -> set[int]:
        return {self.process.pid, *map(int, (self.folder / "cgroup.procs").read_text().split())}

    @property
    def cgroup(self) -> str:
        return f"/{self.folder.name}"

    def wait_for_number(self, file: str, name: str, least: int) -> None:
        def number() -> int:
            words = (self.folder / file).read_text().split()
            return int(words[words.index(name) + 1])
        self.process.wait_until(lambda: number() >= least)


class Stage(contextlib.ExitStack):
    def __init__(self) -> None:
        super().__init__()
        # With this controller on, groups get equal shares, however many threads they have.
        (CGROUPS / "cgroup.subtree_control").write_text("-cpu")

    def start(self, *command: object, **limits: object) -> Actor:
        """Limits are files of the cgroup, with an underscore for the dot."""
        (CGROUPS / "cgroup.subtree_control").write_text("+memory +pids")
        folder = Path(tempfile.mkdtemp(prefix="job", dir=CGROUPS))
        folder.chmod(0o755)
        self.callback(self.remove, folder)
        if "cpu_max" in limits:
            (CGROUPS / "cgroup.subtree_control").write_text("+cpu")
        for name, value in limits.items():
            (folder / name.replace("_", ".")).write_text(str(value))
        process = self.enter_context(Process(
            ["sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', folder, *command], cwd="/run"))
        self.callback(kill_group, folder)
        return Actor(process, folder)

    def start_script(self, name: str, *arguments: object, **limits: object) -> Actor:
        actor = self.start(*script(name, *arguments), **limits)
        actor.process.wait_for("ready")
        return actor

    @staticmethod
    def remove(folder: Path) -> None:
        while "populated 1" in (folder / "cgroup.events").read_text():
            time.sleep(0.02)
        folder.rmdir()

    def mount(self, *source: object) -> str:
        folder = self.enter_context(tempfile.TemporaryDirectory())
        subprocess.run(["mount", *map(str, source), folder], check=True)
        self.callback(subprocess.check_call, ["umount", folder])
        return folder

    def slow_disk(self, **settings: object) -> devices.Disk:
        return self.enter_context(devices.null_disk("slowdisk", irqmode=2, **settings))


@dataclass
class Fault:
    culprit: Optional[Actor]
    victim: Optional[Actor]  # whom a user would ask about
    details: dict[str, str] = field(default_factory=dict)
    trigger: Callable[[], object] = lambda: None  # once the run has begun


def cpu_hogs(stage: Stage) -> Fault:
    hogs = stage.start("stress-ng", "--cpu", 3, "--cpu-method", "int32")
    hogs.process.wait_until(lambda: len(hogs.pids) > 3)
    return Fault(hogs, stage.start(*BUSY_LOOP))


def hot_thread(stage: Stage) -> Fault:
    actor = stage.start_script("hot-thread")
    return Fault(actor, actor)


def quota(stage: Stage) -> Fault:
    actor = stage.start("dd", "if=/dev/urandom", "of=/dev/null", "bs=64k", cpu_max="20000 100000")
    actor.wait_for_number("cpu.stat", "nr_throttled", 2)
    return Fault(actor, actor, {"cgroup": actor.cgroup})


def thrashing(stage: Stage, program: str = "thrasher") -> Fault:
    """It reads more of a disk than it may cache, so the disk is busy too."""
    disk = stage.slow_disk(completion_nsec=2_000_000)
    actor = stage.start_script(program, disk.path, memory_max="24M")
    actor.wait_for_number("memory.stat", "workingset_refault_file", 500)
    return Fault(actor, actor, {"cgroup": actor.cgroup})


def one_kill(stage: Stage) -> Fault:
    actor = stage.start_script("glutton", memory_max="48M")
    assert actor.process.popen.stdin
    return Fault(actor, actor, {"cgroup": actor.cgroup}, actor.process.popen.stdin.close)


def noisy_neighbour(stage: Stage) -> Fault:
    disk = stage.slow_disk(completion_nsec=20_000_000, hw_queue_depth=4)
    hog = stage.start("fio", "--name=job", f"--filename={disk.path}", "--direct=1", "--rw=randread",
                      "--bs=4k", "--ioengine=libaio", "--iodepth=16", "--time_based",
                      "--runtime=600", "--thread")
    hog.process.wait_until(lambda: disk.counters()["in_flight"] > 2)
    return Fault(hog, stage.start(*devices.dd(disk, 4096, 100_000)), {"device": disk.name})


def bad_blocks(stage: Stage) -> Fault:
    disk = stage.slow_disk(completion_nsec=5_000_000)
    Path("/sys/kernel/config/nullb", disk.name, "badblocks").write_text("+0-255")
    actor = stage.start_script("rereader", disk.path)
    return Fault(actor, actor, {"device": disk.name})


def file_on_slow_disk(stage: Stage) -> dict[str, str]:
    disk = stage.slow_disk(completion_nsec=8_000_000, memory_backed=1, size=16)
    subprocess.run(["mkfs.ext4", "-q", "-b4096", "-Elazy_journal_init=1", disk.path], check=True)
    return {"file": f"{stage.mount(disk.path)}/journal", "device": disk.name}


def syncs(stage: Stage) -> Fault:
    details = file_on_slow_disk(stage)
    actor = stage.start_script("committer", details["file"])
    return Fault(actor, actor, details)


def two_syncers(stage: Stage) -> Fault:
    file = file_on_slow_disk(stage)["file"]
    actor = stage.start("sh", "-c", '"$@"1 & "$@"2', "sh", *script("committer", file))
    actor.process.wait_until(lambda: actor.process.stdout.count("ready") == 2)
    return Fault(actor, actor)


def synchronous_writes(stage: Stage) -> Fault:
    details = file_on_slow_disk(stage)
    actor = stage.start("dd", "if=/dev/zero", f"of={details['file']}", "bs=4k", "oflag=dsync")
    actor.process.wait_until(lambda: os.path.exists(details["file"]))
    return Fault(actor, actor, details)


def sector_reads(stage: Stage) -> Fault:
    disk = stage.slow_disk(completion_nsec=2_000_000)
    actor = stage.start(*devices.dd(disk, 512, 1_000_000))
    actor.process.wait_until(lambda: disk.counters()["in_flight"])
    return Fault(actor, actor, {"device": disk.name})


def small_writes(stage: Stage) -> Fault:
    file = stage.enter_context(tempfile.NamedTemporaryFile()).name
    actor = stage.start("dd", "if=/dev/zero", f"of={file}", "ibs=1M", "obs=16")
    actor.process.wait_until(lambda: os.path.getsize(file))
    return Fault(actor, actor, {"file": file})


def one_lock(stage: Stage) -> Fault:
    actor = stage.start_script("one-lock")
    return Fault(actor, actor)


def slow_server(stage: Stage) -> Fault:
    server = stage.start_script("slow-server", PORT)
    return Fault(server, stage.start_script("client", PORT), {"peer": f"127.0.0.1:{PORT}"})


def lossy_link(stage: Stage) -> Fault:
    """In a namespace that useq is not in. Both ends lose packets, and the client is to be named."""
    with private_network() as network:
        stage.start_script("quick-server", PORT)
        client = stage.start_script("clients", PORT)
        network.impair("loss 15%")
    return Fault(client, client, {"peer": f"127.0.0.1:{PORT}"})


def short_backlog(stage: Stage) -> Fault:
    server = stage.start_script("slow-acceptor", PORT)
    return Fault(server, stage.start_script("crowd", PORT), {"port": str(PORT)})


def shell_loop(stage: Stage) -> Fault:
    actor = stage.start("sh", "-c", "while :; do /bin/true; done")
    return Fault(actor, actor)


def descriptor_leak(stage: Stage) -> Fault:
    actor = stage.start_script("leak")
    return Fault(actor, actor, {"limit": "descriptors"})


def task_limit(stage: Stage) -> Fault:
    actor = stage.start_script("breeder", pids_max=5)
    actor.wait_for_number("pids.events", "max", 1)
    return Fault(actor, actor, {"limit": "pids.max", "cgroup": actor.cgroup})


def full_disk(stage: Stage) -> Fault:
    folder = stage.mount("-t", "tmpfs", "-o", "size=1M", "small")
    actor = stage.start("sh", "-c", 'while :; do printf %100000s x >>"$0/log"; sleep 0.3; done',
                        folder)
    actor.process.wait_until(lambda: not os.statvfs(folder).f_bavail)
    return Fault(actor, actor, {"mount": folder})


def forks(stage: Stage) -> Fault:
    actor = stage.start("stress-ng", "--fork", 1)
    actor.process.wait_until(lambda: len(actor.pids) > 2)
    return Fault(actor, actor)


@dataclass
class Case:
    name: str
    cause: str
    make: Callable[[Stage], Fault]
    # How CI asks. The longer run asks in every way.
    has_target: bool = False
    has_bystander: bool = False
    names_cgroup: bool = False  # and not the process, where it has a target
    # test_why.py traces this fault on the host, and its snapshot checks the rank, so CI's guest
    # leaves it out.
    is_traced_on_host: bool = False
    # For its snapshot: phrases of the summary, and the other causes that may be reported, which are
    # the fault's own symptoms.
    says: tuple[str, ...] = ()
    also: tuple[str, ...] = ()


# One small write at a time keeps a slow disk busy.
SYNC_SYMPTOMS = ("small-io", "disk-saturation")

CASES = [
    Case("cpu-hogs", "cpu-saturation", cpu_hogs, has_target=True),
    Case("hot-thread", "hot-thread", hot_thread, has_target=True, has_bystander=True,
         is_traced_on_host=True),
    Case("quota", "cpu-throttling", quota, has_bystander=True),
    Case("thrashing", "memory-pressure", thrashing),
    Case("one-kill", "oom-kill", one_kill, has_bystander=True),
    Case("noisy-neighbour", "disk-saturation", noisy_neighbour, has_target=True),
    Case("bad-blocks", "disk-errors", bad_blocks),
    Case("syncs", "slow-sync", syncs, also=SYNC_SYMPTOMS),
    Case("small-writes", "small-io", small_writes),
    Case("one-lock", "lock-contention", one_lock, has_bystander=True, is_traced_on_host=True),
    Case("slow-server", "dependency-wait", slow_server, has_target=True, has_bystander=True,
         is_traced_on_host=True),
    Case("lossy-link", "packet-loss", lossy_link, also=("dependency-wait", )),
    Case("short-backlog", "listen-overflow", short_backlog, has_bystander=True,
         is_traced_on_host=True),
    Case("shell-loop", "process-churn", shell_loop, has_bystander=True),
    Case("descriptor-leak", "limit-reached", descriptor_leak),
    Case("idle-machine", "none", lambda stage: Fault(None, None)),
    Case("sleeper", "none", lambda stage: Fault(None, stage.start("sleep", 600)), has_target=True,
         has_bystander=True, is_traced_on_host=True),
    Case("idle-pool", "none", lambda stage: Fault(None, stage.start_script("idle-pool")),
         has_target=True, is_traced_on_host=True),
]

# Other ways to the same causes, which only the longer run and the snapshots take.
VARIANTS = [
    Case("variant-dsync", "slow-sync", synchronous_writes, also=SYNC_SYMPTOMS),
    Case("variant-two-syncers", "slow-sync", two_syncers, says=("with 1 more",),
         also=SYNC_SYMPTOMS),
    Case("variant-sectors", "small-io", sector_reads, also=("disk-saturation",)),
    Case("variant-rereads", "memory-pressure", lambda stage: thrashing(stage, "browser"),
         also=("disk-saturation",)),
    Case("variant-forks", "process-churn", forks),
    Case("variant-tasks", "limit-reached", task_limit),
    Case("variant-full-disk", "limit-reached", full_disk),
    Case("variant-cgroup", "disk-saturation", noisy_neighbour, names_cgroup=True),
]


@dataclass
class Trial:
    culprits: set[int]
    details: dict[str, str]
    findings: list[Json]


def try_case(case: Case, has_target: bool, has_bystander: bool, useq: Path, duration: str,
             **environment: str) -> Trial:
    """Plants the fault, and asks why."""
    with Stage() as stage:
        fault = case.make(stage)
        if has_bystander:
            stage.start(*BUSY_LOOP)
        target: list[object] = []
        if has_target and fault.victim:
            target = (["--cgroup", fault.victim.folder] if case.names_cgroup
                      else ["-p", fault.victim.process.pid])
        culprits = fault.culprit.pids if fault.culprit else set()
        with Process([useq, "why", "-f", "json", "-d", duration, *target], environment) as why:
            why.wait_for('"run"')
            fault.trigger()
            findings = why.finish().of_type("finding")
    return Trial(culprits, fault.details, findings)

"""Containers in a guest: Podman's real ones, and the cgroups and files of other runtimes."""

import contextlib
import json
import os
import select
import shutil
import signal
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

from harness.places import workload
from harness.process import NOBODY, spawn

CGROUPS = Path("/sys/fs/cgroup")
SETTINGS = """
[containers]
default_ulimits = []
[engine]
cgroup_manager = "cgroupfs"
events_logger = "none"
runtime = "crun"
"""


@contextlib.contextmanager
def empty_machine() -> Iterator[None]:
    """Writable folders for the runtimes' files. Afterwards the new cgroups are removed."""
    folders, before = ["/var/lib", "/var/log"], set(CGROUPS.iterdir())
    controllers = (CGROUPS / "cgroup.subtree_control").read_text().split()
    for folder in folders:
        subprocess.run(["mount", "-t", "tmpfs", "none", folder], check=True)
    try:
        yield
    finally:
        for group in set(CGROUPS.iterdir()) - before:
            if group.is_dir():
                remove_group(group)
        for added in set((CGROUPS / "cgroup.subtree_control").read_text().split()) - {*controllers}:
            (CGROUPS / "cgroup.subtree_control").write_text(f"-{added}")
        subprocess.run(["umount", "--lazy", *folders], check=True)


def kill_group(group: Path) -> None:
    if (group / "cgroup.kill").exists():
        (group / "cgroup.kill").write_text("1")
        return
    while members := [pid for listing in group.rglob("cgroup.procs")
                      for pid in listing.read_text().split()]:
        for pid in members:
            with contextlib.suppress(ProcessLookupError):
                os.kill(int(pid), signal.SIGKILL)


def remove_group(group: Path) -> None:
    kill_group(group)
    while "populated 1" in (group / "cgroup.events").read_text():
        select.select([], [], [], 0.01)
    for folder, _, _ in os.walk(group, topdown=False):
        os.rmdir(folder)


def make_group(path: str) -> Path:
    group = CGROUPS / path
    group.mkdir(parents=True, exist_ok=True)
    return group


def put(path: str, content: object) -> None:
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(json.dumps(content))


def docker_group(name: str, digit: int) -> Path:
    """As Docker makes one under systemd's driver."""
    identity = str(digit) * 64
    put(f"/var/lib/docker/containers/{identity}/config.v2.json", {"Name": f"/{name}"})
    return make_group(f"system.slice/docker-{identity}.scope")


def pod_group(namespace: str, pod: str, name: str, digit: int) -> Path:
    """As the kubelet and containerd make one under the cgroupfs driver."""
    identity, uid = str(digit) * 64, f"{digit:08}-0000-4000-8000-{digit:012}"
    Path(f"/var/log/pods/{namespace}_{pod}_{uid}").mkdir(parents=True)
    notes = {"container-name": name, "sandbox-name": pod, "sandbox-namespace": namespace}
    put(f"/run/containerd/io.containerd.runtime.v2.task/k8s.io/{identity}/config.json",
        {"annotations": {f"io.kubernetes.cri.{key}": value for key, value in notes.items()}})
    return make_group(f"kubepods/burstable/pod{uid}/{identity}")


def inside(group: Path, command: Sequence[object]) -> list[object]:
    return ["sh", "-c", f'echo $$ > "{group}/cgroup.procs" && exec "$@"', "sh", *command]


def run_tenant(group: Path, value: int, times: int) -> None:
    spawn(inside(group, workload("tenant", value, times)))


def release(pid: int) -> None:
    """Lets a waiting tenant make its calls, and waits for its end."""
    exited = os.pidfd_open(pid)
    while "sigtimedwait" not in Path(f"/proc/{pid}/wchan").read_text():
        assert not select.select([exited], [], [], 0.01)[0]
    os.kill(pid, signal.SIGUSR1)
    select.select([exited], [], [])
    os.close(exited)


class Podman:
    """Its containers have busybox and the tenant, which is /app/tenant only there."""

    def __init__(self, folder: Path, is_rootless: bool = False) -> None:
        self.folder, self.root = folder, folder / "root"
        for source, place in ("/bin/busybox", "bin"), (workload("tenant")[0], "app"):
            (self.root / place).mkdir(parents=True)
            shutil.copy(source, self.root / place)
        (folder / "containers.conf").write_text(SETTINGS)
        self.environment = {"CONTAINERS_CONF": str(folder / "containers.conf")}
        self.command: list[object] = ["podman"]
        self.flags = ["--network", "none", "--rootfs", f"{self.root}:O"]
        if is_rootless:
            self._become_nobody()

    def _become_nobody(self) -> None:
        home, state, given = Path("/nonexistent"), Path("/run/user/65534"), make_group("given")
        for folder in home, state, given / "shell":
            folder.mkdir(parents=True, exist_ok=True)
        subprocess.run(["chown", "-R", "65534:65534", home, state, given, self.folder], check=True)
        self.environment |= {"HOME": str(home), "XDG_RUNTIME_DIR": str(state)}
        self.command = inside(given / "shell", [*NOBODY, "podman"])
        self.flags = ["--cgroup-parent", "/given", "--network", "none", "--rootfs", str(self.root)]

    def __call__(self, *arguments: object) -> str:
        return spawn([*self.command, *arguments], env=self.environment, cwd="/").stdout.strip()

    def run(self, name: str, value: int, times: int) -> int:
        """Starts a waiting tenant, and returns its pid."""
        self("run", "--detach", "--name", name, "--pidfile", self.folder / name, *self.flags,
             "/app/tenant", value, times, "wait")
        return self.pid_of(name)

    def pid_of(self, name: str) -> int:
        return int((self.folder / name).read_text())

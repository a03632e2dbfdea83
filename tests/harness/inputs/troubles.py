"""Saved counters that show each trouble that `useq use` can lead with."""

from typing import Any

from harness.inputs.counters import GIB, Machine, replay
from harness.use import Report

MIB = 1 << 20
SPINNING = {"user": 100}
JAMMED = {"reads": 100, "read_ms": 11200, "busy_ms": 970, "weighted_ms": 11200}
BURSTS = {"writes": 80, "write_ms": 25000, "busy_ms": 700, "weighted_ms": 25000}
SLOTS = {"sys/block/sda/mq/0/nr_tags": "256\n"}
GIGABIT = {"sys/class/net/eth0/speed": "1000\n"}


def in_group(name: str, **files: object) -> dict[str, str]:
    """A name's first underscore stands for a dot."""
    return {f"sys/fs/cgroup/{name}/{file.replace('_', '.', 1)}": f"{text}\n"
            for file, text in files.items()}


def cpu_stat(used_us: int, periods: int, throttled: int) -> str:
    return f"usage_usec {used_us}\nnr_periods {periods}\nnr_throttled {throttled}"


def limited_memory(name: str, hits: int = 0, kills: int = 0, stalled_us: int = 0) -> dict[str, str]:
    return in_group(name, memory_max=GIB, memory_current=GIB, memory_stat="inactive_file 0",
                    memory_events=f"high 0\nmax {hits}\noom_kill {kills}",
                    memory_pressure=f"some total={stalled_us}")


def descriptors(count: int) -> dict[str, str]:
    return {"proc/1/limits": "Max open files  10  20  files\n", "proc/1/comm": "init\n",
            **{f"proc/1/fd/{fd}": "" for fd in range(count)}}


def root_mounted(options: str) -> dict[str, str]:
    return {"proc/self/mountinfo": f"1 1 8:0 / / rw - ext4 /dev/sda {options}\n"}


CONNTRACK = "proc/sys/net/netfilter/nf_conntrack_"
FS_ERRORS = "sys/fs/ext4/sda/errors_count"
DISK_ERRORS = "sys/block/sda/device/ioerr_cnt"

# The resource, the verdict, the files at first, and the second that follows.
TROUBLES: dict[str, tuple[str, str, dict[str, str], dict[str, Any]]] = {
    "cgroup OOM": ("cgroups", "errors", limited_memory("a"),
                   {"files": limited_memory("a", hits=9, kills=1), "oom_kill": 1}),
    "cgroup memory": ("cgroups", "saturated", limited_memory("a"), {
        "files": limited_memory("a", hits=9, stalled_us=300000), "stalled_us": 300000}),
    "OOM": ("memory", "errors", {}, {"oom_kill": 1}),
    "memory": ("memory", "saturated", {}, {"stalled_us": 300000}),
    "machine checks": ("cpu", "errors", {}, {"machine_checks": 1}),
    "stuck disk": ("disk", "saturated", {}, {"disks": {"sda": {"in_flight": 3}}}),
    "disk errors": ("disk", "errors", {DISK_ERRORS: "0x9"}, {"files": {DISK_ERRORS: "0xc"}}),
    "stopped fs": ("fs", "errors", {FS_ERRORS: "1", **root_mounted("rw,emergency_ro")}, {}),
    "fs errors": ("fs", "errors", {FS_ERRORS: "1"}, {"files": {FS_ERRORS: "2"}}),
    "hung fs": ("fs", "unknown", {}, {"files": {"statvfs": "/ hung\n"}}),
    "full fs": ("fs", "saturated", {}, {"files": {"statvfs": f"/ {GIB} {GIB - MIB} 0 9 5\n"}}),
    "descriptors": ("limits", "saturated", descriptors(9), {"files": descriptors(10)}),
    "tasks": ("limits", "errors", in_group("a", pids_max=9, pids_current=9, pids_events="max 0"),
              {"files": in_group("a", pids_events="max 4")}),
    "refused tasks": ("limits", "errors",
                      in_group("a", pids_max=99, pids_current=9, pids_events="max 0"),
                      {"files": in_group("a", pids_events="max 4")}),
    "conntrack": ("limits", "saturated", {CONNTRACK + "max": "99", CONNTRACK + "count": "99"}, {}),
    "throttled": ("cgroups", "saturated",
                  in_group("a", cpu_max="50000 100000", cpu_stat=cpu_stat(0, 0, 0)),
                  {"files": in_group("a", cpu_stat=cpu_stat(500000, 10, 9))}),
    "disk": ("disk", "saturated", SLOTS, {"disks": {"sda": JAMMED}}),
    "stacked disk": ("disk", "saturated", {}, {"disks": {"sda": JAMMED}}),
    "net errors": ("net", "errors", {}, {"interfaces": {"eth0": {"rx_errors": 2}}}),
    "net drops": ("net", "saturated", {},
                  {"interfaces": {"eth0": {"rx_packets": 1000, "rx_drops": 50}}}),
    "full link": ("net", "saturated", GIGABIT, {"interfaces": {"eth0": {"tx_bytes": 120_000_000}}}),
    "steal": ("cpu", "saturated", {}, {"cpus": {0: {"steal": 50}}}),
    "cpu": ("cpu", "saturated", {}, {"cpus": {0: SPINNING, 1: SPINNING}}),
    "listen": ("tcp", "saturated", {}, {"ListenOverflows": 5}),
    "backlog": ("tcp", "saturated", {}, {"TCPBacklogDrop": 5}),
    "retransmits": ("tcp", "errors", {}, {"OutSegs": 100, "RetransSegs": 20}),
    "disk bursts": ("disk", "saturated", {}, {"disks": {"sda": BURSTS}}),
    "softirq": ("cpu", "busy", {}, {"cpus": {0: {"softirq": 70}}}),
    "hot cpu": ("cpu", "busy", {}, {"cpus": {0: SPINNING}}),
}


def report_on(trouble: str, machine: Machine) -> Report:
    _, _, files, second = TROUBLES[trouble]
    machine.files |= files
    machine.running = 6 if trouble == "cpu" else 0
    machine.run(**second)
    return replay(machine)

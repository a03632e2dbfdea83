"""A made-up machine, saved as the counter files that USEQ_COUNTERS replays."""

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Optional

from harness.output import Output
from harness.process import run
from harness.use import Report

GIB = 1 << 30
BOOT_TIME = 1_700_000_000
CPU_STATES = "user nice system idle iowait irq softirq steal".split()
DISK_FIELDS = ("reads read_merges read_sectors read_ms writes write_merges write_sectors write_ms "
               "in_flight busy_ms weighted_ms discards discard_merges discard_sectors discard_ms "
               "flushes flush_ms").split()
NET_FIELDS = ("rx_bytes rx_packets rx_errors rx_drops rx_fifo frame rx_compressed multicast "
              "tx_bytes tx_packets tx_errors tx_drops tx_fifo collisions carrier "
              "tx_compressed").split()

Increases = Mapping[str, Mapping[str, int]]


def row(names: Sequence[str], values: Mapping[str, int]) -> str:
    return " ".join(str(values.get(name, 0)) for name in names)


def protocol(name: str, fields: str, values: Mapping[str, int]) -> str:
    return f"{name}: {fields}\n{name}: {row(fields.split(), values)}\n"


class Machine:
    """Idle, until its members are changed. `run` lets a second pass, and saves a sample."""

    def __init__(self, folder: Path, cpus: int = 2) -> None:
        self.folder = folder
        self.samples = 0
        self.cpus: dict[int, Counter[str]] = {number: Counter() for number in range(cpus)}
        self.disks: dict[str, Counter[str]] = {"sda": Counter(reads=1)}
        self.interfaces: dict[str, Counter[str]] = {"eth0": Counter()}
        self.counters: Counter[str] = Counter()
        self.running = 0
        self.has_psi = True
        self.mounts = {"/": ("ext4", f"{10 * GIB} {GIB} {9 * GIB} 1000 900")}
        self.files = {
            "proc/loadavg": "0.00 0.00 0.00 1/100 999\n",
            "proc/meminfo": "MemTotal: 8388608 kB\nMemFree: 7000000 kB\nMemAvailable: 7340032 kB\n",
            "proc/1/fd/0": "",
            "proc/1/limits": "Max open files  1024  4096  files\n",
            "proc/self/cgroup": "0::/\n",
            "proc/sys/fs/file-nr": "1000\t0\t9223372036854775807\n",
            "proc/sys/kernel/pid_max": "32768\n",
            "sys/fs/cgroup/cpu.stat": "usage_usec 0\n",
            "sys/dev/block/8:0/uevent": "MAJOR=8\nMINOR=0\nDEVNAME=sda\n"}

    def run(self, cpus: Optional[Mapping[int, Mapping[str, int]]] = None,
            disks: Optional[Increases] = None, interfaces: Optional[Increases] = None,
            files: Optional[Mapping[str, str]] = None, **counters: int) -> None:
        """Each argument holds increases, but `files`. What a CPU does not spend, it is idle."""
        if not self.samples:
            self.save()
        for number, times in self.cpus.items():
            spent = (cpus or {}).get(number, {})
            times.update({**spent, "idle": 100 - sum(spent.values())})
        for devices, increases in (self.disks, disks), (self.interfaces, interfaces):
            for name, increase in (increases or {}).items():
                devices.setdefault(name, Counter()).update(increase)
        self.counters.update(counters)
        self.files.update(files or {})
        self.save()

    def texts(self) -> dict[str, str]:
        counters = self.counters
        total: Counter[str] = sum(self.cpus.values(), Counter())
        stalled = f"some avg10=0.00 avg60=0.00 avg300=0.00 total={counters['stalled_us']}\n"
        return {
            "proc/uptime": f"{1000 + self.samples}.00 0.00\n",
            "proc/stat": f"cpu  {row(CPU_STATES, total)} 0 0\n" + "".join(
                f"cpu{number} {row(CPU_STATES, times)} 0 0\n" for number, times in self.cpus.items()
            ) + f"btime {BOOT_TIME}\nprocs_running {self.running + 1}\nprocs_blocked 0\n",
            "proc/interrupts": f"  CPU0\nMCE: {counters['machine_checks']} Machine checks\n",
            "proc/vmstat": "".join(f"{name} {counters[name]}\n" for name in (
                "pswpin", "pswpout", "pgscan_direct", "pgscan_kswapd", "pgmajfault", "oom_kill",
                "workingset_refault_file")),
            "proc/diskstats": "".join(f"   8 {16 * i} {name} {row(DISK_FIELDS, disk)}\n"
                                      for i, (name, disk) in enumerate(self.disks.items())),
            "proc/net/dev": "Inter-| Receive\n face |bytes\n" + "".join(
                f"{name:>6}: {row(NET_FIELDS, link)}\n" for name, link in self.interfaces.items()),
            "proc/net/snmp": protocol("Tcp", "CurrEstab OutSegs RetransSegs InErrs", counters),
            "proc/net/netstat": protocol(
                "TcpExt", "ListenOverflows TCPBacklogDrop TCPReqQFullDrop", counters),
            "proc/self/mountinfo": "1 1 0:1 / /sys/fs/cgroup rw - cgroup2 none rw\n" + "".join(
                f"{i + 2} 1 8:{i} / {path} rw - {kind} none rw\n"
                for i, (path, (kind, _)) in enumerate(self.mounts.items())),
            "statvfs": "".join(f"{path} {space}\n" for path, (_, space) in self.mounts.items()),
            **({"proc/pressure/memory": stalled} if self.has_psi else {}),
            **self.files}

    def save(self) -> None:
        for name, text in self.texts().items():
            path = self.folder / str(self.samples) / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
        self.samples += 1


def run_on(machine: Machine, *arguments: object, **environment: str) -> Output:
    return run("use", "-d", "1ms", *arguments,
               env={"USEQ_COUNTERS": str(machine.folder), **environment})


def replay(machine: Machine, *arguments: object) -> Report:
    return Report.of(run_on(machine, "-f", "json", *arguments))

"""What `useq sixty` makes of machines that are described by saved counter files."""

import shlex
from collections.abc import Callable
from pathlib import Path

import pytest

from harness import Output, run

Files = dict[str, str]
Machine = Callable[[int], Files]  # by the second of the sample

BOOTED = 100000
IDLE, BUSY = [2, 0, 1, 97, 0, 0, 0, 0], [99, 0, 1, 0, 0, 0, 0, 0]


def cpus(second: int, *each: list[int], running: int = 1, forks: int = 0) -> Files:
    lines = [("cpu", [sum(state) for state in zip(*each)]),
             *((f"cpu{number}", ticks) for number, ticks in enumerate(each))]
    return {"proc/stat": "".join(f"{name} {' '.join(str(tick * second) for tick in ticks)} 0 0\n"
                                 for name, ticks in lines)
            + f"intr 0\nctxt {500 * second}\nprocesses {forks * second}\n"
              f"procs_running {running}\nprocs_blocked 0\n"}


def process(pid: int, name: str, state: str = "S", user: int = 0, start: int = 1,
            threads: int = 1) -> Files:
    return {f"proc/{pid}/stat": f"{pid} ({name}) {state} 1 1 1 0 -1 0 0 0 0 0 {user} 0 0 0 20 0 "
                                f"{threads} 0 {start} 0 2560\n"}


def disk(name: str, reads: int, ms: int, busy_ms: int, in_flight: int = 0) -> str:
    return (f"8 0 {name} {reads} 0 {reads * 8} {ms % 2**32} 0 0 0 0 {in_flight} "
            f"{busy_ms % 2**32} {ms % 2**32}\n")


def link(name: str, size: int, packets: int, drops: int = 0) -> str:
    return f"{name}: {size} {packets} 0 {drops} 0 0 0 0 0 0 0 0 0 0 0 0\n"


def tcp(sent: int, resent: int) -> Files:
    return {"proc/net/snmp": "Tcp: ActiveOpens PassiveOpens AttemptFails EstabResets InSegs "
                             f"OutSegs RetransSegs\nTcp: 0 0 0 0 0 {sent} {resent}\n"}


def memory(free: int, available: int) -> Files:
    return {"proc/meminfo": f"MemTotal: 1000000 kB\nMemFree: {free} kB\n"
                            f"MemAvailable: {available} kB\n"}


def logged(age: int, text: str, priority: int = 3) -> Files:
    return {"dev/kmsg": f"{priority},1,{(BOOTED + 3 - age) * 10**6},-;{text}\n SUBSYSTEM=x\n"}


def calm(second: int) -> Files:
    return {**cpus(second, IDLE, IDLE, IDLE, IDLE), **process(1, "init"), **tcp(1000 * second, 0),
            **memory(500000, 800000), **logged(5000, "ready", 6),
            "proc/loadavg": "0.10 0.10 0.10 1/100 5\n",
            "proc/vmstat": "pswpin 0\npswpout 0\noom_kill 0\n",
            "proc/diskstats": disk("sda", 10 * second, 10 * second, 10 * second),
            "proc/net/dev": "Inter-|\n face |\n" + link("eth0", 9000 * second, 9 * second)}


def sixty(folder: Path, machine: Machine, *flags: str, base: Machine = calm) -> Output:
    for second in range(4):
        files = {**base(second), **machine(second), "proc/uptime": f"{BOOTED + second} 0\n"}
        for name, text in files.items():
            path = folder / str(second) / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text)
    return run("sixty", *flags, env={"USEQ_COUNTERS": str(folder)})


def interfaces(*lines: str) -> Files:
    return {"proc/net/dev": "Inter-|\n face |\n" + "".join(lines)}


# The part, words of its remark, words of the summary's first row if it has any, and the machine.
CASES: dict[str, tuple[str, str, str, Machine]] = {
    "calm": ("vmstat", "Nothing stands out", "", lambda s: {}),
    "queue": ("vmstat", "9 threads want 2 CPUs", "queueing for the CPUs",
              lambda s: cpus(s, BUSY, BUSY, running=10)),
    "burst": ("vmstat", "In a burst, 9 threads", "queueing for the CPUs",
              lambda s: cpus(s, IDLE, IDLE, IDLE, IDLE, running=10 if s == 2 else 1)),
    "full but no queue": ("vmstat", "few threads wait", "",
                          lambda s: cpus(s, BUSY, BUSY, running=3)),
    "steal": ("vmstat", "gave 30%", "hypervisor", lambda s: cpus(s, [9, 0, 1, 60, 0, 0, 0, 30])),
    "system time": ("vmstat", "takes 60%", "kernel's",
                    lambda s: cpus(s, [0, 0, 60, 40, 0, 0, 0, 0])),
    "swapping": ("vmstat", "swapped out at 10 MiB/s", "Memory is short",
                 lambda s: {"proc/vmstat": f"pswpin 0\npswpout {2560 * s}\n"}),
    "hot CPU": ("mpstat", "CPU 2 is 100% busy", "others idle",
                lambda s: cpus(s, IDLE, IDLE, BUSY, IDLE)),
    "softirq": ("mpstat", "CPU 1 spends 80%", "Interrupts",
                lambda s: cpus(s, IDLE, [0, 0, 0, 20, 0, 0, 80, 0], IDLE, IDLE)),
    "sleepers": ("uptime", "9 threads are in uninterruptible", "uninterruptible", lambda s: {
        "proc/loadavg": "9.00 9.00 9.00 1/100 5\n",
        **{k: v for pid in range(2, 11) for k, v in process(pid, "nfs", "D").items()}}),
    "past load": ("uptime", "falling", "", lambda s: {"proc/loadavg": "1.00 5.00 9.00 1/9 5\n"}),
    "churn": ("pidstat", "200% of a CPU", "Short-lived",
              lambda s: cpus(s, BUSY, BUSY, running=3, forks=900)),
    "reused pid": ("pidstat", "new (pid 7) uses 100%", "", lambda s: (
        process(7, "new", user=100 * s, start=BOOTED * 100) if s else process(7, "old", user=999))),
    "slow disk": ("iostat", "8 requests outstanding, which take 80ms", "for a disk",
                  lambda s: {"proc/diskstats": disk("sda", 100 * s, 8000 * s, 1000 * s)}),
    "wrapped disk": ("iostat", "100% busy with 8 requests", "for a disk", lambda s: {
        "proc/diskstats": disk("sda", 100 * s, 8000 * s - 900, 1000 * s - 900)}),
    "parallel disk": ("iostat", "no slow queue", "",
                      lambda s: {"proc/diskstats": disk("nvme0n1", 80000 * s, 8000 * s, 1000 * s)}),
    "flushes": ("iostat", "no slow queue", "", lambda s: {"proc/diskstats": (
        f"8 0 sda 0 0 0 0 {40 * s} 0 0 {1000 * s} 0 {1000 * s} {2000 * s} 0 0 0 0 {40 * s} "
        f"{1000 * s}\n")}),
    "hung disk": ("iostat", "5 in flight", "completes none",
                  lambda s: {"proc/diskstats": disk("sda", 9, 9, 9, in_flight=5)}),
    "cache": ("free", "only the cache: 70%", "", lambda s: memory(10000, 700000)),
    "no memory": ("free", "Only 3% is available", "Memory is short", lambda s: memory(9000, 30000)),
    "full link": ("sar-dev", "eth0 is at 96%", "link", lambda s: {
        **interfaces(link("eth0", 12000000 * s, 9000 * s)), "sys/class/net/eth0/speed": "100\n"}),
    "unknown speed": ("sar-dev", "Nothing stands out", "", lambda s: {
        **interfaces(link("eth0", 12000000 * s, 9000 * s)), "sys/class/net/eth0/speed": "-1\n"}),
    "untrue speed": ("sar-dev", "Nothing stands out", "", lambda s: {
        **interfaces(link("veth0", 5 * 10**9 * s, 9000 * s)),
        "sys/class/net/veth0/speed": "10000\n"}),
    "drops": ("sar-dev", "300 drops", "losing packets",
              lambda s: interfaces(link("eth0", 9000 * s, 900 * s, 100 * s))),
    "retransmits": ("sar-tcp", "10% of the segments", "retransmitting",
                    lambda s: tcp(900 * s, 100 * s)),
    "overflow": ("sar-tcp", "full 6 times", "not accepting",
                 lambda s: {"proc/net/netstat": f"TcpExt: ListenOverflows\nTcpExt: {2 * s}\n"}),
    "first thread gone": ("top", "not reaped: dead (pid 8).", "", lambda s: {
        **process(7, "alive", "Z", threads=4), **process(8, "dead", "Z")}),
    "OOM": ("dmesg", "1m 5s ago: Out of memory", "killed for memory",
            lambda s: logged(65, "Out of memory: Killed process 9 (db)")),
    "old OOM": ("dmesg", "2h 0m ago.", "",
                lambda s: logged(7200, "Out of memory: Killed process 9 (db)")),
    "a program's line": ("dmesg", "Nothing stands out", "", lambda s: logged(5, "I/O error", 11)),
}


@pytest.mark.parametrize("case", CASES)
def test_what_stands_out(case, tmp_path):
    part, remark, summary, machine = CASES[case]
    output = sixty(tmp_path, machine, "-f", "json")
    assert remark in " ".join(output.sheet(part)["remarks"])
    closing = output.sheet("summary")
    if summary:
        assert summary in closing["rows"][0]["stands out"]
        run("--dry-run", *shlex.split(closing["next"])[1:])
    else:
        assert (closing["rows"], closing["next"]) == ([], "useq use")


def test_a_cpu_that_goes_offline_makes_no_false_mean(tmp_path):
    """The kernel's sum then takes that CPU's idle time from another counter."""
    def machine(second: int) -> Files:
        files = cpus(second, BUSY, *[IDLE] * (second < 2))
        _, _, each = files["proc/stat"].partition("\n")
        return {"proc/stat": f"cpu {99 * second} 0 0 {50000 * (second >= 2)} 0 0 0 0\n{each}"}

    rows = sixty(tmp_path, machine, "-f", "json").sheet("mpstat")["rows"]
    assert [(row["CPU"], row["busy"]) for row in rows] == [("all", 1), ("0", 1)]


def test_unknown_is_never_zero(tmp_path):
    output = sixty(tmp_path, lambda s: {}, "-f", "json", base=lambda s: {})
    for sheet in output.of_type("sheet")[:10]:
        assert sheet["remarks"][0].startswith("Unknown: ")
        assert all(value is None for row in sheet["rows"] for name, value in row.items()
                   if name != "up")
    assert "in what could be read" in output.sheet("summary")["remarks"][0]


def test_a_large_machine_fits_in_two_screens_of_80_columns(tmp_path):
    def large(second: int) -> Files:
        disks = [disk(f"nvme{n}n1", 123456 * second, 900 * second, 2 * n * second)
                 for n in range(400)]
        return {**cpus(second, *[IDLE] * 200, BUSY, *[IDLE] * 55), "proc/diskstats": "".join(disks),
                **interfaces(*(link(f"veth{n:011}", n * 1234567 * second, 98765 * second)
                               for n in range(300))),
                **{name: text for pid in range(2, 60)
                   for name, text in process(pid, "a) \033[2J\n(b", user=pid * second).items()}}

    text = sixty(tmp_path, large).stdout
    assert len(text.splitlines()) <= 120 and max(map(len, text.splitlines())) <= 80
    assert "CPU 200 is 100% busy" in text and "248 more" in text and "nvme399n1" in text
    assert "a) \\x1b[2J\\x0a(b" in text and "\033" not in text
    everything = sixty(tmp_path, large, "-v", "-f", "json")
    assert [len(everything.sheet(name)["rows"]) for name in ("mpstat", "iostat")] == [257, 400]

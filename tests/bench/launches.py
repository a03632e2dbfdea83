"""Large programs, from launch to exit, which both useq and bpftrace run unchanged."""

import subprocess
from pathlib import Path

from cases import Commands, commands

EVENTS = Path("/sys/kernel/tracing/events")
LEAVE = "\nBEGIN { exit(); }"
CALLS = ("read write openat close lseek pread64 pwrite64 readv writev dup dup2 fsync fdatasync "
         "ftruncate fcntl flock ioctl getdents64 fchdir fchmod").split()


def unchanged(program: str) -> Commands:
    found = commands(program + LEAVE, program + LEAVE)
    limits = ["BPFTRACE_MAX_PROBES=2000", "BPFTRACE_MAX_BPF_PROGS=2000"]
    return {**found, "bpftrace": ["env", *limits, *found["bpftrace"]]}


def long_program(_: Path) -> Commands:
    """Fifteen lines for each of twenty system calls."""
    return unchanged("".join(f"""tracepoint:syscalls:sys_enter_{call} {{
      @start_{call}[tid] = nsecs;
      @calls[comm, "{call}"] = count();
    }}
    tracepoint:syscalls:sys_exit_{call} /@start_{call}[tid]/ {{
      $took = nsecs - @start_{call}[tid];
      @latency_{call} = hist($took / 1000);
      if (args->ret < 0) {{
        @errors[comm, -args->ret] = count();
      }}
      if ($took > 1000000000) {{
        printf("%s {call} took %d ms\\n", comm, $took / 1000000);
      }}
      delete(@start_{call}[tid]);
    }}
    """ for call in CALLS))


def many_tracepoints(_: Path) -> Commands:
    """Not system calls, which useq serves with a single attachment."""
    groups: list[str] = []
    count = 0
    for group in sorted(EVENTS.glob("*/enable")):
        size = len(list(group.parent.glob("*/id")))
        if group.parent.name not in ("syscalls", "ftrace") and count < 300 and count + size < 320:
            groups.append(f"tracepoint:{group.parent.name}:*")
            count += size
    return unchanged(", ".join(groups) + " { @[probe] = count(); }")


def many_uprobes(folder: Path) -> Commands:
    source = "".join(f"int step_{i}(int x) {{ return x + {i}; }}\n" for i in range(1000))
    subprocess.run(["cc", "-x", "c", "-o", folder / "steps", "-"], check=True, text=True,
                   input=source + "int main(void) { return 0; }")
    return unchanged(f"uprobe:{folder}/steps:step_* {{ @[func] = count(); }}")


LAUNCHES = {"300-line program": long_program, "300 tracepoints": many_tracepoints,
            "1,000 uprobes": many_uprobes}

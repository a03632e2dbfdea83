"""The same questions, as each tool asks them. `useq` and `floor` stand for those binaries, and
BATCHES for the workload."""

from dataclasses import dataclass

TOOLS = ("useq", "bpftrace", "libbpf-tools", "floor")

Commands = dict[str, list[str]]


def commands(useq: str, bpftrace: str, libbpf_tool: str = "", floor: str = "") -> Commands:
    found = {"useq": ["useq", "-e", useq], "bpftrace": ["bpftrace", "-e", bpftrace],
             "libbpf-tools": libbpf_tool.split(), "floor": ["floor", floor] if floor else []}
    return {tool: command for tool, command in found.items() if command}


START_UP = commands(
    "disk: hist(latency); BEGIN { exit(); }",
    """tracepoint:block:block_rq_issue { @start[args->dev, args->sector] = nsecs; }
       tracepoint:block:block_rq_complete /@start[args->dev, args->sector]/ {
         @latency = hist(nsecs - @start[args->dev, args->sector]);
         delete(@start[args->dev, args->sector]);
       }
       BEGIN { exit(); }""",
    "biolatency 0 1")


@dataclass
class EventCase:
    name: str
    operation: str  # of the `batches` workload
    commands: Commands


BY_COMM = "tracepoint:raw_syscalls:sys_enter { @[comm] = count(); }"
BY_THREAD = """tracepoint:raw_syscalls:sys_enter { @start[tid] = nsecs; }
               tracepoint:raw_syscalls:sys_exit /@start[tid]/ {
                 @latency = hist(nsecs - @start[tid]);
                 delete(@start[tid]);
               }"""

EVENT_CASES = [
    EventCase("count system calls", "syscall", commands(
        "tracepoint:raw_syscalls:sys_enter: count()",
        "tracepoint:raw_syscalls:sys_enter { @ = count(); }")),
    EventCase("count system calls by comm", "syscall", commands(
        "tracepoint:raw_syscalls:sys_enter: count() by comm", BY_COMM)),
    EventCase("unchanged: by comm", "syscall", commands(BY_COMM, BY_COMM)),
    EventCase("unchanged: @start[tid]", "syscall", commands(BY_THREAD, BY_THREAD)),
    EventCase("outside the target", "syscall", {
        "useq": ["useq", "-e", "syscall: hist(latency)", "-c", "sleep 1000"],
        "floor": ["floor", "empty"]}),
    EventCase("system-call latency", "syscall", commands(
        "syscall: hist(latency)", BY_THREAD, "syscount -L", "syscall")),
    EventCase("other calls, under fsync's", "syscall", {
        "useq": ["useq", "-e", 'syscall: hist(latency) where name == "fsync"'],
        "floor": ["floor", "empty"]}),
    EventCase("other calls, under fs", "syscall", {
        "useq": ["useq", "-e", "fs: hist(latency)"], "floor": ["floor", "empty"]}),
    EventCase("a function's latency", "call", commands(
        "call:BATCHES:timed_function: hist(latency)",
        """uprobe:BATCHES:timed_function { @start[tid] = nsecs; }
           uretprobe:BATCHES:timed_function /@start[tid]/ {
             @latency = hist(nsecs - @start[tid]);
             delete(@start[tid]);
           }""")),
    EventCase("a function's entry alone", "call", commands(
        "uprobe:BATCHES:timed_function: count()",
        "uprobe:BATCHES:timed_function { @ = count(); }")),
    EventCase("run-queue latency", "pipe", commands(
        "cpu: hist(latency)",
        """tracepoint:sched:sched_wakeup, tracepoint:sched:sched_wakeup_new {
             @since[args->pid] = nsecs;
           }
           tracepoint:sched:sched_switch {
             if ((args->prev_state & 0xff) == 0 && args->prev_pid) {
               @since[args->prev_pid] = nsecs;
             }
             $since = @since[args->next_pid];
             if ($since) { @latency = hist(nsecs - $since); delete(@since[args->next_pid]); }
           }""",
        "runqlat", "cpu")),
]

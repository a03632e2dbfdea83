"""A query pays only for the fields that it uses."""

import re

import pytest
from harness import query, run, workload

SOURCE = """
source visit {
  field offset: int;
  field greetings: int;
  field opened: int;

  tracepoint:syscalls:sys_enter_getppid { self.greeted = self.greeted + 1; }
  tracepoint:syscalls:sys_exit_openat { @last_result[tid] = args.ret; }
  tracepoint:syscalls:sys_enter_lseek {
    emit(offset = args.offset, greetings = self.greeted, opened = @last_result[tid]);
  }
}
"""
STATE = {"sys_enter_getppid", "greeted", "sys_exit_openat", "last_result"}


@pytest.mark.parametrize("use, kept", [
    ("visit: sum(offset)", set()),
    ("visit: max(greetings)", {"sys_enter_getppid", "greeted"}),
    ("visit: count() by opened", {"sys_exit_openat", "last_result"}),
    ("visit: count() where greetings > 1", {"sys_enter_getppid", "greeted"}),
    ('visit { printf("%d", opened); }', {"sys_exit_openat", "last_result"}),
    ("visit: max(greetings); visit: max(opened)", STATE),
], ids=lambda value: value if isinstance(value, str) else "")
def test_probes_and_state_go_with_the_fields_that_they_feed(use, kept):
    core = run("--emit", "core", "-e", SOURCE + use).stdout
    assert "sys_enter_lseek" in core
    assert {name for name in STATE if name in core} == kept


def test_what_is_left_still_gives_the_answer():
    output = query(SOURCE + "visit: max(greetings), sum(offset)", command=workload("calls", 4))
    assert output.row == {"max(greetings)": 12, "sum(offset)": 6}


def test_an_unused_source_costs_nothing():
    core = run("--emit", "core", "-e", SOURCE + "BEGIN { exit(); }").stdout
    assert not re.search("sys_enter|block_rq|sched_switch", core)


@pytest.mark.parametrize("source", ["syscall", "disk"])
def test_counting_reads_no_clock(source):
    def reads_a_clock(measure):
        assembly = run("--emit", "asm", "-e", f"{source}: {measure}").stdout
        helpers = [int(number, 0) for number in re.findall(r"\bcall (\d\w*)", assembly)]
        ktime_get_ns, ktime_get_boot_ns = 5, 125
        # A program's meter reads the first of these twice, in the few runs that it times.
        programs = len(re.findall(r"^useq_\d+:", assembly, re.M))
        return ktime_get_boot_ns in helpers or helpers.count(ktime_get_ns) > 2 * programs

    assert reads_a_clock("max(latency)")
    assert not reads_a_clock("count()")


def test_no_source_takes_a_stack_unless_a_query_asks():
    sources = ("disk", "cpu", "oncpu", "offcpu", "syscall", "fs", "fs.open", "memory", "lock",
               "lock.kernel", "tcp.reply", "tcp.connect", "call:libc:exit")
    program = "\n".join(f"{source}: max(latency) by comm" for source in sources)
    assert not re.search(r"stack\b|__stack_of", run("--emit", "core", "-e", program).stdout)

"""Go's frames, against what runtime.Callers says of the same stacks."""

import itertools
import re
import shutil
import struct
from pathlib import Path

import pytest

from harness import Process, spawn, start
from harness.calls import PAUSE, READ_OF_INPUT
from harness.frames import share, trace_running, weights
from harness.places import IS_ARM64
from harness.setups.go import each_build, shop

FIRST_MARK = 1_000_000_000
SEEKS = ("tracepoint:syscalls:sys_enter_lseek: trace(args.offset as number, ustack)"
         f" where args.offset > {FIRST_MARK}")
# An emulated useq loads its rules late, and every stack is copied until then.
ROOM = "config = { perf_rb_pages = 32768 }\n" if IS_ARM64 else ""
any_build = each_build("stripped", "pie", "cgo", "cgo-pie")
with_cgo = each_build("cgo", "cgo-pie")


def callers(report):
    return report["callers"][::-1]


def numbered_stacks(program, build, work):
    """Each stack that useq took, with Go's own."""
    ours, theirs = trace_running(program, [shop(build), work])
    stacks = {event["number"] - FIRST_MARK: event["ustack"] for event in ours.events}
    assert len(stacks) == len(theirs.reports) > 0
    return [(stacks[report["number"]], callers(report)) for report in theirs.reports]


@each_build("stripped", "plain", "pie", "cgo", "cgo-pie")
def test_methods_generics_inlined_calls_and_faults(build):
    at_leaf = f"uprobe:{shop(build)}:main.leaf: trace(arg0 as number, ustack)"
    pairs = numbered_stacks(f"{SEEKS}\n{at_leaf}", build, "calls")
    for ours, theirs in pairs:
        assert ours[:len(theirs)] == theirs
        assert ours[len(theirs)] in ("main.leaf", "syscall.Seek")
    assert {"main.Basket.check", "main.(*Basket).fault", "main.descend[...]", "main.outerInlined",
            "runtime.sigpanic"} <= {frame for ours, _ in pairs for frame in ours}


@each_build("stripped", "plain", "pie", "cgo", "cgo-pie")
def test_lines(build):
    ours, theirs = trace_running(f"uretprobe:{shop(build)}:main.note: trace(line)",
                                 [shop(build), "calls"])
    assert [event["line"] for event in ours.events] == [
        report["lines"][0] for report in theirs.reports] != []


@pytest.mark.slow
@pytest.mark.skipif(IS_ARM64, reason="other releases are fetched for x86-64 only")
def test_a_module_that_is_laid_out_as_in_go_1_27(tmp_path):
    """conda-forge lacks that release. The section is moved to a copy of 1.26's with the three new
    members, and the program loads the old one."""
    content = bytearray(shop(("1.26", "stripped")).read_bytes())
    listing = spawn(["readelf", "--wide", "--sections", shop(("1.26", "stripped"))]).stdout
    section = re.search(r" \.go\.module +PROGBITS +(\w+) (\w+) (\w+)", listing)
    address, offset, size = (int(number, 16) for number in section.groups())
    words = list(struct.unpack_from(f"<{size // 8}Q", content, offset))
    types, end = words[37:39]
    words[37:39] = types, (end - types) // 2, end, end - types - 64, 64
    header = struct.pack("<3Q", address, offset, size)
    assert content.count(header) == 1
    content = content.replace(header, struct.pack("<3Q", address, len(content), 8 * len(words)))
    program = tmp_path / "shop"
    program.write_bytes(content + struct.pack(f"<{len(words)}Q", *words))
    program.chmod(0o755)
    ours, theirs = trace_running(f"uprobe:{program}:main.leaf: trace(arg0 as number, ustack)",
                                 [program, "calls"])
    expected = {FIRST_MARK + report["number"]: callers(report) for report in theirs.reports}
    assert [event for event in ours.events if "main.outerInlined" in event["ustack"]]
    for event in ours.events:
        assert event["ustack"] == [*expected[event["number"]], "main.leaf"]


def test_pointers_that_the_linker_left_for_the_loader_to_fill(tmp_path):
    program = Path(shutil.copy(shop(("installed", "cgo-pie")), tmp_path))
    listing = spawn(["readelf", "--wide", "--sections", "--relocs", program]).stdout
    section = re.search(r" \.(?:go\.module|noptrdata) +PROGBITS +(\w+) (\w+) (\w+)", listing)
    address, offset, size = (int(number, 16) for number in section.groups())
    content = bytearray(program.read_bytes())
    for place in re.findall(r"^(\w+) +\w+ R_\w+_RELATIVE", listing, re.M):
        if 0 <= (within := int(place, 16) - address) < size:
            content[offset + within:offset + within + 8] = bytes(8)
    assert content != program.read_bytes()
    program.write_bytes(content)
    ours, theirs = trace_running(SEEKS, [program, "calls"])
    assert ours.events[0]["ustack"][:4] == callers(theirs.reports[0])


@pytest.mark.parametrize("work, probe, further", [
    ("allocates", "tracepoint:syscalls:sys_enter_mmap: trace(ustack) where args.len >= 512 << 20",
     "runtime.mallocgc .*runtime.systemstack .*runtime.sysMap"),
    ("grows", "uprobe:PROGRAM:runtime.stackalloc: trace(ustack) where (uint32)arg0 >= 256 << 10",
     "main.needsRoom runtime.morestack runtime.newstack runtime.copystack runtime.stackalloc$"),
    ("grows", "uprobe:PROGRAM:runtime.stackfree: trace(ustack)",
     "main.needsRoom runtime.morestack runtime.newstack runtime.copystack runtime.stackfree$"),
    ("signals", "uprobe:PROGRAM:runtime.sighandler: trace(ustack) where (uint32)arg0 == 28",
     "syscall.Tgkill .*runtime.sigtramp runtime.sigtrampgo runtime.sighandler$"),
    ("spawns", "tracepoint:sched:sched_process_fork: trace(ustack)",
     "syscall.ForkExec .*syscall.rawVforkSyscall$"),
], ids=lambda value: value if value.isalpha() else "")
@any_build
def test_the_runtime_s_work_on_other_stacks_has_the_goroutine_s_callers(
        build, work, probe, further):
    ours, theirs = trace_running(probe.replace("PROGRAM", str(shop(build))), [shop(build), work])
    stacks = [event["ustack"] for event in ours.events]
    assert not [stack for stack in stacks if stack[0] == "[truncated]"]
    expected = callers(theirs.reports[0])
    found = [stack for stack in stacks if stack[:len(expected)] == expected
             and re.search(further, " ".join(stack[len(expected):]))]
    assert len(found) >= len(theirs.reports) == 3


def own_frames(stack):
    return [frame for frame in stack if re.match(r"main\.(?!_C)|c_", frame)]


def with_c_frames(stack):
    """Go leaves out the C functions through which it was called back."""
    return [frame for each in own_frames(stack)
            for frame in ([each, "c_outer", "c_inner"] if each == "main.crosses" else [each])]


@pytest.mark.everywhere
@with_cgo
def test_go_calls_c_which_calls_go(build):
    pairs = numbered_stacks(SEEKS, build, "crosses")
    for ours, theirs in pairs:
        assert ours[0] == "runtime.goexit"
        assert own_frames(ours) == with_c_frames(theirs)
    assert max(ours.count("c_inner") for ours, _ in pairs) == 3


@with_cgo
def test_a_thread_that_c_made_calls_go(build):
    for ours, theirs in numbered_stacks(SEEKS, build, "foreign"):
        assert ours[0] != "[truncated]"
        assert own_frames(ours) == ["c_start", *with_c_frames(theirs)]


@any_build
def test_samples_are_whole_and_lose_no_caller(build):
    ours, _ = trace_running(f"{ROOM}profile:hz:1999: count() by ustack as stack",
                            [shop(build), "busy"])
    stacks = weights(ours)
    del stacks[()]  # of a thread that is exiting
    roots = ("runtime.goexit", "runtime.mcall", "runtime.mstart", "runtime.morestack")
    assert share(stacks, [stack for stack in stacks if stack[0] in roots]) >= 0.99
    # A signal may come at any point.
    calls = {
        stack: " ".join(itertools.takewhile(lambda frame: frame.startswith("main."), stack[2:]))
        for stack in stacks if "main.middle" in stack
    }
    assert any(stack[-1] == "main.tiny" for stack in calls)
    for frames in calls.values():
        assert re.fullmatch(r"main.main main.busy main\.\S+func\d+"
                            r"(( main.middle){1,5}|( main.middle){5} main.tiny)", frames)
    # The collector reads the clock too, as it ends a cycle.
    clock_reads = [stack for stack in stacks
                   if "time.now" in stack and "runtime.gcMarkTermination" not in stack]
    assert share(stacks, [stack for stack in clock_reads if "main.busy" in stack]) >= (
        0.99 * share(stacks, clock_reads)) > 0


@with_cgo
def test_threads_that_were_blocked_before_the_run(build):
    def is_in(call):
        return any(path.read_text().startswith(call)
                   for path in Path(f"/proc/{target.pid}/task").glob("*/syscall"))

    with Process([shop(build), "blocks"]) as target:
        target.wait_until(lambda: is_in(READ_OF_INPUT) and is_in(PAUSE))
        with start("offcpu: max(latency) by stack", "-p", target.pid) as tracer:
            stacks = [row["stack"] for row in tracer.stop().rows]
    whole = [own_frames(stack) for stack in stacks if stack[0] == "runtime.goexit"]
    assert ["main.main", "main.awaitInput"] in whole
    assert ["main.blocksInC", "c_block"] in whole
    assert [stack for stack in stacks if stack[0] == "runtime.mcall" and "runtime.futex" in stack]


def test_a_table_that_cannot_be_found_gives_offsets(tmp_path):
    program = Path(shutil.copy(shop(("installed", "stripped")), tmp_path))
    program.write_bytes(program.read_bytes().replace(b".noptrdata\0", b".elsewhere\0")
                        .replace(b".go.module\0", b".elsewhere\0"))
    ours, _ = trace_running(SEEKS, [program, "calls"])
    frames = {frame for event in ours.events for frame in event["ustack"]}
    assert len(frames) > 5
    assert all(re.fullmatch(r"shop-stripped\+0x[0-9a-f]+|\[truncated\]", frame) for frame in frames)

"""Stacks are whole through code without frame pointers: checked against call chains that the
workloads' source fixes, and against perf."""

import os
import re
import shlex
import signal
from collections import Counter
from pathlib import Path

import pytest

from harness import Process, query, run, spawn, start, workload
from harness.calls import DISPATCHER, SYS
from harness.places import GUESTS, IS_ARM64, WORKLOADS

AT_MARK = "tracepoint:syscalls:sys_enter_lseek"
SHOWN_DESCRIPTOR = 987  # that of the workloads' show_value()
SORT_CHAIN = ["main", "first", "second", "third"]
CXX_CHAIN = ["main", "shop::first()", "shop::Till::second()",
             "void shop::third<int>(std::vector<int, std::allocator<int> >&)"]

# A copy of a stack has a new id on each turn, so an id that recurs was unwound in the kernel.
UNTIL_THE_KERNEL_UNWINDS = """
PROBE: count() by ustack where pid == cpid
PROBE /pid == cpid/ { $stack = ustack; @seen[$stack]++; if (@seen[$stack] == 3) { exit(); } }
end { clear(@seen); }
"""


def weights(output, key="stack"):
    return Counter({tuple(row[key]): row["count()"] for row in output.rows})


def own_part(stack):
    """From main to mark, after checking that the stack starts where the program does."""
    assert stack[0] == "_start", stack
    return list(stack[stack.index("main"):stack.index("mark") + 1])


def marked_stacks(*arguments, probe=AT_MARK):
    """Unwound first by the runtime and then by the kernel, which must agree. `env` keeps
    the workload's rules from being loaded beforehand."""
    output = query(UNTIL_THE_KERNEL_UNWINDS.replace("PROBE", probe),
                   command=["env", *workload("stacks", arguments[0], 10**6, *arguments[1:])])
    assert "stacks" not in output.lost
    return list(weights(output, "ustack"))


def profile(key, rate, samples, command):
    """Ends the workload once it has been sampled enough after it has reached main(), however busy
    the machine is. So the process has gone before anything is printed."""
    program = f"""
        profile:hz:{rate}: count() by {key} as stack where comm != "perf"
        tracepoint:syscalls:sys_enter_lseek /pid == cpid || ppid == cpid/ {{
          if (args.fd == {SHOWN_DESCRIPTOR}) {{ @pid = pid; }}
        }}
        profile:hz:{rate} /pid && pid == @pid/ {{
          if (++@samples == {samples}) {{ printf("enough of %d.", pid); }}
        }}
        end {{ clear(@pid); clear(@samples); }}"""
    with start(program, "-c", shlex.join(command)) as tracer:
        enough = re.compile(r"enough of (\d+)\.")
        tracer.wait_until(lambda: enough.search(tracer.stdout))
        os.kill(int(enough.search(tracer.stdout)[1]), signal.SIGTERM)
        output = tracer.finish()
    assert "stacks" not in output.lost
    return weights(output)


def share(stacks, test):
    return sum(count for stack, count in stacks.items() if test(stack)) / stacks.total()


def has_run(stack, frames):
    return any(list(stack[at:at + len(frames)]) == frames for at in range(len(stack)))


@pytest.mark.everywhere(*GUESTS)
@pytest.mark.parametrize("command, chain, callback", [
    (workload("stacks", "sort", 10**9), SORT_CHAIN, "compare"),
    (workload("stacks_cxx"), CXX_CHAIN, "shop::compare(void const*, void const*)"),
], ids=["c", "c++"])
def test_samples_carry_the_whole_chain_after_the_process_has_gone(command, chain, callback):
    inside = Counter({stack: count for stack, count in profile("stack", 499, 300, command).items()
                      if callback in stack})
    assert inside.total() >= 30
    assert share(inside, lambda stack: stack[0] == "_start" and has_run(stack, chain)
                 and stack[stack.index(chain[-1]) + 1].startswith("qsort")) >= 0.99


def test_shares_agree_with_perf(tmp_path):
    """Both watch one run. perf's clock has a period that keeps it out of step with useq's.
    It is not run in the guests, where it takes minutes."""
    data = tmp_path / "perf.data"
    record = ["perf", "record", "-q", "-N", "-B", "--no-bpf-event", "-e", "cpu-clock", "-F", "907",
              "--call-graph", "dwarf", "-m", "2048", "-o", str(data)]
    ours = profile("ustack", 997, 3000, record + workload("stacks", "sort", 10**9))
    script = spawn(["perf", "script", "-i", data, "--no-inline", "-F", "ip,sym"]).stdout
    theirs = Counter(tuple(line.split()[-1] for line in sample.splitlines() if line.strip())
                     for sample in script.split("\n\n") if sample.strip())
    # perf starts sampling at another moment than useq, so start-up is left out.
    ours, theirs = (Counter({stack: count for stack, count in stacks.items() if "main" in stack})
                    for stacks in (ours, theirs))
    assert ours.total() > 2900 and theirs.total() > 1000
    for function in SORT_CHAIN + ["compare"]:
        def is_in(stack):
            return function in stack
        assert share(ours, is_in) == pytest.approx(share(theirs, is_in), abs=0.05), function


@pytest.mark.everywhere
def test_through_a_signal_frame():
    [stack] = marked_stacks("signal")
    frames = own_part(stack)
    assert frames[:3] == ["main", "interrupted", "raise"] and frames[-2:] == ["handler", "mark"]


@pytest.mark.everywhere
def test_libraries_that_follow_each_other_at_one_address():
    """Their frames differ in size, so the other's rules would derail the walk."""
    libraries = [WORKLOADS / f"plugin_{room}.so" for room in (200, 900)]
    output = query(f"{AT_MARK}: count() by ustack",
                   command=workload("stacks", "dlopen", 100, *libraries))
    assert weights(output, "ustack").total() == 100
    for stack in weights(output, "ustack"):
        assert own_part(stack)[:2] == ["main", "call_library"] and len(own_part(stack)) == 5


def test_through_a_library_that_was_just_opened():
    [stack] = marked_stacks("dlopen", WORKLOADS / "plugin_200.so")
    assert own_part(stack) == ["main", "call_library", "library_outer", "inner_200", "mark"]


@pytest.mark.everywhere
def test_through_the_vdso_and_plt_stubs():
    stacks = profile("ustack", 997, 400, workload("stacks", "vdso", 10**9))
    assert share(stacks, lambda stack: "[truncated]" not in stack) >= 0.99
    assert [stack for stack in stacks
            if has_run(stack, ["main", "read_clock"]) and "clock_gettime" in stack[:-1]]


def test_generated_code_is_crossed_by_its_frame_pointers():
    [stack] = marked_stacks("jit")
    main, caller, outer, inner, mark = own_part(stack)
    assert caller == "call_generated" and int(inner, 16) - int(outer, 16) == (20 if IS_ARM64 else 8)


def test_a_frame_that_aligns_its_stack():
    [stack] = marked_stacks("realigned")
    assert own_part(stack) == ["main", "realigned", "mark"]


def test_code_with_neither_rules_nor_frame_pointer_is_truncated():
    output = query(f"{AT_MARK}: count() by ustack", command=workload("stacks", "frameless", 50))
    [stack] = weights(output, "ustack")
    assert stack[0] == "[truncated]" and stack[1].startswith("0x") and stack[2] == "mark"
    assert f"note: {output.row['count()']} stacks are [truncated]" in output.stderr


def test_deep_stacks_are_whole_until_they_say_otherwise():
    [stack] = marked_stacks("deep", 200)
    assert own_part(stack) == ["main"] + ["recurse"] * 201 + ["mark"]
    [stack] = marked_stacks("deep", 900)
    assert own_part(stack) == ["main"] + ["recurse"] * 901 + ["mark"]
    [stack] = marked_stacks("deep", 1100)
    assert stack[:2] == ("[truncated]", "recurse") and len(stack) == 1002  # with one inlined


def test_a_limit_on_depth_is_no_truncation():
    output = query(f"{AT_MARK}: count() by ustack(3) as user, kstack(1) as kernel",
                   command=workload("stacks", "deep", 20, 5))
    assert output.row["user"] == ["mark", "show_value", "syscall"]
    assert len(output.row["kernel"]) == 1 and "bpf" not in output.row["kernel"][0]


def test_threads_and_their_creation():
    [stack] = marked_stacks("thread")
    assert stack[-4:] == ("in_thread", "mark", "show_value", "syscall")
    assert stack[0] != "[truncated]"
    output = query('syscall: count() by stack where name == "clone3" || name == "clone"',
                   command=workload("stacks", "thread", 20))
    assert output.row["stack"][0] == "_start" and "main" in output.row["stack"]


@pytest.mark.everywhere
def test_uprobes_keep_the_caller_and_see_through_return_trampolines():
    program = workload("stacks")[0]
    [stack] = marked_stacks("deep", 2, probe=f"uprobe:{program}:mark")
    assert own_part(stack) == ["main"] + ["recurse"] * 3 + ["mark"]
    output = query(f"uretprobe:{program}:recurse: count() by ustack\n"
                   f"{AT_MARK}: count() by ustack", command=workload("stacks", "deep", 30, 2))
    returns, calls = ({tuple(row["key"]["ustack"]): row["values"]["count()"]
                       for row in result["rows"]} for result in output.results)
    assert {stack[stack.index("main"):]: count for stack, count in returns.items()} == {
        ("main",) + ("recurse",) * depth: 30 for depth in range(3)}
    assert [own_part(stack) for stack in calls] == [["main"] + ["recurse"] * 3 + ["mark"]]


@pytest.mark.everywhere
def test_processes_that_live_a_millisecond():
    once = shlex.join(workload("stacks", "fork", 1))
    output = query('syscall: count() by stack where name == "lseek" && comm == "stacks"',
                   command=["sh", "-c", "; ".join([once] * 10)])
    [(stack, count)] = weights(output).items()
    assert own_part(stack) == ["main", "in_child", "mark"] and count == 10
    assert DISPATCHER in stack[stack.index("mark"):]
    assert not [frame for frame in stack if "bpf" in frame or "traceiter" in frame]


def test_a_flood_from_the_first_call_on_loses_nothing():
    output = query('syscall: count() by stack where name == "lseek"',
                   command=workload("flood", 300))
    assert weights(output).total() == output.report["calls"] and "stacks" not in output.lost
    assert not [stack for stack in weights(output) if stack[0] == "[truncated]"]


def test_a_waiting_thread_has_its_own_stack():
    output = query("cpu: count() by stack", command=workload("stacks", "deep", 50, 1))
    stacks = Counter({tuple(row["stack"]): row["count()"] for row in output.rows if row["stack"]})
    asleep = [stack for stack in stacks if "do_nanosleep" in stack]
    assert asleep
    assert all(own_part(stack) == ["main", "recurse", "recurse", "mark"] for stack in asleep)


def test_a_request_has_its_submitters_stack(loop_device):
    output = query(f'disk: count() by stack where dev == "{loop_device.name}"',
                   command=["dd", f"if={loop_device.path}", "of=/dev/null", "iflag=direct",
                            "bs=4k", "count=20", "status=none"])
    assert weights(output).total() == 20
    for stack in weights(output):
        assert "__libc_start_main" in stack and "vfs_read" in stack


def test_events_and_blocks_print_stacks():
    command = workload("stacks", "realigned", 1)
    output = query(f"{AT_MARK}: trace(ustack)", command=command)
    assert own_part(output.events[0]["ustack"]) == ["main", "realigned", "mark"]
    output = run("-e", f"{AT_MARK} /pid == cpid/ {{ for ($i : 0..2) {{ @[ustack] = count(); }} }}",
                 command=command)
    frames = [line.strip().split("+")[0] for line in output.stdout.splitlines()]
    assert has_run(frames, ["syscall", "mark", "realigned", "main"]) and "]: 2" in frames


def map_values(output):
    return [line for line in output.stdout.splitlines() if line.startswith("]")]


@pytest.mark.everywhere
@pytest.mark.parametrize("wrapper", [[], ["env"]], ids=["known", "unforeseen"])
@pytest.mark.parametrize("update", ["+= 2", "= @[ustack] + 2", "= 2 + @[ustack]"])
def test_totals_kept_by_hand_are_not_split_between_ids(update, wrapper):
    output = run("-e", f"{AT_MARK} /pid == cpid/ {{ @[ustack] {update}; }}",
                 command=[*wrapper, *workload("stacks", "realigned", 50)])
    assert map_values(output) == ["]: 100"]


SAME_STACK = """PROBE /pid == cpid/ {
  $stack = ustack;
  if (!has_key(@last, $stack)) { @new++; }
  @last[$stack] = 7;
  if (@calls && $stack != @previous) { @changes++; }
  @previous = $stack;
  @calls++;
}
end { printf("%d %d %d\\n", @calls, @new, @changes); clear(@previous); }"""


@pytest.mark.everywhere
@pytest.mark.parametrize("probe", [AT_MARK, f"uprobe:{WORKLOADS}/stacks:mark"],
                         ids=["tracepoint", "uprobe"])
def test_equal_stacks_are_equal_from_the_first(probe):
    output = run("-e", SAME_STACK.replace("PROBE", probe),
                 command=workload("stacks", "realigned", 50))
    assert output.stdout.startswith("50 1 0\n") and map_values(output) == ["]: 7"]
    assert "unequal" not in output.stderr


def test_stacks_that_may_have_compared_unequal_are_pointed_out():
    """While useq is stopped, it cannot load the program's rules in time."""
    program = SAME_STACK.replace("PROBE /pid == cpid/", f"{AT_MARK} /ppid == cpid/")
    output = run("-e", program, command=["sh", "-c", 'kill -STOP $PPID; "$@"; kill -CONT $PPID',
                                         "sh", *workload("stacks", "realigned", 5)])
    assert "may have compared unequal" in output.stderr


def test_text_marks_kernel_frames_and_folds_recursion():
    output = run("-e", 'syscall: count() by stack where name == "lseek"',
                 command=workload("stacks", "deep", 5, 6))
    assert f"\n    [k] {DISPATCHER}\n" in output.stdout
    assert "\n        mark\n        recurse  (x7)\n        main\n" in output.stdout


def test_a_process_that_was_already_running():
    with Process(workload("stacks", "realigned", 10**6)) as target:
        target.wait_until(lambda: "nanosleep" in Path(f"/proc/{target.pid}/wchan").read_text())
        output = query(UNTIL_THE_KERNEL_UNWINDS.replace("PROBE", AT_MARK)
                       .replace("cpid", str(target.pid)), "-p", target.pid)
    assert own_part(output.row["ustack"]) == ["main", "realigned", "mark"]


def test_a_refused_rate_is_explained():
    output = run("-e", "profile:hz:100000000: count() by stack", command=["true"], status=1)
    assert "perf_event_max_sample_rate" in output.stderr


@pytest.mark.guest
def test_system_wide_for_a_process_that_comes_and_goes():
    program = f'kprobe:{SYS}lseek: count() by stack where comm == "stacks"'
    with start(program) as tracer:
        spawn(workload("stacks", "realigned", 50))
        [(stack, count)] = weights(tracer.stop()).items()
    assert own_part(stack) == ["main", "realigned", "mark"] and count == 50
    assert stack[-1] == f"{SYS}lseek"


@pytest.mark.guest
def test_a_block_names_processes_outside_the_command():
    block = f'fentry:{SYS}lseek /comm == "stacks"/ {{ @[stack] = count(); }}'
    with start(block, "-f", "text", "-c", "sleep 600") as tracer:
        spawn(workload("stacks", "realigned", 5))
        output = tracer.stop()
    assert "realigned+" in output.stdout and "_start+" in output.stdout
    assert "bpf_" not in output.stdout and "]: 5" in output.stdout

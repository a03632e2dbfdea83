"""`call:` on Go functions, against the program's own counts and clocks."""

import re
import shutil
from pathlib import Path

import pytest

from harness import Process, query, run, spawn, start
from harness.frames import trace_running
from harness.places import CHECKOUT
from harness.setups.go import each_build, shop

ROUNDS = 20
any_build = each_build("stripped", "plain", "pie", "cgo", "cgo-pie")
stripped = each_build("stripped")


def on_shop(build, subject, function, measures, work):
    return trace_running(f'{subject}:{shop(build)}:"{function}": {measures}', [shop(build), work])


@pytest.mark.everywhere(slow=True)
@any_build
def test_a_call_whose_stack_and_thread_change(build):
    ours, theirs = on_shop(build, "call", "main.(*Order).total",
                           "trace(*(int64 *)arg0 as price, arg1, arg2, arg3, arg4, arg5,"
                           " (int64)retval as result, latency)", "totals")
    events = sorted(ours.events, key=lambda event: event["arg1"])
    assert len(events) == ROUNDS
    for event, report in zip(events, theirs.reports):
        assert report["moved"]
        assert [event[f"arg{n}"] for n in range(1, 6)] == [n * report["round"] for n in range(1, 6)]
        assert (event["price"], event["result"]) == (7, report["result"])
        assert report["inside"] <= event["latency"] <= report["outside"]
    assert not ours.lost


@stripped
def test_a_wrapper_that_jumps_to_a_method_ends_with_it(build):
    ours, _ = on_shop(build, "call", "main.*Order*total", "count() by func", "totals")
    assert ours.column("func", "count()") == {"main.(*Order).total": ROUNDS,
                                              "main.BigOrder.total": ROUNDS}
    assert not ours.lost


@pytest.mark.parametrize("subject", ["call", "uretprobe"])
@stripped
def test_recursion_through_many_stacks(build, subject):
    ours, theirs = on_shop(build, subject, "main.recurses", "count(), sum(retval)", "recurses")
    depth = theirs.report["sum"]
    assert ours.row == {"count()": depth + 1, "sum(retval)": sum(range(depth + 1))}
    assert not ours.lost


@pytest.mark.parametrize("function", ["recovers", "switches"])
@each_build("stripped", "cgo-pie")
def test_returns_that_no_jump_leads_to(build, function):
    ours, theirs = on_shop(build, "call", f"main.{function}",
                           "count(), sum((int64)retval) as sum", function)
    assert ours.row == {"count()": ROUNDS, "sum": theirs.report["sum"]}
    assert not ours.lost


@stripped
def test_a_call_that_panics_is_counted_as_lost(build):
    ours, _ = on_shop(build, "call", "main.panics", "count(), sum(retval)", "recovers")
    assert ours.row == {"count()": ROUNDS // 2, "sum(retval)": sum(range(0, ROUNDS + 1, 2))}
    assert ours.lost == {"unpaired": ROUNDS // 2}
    assert "a panic" in ours.stderr


@each_build("plain")
def test_dwarf_gives_the_result_its_type(build):
    ours, theirs = on_shop(build, "call", "main.narrow", "sum(retval)", "narrow")
    assert ours.row == {"sum(retval)": theirs.report["sum"]}
    assert "may mean nothing" not in ours.stderr


@stripped
def test_a_return_s_stack_is_the_caller_s(build):
    ours, _ = on_shop(build, "call", "main.panics", "count() by stack", "recovers")
    assert [frame for frame in ours.row["stack"] if "func" not in frame] == [
        "runtime.goexit", "runtime.main", "main.main", "main.recovers"]


@stripped
def test_inlined_calls_are_named_without_dwarf(build):
    source = (CHECKOUT / "tests/workloads/shop/calls.go").read_text().splitlines()
    [line] = [number for number, text in enumerate(source, 1) if "sometimesInlined(round)" in text]
    ours, _ = on_shop(build, "call", "main.sometimesInlined", "count()", "inlines")
    assert ours.row == {"count()": ROUNDS}
    assert "without 1 inlined call" in ours.stderr and f"calls.go:{line}," in ours.stderr


@stripped
def test_assembly_takes_its_arguments_from_the_stack(build):
    ours, _ = on_shop(build, "call", "runtime.sysMmap.abi0", "count() where arg1 == 512 << 20"
                      " && (int32)arg2 == 3", "allocates")  # PROT_READ | PROT_WRITE
    with Process([shop(build), "allocates"]) as target:
        target.wait_for("ready")
        with start("tracepoint:syscalls:sys_enter_mmap: count() where args.len == 512 << 20"
                   " && args.prot == 3", "-p", target.pid) as tracer:
            target.finish(stdin="\n")
            assert ours.row["count()"] == tracer.finish().row["count()"] > 0


@each_build("cgo-pie")
def test_a_c_function_in_a_go_program(build):
    ours, _ = on_shop(build, "call", "c_twice", "count(), sum((int32)arg0) as given,"
                      " sum((int32)retval) as returned", "doubles")
    assert ours.row == {"count()": 100, "given": 5050, "returned": 10100}


@pytest.mark.everywhere(slow=True)
@each_build("stripped", "cgo-pie")
def test_parked_goroutines_have_unfinished_calls_and_those_that_left_have_none(build):
    with Process([shop(build), "hangs"]) as target:
        target.wait_for("ready")
        with start(f"call:{shop(build)}:main.waits: count() by unfinished",
                   "-p", target.pid) as tracer:
            target.popen.stdin.write(b"\n")
            target.popen.stdin.flush()
            target.wait_for("hung")
            output = tracer.stop()
    assert output.row == {"unfinished": True, "count()": 4}
    assert output.lost == {"unpaired": 3}


@each_build("stripped", "cgo")
def test_a_program_computes_the_same_with_every_function_probed(build):
    ours, theirs = on_shop(build, "call", "*", "count() by func", "mixes")
    assert theirs.report == spawn([shop(build), "mixes"], stdin="\n").report
    counts = ours.column("func", "count()")
    assert (counts["main.switches"], counts["main.recovers"], counts["main.recurses"]) == (
        800, 800, 4 * 301)
    assert counts["runtime.copystack"] > 0


@each_build("plain")
def test_stripping_changes_no_function_s_name(build):
    def functions(program):
        names = re.findall(r"^uprobe:[^:]*:(.*)", run("list", f"uprobe:{program}:*").stdout, re.M)
        # The table has none of the linker's own marks, and spells some types differently.
        return {name for name in names if not re.search(r"\[|^type[.:]|^go:|^runtime.etext", name)}

    assert functions(shop((build[0], "stripped"))) == functions(shop(build)) > {"main.main"}


def test_a_program_whose_table_has_another_format_gets_no_return_probe(tmp_path):
    program = Path(shutil.copy(shop(("installed", "plain")), tmp_path))
    program.write_bytes(re.sub(rb"[\xf0\xf1](?=\xff\xff\xff\0\0\x01\x08)", b"\xfa",
                               program.read_bytes()))
    output = query(f"call:{program}:main.recurses: count()", "--dry-run", status=1)
    assert "before Go 1.18" in output.errors[0].text

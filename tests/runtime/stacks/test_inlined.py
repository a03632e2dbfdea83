"""Inlined functions in the stacks of a running program, whose source fixes what they must be."""

import re
import shutil
from pathlib import Path

import pytest

from harness import query, run, spawn, workload
from harness.pictures import Picture, read_folded
from harness.places import CHECKOUT

SOURCE = CHECKOUT / "tests/workloads/stacks/checkout.c"
PROBE = "tracepoint:syscalls:sys_enter_lseek"
COUNTS = f"{PROBE}: count() by ustack as stack where args.fd == 987"
DIRECT = ("main", "tax", "mark", "show_value")
THROUGH_TILL = ("main", "ring_up", "gross", "tax", "mark", "show_value")


def line_of(remark):
    [number] = [number for number, line in enumerate(SOURCE.read_text().split("\n"), 1)
                if line.endswith("// " + remark)]
    return number


def own_part(stack):
    return tuple(stack[stack.index("main"):stack.index("show_value") + 1])


def lines_of(holder, names):
    """For each function in checkout.c, the line of its call."""
    details = holder["frames"]["stack"]
    return {names[frame]: line for frame, source, line in details["lines"]
            if Path(details["sources"][source]).resolve() == SOURCE and names[frame] != "mark"}


def assert_known_shape(output):
    rows = {own_part(row["key"]["stack"]): row for row in output.results[0]["rows"]}
    assert {stack: row["values"]["count()"] for stack, row in rows.items()} == {DIRECT: 1,
                                                                                THROUGH_TILL: 5}
    row = rows[THROUGH_TILL]
    names = row["key"]["stack"]
    assert [names[frame] for frame in row["frames"]["stack"]["inlined"]] == ["gross", "tax",
                                                                             "show_value"]
    # The row is of two lines of ring_up, and so claims neither.
    assert lines_of(row, names) == {"main": line_of("second in main"), "gross": line_of("in gross"),
                                    "tax": line_of("in tax")}


def test_stacks_merge_by_name_and_keep_the_lines_that_they_share():
    assert_known_shape(query(COUNTS, command=workload("checkout")))


def test_a_caller_has_the_line_of_its_call():
    output = query(f"{PROBE}: trace(ustack as stack) where args.fd == 987",
                   command=workload("checkout"))
    lines = [lines_of(event, event["values"]["stack"]) for event in output.of_type("event")]
    assert lines[0] == {"main": line_of("first in main"), "tax": line_of("in tax")}
    assert [each["ring_up"] for each in lines[1:]] == [
        *[line_of("first in ring_up")] * 3, *[line_of("second in ring_up")] * 2]


def test_text_and_pictures_mark_them_live_and_from_a_saved_run(tmp_path):
    saved = tmp_path / "run.json"
    text = run("-e", COUNTS + " top 1", "--save", saved, command=workload("checkout")).stdout
    assert "\n    mark\n    tax (inlined)\n    gross (inlined)\n    ring_up\n    main\n" in text
    assert re.search(r"over all 2 rows\n.*\n +100% +100% +syscall\n"
                     r" +0% +83.3% +gross \(inlined\)\n", text)
    assert run("report", saved).stdout == text
    assert "gross (inlined): 5 (100%)" in Picture(run("report", saved, "-f",
                                                      "svg").stdout).tooltips("user")
    assert list(map(own_part,
                    read_folded(run("report", saved, "-f", "folded").stdout))) == [THROUGH_TILL]


def test_a_depth_counts_the_frames_that_are_shown():
    output = query(COUNTS.replace("ustack", "ustack(4)"), command=workload("checkout"))
    assert output.row == {"stack": ["tax", "mark", "show_value", "syscall"], "count()": 6}


def test_a_very_deep_stack_keeps_its_calls_and_only_its_inner_inlined_frames():
    stack = query(COUNTS, command=workload("checkout", 899)).row["stack"]
    assert stack.count("recurse") == 900 and stack.count("descend") == (768 - 2) // 2


@pytest.mark.parametrize("stack", ["ustack", "ustack(3)", "ustack(perf)", "ustack(raw)"])
def test_a_block_prints_what_it_would_without_debug_information(tmp_path, stack):
    program = Path(shutil.copy(workload("checkout")[0], tmp_path))

    def printed():
        return run("-e", f"{PROBE} /pid == cpid && args.fd == 987/ "
                   f"{{ print({stack}); @[{stack}] = count(); }}",
                   command=["setarch", "-R", str(program)]).stdout

    with_dwarf = printed()
    spawn(["strip", "--strip-debug", program])
    assert with_dwarf == printed() and with_dwarf.count("@[") == 3


@pytest.mark.guest
def test_a_container_that_has_gone_had_its_own_debug_file(tmp_path):
    program = workload("checkout")[0]
    first, rest = re.search(r"Build ID: (..)(\w+)",
                            spawn(["readelf", "-n", program]).stdout).groups()
    script = f"""
        mount -t tmpfs none {tmp_path}; cd {tmp_path}
        cp --parents $(ldd {program} | grep -o '/[^ ]*') .
        mkdir -p usr/lib/debug/.build-id/{first}
        objcopy --only-keep-debug {program} usr/lib/debug/.build-id/{first}/{rest}.debug
        strip {program} -o inside
        exec chroot . /inside"""
    assert_known_shape(query(COUNTS, command=["unshare", "--mount", "sh", "-ec", script]))

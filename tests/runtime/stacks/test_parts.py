"""stack.user, stack.kernel, stack.leaf, line and in_stack(), on calls whose number is known."""

import shutil

import pytest

from harness import query, run, spawn, workload
from harness.calls import DISPATCHER
from harness.output import tables
from harness.places import CHECKOUT

AT_MARK = "tracepoint:syscalls:sys_enter_lseek"
MARKED = "args.fd == 987"
SOURCE = CHECKOUT / "tests/workloads/stacks/callers.c"
CALLERS = workload("callers", 3, 5)  # marks from Order_total and from Cart_add


def line_of(text):
    [number
     ] = [place for place, line in enumerate(SOURCE.read_text().splitlines(), 1) if text in line]
    return number


@pytest.mark.everywhere
def test_the_parts_make_up_the_stack():
    output = query(f"{AT_MARK}: trace(stack, stack.user, stack.kernel, stack.leaf) where {MARKED}",
                   command=CALLERS)
    assert len(output.events) == 8
    for event in output.events:
        assert event["stack.user"] + event["stack.kernel"] == event["stack"]
        assert "main" in event["stack.user"] and DISPATCHER in event["stack.kernel"]
        assert event["stack.leaf"] == event["stack.user"][-1] == "syscall"


def test_rows_that_differ_outside_the_part_are_one():
    probe = f"uprobe:{CALLERS[0]}:mark"
    leaves, kernels, users, lines = tables(query(f"""
        {probe}: count() by stack.leaf
        {AT_MARK}: count() by stack.kernel where {MARKED}
        {probe}: count() by stack.user
        {probe}: count() by line""", command=CALLERS))
    assert leaves == [{"stack.leaf": "mark", "count()": 8}]
    assert [row["count()"] for row in kernels] == [8]
    assert {row["stack.user"][-2]: row["count()"]
            for row in users} == {
                "Order_total": 3,
                "Cart_add": 5
            }
    [row] = lines
    assert row["line"].endswith(f"callers.c:{line_of('void mark(')}") and row["count()"] == 8


@pytest.mark.parametrize("condition, count", [
    ('in_stack("Order_*")', 3),
    ('!in_stack("Order_*")', 5),
    ('in_stack("Order_*", "Cart_add")', 8),
    ('in_stack("main") && !in_stack("Cart_*")', 3),
    ('in_stack("Order_*") || args.offset == 4', 4),
    (f'in_stack("{DISPATCHER}")', 8),
    ('stack.leaf == "syscall"', 8),
    ('"syscall" != stack.leaf', 0),
])
def test_a_filter_on_names(condition, count):
    where = f"where {MARKED} && ({condition})"
    output = query(f"""{AT_MARK}: count() {where}
                       {AT_MARK}: count() by comm {where}
                       {AT_MARK}: trace(args.offset as number) {where}""", command=CALLERS)
    assert tables(output) == [[{
        "count()": count
    }], [{
        "comm": "callers",
        "count()": count
    }] if count else []]
    assert [list(event) for event in output.events] == [["number"]] * count


def test_in_stack_as_a_key_and_in_a_measure_of_a_source():
    keyed, [measured] = tables(
        query(
            """
        syscall: count() by in_stack("Order_*") as is_order where name == "lseek"
        syscall: sum(in_stack("Cart_*") ? 10 : 1) as total where name == "lseek" """,
            command=CALLERS))
    assert {row["is_order"]: row["count()"] for row in keyed} == {True: 3, False: 5}
    assert measured == {"total": 53}


@pytest.mark.parametrize("limit, verdict, status", [(3, "PASS", 0), (2, "FAIL", 2)])
def test_in_a_check(limit, verdict, status):
    output = run("-e", f'check {AT_MARK}: count() <= {limit} where in_stack("Order_*")',
                 command=CALLERS, status=status)
    assert verdict in output.stdout


def test_a_check_does_not_pass_on_frames_that_have_no_names(tmp_path):
    stripped = shutil.copy(CALLERS[0], tmp_path)
    spawn(["objcopy", "--strip-all", "--remove-section=.note.gnu.build-id", stripped])
    output = run("-e", f'check {AT_MARK}: count() <= 2 where in_stack("Order_*")',
                 command=[stripped, "3", "5"], status=3)
    assert "UNKNOWN" in output.stdout and "lack frames or names" in output.stdout + output.stderr


def test_a_pattern_that_matches_only_part_of_a_name_gets_a_note():
    output = query(f'{AT_MARK}: count() where in_stack("Order")', command=CALLERS)
    assert output.row == {"count()": 0}
    assert 'no frame matched "Order"' in output.stderr and "Order_total" in output.stderr


@pytest.mark.unprivileged
@pytest.mark.parametrize("program, message", [
    ('profile:hz:9 /in_stack("a")/ { @ = count(); }', "needs a query"),
    ("profile: count() where in_stack(comm)", "a string in quotes"),
    ("profile: count() by stack.usr", "user"),
    ("profile:hz:9 { if (stack.user == stack.user) { exit(); } }", "cannot compare"),
    ("profile: count() where " + " && ".join(f'in_stack("{name}")'
                                             for name in "abcde"), "at most 4"),
])
def test_what_a_probe_cannot_know_is_refused(program, message):
    [error] = run("--emit", "llvm", "-e", program, status=1).errors
    assert message in error.text

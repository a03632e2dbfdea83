"""A uprobe counts each call once, with its arguments, whatever the compiler made of it."""

import pytest
from harness import query, workload
from harness.places import CHECKOUT, WORKLOADS


def on_inlines(program):
    return query(program, command=workload("inlines"), cwd=WORKLOADS)


def test_a_function_is_seen_where_it_was_inlined():
    assert on_inlines("uprobe:./inlines:tally: count() by func").row == {"func": "tally",
                                                                         "count()": 10}


@pytest.mark.parametrize("argument", ["arg0", "args.amount"])
def test_with_its_arguments(argument):
    output = on_inlines(f"uprobe:./inlines:tally: trace({argument} as amount)")
    assert [event["amount"] for event in output.events] == list(range(1, 11))


def test_so_is_one_that_is_only_inlined():
    assert on_inlines("uprobe:./inlines:always_inlined: count()").row == {"count()": 6}


def test_call_names_the_places_that_it_cannot_time():
    source = (CHECKOUT / "tests/workloads/probes/inlines.c").read_text()
    lines = [number for number, line in enumerate(source.splitlines(), 1)
             if line.strip().startswith("tally(")]
    output = on_inlines("call:./inlines:tally: count()")
    assert output.row == {"count()": 1}
    assert f"going on without {len(lines)} inlined calls" in output.stderr
    assert all(f"inlines.c:{line}" in output.stderr for line in lines)


def test_uaddr_is_the_copy_of_a_variable_that_the_process_uses():
    output = on_inlines('uprobe:./libsleeper.so:read_setting: '
                        'trace(*uaddr("shared_setting") as value)')
    assert output.events == [{"value": 42}]


@pytest.mark.parametrize("first, second", [("arg0", "arg1"), ("args.first", "args.second")])
def test_a_go_function_counts_once_though_its_stack_grows(first, second):
    output = query(f"uprobe:./grows:main.work: count(), sum({first}) as a, sum({second}) as b",
                   command=workload("grows"), cwd=WORKLOADS)
    total = sum(range(1, 10001))
    assert output.row == {"count()": 10000, "a": total, "b": 2 * total}


@pytest.mark.parametrize("subject", ["call", "uprobe"])
def test_a_check_does_not_pass_on_inlined_calls_unless_the_script_accepts_them(subject):
    check = f"check {subject}:./inlines:tally: count() < 100"
    output = query(check, command=workload("inlines"), cwd=WORKLOADS, status=3)
    assert "inlined" in output.stdout
    on_inlines("config = { missing_probes = ignore }\n" + check)

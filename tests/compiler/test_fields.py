"""What the sources have in common: the owner's stack, and groups of fields."""

import pytest
from harness import query, run, workload
from harness.inputs.samples import SEEK
from harness.places import WORKLOADS

# A source, a filter, and frames that the workload's code and the kernel's must have been in.
STACKS = [
    ("syscall", 'name == "kill"', {"main", "kill"}),
    ("fs", 'op == "write"', {"main", "write"}),
    ("fs.open", "error == ENOENT && path == \"/no/such/entry\"", {"main", "open"}),
    ("tcp.connect", "true", {"main", "connect", "tcp_v4_connect"}),
    ("process.signal", "signal == SIGCONT", {"main", "kill"}),
    ("call:libc:getaddrinfo", "true", {"main"}),
    ("memory.fault", "true", {"main"}),
]


@pytest.mark.usefixtures("network")
def test_a_stack_is_where_the_owner_was(own_libc):
    program = "\n".join(f"{source}: count() by stack where {test}" for source, test, _ in STACKS)
    output = query(program, command=workload("one_of_each"), cwd=WORKLOADS, env=own_libc)
    for (source, _, frames), result in zip(STACKS, output.results, strict=True):
        stacks = [row["key"]["stack"] for row in result["rows"]]
        assert any(frames <= set(stack) and stack[0] == "_start" for stack in stacks), source


def test_two_sources_share_a_group_of_fields():
    program = f"""
        fields place {{ field offset: int; field twice: int = 2 * offset; }}
        source plain {{ fields place; {SEEK} {{ emit(offset = args.offset); }} }}
        source negated {{ fields place; {SEEK} {{ emit(offset = -args.offset); }} }}
        plain: sum(twice)
        negated: sum(twice)"""
    output = query(program, command=workload("seek", 3, 4))
    assert output.rows == [{"sum(twice)": 14}, {"sum(twice)": -14}]


@pytest.mark.parametrize("program, reason", [
    ("source s { fields missing; }", "no group of fields named `missing`"),
    ("fields a { field x: int; } fields a { field y: int; }", "two groups of fields"),
    ("fields a { field x: int; } source s { fields a; fields a; } s: count()", "two fields"),
    ("begin { print(syscall_argument_of(curtask, 6)); }", "numbered from 0 to 5")])
def test_mistakes_are_named(program, reason):
    assert reason in run("--dry-run", "-e", program, status=1).errors[0].text

"""Folded stacks, against the calls that the towers workload is known to make."""

import pytest

from harness import run, workload
from harness.calls import DISPATCHER
from harness.pictures import MARK, read_folded, towers_with_function_named

LEFT = ("main", "left", "leaf", "mark")
RIGHT = ("main", "right", "leaf", "mark")
BOTH = ("main", "left", "right", "leaf", "mark")


def fold(program, rounds=100):
    output = run("-f", "folded", "-e", program, command=workload("towers", "counts", rounds))
    return read_folded(output.stdout)


def from_main(stacks):
    return {frames[frames.index("main"):]: weight for frames, weight in stacks.items()}


@pytest.mark.parametrize("program", [
    f"{MARK}: count() by ustack",
    f"{MARK}: count() by ustack every 1ms",
    f"{MARK} {{ @[ustack] = count(); }}",
    f"{MARK} {{ @[ustack]++; }}",
    f"{MARK} {{ @[ustack] = count(); }} interval:ms:1 {{ print(@); clear(@); }}",
    f"{MARK} {{ @[ustack] = count(); }} interval:ms:1 {{ print(@); }}",
    "config = { print_maps_on_exit = 0 } "
    f"{MARK} {{ @[ustack] = count(); }} END {{ print(@); print(@); }}",
], ids=["query", "windows", "map", "plain map", "cleared map", "repeated map", "printed map"])
def test_every_call_is_counted_once(program):
    assert from_main(fold(program, 1000)) == {LEFT: 3000, RIGHT: 1000, BOTH: 2000}


def test_weights_are_in_the_unit_of_the_measure():
    assert from_main(fold(f"{MARK}: sum(arg0) / 8 by ustack")) == {
        LEFT: 37.5, RIGHT: 125, BOTH: 2500}


def test_other_keys_are_the_outermost_frames():
    stacks = fold(f"{MARK}: count() by comm, ustack, arg0")
    assert {frames[:2]: weight for frames, weight in stacks.items()} == {
        ("towers", "1"): 300, ("towers", "10"): 100, ("towers", "100"): 200}


@pytest.mark.parametrize("keys", ["kstack, ustack", "ustack, kstack"])
def test_kernel_frames_stand_on_user_frames(keys):
    stacks = fold(f"tracepoint:syscalls:sys_enter_lseek: count() by {keys}")
    assert sum(stacks.values()) == 600
    assert all(frames.index("main") < frames.index(DISPATCHER) for frames in stacks)


def test_two_measures_are_kept_apart():
    stacks = fold(f"{MARK}: count() as calls, sum(arg0) as total by ustack")
    for name, total in ("calls", 600), ("total", 21300):
        assert total == sum(stacks[key] for key in stacks if key[0].endswith(f"[{name}]"))


def test_all_else_goes_to_standard_error(tmp_path):
    output = run("-o", tmp_path / "x.folded", "-e",
                 f'{MARK}: count() by ustack; {MARK}: max(arg0); BEGIN {{ printf("hello\\n"); '
                 "@n = 7; }", command=workload("towers", "counts", 1))
    assert sum(read_folded((tmp_path / "x.folded").read_text()).values()) == 6
    assert all(words in output.stderr for words in ("hello\n", "@n: 7", "max(arg0)"))


def test_a_name_cannot_break_a_line_or_a_frame(tmp_path):
    command = towers_with_function_named(b'<script>&" a;b\n\x1b\xff \xc3\xa9 7', tmp_path)
    output = run("-f", "folded", "-e", f"uprobe:{command[0]}:mark: count() by ustack",
                 command=command)
    assert from_main(read_folded(output.stdout)) == {
        ("main", '<script>&" a\\x3bb\\x0a\\x1b\\xff é 7', "leaf", "mark"): 1}


@pytest.mark.parametrize("ending, program, words", [
    ("svg", f"{MARK}: p99(arg0) by ustack", "`p99(arg0)` does not add up"),
    ("svg", f"{MARK}: sum(arg0) / count() by ustack", "does not add up"),
    ("svg", f"{MARK}: count() + 1 by ustack", "does not add up"),
    ("svg", f"{MARK} {{ @worst[ustack] = max(arg0); }}", "`@worst` does not add up"),
    ("svg", f"{MARK}: count() by comm", "nothing to draw"),
    ("svg", f"{MARK}: trace(ustack)", "nothing to draw"),
    ("folded", f"{MARK}: hist(arg0) by ustack", "does not add up"),
    ("folded", f"{MARK}: hist(arg0)", "nothing to draw"),
])
def test_what_cannot_be_drawn_is_refused_before_the_run(ending, program, words, tmp_path):
    output = run("-o", tmp_path / f"x.{ending}", "-e", program, status=1,
                 command=["/bin/touch", str(tmp_path / "ran")])
    [error] = output.errors
    assert words in error.text
    assert not list(tmp_path.iterdir())

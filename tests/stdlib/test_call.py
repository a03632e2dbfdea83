"""The call source, against the workload's own clock and count."""

import mmap

import pytest
from harness import query, run, workload
from harness.places import WORKLOADS

MILLISECOND = 1_000_000


def on_nested(program, *arguments):
    return query(program, command=workload("nested", *arguments), cwd=WORKLOADS)


@pytest.mark.everywhere
def test_recursive_calls_on_several_threads_each_meet_their_own_return():
    output = on_nested("call:./nested:descend: trace(tid, func, arg0, retval, latency)",
                       3, 5, 2 * MILLISECOND)

    assert len(output.reports) == 3
    for thread in output.reports:
        calls = [event for event in output.events if event["tid"] == thread["tid"]]
        assert [(call["func"], call["arg0"], call["retval"]) for call in calls] == [
            ("descend", depth, 10 * depth) for depth in range(1, 6)]
        latencies = [0] + [call["latency"] for call in calls]
        assert all(outer - inner >= 2 * MILLISECOND
                   for inner, outer in zip(latencies, latencies[1:]))
        assert latencies[-1] <= thread["took"]
    assert not output.lost


@pytest.mark.everywhere
def test_calls_nest_to_any_depth():
    output = on_nested("call:./nested:descend: count()", 1, 100, 0)
    assert output.row["count()"] == 100
    assert not output.lost


def test_a_compiler_s_copy_is_found_and_has_no_arguments():
    output = on_nested("call:./nested:scaled: count(), sum(retval) by func, arg0", 4, 1, 0)
    assert output.row == {"func": "scaled.constprop.0", "arg0": None, "count()": 4,
                          "sum(retval)": 3 * (0 + 1 + 2 + 3)}


def test_each_argument_is_the_one_that_was_passed(tmp_path, own_libc):
    output = query("call:libc:mmap: trace(arg0, arg1, arg2, arg3, (int32)arg4 as fd, arg5)",
                   command=workload("files", tmp_path), env=own_libc)
    # The workload's third file, after standard input, output and error.
    assert [list(call.values()) for call in output.events] == [
        [0, 4096, access, mmap.MAP_SHARED, 5, 0] for access in (mmap.PROT_WRITE, mmap.PROT_READ)]


def test_a_wildcard_tells_its_functions_apart():
    output = on_nested("call:./nested:*sc*: count() by func", 2, 3, 0)
    assert output.column("func", "count()") == {"descend": 6, "scaled.constprop.0": 2}


def test_a_result_near_the_probes_own_cost_warns():
    fast = query("call:./probed:f: min(latency)", command=workload("probed", *range(500)),
                 cwd=WORKLOADS)
    assert ("own cost" in fast.stderr) == (fast.row["min(latency)"] < 5000)
    slow = on_nested("call:./nested:descend: min(latency)", 1, 1, MILLISECOND)
    assert "own cost" not in slow.stderr


@pytest.mark.parametrize("subject, reason", [("./nested:folded", "was inlined"),
                                             ("./nested:decsend", "did you mean `descend`"),
                                             ("./nested:locked", "first instruction")])
def test_what_cannot_be_traced_is_explained_in_the_user_s_own_text(subject, reason):
    output = run("--dry-run", "-e", f"call:{subject}: count()", cwd=WORKLOADS, status=1)
    [error] = output.errors
    assert reason in error.text
    assert "stdlib" not in output.stderr


@pytest.mark.everywhere
def test_a_function_is_counted_or_refused_but_never_missed_in_silence():
    output = query("uprobe:./nested:vectored: count()", command=workload("nested", 1, 1, 1),
                   cwd=WORKLOADS, status=None)
    if output.status:
        assert "first instruction" in output.errors[0].text
    else:
        assert output.row == {"count()": 1}


def test_a_wildcard_says_which_function_it_cannot_trace():
    output = on_nested("uprobe:./nested:*ed*: count() by func", 1, 1, 1)
    assert "going on without uprobe:./nested:locked" in output.stderr
    assert output.column("func", "count()")["scaled.constprop.0"] == 1


@pytest.mark.guest
def test_a_kernel_function():
    output = query("call:hrtimer_nanosleep: count(), min(latency), sum(latency), max(latency) "
                   "by func, retval",
                   command=workload("nested", 2, 4, 2 * MILLISECOND))
    row = output.row
    assert (row["func"], row["retval"], row["count()"]) == ("hrtimer_nanosleep", 0, 8)
    assert row["min(latency)"] >= 2 * MILLISECOND
    assert row["sum(latency)"] <= sum(thread["took"] for thread in output.reports)


@pytest.mark.guest
def test_kernel_functions_that_share_a_name_are_all_probed():
    """Each of these files has a `c_start` of its own."""
    script = "; ".join(f"dd if=/proc/{name} of=/dev/null count=1"
                       for name in ("cpuinfo", "consoles"))
    output = query('kprobe:c_start: count() as n by reg("ip")\ncall:c_start: count() as n by func',
                   command=["sh", "-c", script])
    first, second, both = output.rows
    assert both == {"func": "c_start", "n": first["n"] + second["n"]}
    [error] = query("fentry:c_start: count()", status=1).errors
    assert "write `kprobe:c_start`" in error.text

"""What useq says of its own cost, and what it does to keep that low."""

import re

import pytest
from harness import query, run, workload

SEEK = "tracepoint:syscalls:sys_enter_lseek"
# Each run takes tens of microseconds, so a flood spends most of its time here.
COSTLY = SEEK + " /pid == cpid/ { for ($i : 0..2000) { @sum += $i; } }"


def test_verbose_counts_every_run(own_libc):
    output = run("-v", "-e", "uprobe:libc:syscall { @ = count(); }",
                 command=workload("nap", 300, 0), env=own_libc)
    [(runs, each)] = re.findall(r"^ +uprobe:libc:syscall +(\d+) +(\S+)", output.stderr, re.M)
    assert int(runs) == 300
    assert re.fullmatch(r"[\d.]+[num]s", each) and "Maps hold" in output.stderr


def test_a_costly_probe_is_named_once():
    output = run("-e", COSTLY + "\ntracepoint:sched:sched_process_exit { @exits = count(); }",
                 command=workload("flood", 2000))
    [warning] = [line for line in output.stderr.splitlines() if "of a CPU" in line]
    assert warning.endswith(f"the costliest is {SEEK}")


def test_the_limit_stops_the_run_with_its_results_and_passes_no_check():
    output = query(f"{COSTLY}\ncheck {SEEK}: count() > 0", "--max-overhead", "1%",
                   command=workload("flood", 100_000), status=3)
    assert "stopped early for --max-overhead" in output.stderr
    assert output.of_type("map") and output.of_type("check")[0]["value"] > 0


def test_a_cheap_probe_is_left_alone():
    output = run("-e", "memory.oom: count()", "--max-overhead", "1%", "-d", "0.8")
    assert "overhead" not in output.stderr


@pytest.mark.unprivileged
@pytest.mark.parametrize("share", ["2", "0%", "-1%", "nan%", "2 %"])
def test_the_limit_is_a_share(share):
    assert "such as 2%" in run("--max-overhead", share, "-e", "begin {}", status=1).stderr


def test_queries_on_one_probe_share_a_program_and_keep_their_own_filters():
    program = "".join(f"{SEEK}: sum(offset) as n where whence == {group}\n" for group in (1, 2))
    assert len(re.findall("^tracepoint", run("--emit", "core", "-e", program).stdout, re.M)) == 1
    output = query(program, command=workload("seek", "1:10", "2:30", "1:5"))
    assert [row["n"] for row in output.rows] == [15, 30]


@pytest.mark.everywhere
def test_sources_that_share_probes_load_together():
    sources = "cpu oncpu offcpu syscall fs fs.open lock".split()
    run("--dry-run", "-e", "".join(f"{name}: p99(latency) by comm\n" for name in sources))


def test_hot_keys_and_cold_ones_keep_every_value():
    """More keys are hot than there are CPUs' own buckets for."""
    keys, values = 50, 17 * 40
    output = query(f"{SEEK}: hist(offset) as h by whence", command=workload("keys", keys, values))
    assert len(output.rows) == keys and not output.lost
    for row in output.rows:
        shown = [(1000 + (row["whence"] * 7 + i * 389) % 1000) << i % 17 for i in range(values)]
        assert [bucket["count"] for bucket in row["h"]["buckets"]] == [
            sum(bucket["min"] <= value <= bucket["max"] for value in shown)
            for bucket in row["h"]["buckets"]]
        assert sum(bucket["count"] for bucket in row["h"]["buckets"]) == values

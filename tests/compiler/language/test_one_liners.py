"""The one-liners that people arrive with, exactly as they type them."""

import re
import shutil

import pytest
from harness import query, run, workload
from harness.blocks import lines, maps, trace
from harness.calls import DISPATCHER

TOP_TEN = "interval:s:5 { print(@bytes, 10); clear(@bytes); }"


def test_system_calls_by_name_of_command(tmp_path):
    command = tmp_path / "one-liner"
    shutil.copy(*workload("flood"), command)
    output = run("-e", "tracepoint:raw_syscalls:sys_enter { @[comm] = count(); }",
                 command=[str(command), "20"])
    [count] = re.findall(r"^@\[one-liner\]: (\d+)$", output.stdout, re.M)
    # Starting the process and each of its threads takes some calls too.
    extra = int(count) - output.report["calls"]
    assert 0 < extra < 100 + 20 * output.report["threads"]


def test_timing_a_function():
    output = trace("uprobe:./probed:f { @start[tid] = nsecs; } "
                   "uretprobe:./probed:f /@start[tid]/ "
                   "{ @ns = hist(nsecs - @start[tid]); delete(@start[tid]); }",
                   "probed", "flood=500", "report")
    assert maps(output).keys() == {"@ns"}
    assert sum(bar["count"] for bar in maps(output)["@ns"]) == output.report["calls"]
    assert all(bar["min"] > 0 for bar in maps(output)["@ns"])


def test_usdt_without_a_provider(tmp_path):
    shutil.copy(*workload("markers"), tmp_path / "app")
    output = run("-e", "usdt:./app:request__start { @[probe] = count(); }", command=["./app"],
                 cwd=tmp_path)
    assert lines(output.stdout) == ["@[usdt:./app:app:request__start]: 3"]


def test_the_top_ten_every_five_seconds():
    output = query("begin { for ($i : 1..16) { @bytes[$i] = sum($i * 100); } } "
                   f"{TOP_TEN} interval:ms:5100 {{ exit(); }}")
    assert [record["data"] for record in output.of_type("map")] == [
        {"@bytes": {str(key): key * 100 for key in range(6, 16)}}]


def test_the_top_ten_loads_alone():
    assert not run("--dry-run", "-e", TOP_TEN).errors


def test_a_bare_ustack_prints_the_stack():
    output = trace("uprobe:./frames:f { ustack(); }", "frames", flags=())
    assert re.search(r"^ +f\+0$(.|\n)*^ +main\+\d+$", output.stdout, re.M)


@pytest.mark.everywhere
def test_a_bare_kstack_prints_the_stack():
    output = trace("tracepoint:sched:sched_process_exit /pid == cpid/ { kstack(); }", "frames",
                   flags=())
    assert re.search(rf"^ +do_exit\+\d+$(.|\n)*^ +{DISPATCHER}\+\d+$", output.stdout, re.M)

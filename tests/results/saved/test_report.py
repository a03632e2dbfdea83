"""`useq report` of a saved run prints what the live run printed."""

import json
import re

import pytest

from harness import run, spawn, workload
from harness.inputs.samples import SAMPLE_SOURCE, SEEK
from harness.inputs.saved import histogram, result, write_run
from harness.pictures import MARK, Picture

VALUES = ["1:1500", "1:2500", "1:7000000", "2:0", "2:-40000", "2:123456789012", "3:999",
          "4:9223372036854775807", "4:9223372036854775807", "4:-9223372036854775808"]

QUERIES = SAMPLE_SOURCE + f"""
sample: count(), hist(latency), avg(bytes), rate(bytes) by group
sample: stats(bytes), p99(bytes), min(bytes), 100 * count(bytes > 2KiB) / count() as big
        top 2 by group
sample: lhist(latency, 0, 4us, 1us), count() where group < 4
sample: heatmap(latency), max(latency) where group == 1
sample: sum(latency), avg(latency), p50(latency), hist(bytes) where group == 99
sample: count() by group where group == 99
sample: count(), rate() by latency, (group, comm) as pair, group == 1 as first
sample: trace(group, latency, bytes, comm)
{SEEK}: sum((uint64)args.offset), hist((uint64)args.offset), max((uint64)args.offset)
syscall: count() by name, error where name == "lseek"
syscall: trace(name, error, ret) where name == "lseek"
"""

BLOCKS = f"""
begin {{ printf("bytes \\xff\\x01 %d\\n", 7); print((1, "two", (a=true, b=-3))); time("%Y\\n");
        print(buf("a\\x02", 2)); warnf("careful"); }}
{SEEK} /pid == cpid/ {{
  @count[comm, args.whence] = count(); @hist = hist(args.offset, 2); @avg = avg(args.offset);
  @linear[args.whence] = lhist(args.offset, 0, 3000, 1000);
  @stats[args.whence] = stats(args.offset);
  @last[args.whence] = (args.offset, (uint8 *)4096); @p = p99(args.offset);
  @stacks[ustack(perf, 3), kstack(2)] = count();
}}
end {{ print(@count, 2, 2); clear(@count); }}
"""

STACKS = f"""
{MARK}: count(), sum(arg0) by comm, stack
syscall: count() by stack where name == "exit_group"
{SEEK}: count() by kstack, ustack
"""

PROGRAMS = {
    "queries": (QUERIES, workload("seek", *VALUES)),
    "windows": ("syscall: count(), p50(latency), heatmap(latency) by comm every 30ms",
                ["sleep", "0.1"]),
    "blocks": (BLOCKS, workload("seek", *VALUES)),
    "stacks": (STACKS, workload("towers", "counts", 2)),
    "checks": (SAMPLE_SOURCE + """
        /// Too slow.
        check sample: max(latency) < 1ms by group, comm top 3
        check sample: p99(latency) < 1ms
        check sample: count() > 0 by stack
        cpu: use()
        disk: utilization, errors by dev""", workload("seek", *VALUES)),
    "traced stacks": (f"{MARK}: trace(arg0, stack)", workload("towers", "counts", 1)),
}


def live_and_saved(name, path, *flags, **options):
    program, command = PROGRAMS[name]
    return run("-q", "-e", program, "--save", path, *flags, command=command,
               status=2 if name == "checks" else 0, **options)


@pytest.mark.parametrize("name, output_format", [
    *((name, "text") for name in PROGRAMS), ("queries", "json"), ("blocks", "json"),
    ("stacks", "folded"), ("stacks", "svg"), ("windows", "svg"), ("blocks", "svg"),
    ("queries", "csv"), ("queries", "prom"), ("queries", "html"), ("blocks", "html"),
    ("checks", "html")])
def test_a_report_is_what_the_live_run_printed(name, output_format, tmp_path):
    saved = tmp_path / "run.json"
    live = live_and_saved(name, saved, "-f", output_format)
    assert len(live.stdout) > 100
    assert run("report", saved, "-f", output_format).stdout == live.stdout

    again = tmp_path / "again.json"
    run("report", saved, "--save", again)
    assert again.read_text() == saved.read_text()


@pytest.mark.parametrize("command", [("use", "-d", "100ms"), ("sixty", "-d", "100ms"),
                                     ("stat", "-c", "true")])
def test_other_commands_are_saved_too(command, tmp_path):
    live = run(*command, "--save", tmp_path / "run.json")
    assert live.stdout and run("report", tmp_path / "run.json").stdout == live.stdout


def test_saving_leaves_a_blocks_json_as_bpftrace_has_it(tmp_path):
    program = 'begin { @m[1, "a"] = count(); print((1, 2)); printf("x\\n"); }'
    assert (run("-f", "json", "-e", program, "--save", tmp_path / "run.json").stdout ==
            run("-f", "json", "-e", program).stdout)


def test_blocks_beside_a_query_are_read_from_plain_json():
    program = f"""{SEEK}: count()
        {SEEK} /pid == cpid/ {{ @h = hist(args.offset); @l = lhist(args.offset, 0, 100, 10);
                                @n[args.whence] = count(); @s = stats(args.offset); }}"""
    command = workload("seek", "1:5", "1:15", "2:37")
    text = run("-e", program, command=command).stdout
    plain = run("-f", "json", "-e", program, command=command).stdout
    assert run("report", "-", stdin=plain).stdout.split("@h")[1] == text.split("@h")[1]
    assert "@n[1]: 2" in run("report", "-", "-f", "html", stdin=plain).stderr


def test_a_filtered_trace_is_still_read(tmp_path):
    saved = tmp_path / "run.json"
    run("-e", f"{SEEK}: trace(args.offset as offset)", "--save", saved,
        command=workload("seek", 11, 22, 33))
    kept = spawn(["jq", "-c", "select(.values.offset != 11)", saved]).stdout
    events = run("report", "-", "-f", "json", stdin=kept).events
    assert events == [{"offset": 22}, {"offset": 33}]
    assert "columns" not in json.loads(kept.splitlines()[1])


@pytest.mark.parametrize("updates, labels", [
    ("@ = lhist(25, 0, 100, 10)", ["[20, 30)"]),
    ("@ = lhist(250, 0, 100, 10)", ["[100, ...)"]),
    ("@ = lhist(5, 10, 100, 10)", ["(..., 10)"]),
    ("@ = lhist(-25, -50, 50, 10)", ["[-30, -20)"]),
    ("@ = lhist(-5, 0, 50, 10); @ = lhist(5, 0, 50, 10)", ["(..., 0)", "[0, 10)"]),
    ("@ = lhist(17, 0, 50, 4); @ = lhist(13, 0, 50, 4)", ["[12, 16)", "[16, 20)"]),
    ("@ = hist(70, 2)", ["[64, 80)"]),
    ("@ = hist(-5); @ = hist(2)", ["(..., 0)", "[0]", "[1]", "[2, 4)"]),
    ('@["count"] = stats(1); @["total"] = stats(2)', ["@[count]", "@[total]"])])
def test_plain_json_keeps_a_map_s_labels(updates, labels):
    plain = run("-f", "json", "-e", f"cpu: utilization; begin {{ {updates}; exit(); }}").stdout
    text = run("report", "-", stdin=plain).stdout
    assert re.findall(r"^@?[\[(].*?[\])]", text, re.MULTILINE) == labels


@pytest.mark.parametrize("seconds", [(0, 2), (2, 0), (0, 0)])
@pytest.mark.parametrize("keys", ["aa", "ab"])
def test_heat_maps_of_several_runs_share_a_time_axis(seconds, keys, tmp_path):
    files = []
    for number, (second, key) in enumerate(zip(seconds, keys)):
        start, value = f"2026-01-01T10:00:0{second}Z", 4 + number
        heat = {**histogram([value]), "start": start, "step": 10 ** 7, "columns": 100,
                "cells": [{"column": 50, "min": value, "max": value, "count": 1}]}
        line = result("s: heatmap(x) by k", [({"k": key}, {"heatmap(x)": heat})], start=start)
        files.append(write_run(tmp_path / f"{number}.json", line))
    picture = Picture(run("report", *files, "-f", "svg").stdout)
    assert sorted(filter(None, picture.tooltips("heat"))) == [
        f"[{4 + number}] at {second}.5s: 1" for number, second in enumerate(seconds)]
    assert picture.texts("middle")[-1] == f"{max(seconds) + 1}s"


def test_a_report_with_no_lead_does_not_deny_its_own_verdicts(tmp_path):
    row = {"resource": "disk", "instance": "vda", "saturation": 9, "verdict": "saturated"}
    path = write_run(tmp_path / "run.json", {"type": "use", "seconds": 1, "rows": [row]})
    assert run("report", path).stdout.endswith("no lead\n")


def test_setting_the_clock_does_not_move_a_heat_map_s_cells(tmp_path):
    def window(start, first):
        heat = {**histogram([4]), "start": start, "step": 10 ** 7, "first_tick": first,
                "end_tick": first + 100, "cells": [{"column": 0, "min": 4, "max": 4, "count": 1}]}
        return result("s: heatmap(x)", [({}, {"heatmap(x)": heat})], start=start)

    path = write_run(tmp_path / "run.json", window("2026-01-01T10:00:00Z", 0),
                     window("2026-01-01T11:00:01Z", 100))
    picture = Picture(run("report", path, "-f", "svg").stdout)
    assert list(filter(None, picture.tooltips("heat"))) == ["[4] at 0s: 1", "[4] at 1s: 1"]

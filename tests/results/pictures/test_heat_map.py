"""Heat maps, against the values that a workload showed and the times at which it did."""

import os
import pty
import signal
from collections import Counter
from datetime import datetime

import pytest

from harness import Process, USEQ, query, run, spawn, start, workload
from harness.pictures import REQUESTS

SEEKS = "tracepoint:syscalls:sys_enter_lseek"
HUMPS = ("fast", "slow", "spikes")


def total(heat_map):
    return sum(cell["count"] for cell in heat_map["cells"])


def check_bursts(heat_map, bursts):
    """By the end of each column, no spike that had been shown is missing and none is early."""
    origin = datetime.fromisoformat(heat_map["start"]).timestamp()
    slack = 0.002  # useq follows the wall clock only to a millisecond
    for column in range(heat_map["columns"]):
        end = origin + (column + 1) * heat_map["step"] / 1e9
        seen = sum(cell["count"] for cell in heat_map["cells"] if cell["column"] <= column)
        assert sum(burst["spikes"] for burst in bursts if burst["end"] < end - slack) <= seen
        assert sum(burst["spikes"] for burst in bursts if burst["start"] < end + slack) >= seen
    assert total(heat_map) == sum(burst["spikes"] for burst in bursts)


def test_every_value_is_in_the_one_cell_that_holds_it():
    values = [-2**63, -1000, -17, -1, 0, 1, 15, 16, 17, 999, 1000, 1023, 10**9, 2**63 - 1] * 2
    output = query(f"{SEEKS}: heatmap((int64)args.offset) as heat",
                   command=workload("seek", *values))
    bands = Counter()
    for cell in output.row["heat"]["cells"]:
        bands[cell["min"], cell["max"]] += cell["count"]
    assert sum(bands.values()) == len(values)
    for (low, high), count in bands.items():
        assert count == sum(low <= value <= high for value in values)
        assert high - low <= min(abs(low), abs(high)) / 8


@pytest.mark.parametrize("clause", ["", "every 35ms"])
def test_cells_add_up_to_the_workloads_counts_beside_other_measures(clause):
    output = query(REQUESTS + f"request: count() as n, heatmap(latency) as heat, max(latency) "
                   f"by hump where hump != 1 {clause}", command=workload("humps", 3, 40))
    found = Counter()
    for row in output.rows:
        assert total(row["heat"]) == row["n"] == row["heat"]["count"]
        assert all(0 <= cell["column"] < row["heat"]["columns"] for cell in row["heat"]["cells"])
        found[HUMPS[row["hump"]]] += row["n"]
    assert found == {name: sum(burst[name] for burst in output.reports)
                     for name in ("fast", "spikes")}
    assert not output.lost


def test_events_keep_their_time_while_useq_is_stopped():
    with Process(["/bin/sh", "-c", 'read go; exec "$@"', "sh", *workload("humps", 4, 30)]) as work:
        with start(REQUESTS + "request: heatmap(latency) as heat where hump == 2",
                   "-p", work.pid) as tracer:
            tracer.popen.send_signal(signal.SIGSTOP)
            bursts = work.finish(stdin="\n").reports
            check_bursts(tracer.stop(signal.SIGCONT).row["heat"], bursts)


def test_a_long_run_merges_columns_and_drains_the_kernel():
    # The run has more ticks than the map has keys.
    output = query("config = { max_map_keys = 400 }" + REQUESTS +
                   "request: heatmap(latency) as heat where hump == 2; request: heatmap(latency)",
                   command=workload("humps", 10, 260))
    heat_map = output.rows[0]["heat"]
    assert heat_map["step"] >= 20_000_000 and 256 <= heat_map["columns"] <= 512
    check_bursts(heat_map, output.reports)
    assert not output.lost


@pytest.mark.parametrize("locale, wall", [("C.UTF-8", "│"), ("C", "|")])
def test_two_humps_and_the_spikes_show_as_text(locale, wall):
    output = run("-e", REQUESTS + "request: heatmap(latency)", command=workload("humps", 3, 40),
                 env={"LANG": locale})
    assert "\033" not in output.stdout and output.stdout.isascii() == (locale == "C")
    assert max(len(line) for line in output.stdout.split("\n") if wall in line) <= 80
    rows = {label.strip(): (cells, count) for label, cells, count in
            (line.split(wall) for line in output.stdout.split("\n") if wall in line)}
    assert rows["[64us, 128us)"][0].strip() and rows["[4ms, 8ms)"][0].strip()
    assert not rows["[512us, 1ms)"][0].strip() and not rows["[16ms, 32ms)"][0].strip()
    assert len(rows["[64ms, 128ms)"][0].replace(" ", "")) <= 6
    assert sum(int(count or 0) for _, count in rows.values()) == sum(
        burst[name] for burst in output.reports for name in HUMPS)


def test_a_terminal_gets_colour():
    reader, writer = pty.openpty()
    with open(reader, "rb", buffering=0) as screen, open(writer, "wb") as terminal:
        spawn([USEQ, "-e", "BEGIN: heatmap(5)"], stdout=terminal)
        shown = b""
        while b"p99.9" not in shown:
            shown += os.read(screen.fileno(), 4096)
    assert b"\033[38;5;" in shown

"""SVG files as they are saved, before any script runs."""

import re

import pytest

from harness import run, workload
from harness.calls import DISPATCHER
from harness.pictures import MARK, REQUESTS, SVG, Picture


def draw(program, *command):
    return Picture(run("-f", "svg", "-e", program, command=workload(*command)).stdout)


def test_widths_follow_the_measure_and_carry_its_unit():
    picture = draw(f"{MARK}: sum(arg0) * 1ms by ustack every 1ms", "towers", "counts", 100)
    widths = {box.findtext(SVG + "title"): float(box.get("width"))
              for box in picture.having("user")}
    assert widths["left: 20.3s (95.3%)"] / widths["main: 21.3s (100%)"] == pytest.approx(
        203 / 213, abs=1e-4)
    assert "right: 1s (4.69%)" in widths


def test_the_rates_of_windows_make_the_rate_of_the_run():
    output = run("-f", "svg", "-d", "300ms", "-e",
                 "interval:ms:10: count(), rate() by kstack(1) every 50ms")
    counted, rate = [note for note in Picture(output.stdout).texts("note") if "in all" in note]
    count, time, unit = re.match(r"(\d+) in all\W+([\d.]+)(m?s) ", counted).groups()
    seconds = float(time) / (1000 if unit == "ms" else 1)
    assert float(rate.split("/s")[0]) == pytest.approx(int(count) / seconds, rel=0.02)


def test_kernel_frames_are_told_apart():
    picture = draw("tracepoint:syscalls:sys_enter_lseek: count() by kstack, ustack",
                   "towers", "counts", 1)
    assert f"{DISPATCHER}: 3 (50%)" in picture.tooltips("kernel")
    assert "main: 6 (100%)" in picture.tooltips("user")


def test_several_results_stack_in_one_picture():
    picture = draw(f"{MARK}: count() by ustack; {MARK}: hist(arg0) every 1ms;"
                   f"{MARK} {{ @steps[comm] = lhist(arg0, 0, 100, 50); }}", "towers", "counts", 100)
    assert len(picture.texts("title")) == 3 and len(picture.having("flame")) == 1
    assert picture.tooltips("bar") == [
        "[1]: 300 (50%)", "[8, 16): 100 (16.7%)", "[64, 128): 200 (33.3%)",
        "[0, 50): 400 (66.7%)", "[100, ...): 200 (33.3%)"]


def test_a_heat_map_joins_its_windows_and_holds_every_event():
    output = run("-f", "svg", "-e", REQUESTS + "request: heatmap(latency) every 30ms",
                 command=workload("humps", 3, 30))
    picture = Picture(output.stdout)
    assert len(picture.having("plot")) == 1
    assert sum(int(tip.rsplit(" ", 1)[1]) for tip in picture.tooltips("heat")) == sum(
        burst["fast"] + burst["slow"] + burst["spikes"] for burst in output.reports)


def test_a_key_that_comes_late_is_drawn_late():
    picture = draw(REQUESTS + "request: heatmap(latency), stats(latency) by hump where hump == 2 "
                   "every 30ms", "humps", 1, 100)
    # The workload sleeps for 0.2 s before its burst.
    assert min(float(re.search(r" at ([\d.]+)s", tip)[1])
               for tip in picture.tooltips("heat")) >= 0.1
    assert picture.texts("figures")[1].startswith("stats(latency)")


def test_a_picture_says_what_it_lacks():
    picture = draw(f"config = {{ max_map_keys = 4 }} {MARK}: count() by ustack top 2",
                   "towers", "forks", 64)
    assert "rows left out by top" in picture.texts("note")[0]
    assert "lost updates" in picture.texts("warning")[0]


def test_stacks_below_zero_are_left_out_and_counted():
    picture = draw(f"{MARK}: sum((int64)arg0 - 5) by ustack", "towers", "counts", 1)
    assert "stacks left out for being below zero: 1" in picture.texts("note")[0]
    assert "main: 195 (100%)" in picture.tooltips("user")


@pytest.mark.parametrize("program", [
    ": count() by ustack where arg0 == 2", ": heatmap(arg0) where arg0 == 2",
    " /arg0 == 2/ { @[ustack] = count(); }"])
def test_no_events_still_make_a_picture(program):
    assert draw(MARK + program, "towers", "counts", 1).texts("figures") == ["no events"]

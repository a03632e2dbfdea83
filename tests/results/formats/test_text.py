"""The text that a person reads."""

import contextlib
import os
import pty
import re
import shlex

import pytest
from harness import USEQ, Process, run, start, workload
from harness.inputs.samples import SAMPLE_SOURCE, SEEK

COLOR = re.compile(r"\x1b\[[\d;]*m")
HISTOGRAM = SAMPLE_SOURCE + "sample: hist(latency)"


def text_of(measures, *values, **options):
    return run("-e", f"{SAMPLE_SOURCE} sample: {measures}", command=workload("seek", *values),
               **options).stdout


def bars(text):
    """The count of each bar that has one, by its label."""
    found = re.findall(r"(?m)^\s*([\[(].*?[\])])\s+([\d,]+)", text)
    return {label: int(count.replace(",", "")) for label, count in found if count != "0"}


def on_a_terminal(program, env, status=0):
    screen, terminal = pty.openpty()
    command = [USEQ, "-e", program, "-c", shlex.join(workload("seek", 1000, 5000))]
    with Process(command, env, stdout=terminal, stderr=terminal) as process:
        os.close(terminal)
        shown = b""
        # Reading a terminal that nobody has open is an error, not an end of file.
        with contextlib.suppress(OSError):
            while chunk := os.read(screen, 4096):
                shown += chunk
        os.close(screen)
        print(shown)
        process.finish(status)
    return shown.decode()


def test_on_a_terminal_the_figures_of_a_long_key_stay_under_their_title():
    key = "k" * 70
    program = f'begin: count() by "{key}" as key'
    lines = on_a_terminal(program, {"NO_COLOR": "1"}).splitlines()
    place = lines.index(f"  {key}")
    assert lines[place + 1] == "1".rjust(len(lines[place - 1]))
    assert re.search(f"{key} +1$", run("-e", program).stdout, re.M)


def test_one_status_line_says_what_is_traced_and_how_to_stop():
    # With a limit there is no warning of the cost, which other processes' calls decide.
    with start("syscall: count()", "-f", "text", "--max-overhead", "10000%") as tracer:
        [status_line] = tracer.stderr.splitlines()
        output = tracer.stop()
    assert "syscall" in status_line and "Ctrl-C" in status_line
    assert status_line not in output.stdout


def test_duration_bars_have_round_labels_with_percentiles_under_them():
    text = text_of("hist(latency)", 600, 1000, 1999, 512_000, 999_999, 999_999, 3 * 10**9)

    assert bars(text) == {"[512ns, 1us)": 1, "[1us, 2us)": 2, "[512us, 1ms)": 3, "[2s, 4s)": 1}
    under_the_bars = text[text.index("[2s, 4s)"):].split("\n", 1)[1]
    assert set(re.findall(r"[a-z][\w.]*\w", under_the_bars)) >= {
        "count", "min", "avg", "p50", "p90", "p99", "p99.9", "max"}


def test_linear_bars():
    text = text_of("lhist(group, 0, 30, 10)", "0:1", "9:1", "10:1", "29:1", "25:1", "20:1")
    assert bars(text) == {"[0, 10)": 2, "[10, 20)": 1, "[20, 30)": 3}


@pytest.mark.parametrize("measure, value, shown", [
    ("max(latency)", 250, r"250 ?ns"),
    ("max(latency)", 1_500_000, r"1\.50* ?ms"),
    ("avg(latency)", 2_000_000_000, r"2(\.0+)? ?s"),
    ("sum(bytes)", 512, r"512 ?B"),
    ("sum(bytes)", 1_258_291, r"1\.20* MiB"),
    ("rate(bytes)", 10**9, r"[\d.]+ [KMGT]iB/s"),
])
def test_values_are_in_human_units(measure, value, shown):
    assert re.search(rf"(?<![\w.]){shown}(?!\w)", text_of(measure, value))


def test_columns_line_up_under_their_headings():
    text = text_of("count() as n, max(group) as most by group as g",
                   *["5:1"] * 120, *["777:1"] * 11, "33:1")
    table = [line for line in text.split("\n") if re.fullmatch(r"\s*\w+\s+\w+\s+\w+\s*", line)]

    assert [line.lower().split() for line in table] == [
        ["g", "n", "most"], ["5", "120", "5"], ["777", "11", "777"], ["33", "1", "33"]]
    for column in zip(*(re.finditer(r"\w+", line) for line in table)):
        starts, ends = zip(*(cell.span() for cell in column))
        assert len(set(starts)) == 1 or len(set(ends)) == 1


def test_top_says_how_many_rows_it_left_out():
    text = text_of("count() by group top 1", "0:0", *(f"{group}:0" for group in range(38)))
    assert re.search(r"\b37\b", text)


def test_trace_prints_a_heading_and_a_row_for_each_event():
    lines = text_of("trace(comm, bytes)", 4096, 512).strip().split("\n")
    assert re.search(r"(?i)comm\s+bytes", lines[-3])
    assert re.search(r"seek\s+4(\.0+)? KiB", lines[-2])
    assert re.search(r"seek\s+512 B", lines[-1])


@pytest.mark.parametrize("program, status", [(HISTOGRAM, 0), ("dsik: count()", 1)],
                         ids=["results", "errors"])
def test_color_is_for_terminals_that_want_it(program, status):
    assert COLOR.search(on_a_terminal(program, {}, status))
    assert not COLOR.search(on_a_terminal(program, {"NO_COLOR": "1"}, status))
    piped = run("-e", program, command=workload("seek", 1000), status=status)
    assert "\x1b" not in piped.stdout + piped.stderr


def test_a_name_in_a_map_cannot_work_the_terminal():
    shown = on_a_terminal('begin { @["\\x1b[2J"] = count(); printf("\\x1b[H"); }', {})
    assert "@[\\x1b[2J]: 1" in shown and "\x1b[H" in shown


@pytest.mark.parametrize("locale, is_utf8", [
    (None, True), ("", True), ("en_IN", True), ("de_DE.utf8", True), ("de_DE.ISO-8859-1", False),
    ("ja_JP.eucJP", False), ("POSIX", False)])
def test_text_is_utf8_unless_the_locale_names_another_encoding(locale, is_utf8):
    setting = ["-u", "LANG"] if locale is None else [f"LANG={locale}"]
    output = run("-e", f'{SEEK}: count() by "caf\u00e9" as name', command=workload("seek", 1),
                 under=["env", *setting])
    assert ("caf\u00e9" if is_utf8 else "caf\\xc3\\xa9") in output.stdout.splitlines()[-1]


def test_only_ascii_outside_utf8_locales():
    assert on_a_terminal(HISTOGRAM, {"LC_ALL": "C"}).isascii()
    assert not on_a_terminal(HISTOGRAM, {"LC_ALL": "C.UTF-8"}).isascii()


@pytest.mark.parametrize("program, suspect", [
    (f"{SEEK}: count() by comm where args.offset == 12345", "where|filter"),
    ("tracepoint:syscalls:sys_enter_getppid: count() by comm", r"-a\b"),
], ids=["filter", "target"])
def test_a_run_with_no_events_says_so_and_suggests_why(program, suspect):
    output = run("-e", program, command=workload("seek", 1))
    said = re.search(r"(?is)no events.*", output.stdout + output.stderr)
    assert said and re.search(suspect, said[0])

"""Inputs on which tracers are known to give wrong answers. Shorter ones are in scripts/pitfalls."""

import json
import os
import re
import shlex
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import GUEST, USEQ, Process, query, spawn, workload
from harness.blocks import F, S, lines, maps, reported_loss, trace, values
from harness.places import WORKLOADS

FLOOD = f"flood={5000 if GUEST else 100_000}"
IN_PID_NAMESPACE = ["unshare", "--pid", "--fork", "--mount-proc"]


@pytest.mark.everywhere
def test_print_then_clear_loses_nothing():
    output = trace(f"{F} {{ @plain = count(); @keyed[arg0] = count(); }} "
                   "interval:ms:10 { print(@plain); clear(@plain); print(@keyed); clear(@keyed); }",
                   "probed", FLOOD, "report")

    printed = [record["data"] for record in output.of_type("map")]
    plain = [data["@plain"] for data in printed if "@plain" in data]
    keyed = [count for data in printed for count in data.get("@keyed", {}).values()]
    assert sum(map(bool, plain)) > 1
    assert sum(plain) == sum(keyed) == output.report["calls"]


@pytest.mark.everywhere
def test_a_full_map_accounts_for_what_it_refused():
    output = trace(f"{F} {{ @[arg0] = count(); }}", "probed", "keys=5000")

    kept = maps(output)["@"]
    assert len(kept) == 4096
    assert sum(kept.values()) + reported_loss(output, "map update") == 5000
    assert len(output.diagnostics) == 1
    assert "max_map_keys" in output.diagnostics[0].text


def read_slowly(pipe):
    chunks = []
    while chunk := os.read(pipe.fileno(), 4096):
        chunks.append(chunk)
        time.sleep(0.04)
    return b"".join(chunks).decode()


@pytest.mark.parametrize("ending", ["exit", "interrupt"])
def test_a_flood_into_a_slow_pipe_is_accounted_for(ending, tmp_path):
    """Reading all of this would outlast the harness's patience, so ending means not waiting."""
    program = (f'begin {{ @cleared = 1; @kept = 2; }} {F} {{ printf("%0400d\\n", arg0); }} '
               f"{S} {{ clear(@cleared); {'exit();' if ending == 'exit' else ''} }}")
    command = shlex.join(workload("probed", FLOOD, "report", "s=done", "report", "pause"))
    reports = tmp_path / "reports"
    reports.touch()
    with ThreadPoolExecutor(1) as pool, \
            Process([USEQ, "-q", "-e", program, "-c", command], cwd=WORKLOADS,
                    env={"WORKLOAD_REPORT": str(reports)}, stdout=subprocess.PIPE) as tracer:
        reading = pool.submit(read_slowly, tracer.popen.stdout)
        if ending == "interrupt":
            tracer.wait_until(lambda: reports.read_text().count("\n") == 2)
            tracer.popen.send_signal(signal.SIGINT)
        output = tracer.finish()
        *events, last = lines(reading.result())

    calls = json.loads(lines(reports.read_text())[0])["calls"]
    assert [line for line in events if not re.fullmatch(r"0{399}[0-7]", line)] == []
    assert len(events) + reported_loss(output, "event") == calls
    assert last == "@kept: 2"


@pytest.mark.everywhere
def test_long_strings_are_whole_or_marked():
    texts = ["a" * 200, "b" * 1022, "c" * 1023, "d" * 1024, "e" * 5000]
    output = trace(f"{S} {{ print(str(arg0)); }}", "probed", *(f"s={text}" for text in texts))
    assert values(output) == [*texts[:3], "d" * 1023 + "..", "e" * 1023 + ".."]


def test_any_bytes_make_valid_json():
    texts = ['say "hi" \\', "bell\a tab\t line\n escape\x1b", "naïve ☃ 𝄞"]
    invalid = os.fsdecode(b"bad \xff\xc3 end")
    output = trace(f'{S} {{ print(str(arg0)); printf("%s", str(arg0)); @[str(arg0)] = 1; }}',
                   "probed", *(f"s={text}" for text in [*texts, invalid]))

    expected = [*texts, r"bad \xff\xc3 end"]
    assert values(output) == [record["data"] for record in output.of_type("printf")] == expected
    assert maps(output)["@"] == dict.fromkeys(expected, 1)


@pytest.mark.everywhere
def test_a_page_that_is_not_resident_is_empty_and_counted():
    output = trace(f"{S} {{ print(str(arg0)); }}", "probed", "absent=x", "s=here", "absent=y")
    assert values(output) == ["", "here", ""]
    [warning] = output.diagnostics
    assert "2 times" in warning.text


@pytest.mark.everywhere
def test_stacks_are_named_after_a_pie_has_gone():
    assert "DYN" in spawn(["readelf", "--file-header", *workload("frames")]).stdout
    output = trace("uprobe:./frames:f { @[ustack] = count(); }", "frames", flags=("-q",))

    frames = re.findall(r"^ +(\w+)\+\d+$", output.stdout, re.M)
    assert frames[:4] == ["f", "middle", "outer", "main"]
    assert lines(output.stdout)[-1] == "]: 1"


@pytest.mark.unprivileged
def test_the_usdt_workload_has_every_form_of_argument():
    notes = spawn(["readelf", "--notes", *workload("markers")]).stdout
    for form in r"%\w+", r"\$-7", r"\(%\w+,%\w+,4\)", r"global_value\(%rip\)":
        assert re.search(rf"Arguments: -4@{form}$", notes, re.M)


@pytest.mark.everywhere
def test_a_command_in_a_pid_namespace_has_that_namespace_s_numbers():
    output = trace(f"{F} /pid == cpid/ {{ print((pid, tid, cpid, ppid)); }} "
                   "tracepoint:syscalls:sys_enter_exit_group /pid == cpid/ { print(comm); }",
                   "probed", 1, "report", under=IN_PID_NAMESPACE)
    pid, ppid = output.report["pid"], output.report["ppid"]
    assert values(output) == [[pid, pid, pid, ppid], "probed"]


@pytest.mark.everywhere
def test_a_process_is_found_by_its_number_in_a_pid_namespace():
    script = './flood 600000 & echo $! >&2; exec "$@" -p $!'
    output = query("tracepoint:syscalls:sys_enter_lseek { @[pid, comm] = 1; exit(); }", "-q",
                   under=[*IN_PID_NAMESPACE, "sh", "-c", script, "sh"], cwd=WORKLOADS)
    assert maps(output) == {"@": {f"{output.stderr.split()[0]},flood": 1}}


def test_useq_does_not_trace_its_own_output(tmp_path):
    # Both go by one name, so a filter that keeps out the rest of the machine lets useq through.
    name = f"writer{os.getpid()}"
    for folder, program in ("tracer", USEQ), ("target", WORKLOADS / "nap"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / name).symlink_to(program)
    output = spawn([tmp_path / "tracer" / name, "-q", "-c", f"{tmp_path}/target/{name} 1 300", "-e",
                    'interval:ms:20 { printf("tick\\n"); } '
                    f'tracepoint:syscalls:sys_enter_write /comm == "{name}"/ '
                    '{ printf("write by %d\\n", pid); }'])

    assert "tick" in output.stdout
    assert [line for line in lines(output.stdout) if line != "tick"] == [
        f"write by {output.report['pid']}"]


@pytest.mark.everywhere
def test_long_strings_and_a_tuple_outgrow_the_stack_and_load():
    text = "x" * 900
    output = trace(f"{S} {{ $a = str(arg0); $b = str(arg0 + 1); $c = str(arg0 + 2); "
                   "$t = ($a, 7, $b, $c); @[$b, $c] = $t; print(@[$b, $c]); }",
                   "probed", f"s={text}")
    assert values(output) == [[text, 7, text[1:], text[2:]]]


@pytest.mark.everywhere
def test_probes_start_and_stop_at_one_instant():
    program = (f"{F} {{ @in = count(); }} "
               "tracepoint:syscalls:sys_enter_mk* { @between = count(); } "
               "uretprobe:./probed:f { @out = count(); } "
               "interval:ms:50 /@in > 100/ { exit(); }")
    with Process(workload("probed", f"flood={1 << 60}")) as busy:
        counts = maps(query(program, "-p", busy.pid, cwd=WORKLOADS))

    # At either instant, each thread may be between its entry and its return.
    assert counts["@in"] > 100
    assert abs(counts["@in"] - counts["@out"]) <= len(os.sched_getaffinity(0))

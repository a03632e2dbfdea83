"""What --save leaves behind, whatever becomes of the run."""

import json
import os

import pytest

from harness import USEQ, Process, run, start, workload
from harness.inputs.samples import SEEK
from harness.inputs.saved import result, write_run


def lines_of(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_a_killed_run_leaves_every_window_that_it_printed(tmp_path):
    saved = tmp_path / "run.json"
    with start(f"{SEEK}: count() every 20ms", "--save", saved) as tracer:
        tracer.wait_until(lambda: tracer.stdout.count('"result"') >= 3)
        tracer.popen.kill()
        tracer.popen.wait()
        printed = [line for line in tracer.stdout.splitlines() if '"result"' in line]
    report = run("report", saved, "-f", "json")
    assert report.results[:len(printed)] == [json.loads(line) for line in printed]
    assert "no end" in report.stderr and not report.of_type("end")


def test_kept_and_lost_add_up_when_nobody_reads_the_output(tmp_path):
    saved, (reading, writing) = tmp_path / "run.json", os.pipe()
    command = " ".join(workload("flood", 100))
    with Process([USEQ, "-e", f"{SEEK}: trace(args.offset)", "--save", saved, "-c", command],
                 stdout=writing) as tracer:
        os.close(writing)
        tracer.wait_until(lambda: saved.exists() and b'"type":"end"' in saved.read_bytes()[-999:])
        os.close(reading)
        calls = tracer.finish(status=None).report["calls"]
    text = saved.read_text()
    lost = json.loads(text.splitlines()[-1])["lost"]["events"]
    assert text.count('"type":"event"') + lost == calls


def test_a_reader_who_leaves_takes_nothing_from_the_saved_run(tmp_path):
    saved, (reading, writing) = tmp_path / "run.json", os.pipe()
    os.close(reading)
    run("-e", f"{SEEK}: count()", "--save", saved, "-d", "50ms", stdout=writing)
    os.close(writing)
    assert [line["type"] for line in lines_of(saved)] == ["run", "result", "end"]


@pytest.mark.parametrize("arguments", [
    ("-e", "disk: nonsense()", "--save", "{old}"),
    ("-e", "begin { print(1); }", "--save", "{old}", "-o", "{folder}/no/such/file"),
    ("-e", "begin { print(1); }", "--save", "{old}", "-o", "{link}"),
    ("-e", "begin { print(1); }", "--save", "{folder}/new", "-o", "{folder}/./new"),
    ("{old}", "--save", "{link}"),
    ("report", "{folder}/absent.json", "-o", "{old}"),
    ("report", "{old}", "-o", "{link}"),
    ("merge", "{link}", "--save", "{old}"),
    ("diff", "{link}", "{link}", "-o", "{old}"),
])
def test_a_command_that_is_refused_leaves_files_as_they_were(arguments, tmp_path):
    old, link = tmp_path / "old", tmp_path / "link"
    old.write_text("begin { print(1); }\n")
    link.symlink_to(old)
    run(*(word.replace("{old}", str(old)).replace("{link}", str(link))
          .replace("{folder}", str(tmp_path)) for word in arguments), status=1)
    assert old.read_text() == "begin { print(1); }\n"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["link", "old"]


@pytest.mark.parametrize("ending", ["txt", "json", "csv", "prom", "svg", "html"])
def test_a_damaged_input_leaves_the_last_report_as_it_was(ending, tmp_path):
    saved = write_run(tmp_path / "run", result("net: count()", [({}, {"count()": 1})]))
    old = tmp_path / f"old.{ending}"
    saved.write_text(saved.read_text() + "damage\n")
    old.write_text("the last report")
    run("report", saved, "-o", old, status=1)
    assert old.read_text() == "the last report"


def test_a_longer_file_is_replaced_whole(tmp_path):
    saved = tmp_path / "run.json"
    saved.write_text("x" * 100_000)
    run("-e", "begin { print(1); }", "--save", saved)
    assert [line["type"] for line in lines_of(saved)] == ["run", "value", "end"]


def test_a_full_disk_is_reported_and_the_results_still_print():
    output = run("-e", "begin { @ = 7; }", "--save", "/dev/full", status=1)
    assert output.stderr.count("cannot write to /dev/full: No space left") == 1
    assert "@: 7" in output.stdout


@pytest.mark.parametrize("arguments",
                         [("list",), ("doctor",), ("--emit", "core", "-e", "begin {}")])
def test_what_has_no_results_refuses_to_save(arguments, tmp_path):
    assert "no results" in run(*arguments, "--save", tmp_path / "run.json", status=1).stderr

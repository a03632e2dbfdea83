"""What the recorder records, against what the workloads know of themselves."""

import json
import os
import re
import shlex
import signal
import sys
import time
from pathlib import Path

import pytest
from harness import Process, run
from harness.formats import Metrics
from harness.inputs.recordings import UNTRACED, look, rows_of, stamp, stored, watching, windows
from harness.places import CHECKOUT, USEQ
from harness.process import NOBODY, run_as_nobody

WORK = """
import json, os, resource, subprocess, sys, time
def grind():
    return sum(range(20000))
print("ready", flush=True)
sys.stdin.readline()
before = time.process_time()
for _ in range(25):
    subprocess.run(["true"])
count = "read line; i=0; while [ $i -lt 20000 ]; do i=$((i+1)); done"
child = subprocess.Popen(["sh", "-c", count], stdin=subprocess.PIPE)
with open(sys.argv[1], "wb") as file:
    file.write(bytes(2 << 20))
while not os.path.exists(sys.argv[1] + ".enough"):
    grind()
child.stdin.close()
used = os.wait4(child.pid, 0)[2]
print(json.dumps({"own": time.process_time() - before, "child": child.pid,
                  "child_time": used.ru_utime + used.ru_stime,
                  "written": resource.getrusage(resource.RUSAGE_SELF).ru_oublock * 512}))
sys.stdout.flush()
sys.stdin.read()
"""
SCRIPT = """
param limit = 1000
process.exec: count() by comm
process.exec: trace(comm) where comm == "sh"
check process.exec: count() < limit
"""


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """One recording of a Python program, with all but `why`, confined to that program."""
    home = tmp_path_factory.mktemp("recorded")
    folder, start = home / "folder", time.time()
    (home / "work.py").write_text(WORK)
    (home / "script.useq").write_text(SCRIPT)
    with Process([sys.executable, "-S", home / "work.py", home / "data"]) as work:
        work.wait_for("ready")
        with watching(folder, home / "script.useq", "--limit", 3, "-p", work.pid,
                      "-o", home / "now.prom", without="why") as recorder:
            work.say("go\n")
            recorder.wait_until(lambda: "grind (" in str(stored(folder)))
            (home / "data.enough").touch()
            work.wait_for("}")
            truth = json.loads(work.stdout.split("\n")[1])
            live = look("report", folder, start, "--for", "9m")
            done = time.time()
            recorder.wait_until(lambda: windows(folder)[-1]["start"] > 1000 * done)
            recorder.stop()
    return {"home": home, "folder": folder, "pid": work.pid, "truth": truth, "live": live,
            "output": look("report", folder, start, "--for", "9m"), "start": start}


def test_processes_have_their_own_cpu_time_and_io(recorded):
    truth, rows = recorded["truth"], rows_of(recorded["output"], "processes")
    [own] = [row for row in rows if row["pid"] == recorded["pid"] and "python" in row["comm"]]
    assert own["time"] == pytest.approx(truth["own"] * 1e9, abs=2e7)
    assert own["written"] == pytest.approx(truth["written"], abs=1 << 16)
    assert own["rss"] > 1 << 20
    assert {row["comm"] for row in rows} <= {own["comm"], "true", "sh"}


def test_processes_that_end_are_counted_once(recorded):
    rows = rows_of(recorded["output"], "processes")
    assert sum(row["exits"] for row in rows if row["comm"] == "true") == 25
    # It does its work and ends between two looks.
    child = [row for row in rows if row["comm"] == "sh"]
    assert sum(row["exits"] for row in child) == 1
    assert sum(row["time"] for row in child) == pytest.approx(
        recorded["truth"]["child_time"] * 1e9, rel=0.1, abs=5e6)


def test_the_profile_has_language_frames_while_it_records(recorded):
    [profile] = [each for each in recorded["live"].results if each.get("by_stack")]
    assert any(frame.startswith("grind (") for row in profile["rows"]
               for frame in row["key"]["stack"])
    [waits] = rows_of(recorded["output"], "cpu: hist(latency)")
    assert waits["hist(latency)"]["count"] >= 25


def test_a_script_s_queries_events_and_checks_are_kept(recorded):
    output = recorded["output"]
    assert {row["comm"]: row["count()"] for row in rows_of(output, "process.exec: count() by comm")
            } == {"true": 25, "sh": 1}
    assert output.events == [{"comm": "sh"}]
    [check] = output.of_type("check")
    assert (check["status"], check["limit"]) == ("fail", 3)
    assert "count() < limit` failed" in str(output.sheet("watch-incidents")["rows"])


def test_the_metrics_file_has_current_figures(recorded):
    found = Metrics((recorded["home"] / "now.prom").read_text())
    assert found.value("useq_process_exec_events_total", comm="true") == 25
    assert 0 < found.value("useq_use_utilization_ratio", resource="memory") < 1
    assert found.value("useq_cpu_latency_seconds_count") >= 25
    assert found.value("useq_sheet_incidents") >= 1


def test_a_segment_is_a_saved_run(recorded, tmp_path):
    (tmp_path / "run.json").write_text("\n".join(map(json.dumps, stored(recorded["folder"]))))
    output = run("report", tmp_path / "run.json")
    assert "process.exec: count() by comm" in output.stdout and not output.stderr


def test_the_guide_s_commands_that_read_a_recording_run(recorded, tmp_path):
    page = (CHECKOUT / "docs/guide/watch.md").read_text()
    lines = re.findall(r"^useq ((?:report|why|diff) DIR.*?)(?: {3,}\w.*)?$", page, re.M)
    assert len(lines) >= 6
    moment = stamp(windows(recorded["folder"])[0]["start"] / 1000)
    for line in lines:
        words = shlex.split(line)
        words = [recorded["folder"] if word == "DIR" else moment if flag in ("--at", "--against")
                 else word for flag, word in zip(["", *words], words)]
        output = run(*words, cwd=tmp_path)
        assert (tmp_path / words[words.index("-o") + 1]).read_text() if "-o" in words \
            else output.stdout


def test_without_root_it_records_counters_and_runs_why_once_for_one_incident(tmp_path):
    os.chown(tmp_path, 65534, 65534)
    check = "check memory: utilization < 0.001% every 1s"

    def verdicts():
        return sum(record["type"] == "check" for record in stored(tmp_path))

    with USEQ.open("rb") as binary, Process(
            [*NOBODY, f"/proc/self/fd/{binary.fileno()}", "watch", ".", "-e", check],
            cwd=tmp_path, pass_fds=[binary.fileno()]) as recorder:
        recorder.wait_until(lambda: "finding" in str(stored(tmp_path, "incident")))
        recorder.wait_until(lambda: verdicts() > 4)
        said = recorder.stop().stderr
    assert "not recorded: short-lived processes" in said
    output = run_as_nobody("report", ".", "-f", "json", cwd=tmp_path)
    assert "which take root" in str(output.sheet("watch-recording")["remarks"])
    assert all(0 < row["memory"] < 1 for row in output.sheet("watch-timeline")["rows"])
    assert sum(check in row["trouble"] for row in output.sheet("watch-incidents")["rows"]) == 1


def test_another_user_is_told_why_the_files_cannot_be_read(tmp_path):
    with watching(tmp_path, under=UNTRACED) as recorder:
        recorder.stop()
    tmp_path.chmod(0o755)
    assert "private to the user" in run_as_nobody("report", ".", cwd=tmp_path, status=1).stderr


def test_a_mistake_in_the_script_stops_it_before_it_records(tmp_path):
    output = run("watch", tmp_path, "--without", "profile,why", "-e", "dsik: count()", status=1)
    assert "did you mean `disk`" in output.stderr and not list(tmp_path.glob("*.zst"))


def test_a_command_bounds_the_recording(tmp_path):
    start = time.time()
    run("watch", tmp_path, "--without", "why", command=["sh", "-c", "/bin/true; /bin/true; :"])
    rows = rows_of(look("report", tmp_path, start, "--for", "9m"), "processes")
    assert sum(row["exits"] for row in rows if row["comm"] == "true") == 2


@pytest.mark.slow
def test_a_tracer_that_dies_is_started_again(tmp_path):
    with watching(tmp_path) as recorder:
        children = Path(f"/proc/{recorder.pid}/task/{recorder.pid}/children")
        os.kill(int(children.read_text().split()[0]), signal.SIGKILL)
        recorder.wait_until(lambda: "will start again" in recorder.stderr)
        died = stamp(time.time())
        recorder.wait_until(lambda: any(record.get("query") == "cpu: hist(latency)" and
                                        record["start"] > died for record in stored(tmp_path)))
        recorder.stop()


@pytest.mark.slow
def test_a_short_keep_holds_while_it_records(tmp_path):
    with watching(tmp_path, "--keep", "10s", under=UNTRACED) as recorder:
        recorder.wait_until(lambda: windows(tmp_path))
        first = min(tmp_path.glob("*.seconds.*"))
        recorder.wait_until(lambda: not first.exists())
        recorder.stop()
    assert windows(tmp_path)

"""The README's one-liners, word for word and with default settings, on the oldest kernel."""

import os
import re
import shlex
import signal
from collections import Counter
from xml.etree import ElementTree

import pytest

from harness import Process, run, spawn, start, workload
from harness.inputs.recordings import look, second_of, stored, watching
from harness.places import CHECKOUT
from harness.requests import READ_TLS
from harness.setups import servers
from harness.setups.devices import dd, null_disk
from why import faults

pytestmark = pytest.mark.guest("5.10")

README = (CHECKOUT / "README.md").read_text()
MILLISECOND = 10**6


def one_liner(words):
    [program] = {shlex.split(quoted)[0] for quoted in re.findall(r"-e ('.*?')", README)
                 if words in quoted}
    return program


def slow_disk(name, milliseconds):
    return null_disk(name, irqmode=2, completion_nsec=milliseconds * MILLISECOND)


def test_a_histogram_of_a_disk_and_the_difference_between_two(tmp_path):
    saved = []
    for name, milliseconds in ("before", 80), ("after", 1):
        saved.append(tmp_path / f"{name}.json")
        with slow_disk(name, milliseconds) as disk:
            histogram = run("-f", "json", "-e", one_liner("disk: hist"), "--save", saved[-1],
                            command=dd(disk, 4096, 50)).row["hist(latency)"]
        assert histogram["count"] == 50 and histogram["min"] >= milliseconds * MILLISECOND
    assert re.search(r"^  p50 .* better$", run("diff", *saved).stdout, re.M)


def test_slow_requests_of_a_disk_are_listed_and_fail_the_check():
    with slow_disk("slow", 30) as disk:
        listed = run("-f", "json", "-e", one_liner("disk: trace"), command=dd(disk, 8192, 7))
        checked = run("-e", one_liner("check disk"), command=dd(disk, 8192, 200), status=2)
    assert [(each["comm"], each["dev"], each["bytes"]) for each in listed.events] == [
        ("dd", disk.name, 8192)] * 7
    assert min(each["latency"] for each in listed.events) >= 30 * MILLISECOND
    assert re.search(rf"FAIL .*{disk.name}", checked.stdout)


def test_sixty_has_the_kernel_s_figures():
    with slow_disk("busy", 20) as disk, Process(dd(disk, 8192, 10**9)):
        output = run("sixty", "-f", "json", "-v", "-d", "3s")
    [memory] = [row for row in output.sheet("free")["rows"] if row["kind"] == "memory"]
    assert memory["total"] == os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    [ours] = [row for row in output.sheet("iostat")["rows"] if row["disk"] == disk.name]
    assert ours["reads"] > 0 and ours["read"] == pytest.approx(8192 * ours["reads"], rel=1e-3)


def test_who_waits_for_a_cpu():
    output = run("-f", "json", "-e", one_liner("cpu: p99"), command=workload("spin", 3, 500))
    [row] = [row for row in output.rows if row["comm"] == "spin"]
    assert 0 < row["p99(latency)"] <= row["max(latency)"] <= max(
        thread["waited_by_renaming"] for thread in output.reports)


def test_a_flame_graph(tmp_path):
    run("-e", one_liner("profile:"), "-o", tmp_path / "cpu.svg", command=workload("spin", 1, 1000))
    drawn = " ".join(ElementTree.parse(tmp_path / "cpu.svg").getroot().itertext())
    assert "start_thread" in drawn and "[truncated]" not in drawn


def ask(url, *flags):
    spawn(["curl", "-sk", "--noproxy", "*", "--http1.1", "-o", "/dev/null", *flags, url])


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_server_s_requests_by_route(scheme):
    program = one_liner("http: p99")
    with servers.nginx(tls=scheme == "https") as server, \
            start(program, "-p", server.process.pid, env=READ_TLS) as tracer:
        for path in "users/[1-20]", "none":
            ask(f"{server.url.replace('http', scheme)}/{path}")
        server.stop(signal.SIGQUIT)
        output = tracer.finish()
        truth = Counter((re.sub(r"\d+", "*", path), int(status))
                        for _, path, status, *_ in map(str.split, server.log()))
    assert truth.total() == 21 and not output.lost
    assert {(row["key"]["route"], row["key"]["status"]): row["events"]
            for row in output.results[0]["rows"]} == truth


def test_why_the_slowest_requests_are_slow():
    with servers.application("gunicorn") as server, \
            start(one_liner("http: explain"), "-p", server.process.pid, env=READ_TLS) as tracer:
        ask(f"{server.url}/app/users/[1-99]")
        ask(f"{server.url}/app/sleep/3000")
        server.stop(signal.SIGTERM)
        output = tracer.finish()
    whole, largest, *_ = output.results[0]["explanation"]
    assert whole["where"] == "the slowest 1 of 100"
    assert not output.lost
    assert largest["part"] == "timer"
    # Python fixes the deadline before the thread blocks, and the time in between is on a CPU.
    assert 3000 * MILLISECOND <= whole["slowest 1%"]
    assert 0.95 * 3000 * MILLISECOND <= largest["slowest 1%"] <= whole["slowest 1%"]


def test_the_recorder_explains_a_fault_that_has_gone(tmp_path):
    with watching(tmp_path, without="") as recorder, faults.Stage() as stage:
        fault = faults.cpu_hogs(stage)
        culprits = fault.culprit.pids
        recorder.wait_until(lambda: " cpu-saturation: " in recorder.stderr)
        recorder.wait_until(lambda: "'by_stack': True" in str(stored(tmp_path)))
        assert "error" not in recorder.stop().stderr
    incidents = run("report", tmp_path, "-f", "json").sheet("watch-incidents")["rows"]
    [incident] = [row for row in incidents if row["cause"] == "cpu-saturation"]
    first = look("why", tmp_path, second_of(incident["start"])).of_type("finding")[0]
    assert first["cause"] == "cpu-saturation" and first["pid"] in culprits

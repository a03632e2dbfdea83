"""Trace Event JSON, as Python's parser reads it. Every file must nest as a viewer needs it to."""

import json
import random
import signal
import urllib.request
from collections import defaultdict
from datetime import datetime
from decimal import Decimal

import pytest
from harness import Process, run, start, workload
from harness.inputs.saved import START, write_run
from harness.places import USEQ
from harness.setups.servers import application

ORIGIN = int(datetime.fromisoformat(START).timestamp()) * 10 ** 9
PLANTED = workload("planted")[0]
NESTED = (f"call:{PLANTED}:request: trace(func, latency); "
          'syscall: trace(name, latency) where name == "flock"')


def events_of(text):
    """With `start` and `end` in nanoseconds. Each thread's slices must nest."""
    events = json.loads(text, parse_float=Decimal)["traceEvents"]
    tracks = defaultdict(list)
    for event in events:
        if "ts" in event:
            event["start"] = int(event["ts"] * 1000)
            event["end"] = event["start"] + int(event.get("dur", 0) * 1000)
        if event["ph"] == "X":
            tracks[event["pid"], event["tid"]].append(event)
    for slices in tracks.values():
        holders = []
        for event in sorted(slices, key=lambda event: (event["start"], -event["end"])):
            holders = [holder for holder in holders if holder["end"] > event["start"]]
            assert all(event["end"] <= holder["end"] for holder in holders), (event, holders)
            event["inside"] = [holder["name"] for holder in holders]
            holders.append(event)
    return events


def of_phase(events, phase):
    return [event for event in events if event["ph"] == phase]


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    """One request of a hundred waits for a lock on a file."""
    folder = tmp_path_factory.mktemp("planted")
    run("-e", NESTED, "-o", folder / "live.trace.json", "--save", folder / "run.json",
        command=workload("planted", "file-lock", 100, folder))
    return folder


def test_system_calls_nest_in_calls_on_their_thread_s_track(planted):
    events = events_of((planted / "live.trace.json").read_text())
    requests = [event for event in of_phase(events, "X") if event["name"] == "request"]
    assert len(requests) == 100
    assert all(event["end"] - event["start"] == event["args"]["latency"] for event in requests)
    assert {"ph": "M", "name": "thread_name", "pid": requests[0]["pid"], "tid": requests[0]["tid"],
            "args": {"name": "planted"}} in events
    assert {tuple(event["inside"]) for event in of_phase(events, "X")
            if event["name"] == "flock" and event["tid"] == requests[0]["tid"]} == {("request",)}


def test_a_saved_run_gives_the_same_file(planted):
    assert run("report", planted / "run.json", "-f", "trace").stdout == (
        planted / "live.trace.json").read_text()


def test_a_server_s_requests_hold_their_waits(tmp_path):
    with application("gunicorn") as server:
        def get(path):
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
                    f"http://127.0.0.1:{server.port}{path}") as reply:
                reply.read()
        get("/app/sleep/1")
        with start("http: trace(method, route, latency); offcpu: trace(on, latency)",
                   "-p", server.process.pid, "--save", tmp_path / "run.json") as tracer:
            for _ in range(5):
                get("/app/sleep/30")
            tracer.wait_until(lambda: tracer.stdout.count('"GET"') == 5)
            tracer.stop()
    events = events_of(run("report", tmp_path / "run.json", "-f", "trace").stdout)
    assert [event["name"] for event in events if event["ph"] in "Xb"].count("GET /app/sleep/*") == 5
    # Where the kernel hides a wakeup, the end of a wait is an estimate, which a stall can spoil.
    assert ["GET /app/sleep/*"] in [event["inside"] for event in of_phase(events, "X")
                                    if event["name"] == "offcpu timer"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_it_streams_and_is_whole_after_a_signal(number):
    with Process(workload("nap", 100_000, 2)) as target, Process(
            [USEQ, "-f", "trace", "-e", "syscall: trace(name, latency)", "-p", target.pid]) as useq:
        useq.wait_until(lambda: useq.stdout.count('"ph":"X"') >= 3)
        slices = of_phase(events_of(useq.stop(number).stdout), "X")
    assert len(slices) >= 3 and {event["tid"] for event in slices} == {target.pid}


def made_up(tmp_path, *slices):
    """Each is its source, its start and end in microseconds, and perhaps its time in a queue."""
    lines = [{"type": "event", "id": 0, "query": f"{source}: trace(latency)", "time": START,
              "values": {"latency": (end - begin) * 1000},
              "place": {"pid": 1, "tid": 2, "comm": "made up", "end": ORIGIN + end * 1000,
                        **({"queue": queue[0] * 1000} if queue else {})}}
             for source, begin, end, *queue in slices]
    saved = write_run(tmp_path / "run.json", *lines)
    events = events_of(run("report", saved, "-f", "trace").stdout)
    zero = ORIGIN % (86400 * 10 ** 9)
    ends = {event["id2"]["local"]: event["end"] for event in of_phase(events, "e")}
    return [(event["ph"], event["name"], (event["start"] - zero) // 1000,
             ((ends[event["id2"]["local"]] if "id2" in event else event["end"]) - zero) // 1000)
            for event in events if event["ph"] in "Xb"]


def test_what_overlaps_has_a_track_of_its_own(tmp_path):
    assert made_up(tmp_path, ("disk", 0, 1000), ("disk", 999, 2000), ("fs", 500, 3000)) == [
        ("X", "disk", 0, 1000), ("b", "disk", 999, 2000), ("b", "fs", 500, 3000)]


def test_a_request_starts_on_its_thread_when_that_is_free(tmp_path):
    assert made_up(tmp_path, ("offcpu", 0, 1100), ("offcpu", 2000, 3000), ("http", 1000, 4000, 150),
                   ("http", 1500, 5000, 2600), ("http", 1600, 6000, 3500)) == [
        ("X", "offcpu", 0, 1100), ("X", "offcpu", 2000, 3000),
        ("b", "http (queued)", 1000, 1100), ("X", "http", 1100, 4000),
        ("b", "http (queued)", 1500, 4000), ("X", "http", 4000, 5000),
        ("b", "http (queued)", 1600, 5000), ("X", "http", 5000, 6000)]


def test_edges_that_two_sources_saw_a_moment_apart_meet(tmp_path):
    assert made_up(tmp_path, ("syscall", 0, 100), ("http", 1, 1000), ("syscall", 800, 1002)) == [
        ("X", "syscall", 0, 100), ("X", "http", 0, 1000), ("X", "syscall", 800, 1000)]


def test_any_events_nest_and_none_is_left_out(tmp_path):
    dice = random.Random(1)
    slices = [(dice.choice("abc"), end - dice.choice([0, 5, 50, 500, 5000]), end,
               *dice.choice([[], [], [dice.randrange(60)]]))
              for end in (10_000 + 20 * i + dice.randrange(60) for i in range(9000))]
    found = made_up(tmp_path, *slices)
    assert len([name for _, name, _, _ in found if "queued" not in name]) == len(slices)


def test_events_that_lack_a_latency_or_a_thread(tmp_path):
    program = 'begin: trace(5ms as latency, "a\\"\\xff" as text); begin: trace(tid)'
    run("-f", "json", "-e", program, "-o", tmp_path / "bare.json")
    live = events_of(run("-f", "trace", "-e", program).stdout)
    bare = events_of(run("report", tmp_path / "bare.json", "-f", "trace").stdout)
    for events, phases in (live, "Xi"), (bare, "bei"):
        assert "".join(event["ph"] for event in events if "ts" in event) == phases
    assert of_phase(live, "X")[0]["name"] == 'begin a"\\xff'


@pytest.mark.everywhere
def test_a_wait_is_on_the_track_of_the_thread_that_waited_and_not_of_its_waker(tmp_path):
    output = run("-e", "offcpu: trace(on, latency)", "-o", tmp_path / "out.trace.json",
                 command=workload("nap", 5, 2))
    events = events_of((tmp_path / "out.trace.json").read_text())
    assert {event["tid"] for event in events if event["name"] == "offcpu timer"} == {
        output.report["pid"]}

"""The process sources, against what a parent did to its children and what wait() told it."""

import signal

import pytest
from harness import query, workload


@pytest.mark.everywhere
def test_execs_exits_and_signals_match_the_parents_account():
    output = query("process.exec: trace(pid, ppid, path, argv)\n"
                   "process.exit: trace(pid, comm, status, signal, duration)\n"
                   "process.signal: trace(pid, comm, signal, target, target_comm)",
                   command=workload("lives"))
    child = {report["name"]: report["pid"] for report in output.reports}
    parent = output.reports[0]["parent"]
    execs, exits, signals = ([event for event in output.events if field in event]
                             for field in ("argv", "status", "target"))

    # The exec that failed is not here.
    _, brief, long = execs
    assert brief == {"pid": child["brief"], "ppid": parent, "path": "/bin/true",
                     "argv": "true two words  last"}
    assert long["argv"] == f"false {'x' * 699} {'x' * 699}"[:1023] + ".."

    # One for each process, however many threads ended with it, and whichever was last.
    assert [event["pid"] for event in exits] == [*(life["pid"] for life in output.reports), parent]
    for event, life in zip(exits, output.reports):
        killer = life["signal"]
        assert event["status"] == (128 + killer if killer else life["code"])
        assert event["signal"] == (signal.Signals(killer).name if killer else None)
        assert 0 < event["duration"] <= life["elapsed"]
    [survivor] = [event for event in exits if event["pid"] == child["survivor"]]
    assert (survivor["comm"], survivor["status"]) == ("lives", 9)
    assert survivor["duration"] >= 50_000_000

    assert [(event["signal"], event["pid"], event["comm"], event["target"])
            for event in signals if event["signal"] != "SIGCHLD"] == [
        ("SIGSEGV", child["crash"], "lives", child["crash"]),
        ("SIGALRM", 0, "[kernel]", child["alarm"]),
        ("SIGWINCH", parent, "lives", child["killed"]),
        ("SIGTERM", parent, "lives", child["killed"])]
    assert [event["target"] for event in signals if event["signal"] == "SIGCHLD"] == (
        [parent] * len(output.reports))
    assert {event["target_comm"] for event in signals} == {"lives"}
    assert not output.lost and not output.diagnostics

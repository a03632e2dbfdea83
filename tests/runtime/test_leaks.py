"""The sources' state under churn, as bpftool sees it from outside."""

import json
import os

import pytest
from harness import Process, spawn, start, workload
from harness.places import WORKLOADS
from harness.process import descriptors_of

ROUNDS = 900
SOURCES = ("disk", "cpu", "oncpu", "offcpu", "syscall", "fs.open", "lock", "lock.kernel",
           "tcp.reply", "tcp.connect", f"call:{WORKLOADS}/churn:live")
HASH_TABLES = {"1", "5"}  # shared, and per CPU


def entries_by_map(pid):
    """Task storage is left out: it cannot be listed, and the kernel frees it with its thread."""
    counts = {}
    for facts in descriptors_of(pid):
        if facts.get("map_type") in HASH_TABLES:
            dump = spawn(["bpftool", "-j", "map", "dump", "id", facts["map_id"]])
            # `disk` keeps a cleared entry for each of a disk's own fixed pool of requests.
            counts[facts["map_id"]] = sum(entry.get("value") != ["0x00"] * 8
                                          for entry in json.loads(dump.stdout))
    return counts


@pytest.mark.usefixtures("network")
def test_short_lived_threads_requests_and_sockets_leave_nothing_behind(loop_device):
    # The workload may also page its own code in from another disk.
    filters = {"disk": f' where dev == "{loop_device.name}"'}
    program = "\n".join([*(f"{source}: count(), p50(latency), sum(pid){filters.get(source, '')}"
                           for source in SOURCES),
                         "tcp: count(), p50(duration), sum(pid)"])
    with (Process(workload("churn", loop_device.path, ROUNDS)) as churn,
          start(program, "-p", churn.pid) as tracer):
        os.write(churn.popen.stdin.fileno(), b"x")
        churn.wait_for("done")
        entries = entries_by_map(tracer.pid)
        output = tracer.stop()
    seen = dict(zip([*SOURCES, "tcp"], (row["count()"] for row in output.rows)))

    assert (seen["disk"], seen["tcp.connect"], seen["tcp"]) == (ROUNDS, 2 * ROUNDS, 2 * ROUNDS)
    assert (seen["tcp.reply"], seen[SOURCES[-1]]) == (ROUNDS // 3, ROUNDS // 2)
    assert output.lost == {"unpaired": ROUNDS // 2}
    # The rarest path runs in a third of the rounds. Some maps also hold other processes' work.
    assert len(entries) >= 10
    assert max(entries.values()) < ROUNDS // 6

"""Work that is still waiting when the trace ends."""

import time

import pytest
from harness import Process, devices, start
from harness.output import flatten


@pytest.mark.guest
def test_a_hung_request_counts_in_the_maximum_and_nowhere_else():
    program = ('disk: max(latency) as longest, count() as n, p50(latency) as p50 '
               'where comm == "dd"\n'
               'disk: count() as n by dev, op, comm where unfinished && comm == "dd"')
    with devices.null_disk(irqmode=2, completion_nsec=5_000_000_000, no_sched=1) as disk:
        with start(program) as tracer:
            before = time.monotonic_ns()
            read = ["dd", f"if={disk.path}", "iflag=direct", "count=1", "of=/dev/null"]
            with Process(read) as reader:
                reader.wait_until(lambda: disk.counters()["in_flight"])
                time.sleep(1.1)
                output = tracer.stop()
                after = time.monotonic_ns()
    [summary], hung = ([flatten(row) for row in result["rows"]] for result in output.results)

    assert 1.1e9 <= summary["longest"] <= after - before
    assert (summary["n"], summary["p50"]) == (0, None)
    assert hung == [{"dev": disk.name, "op": "read", "comm": "dd", "n": 1}]
    assert "waiting for over a second at exit" in output.stderr

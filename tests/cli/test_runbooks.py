"""Each example runbook fails on the trouble that it is for, and passes without it."""

import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from harness import Process, run, start, workload
from harness.inputs.conversations import get, pg_error, pg_query, sized
from harness.requests import Talk, conversation

RUNBOOKS = Path(__file__).parent.parent.parent / "examples/runbooks"
PASS, FAIL, UNKNOWN = 0, 2, 3


def runbook(name, *flags, status, **options):
    """Every check in the file must be reported, and the verdicts must explain the exit status."""
    path = RUNBOOKS / f"{name}.useq"
    output = run(path, "-f", "json", *flags, status=status, **options)
    assert [row["query"] for row in checks(output)] == checks_in(path)
    found = {row["status"] for row in output.of_type("check")}
    assert status == (FAIL if "fail" in found else UNKNOWN if "unknown" in found else PASS)
    return output


def checks_in(path):
    return re.findall(r"^check (.*)", path.read_text(), re.M)


def checks(output):
    """The worst row of each check."""
    return [row for row in output.of_type("check") if row["row"] == 0]


def verdicts(output):
    return [row["status"] for row in checks(output)]


def worst(output):
    return next(row for row in output.of_type("check") if row["status"] == "fail")


def python(code):
    return [sys.executable, "-IS", "-c", code]


@pytest.mark.unprivileged
@pytest.mark.parametrize("path", sorted(RUNBOOKS.iterdir()), ids=lambda path: path.stem)
def test_a_runbook_explains_itself_and_has_a_test(path):
    assert os.access(path, os.X_OK)
    text = run(path, "--help").stdout
    assert f"  {path.name} " in text
    for param, default in re.findall(r"^param (\w+) = (.*)", path.read_text(), re.M):
        assert re.search(f"^  --{param} .*default: {re.escape(default)}\\)\n +\\w", text, re.M)
    assert all(f"\n  {check}\n" in text for check in checks_in(path))
    assert f'"{path.stem}"' in Path(__file__).read_text()


@pytest.mark.parametrize("kept, status", [("2KiB", PASS), ("1KiB", FAIL)])
def test_leak(kept, status):
    output = runbook("leak", "--grace", "0", "--kept", kept, status=status,
                     command=workload("leaks-musl-static", "many", 100))
    assert checks(output)[0]["value"] == output.rows[0]["leaked"] == 100 * 16
    assert "by_malloc" in output.rows[0]["stack"]


def test_storage(loop_device):
    reads = workload("disk_io", "read", loop_device.path, 200)
    flags = ["--only", loop_device.name, "--hang", "1m", "--limit"]
    tail, longest, errors = checks(runbook("storage", *flags, "1m", command=reads, status=PASS))
    assert 0 < tail["value"] <= longest["value"] < longest["limit"] == 60e9
    assert (errors["key"], errors["value"]) == ({"dev": loop_device.name}, 0)
    slow = runbook("storage", *flags, "1ns", command=reads, status=FAIL)
    assert worst(slow)["key"] == {"dev": loop_device.name}
    assert verdicts(slow) == ["fail", "pass", "pass"]


def test_noisy_neighbour():
    cpu = str(min(os.sched_getaffinity(0)))
    both = ["taskset", "-c", cpu, "sh", "-c",
            "timeout 0.5 md5sum /dev/zero & timeout 0.5 sha1sum /dev/zero; wait"]
    output = runbook("noisy-neighbour", "--victim", "md5sum", "--wait", "200us", command=both,
                     status=FAIL)
    assert output.rows[0]["comm"] == "sha1sum"
    assert worst(output)["value"] > worst(output)["limit"] == 200_000


def test_slow_endpoint(own_libc):
    flags = ["--binary", "libc", "--function", "syscall", "--limit"]
    naps = {"command": workload("nap", 100, 1), "env": own_libc}
    fast = runbook("slow-endpoint", *flags, "1m", status=PASS, **naps)
    assert fast.row["func"] == "syscall" and fast.row["hist(latency)"]["count"] >= 100
    assert worst(runbook("slow-endpoint", *flags, "1ms", status=FAIL, **naps))["value"] > 1e6


def test_slow_dependency():
    with Process(workload("responder", "127.0.0.1", 20)) as server:
        server.wait_for("\n")
        port = int(server.stdout)
        client = python(f"import socket; s = socket.create_connection(('127.0.0.1', {port}))\n"
                        "for _ in range(10): s.send(b'x'); s.recv(1)")
        fast = runbook("slow-dependency", "--limit", "1m", command=client, status=PASS)
        slow = runbook("slow-dependency", "--limit", "10ms", command=client, status=FAIL)
    assert worst(slow)["key"] == {"raddr": "127.0.0.1", "rport": port}
    assert (fast.row["rport"], fast.row["count()"]) == (port, 10)
    assert worst(slow)["value"] > 19e6


def test_small_writes(tmp_path):
    def writes(size):
        return ["dd", "if=/dev/zero", f"of={tmp_path}/log", f"bs={size}", "count=500",
                "status=none"]

    large = runbook("small-writes", "--most", 10, command=writes(4096), status=PASS)
    assert not large.rows and checks(large)[0]["value"] == 0
    output = runbook("small-writes", "--most", 10, command=writes(16), status=FAIL)
    assert worst(output)["key"]["file"] == f"{tmp_path}/log"
    assert output.row["writes"] == 500


def test_slow_syncs(tmp_path):
    commit = ["dd", "if=/dev/zero", f"of={tmp_path}/wal", "count=1", "conv=fsync", "status=none"]
    fast = runbook("slow-syncs", "--limit", "1h", command=commit, status=PASS)
    syncs = fast.row["hist(latency)"]
    assert (syncs["count"], syncs["max"]) == (1, checks(fast)[0]["value"])
    slow = runbook("slow-syncs", "--limit", "1ns", command=commit, status=FAIL)
    assert worst(slow)["key"] == {"comm": "dd", "file": f"{tmp_path}/wal"}


def test_lock_contention():
    calm = runbook("lock-contention", command=workload("nap", 2, 1), status=PASS)
    assert not calm.rows and checks(calm)[0]["value"] == 0
    output = runbook("lock-contention", "--wait", "10ms", command=workload("waits", "locks"),
                     status=FAIL)
    assert "hold_ledger" in output.rows[0]["holder"]


def test_process_churn():
    loop = ["sh", "-c", "for i in $(seq 60); do /bin/true; done"]
    allowed = runbook("process-churn", "--most", 62, command=loop, status=PASS)
    assert sum(row["starts"] for row in allowed.rows) == 62
    output = runbook("process-churn", "--most", 2, command=loop, status=FAIL)
    assert (output.rows[0]["path"], output.rows[0]["starts"]) == ("/bin/true", 60)


def test_latency_gate():
    flags = ["--call", "nanosleep", "--limit"]
    fast = runbook("latency-gate", *flags, "1m", command=workload("nap", 100, 1), status=PASS)
    assert fast.row["hist(latency)"]["count"] == 100 and checks(fast)[1]["value"] == 0
    slow = runbook("latency-gate", *flags, "1ms", command=workload("nap", 100, 1), status=FAIL)
    assert verdicts(slow) == ["fail", "pass"] and worst(slow)["value"] > 1e6
    assert "useq diff" in worst(slow)["doc"]
    few = runbook("latency-gate", *flags, "1m", command=workload("nap", 5, 1), status=UNKNOWN)
    assert verdicts(few) == ["unknown", "pass"]
    assert checks(few)[0]["reason"] == "p99 needs 100 events, and had 5"


@pytest.mark.unprivileged
def test_capacity():
    roomy = runbook("capacity", "-d", "0.1", "--full", "101%", "--queue", 10000, status=PASS)
    assert [row["limit"] for row in checks(roomy)] == [10000, 1.01, 1.01]
    _, memory, _ = checks(runbook("capacity", "-d", "0.1", "--full", "0.001%", status=FAIL))
    assert memory["status"] == "fail" and memory["limit"] < memory["value"] < 1
    assert "memory-pressure.useq" in memory["doc"]


@pytest.mark.parametrize("name", ["throttling", "memory-pressure", "retransmits"])
def test_a_runbook_for_faults_passes_without_them(name):
    flags = {"memory-pressure": ["--stall", "1m"], "throttling": ["--share", "101%"]}.get(name, [])
    output = runbook(name, *flags, command=workload("nap", 5, 1), status=PASS)
    # The machine that runs the tests may itself have a CPU quota, or be short of memory.
    assert all(0 <= row["value"] <= row["limit"] for row in checks(output))
    if name != "throttling":
        assert checks(output)[-1]["value"] == 0 and not output.events


@pytest.mark.guest("6.12")
def test_throttling_memory_pressure_and_retransmits(network):
    root = Path("/sys/fs/cgroup")
    (root / "cgroup.subtree_control").write_text("+cpu +memory")
    group = root / "tight"
    group.mkdir()
    (group / "cpu.max").write_text("20000 100000")
    (group / "memory.max").write_text("8M")
    program = "".join(f'import "{RUNBOOKS}/{name}.useq"\n'
                      for name in ("throttling", "memory-pressure", "retransmits"))
    with start(program, "--most", 0) as tracer, socket.socket() as client:
        network.impair("loss 100%")
        client.setblocking(False)
        client.connect_ex(("127.0.0.1", 9))
        subprocess.run(["sh", "-c", f"echo $$ > {group}/cgroup.procs; "
                        "exec dd if=/dev/zero of=/dev/null bs=64M count=1"])
        tracer.wait_until(lambda: network.counters()["TcpRetransSegs"])
        output = tracer.stop(status=FAIL)
    group.rmdir()
    failed = {row["query"].split(":")[0]: row for row in output.of_type("check")
              if row["status"] == "fail"}
    assert {"cpu", "memory.oom", "tcp.retransmit"} <= set(failed)
    assert failed["cpu"]["key"] == {"cgroup": "/tight"}
    assert output.events[0]["comm"] == "dd"


def test_service():
    good, bad = get("/users/7").steps, get("/cart", reply=sized(503)).steps
    with conversation([Talk(good * 500)]) as command:
        runbook("service", "--limit", "1m", command=command, status=PASS)
    with conversation([Talk((good + bad) * 500)]) as command:
        output = runbook("service", "--limit", "1ns", command=command, status=FAIL)
    assert verdicts(output) == ["fail", "fail"]
    assert output.column("route", "failed") == {"/users/*": 0, "/cart": 500}
    dropped = [Talk([good[0], ("close", None)]) for _ in range(20)]
    with conversation([Talk(good * 500), *dropped]) as command:
        assert verdicts(runbook("service", "--limit", "1m", command=command,
                                status=FAIL))[1] == "fail"


def test_slow_queries():
    good, bad = pg_query("SELECT 1", "").steps, pg_query("SELECT 1/0", "", pg_error("22012")).steps
    with conversation([Talk(good * 500)]) as command:
        runbook("slow-queries", "--limit", "1m", command=command, status=PASS)
    with conversation([Talk(bad * 500)]) as command:
        output = runbook("slow-queries", "--limit", "1ns", command=command, status=FAIL)
    assert verdicts(output) == ["fail", "fail"]
    assert worst(output)["key"] == {"statement": "SELECT ?/?"}

"""Each example runbook fails on the trouble that it is for, and passes without it."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from harness import Process, run, start, workload

RUNBOOKS = Path(__file__).parent.parent.parent / "examples/runbooks"
PASS, FAIL = 0, 2


def runbook(name, *flags, status, **options):
    return run(RUNBOOKS / f"{name}.useq", "-f", "json", *flags, status=status, **options)


def worst(output):
    return next(row for row in output.of_type("check") if row["status"] == "fail")


def python(code):
    return [sys.executable, "-IS", "-c", code]


@pytest.mark.unprivileged
@pytest.mark.parametrize("path", sorted(RUNBOOKS.iterdir()), ids=lambda path: path.stem)
def test_a_runbook_explains_itself_and_has_a_test(path):
    assert os.access(path, os.X_OK)
    assert f"  {path.name} " in run(path, "--help").stdout
    assert f'"{path.stem}"' in Path(__file__).read_text()


def test_storage(loop_device):
    reads = workload("disk_io", "read", loop_device.path, 200)
    flags = ["--only", loop_device.name, "--hang", "1m", "--limit"]
    runbook("storage", *flags, "1m", command=reads, status=PASS)
    slow = runbook("storage", *flags, "1ns", command=reads, status=FAIL)
    assert worst(slow)["key"] == {"dev": loop_device.name}


def test_noisy_neighbour():
    cpu = str(min(os.sched_getaffinity(0)))
    both = ["taskset", "-c", cpu, "sh", "-c",
            "timeout 0.5 md5sum /dev/zero & timeout 0.5 sha1sum /dev/zero; wait"]
    output = runbook("noisy-neighbour", "--victim", "md5sum", "--wait", "200us", command=both,
                     status=FAIL)
    assert output.rows[0]["comm"] == "sha1sum"


def test_slow_endpoint():
    flags = ["--binary", "libc", "--function", "syscall", "--limit"]
    naps = workload("nap", 100, 1)
    runbook("slow-endpoint", *flags, "1m", command=naps, status=PASS)
    assert worst(runbook("slow-endpoint", *flags, "1ms", command=naps, status=FAIL))["value"] > 1e6


def test_slow_dependency():
    with Process(workload("responder", "127.0.0.1", 20)) as server:
        server.wait_for("\n")
        port = int(server.stdout)
        client = python(f"import socket; s = socket.create_connection(('127.0.0.1', {port}))\n"
                        "for _ in range(10): s.send(b'x'); s.recv(1)")
        runbook("slow-dependency", "--limit", "1m", command=client, status=PASS)
        slow = runbook("slow-dependency", "--limit", "10ms", command=client, status=FAIL)
    assert worst(slow)["key"] == {"raddr": "127.0.0.1", "rport": port}


def test_small_writes(tmp_path):
    def writes(size):
        return ["dd", "if=/dev/zero", f"of={tmp_path}/log", f"bs={size}", "count=500",
                "status=none"]

    runbook("small-writes", "--most", 10, command=writes(4096), status=PASS)
    output = runbook("small-writes", "--most", 10, command=writes(16), status=FAIL)
    assert worst(output)["key"]["file"] == f"{tmp_path}/log"
    assert output.row["writes"] == 500


def test_slow_syncs(tmp_path):
    commit = ["dd", "if=/dev/zero", f"of={tmp_path}/wal", "count=1", "conv=fsync", "status=none"]
    runbook("slow-syncs", "--limit", "1h", command=commit, status=PASS)
    slow = runbook("slow-syncs", "--limit", "1ns", command=commit, status=FAIL)
    assert worst(slow)["key"] == {"comm": "dd", "file": f"{tmp_path}/wal"}


def test_lock_contention():
    runbook("lock-contention", command=workload("nap", 2, 1), status=PASS)
    output = runbook("lock-contention", "--wait", "10ms", command=workload("waits", "locks"),
                     status=FAIL)
    assert "hold_ledger" in output.rows[0]["holder"]


def test_process_churn():
    loop = ["sh", "-c", "for i in $(seq 60); do /bin/true; done"]
    runbook("process-churn", "--most", 62, command=loop, status=PASS)
    output = runbook("process-churn", "--most", 2, command=loop, status=FAIL)
    assert (output.rows[0]["path"], output.rows[0]["starts"]) == ("/bin/true", 60)


def test_latency_gate():
    flags = ["--call", "nanosleep", "--limit"]
    runbook("latency-gate", *flags, "1m", command=workload("nap", 100, 1), status=PASS)
    runbook("latency-gate", *flags, "1ms", command=workload("nap", 100, 1), status=FAIL)
    runbook("latency-gate", *flags, "1m", command=workload("nap", 5, 1), status=3)


@pytest.mark.unprivileged
def test_capacity():
    runbook("capacity", "-d", "0.1", "--full", "101%", "--queue", 10000, status=PASS)
    runbook("capacity", "-d", "0.1", "--full", "0.001%", status=FAIL)


@pytest.mark.parametrize("name", ["throttling", "memory-pressure", "retransmits"])
def test_a_runbook_for_faults_passes_without_them(name):
    flags = {"memory-pressure": ["--stall", "1m"], "throttling": ["--share", "101%"]}.get(name, [])
    runbook(name, *flags, command=workload("nap", 5, 1), status=PASS)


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

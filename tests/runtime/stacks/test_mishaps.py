"""What the kernel or another program can do to useq at the worst moment."""

import errno
import http.server
import os
import shutil
import socket
import threading
from pathlib import Path

import pytest
from harness import USEQ, Process, query, spawn, start, workload
from harness.places import WORKLOADS
from harness.process import TIMEOUT_SECONDS, mishap

KEYS = 300


def sum_keys(words, clause, status=0):
    return query(f"uprobe:{WORKLOADS}/probed:f: sum(arg0) as total by arg0 as key {clause}",
                 command=workload("probed", f"keys={KEYS}"), env=mishap(words), status=status)


@pytest.mark.parametrize("clause", ["", "every 1h"])
@pytest.mark.parametrize("error", [errno.ENOMEM, errno.EBUSY])
def test_reading_a_map_goes_on_where_the_kernel_stopped(error, clause):
    output = sum_keys(f"batch {error}", clause, status=None)
    assert output.column("key", "total") == {key: key for key in range(KEYS)}
    assert output.status == 0


def test_a_map_that_cannot_be_read_is_an_error_and_has_no_rows():
    output = sum_keys(f"refuse {errno.ENOMEM}", "", status=1)
    assert "cannot read all of" in output.errors[0].text
    assert not output.rows


@pytest.fixture
def program(tmp_path):
    return shutil.copy(*workload("probed"), tmp_path)


def change(program, how):
    """A command that makes it another program: as a package manager would, or as cp does."""
    other = WORKLOADS / "calls"
    return {"replaced": f"cp {other} {program}.new && mv {program}.new {program}",
            "overwritten": f"cp {other} {program}"}[how]


@pytest.mark.parametrize("moment", ["compiled", "loaded"])
@pytest.mark.parametrize("how", ["replaced", "overwritten"])
def test_no_probe_is_set_in_a_program_that_has_changed_since_it_was_read(program, how, moment):
    output = query(f"uprobe:{program}:f: count()", "-d", "10ms", status=1,
                   env=mishap(f"{moment} {change(program, how)}"))
    assert "has changed" in output.errors[0].text


@pytest.mark.parametrize("how", ["replaced", "overwritten"])
def test_a_program_that_changes_during_the_run_gets_a_warning(program, how):
    with start(f"uprobe:{program}:f, uprobe:{program}:s: count()") as tracer:
        spawn([program, "keys=7"])
        spawn(["sh", "-c", change(program, how)])
        output = tracer.stop()
    assert output.row == {"count()": 7}
    [warning] = output.diagnostics
    assert f"{program} changed during the run" in warning.text


def test_a_process_is_still_traced_in_a_program_that_is_replaced(program):
    keys = shutil.copy(*workload("keys"), program)
    with Process([keys, 0, 0]) as process:
        process.wait_for("shown")
        with start(f"uprobe:{keys}:main: count()", "-p", process.pid) as tracer:
            spawn(["sh", "-c", change(keys, "replaced")])
            assert not tracer.stop().diagnostics


def test_a_function_named_by_two_paths_counts_once(program):
    os.symlink(program, f"{program}-link")
    output = query(f"uprobe:{program}:f, uprobe:{program}-link:f: count()",
                   command=[program, "keys=7"])
    assert output.row == {"count()": 7}


def test_events_are_read_while_a_debuginfod_server_is_silent(tmp_path):
    """The server answers only once events have printed, and the last results get its names."""
    stripped, may_answer = tmp_path / "stacks", threading.Event()
    spawn(["strip", "-o", stripped, *workload("stacks")])

    class Server(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            may_answer.wait()
            body = Path(workload("stacks")[0]).read_bytes()
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Server) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        environment = {"DEBUGINFOD_URLS": f"http://127.0.0.1:{server.server_port}",
                       "DEBUGINFOD_CACHE_PATH": str(tmp_path / "cache"),
                       "DEBUGINFOD_TIMEOUT": "3600"}
        program = "tracepoint:syscalls:sys_enter_lseek: {} where args.fd == 987;"
        try:
            with start(program.format("trace(ustack)") + program.format("count() by ustack"),
                       "-f", "json", "-c", f"{stripped} realigned 1000000",
                       env=environment) as tracer:
                tracer.wait_until(lambda: tracer.stdout.count('"type":"event"') >= 20)
                assert '"realigned"' not in tracer.stdout.split("\n", 1)[1]
                may_answer.set()
                tracer.wait_for('"main","realigned","mark"')
                output = tracer.stop()
        finally:
            may_answer.set()
            server.shutdown()
    assert "realigned" in output.row["ustack"] and output.row["count()"] == len(output.events)


def test_a_signal_ends_the_wait_for_a_debuginfod_server(tmp_path):
    stripped = tmp_path / "seek"
    spawn(["strip", "-o", stripped, *workload("seek")])
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(TIMEOUT_SECONDS)
        environment = {"DEBUGINFOD_URLS": f"http://127.0.0.1:{server.getsockname()[1]}",
                       "DEBUGINFOD_CACHE_PATH": str(tmp_path / "cache"),
                       "DEBUGINFOD_TIMEOUT": "3600"}
        with (Process([USEQ, "-f", "json", "-c", f"{stripped} 1 2 3", "-e",
                       'syscall: count() by stack where name == "lseek"'],
                      env=environment) as tracer,
              server.accept()[0]):
            output = tracer.stop()
    assert sum(row["count()"] for row in output.rows) == 3

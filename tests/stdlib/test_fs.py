"""The fs and fs.open sources, against what the workload's own calls returned."""

import os

import pytest
from harness import Process, query, workload
from harness.output import flatten


@pytest.mark.everywhere
def test_every_call_on_a_regular_file_is_seen_and_no_other(tmp_path):
    folder = tmp_path.resolve().joinpath(*"abcdefghijklmnopqrstuvwxyz")
    folder.mkdir(parents=True)
    output = query("fs: count() as n, sum(bytes), sum(latency) by file, op, error, pid\n"
                   "fs.open: trace(path, flags, error, latency)", command=workload("files", folder))
    report = output.report
    ours = [row for row in output.rows if row["file"].startswith(f"{folder}/")]
    found = {(os.path.basename(row["file"]), row["op"], row["error"]): (row["n"], row["sum(bytes)"])
             for row in ours}

    assert found == {
        ("data", "write", None): (5, report["written"]),
        ("data", "read", None): (8, report["read"] + report["copied"]),
        ("data", "sync", None): (3, 0),
        ("copy", "write", None): (3, report["copied"]),
        ("copy", "read", "EBADF"): (1, 0)}
    assert {row["pid"] for row in output.rows} == {report["pid"]}
    waited = sum(row["sum(latency)"] for row in ours if row["file"].endswith("/data"))
    assert 0 < waited <= report["using"]
    # The rest are the loader's and the report: no pipe, device or eventfd.
    others = {os.path.basename(row["file"]) for row in output.rows if row not in ours}
    assert {name for name in others if ".so" not in name} == {"reports"}

    opens = output.events[[event["path"] for event in output.events].index("data"):][:6]
    assert [(event["path"], event["flags"], event["error"]) for event in opens] == [
        ("data", os.O_RDWR | os.O_CREAT, None),
        ("copy", os.O_WRONLY | os.O_CREAT | os.O_TRUNC, None),
        ("untouched", os.O_RDONLY, "ENOENT"),
        ("data", os.O_DIRECTORY, "ENOTDIR"),
        ("data", os.O_WRONLY | os.O_APPEND, None),
        (None, os.O_RDONLY, "EFAULT")]
    assert 0 < sum(event["latency"] for event in opens) <= report["opening"]
    assert not output.lost and not output.diagnostics


def test_a_path_crosses_mounts():
    output = query('fs: sum(bytes) where file == "/proc/sys/kernel/ostype"',
                   command=["dd", "if=/proc/sys/kernel/ostype", "of=/dev/null"])
    assert output.row == {"sum(bytes)": len("Linux\n")}


def test_a_path_starts_at_the_root_of_its_process(tmp_path):
    outside = tmp_path.resolve() / "outside"
    (tmp_path / "jail").mkdir()
    script = ("import os, sys; early = open(sys.argv[1], 'wb', 0); os.chroot(sys.argv[2]);"
              "early.write(b'1'); open('/inside', 'wb', 0).write(b'22')")
    output = query('fs: sum(bytes) as n by file where op == "write"',
                   command=["/usr/bin/python3", "-BSc", script, str(outside), f"{tmp_path}/jail"])
    inside, early = output.rows
    assert inside == {"file": "/inside", "n": 2}
    # It is longer where the tests themselves run in a chroot.
    assert early["file"].endswith(str(outside)) and early["n"] == 1


@pytest.mark.everywhere
@pytest.mark.parametrize("way", ["io_uring", "aio"])
def test_requests_that_end_after_their_call_are_counted(way, tmp_path):
    output = query("fs: count() as n, sum(bytes) as moved, count(latency > 0) as timed "
                   f'by op, error, pid where file == "{tmp_path}/data"\n'
                   'fs.open: count() as n by error where path == "missing"\n'
                   'check fs: count(op == "write" && !strcontains(file, "reports")) == 11',
                   command=workload("async_files", way), cwd=tmp_path)
    files, opens = ([flatten(row) for row in result["rows"]] for result in output.results)
    assert {(row["op"], row["error"]): (row["n"], row["moved"]) for row in files} == {
        ("write", None): (10, output.report["written"]),
        ("read", None): (11, output.report["read"]),
        ("sync", None): (1, 0), ("write", "EBADF"): (1, 0)}
    assert output.report == {"written": 40960, "read": 40960}
    assert all(row["timed"] == row["n"] and row["pid"] for row in files)
    assert opens == ([{"error": "ENOENT", "n": 1}] if way == "io_uring" else [])
    assert not output.lost and not output.diagnostics


@pytest.mark.everywhere
def test_a_mapping_and_a_folder_are_synced(tmp_path):
    output = query('fs: count() by file where op == "sync"',
                   command=workload("async_files", "sync"), cwd=tmp_path)
    assert output.column("file", "count()") == {
        f"{tmp_path.resolve()}/data": 1, str(tmp_path.resolve()): 1}
    assert not output.diagnostics


@pytest.mark.parametrize("way, op, words", [
    ("store", "write", "stores to a mapped file"),
    ("protect", "write", "stores to a mapped file"),
    ("load", "read", "loads from a mapped file"),
    pytest.param("skip", "write", "skips its completion", marks=pytest.mark.everywhere),
    pytest.param("overflow", "read", "completion queue was full", marks=pytest.mark.everywhere),
    ("uncollected", "write", "did not collect the result of AIO"),
])
def test_what_cannot_be_seen_is_named_and_passes_no_gate(way, op, words, tmp_path):
    output = query(f'check fs: count() < 1000 where op == "{op}" && file == "{tmp_path}/data"',
                   "-q", command=workload("async_files", way), cwd=tmp_path, status=3)
    assert words in output.stderr


def test_a_mapping_doubts_only_the_checks_that_it_could_fail(tmp_path):
    query('check fs: count(op == "sync") == 0\ncheck fs: count() == 0 where file == "/other"\n'
          "check fs: count() > 0", command=workload("async_files", "store"), cwd=tmp_path)
    output = query("check fs: count() < 1000", command=workload("async_files", "memory"),
                   cwd=tmp_path)
    assert not output.diagnostics


@pytest.mark.everywhere
def test_a_file_that_was_mapped_before_the_trace_is_named(tmp_path):
    with Process(workload("async_files", "stay"), cwd=tmp_path) as target:
        target.wait_until(lambda: "stored" in target.stderr)
        output = query('check fs: count() == 0 where op == "write"', "-p", target.pid, "-d", "10ms",
                       status=3)
    assert "stores to a mapped file" in output.of_type("check")[0]["reason"]

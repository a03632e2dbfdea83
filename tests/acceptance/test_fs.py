"""The fs and fs.open sources, against what the workload's own calls returned."""

import os

import pytest
from harness import query, workload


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

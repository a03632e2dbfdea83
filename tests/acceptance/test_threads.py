"""Throttling, against the scheduler's own account."""

from pathlib import Path

import pytest
from harness import query, workload


def total(rows, **wanted):
    return sum(row["t"] for row in rows if wanted.items() <= row.items())


@pytest.mark.guest
def test_an_ancestors_quota_shows_as_throttling():
    root = Path("/sys/fs/cgroup")
    parent, child = root / "quota", root / "quota/inner"
    (root / "cgroup.subtree_control").write_text("+cpu")
    child.mkdir(parents=True)
    try:
        (parent / "cgroup.subtree_control").write_text("+cpu")
        (parent / "cpu.max").write_text("20000 100000")
        spin = " ".join(map(str, workload("spin", 1, 1000)))
        script = f"{spin}; (echo 0 >{child}/cgroup.procs; exec {spin})"
        output = query("cpu: sum(latency) as t by tid, throttled", command=["sh", "-c", script])
    finally:
        child.rmdir()
        parent.rmdir()
    free, limited = output.reports

    assert total(output.rows, tid=free["tid"], throttled=True) == 0
    waited = total(output.rows, tid=limited["tid"], throttled=True)
    assert waited > 0.7 * limited["waited"] > 0

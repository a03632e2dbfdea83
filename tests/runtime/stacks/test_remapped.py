"""Code that a program has copied onto other pages keeps its names and its unwind rules."""

import pytest

from harness import Process, query, start, workload
from harness.frames import weights

MARKS = "tracepoint:syscalls:sys_enter_lseek: count() by ustack as stack where args.fd == 987"
CALLS = 5


def assert_whole(output):
    [(stack, count)] = weights(output).items()
    assert stack[0] == "_start" and count == CALLS
    assert [frame for frame in stack
            if frame in ("main", "outer", "inner")] == ["main", "outer", "inner"]


@pytest.mark.parametrize("way", ["fixed", "moved"])
@pytest.mark.parametrize("pages", ["all", "middle"])
class TestRemappedCode:
    def test_before_the_run(self, pages, way):
        with Process(workload("remap", pages, way)) as target:
            target.wait_for("ready")
            with start(MARKS, "-p", target.pid) as tracer:
                target.finish(stdin="\n" * CALLS)
                assert_whole(tracer.finish())

    def test_during_the_run(self, pages, way):
        output = query(
            MARKS, command=[
                "sh", "-c", f'yes "" | head -{CALLS} | "$@" >/dev/null', "sh",
                *workload("remap", pages, way)
            ])
        assert_whole(output)

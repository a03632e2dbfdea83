"""Maps keyed by `tid`, whose entries are in two places once there are more threads than slots."""

import pytest

from harness import query, workload
from harness.blocks import maps

THREADS = 4500
PROGRAM = """
tracepoint:syscalls:sys_enter_lseek /pid == cpid && args.fd == 987/ {
  @had[args.whence] = sum(has_key(@value, tid) ? 1 : 0);
  if (args.whence == 1) {
    @value[tid] = args.offset;
  } else {
    @total = sum(@value[tid]);
    @deleted = sum(delete(@value, tid) ? 1 : 0);
    @after = sum(has_key(@value, tid) || @value[tid] || delete(@value, tid) ? 1 : 0);
  }
}
end { @left = len(@value); }
"""


@pytest.mark.everywhere
def test_every_thread_has_its_own_entry_and_those_that_remain_are_printed():
    output = query(PROGRAM, command=workload("many_threads", THREADS))
    finished = [value for value in range(THREADS) if value % 100]
    assert maps(output) == {
        "@value": output.report, "@left": THREADS // 100, "@had": {"1": 0, "2": len(finished)},
        "@total": sum(finished), "@deleted": len(finished), "@after": 0}
    assert 0 in output.report.values()


@pytest.mark.parametrize("ending", ["", "interval:s:100 { clear(@seen); }"])
def test_threads_that_do_not_fit_are_reported(ending):
    output = query("tracepoint:syscalls:sys_enter_lseek /pid == cpid && args.fd == 987 && "
                   "args.whence == 1/ { @seen[tid] = 1; }" + ending,
                   command=workload("many_threads", THREADS))
    assert len(maps(output)["@seen"]) == 4096
    assert f"lost {THREADS - 4096} map updates" in output.stderr
    assert "@seen was full" in output.stderr

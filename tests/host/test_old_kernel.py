"""What only a kernel without the newer features of BPF shows."""
import pytest
from harness import query, run, workload

pytestmark = pytest.mark.guest("5.10")


@pytest.mark.parametrize("program, feature", [
    ("begin { @n = 1; print(@n++); }", "fetching atomics"),
    ("begin { @m[1] = 1; } rawtracepoint:sched_switch { for ($e : @m) { @n = $e.1; } }",
     "bpf_for_each_map_elem"),
    ("begin { @m[1] = 1; for ($e : @m) { print($e); } }", "bpf_for_each_map_elem"),
    ("begin { @m[1] = count(); print(@m[1] + 1); }", "bpf_map_lookup_percpu_elem"),
    ("rawtracepoint:sched_switch { for ($i : 0..2) { @[kstack] = count(); } }", "bpf_loop"),
    ("begin { print(nsecs(tai)); }", "bpf_ktime_get_tai_ns"),
], ids=["atomics", "map in a probe", "map just written", "other CPUs", "stack in a loop", "tai"])
def test_a_refusal_names_the_feature(program, feature):
    output = run("-e", program, status=1)
    assert f"needs {feature}, which this kernel lacks" in output.stderr and not output.stdout


def test_doctor_lists_what_is_missing():
    missing = run("doctor").stdout.split("this kernel lacks\n")[1].split("\n\n")[0]
    assert all(name in missing for name in ("task storage", "fetching atomics", "bpf_loop"))


def test_loops_take_every_turn_or_say_so():
    output = run("-e", """
      begin {
        $total = 0;
        for ($i : 0..300) { for ($j : 0..$i) { $total += $j; } @squares[$i] = $i * $i; }
        print($total);
        while (true) { @turns++; }
        exit();
      }
      end {
        $total = 0;
        for ($entry : @squares) { $total += $entry.1; }
        print($total);
      }""", status=None)
    assert output.stdout.split()[:2] == [str(sum(sum(range(i)) for i in range(300))),
                                         str(sum(i * i for i in range(300)))]
    assert "cut short" in output.stderr and "bpf_loop" in output.stderr


def test_a_new_task_does_not_inherit_a_dead_ones_variables():
    output = run("-e", """
      rawtracepoint:sched_process_exec /comm == "true"/ {
        @runs[self.mark] = count();
        self.mark = 1;
      }""", command=["bash", "-c", "for i in {1..60}; do /bin/true; done"])
    assert output.stdout.split() == ["@runs[0]:", "60"]


def test_windows_lose_no_event():
    output = query('syscall: count() where name == "lseek" every 20ms',
                   command=workload("flood", 20000))
    assert sum(row["count()"] for row in output.rows) == output.report["calls"]

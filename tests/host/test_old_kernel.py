"""What only a kernel without the newer features of BPF shows."""
import pytest
from harness import query, run, workload

pytestmark = pytest.mark.guest("5.10")


@pytest.mark.parametrize("program, feature", [
    ("begin { @n = 1; print(@n++); }", "fetching atomics"),
    ("begin { @m[1] = count(); print(@m[1] + 1); }", "bpf_map_lookup_percpu_elem"),
    ("rawtracepoint:sched_switch { for ($i : 0..2) { @[kstack] = count(); } }", "bpf_loop"),
    ("begin { print(nsecs(tai)); }", "bpf_ktime_get_tai_ns"),
], ids=["atomics", "other CPUs", "stack in a loop", "tai"])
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
                   command=workload("flood", 3000))
    assert sum(row["count()"] for row in output.rows) == output.report["calls"]


@pytest.mark.parametrize("declaration", ["hash(4096)", "lruhash(8192)", "hash(8)"])
def test_a_probe_s_loop_over_a_map_meets_each_entry_once(declaration):
    keys = 8 if declaration == "hash(8)" else 4096
    output = run("-e", f"""
      let @squares = {declaration};
      begin {{ for ($i : 0..{keys}) {{ @squares[$i, "key"] = $i * $i; }} }}
      rawtracepoint:sched_process_exec /pid == cpid/ {{
        $total = 0;
        for ($entry : @squares) {{
          $total += $entry.1;
          @squares[$entry.0] = 0;
          if ($entry.0.0 % 2) {{ delete(@squares, $entry.0); }}
        }}
        printf("%d %d\\n", $total, len(@squares));
      }}
      end {{ clear(@squares); }}""", command=["true"])
    assert output.stdout.split() == [str(sum(i * i for i in range(keys))), str(keys // 2)]
    assert not output.diagnostics


def test_a_block_s_uprobe_leaves_out_the_command_s_children():
    tenant = workload("tenant")[0]
    output = run("-e", f"uprobe:{tenant}:mark {{ @[arg0] = count(); }}",
                 command=["sh", "-c", f"{tenant} 1 5; exec {tenant} 2 3"])
    assert output.stdout.split() == ["@[2]:", "3"]

"""Return probes leave a program as it is, and see every call that returns, however it does."""

import shutil
from pathlib import Path

import pytest
from harness import Process, query, run, spawn, start
from harness.calls import PAUSE_FUNCTION
from harness.output import flatten
from harness.places import IS_ARM64, WORKLOADS
from harness.process import copy_libraries

MILLISECOND = 1_000_000
ROUNDS = 10
EVERY_ROUND = sum(range(ROUNDS))
EVEN_ROUNDS = sum(range(0, ROUNDS, 2))


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    """Copies of the workload and its libraries, so that no probe lands in the system's."""
    folder = tmp_path_factory.mktemp("returns")
    for name in "exits", "librelay.so", "libsleeper.so", "libunlinked.so":
        shutil.copy(WORKLOADS / name, folder)
    (folder / "system").mkdir()
    return {"cwd": folder, "env": copy_libraries(folder / "exits", folder / "system")}


def on_exits(program, mode, own, *flags):
    return query(program, *flags, command=["./exits", mode], **own)


@pytest.mark.parametrize("function, calls", [
    *(pytest.param(function, 1, marks=pytest.mark.everywhere)
      for function in ("by_pointer", "as_callback", "migrates", "counts_down")),
    ("by_tail", 1), ("by_two_tails", 1), ("by_library", 1), ("even", 3), ("in_cold_part", 1),
    ("by_table", 1), ("catches", 1), ("yields", 1), ("holds_data", 1), ("pops", 1),
    ("recurses", 500)])
def test_a_call_is_timed_to_its_true_end(function, calls, own):
    output = on_exits(f"call:./exits:{function}: count(), sum(retval), min(latency), max(latency)",
                      function, own)
    [report] = output.reports
    assert report["sum"] == EVERY_ROUND
    assert (output.row["count()"], output.row["sum(retval)"]) == (calls * ROUNDS,
                                                                  calls * EVERY_ROUND)
    assert MILLISECOND <= output.row["min(latency)"] <= report["shortest"]
    assert output.row["max(latency)"] <= report["longest"]
    assert not output.lost


@pytest.mark.everywhere
@pytest.mark.parametrize("subject", ["call", "uretprobe"])
@pytest.mark.parametrize("function", ["throws", "leaps"])
def test_a_call_that_is_left_is_counted_as_such(subject, function, own):
    output = on_exits(f"{subject}:./exits:{function}: count(), sum(retval)", function, own)
    assert output.reports[0]["sum"] == EVEN_ROUNDS
    assert output.row == {"count()": ROUNDS // 2, "sum(retval)": EVEN_ROUNDS}
    assert output.lost == {"unpaired": ROUNDS // 2}
    assert "exception or longjmp" in output.stderr


@pytest.mark.everywhere
def test_a_call_that_was_left_is_not_taken_for_one_that_is_still_open(own):
    with Process(["./exits", "never_ends", "wait"], **own) as target:
        target.wait_for("ready")
        with start("call:./exits:*e*s: count() by func where unfinished\n"
                   "call:./exits:throws: count() where unfinished", "-p", target.pid,
                   **own) as tracer:
            target.popen.stdin.close()
            target.wait_until(
                lambda: PAUSE_FUNCTION in Path(f"/proc/{target.pid}/wchan").read_text())
            output = tracer.stop()
    assert output.rows == [{"func": "never_ends", "count()": 1}, {"count()": 0}]
    assert output.lost == {"unpaired": 1}


@pytest.mark.parametrize("mode, chain", [
    ("by_two_tails", ["leaf", "by_tail", "by_two_tails"]),
    ("by_pointer", ["leaf", "by_pointer"]),
    ("even", ["leaf", "even", "odd", "even", "odd", "even"])])
def test_tail_calls_end_together_innermost_first(mode, chain, own):
    probes = ", ".join(f"uretprobe:./exits:{function}" for function in set(chain))
    output = on_exits(f"{probes}: trace(func, retval)", mode, own)
    assert output.events == [{"func": function, "retval": result}
                             for result in range(ROUNDS) for function in chain]


def test_a_jump_into_another_library_is_followed_in_a_target_and_refused_without(own):
    program = "call:./librelay.so:relay: count(), sum(retval), min(latency)"
    row = on_exits(program, "by_library", own).row
    assert (row["count()"], row["sum(retval)"]) == (ROUNDS, EVERY_ROUND)
    assert row["min(latency)"] >= MILLISECOND
    [error] = run("--dry-run", "-e", program, status=1, **own).errors
    assert "`relay`" in error.text and "another library" in error.text


@pytest.mark.parametrize("function, reason", [
    ("unreachable_end", "code that useq cannot find"), ("_start", "nothing calls it"),
    ("starts_with_vzeroupper", "run its first instruction wrongly")])
def test_a_function_is_refused_by_name_with_the_reason(function, reason, own):
    [error] = run("--dry-run", "-e", f"call:./exits:{function}: count()", status=1, **own).errors
    assert f"`{function}`" in error.text and reason in error.text


def test_a_wildcard_counts_the_functions_that_it_skips(own):
    output = on_exits("call:./exits:*: count() by func", "catches", own)
    # The fourth is _init, which has no known size, and on arm64 no path that avoids a call.
    assert f"going on without {4 if IS_ARM64 else 3} functions" in output.stderr
    calls = output.column("func", "count()")
    assert [calls[name] for name in ("main", "catches", "throws")] == [1, ROUNDS, ROUNDS // 2]


@pytest.mark.guest
def test_unsafe_overrides_a_refusal_with_the_kernel_s_return_probe(own):
    output = on_exits("call:./exits:unreachable_end: count(), sum(retval), min(latency)",
                      "unreachable_end", own, "--unsafe")
    assert (output.row["count()"], output.row["sum(retval)"]) == (ROUNDS, EVERY_ROUND)
    assert output.row["min(latency)"] >= MILLISECOND


@pytest.mark.parametrize("function, mode, calls", [
    ("dlopen", "loads", ROUNDS), ("dlsym", "loads", ROUNDS), ("swapcontext", "yields", 19)])
def test_a_function_that_reads_or_swaps_its_return_address(function, mode, calls, own):
    output = on_exits(f"call:libc:{function}: count()", mode, own)
    assert output.reports[0]["sum"] == EVERY_ROUND
    assert output.row == {"count()": calls}


def test_setjmp_returns_once_for_each_call(own):
    output = on_exits("call:libc:_setjmp: count(), sum(retval)", "leaps", own)
    assert output.reports[0]["sum"] == EVEN_ROUNDS
    # libc calls it once before main().
    assert output.row == {"count()": ROUNDS + 1, "sum(retval)": 0}


@pytest.mark.everywhere
def test_a_process_under_strict_seccomp(own):
    output = on_exits("call:./exits:fails: count()\nprocess.exit: count() by status", "confined",
                      own)
    assert output.rows == [{"count()": 1}, {"status": 0, "count()": 1}]


def test_a_child_returns_from_the_call_that_forked_it(own):
    output = on_exits("uretprobe:./exits:forks: count(retval == 0) as children, "
                      "count(retval > 0) as parents", "forks", own)
    assert output.row == {"children": ROUNDS, "parents": ROUNDS}
    assert not output.lost


def test_a_return_probe_sees_the_caller_s_registers(own):
    return_address, popped = ('reg("lr")', 0) if IS_ARM64 else ('*(uint64 *)reg("sp")', 8)
    program = f"""uprobe:./exits:by_tail {{ self.sp = reg("sp"); self.to = {return_address}; }}
                  uretprobe:./exits:by_tail {{
                    @[reg("sp") - self.sp, reg("ip") == self.to] = count();
                  }}"""
    output = run("-e", program, command=["./exits", "by_tail"], **own)
    assert f"@[{popped}, true]: {ROUNDS}\n" in output.stdout


@pytest.mark.everywhere
def test_an_entry_that_is_the_top_of_a_loop_counts_once(own):
    output = on_exits("uprobe:./exits:counts_down: count(), sum(arg0)", "counts_down", own)
    assert output.row == {"count()": ROUNDS, "sum(arg0)": 7 * ROUNDS}
    assert not output.lost


@pytest.mark.everywhere
def test_a_return_block_runs_after_the_entry_block_on_one_instruction(own):
    program = ("uretprobe:./exits:only_returns /self.is_in/ { @pairs = count(); self.is_in = 0; }"
               "uprobe:./exits:only_returns { self.is_in = 1; }")
    assert f"@pairs: {ROUNDS}\n" in run("-e", program, command=["./exits", "only_returns"],
                                        **own).stdout


def test_a_library_s_function_that_another_file_replaces(own, tmp_path):
    def build(name, source, *flags):
        spawn(["cc", "-O2", "-fPIC", "-x", "c", "-o", tmp_path / name, "-", "-x", "none", *flags],
              stdin=source)

    build("libwrap.so", "int hook(void) { return 1; } int wrap(void) { return hook(); }", "-shared")
    build("user", "int wrap(void); int hook(void) { return 2; } int main() { return wrap() - 2; }",
          tmp_path / "libwrap.so")
    output = query(f"call:{tmp_path}/libwrap.so:wrap: count() by retval",
                   command=[str(tmp_path / "user")], **own)
    assert output.row == {"retval": 2, "count()": 1}


def test_libc_s_common_functions_are_all_seen_to_return(own, tmp_path):
    calls = {"malloc": "malloc(9)", "calloc": "calloc(9, 99)", "realloc": "realloc(0, 9)",
             "strdup": 'strdup("a")', "getenv": 'getenv("A")', "usleep": "usleep(1)",
             "fopen": 'fopen("/", "r")', "putc": "putc(1, stderr)", "getc": "getc(stdin)",
             "snprintf": 'snprintf(0, 0, "%d", 1)', "fflush": "fflush(stdout)",
             "write": 'write(1, "", 0)', "close": "close(-1)", "free": "free(0)",
             "qsort": "qsort(&lock, 0, 1, 0)", "strtol": 'strtol("1", 0, 10)',
             "pthread_mutex_unlock": "pthread_mutex_unlock(&lock)"}
    source = "".join(f"#include <{name}.h>\n"
                     for name in ("pthread", "stdio", "stdlib", "string", "unistd"))
    body = "".join(f"for (int i = 0; i < 100; i++) {call};\n" for call in calls.values())
    source += f"pthread_mutex_t lock; int main(void) {{ {body} }}"
    spawn(["cc", "-w", "-fno-builtin", "-x", "c", "-o", tmp_path / "common", "-"], stdin=source)
    entries, returns = (", ".join(f"{kind}:libc:{name}" for name in calls)
                        for kind in ("uprobe", "uretprobe"))
    output = query(f"{entries}: count() by func\n{returns}: count() by func",
                   command=[str(tmp_path / "common")], **own)
    entered, returned = ({row["func"]: row["count()"] for row in map(flatten, result["rows"])}
                         for result in output.results)
    assert entered == returned
    assert all(returned[name] >= 100 for name in calls)
    assert not output.lost


PYTHON = """
import json, os, threading
def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)
try: json.loads("{")
except ValueError as error: print(error)
thread = threading.Thread(target=lambda: print(fib(10)))
thread.start(); thread.join()
if os.fork() == 0: print("child"); os._exit(0)
os.wait()
"""
SHELL = """
fib() { if (($1 < 2)); then echo $1; else echo $(($(fib $(($1 - 1))) + $(fib $(($1 - 2))))); fi; }
fib 5; fail() { return 3; }; fail; echo $?; (exit 4); echo $?; (eval 'echo $((1 / 0))') 2>/dev/null
echo $?
"""


@pytest.mark.parametrize("path, arguments", [
    ("/usr/bin/python3", ["-S", "-u", "-c", PYTHON]), ("/bin/bash", ["-c", SHELL])],
    ids=["python", "bash"])
def test_a_real_program_is_unchanged_under_a_wildcard(path, arguments, tmp_path):
    program = shutil.copy(path, tmp_path)
    env = {**copy_libraries(program, tmp_path), "PYTHONHOME": "/usr"}
    traced = run("-e", f"call:{program}:*: count()", "-o", tmp_path / "out.json",
                 command=[program, *arguments], env=env)
    assert traced.stdout == spawn([program, *arguments], env=env).stdout
    assert "exited with status" not in traced.stderr and "ended by a signal" not in traced.stderr
    assert '"count()":0' not in (tmp_path / "out.json").read_text()


def test_so_is_redis(tmp_path):
    # The program takes its role from its name.
    server = shutil.copy("/usr/bin/redis-check-rdb", tmp_path / "redis-server")
    env, socket = copy_libraries(server, tmp_path), tmp_path / "socket"
    commands = ("flushall\n" + "incr hits\n" * 20 + "rpush list c a b\nsort list alpha\n"
                "eval 'return {pcall(error, 7)}' 0\neval 'error(1)' 0\nget hits\n")
    with Process([server, "--port", 0, "--unixsocket", socket, "--save", ""], env=env) as redis:
        redis.wait_until(lambda: "ready to accept" in redis.stdout.lower())
        untraced = spawn(["redis-cli", "-s", socket], stdin=commands).stdout
        with start(f"call:{server}:*: count() by func", "-p", redis.pid, env=env) as tracer:
            assert spawn(["redis-cli", "-s", socket], stdin=commands).stdout == untraced
            calls = tracer.stop().column("func", "count()")
    assert (calls["incrCommand"], calls["sortCommand"]) == (20, 1)


@pytest.mark.parametrize("subject", ["call", "uretprobe"])
def test_a_result_has_the_type_that_dwarf_gives(subject, own):
    output = on_exits(f"{subject}:./exits:fails*, {subject}:./exits:narrow: "
                      "count(retval < 0) as negative, sum(retval) as total by func", "results", own)
    assert {row["func"]: (row["negative"], row["total"]) for row in output.rows} == {
        "fails": (ROUNDS, -ROUNDS), "fails_badly": (ROUNDS, -100000 * ROUNDS),
        "narrow": (ROUNDS, -2 * ROUNDS)}


@pytest.mark.parametrize("subject", ["call", "uretprobe"])
def test_a_result_of_no_known_type_gives_no_silent_zero(subject, own, tmp_path):
    spawn(["strip", "--strip-debug", "-o", "bare", "exits"], **own)

    def negatives(function, value):
        return query(f"{subject}:./bare:{function}: count({value} < 0) as negative",
                     command=["./bare", "results"], **own)

    for output in negatives("fails", "retval"), negatives("fails_badly", "(int32)retval"):
        assert output.row == {"negative": ROUNDS}
        assert not output.lost
    doubtful = negatives("fails_badly", "retval")
    assert doubtful.lost and "(int32)retval" in doubtful.stderr


@pytest.mark.parametrize("function, reason", [("halves", "floating-point"),
                                              ("never_ends", "returns nothing")])
def test_a_result_that_is_in_no_register_passes_no_check(function, reason, own):
    output = query(f"check call:./exits:{function}: count(retval < 0) == 0",
                   command=["./exits", "results"], status=3, **own)
    assert reason in output.stderr


def test_arguments_that_the_compiler_dropped_are_not_taken_from_other_registers(tmp_path):
    source = ("volatile long sink; static __attribute__((noinline)) void work(long unused, long n) "
              "{ sink = n; } int main(int count, char **words) { work(sink, count + 99); }")
    spawn(["clang-19", "-O2", "-g", "-x", "c", "-o", tmp_path / "dropped", "-"], stdin=source)
    output = query("uprobe:./dropped:work: max(arg1) as n\ncall:./dropped:work: max(arg1) as n",
                   command=["./dropped"], cwd=tmp_path)
    assert output.rows == [{"n": 100}, {"n": None}]


@pytest.mark.guest
def test_a_kernel_function_s_result_has_the_type_that_btf_gives():
    output = query("call:do_mkdirat: count(retval < 0) as failed, min(retval) as least\n"
                   "kretprobe:do_mkdirat: min(retval) as least", command=["mkdir", "/tmp"])
    assert output.rows == [{"failed": 1, "least": -17}, {"least": -17}]

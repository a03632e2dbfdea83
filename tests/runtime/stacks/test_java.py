"""Java's frames, against the JVM's own view of its stack."""

import re
import struct

import pytest

from harness import Process, spawn, start
from harness.frames import finish_unwatched, share, trace_running, weights
from harness.places import CHECKOUT
from harness.setups import runtimes

FIRST_MARK = 1_000_000_000
MARKS = ("tracepoint:syscalls:sys_enter_lseek: trace(args.offset as number, stack)"
         f" where args.offset > {FIRST_MARK}")
every_release = pytest.mark.parametrize("release", runtimes.releases("openjdk"))


@pytest.fixture(scope="module")
def java(tmp_path_factory):
    folder = tmp_path_factory.mktemp("classes")
    spawn(["javac", "-d", folder, *(CHECKOUT / "tests/workloads/com/shop").glob("*.java")])
    return lambda release, work, *flags, main="Orders": [
        runtimes.program("java", "openjdk", release), *flags, "-cp", folder, f"com.shop.{main}",
        work]


def java_frames(stack):
    return [frame for frame in stack if re.match(r"(com|java|jdk|sun)\.", frame)]


def without_addresses(frame):
    return re.sub(r"((?<=\$\$Lambda)\$\d+)?/0x\w+", "", frame)


def trace_marks(command):
    """The program waits after its first mark, until useq has learnt the native code above that."""
    with Process(command) as target:
        target.wait_for("ready")
        with start(MARKS, "-p", target.pid) as tracer:
            target.say("\n")
            tracer.wait_for(".mark")
            return finish_unwatched(tracer, target)


# With -Xbatch a method is compiled when it becomes hot, however busy the machine is.
@pytest.mark.parametrize("flag", ["-Xint", "-Xbatch", "-XX:TieredStopAtLevel=1"])
@every_release
def test_interpreted_compiled_and_recompiled_calls(java, release, flag):
    ours, theirs = trace_marks(java(release, "calls", flag))
    stacks = {event["number"] - FIRST_MARK: event["stack"] for event in ours.events}
    assert len(stacks) == len(theirs.reports) == 84
    for report in theirs.reports:
        stack = stacks[report["number"]]
        assert java_frames(stack[:stack.index("com.shop.Orders.mark")]) == [
            without_addresses(frame) for frame in reversed(report["callers"])]
        assert stack[0] != "[truncated]" and "java.io.RandomAccessFile.seek0" in stack
    assert "note:" not in ours.stderr


@pytest.mark.slow
@pytest.mark.parametrize("flag", ["-Xint", "-Xbatch"])
@pytest.mark.parametrize("release", runtimes.releases("openjdk")[1:])
def test_a_virtual_thread_s_stack_is_whole_or_says_that_it_is_not(java, release, flag):
    ours, theirs = trace_marks(java(release, "", flag, main="Virtual"))
    assert len(ours.events) == len(theirs.reports) == 13
    for event, report in zip(ours.events[1:], theirs.reports[1:]):
        stack = event["stack"]
        frames = java_frames(stack[:stack.index("com.shop.Orders.mark")])
        callers = [without_addresses(frame) for frame in reversed(report["callers"])]
        if stack[0] == "[truncated]":
            assert frames and frames == callers[-len(frames):]
        else:
            assert frames[-len(callers):] == callers
            assert "java.lang.VirtualThread.runContinuation" in frames[:-len(callers)]
    # Before and after the first yield.
    assert [event["stack"][0] == "[truncated]" for event in ours.events[1:3]] == [False, True]


def test_two_lines_that_start_at_one_bytecode(tmp_path):
    """javac makes no such table, but other compilers may."""
    (tmp_path / "Lines.java").write_text(f"""public class Lines {{
        static void twice() throws Exception {{
            mark();
            mark();
        }}
        static void mark() throws Exception {{
            new java.io.RandomAccessFile("/dev/zero", "r").seek(
                {FIRST_MARK} + new Throwable().getStackTrace()[1].getLineNumber());
        }}
        public static void main(String[] arguments) throws Exception {{
            System.out.println("ready");
            System.in.read();
            mark();
            System.in.read();
            twice();
        }}
    }}""")
    spawn(["javac", tmp_path / "Lines.java"])
    code = (tmp_path / "Lines.class").read_bytes()
    table, changed = (struct.pack(">6H", 0, 3, 3, 4, last, 5) for last in (6, 3))
    assert code.count(table) == 1
    (tmp_path / "Lines.class").write_bytes(code.replace(table, changed))
    ours, _ = trace_marks(["java", "-cp", tmp_path, "Lines"])
    events = ours.of_type("event")[1:]
    assert len(events) == 2
    for event in events:
        lines = {index: line for index, _, line in event["frames"]["stack"]["lines"]}
        place = event["values"]["stack"].index("Lines.twice")
        assert lines[place] == event["values"]["number"] - FIRST_MARK


@every_release
def test_lines(java, release):
    ours, _ = trace_running(
        """profile:hz:1999: count() by line where stack.leaf == "com.shop.Orders.leaf" """,
        java(release, "busy"))
    source = (CHECKOUT / "tests/workloads/com/shop/Orders.java").read_text().splitlines()
    first = source.index("    static long leaf(long count) {") + 1
    assert {f"Orders.java:{first + 2}"} <= {row["line"] for row in ours.rows} <= {
        f"Orders.java:{first + step}" for step in range(1, 6)}


@every_release
def test_samples_are_whole_and_the_jvm_s_own_threads_have_names(java, release):
    ours, _ = trace_running("profile:hz:1999: count() by ustack as stack",
                            java(release, "busy", "-XX:+UseG1GC", "-Xmn4m"))
    stacks = weights(ours)
    assert share(stacks, [stack for stack in stacks if stack[0] != "[truncated]"]) >= 0.99
    own = {stack: " ".join(frame.split(".")[-1] for frame in stack if "com.shop" in frame)
           for stack in stacks}
    in_work = [stack for stack in stacks if re.search("first|second|third|leaf", own[stack])]
    right = [stack for stack in in_work
             if re.fullmatch(r"main busy first( second( third( leaf)?)?)?", own[stack])]
    assert share(stacks, right) >= 0.99 * share(stacks, in_work) > 0.2
    for thread in "CompileBroker::compiler_thread_loop", "G1":
        assert [stack for stack in stacks if thread in " ".join(stack) and not java_frames(stack)]


@every_release
def test_threads_that_were_blocked_before_the_run(java, release):
    with Process(java(release, "calls")) as target:
        target.wait_for("ready")
        with start("offcpu: max(latency) by stack", "-p", target.pid) as tracer:
            output = tracer.stop()
    stacks = [java_frames(row["stack"]) for row in output.rows]
    assert [stack for stack in stacks if stack[:1] == ["com.shop.Orders.main"]
            and stack[-1] == "java.io.FileInputStream.readBytes"]
    assert [stack for stack in stacks if "java.lang.ref.Reference$ReferenceHandler.run" in stack]


def test_a_native_method_has_its_caller_s_line(java):
    ours, _ = trace_running(MARKS.replace("stack", "line"), java(runtimes.INSTALLED, "calls"))
    assert re.fullmatch(r"RandomAccessFile\.java:\d+", ours.events[40]["line"])

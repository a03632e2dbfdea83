"""JavaScript's frames, against V8's own view of its stack."""

import re
import signal
from collections import namedtuple
from pathlib import Path
from urllib.parse import unquote

import pytest

from harness import Process, spawn, start
from harness.frames import share, trace_running, weights
from harness.places import CHECKOUT, IS_ARM64
from harness.setups import runtimes

FOLDER = CHECKOUT / "tests/workloads/node"
FIRST_MARK = 1_000_000_000
LAST_MARK = FIRST_MARK + 9999
# The ring has room for every stack, even if useq reads none until the end.
MARKS = ("config = { perf_rb_pages = 8192 }\n"
         "tracepoint:syscalls:sys_enter_pread64: trace(args.pos as number, stack)"
         f" where args.pos > {FIRST_MARK}")
# A function is then compiled when it becomes hot, however busy the machine is.
AT_ONCE = ["--no-concurrent-recompilation", "--no-concurrent-osr"]
TIERS = {
    "ignition": ["--max-optimized-bytecode-size=0", "--no-sparkplug", "--no-maglev"],
    "sparkplug": ["--max-optimized-bytecode-size=0", "--always-sparkplug", "--no-maglev"],
    "maglev": ["--no-turbofan", *AT_ONCE],
    "turbofan": ["--no-maglev", *AT_ONCE],
}
OPTIMISING = {"maglev", "turbofan"}
# These builtins show as the native functions that they are.
IN_CXX = {"stringify", "parse"}
# The arm64 guest has Debian's Node, whose libraries are stripped.
UNNAMED = r"(?<!\+)0x" if IS_ARM64 else "0x"
Frame = namedtuple("Frame", "name line is_inlined")
every_release = pytest.mark.parametrize("release", runtimes.releases("nodejs"))


def node(release, work, *flags):
    return [runtimes.program("node", "nodejs", release), *flags, FOLDER / "orders.js", work]


def script_frames(event):
    """Innermost first, as V8 lists them."""
    details = event.get("frames", {}).get("stack", {})
    lines = {index: line for index, _, line in details.get("lines", [])}
    stack = event["values"]["stack"]
    return [Frame(stack[index], lines.get(index), index in details.get("inlined", []))
            for index in reversed(details.get("language", []))]


def short(path):
    return re.sub(rf"^(file://)?({FOLDER}|.*/node_modules)/", "", unquote(path or "native"))


def is_frame_of(frame, site):
    name, path = re.fullmatch(r"(.*) \((.*)\)", frame.name).groups()
    # These have no name in the source: what eval runs, and a method with a computed key.
    is_anonymous = not site[0] or site[0] == "eval" or site[0].startswith("[")
    return path == short(site[1]) and name == ("<anonymous>" if is_anonymous else site[0])


def assert_agree(ours, reports):
    """Gives each of our frames, with V8's."""
    events = {event["values"]["number"] - FIRST_MARK: event for event in ours.of_type("event")}
    assert reports and events.keys() == {report["number"] for report in reports}
    pairs = []
    for report in reports:
        event = events[report["number"]]
        frames = script_frames(event)
        sites = [site for site in report["callers"] if site[1] or site[0] not in IN_CXX]
        assert len(frames) == len(sites)
        pairs += zip(frames, sites)
        assert not re.search(rf"\[truncated]|Builtins_|{UNNAMED}",
                             " ".join(event["values"]["stack"]))
    assert not [pair for pair in pairs if not is_frame_of(*pair)]
    assert "note:" not in ours.stderr
    return pairs


def inlined(pairs):
    return {site[0] for frame, site in pairs if frame.is_inlined}


def trace_calls(command):
    with Process(command) as target:
        target.wait_for("ready")
        with start(MARKS, "-p", target.pid) as tracer:
            target.popen.stdin.write(b"\n")
            target.popen.stdin.flush()
            tracer.wait_for(str(LAST_MARK))
            theirs = target.finish()
            return tracer.finish(), theirs


def is_in_order(stack, *parts):
    return re.search(".*".join(map(re.escape, parts)), " ".join(stack))


@pytest.mark.parametrize("release, tier", [
    (release, tier) for release in runtimes.releases("nodejs") for tier in TIERS
    if tier != "maglev" or release == "24"])  # older ones are built without it
def test_every_kind_of_call_in_each_tier(release, tier):
    ours, theirs = trace_calls(node(release, "calls", *TIERS[tier]))
    pairs = assert_agree(ours, theirs.reports)
    assert not [(site, frame) for frame, site in pairs if site[2] and not frame.line]
    # Maglev records some calls that it inlines in a loop as being at the loop's head.
    assert {(site[0], site[2] - frame.line) for frame, site in pairs if frame.line != site[2]} <= (
        {("loop", 1)} if tier == "maglev" else set())
    assert "price" in inlined(pairs) if tier in OPTIMISING else not inlined(pairs)
    for parts in [("throughNative", "ContextifyScript::EvalMachine", "<anonymous> (lib/two.js)"),
                  ("throughNative", "JsonStringif", "toJSON"),
                  ("calls", "sort (native)", "compare"), ("Worker::Run", "worker (", "price")]:
        assert any(is_in_order(event["stack"], *parts) for event in ours.events), parts


@pytest.mark.everywhere
@every_release
def test_a_target_that_has_gone_before_useq_reads_anything(release):
    with Process(node(release, "last", *AT_ONCE)) as target:
        target.wait_for("ready")
        with start(MARKS, "-p", target.pid) as tracer:
            tracer.popen.send_signal(signal.SIGSTOP)
            theirs = target.finish(stdin="\n")
            assert "price" in inlined(assert_agree(tracer.stop(signal.SIGCONT), theirs.reports))


@every_release
def test_samples_are_whole_while_the_collector_moves_code_and_closures(release):
    ours, _ = trace_running("profile:hz:1999: count() by ustack as stack", node(
        release, "busy", "--expose-gc", "--compact-on-every-full-gc", "--max-semi-space-size=1"))
    stacks = weights(ours)
    whole = [stack for stack in stacks if not {"[truncated]", "[unknown]"} & set(stack)]
    assert share(stacks, whole) >= 0.99
    own = {stack: " ".join(frame.split()[0] for frame in stack if frame.endswith("(orders.js)"))
           for stack in stacks}
    in_work = [stack for stack in stacks if re.search("middle|inner|leaf", own[stack])]
    shape = "(( middle inner){0,2} middle( inner)?|( middle inner){3} leaf( item)?)"
    right = [stack for stack in in_work
             if re.fullmatch(f"<anonymous> start busy{shape}", own[stack])]
    assert share(stacks, right) >= 0.99 * share(stacks, in_work) > 0.1
    for parts in [("busy (", "leaf (", "Scavenge"), ("busy (", "MarkCompact"),
                  ("pack (", "zlibBufferSync (node:zlib)", " deflate")]:
        assert any(is_in_order(stack, *parts) for stack in stacks), parts


@every_release
def test_threads_that_were_blocked_before_the_run(release):
    with Process(node(release, "blocked", *AT_ONCE)) as target:
        target.wait_for("ready")
        threads = Path(f"/proc/{target.pid}/task")
        target.wait_until(lambda: all(") S " in (task / "stat").read_text()
                                      for task in threads.iterdir()))
        with start("offcpu: max(latency) by stack", "-p", target.pid) as tracer:
            stacks = [row["stack"] for row in tracer.stop().rows]
    for parts in [("start (orders.js)", "readSync (node:fs)", "uv_fs_read"),
                  ("Worker::Run", "order (", *["recurse ("] * 3, "total (", "price (",
                   "waitForEver (", "FutexEmulation")]:
        assert any(is_in_order(stack, *parts) for stack in stacks), parts


def test_an_unknown_release_gives_native_frames_and_one_note(tmp_path):
    known, *arguments = node(runtimes.INSTALLED, "last")
    if "libnode" in spawn(["ldd", known]).stdout:
        pytest.skip("V8 is in a library, which would not load after this change")
    future = tmp_path / "node"
    # It would not start with another number.
    future.write_bytes(known.read_bytes().replace(b"Version6major_E", b"Version6mayor_E"))
    future.chmod(0o755)
    ours, _ = trace_running(MARKS, [future, *arguments])
    assert ours.events and all("Builtins_JSEntry" in event["stack"] for event in ours.events)
    assert not any(map(script_frames, ours.of_type("event")))
    assert ours.stderr.count(f"JavaScript frames are not shown for {future}") == 1

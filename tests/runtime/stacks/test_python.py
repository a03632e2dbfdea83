"""Python's frames, against the interpreter's own view of its stack."""

import re
import shutil
import time
from pathlib import Path

import pytest

from harness import Process, query, runtimes, start
from harness.frames import share, trace_running, weights
from harness.places import CHECKOUT

FOLDER = CHECKOUT / "tests/workloads/python"
MARKS = "tracepoint:syscalls:sys_enter_lseek: trace(args.offset as number, stack) where args.fd == 987"
every_release = pytest.mark.parametrize("release", runtimes.releases("python"))


def python(release, *arguments):
    return [runtimes.program("python3", "python", release), "-B", FOLDER / "app.py", *arguments]


def python_frames(stack):
    return [frame for frame in stack if re.fullmatch(r"\S+ \(.*\)", frame)]


def frame_of(name, path, _line):
    short = re.sub(rf"^({FOLDER}|.*/lib/python3\.\d+)/", "", path)
    return f"{name} ({short})"


def assert_agree(ours, reports):
    stacks = {event["number"]: event["stack"] for event in ours.events}
    assert len(reports) == 90 and stacks.keys() == {report["number"] for report in reports}
    for report in reports:
        stack = stacks[report["number"]]
        assert python_frames(stack) == [*(frame_of(*caller) for caller in report["callers"]),
                                        "mark (shop/orders.py)"]
        assert stack[0] != "[truncated]" and not [frame for frame in stack if "EvalFrame" in frame]
    return stacks


@pytest.mark.everywhere
@every_release
def test_every_kind_of_call(release):
    ours, theirs = trace_running(MARKS, python(release, "calls"))
    stacks = assert_agree(ours, theirs.reports)
    between = stacks[7][stacks[7].index("through_c (shop/orders.py)") + 1:]
    assert between.index("ffi_call") < [frame[:5] for frame in between].index("qsort") < next(
        place for place, frame in enumerate(between) if "compare" in frame)
    assert "note:" not in ours.stderr


def test_a_command_from_its_start_under_any_name(tmp_path):
    server = shutil.copy(python(runtimes.INSTALLED)[0], tmp_path / "server")
    # The pause is for useq, which hears of the program only once it has begun.
    output = query(MARKS, command=["sh", "-c", f"(sleep 0.5; echo) | {server} -B {FOLDER}/app.py calls"],
                   env={"PYTHONHOME": "/usr"})
    assert_agree(output, output.reports)


@every_release
def test_samples_are_whole_and_pass_into_c(release):
    ours, _ = trace_running("profile:hz:1999: count() by ustack as stack", python(release, "busy"))
    stacks = weights(ours)
    shapes = [r"(add_up (add_up\.<locals>\.)?(<genexpr> )?)?", r"(busy\.<locals>\.)?<lambda> (pack )?"]
    shape = re.compile(rf"<module> (busy ({'|'.join(shapes)}))?")
    assert share(stacks, [stack for stack in stacks if stack[0] != "[truncated]" and shape.fullmatch(
        "".join(frame.removesuffix("(app.py)") for frame in python_frames(stack)))]) >= 0.99
    in_zlib = [stack for stack in stacks if "deflate" in stack]
    assert in_zlib and all(stack.index("pack (app.py)") < stack.index("deflate") for stack in in_zlib)


@every_release
def test_threads_that_were_blocked_before_the_run(release):
    with Process(python(release, "blocked")) as target:
        target.wait_for("ready")
        threads = Path(f"/proc/{target.pid}/task")
        # The second thread may yet wait for the interpreter's lock.
        time.sleep(0.05)
        target.wait_until(lambda: all(") S " in (task / "stat").read_text() for task in threads.iterdir()))
        with start("offcpu: max(latency) by stack", "-p", target.pid) as tracer:
            output = tracer.stop()
    assert {"<module> (app.py)", "wait_for_ever (app.py)"} == {
        python_frames(row["stack"])[-1] for row in output.rows}


def test_an_unknown_release_gives_native_frames_and_one_note(tmp_path):
    version = re.compile(rb"\xf0..\x03\0\0\0\0", re.S)
    program = python(runtimes.INSTALLED)[0]
    with Process(["readelf", "-sWl", program]) as reader:
        listing = reader.finish().stdout
    address = int(re.search(r"(\w+) +8 OBJECT.* Py_Version", listing)[1], 16)
    offset = next(address - int(start, 16) + int(place, 16) for place, start, size in re.findall(
        r"LOAD +(\w+) (\w+) \w+ (\w+)", listing) if 0 <= address - int(start, 16) < int(size, 16))
    code = bytearray(program.read_bytes())
    assert version.match(code, offset)
    code[offset + 2] = 99
    future = tmp_path / "python3.99"
    future.write_bytes(code)
    future.chmod(0o755)
    ours, _ = trace_running(MARKS, ["env", "PYTHONHOME=/usr", future, "-B", FOLDER / "app.py", "calls"])
    assert all("_PyEval_EvalFrameDefault" in event["stack"] and not python_frames(event["stack"])
               for event in ours.events) and ours.events
    assert ours.stderr.count(f"Python frames are not shown for {future}") == 1

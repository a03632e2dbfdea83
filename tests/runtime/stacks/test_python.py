"""Python's frames, against the interpreter's own view of its stack."""

import re
import shutil
import time
from pathlib import Path

import pytest

from harness import Process, run, start
from harness.frames import finish_unwatched, share, trace_running, weights
from harness.places import CHECKOUT, IS_ARM64
from harness.process import wait_for_catching_up
from harness.setups import runtimes
from why.faults import Stage

FOLDER = CHECKOUT / "tests/workloads/python"
MARKS = ("tracepoint:syscalls:sys_enter_lseek: trace(args.offset as number, stack)"
         " where args.fd == 987")
every_release = pytest.mark.parametrize("release", runtimes.releases("python"))


def python(release, *arguments):
    return [runtimes.program("python3", "python", release), "-B", FOLDER / "app.py", *arguments]


def python_frames(stack):
    return [frame for frame in stack if re.fullmatch(r"\S+ \(.*\)", frame)]


def frame_of(name, path, _line):
    short = re.sub(rf"^({FOLDER}|.*/lib/python3\.\d+t?)/", "", path)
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
    with Process(python(release, "calls")) as target:
        target.wait_for("ready")
        with start(MARKS, "-p", target.pid) as tracer:
            ours, theirs = finish_unwatched(tracer, target)
    stacks = assert_agree(ours, theirs.reports)
    between = stacks[7][stacks[7].index("through_c (shop/orders.py)") + 1:]
    # On arm64 ffi_call only jumps to a function that has no symbol.
    in_ffi = ([frame[:6] for frame in between].index("libffi") if IS_ARM64
              else between.index("ffi_call"))
    assert in_ffi < [frame[:5] for frame in between].index("qsort") < next(
        place for place, frame in enumerate(between) if "compare" in frame)
    assert "note:" not in ours.stderr


def test_a_command_from_its_start_under_any_name(tmp_path):
    server = shutil.copy(python(runtimes.INSTALLED)[0], tmp_path / "server")
    # Behind `env`, useq hears of the program only once it has begun.
    with start(MARKS, "-c", f"env {server} -B {FOLDER}/app.py calls",
               env={"PYTHONHOME": "/usr"}) as tracer:
        tracer.wait_until(lambda: "ready" in tracer.stderr)
        wait_for_catching_up(tracer)
        output = tracer.finish(stdin="\n")
    assert_agree(output, output.reports)


@every_release
def test_lines(release):
    """On arm64 a thread is started with clone too."""
    ours, theirs = trace_running(
        """tracepoint:syscalls:sys_enter_openat: trace(line) where in_stack("mark")
        tracepoint:syscalls:sys_enter_clone: trace(line) where !(args.clone_flags & CLONE_VM)""",
        python(release, "calls"))
    expected = [(FOLDER / file, file, text)
                for file, text in [("shop/orders.py", "with open("), ("app.py", "os.fork()")]]
    assert {event["line"] for event in ours.events} == {
        f"{file}:{number}" for path, file, text in expected
        for number, line in enumerate(path.read_text().splitlines(), 1) if text in line}
    assert len(ours.events) == len(theirs.reports) + 1


@every_release
def test_samples_are_whole_and_pass_into_c(release):
    ours, _ = trace_running("profile:hz:1999: count() by ustack as stack", python(release, "busy"))
    stacks = weights(ours)
    shapes = [
        r"(add_up (add_up\.<locals>\.)?(<genexpr> )?)?", r"(busy\.<locals>\.)?<lambda> (pack )?"
    ]
    shape = re.compile(rf"<module> (busy ({'|'.join(shapes)}))?")
    assert share(stacks, [
        stack for stack in stacks if stack[0] != "[truncated]" and shape.fullmatch("".join(
            frame.removesuffix("(app.py)") for frame in python_frames(stack)))
    ]) >= 0.99
    in_zlib = [stack for stack in stacks if "deflate" in stack]
    assert in_zlib and all(
        stack.index("pack (app.py)") < stack.index("deflate") for stack in in_zlib)


@every_release
def test_threads_that_were_blocked_before_the_run(release):
    with Process(python(release, "blocked")) as target:
        target.wait_for("ready")
        threads = Path(f"/proc/{target.pid}/task")
        # The second thread may yet wait for the interpreter's lock.
        time.sleep(0.05)
        target.wait_until(
            lambda: all(") S " in (task / "stat").read_text() for task in threads.iterdir()))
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
    ours, _ = trace_running(MARKS,
                            ["env", "PYTHONHOME=/usr", future, "-B", FOLDER / "app.py", "calls"])
    assert all("_PyEval_EvalFrameDefault" in event["stack"] and not python_frames(event["stack"])
               for event in ours.events) and ours.events
    assert ours.stderr.count(f"Python frames are not shown for {future}") == 1


@pytest.mark.guest
def test_a_target_in_a_container(tmp_path):
    """Its program and its packages are at paths that only it has."""
    program = python(runtimes.INSTALLED)[0]
    script = f"""mount -t tmpfs none {tmp_path}; cd {tmp_path}
                 cp -r {FOLDER}/* .; cp {program} server
                 PYTHONHOME=/usr exec ./server -B app.py calls"""
    ours, theirs = trace_running(
        MARKS, ["unshare", "--mount", "--pid", "--fork", "--mount-proc", "sh", "-ec", script])
    for report in theirs.reports:
        for caller in report["callers"]:
            caller[1] = caller[1].replace(str(tmp_path), str(FOLDER))
    assert_agree(ours, theirs.reports)


@pytest.mark.guest("6.12")
def test_why_names_the_function():
    with Stage() as stage:
        target = stage.start(*python(runtimes.INSTALLED, "spin"), cpu_max="30000 100000").process
        target.wait_for("ready")
        target.say("\n")
        finding = run("why", "-p", target.pid, "-d", "30s", "-f", "json").of_type("finding")[0]
    assert "spin (app.py)" in finding["stack"] and finding["stack"][-1].startswith("add_up")


def test_saved_runs_pictures_and_diff_name_the_function(tmp_path):
    saved = {work: tmp_path / f"{work}.json" for work in ("calls", "busy")}
    for work, path in saved.items():
        trace_running("profile:hz:999: count() by stack", python(runtimes.INSTALLED, work),
                      "--save", path)
    for form in "text", "folded", "svg", "html":
        assert "pack (app.py)" in run("report", saved["busy"], "-f", form).stdout
    assert "pack (app.py)" in run("diff", *saved.values(), "-f", "svg", status=None).stdout

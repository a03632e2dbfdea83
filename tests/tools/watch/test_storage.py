"""Roll-ups, limits, and what the folder survives."""

import os
import random
import select
import signal
import stat
import subprocess
import time
from pathlib import Path

import pytest
from harness import run
from harness.inputs.recordings import (DAY, HOUR, LATENCY, PROFILE, UNTRACED, MadeUp, latencies,
                                       look, processes, profile, rows_of, second_of, sweep,
                                       watching, windows)
from harness.process import TIMEOUT_SECONDS
from harness.setups import devices


def kinds_in(folder, session=1):
    return sorted(path.name.split(".")[1] for path in folder.glob(f"*s-{session}.*.zst"))


@pytest.mark.parametrize("age, left", [
    (DAY, ["hours", "minutes", "minutes", "seconds", "seconds"]),
    (5 * DAY, ["hours", "minutes", "minutes"]), (20 * DAY, ["hours"])], ids=["1d", "5d", "20d"])
def test_roll_ups_keep_totals_and_percentiles(tmp_path, age, left):
    start = int(time.time() - age) // HOUR * HOUR
    chance, values, spent = random.Random(1), [], []

    def a_second(second):
        # Each minute has its own latencies, so no mean of percentiles is right.
        new = [int(chance.expovariate(1) * 10**(4 + second // 60 % 4)) + 1 for _ in range(10)]
        values.extend(new)
        spent.append(chance.randrange(10**6))
        return [sweep(second, second % 2, "saturated" if second % 10 == 0 else "ok"),
                latencies(second, new), profile(second, "db", {("main", f"f{second % 3}"): 1}),
                processes(second, {("db", 9): 10**8, ("job", second - start + 10): spent[-1]})]

    made = MadeUp(tmp_path)
    made.segment(start, start + 120, a_second)
    made.segment(start + 180, start + 300, a_second)
    with watching(tmp_path, "--keep", "30d", under=UNTRACED) as recorder:
        recorder.wait_until(lambda: "hours" in kinds_in(tmp_path))
        recorder.stop()
    # Files expire when the next one is begun.
    with watching(tmp_path, "--keep", "30d", under=UNTRACED) as recorder:
        recorder.stop()
    assert kinds_in(tmp_path) == left

    output = look("report", tmp_path, start, "--for", "10h")
    [report] = output.of_type("use")
    cpu = report["rows"][0]
    assert (report["seconds"], cpu["verdict"]) == (240, "saturated")
    assert (cpu["utilization"], cpu["readings"]["troubled"]) == pytest.approx((0.5, 0.1))
    [disk] = [row["hist(latency)"] for row in rows_of(output, LATENCY)]
    values.sort()
    assert (disk["count"], disk["sum"], disk["max"]) == (2400, sum(values), values[-1])
    assert (disk["p50"], disk["p99"]) == pytest.approx((values[1199], values[2375]), rel=0.02)
    used = rows_of(output, "processes")
    assert sum(row["time"] for row in used) == 240 * 10**8 + sum(spent)
    assert (used[0]["comm"], used[0]["cpu"]) == ("db", pytest.approx(0.1))
    assert [row["count()"] for row in rows_of(output, PROFILE)] == [80, 80, 80]
    assert "nothing was recorded for 1m" in str(output.sheet("watch-span")["remarks"])
    remarks = look("report", tmp_path, start + 5, "--for", "5s").sheet("watch-span")["remarks"]
    assert ("only longer windows are kept" in str(remarks)) == ("seconds" not in left)


def test_keep_deletes_old_files_and_only_its_own(tmp_path):
    now = int(time.time()) // 600 * 600
    made = MadeUp(tmp_path)
    old, recent = (made.segment(start, start + 5, lambda second: [sweep(second, 0.1)])
                   for start in (now - 5 * HOUR, now - HOUR))
    made.incident(now - 5 * HOUR, now - 5 * HOUR + 5, "cpu is saturated")
    others = [tmp_path / name for name in ("notes.txt", f"{old.name}.bak", f"my-{old.name}",
                                           old.name.replace("-1.", "-01."))]
    for path in others:
        path.write_text("mine")
    link = tmp_path / old.name.replace("5s", "6s")
    link.symlink_to(others[0])
    with watching(tmp_path, "--keep", "3h", under=UNTRACED) as recorder:
        recorder.stop()
    assert not old.exists() and "incident" not in kinds_in(tmp_path) and recent.exists()
    assert [path.read_text() for path in [*others, link]] == ["mine"] * 5


def test_max_size_holds_and_the_oldest_data_goes_first(tmp_path):
    now = int(time.time()) // 600 * 600
    made, chance = MadeUp(tmp_path), random.Random(1)
    paths = [made.segment(start, start + 1, lambda second: [
        {**sweep(second, 0.1), "padding": chance.randbytes(100_000).hex()}])
        for start in range(now - 20 * 600, now, 600)]
    with watching(tmp_path, "--max-size", "1MiB", under=UNTRACED) as recorder:
        recorder.wait_until(lambda: windows_of(tmp_path, 2))
        recorder.stop()
    assert 400_000 < sum(path.stat().st_size for path in tmp_path.iterdir()) <= 1 << 20
    exists = [path.exists() for path in paths]
    assert exists == sorted(exists) and exists[-1] and not exists[0]


def windows_of(folder, session):
    return any(path.stat().st_size for path in folder.glob(f"*s-{session}.seconds.json.zst"))


def test_files_are_private_and_a_second_recorder_is_refused(tmp_path):
    folder = tmp_path / "new"
    with watching(folder, under=UNTRACED, umask=0) as recorder:
        refusal = run("watch", folder, "--without", "profile,why", "-d", "1s", status=1).stderr
        recorder.stop()
    assert "another `useq watch` is already recording" in refusal
    assert {stat.S_IMODE(path.stat().st_mode) for path in [folder, *folder.iterdir()]} == {
        0o700, 0o600}
    folder.chmod(0o2750)
    with watching(folder, under=UNTRACED, umask=0o022) as recorder:
        recorder.stop()
    assert {stat.S_IMODE(path.stat().st_mode) for path in folder.glob("*s-2.*.zst")} == {0o640}


def test_what_was_written_survives_a_kill_and_no_child_does(tmp_path):
    with watching(tmp_path) as recorder:
        recorder.wait_until(lambda: len(windows(tmp_path)) >= 2)
        seen = windows(tmp_path)
        children = Path(f"/proc/{recorder.pid}/task/{recorder.pid}/children").read_text().split()
        tracer = os.pidfd_open(int(children[0]))
        os.kill(recorder.pid, signal.SIGKILL)
        recorder.popen.wait()
    assert select.select([tracer], [], [], TIMEOUT_SECONDS)[0]
    os.close(tracer)
    with watching(tmp_path, under=UNTRACED) as recorder:
        recorder.stop()
    output = run("report", tmp_path, "-f", "json")
    [stop] = [row for row in output.sheet("watch-breaks")["rows"] if row["kind"] == "stopped"]
    assert second_of(stop["from"]) >= seen[-1]["end"] // 1000 and not output.stderr


@pytest.mark.slow
def test_a_recorder_that_stands_still_says_so(tmp_path):
    with watching(tmp_path, under=UNTRACED) as recorder:
        recorder.wait_until(lambda: windows(tmp_path))
        recorder.popen.send_signal(signal.SIGSTOP)
        recorder.wait_until(lambda: ") T " in Path(f"/proc/{recorder.pid}/stat").read_text())
        time.sleep(5.1)
        recorder.popen.send_signal(signal.SIGCONT)
        recorder.stop()
    breaks = run("report", tmp_path, "-f", "json").sheet("watch-breaks")["rows"]
    assert {row["kind"] for row in breaks} == {"held up"}


def assert_unbroken(folder):
    found = windows(folder)
    assert all(one["end"] == next_one["start"] for one, next_one in zip(found, found[1:]))


@pytest.mark.guest("6.1")
def test_a_full_disk_is_reported_and_loses_nothing(tmp_path):
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1M", "small", tmp_path], check=True)
    try:
        folder, filler = tmp_path / "recording", tmp_path / "filler"
        metrics = tmp_path.parent / "full.prom"
        with watching(folder, "-o", metrics, under=UNTRACED) as recorder:
            subprocess.run(["cp", "/dev/zero", filler], capture_output=True)
            recorder.wait_until(lambda: "No space left on device" in recorder.stderr)
            # Sampling goes on, as the metrics show.
            full_at = time.time()
            recorder.wait_until(lambda: metrics.exists() and metrics.stat().st_mtime > full_at)
            filler.unlink()
            recorder.wait_until(lambda: "again; windows lost so far: 0" in recorder.stderr)
            recorder.stop()
        assert_unbroken(folder)
        assert windows(folder)[-1]["end"] > 1000 * full_at
    finally:
        subprocess.run(["umount", tmp_path], check=True)


@pytest.mark.guest("6.1", slow=True)
def test_a_disk_that_stalls_does_not_stop_the_sampling_and_has_what_was_synced(tmp_path):
    """A copy of the stalled disk is what a power cut would have left."""
    image = tmp_path.parent / "after-the-cut"
    with devices.null_disk(memory_backed=1, size=32) as under, \
            devices.mapped("linear", f"{under.path} 0") as disk:
        name = Path("/sys/block", disk.name, "dm/name").read_text().strip()
        subprocess.run(["mkfs.ext4", "-q", disk.path], check=True)
        subprocess.run(["mount", disk.path, tmp_path], check=True)
        try:
            with watching(tmp_path, under=UNTRACED) as recorder:
                recorder.wait_until(lambda: len(windows(tmp_path)) > 6)
                written = windows(tmp_path)[-1]["end"]
                subprocess.run(["dmsetup", "suspend", "--noudevsync", "--nolockfs", name],
                               check=True)
                try:
                    recorder.wait_until(lambda: "has stalled" in recorder.stderr)
                    end = time.time()
                    subprocess.run(["dd", f"if={under.path}", f"of={image}", "bs=1M",
                                    "iflag=direct"], check=True)
                finally:
                    subprocess.run(["dmsetup", "resume", "--noudevsync", name], check=True)
                recorder.stop()
            assert_unbroken(tmp_path)
            assert sum(end - 9 <= each["end"] / 1000 <= end for each in windows(tmp_path)) >= 2
        finally:
            subprocess.run(["umount", tmp_path], check=True)
    devices.load_module("loop")
    subprocess.run(["mount", "-o", "loop", image, tmp_path], check=True)
    try:
        [kept] = run("report", tmp_path, "-f", "json").sheet("watch-recording")["rows"]
        assert second_of(kept["until"]) >= written // 1000 - 6
    finally:
        subprocess.run(["umount", tmp_path], check=True)


@pytest.mark.guest("6.1")
def test_a_clock_that_is_set_begins_a_session_and_deletes_nothing(tmp_path):
    def step(seconds):
        time.clock_settime(time.CLOCK_REALTIME, time.time() + seconds)

    with watching(tmp_path, under=UNTRACED) as recorder:
        recorder.wait_until(lambda: windows_of(tmp_path, 1))
        step(30 * DAY)
        try:
            recorder.wait_until(lambda: windows_of(tmp_path, 2))
        finally:
            step(-30 * DAY)
        recorder.wait_until(lambda: "set back" in recorder.stderr)
        recorder.stop()
    breaks = run("report", tmp_path, "-f", "json").sheet("watch-breaks")["rows"]
    assert [row["what"].partition(" by ")[0] for row in breaks if row["kind"] == "clock step"] == [
        "the clock was set forward", "the clock was set back"]
    assert windows_of(tmp_path, 1)

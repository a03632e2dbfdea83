"""Faults that pass through pipes, file locks and children."""

import os
import shlex
from pathlib import Path

from harness.process import Process
from why.cases.model import Blame, Case, Scene
from why.cases.stage import Stage
from why.cases.truths import family, level, lines, rate


def member(pipeline: Process, comm: str) -> int:
    def matches() -> list[int]:
        return [pid for pid in family(pipeline.pid)
                if Path(f"/proc/{pid}/comm").read_text() == f"{comm}\n"]
    pipeline.wait_until(matches)
    return matches()[0]


def written_mib(pid: int) -> float:
    return int(Path(f"/proc/{pid}/io").read_text().split()[3]) / (1 << 20)


@Case
def slow_end_of_pipeline(stage: Stage) -> Scene:
    """An export goes through two filters to an uploader that pauses after each block."""
    uploader = shlex.join(stage.job_command("upload_rows"))
    pipeline = stage.shell(f"seq 1000000000 | sed s/$/,sold/ | tr , ';' | {uploader}")
    pipeline.wait_for("uploaded")
    source = member(pipeline, "seq")
    return Scene([source], [Blame("back-pressure", member(pipeline, "python3"))],
                 [rate("MiB", lambda: written_mib(source), 0.01, 0.5)], ["upload_rows"])


@Case
def slow_compressor(stage: Stage) -> Scene:
    """A dump goes no faster than the xz that it is piped to."""
    pipeline = stage.shell("seq 100000000000 | cat | xz -6 -T1 >/dev/null")
    source = member(pipeline, "seq")
    return Scene([source], [Blame("back-pressure hot-thread", member(pipeline, "xz"))],
                 [rate("MiB", lambda: written_mib(source), 0.01, 20)], ["xz", "lzma"])


@Case
def slow_log_shipper(stage: Stage) -> Scene:
    """Requests log to a pipe whose reader takes less than they write."""
    os.mkfifo(stage.folder / "events.fifo")
    shipper = stage.job("ship_logs", "events.fifo", 40_000)
    front = stage.nginx(stage.gunicorn())
    load = stage.load(front, "track", connections=6, warm=80)
    return Scene([front], [Blame("back-pressure", shipper)], [load.latency(90, least=100)],
                 ["track", "ship_logs"])


@Case
def backup_holds_file_lock(stage: Stage) -> Scene:
    """A backup job takes the carts' file lock for 400 ms every two seconds."""
    front = stage.nginx(stage.gunicorn())
    backup = stage.job("back_up", "carts.lock", 0.4, 1.6)
    return Scene([front], [Blame("lock-contention", backup)],
                 stage.load(front, "home", "save_cart").tail(100, least=10),
                 ["carts.lock", "save_cart", "back_up"])


@Case
def shell_per_request(stage: Stage) -> Scene:
    """Each request runs a shell script that starts sixty short processes."""
    site = stage.gunicorn()
    front = stage.nginx(site)
    return Scene([front], [Blame("process-churn", site)],
                 stage.load(front, "thumbnail", rate=7).slow(15), ["thumbnail", "md5sum"])


@Case
def file_lock_deadlock(stage: Stage) -> Scene:
    """Before the run, two jobs each locked one account's file, and now wait for the other's."""
    jobs = [stage.job("move_funds", *files) for files in (("savings", "loans"),
                                                          ("loans", "savings"))]
    for job in jobs:
        job.wait_for("locked")
    for job in jobs:
        job.say("\n")
    moved = level("transfers", lambda: sum(lines(job) - 1 for job in jobs), most=0)
    return Scene(jobs[:1], [Blame("deadlock", *jobs)], [moved], ["move_funds", "savings", "loans"])

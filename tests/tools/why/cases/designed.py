"""Faults that the rules were designed for, by their author. They do not test how far those go."""

import os
import signal

from harness.process import Process
from harness.setups.servers import Server
from why.cases.model import Blame, Case, Scene
from why.cases.stage import Stage, one_in, worker
from why.cases.truths import cpu_seconds, level, lines, rate, stat_of


def job(stage: Stage, name: str, **settings: object) -> Process:
    process = stage.job(name, module="queue_site", **settings)
    process.wait_for("\n")
    return process


def site(stage: Stage, flags: str = "--threads 12", **settings: object) -> Server:
    return stage.gunicorn("queue_site", flags, (), **settings)


def stuck(process: Process, cause: str, *words: str) -> Scene:
    return Scene([process], [Blame(cause, process)],
                 [rate("CPU seconds", lambda: cpu_seconds(process.pid), most=0.01)], words)


def spinning(process: Process, cause: str, *words: str) -> Scene:
    return Scene([process], [Blame(cause, process)],
                 [rate("CPU seconds", lambda: cpu_seconds(process.pid), least=0.005)], words)


@Case
def python_pool(stage: Stage) -> Scene:
    """Twelve threads share two permits to query the database, for 40 ms each."""
    shop = site(stage, database=stage.postgres())
    front = stage.nginx(shop)
    return Scene([front], [Blame("pool-exhausted", shop)],
                 stage.load(front, "pooled", rate=80, connections=10).slow(100), ["pooled"])


@Case
def proxy_rate_limit(stage: Stage) -> Scene:
    """nginx passes on eight requests a second, and holds the rest for two seconds each."""
    front = stage.nginx(site(stage), "limit_req_zone $server_port zone=all:1m rate=8r/s; "
                                     "limit_req zone=all burst=100;")
    return Scene([front], [Blame("dependency-wait", front)],
                 stage.load(front, "ping", rate=30, warm=24).slow(1400), ["ping"])


@Case
def java_pool(stage: Stage) -> Scene:
    """Twelve threads share two permits, and keep each for 30 ms."""
    accounts = stage.java("Accounts")
    return Scene([accounts], [Blame("pool-exhausted", accounts)],
                 stage.load(accounts, "balance", rate=100, connections=10).slow(80), ["balance"])


@Case
def python_lock_in_background(stage: Stage) -> Scene:
    """A thread that serves no requests keeps a lock for 250 ms now and then."""
    shop = site(stage, background="refresh_prices")
    front = stage.nginx(shop)
    return Scene([front], [Blame("lock-contention", shop)], stage.load(front, "price").tail(100),
                 ["refresh_prices"])


@Case
def interpreter_lock(stage: Stage) -> Scene:
    """A thread computes without end, so each step of a request waits for the interpreter's lock."""
    shop = site(stage, background="resize_images")
    front = stage.nginx(shop)
    return Scene([front], [Blame("interpreter-lock", shop)],
                 stage.load(front, "ping", rate=15).slow(10), ["resize_images"])


@Case
def python_deadlock(stage: Stage) -> Scene:
    """Two threads took two locks in opposite orders before the run."""
    return stuck(job(stage, "cross_locks"), "deadlock", "transfer")


@Case
def pipe_deadlock(stage: Stage) -> Scene:
    """A parent waits for a child to end before it reads its output, which fills the pipe."""
    return stuck(job(stage, "wait_before_reading"), "deadlock", "wait_before_reading")


@Case
def service_calls_itself(stage: Stage) -> Scene:
    """The only worker sends a request to its own service, and waits for the answer."""
    shop = site(stage, "--workers 1")
    front = stage.nginx(shop)
    load = stage.load(front, "itself", rate=5, warm=0)
    load.process.wait_for(" 0 ")
    return Scene([front], [Blame("deadlock pool-exhausted", shop)], load.hung(), ["itself"])


@Case
def spin_on_socket(stage: Stage) -> Scene:
    """A job asks whether a socket is ready, with no timeout, again and again."""
    return spinning(job(stage, "spin_on_socket"), "busy-polling", "select")


@Case
def poll_empty_queue(stage: Stage) -> Scene:
    """A worker asks Redis for a job a thousand times a second, and there is none."""
    return spinning(job(stage, "poll_queue", cache=stage.redis()), "busy-polling", "LPOP")


@Case
def reconnect_without_pause(stage: Stage) -> Scene:
    """A client connects to a closed port hundreds of times a second."""
    return spinning(job(stage, "reconnect"), "retry-storm", "127.0.0.1:1")


@Case
def slow_collector(stage: Stage) -> Scene:
    """An upload over TCP goes no faster than its server, which pauses after each read."""
    server = stage.serve(lambda _: stage.job_command("collect_slowly", module="queue_site"))
    sender = job(stage, "upload", upstream=server)
    return Scene([sender], [Blame("back-pressure", server)],
                 [rate("MiB", lambda: lines(sender), most=10)], ["collect_slowly"])


@Case
def stopped_now_and_then(stage: Stage) -> Scene:
    """Something stops the worker for 300 ms every two seconds, as a profiler or a limiter may."""
    shop = site(stage)
    front = stage.nginx(shop)
    pid = worker(shop)
    stage.shell(f"while sleep 1.7; do kill -STOP {pid}; sleep 0.3; kill -CONT {pid}; done")
    return Scene([front], [Blame("stopped", shop)], stage.load(front, "ping").tail(100))


@Case
def thread_for_each_request(stage: Stage) -> Scene:
    """Each request starts a thread that never ends."""
    shop = site(stage)
    front = stage.nginx(shop)
    stage.load(front, "notify", rate=15)
    pid = worker(shop)
    return Scene([front], [Blame("thread-leak", shop)],
                 [rate("threads", lambda: int(stat_of(pid)[17]), least=8)])


@Case
def neighbour_takes_the_cpus(stage: Stage) -> Scene:
    """A job with eight threads for each CPU runs beside the service."""
    shop = site(stage)
    front = stage.nginx(shop)
    hog = stage.run("stress-ng", "--cpu", 8 * (os.cpu_count() or 1), "--cpu-method", "int32")
    stage.load(front, "ping", rate=60)
    return Scene([front], [Blame("cpu-saturation", hog)], [
        level("runnable", lambda: int(open("/proc/loadavg").read().split()[3].split("/")[0]),
              least=8)
    ])


@Case
def node_socket_pool(stage: Stage) -> Scene:
    """Node may open two connections to a service that takes 20 ms, and requests queue for them."""
    chat = stage.node("chat", upstream=stage.go())
    front = stage.nginx(chat)
    return Scene([front], [Blame("pool-exhausted", chat)],
                 stage.load(front, "label", rate=150, connections=10).slow(60), ["label"])


@Case
def node_blocking_child(stage: Stage) -> Scene:
    """One request in fifty runs a command and blocks the event loop until it ends."""
    chat = stage.node("chat")
    front = stage.nginx(chat)
    return Scene([front], [Blame("stall", chat)],
                 stage.load(front, *one_in(50, "convert", "ping")).tail(80), ["convert"])


@Case
def short_lived_lock_holder(stage: Stage) -> Scene:
    """A loop starts a new process to hold a file's lock each time, and a job waits for it."""
    loop = stage.shell("while sleep 1; do flock work.lock sleep 0.4; done")
    worker_job = stage.job("back_up", "work.lock", 0.001, 0.02)
    worker_job.wait_for("\n")
    return Scene([worker_job], [Blame("lock-contention", loop)],
                 [rate("turns", lambda: lines(worker_job), most=40)], ["work.lock"])


def stopped_behind_nginx(stage: Stage) -> tuple[Server, Blame]:
    shop = site(stage)
    front = stage.nginx(shop)
    pid = worker(shop)
    os.kill(pid, signal.SIGSTOP)
    return front, Blame("stopped", pid)


@Case
def every_client_stuck(stage: Stage) -> Scene:
    """The only client has waited since before the run for a worker that is stopped."""
    front, blame = stopped_behind_nginx(stage)
    client = stage.run("curl", "--verbose", f"{front.url}/app/ping")
    client.wait_until(lambda: "> GET" in client.stderr)
    return Scene([front], [blame], [level("replies", lambda: len(client.stdout), most=0)])


@Case
def stopped_behind_its_parent(stage: Stage) -> Scene:
    """The worker is stopped, so connections wait on a listener that its parent holds too."""
    shop = site(stage)
    front = stage.nginx(shop)
    pid = worker(shop)
    load = stage.load(front, "ping", rate=2, connections=64)
    os.kill(pid, signal.SIGSTOP)
    # A reply may have been on its way.
    served = load.count("served", lambda _, status: status == 200, most=1)
    return Scene([front], [Blame("stopped", pid)], [served])


@Case
def requests_pile_up(stage: Stage) -> Scene:
    """The worker is stopped and clients never give up, so nginx holds ever more sockets."""
    front, blame = stopped_behind_nginx(stage)
    clients = stage.shell(f"while sleep 0.5; do curl -s {front.url}/app/ping & done")
    return Scene([front], [blame], [level("replies", lambda: len(clients.stdout), most=0)])

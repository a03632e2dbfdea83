"""Faults of every theme that were kept unseen while the rules were written."""

import os
import random

from harness.process import spawn
from harness.setups.servers import free_port, postgres_flags
from why.cases.machine import cgroup, ext4, slow_disk
from why.cases.model import Blame, Case, Scene, guest_case
from why.cases.resources import limit_descriptors
from why.cases.stage import Stage, backends, one_in
from why.cases.truths import cpu_seconds, descriptors, lines, rate, resident_mib

SITE, CHORES, GATEWAY = "held_out_site", "held_out_chores", "held_out_gateway"


@Case
def forgotten_transaction(stage: Stage) -> Scene:
    """Someone updated a row in psql before the run and never committed. Its updates time out."""
    database = stage.postgres()
    front = stage.nginx(stage.gunicorn(SITE, database=database))
    psql = stage.run("psql", "-X", *postgres_flags(database))
    psql.say("BEGIN; UPDATE products SET stock = 0 WHERE id = 7;\n")
    psql.wait_for("UPDATE 1")
    load = stage.load(front, *one_in(20, "update_stock", "product"), warm=80)
    fault = Blame("database-lock lock-contention", backends(database, "psql"), psql)
    return Scene([front], [fault], load.hung("update_stock"), ["UPDATE products", "update_stock"])


@Case
def table_lock(stage: Stage) -> Scene:
    """Every three seconds a migration alters a table, and keeps its lock through a backfill."""
    database = stage.postgres()
    front = stage.nginx(stage.gunicorn(database=database))
    job = stage.pgbench(database, """
        BEGIN;
        ALTER TABLE products ALTER stock SET DEFAULT 0;
        SELECT max(md5(n::text)) FROM generate_series(1, 100) m, generate_series(1, 7000) n;
        COMMIT;
        \\sleep 2600 ms
    """)
    fault = Blame("database-lock lock-contention slow-statement", backends(database, "pgbench"),
                  job)
    return Scene([front], [fault], stage.load(front, "product").tail(80),
                 ["ALTER TABLE", "FROM products", "generate_series"])


@Case
def small_connection_pool(stage: Stage) -> Scene:
    """Sixteen threads share two database connections, and keep one for 20 ms of each request."""
    site = stage.gunicorn(SITE, "--threads 16", database=stage.postgres(), upstream=stage.go(),
                          pool=2)
    front = stage.nginx(site)
    load = stage.load(front, "place_order", rate=130, connections=14)
    return Scene([front], [Blame("pool-exhausted", site)], load.slow(90), ["place_order"])


@Case
def blocking_save(stage: Stage) -> Scene:
    """A backup runs SAVE in place of BGSAVE every three seconds."""
    cache = stage.redis(600_000)
    front = stage.nginx(stage.go(cache=cache))
    stage.redis_every(3, cache, "SAVE")
    return Scene([front], [Blame("slow-statement", cache)], stage.load(front, "visit").tail(60),
                 ["SAVE"])


@Case
def polling_empty_queue(stage: Stage) -> Scene:
    """A worker asks an almost empty queue for work with LPOP, with no pause."""
    cache = stage.redis()
    poller = stage.job("poll_for_mail", module=CHORES, cache=cache)
    stage.redis_every(1, cache, "RPUSH", "mail", "welcome")
    poller.wait_for("welcome")
    return Scene([poller], [Blame("busy-polling retry-storm", poller)],
                 [rate("CPU seconds", lambda: cpu_seconds(poller.pid), least=0.3),
                  rate("mails", lambda: lines(poller), most=1.5)], ["LPOP", "poll_for_mail"])


@Case
def python_background_thread(stage: Stage) -> Scene:
    """A thread trains a model inside the web worker, and requests wait for the interpreter."""
    site = stage.gunicorn(SITE, cache=stage.redis(1000), trains=1)
    front = stage.nginx(site)
    return Scene([front], [Blame("interpreter-lock", site)],
                 stage.load(front, "session", rate=15).slow(10), ["train_model"])


@Case
def java_deadlock(stage: Stage) -> Scene:
    """Two threads took two monitors in opposite orders before the run."""
    ledger = stage.java("Ledger")
    front = stage.nginx(ledger)
    load = stage.load(front, "debit", "credit", rate=25, connections=4, warm=0)
    load.process.wait_for(" 0 ")
    return Scene([front], [Blame("deadlock", ledger)], load.hung(), ["transfer"])


@Case
def java_small_executor(stage: Stage) -> Scene:
    """Requests hand 20 ms of work to an executor with two threads, and queue for it."""
    ledger = stage.java("Ledger")
    front = stage.nginx(ledger)
    return Scene([front], [Blame("pool-exhausted", ledger)],
                 stage.load(front, "sign", rate=130).slow(100), ["signDocument"])


@Case
def node_waits_for_child(stage: Stage) -> Scene:
    """One request in a hundred runs a command synchronously, which blocks the event loop."""
    gateway = stage.node(GATEWAY)
    front = stage.nginx(gateway)
    load = stage.load(front, *one_in(100, "licence", "home"), rate=50)
    return Scene([front], [Blame("stall", gateway)], load.tail(100, path="home"),
                 ["checkLicence", "licence", "sleep", "execFileSync"])


@Case
def slow_upstream_resolver(stage: Stage) -> Scene:
    """dnsmasq forwards each look-up to a server that takes 150 ms."""
    local, remote, origin = (f"127.53.{random.randrange(256)}.{host}" for host in (1, 2, 3))
    stage.dnsmasq(origin, "--host-record=partner.shop.test,127.0.0.1")
    slow = stage.job("answer_late", remote, origin, module=CHORES)
    slow.wait_for("ready")
    forwarder = stage.dnsmasq(local, f"--server={remote}", "--cache-size=0")
    front = stage.nginx(stage.gunicorn(under=stage.resolving_by(local)))
    fault = Blame("slow-dns", forwarder, slow).otherwise("dependency-wait", slow)
    return Scene([front], [fault], stage.load(front, "notify_partner", rate=5).slow(60),
                 ["partner.shop.test", "notify_partner", "getaddrinfo"])


@Case
def short_backlog(stage: Stage) -> Scene:
    """A backlog of one drops connections whenever a few come together, and each loses a second."""
    site = stage.gunicorn(flags="--workers 1 --backlog 1", upstream=stage.go())
    front = stage.nginx(site)
    load = stage.load(front, *one_in(5, "print_label", "home"), rate=100, connections=32)
    return Scene([front], [Blame("listen-overflow", site)], load.tail(950), ["backlog"])


@Case
def services_call_each_other(stage: Stage) -> Scene:
    """A service's only worker waits for a second service, which has called back to the first."""
    port = free_port()
    settings = stage.gunicorn(SITE, "--workers 1", accounts=port)
    accounts = stage.gunicorn(SITE, f"--workers 1 --bind 127.0.0.1:{port}", upstream=settings)
    front = stage.nginx(accounts)
    load = stage.load(front, "profile", rate=2, warm=1)
    return Scene([front], [Blame("deadlock", accounts, settings).otherwise("pool-exhausted",
                                                                           accounts)],
                 load.hung(), ["profile", "preferences"])


@Case
def paused_for_snapshots(stage: Stage) -> Scene:
    """A tool stops the third tier for half a second in every three."""
    inventory = stage.go()
    front = stage.nginx(stage.gunicorn(upstream=inventory))
    tool = stage.job("take_snapshots", inventory.process.pid, module=CHORES)
    return Scene([front], [Blame("stopped", inventory, tool)],
                 stage.load(front, "availability").tail(200), ["SIGSTOP", "inventory"])


@Case
def unbuffered_reads(stage: Stage) -> Scene:
    """Each request reads a price list one byte at a time."""
    (stage.folder / "prices.csv").write_text("a product,12.50\n" * 1500)
    site = stage.gunicorn(SITE, "--workers 2")
    front = stage.nginx(site)
    return Scene([front], [Blame("small-io", site)],
                 stage.load(front, "price_list", rate=8).slow(15), ["prices.csv", "price_list"])


@Case
def batch_on_same_cpu(stage: Stage) -> Scene:
    """A service shares its one CPU with six checksum jobs at a higher priority."""
    pinned = ["taskset", "-c", max(os.sched_getaffinity(0))]
    front = stage.nginx(stage.gunicorn(SITE, "--workers 1", under=[*pinned, "nice", "-n", 5]))
    load = stage.load(front, "render", rate=15)
    batch = [stage.run(*pinned, "sha256sum", "/dev/zero") for _ in range(6)]
    return Scene([front], [Blame("cpu-saturation", *batch)], [load.latency(75, least=8)],
                 ["sha256sum"])


@Case
def node_memory_leak(stage: Stage) -> Scene:
    """A map of sessions is never pruned, and the heap grows toward its limit."""
    gateway = stage.node(GATEWAY, "--max-old-space-size=512")
    stage.load(stage.nginx(gateway), "login", warm=120)
    pid = gateway.process.pid
    return Scene([gateway], [Blame("memory-leak", pid)],
                 [rate("resident MiB", lambda: resident_mib(pid), least=1.5)], ["rememberSession"])


@Case
def java_unclosed_files(stage: Stage) -> Scene:
    """Each request opens a file and keeps it."""
    (stage.folder / "letter.txt").write_text("Dear customer")
    ledger = stage.java("Ledger", "-Xms32m -Xmx32m -XX:+AlwaysPreTouch")
    pid = ledger.process.pid
    limit_descriptors(pid, 1024)
    stage.load(ledger, "letter", rate=10)
    return Scene([ledger], [Blame("descriptor-leak", pid)],
                 [rate("descriptors", lambda: descriptors(pid), least=6)],
                 ["letter.txt", "loadTemplate"])


@Case
def file_lock_beside_build(stage: Stage) -> Scene:
    """A job holds the carts' lock now and then, while a build starts many short processes."""
    build = stage.shell("while :; do for n in $(seq 10); do /bin/true; done; echo; sleep .04; done")
    front = stage.nginx(stage.gunicorn())
    job = stage.job("back_up", "carts.lock", 0.2, 1.8)
    return Scene([front], [Blame("lock-contention", job)],
                 [*stage.load(front, "save_cart").tail(80),
                  rate("processes", lambda: 12 * lines(build), least=100)],
                 ["carts.lock", "save_cart"])


@Case
def slow_query_and_blocked_loop(stage: Stage) -> Scene:
    """Behind Node and gunicorn a query reads a whole table, and Node's loop also blocks."""
    database = stage.postgres("CREATE TABLE orders AS SELECT id, id || '@shop.test' AS email"
                              " FROM generate_series(1, 1000000) id")
    gateway = stage.node(GATEWAY, upstream=stage.gunicorn(database=database))
    front = stage.nginx(gateway)
    queries = stage.load(front, "history", rate=8)
    pages = stage.load(front, *one_in(60, "licence", "home"), rate=30)
    return Scene([front], [Blame("slow-statement", backends(database)), Blame("stall", gateway)],
                 [*queries.slow(30), *pages.tail(100, path="home")],
                 ["FROM orders", "checkLicence"])


@guest_case
def cpu_quota(stage: Stage) -> Scene:
    """The application behind nginx has a quota of a twentieth of a CPU."""
    group, inside = cgroup(stage, "shop")
    site = stage.gunicorn(SITE, "--workers 1", under=inside)
    front = stage.nginx(site)
    load = stage.load(front, "render", rate=3, connections=2)
    (group / "cpu.max").write_text("5000 100000")
    throttled = rate("throttled periods", lambda: int(
        (group / "cpu.stat").read_text().partition("nr_throttled")[2].split()[0]), least=4)
    return Scene([front], [Blame("cpu-throttling", site)], [*load.slow(300), throttled],
                 [group.name, "cpu.max", "quota"])


@guest_case
def index_outgrows_memory(stage: Stage) -> Scene:
    """A memory limit leaves no room to cache the index, so it is read again and again."""
    index = ext4(stage, slow_disk(stage, 10)) / "index"
    spawn(["dd", "if=/dev/zero", f"of={index}", "bs=1M", "count=96", "oflag=direct"])
    group, inside = cgroup(stage, "shop")
    site = stage.gunicorn(SITE, "--workers 1", under=inside, data=index)
    front = stage.nginx(site)
    stage.load(front, "home", rate=1)
    (group / "memory.max").write_text(str(int((group / "memory.current").read_text()) + (16 << 20)))
    spawn([*inside, "cp", index, "/dev/null"])
    load = stage.load(front, "look_up", rate=4, connections=2)
    refaults = rate("refaults", lambda: int((group / "memory.stat").read_text().partition(
        "workingset_refault_file")[2].split()[0]), least=100)
    return Scene([front], [Blame("memory-pressure", site)], [*load.slow(100), refaults],
                 [group.name, "memory.max"])

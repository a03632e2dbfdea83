"""The parts that cases are built of. Whatever a Stage starts ends with it."""

import contextlib
import functools
import hashlib
import os
import signal
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Optional

from harness.places import BUILD, GUEST
from harness.process import Process, spawn
from harness.setups import runtimes, servers
from harness.setups.servers import Server
from why.cases.truths import Load, child_of, lines

SERVICES = Path(__file__).resolve().parent / "services"
PYTHON = ["/usr/bin/python3", "-B"]
SCHEMA = """
    ALTER ROLE shop SET log_min_duration_statement = -1;
    ALTER ROLE shop SET max_parallel_workers_per_gather = 0;
    ALTER ROLE shop SET jit = off;
    CREATE TABLE products AS
      SELECT id, md5(id::text) AS name, 1000000 AS stock FROM generate_series(1, 1000) id;
    ALTER TABLE products ADD PRIMARY KEY (id);
"""


def compiled(sources: Sequence[str], command: Callable[[Path], list[object]]) -> Path:
    """The folder of what a compiler made of these, which is kept until they change."""
    paths = [SERVICES / source for source in sources]
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()[:16]
    folder = BUILD / "tests" / "why-cases" / digest
    if not folder.exists():
        draft = folder.with_suffix(f".{os.getpid()}")
        draft.mkdir(parents=True, exist_ok=True)
        spawn([*command(draft), *paths],
              env={"GOCACHE": str(BUILD / "tests" / "go-cache"), "CGO_ENABLED": "0", "HOME": "/"})
        # It fails if another run has just made the same.
        with contextlib.suppress(OSError):
            draft.rename(folder)
    return folder


def sql(database: Server, statements: str) -> str:
    return spawn(["psql", "-XqAt", "-v", "ON_ERROR_STOP=1", *servers.postgres_flags(database)],
                 stdin=statements).stdout.strip()


def backends(database: Server, client: str = "shop") -> Callable[[], set[int]]:
    """Those of one application_name. The web applications' is `shop`."""
    return lambda: set(map(int, sql(
        database, f"SELECT pid FROM pg_stat_activity WHERE application_name = '{client}'").split()))


def worker(server: Server) -> int:
    return child_of(server.process)


def one_in(count: int, rare: str, usual: str) -> list[str]:
    return [usual] * (count - 1) + [rare]


class Stage(contextlib.ExitStack):
    """A service's keyword arguments become its environment, in which a Server is its port."""

    @functools.cached_property
    def folder(self) -> Path:
        return self.enter_context(servers.place())[1]

    def run(self, *command: object, **settings: object) -> Process:
        return self.enter_context(
            Process(command, env=self._environment(settings), cwd=self.folder))

    def shell(self, script: str) -> Process:
        return self.run("bash", "-c", script)

    def job(self, name: str, *arguments: object, module: str = "chores",
            **settings: object) -> Process:
        """A function of services/chores.py, as a process."""
        return self.run(*self.job_command(name, *arguments, module=module), **settings)

    @staticmethod
    def job_command(name: str, *arguments: object, module: str = "chores") -> list[str]:
        return [*PYTHON, "-u", str(SERVICES / f"{module}.py"), name, *map(str, arguments)]

    @staticmethod
    def _environment(settings: dict[str, object]) -> dict[str, str]:
        return {name.upper(): str(value.port if isinstance(value, Server) else value)
                for name, value in settings.items()}

    def serve(self, command: Callable[[int], Sequence[object]], **settings: object) -> Server:
        """`command` is given the port."""
        port = servers.free_port()
        return self.enter_context(servers.serving(
            command(port), port, self.folder, self._environment({"port": port, **settings})))

    def nginx(self, upstream: Server, settings: str = "") -> Server:
        return self.enter_context(servers.nginx(upstream.port, logs=False, settings=settings))

    def gunicorn(self, module: str = "shop_site", flags: str = "--threads 8",
                 under: Sequence[object] = (), **settings: object) -> Server:
        return self.serve(lambda port: [
            *under, *PYTHON, "-m", "gunicorn", "--bind", f"127.0.0.1:{port}", "--timeout", 600,
            "--worker-tmp-dir", "/dev/shm", "--pythonpath", SERVICES, *flags.split(),
            f"{module}:application"], **settings)

    def go(self, name: str = "inventory", **settings: object) -> Server:
        folder = compiled([f"{name}.go", "serve.go"], lambda to: ["go", "build", "-o", to / name])
        return self.serve(lambda _: [folder / name], **settings)

    def node(self, name: str = "gateway", flags: str = "", **settings: object) -> Server:
        program = runtimes.program("node", "nodejs", runtimes.INSTALLED)
        return self.serve(lambda _: [program, *flags.split(), SERVICES / f"{name}.js"], **settings)

    def java(self, name: str = "Billing", flags: str = "-Xmx256m", **settings: object) -> Server:
        folder = compiled([f"{name}.java", "Serve.java"], lambda to: ["javac", "-d", to])
        # The first compiler alone is done sooner, so that a run does not measure warming up.
        return self.serve(lambda _: [
            "java", "-XX:TieredStopAtLevel=1", "-Dsun.net.httpserver.nodelay=true", *flags.split(),
            "-cp", folder, name], **settings)

    def postgres(self, statements: str = "") -> Server:
        """It has a table of 1,000 products."""
        database = self.enter_context(servers.postgres())
        # Its children leave its process group, and its shared memory outlives a SIGKILL.
        self.callback(database.stop, signal.SIGQUIT)
        sql(database, f"{SCHEMA} {statements}; VACUUM ANALYZE; CHECKPOINT")
        return database

    def pgbench(self, database: Server, script: str) -> Process:
        """Runs a script over and over on one connection, whose application_name is `pgbench`."""
        path = self.folder / f"{os.urandom(4).hex()}.sql"
        path.write_text(script)
        job = self.run(servers.postgres_program("pgbench"), "-n", "-T", 86400, "-f", path,
                       *servers.postgres_flags(database))
        job.wait_until(backends(database, "pgbench"))
        return job

    def redis(self, keys: int = 0) -> Server:
        cache = self.enter_context(servers.redis())
        spawn(["redis-cli", "-p", cache.port, "debug", "populate", keys, "session"])
        return cache

    def redis_every(self, seconds: float, cache: Server, *command: object) -> Process:
        return self.run("redis-cli", "-p", cache.port, "-r", -1, "-i", seconds, *command)

    def load(self, server: Server, *paths: str, rate: float = 40, connections: int = 16,
             warm: Optional[int] = None) -> Load:
        """Asks for /app/PATH of each path in turn, at random times. It returns after `warm`
        replies, by default a second's worth."""
        client = self.run(*PYTHON, SERVICES / "visitors.py", server.port, rate, connections,
                          60 if GUEST else 5, *paths)
        client.wait_until(lambda: lines(client) >= (rate if warm is None else warm))
        return Load(client)

    def dnsmasq(self, address: str, *flags: str) -> Process:
        """On port 53 of a loopback address, since resolv.conf can name no other port."""
        server = self.run("/usr/sbin/dnsmasq", "--no-daemon", "--conf-file=/dev/null",
                          "--no-resolv", "--no-hosts", f"--listen-address={address}",
                          "--bind-interfaces", *flags)
        server.wait_until(lambda: "started" in server.stderr)
        return server

    def resolving_by(self, *addresses: str) -> list[object]:
        """A wrapper for a command, which gives it a resolv.conf of its own."""
        path = self.folder / "resolv.conf"
        path.write_text("".join(f"nameserver {address}\n" for address in addresses)
                        + "options timeout:1\n")
        return ["unshare", "--mount", "sh", "-c", 'mount --bind "$0" /etc/resolv.conf && exec "$@"',
                path]

"""Real servers, each on loopback and in a folder of its own, with the records that they keep."""

import contextlib
import os
import re
import shutil
import signal
import socket
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Optional

from harness.places import WORKLOADS
from harness.process import NOBODY, Process, copy_libraries, spawn
from harness.requests import PYTHON, SCRIPTS


@dataclass
class Server:
    process: Process
    port: int
    folder: Path

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    def log(self) -> list[str]:
        return (self.folder / "log").read_text().splitlines()

    def stop(self, signal_number: int = signal.SIGTERM) -> None:
        self.process.stop(signal_number, status=None)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as spare:
        return int(spare.getsockname()[1])


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def place() -> Iterator[tuple[int, Path]]:
    with tempfile.TemporaryDirectory(prefix="useq-server-") as folder:
        os.chmod(folder, 0o777)
        yield free_port(), Path(folder)


@contextlib.contextmanager
def serving(command: Sequence[object], port: int, folder: Path,
            env: Optional[dict[str, str]] = None) -> Iterator[Server]:
    with Process(command, env=env, cwd=folder) as process:
        process.wait_until(lambda: is_listening(port))
        yield Server(process, port, folder)


def private_libraries(program: object, folder: Path) -> dict[str, str]:
    (folder / "lib").mkdir(exist_ok=True)
    return copy_libraries(program, folder / "lib")


def make_certificate(folder: Path) -> None:
    spawn(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
           "-nodes", "-subj", "/CN=localhost", "-keyout", folder / "key", "-out", folder / "cert"])


@contextlib.contextmanager
def nginx(upstream: int = 1, tls: bool = False, logs: bool = True,
          settings: str = "") -> Iterator[Server]:
    """Its log has each request's method, path, status, bytes and seconds."""
    with place() as (port, folder):
        (folder / "small").write_bytes(b"x" * 600)
        (folder / "large").write_bytes(b"x" * 3_000_000)
        if tls:
            make_certificate(folder)
        temporary = "".join(f"{kind}_temp_path {folder}/{kind};"
                            for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        (folder / "conf").write_text(f"""
            daemon off; pid {folder}/pid; error_log stderr; events {{}}
            http {{
              log_format plain '$request_method $uri $status $bytes_sent $request_time';
              access_log {f'{folder}/log plain' if logs else 'off'}; {temporary}
              sendfile on; keepalive_requests 1000000000; client_max_body_size 0; {settings}
              server {{
                listen 127.0.0.1:{port} {'ssl http2' * tls}; listen unix:{folder}/socket;
                {f'ssl_certificate {folder}/cert; ssl_certificate_key {folder}/key;' * tls}
                root {folder};
                location /zip {{ gzip on; gzip_types *; alias {folder}/large; }}
                location /app {{ proxy_pass http://127.0.0.1:{upstream}; }}
                location /users {{ return 200 'hello'; }}
              }}
            }}""")
        program = "/usr/sbin/nginx"
        with serving([program, "-e", "stderr", "-c", folder / "conf"], port, folder,
                     private_libraries(program, folder) if tls else None) as server:
            yield server


@contextlib.contextmanager
def application(kind: str) -> Iterator[Server]:
    """gunicorn, go or node. Each logs as nginx does, but for the bytes. /app/sleep/N takes N ms."""
    with place() as (port, folder):
        command: list[object] = ["node", SCRIPTS / "web" / "server.js", port]
        if kind == "gunicorn":
            command = [
                PYTHON, "-B", "-m", "gunicorn", "--bind", f"127.0.0.1:{port}", "--threads", 4,
                "--pythonpath", SCRIPTS / "web", "--access-logfile", "log", "--access-logformat",
                "%(m)s %(U)s %(s)s - %(L)s", "storefront:application"]
        elif kind == "go":
            command = [go_web(), "serve", port]
        with serving(command, port, folder) as server:
            yield server


def go_web() -> Path:
    program = WORKLOADS / "web"
    spawn(["go", "build", "-o", program, SCRIPTS / "web" / "web.go"],
          env={"GOCACHE": str(WORKLOADS.parent / "go-cache"), "CGO_ENABLED": "0", "HOME": "/"})
    return program


@contextlib.contextmanager
def redis() -> Iterator[Server]:
    with place() as (port, folder):
        # Debian's redis-server is a link to this program, in a package that would start a service.
        (folder / "redis-server").symlink_to("/usr/bin/redis-check-rdb")
        with serving([
                folder / "redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "",
                "--unixsocket", folder / "socket", "--enable-debug-command", "local"], port,
                     folder) as server:
            yield server


def redis_statistics(server: Server) -> dict[str, tuple[int, int]]:
    """Each command's calls and microseconds, before this one."""
    text = spawn(["redis-cli", "-p", server.port, "info", "commandstats"]).stdout
    found: dict[str, tuple[int, int]] = {}
    for name, calls, time in re.findall(r"cmdstat_(\w+)\S*:calls=(\d+),usec=(\d+)", text):
        before = found.get(name.upper(), (0, 0))
        found[name.upper()] = before[0] + int(calls), before[1] + int(time)
    return found


def postgres_program(name: str) -> Path:
    return max(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))


@contextlib.contextmanager
def postgres(tls: bool = False) -> Iterator[Server]:
    """It logs each statement with its duration."""
    with place() as (port, folder):
        spawn([*NOBODY, postgres_program("initdb"), "--no-sync", "-A", "trust", "-U", "shop",
               "--no-locale", folder / "data"], cwd=folder)
        settings = ["listen_addresses=127.0.0.1", f"unix_socket_directories={folder}", "fsync=off",
                    "log_min_duration_statement=0", "log_line_prefix=", "autovacuum=off"]
        if tls:
            make_certificate(folder)
            shutil.chown(folder / "key", 65534)
            settings += ["ssl=on", f"ssl_cert_file={folder}/cert", f"ssl_key_file={folder}/key"]
        program = postgres_program("postgres")
        with serving([*NOBODY, program, "-D", folder / "data", "-p", port,
                      *(f"--{setting}" for setting in settings)], port, folder,
                     private_libraries(program, folder) if tls else None) as server:
            server.process.wait_until(lambda: "ready to accept" in server.process.stderr)
            yield server


def postgres_flags(server: Server) -> list[str]:
    return ["-h", "127.0.0.1", "-p", str(server.port), "-U", "shop", "postgres"]


@contextlib.contextmanager
def mariadb(tls: bool = False) -> Iterator[Server]:
    """Its log has each command, and `slow` their times."""
    with place() as (port, folder):
        (folder / "data" / "shop").mkdir(parents=True)
        program = "/usr/sbin/mariadbd"
        settings = ["no-defaults", "user=root", "skip-grant-tables", f"datadir={folder}/data",
                    f"socket={folder}/socket", f"port={port}", "bind-address=127.0.0.1",
                    "skip-innodb", "default-storage-engine=MyISAM", "general-log",
                    f"general-log-file={folder}/log", "slow-query-log",
                    f"slow-query-log-file={folder}/slow", "long-query-time=0"]
        if tls:
            make_certificate(folder)
            settings += [f"ssl-cert={folder}/cert", f"ssl-key={folder}/key"]
        with serving([program, *(f"--{setting}" for setting in settings)], port, folder,
                     private_libraries(program, folder) if tls else None) as server:
            server.process.wait_until(lambda: "ready for connections" in server.process.stderr)
            yield server


def mariadb_client(server: Server) -> list[str]:
    return ["mariadb", "--no-defaults", "-h", "127.0.0.1", "-P", str(server.port), "shop"]


@contextlib.contextmanager
def dnsmasq() -> Iterator[Server]:
    """It knows shop.test, has no other name under .test, and asks no other server."""
    with place() as (port, folder), serving([
            "/usr/sbin/dnsmasq", "--no-daemon", "--conf-file=/dev/null", "--no-resolv",
            "--no-hosts", f"--port={port}", "--listen-address=127.0.0.1", "--bind-interfaces",
            "--local=/test/", "--host-record=shop.test,10.0.0.1,fd00::1", "--log-queries",
            f"--log-facility={folder}/log"], port, folder) as server:
        yield server

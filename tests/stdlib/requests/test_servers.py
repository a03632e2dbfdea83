"""Both ends of real servers' traffic, against the servers' own logs and statistics."""

import os
import re
import shutil
import signal
from collections import Counter

import pytest

from harness import query, spawn, start, workload
from harness.requests import PYTHON, READ_TLS, SCRIPTS, tally
from harness.setups import servers

ALL = bool(os.environ.get("USEQ_ALL_RUNTIMES"))
KEYS = ["role", "method", "path", "status"]
HTTP = f"http: count() by {', '.join(KEYS)}"
SQL = "sql: count() by statement, error"


def watch(program, server, env=None):
    return start(program, "-p", server.process.pid, env=env)


def clean(output):
    assert not output.lost and not output.diagnostics and "hunter2" not in str(output.rows)
    return output


def ask(program, command, env=None):
    """The client's own output would be mixed with useq's."""
    return clean(
        query(program, command=["sh", "-c", '"$@" >/dev/null', "sh", *map(str, command)], env=env))


def outcome(tracer, server, signal_number=signal.SIGTERM):
    """A server has left its last call only once it has ended."""
    server.stop(signal_number)
    return clean(tracer.finish())


def logged(server, role):
    return Counter((role, method, path, int(status))
                   for method, path, status, *_ in map(str.split, server.log()))


def curl(*requests):
    """One process, which keeps its connections."""
    words = [word for request in requests for word in ["--next", "-sk", "--noproxy", "*", *request]]
    return ["curl", *words[1:]]


def visits(url, folder):
    (folder / "upload").write_bytes(b"hunter2" * 300000)
    return [[f"{url}/app/users/[1-20]?key=hunter2"], [f"{url}/app/stream"], [f"{url}/app/missing"],
            ["-I", f"{url}/app/head"], ["-0", f"{url}/app/stream"],
            ["-H", "Expect: 100-continue", "--data-binary", f"@{folder}/upload", f"{url}/app/up"],
            ["-H", "Transfer-Encoding: chunked", "-T", folder / "upload", f"{url}/app/up"]]


def test_nginx_in_front_of_gunicorn(tmp_path):
    program = HTTP + ", bytes"
    with servers.application("gunicorn") as app, servers.nginx(app.port) as proxy, \
            watch(HTTP, app) as app_tracer, watch(program, proxy) as tracer:
        client = ask(program, curl(
            *visits(proxy.url, tmp_path), [f"{proxy.url}/large"], [f"{proxy.url}/none"],
            ["--compressed", f"{proxy.url}/zip"],
            ["--unix-socket", proxy.folder / "socket", "http://shop/small"]))
        seen = tally(outcome(tracer, proxy, signal.SIGQUIT), *KEYS, "bytes")
        truth = Counter((method, path, int(status), int(size))
                        for method, path, status, size, _ in map(str.split, proxy.log()))
        assert truth.total() == 30
        assert tally(client, "method", "path", "status", "bytes") == truth
        assert {key[1:]: count for key, count in seen.items() if key[0] == "server"} == truth
        assert tally(outcome(app_tracer, app), *KEYS) == logged(app, "server")
        passed_on = {key[:4]: count for key, count in seen.items() if key[0] == "client"}
        assert passed_on == logged(app, "client")


@pytest.mark.parametrize("kind", ["node", "go"] if ALL else ["node"])
def test_an_application_server(tmp_path, kind):
    with servers.application(kind) as server, watch(HTTP, server) as tracer:
        client = ask(HTTP, curl(*visits(server.url, tmp_path)))
        server.process.wait_until(lambda: len(server.log()) == 26)
        assert tally(client, *KEYS) == logged(server, "client")
        assert tally(outcome(tracer, server), *KEYS) == logged(server, "server")


def test_a_client_that_sends_on_one_thread_and_reads_on_another():
    with servers.nginx() as server:
        output = ask("http: count() by route",
                     [servers.go_web(), "ask", f"{server.url}/users/7", 8000])
        assert output.column("route", "count()") == {"/users/*": 8000}


# Go takes long to build its HTTP library, and CI fails a test that is skipped.
if not ALL:
    del test_a_client_that_sends_on_one_thread_and_reads_on_another


@pytest.mark.parametrize("where", ["port", "socket"] if ALL else ["port"])
def test_redis(where):
    program = "redis: count() by command"
    with servers.redis() as server, watch(program, server) as tracer:
        place = ["-p", server.port] if where == "port" else ["-s", server.folder / "socket"]
        client = ask(program, [
            "redis-benchmark", *place, "-q", "-n", 400, "-c", 4, "-P", 10, "-d", 3000, "-t",
            "ping,set,get,incr,lpush,lrange_100,mset"])
        truth = {name: calls for name, (calls, _) in servers.redis_statistics(server).items()}
        assert client.column("command", "count()") == truth and truth["PING"] >= 800
        assert outcome(tracer, server).column("command", "count()") == {**truth, "INFO": 1}


def without_literals(text):
    return re.sub(r"'[^']*'|(?<![\w$])\d+", "?", text).strip()


@pytest.mark.parametrize("tls", [False, True] if ALL else [False])
def test_postgres(tmp_path, tls):
    script = tmp_path / "script"
    script.write_text("\\set n random(1, 9)\nSELECT 'hunter2', :n + 1;\n"
                      "SELECT repeat('x', 999) FROM generate_series(1, 200);\n")
    (tmp_path / "pipeline").write_text(f"\\startpipeline\n{script.read_text()}\\endpipeline\n")
    pgbench = servers.postgres_program("pgbench")
    env = READ_TLS | servers.private_libraries(pgbench, tmp_path) if tls else None
    with servers.postgres(tls) as server, watch(SQL, server, READ_TLS if tls else None) as tracer:
        flags = " ".join(servers.postgres_flags(server))
        runs = [
            f"{pgbench} -n -t 20 -c 2 -M {mode} -f {tmp_path / name} {flags}"
            for mode, name in (("simple", "script"), ("extended", "script"), ("prepared", "script"),
                               ("prepared", "pipeline"))]
        runs.append(f"{servers.postgres_program('psql')} -X -c 'SELECT 1/0' {flags} 2>&1 || true")
        client = ask(SQL, ["sh", "-ec", "; ".join(runs)], env)
        seen = outcome(tracer, server, signal.SIGINT)
        truth = Counter((without_literals(text), None) for text in re.findall(
            r"duration: \S+ ms  (?:statement|execute \S+): (.*)", server.process.stderr))
        assert truth.total() == 320
        truth["SELECT ?/?", "22012"] = 1
        assert tally(client, "statement", "error") == tally(seen, "statement", "error") == truth


@pytest.mark.parametrize("tls", [False, True] if ALL else [False])
def test_mariadb(tmp_path, tls):
    """Its client uses TLS if the server has it."""
    env = READ_TLS | servers.private_libraries(shutil.which("mariadb"), tmp_path) if tls else None
    with servers.mariadb(tls) as server, watch(SQL, server, READ_TLS if tls else None) as tracer:
        statements = "CREATE TABLE t (n INT); INSERT INTO t SELECT seq FROM seq_1_to_3000; " + \
            "SELECT n, 'hunter2' FROM t WHERE n > 5; " * 10 + "SELECT * FROM missing"
        client = ask(SQL, [
            "sh", "-c", f'{" ".join(servers.mariadb_client(server))} -e "{statements}" 2>&1; '
            f"{PYTHON} {SCRIPTS / 'prepared.py'} {server.port} 20"], env)
        seen = outcome(tracer, server)
        truth = Counter((without_literals(text), "42S02" if "missing" in text else None) for text in
                        re.findall(r"\d (?:Query|Execute)\t(.*)", "\n".join(server.log())))
        assert truth.total() == 53
        assert tally(client, "statement", "error") == tally(seen, "statement", "error") == truth


@pytest.mark.parametrize("transport", ["udp", "tcp"])
def test_dnsmasq(transport):
    program = "dns: count(), count(peer_pid != null) as local by name, type, rcode"
    with servers.dnsmasq() as server, watch(program, server) as tracer:
        client = ask(program, workload("resolve", server.port, 10, transport))
        seen = outcome(tracer, server)
        truth = Counter(
            (name, kind, "NOERROR" if name == "shop.test" else "NXDOMAIN")
            for kind, name in re.findall(r"query\[(\w+)\] (\S+)", "\n".join(server.log())))
        assert truth.total() == 40
        for output in client, seen:
            assert tally(output, "name", "type", "rcode") == truth
        assert all(row["local"] == 10 for row in client.rows + seen.rows)


# ---- TLS

def test_tls_is_read_through_openssl(tmp_path):
    program = HTTP + ", bytes"
    with servers.nginx(tls=True) as server, watch(program, server, READ_TLS) as tracer:
        url = server.url.replace("http", "https")
        client = ask(program, curl(*[["--http1.1", f"{url}/{path}?hunter2"]
                                     for path in ("users/[1-20]", "large", "small", "none")]),
                     READ_TLS | servers.private_libraries(shutil.which("curl"), tmp_path))
        seen = outcome(tracer, server, signal.SIGQUIT)
        truth = Counter((method, path, int(status), int(size))
                        for method, path, status, size, _ in map(str.split, server.log()))
        assert truth.total() == 23
        for output in client, seen:
            assert tally(output, "method", "path", "status", "bytes") == truth


@pytest.mark.parametrize("env, flag, words", [(None, "--http1.1", "used TLS"),
                                              (READ_TLS, "--http2", "used HTTP/2")],
                         ids=["tls", "http2"])
def test_what_cannot_be_read_makes_a_check_unknown(env, flag, words):
    program = "check http: count(status >= 500) == 0"
    with servers.nginx(tls=True) as server, watch(program, server, env) as tracer:
        spawn(curl(["--unix-socket", server.folder / "socket", "http://shop/small"]))
        for _ in range(3):
            spawn(curl([flag, server.url.replace("http", "https") + "/users/[1-5]"]))
        server.stop(signal.SIGQUIT)
        output = tracer.finish(status=3)
        assert re.search(rf"{words}.* \(3 times\)", output.stderr)
        assert "mid-message" not in output.stderr

"""What the sources of requests share: times, ends, and traffic that they cannot read."""

import _ssl
import os
import random
import re
import socket
import time

import pytest

from harness import Process, query, spawn, start
from harness.inputs.conversations import PROTOCOLS, get, head, sized
from harness.requests import (MIDWAY, PYTHON, READ_TLS, SCRIPTS, SECRET, Talk, converse, damage,
                              resp, tally)
from harness.setups import servers

REQUEST, REPLY = head("GET /a HTTP/1.1"), sized(200)
WHOLE = [("ask", REQUEST), ("reply", REPLY)]
PAUSE = 0.05
NANOSECONDS = PAUSE * 1e9
UNKNOWN = 3


def scene(name, *arguments):
    return [PYTHON, "-SB", str(SCRIPTS / "scenes.py"), name, *map(str, arguments)]


def by_role(output):
    return {event["role"]: event for event in output.events}


@pytest.mark.parametrize(
    "family", [pytest.param("ipv4", marks=pytest.mark.everywhere), "ipv6", "unix", "named-unix"])
def test_times_and_ends(family):
    output = query("http: trace()", command=scene("late", family, PAUSE))
    truth, ends = output.report, by_role(output)
    client, server = ends["client"], ends["server"]
    assert len(output.events) == 2
    assert 2 * NANOSECONDS < client["latency"] < truth["client_time"]
    assert NANOSECONDS < server["queue"] < truth["until_read"] and client["queue"] is None
    assert server["queue"] + NANOSECONDS < server["latency"] < truth["until_sent"]
    assert (client["peer_pid"], server["peer_pid"]) == (truth["server"], truth["client"])
    address = {"ipv4": "127.0.0.1", "ipv6": "::1"}.get(family)
    assert client["raddr"] == server["raddr"] == client["laddr"] == server["laddr"] == address
    assert [client["lport"], client["rport"]] == [server["rport"], server["lport"]
                                                  ] == truth["ports"]


def test_a_request_behind_another_arrives_in_its_own_time():
    output = query('http: trace(queue) where role == "server"', command=scene("behind", PAUSE))
    first, second = (event["queue"] for event in output.events)
    assert NANOSECONDS / 2 < second < first - NANOSECONDS / 2


def test_datagrams_are_paired_by_their_ids():
    output = query("dns: trace(role, name, latency, queue, rport, unfinished)",
                   command=scene("lookups", PAUSE))
    found = {(event["role"], event["name"]): event for event in output.events}
    assert len(found) == len(output.events) == 8
    assert {key for key, event in found.items() if event["unfinished"]} == {
        ("client", "lost.test"), ("server", "lost.test")}
    assert found["client", "retried.test"]["latency"] > NANOSECONDS
    assert found["server", "second.test"]["queue"] > NANOSECONDS
    assert {event["rport"] for event in found.values()} == set(output.report["ports"])


def test_a_request_with_no_reply_is_unfinished():
    talks = [
        Talk(WHOLE + [("ask", head("GET /hung HTTP/1.1")), ("reply", REPLY[:-1]), ("sleep", PAUSE)])
    ]
    output = converse("http: count(), max(latency) by role; http: count() by path where unfinished",
                      talks)
    totals, hung = output.results
    for row in totals["rows"]:
        assert row["values"]["count()"] == 1 and row["values"]["max(latency)"] > NANOSECONDS
    assert [(row["key"]["path"], row["values"]["count()"]) for row in hung["rows"]] == [
        ("/hung", 2)]


@pytest.mark.everywhere(slow=True)
def test_a_hang_shows_at_exit():
    with socket.create_server(("127.0.0.1", 0)) as listener, start(
            "http: trace(role, path, latency) where unfinished", "-p", os.getpid()) as tracer, \
            socket.create_connection(listener.getsockname()) as client:
        client.sendall(REQUEST)
        [event] = tracer.stop().events
        assert event["role"] == "client" and event["path"] == "/a" and event["latency"] > 0


@pytest.mark.parametrize("steps, count, is_reported", [
    ([("reply", REPLY)] + WHOLE, 1, False),
    ([("reply", SECRET)] + WHOLE, 1, True),
    ([("reply", SECRET)], 0, True),
    ([("ask", SECRET), ("reply", REPLY)] + WHOLE, 1, True),
    (WHOLE + [("ask", REQUEST), ("reply", SECRET)] + WHOLE, 2, True),
    ([("reply", b"+OK\r\n"), ("ask", resp(b"GET", SECRET)), ("reply", b"$-1\r\n")], 0, False),
    ([("reply", b"220 mail\r\n"), ("ask", b"HELO shop\r\n"),
      ("reply", b"250 ok\r\n")], 0, False), ], ids=[
          "older request", "middle of a reply", "only a middle", "middle of a request", "broken",
          "redis", "mail"])
def test_a_connection_met_in_mid_message(steps, count, is_reported):
    output = converse(
        'http: count() where role == "server"; check http: count() < 9 where role == "server"',
        [Talk(steps)], status=UNKNOWN if is_reported else None)
    assert sum(row["count()"] for row in output.rows) == count
    assert bool(re.search(rf"{MIDWAY}.* \(1 time\)", output.stderr)) == is_reported


def test_protocols_are_told_apart():
    connections = {name: make() for name, (_, _, make) in PROTOCOLS.items()}
    talks = [Talk([step for each in connection for step in each.steps])
             for all_of_one in connections.values() for connection in all_of_one]
    counts = {name: 2 * sum(len(each.events) for connection in all_of_one for each in connection)
              for name, all_of_one in connections.items()}
    output = converse("http: count(); redis: count(); sql: count(); dns: count()", talks)
    assert [row["count()"] for row in output.rows] == [
        counts["http"], counts["redis"], counts["postgres"] + counts["mysql"], counts["dns"]]
    assert not output.diagnostics


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_damaged_traffic(protocol, tmp_path):
    """It hangs nothing, and spoils no other connection. Damage can turn a secret into a path or a
    word, so secrets are sought after other damage: a connection that is joined at any byte."""
    source, fields, make = PROTOCOLS[protocol]
    first, end = map(int, os.environ.get("USEQ_SEEDS", "0:40").split(":"))
    connections = [[step for each in connection for step in each.steps] for connection in make()]
    talks = []
    for seed in range(first, end):
        chance = random.Random(seed)
        steps = chance.choice(connections)
        index = chance.choice([at for at, step in enumerate(steps) if step[0] in ("ask", "reply")])
        action, data = steps[index]
        joined = [(action, data[chance.randrange(len(data)):]), *steps[index + 1:]]
        for _ in range(chance.randint(1, 4)):
            steps = damage([step for step in steps if step[1] != b""], chance)
        talks += [Talk(steps, "ipv4", seed % 4 == 0, seed), Talk(joined, "ipv6", False, seed)]
    talks += [Talk(steps, "unix", True) for steps in connections]
    keys = ", ".join(fields)
    output = converse(
        f'{source}: count() by {keys} where lport == null; {source}: count() by {keys}, unfinished '
        f'where laddr == "::1"; {source}: count() where laddr == "127.0.0.1"', talks, "--save",
        tmp_path / "saved.json")
    whole, joined, _ = output.results
    assert sum(row["values"]["count()"] for row in whole["rows"]) == 2 * sum(
        len(each.events) for connection in make() for each in connection)
    assert joined["rows"] and not output.lost
    assert SECRET not in (output.stdout + (tmp_path / "saved.json").read_text()).lower().encode()


def explanation(output):
    whole, *parts = output.results[0]["explanation"]
    return whole, {part["part"]: part for part in parts}


def test_a_slow_request_is_explained():
    talks = [Talk(WHOLE * 99 + [("ask", REQUEST), ("sleep", 1), ("reply", REPLY)])]
    whole, parts = explanation(converse('http: explain(latency) where role == "server"', talks))
    assert whole["where"] == "the slowest 1 of 100"
    assert parts["timer"]["slowest 1%"] > 0.9e9


def test_requests_that_share_a_thread_are_not_synchronous():
    steps = get("/alone").steps + [("ask", REQUEST * 2), ("reply", REPLY * 2)] + get("/after").steps
    output = converse("http: count() by path, (bool)synchronous as alone", [Talk(steps)])
    assert tally(output, "path", "alone") == {
        ("/alone", True): 2,
        ("/a", False): 4,
        ("/after", True): 2}


def test_io_uring_is_named():
    output = query("check http: count() < 9", command=scene("ring"), status=UNKNOWN)
    assert "through io_uring" in output.stderr


@pytest.mark.slow
@pytest.mark.guest
def test_with_no_target_every_process_is_seen():
    with start("http: count() by role, path") as tracer:
        spawn(scene("late", "ipv4", 0))
        assert tally(tracer.stop(), "role", "path") == {("client", "/a"): 1, ("server", "/a"): 1}


@pytest.fixture
def tls(tmp_path):
    """The environment in which Python has its own copy of libssl."""
    servers.make_certificate(tmp_path)
    return READ_TLS | servers.private_libraries(_ssl.__file__, tmp_path)


@pytest.mark.everywhere("6.1", "6.12", slow=True)
def test_openssl_is_read_and_explained(tmp_path, tls):
    """These are also the largest programs that the verifier gets."""
    output = query("http: count() by role, path; http: explain(latency); "
                   "sql: explain(latency) by statement; dns: explain(latency); "
                   "dns: count() by stack",
                   command=scene("encrypted", tmp_path), env=tls)
    counts = {row["key"]["role"]: row["values"]["count()"] for row in output.results[0]["rows"]}
    assert counts == {"client": 5, "server": 5} and not output.lost
    assert output.results[1]["explanation"][0]["where"].endswith(" of 10")
    assert not output.diagnostics


def test_openssl_without_a_socket_is_named(tmp_path, tls):
    output = query("check http: count() < 99", command=scene("encrypted", tmp_path, "by hand"),
                   env=tls, status=UNKNOWN)
    assert re.search(r"used TLS.* \(1 time\)", output.stderr)


@pytest.mark.parametrize("family, is_accepted", [
    pytest.param(socket.AF_INET, False, marks=pytest.mark.everywhere("6.1", "6.12", slow=True)),
    (socket.AF_INET, True), (socket.AF_UNIX, False), (socket.AF_UNIX, True)])
def test_a_request_that_the_server_never_reads_leaves_a_check_unknown(family, is_accepted,
                                                                      tmp_path):
    with socket.socket(family) as listener, socket.socket(family) as client:
        listener.bind(str(tmp_path / "socket") if family == socket.AF_UNIX else ("127.0.0.1", 0))
        listener.listen()
        if is_accepted:
            client.connect(listener.getsockname())
        with listener.accept()[0] if is_accepted else listener.dup() as held, \
                Process(["sleep", 600], pass_fds=[held.fileno()]) as server, \
                start("check http: count(unfinished) == 0", "-p", server.pid) as tracer:
            if not is_accepted:
                client.connect(listener.getsockname())
            client.send(REQUEST)
            time.sleep(0.15)
            output = tracer.stop(status=UNKNOWN)
    assert "never read" in output.stderr


@pytest.mark.parametrize("at_once", [1, 2])
def test_explain_does_not_give_a_request_the_time_of_a_thread_that_it_shared(at_once):
    steps = [("ask", REQUEST * at_once), ("reply", REPLY * at_once)] * 20
    output = converse('http: explain(latency) where role == "server"', [Talk(steps)])
    whole, *parts = output.results[0]["explanation"]
    assert whole["where"] == f"the slowest 1 of {20 * at_once}"
    assert {part["part"].startswith("meanwhile ")
            for part in parts if part["part"] != "queue"} == {at_once > 1}

"""The tcp sources, against the test's own clock and sockets, and the kernel's counters.

The test is the client, in a network of its own. On the host, it and its children are the target.
"""

import contextlib
import errno
import os
import select
import socket
import struct
import time
from pathlib import Path

import pytest
from harness import GUEST, Process, start, workload
from harness.output import tables

ENDS = "laddr, lport, raddr, rport"
ME = os.getpid()
CLOSED_PORT = 9

pytestmark = pytest.mark.usefixtures("network")


class Responder(Process):
    def __init__(self, address, pause_ms=0):
        super().__init__(workload("responder", address, pause_ms))
        self.wait_for("\n")
        self.port = int(self.stdout)


def only(rows, **wanted):
    [row] = [row for row in rows if wanted.items() <= row.items()]
    return row


def ends_of(client):
    names = ENDS.split(", ")
    return dict(zip(names, client.getsockname()[:2] + client.getpeername()[:2]))


def mirrored(ends):
    return {"laddr": ends["raddr"], "lport": ends["rport"],
            "raddr": ends["laddr"], "rport": ends["lport"]}


def tcp_info(client):
    info = client.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 104)
    state, unacked, rtt_us, retransmits = struct.unpack("B23xI40xI28xI", info)
    return {"is_closed": state == 7, "unacked": unacked, "rtt": 1000 * rtt_us,
            "retransmits": retransmits}


def echo(client, size):
    client.sendall(bytes(size))
    assert len(client.recv(size, socket.MSG_WAITALL)) == size


def hang_up(tracer, client):
    """Returns once the kernel has closed the client's side, which then has no more to tell."""
    client.shutdown(socket.SHUT_WR)
    while client.recv(65536):
        pass
    tracer.wait_until(lambda: tcp_info(client)["is_closed"])


def abort(client):
    client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    client.close()


@pytest.mark.everywhere
def test_reply_tells_a_slow_peer_from_a_fast_one_on_old_connections_under_epoll():
    rounds = 10
    program = ("tcp.reply: count(), sum(latency), min(latency) by rport, pid, tid, role\n"
               "tcp.rtt: count(), min(rtt) by rport, pid")
    with contextlib.ExitStack() as stack:
        enter = stack.enter_context
        slow, fast = enter(Responder("127.0.0.1", 80)), enter(Responder("::1", 1))
        clients = {slow: enter(socket.create_connection(("127.0.0.1", slow.port))),
                   fast: enter(socket.create_connection(("::1", fast.port)))}
        poller, waited = enter(select.epoll()), {slow: 0, fast: 0}
        for client in clients.values():
            client.setblocking(False)
            poller.register(client, select.EPOLLIN)
        tracer = enter(start(program, "-p", ME))
        for _ in range(rounds):
            began, pending = time.monotonic_ns(), {}
            for peer, client in clients.items():
                client.send(b"?")
                pending[client.fileno()] = peer
            while pending:
                for descriptor, _ in poller.poll():
                    peer = pending.pop(descriptor)
                    waited[peer] += time.monotonic_ns() - began
                    clients[peer].recv(1)
        replies, round_trips = tables(tracer.stop())
        held = {peer: [answer["held"] for answer in peer.finish().reports] for peer in clients}

    # The responders are the target's children, and have rows of their own.
    for rows in replies, round_trips:
        assert [row["pid"] for row in rows].count(ME) == 2
        assert {row["pid"] for row in rows} == {ME, slow.pid, fast.pid}
    for peer in slow, fast:
        row = only(replies, rport=peer.port, pid=ME, tid=ME, role="client")
        assert row["count()"] == only(round_trips, rport=peer.port, pid=ME)["count()"] == rounds
        assert sum(held[peer]) <= row["sum(latency)"] <= waited[peer]
    assert only(replies, rport=slow.port)["min(latency)"] >= 80e6
    assert only(replies, rport=fast.port)["min(latency)"] < 80e6
    assert only(round_trips, rport=slow.port)["min(rtt)"] < 80e6


def test_reply_knows_which_end_it_is_on_old_connections_and_new():
    with (socket.create_server(("::", 0), family=socket.AF_INET6, dualstack_ipv6=True) as both,
          socket.create_server(("127.0.0.1", 0), backlog=0) as four,
          contextlib.ExitStack() as stack):
        def connect():
            for listener, address in (four, "127.0.0.1"), (both, "127.0.0.1"), (both, "::1"):
                # A client can choose its port, as a server does.
                client = socket.create_connection((address, listener.getsockname()[1]),
                                                  source_address=(address, 0))
                yield stack.enter_context(client), stack.enter_context(listener.accept()[0])

        pairs = list(connect())
        with start("tcp.reply: count() by lport, rport, role", "-p", ME) as tracer:
            pairs += connect()
            for client, server in pairs:
                for sender, receiver in 2 * [(client, server), (server, client)]:
                    sender.send(b"?")
                    receiver.recv(1)
            [replies] = tables(tracer.stop())

        assert len(replies) == 2 * len(pairs)
        for client, server in pairs:
            mine, theirs = client.getsockname()[1], server.getsockname()[1]
            assert only(replies, lport=mine, rport=theirs, role="client")["count()"] == 2
            assert only(replies, lport=theirs, rport=mine, role="server")["count()"] == 1


def test_reply_runs_from_the_first_send_to_the_arrival_and_survives_a_half_close():
    with (start("tcp.reply: count(), max(latency) by lport", "-p", ME) as tracer,
          socket.create_server(("127.0.0.1", 0)) as listener, contextlib.ExitStack() as stack):
        bounds = {}
        for closes_half in False, True:
            client = stack.enter_context(socket.create_connection(listener.getsockname()))
            server = stack.enter_context(listener.accept()[0])
            before_send = time.monotonic_ns()
            client.send(b"a")
            after_send = time.monotonic_ns()
            time.sleep(0.05)
            client.send(b"b")
            if closes_half:
                client.shutdown(socket.SHUT_WR)
            server.recv(2, socket.MSG_WAITALL)
            before_answer = time.monotonic_ns()
            server.send(b"c")
            client.recv(1) if closes_half else select.select([client], [], [])
            bounds[client.getsockname()[1]] = (before_answer - after_send,
                                               time.monotonic_ns() - before_send)
            time.sleep(0.05)
        [replies] = tables(tracer.stop())

    assert len(replies) == 2
    for port, (least, most) in bounds.items():
        row = only(replies, lport=port)
        assert row["count()"] == 1
        assert least <= row["max(latency)"] <= most


@pytest.mark.everywhere
def test_a_connection_has_its_ends_bytes_and_owner_in_each_family():
    program = (f"tcp: count(), max(duration) as took by {ENDS}, pid, rx, tx, rtt\n"
               f"tcp.connect: count(), max(latency) as took by {ENDS}, pid, error\n"
               'tcp.connect: count(raddr == "127.0.0.2") as four, count(raddr == "::1") as six')
    with start(program, "-p", ME) as tracer, Responder("::") as server:
        truths = []
        # The server's socket is IPv6 for them all, and so is the last client's.
        for address in "127.0.0.2", "::1", "::ffff:127.0.0.2":
            began = time.monotonic_ns()
            with socket.create_connection((address, server.port)) as client:
                connected = time.monotonic_ns()
                ends = {name: value.removeprefix("::ffff:") if "addr" in name else value
                        for name, value in ends_of(client).items()}
                for _ in range(3):
                    echo(client, 5000)
                closing = time.monotonic_ns()
                hang_up(tracer, client)
                truths.append((ends, tcp_info(client)["rtt"], connected - began,
                               closing - connected, time.monotonic_ns() - began))
        # A server's side that is in LAST_ACK has not yet closed.
        tracer.wait_until(lambda: " 09 " not in Path("/proc/thread-self/net/tcp6").read_text())
        closed, connects, [compared] = tables(tracer.stop())

    assert (len(closed), len(connects)) == (6, 3)
    for ends, rtt, connecting, least, most in truths:
        mine = only(closed, **ends, pid=ME, rx=15000, tx=15000)
        assert least <= mine["took"] <= most
        assert rtt <= mine["rtt"] < rtt + 1000
        assert only(closed, **mirrored(ends), pid=server.pid, rx=15000, tx=15000)["count()"] == 1
        assert 0 < only(connects, **ends, pid=ME, error=None)["took"] <= connecting
    assert compared == {"four": 2, "six": 1}


@pytest.mark.everywhere
def test_failed_connects_and_resets(network):
    program = ("tcp.connect: count() by raddr, rport, error, pid\n"
               f"tcp.reset: count() by {ENDS}, dir, pid\n"
               f"tcp: count(), max(duration) by {ENDS}, pid")
    with (socket.create_server(("127.0.0.1", 0)) as listener,
          socket.create_connection(listener.getsockname()) as old, listener.accept()[0] as victim,
          start(program, *([] if GUEST else ["-p", ME])) as tracer):
        for address in "127.0.0.2", "::1":
            with pytest.raises(ConnectionRefusedError):
                socket.create_connection((address, CLOSED_PORT))
        ends = ends_of(old)
        abort(old)
        with pytest.raises(ConnectionResetError):
            victim.recv(1)
        connects, resets, closed = tables(tracer.stop())

    assert len(connects) == 2
    for address in "127.0.0.2", "::1":
        only(connects, raddr=address, rport=CLOSED_PORT, error="ECONNREFUSED", pid=ME)
        only(resets, raddr=address, rport=CLOSED_PORT, dir="rx", pid=ME)
        if GUEST:
            only(resets, laddr=address, lport=CLOSED_PORT, dir="tx", pid=0)
    only(resets, **ends, dir="tx", pid=ME)
    only(resets, **mirrored(ends), dir="rx", pid=ME)
    sent = sum(row["count()"] for row in resets if row["dir"] == "tx")
    assert sent == (network.counters()["TcpOutRsts"] if GUEST else 1)
    # It was idle throughout, and when it began is not known. A refusal is not a connection.
    assert only(closed, **ends, pid=ME)["max(duration)"] is None
    assert len(closed) == 2


def test_a_connection_that_nobody_accepts_is_its_listeners_and_a_connect_can_be_abandoned():
    program = "tcp: count() by lport, pid\ntcp.connect: count(), min(latency) by error"
    with (socket.create_server(("127.0.0.1", 0), backlog=0) as listener,
          start(program, "-p", ME) as tracer, socket.socket() as impatient):
        port = listener.getsockname()[1]
        queued = socket.create_connection(("127.0.0.1", port))
        select.select([listener], [], [])
        impatient.setblocking(False)
        assert impatient.connect_ex(("127.0.0.1", port)) == errno.EINPROGRESS
        time.sleep(0.05)
        impatient.close()
        listener.close()
        queued.close()
        closed, connects = tables(tracer.stop())

    assert only(closed, lport=port, pid=ME)["count()"] == 1
    assert only(connects, error=None)["count()"] == 1
    assert only(connects, error="ECONNABORTED")["min(latency)"] >= 50e6


@pytest.mark.guest
def test_retransmits_under_loss_match_the_kernel_and_belong_to_the_sockets_owner(network):
    program = ("tcp.retransmit: sum(segments) as segments, count() by lport, pid\n"
               "tcp: count() by lport, retransmits, tx")
    with (Responder("127.0.0.1") as server, socket.socket() as client, start(program) as tracer,
          socket.socket() as listener, socket.socket() as silent):
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, 1000)
        client.connect(("127.0.0.1", server.port))
        network.impair("loss 10%")
        echoed = 0
        while echoed < 200_000 or not tcp_info(client)["retransmits"]:
            echo(client, 20_000)
            echoed += 20_000
        network.impair("loss 0%")
        port = client.getsockname()[1]
        hang_up(tracer, client)

        # A listener that waits for data ignores the end of the handshake, and repeats its SYN-ACK.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_DEFER_ACCEPT, 1)
        listener.bind(("127.0.0.1", 0))
        listener.listen()
        silent.connect(listener.getsockname())
        with listener.accept()[0]:
            retransmits, closed = tables(tracer.stop())
            counters, mine = network.counters(), tcp_info(client)["retransmits"]
        assert only(retransmits, lport=listener.getsockname()[1], pid=ME)["segments"] >= 1

    assert (sum(row["segments"] for row in retransmits)
            == counters["TcpRetransSegs"] - counters["TcpExtTCPRetransFail"])
    assert only(retransmits, lport=port, pid=ME)["segments"] == mine
    assert all(row["pid"] == server.pid for row in retransmits if row["lport"] == server.port)
    only(closed, lport=port, retransmits=mine, tx=echoed)


def test_round_trips_are_the_senders_own():
    with (socket.create_server(("127.0.0.1", 0)) as listener,
          socket.create_connection(listener.getsockname()) as client,
          listener.accept()[0] as server,
          start("tcp.rtt: count(), min(rtt), max(rtt) by lport", "-p", ME) as tracer):
        seen = []
        for _ in range(5):
            seen.append(tcp_info(client)["rtt"])
            client.send(b"?")
            server.recv(1)
            tracer.wait_until(lambda: not tcp_info(client)["unacked"])
        [[row]] = tables(tracer.stop())
        assert (row["lport"], row["count()"]) == (client.getsockname()[1], 5)

    assert min(seen) <= row["min(rtt)"] < min(seen) + 1000
    assert max(seen) <= row["max(rtt)"] < max(seen) + 1000

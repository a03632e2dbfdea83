"""The net sources, against datagrams that the test counts and the kernel's counters."""

import os
import socket

import pytest
from harness import start
from harness.output import flatten

ETHERNET, IPV4, IPV6, UDP = 14, 20, 40, 8


def udp(family=socket.AF_INET):
    return socket.socket(family, socket.SOCK_DGRAM)


def test_packets_count_once_each_way_with_their_headers_and_belong_to_no_task(network):
    program = f'net: count(), sum(bytes) by dir, pid, comm where dev == "{network.device}"'
    with start(program, "-p", os.getpid()) as tracer:
        for family, address in (socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "::1"):
            with udp(family) as end:
                end.bind((address, 0))
                for _ in range(50):
                    end.sendto(bytes(1000), end.getsockname())
                    end.recv(1000)
        output = tracer.stop()

    size = 50 * (IPV4 + IPV6) + 100 * (ETHERNET + UDP + 1000)
    assert sorted(output.rows, key=lambda row: row["dir"]) == [
        {"dir": way, "pid": 0, "comm": "[kernel]", "count()": 100, "sum(bytes)": size}
        for way in ("rx", "tx")]
    assert "whole system" in output.messages
    assert not output.lost


def test_drops_have_this_kernels_names_for_their_reasons(network):
    program = (f'net.drop: count(), count(reason == "NO_SOCKET") as unheard by reason '
               f'where dev == "{network.device}"')
    with start(program) as tracer, udp() as sender, udp() as deaf:
        deaf.bind(("127.0.0.1", 0))
        deaf.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        for _ in range(30):
            sender.sendto(b"nobody is there", ("127.0.0.1", 9))
            sender.sendto(bytes(1000), deaf.getsockname())
        tracer.wait_until(lambda: network.counters()["UdpNoPorts"] == 30)
        output = tracer.stop()

    assert output.column("reason", "count()") == {
        "NO_SOCKET": 30, "SOCKET_RCVBUFF": network.counters()["UdpRcvbufErrors"]}
    assert output.column("reason", "unheard") == {"NO_SOCKET": 30, "SOCKET_RCVBUFF": 0}


@pytest.mark.guest
def test_what_a_full_queue_drops_is_never_sent(network):
    program = "net.drop: count() by reason, dev\nnet: count(), sum(bytes) by dir, dev"
    with start(program) as tracer, udp() as end:
        end.bind(("127.0.0.1", 0))
        for _ in range(10):
            end.sendto(bytes(1000), end.getsockname())
            end.recv(1000)
        network.impair("delay 200s limit 5")
        for _ in range(25):
            end.sendto(b"wait", end.getsockname())
        drops, packets = ([flatten(row) for row in result["rows"]]
                          for result in tracer.stop().results)

    assert {"reason": "QDISC_DROP", "dev": network.device, "count()": 20} in drops
    assert sorted(packets, key=lambda row: row["dir"]) == [
        {"dir": way, "dev": network.device, "count()": 10,
         "sum(bytes)": 10 * (ETHERNET + IPV4 + UDP + 1000)} for way in ("rx", "tx")]

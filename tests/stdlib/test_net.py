"""The net sources, against datagrams that the test counts and the kernel's counters."""

import os
import socket
import struct
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from harness import start
from harness.output import flatten
from harness.setups.devices import load_module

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


STACKED = """
link add wire type veth peer name port
link add bond type bond mode active-backup
link set port master bond
link add link bond name outer type vlan proto 802.1ad id 7
link add link outer name inner type vlan id 1000
link add link bond name vlan type vlan id 7
link add link bond name unused type vlan id 8
link add link vlan name mac address 02:00:00:00:00:01 type macvlan
link add link vlan name other address 02:00:00:00:00:02 type macvlan
link add link bond name bridged type vlan id 9
link add name bridge0 address 02:00:00:00:00:01 type bridge mcast_snooping 0
link set bridged master bridge0
link add link wire name sender type vlan id 7
"""


def received():
    lines = Path("/proc/thread-self/net/dev").read_text().splitlines()[2:]
    return Counter({name.strip(): int(rest.split()[1])
                    for name, rest in (line.split(":") for line in lines)})


@pytest.mark.guest
def test_bonds_vlans_and_their_kin_receive_what_the_kernel_says_and_a_total_counts_once(network):
    for module in "veth", "8021q", "macvlan", "bridge":
        load_module(module)
    load_module("bonding", "max_bonds=0")
    # It would send packets of its own.
    Path("/proc/sys/net/ipv6/conf/default/disable_ipv6").write_text("1")
    subprocess.run(["ip", "-batch", "-"], input=STACKED, text=True, check=True)
    subprocess.run(["ip", "-batch", "-"], text=True, check=True,
                   input="".join(f"link set {name} up\n" for name in received()))
    # The tag of a frame from `sender` travels beside it, as when a network card has stripped it.
    frames = [("wire", []), ("wire", [0x8100, 7]), ("wire", [0x88a8, 7, 0x8100, 1000]),
              ("wire", [0x8100, 9]), ("wire", [0x8100, 99]), ("sender", [])]
    with (start("net: count(), sum(bytes) by dev, dir\nnet: count() by dir") as tracer,
          socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as end):
        before = received()
        for device, tags in frames * 5:
            header = bytes.fromhex("020000000001 020000000009")
            end.sendto(header + struct.pack(f"!{len(tags) + 1}H", *tags, 0x88b5) + bytes(100),
                       (device, 0))
        tracer.wait_until(lambda: (received() - before)["mac"] == 10)
        output, happened = tracer.stop(), received() - before
    by_dev, totals = ([flatten(row) for row in result["rows"]] for result in output.results)

    rows = {row["dev"]: row for row in by_dev if row["dir"] == "rx"}
    assert {name: row["count()"] for name, row in rows.items()} == happened == {
        "port": 30, "bond": 30, "vlan": 10, "mac": 10, "outer": 5, "inner": 5, "bridged": 5,
        "bridge0": 5}
    assert rows["vlan"]["sum(bytes)"] == 2 * rows["inner"]["sum(bytes)"] == 10 * (ETHERNET + 100)
    assert rows["bond"]["sum(bytes)"] == rows["port"]["sum(bytes)"]
    assert {row["dir"]: row["count()"] for row in totals} == {"rx": 30, "tx": 30}

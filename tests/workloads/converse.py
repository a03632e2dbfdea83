"""Plays both ends of scripted connections, in random pieces and through every kind of call.

Usage: converse.py SCRIPT, a pickled list of harness.requests.Talk's members.
"""

import contextlib
import os
import pickle
import random
import select
import socket
import sys
import tempfile
import time
from typing import Any


def connect(family: str) -> tuple[socket.socket, socket.socket]:
    kind, address = {
        "ipv4": (socket.AF_INET, ("127.0.0.1", 0)),
        "ipv6": (socket.AF_INET6, ("::1", 0)),
        "unix": (socket.AF_UNIX, f"\0useq-converse-{os.getpid()}")}[family]
    with socket.socket(kind) as listener:
        listener.bind(address)
        listener.listen()
        client = socket.socket(kind)
        client.connect(listener.getsockname())
        ends = client, listener.accept()[0]
    for end in ends:
        end.setblocking(False)
        # Large sends are then short.
        end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 65536)
        if family != "unix":
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return ends


def cut(data: bytes, chance: random.Random) -> list[bytes]:
    places = sorted(chance.randint(0, len(data)) for _ in range(chance.randint(0, 4)))
    return [data[start:end] for start, end in zip([0, *places], [*places, len(data)])]


def send(end: socket.socket, data: bytes, chance: random.Random) -> int:
    with contextlib.suppress(BlockingIOError):
        return chance.choice([
            lambda: os.write(end.fileno(), data), lambda: end.send(data),
            lambda: os.writev(end.fileno(), cut(data, chance)),
            lambda: end.sendmsg(cut(data, chance))])()
    return 0


def send_file(end: socket.socket, data: bytes, _: random.Random) -> int:
    with tempfile.TemporaryFile() as file, contextlib.suppress(BlockingIOError):
        file.write(data)
        file.flush()
        return os.sendfile(end.fileno(), file.fileno(), 0, len(data))
    return 0


def receive(end: socket.socket, size: int, chance: random.Random) -> int:
    select.select([end], [], [])
    buffers = [bytearray(len(piece)) for piece in cut(bytes(size), chance)]
    if chance.random() < 0.1:
        end.recv(size, socket.MSG_PEEK)
    return chance.choice([
        lambda: len(os.read(end.fileno(), size)), lambda: len(end.recv(size)),
        lambda: os.readv(end.fileno(), buffers), lambda: end.recvmsg_into(buffers)[0]])()


def piece_size(left: int, is_split: bool, chance: random.Random) -> int:
    return chance.choice([1, 2, 3, 7, 40, 300, left // 2 + 1, left]) if is_split else left


def play(steps: list[tuple[str, Any]], family: str, is_split: bool, seed: int) -> None:
    chance = random.Random(seed)
    client, server = connect(family)
    for action, data in steps:
        if action == "sleep":
            time.sleep(data)
            continue
        if action == "close":
            server.close()
            select.select([client], [], [])
            client.recv(1)
            continue
        sender, receiver = (client, server) if action == "ask" else (server, client)
        while data:
            piece = data[:piece_size(len(data), is_split, chance)]
            sent = (send_file if action == "sendfile" else send)(sender, piece, chance)
            data = data[sent:]
            while sent:
                sent -= receive(receiver, piece_size(sent, is_split, chance), chance)
    client.close()
    server.close()


with open(sys.argv[1], "rb") as script:
    for talk in pickle.load(script):
        play(**talk)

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
from collections.abc import Callable
from typing import Any

from loopback import connect


def open_ends(family: str) -> tuple[socket.socket, socket.socket]:
    listener, client = connect(family)
    with listener:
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
    calls: list[Callable[[], int]] = [
        lambda: os.write(end.fileno(), data), lambda: end.send(data),
        lambda: os.writev(end.fileno(), cut(data, chance)), lambda: end.sendmsg(cut(data, chance))]
    with contextlib.suppress(BlockingIOError):
        return chance.choice(calls)()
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
    calls: list[Callable[[], int]] = [
        lambda: len(os.read(end.fileno(), size)), lambda: len(end.recv(size)),
        lambda: os.readv(end.fileno(), buffers), lambda: end.recvmsg_into(buffers)[0]]
    return chance.choice(calls)()


def piece_size(left: int, is_split: bool, chance: random.Random) -> int:
    return chance.choice([1, 2, 3, 7, 40, 300, left // 2 + 1, left]) if is_split else left


def play(steps: list[tuple[str, Any]], family: str, is_split: bool, seed: int) -> None:
    chance = random.Random(seed)
    client, server = open_ends(family)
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

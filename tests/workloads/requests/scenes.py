"""Requests with pauses in known places.

Usage: scenes.py SCENE ARGUMENT..., where a scene is a function below.
"""

import ctypes
import json
import mmap
import os
import socket
import struct
import sys
import time

from loopback import connect

REQUEST, REPLY = b"GET /a HTTP/1.1\r\n\r\n", b"HTTP/1.1 204 No Content\r\n\r\n"


def report(**values: object) -> None:
    with open(os.environ["WORKLOAD_REPORT"], "a") as file:
        print(json.dumps(values), file=file)


def late(family: str, pause: str) -> None:
    """The server pauses before it accepts, and again before it replies."""
    listener, client = connect(family)
    ports = [None, None] if "unix" in family else [client.getsockname()[1], client.getpeername()[1]]
    began = time.monotonic_ns()
    client.send(REQUEST)
    times, to_parent = os.pipe()
    if not (child := os.fork()):
        time.sleep(float(pause))
        server = listener.accept()[0]
        server.recv(99)
        read = time.monotonic_ns()
        time.sleep(float(pause))
        server.send(REPLY)
        os.write(to_parent, struct.pack("qq", read - began, time.monotonic_ns() - began))
        os._exit(0)
    client.recv(99)
    client_time = time.monotonic_ns() - began
    until_read, until_sent = struct.unpack("qq", os.read(times, 16))
    os.wait()
    report(client=os.getpid(), server=child, ports=ports, client_time=client_time,
           until_read=until_read, until_sent=until_sent)


def behind(pause: str) -> None:
    listener, client = connect()
    client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    server = listener.accept()[0]
    for _ in range(2):
        client.send(REQUEST)
        time.sleep(float(pause))
    server.recv(99)
    server.send(REPLY * 2)


def lookups(pause: str) -> None:
    def ask(identity: int, label: bytes) -> None:
        client.sendto(struct.pack(">6HB", identity, 0x100, 1, 0, 0, 0, len(label)) + label +
                      b"\4test\0\0\1\0\1", server.getsockname())

    def answer(message: bytes) -> None:
        server.sendto(message[:2] + b"\x81\x80" + message[4:], client.getsockname())
        client.recvfrom(99)

    with socket.socket(type=socket.SOCK_DGRAM) as server, socket.socket(
            type=socket.SOCK_DGRAM) as client:
        server.bind(("127.0.0.1", 0))
        client.bind(("127.0.0.1", 0))
        ask(1, b"first")
        answer(server.recvfrom(99)[0])
        for identity, label in enumerate([b"retried", b"lost", b"second"], 2):
            ask(identity, label)
        time.sleep(float(pause))
        ask(2, b"retried")
        _, _, second, retried = (server.recvfrom(99)[0] for _ in range(4))
        answer(second)
        answer(retried)
        report(ports=[server.getsockname()[1], client.getsockname()[1]])


def ring() -> None:
    """Sends one request through io_uring."""
    setup, enter, send, entries_offset, array_member = 425, 426, 26, 0x10000000, 64
    libc, parameters = ctypes.CDLL(None), ctypes.create_string_buffer(120)
    descriptor = libc.syscall(setup, 1, parameters)
    tail, array = (struct.unpack_from("I", parameters, at)[0] for at in (44, array_member))
    queue, entries = mmap.mmap(descriptor, array + 4), mmap.mmap(descriptor, 64,
                                                                 offset=entries_offset)
    listener, client = connect()
    data = ctypes.create_string_buffer(REQUEST)
    struct.pack_into("BBHiQQI", entries, 0, send, 0, 0, client.fileno(), 0, ctypes.addressof(data),
                     len(REQUEST))
    struct.pack_into("I", queue, tail, 1)
    assert libc.syscall(enter, descriptor, 1, 1, 1, None, 0) == 1
    assert listener.accept()[0].recv(99, socket.MSG_PEEK) == REQUEST


def encrypted(folder: str, by_hand: str = "") -> None:
    """By hand, the client moves OpenSSL's bytes to and from the socket itself, as asyncio does."""
    import asyncio
    import ssl

    async def ask_by_hand() -> None:
        reader, writer = await asyncio.open_connection(sock=client, ssl=trusting,
                                                       server_hostname="a")
        for _ in range(5):
            writer.write(REQUEST)
            await reader.readexactly(len(REPLY))

    listener, client = connect()
    serving, trusting = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl._create_unverified_context()
    serving.load_cert_chain(f"{folder}/cert", f"{folder}/key")
    if not os.fork():
        server = serving.wrap_socket(listener.accept()[0], server_side=True)
        for _ in range(5):
            server.recv(99)
            server.send(REPLY)
        os._exit(0)
    if by_hand:
        asyncio.run(ask_by_hand())
    else:
        secured = trusting.wrap_socket(client)
        for _ in range(5):
            secured.send(REQUEST)
            secured.recv(99)
    os.wait()


globals()[sys.argv[1]](*sys.argv[2:])

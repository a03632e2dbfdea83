"""For the workloads that play both ends of a connection."""

import os
import socket
from typing import Any

FAMILIES: dict[str, tuple[socket.AddressFamily, Any]] = {
    "ipv4": (socket.AF_INET, ("127.0.0.1", 0)), "ipv6": (socket.AF_INET6, ("::1", 0)),
    "unix": (socket.AF_UNIX, f"\0useq-loopback-{os.getpid()}"),
    "named-unix": (socket.AF_UNIX, f"\0useq-loopback-{os.getpid()}")}


def connect(family: str = "ipv4") -> tuple[socket.socket, socket.socket]:
    """A listener, and a client that it has yet to accept."""
    kind, address = FAMILIES[family]
    listener, client = socket.socket(kind), socket.socket(kind)
    listener.bind(address)
    listener.listen()
    if family == "named-unix":
        client.bind(address + "-client")
    client.connect(listener.getsockname())
    return listener, client

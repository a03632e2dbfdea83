"""Usage: waits.py FOLDER. Waits once in each of many ways, each on a thread of that name, and
reports for each what it waited on, whether it was owed that, and the thread that ended the wait."""

import ctypes
import fcntl
import json
import os
import select
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Optional

LIBC = ctypes.CDLL(None)
PR_SET_NAME = 15


def sleeps(task: Path) -> bool:
    before = (task / "status").read_text()
    time.sleep(0.06)
    return "\tS (" in before and (task / "status").read_text() == before


def report(name: str, on: str, thing: Optional[str], owed: bool, waker: Optional[int]) -> None:
    with open(os.environ["WORKLOAD_REPORT"], "a") as file:
        print(
            json.dumps({
                "comm": name,
                "on": on,
                "object": thing,
                "owed": owed,
                "waker_tid": waker
            }), file=file)


def case(name: str, on: str, thing: Optional[str], owed: bool, wait: Callable[[], object],
         release: Callable[[], object]) -> None:
    """The thread has its name only while it waits."""
    def run() -> None:
        LIBC.prctl(PR_SET_NAME, name.encode())
        wait()
        LIBC.prctl(PR_SET_NAME, b"done")

    thread = threading.Thread(target=run)
    thread.start()
    while not sleeps(Path(f"/proc/self/task/{thread.native_id}")):
        pass
    release()
    thread.join()
    report(name, on, thing, owed, os.getpid())


def connected(family: int, address: Any) -> tuple[socket.socket, socket.socket, Any]:
    with socket.socket(family) as listener:
        listener.bind(address)
        listener.listen()
        client = socket.socket(family)
        client.connect(listener.getsockname())
        return client, listener.accept()[0], listener.getsockname()


def with_epoll(watched: socket.socket) -> None:
    with select.epoll() as poller:
        poller.register(watched, select.EPOLLIN)
        poller.poll()
    watched.recv(9)


def with_poll(watched: socket.socket) -> bytes:
    poller = select.poll()
    poller.register(watched, select.POLLIN)
    poller.poll()
    return watched.recv(9)


def conversation(prefix: str, on: str, thing: str, client: socket.socket,
                 server: socket.socket) -> None:
    ways: dict[str, Callable[[socket.socket], object]] = {
        "read": lambda end: end.recv(9), "epoll": with_epoll, "poll": with_poll}
    for way, receive in ways.items():
        is_read = way == "read"
        case(f"{prefix}-ask-{way}", on, thing, True, lambda: (client.send(b"?"), receive(client)),
             lambda: (server.recv(9), server.send(b"!")))
        case(f"{prefix}-idle-{way}", on if is_read else "poll", thing if is_read else None, False,
             lambda: receive(server), lambda: client.send(b"?"))


def sockets(folder: str) -> None:
    client, server, address = connected(socket.AF_INET, ("127.0.0.1", 0))
    conversation("tcp", "tcp", f"127.0.0.1:{address[1]}", client, server)
    client, server, address = connected(socket.AF_INET6, ("::1", 0))
    conversation("six", "tcp", f"[::1]:{address[1]}", client, server)
    client, server, address = connected(socket.AF_UNIX, f"{folder}/socket")
    conversation("unix", "unix", address, client, server)
    case("unix-full", "unix", address, True, lambda: server.sendall(bytes(1 << 20)),
         lambda: client.recv(1 << 20, socket.MSG_WAITALL))
    client, server = socket.socket(type=socket.SOCK_DGRAM), socket.socket(type=socket.SOCK_DGRAM)
    with socket.socket(type=socket.SOCK_DGRAM) as spare:
        spare.bind(("127.0.0.1", 0))
        address = spare.getsockname()
    server.bind(address)
    client.connect(address)
    case("udp-ask", "udp", f"127.0.0.1:{address[1]}", True, lambda:
         (client.send(b"?"), with_poll(client)), lambda: server.sendto(*server.recvfrom(9)))
    case("udp-idle", "udp", f"127.0.0.1:{address[1]}", False, lambda: server.recv(9),
         lambda: client.send(b"?"))


def pipes_and_locks(folder: str) -> None:
    reader, writer = os.pipe()
    name = os.readlink(f"/proc/self/fd/{reader}")
    case("pipe-empty", "pipe", name, False, lambda: os.read(reader, 1),
         lambda: os.write(writer, b"."))
    case("pipe-full", "pipe", name, True, lambda: os.write(writer, bytes(70000)),
         lambda: os.read(reader, 70000))
    with open(f"{folder}/lock", "w") as held, open(f"{folder}/lock") as wanted:
        fcntl.flock(held, fcntl.LOCK_EX)
        case("flock", "file-lock", held.name, True, lambda: fcntl.flock(wanted, fcntl.LOCK_EX),
             lambda: fcntl.flock(held, fcntl.LOCK_UN))
    mutex, semaphore = ctypes.create_string_buffer(64), ctypes.create_string_buffer(64)
    LIBC.pthread_mutex_lock(mutex)
    case("mutex", "futex", hex(ctypes.addressof(mutex)), True,
         lambda: LIBC.pthread_mutex_lock(mutex), lambda: LIBC.pthread_mutex_unlock(mutex))
    case("semaphore", "futex", hex(ctypes.addressof(semaphore)), False,
         lambda: LIBC.sem_wait(semaphore), lambda: LIBC.sem_post(semaphore))


def children() -> None:
    LIBC.prctl(PR_SET_NAME, b"parent")
    with subprocess.Popen(["sleep", "0.4"]) as child:
        report("parent", "child", f"PID {child.pid}", True, child.pid)
    report("sleep", "timer", None, False, None)
    LIBC.prctl(PR_SET_NAME, b"halted")
    if not (pid := os.fork()):
        os.kill(os.getpid(), signal.SIGSTOP)
        os._exit(0)
    LIBC.prctl(PR_SET_NAME, b"done")
    os.waitpid(pid, os.WUNTRACED)
    time.sleep(0.1)
    os.kill(pid, signal.SIGCONT)
    os.waitpid(pid, 0)
    report("halted", "stopped", None, True, os.getpid())


sockets(sys.argv[1])
pipes_and_locks(sys.argv[1])
children()

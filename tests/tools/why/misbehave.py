"""Small programs with one trouble each. They print a line once it has begun.

Usage: misbehave.py NAME [PORT | PATH]
"""

import ctypes
import mmap
import os
import resource
import select
import socket
import sys
import threading
import time
import zlib
from collections.abc import Callable
from queue import SimpleQueue


def ready() -> None:
    print("ready", flush=True)


def start(count: int, work: Callable[[], object]) -> None:
    for _ in range(count):
        threading.Thread(target=work, daemon=True).start()


def idle_pool() -> None:
    """Workers on a queue, a thread on an event and a server in accept. A job comes now and then."""
    jobs: SimpleQueue[int] = SimpleQueue()

    def work() -> None:
        while jobs.get():
            pass

    start(6, work)
    start(1, threading.Event().wait)
    start(1, socket.create_server(("127.0.0.1", 0)).accept)
    ready()
    while True:
        jobs.put(1)
        time.sleep(0.2)


def hot_thread() -> None:
    """Three threads hand their work to a fourth, which does it without the interpreter's lock."""
    jobs: SimpleQueue[threading.Event] = SimpleQueue()
    page = os.urandom(1 << 20)

    def submit() -> None:
        while True:
            jobs.put(done := threading.Event())
            done.wait()

    start(3, submit)
    ready()
    while True:
        done = jobs.get()
        zlib.compress(page)
        done.set()


def one_lock() -> None:
    lock = threading.Lock()

    def work() -> None:
        while True:
            with lock:
                time.sleep(0.02)

    start(4, work)
    ready()
    work()


def deadlock() -> None:
    """A pthread mutex is 40 bytes of zeros at first, and this thread takes it twice."""
    import ctypes
    mutex, lock = ctypes.create_string_buffer(64), ctypes.CDLL(None).pthread_mutex_lock
    lock(mutex)
    ready()
    lock(mutex)


def deaf_receiver() -> None:
    receiver = socket.socket(type=socket.SOCK_DGRAM)
    receiver.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    receiver.bind(("127.0.0.1", int(sys.argv[2])))
    ready()
    while receiver.recv(100):
        time.sleep(0.5)


def recovered_receiver() -> None:
    """It has dropped more than any other will, but that is over."""
    receiver = socket.socket(type=socket.SOCK_DGRAM)
    receiver.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    receiver.bind(("127.0.0.1", 0))
    for _ in range(20_000):
        receiver.sendto(b"hello", receiver.getsockname())
    ready()
    while receiver.recv(100):
        pass


def datagrams() -> None:
    sender = socket.socket(type=socket.SOCK_DGRAM)
    ready()
    while True:
        for _ in range(20):
            sender.sendto(b"hello", ("127.0.0.1", int(sys.argv[2])))
        time.sleep(0.05)


def breeder() -> None:
    ready()
    while True:
        try:
            if os.fork() == 0:
                time.sleep(1000)
        except OSError:
            time.sleep(0.05)


def glutton() -> None:
    """Waits for a line, and then takes all the memory that there is."""
    hoard = [b"x" * (16 << 20)]
    ready()
    sys.stdin.readline()
    while True:
        hoard.append(b"x" * (4 << 20))


def thrasher() -> None:
    pages = mmap.mmap(os.open(sys.argv[2], os.O_RDONLY), 32 << 20, prot=mmap.PROT_READ)
    ready()
    while True:
        pages[::mmap.PAGESIZE * 4]


def browser() -> None:
    """It reads at random, so few pages are in active use, and the kernel counts few stalls."""
    disk = os.open(sys.argv[2], os.O_RDONLY)
    os.posix_fadvise(disk, 0, 0, os.POSIX_FADV_RANDOM)
    ready()
    while True:
        os.pread(disk, 1 << 16, int.from_bytes(os.urandom(2)) % 1024 << 16)


def committer() -> None:
    journal = os.open(sys.argv[2], os.O_WRONLY | os.O_CREAT)
    ready()
    while True:
        os.pwrite(journal, b"x" * 4096, 0)
        os.fsync(journal)


def rereader() -> None:
    disk = os.open(sys.argv[2], os.O_RDONLY)
    while True:
        try:
            os.pread(disk, 4096, 0)
        except OSError:
            ready()
        time.sleep(0.05)


def leak() -> None:
    resource.setrlimit(resource.RLIMIT_NOFILE, (40, 40))
    ready()
    while True:
        try:
            os.open("/dev/null", os.O_RDONLY)
        except OSError:
            time.sleep(0.05)


def former_client() -> None:
    """It asks until three segments have been sent again, then rests with its connection open."""
    connection = socket.create_connection(("127.0.0.1", int(sys.argv[2])))
    total_retransmits = slice(100, 104)  # of struct tcp_info
    while int.from_bytes(connection.getsockopt(socket.SOL_TCP, socket.TCP_INFO, 104)
                         [total_retransmits], sys.byteorder) < 3:
        connection.sendall(b"?")
        connection.recv(100)
    ready()
    time.sleep(1000)


def watcher() -> None:
    libc = ctypes.CDLL(None)
    instance = libc.inotify_init()
    ready()
    while True:
        for folder in b"/", b"/etc", b"/usr":
            libc.inotify_add_watch(instance, folder, 2)
        time.sleep(0.05)


def serve(delay: float) -> None:
    listener = socket.create_server(("127.0.0.1", int(sys.argv[2])))

    def answer() -> None:
        with listener.accept()[0] as connection:
            while request := connection.recv(100):
                time.sleep(delay)
                connection.sendall(request)

    start(8, answer)
    ready()
    threading.Event().wait()


def ask(threads: int, pause: float) -> None:
    def converse(connection: socket.socket) -> None:
        while True:
            connection.sendall(b"hello")
            connection.recv(100)
            time.sleep(pause)

    connections = [socket.create_connection(("127.0.0.1", int(sys.argv[2])))
                   for _ in range(threads)]
    for connection in connections[1:]:
        threading.Thread(target=converse, args=[connection]).start()
    ready()
    converse(connections[0])


def reporter() -> None:
    """It expects no answer, and waits for its input."""
    with socket.create_connection(("127.0.0.1", int(sys.argv[2]))) as connection:
        connection.sendall(b"hello")
        poller = select.poll()
        poller.register(sys.stdin, select.POLLIN)
        ready()
        poller.poll()


def impatient_client() -> None:
    """With a timeout, Python reads by way of poll()."""
    socket.setdefaulttimeout(600)
    ask(1, 0)


def record_lock() -> None:
    """Of the kind that belongs to an open file, and so to no one process."""
    import fcntl
    import struct
    with open(sys.argv[2], "w") as file:
        fcntl.fcntl(file, fcntl.F_OFD_SETLKW, struct.pack("hhqqi4x", fcntl.F_WRLCK, 0, 0, 0, 0))
        ready()
        sys.stdin.readline()


def recovered_acceptor() -> None:
    """Its queue has overflowed more than any other will, and is still full, but nobody calls."""
    listener = socket.create_server(("127.0.0.1", 0), backlog=1)
    for _ in range(2000):
        with socket.socket() as connection:
            connection.setblocking(False)
            connection.connect_ex(listener.getsockname())
    ready()
    sys.stdin.readline()


def slow_acceptor() -> None:
    listener = socket.create_server(("127.0.0.1", int(sys.argv[2])), backlog=2)
    ready()
    while True:
        listener.accept()[0].close()
        time.sleep(0.5)


def crowd() -> None:
    def knock() -> None:
        while True:
            with socket.socket() as connection:
                connection.settimeout(0.3)
                connection.connect_ex(("127.0.0.1", int(sys.argv[2])))
            time.sleep(0.05)

    start(3, knock)
    ready()
    knock()


def hasty_caller() -> None:
    """Its sockets are gone before anyone can list them, and before a segment is sent again."""
    ready()
    while True:
        with socket.socket() as connection:
            connection.setblocking(False)
            connection.connect_ex(("127.0.0.1", int(sys.argv[2])))
        time.sleep(0.05)


PROGRAMS: dict[str, Callable[[], None]] = {
    "idle-pool": idle_pool, "hot-thread": hot_thread, "one-lock": one_lock, "glutton": glutton,
    "thrasher": thrasher, "committer": committer, "rereader": rereader, "leak": leak,
    "slow-acceptor": slow_acceptor, "crowd": crowd, "deadlock": deadlock, "breeder": breeder,
    "deaf-receiver": deaf_receiver, "datagrams": datagrams, "browser": browser,
    "recovered-receiver": recovered_receiver, "recovered-acceptor": recovered_acceptor,
    "reporter": reporter, "impatient-client": impatient_client,
    "record-lock": record_lock, "watcher": watcher, "former-client": former_client,
    "hasty-caller": hasty_caller,
    "quick-server": lambda: serve(0), "slow-server": lambda: serve(0.08),
    "hung-server": lambda: serve(1000),
    "client": lambda: ask(1, 0), "clients": lambda: ask(6, 0.05),
}

if __name__ == "__main__":
    PROGRAMS[sys.argv[1]]()

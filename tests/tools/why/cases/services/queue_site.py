"""A site whose requests share things, and jobs that wait in ways that they should not."""

import os
import select
import socket
import subprocess
import sys
import threading
import time
import urllib.request

from site_base import application, cache, execute, route  # noqa: F401

permits = threading.Semaphore(2)
prices, first, second = threading.Lock(), threading.Lock(), threading.Lock()
news = threading.Event()


@route
def ping() -> str:
    return "pong"


@route
def pooled() -> object:
    with permits:
        return execute("SELECT pg_sleep(0.04)")


@route
def price() -> str:
    with prices:
        return "9.99"


@route
def inbox() -> bool:
    return news.wait(3)


@route
def itself() -> bytes:
    with urllib.request.urlopen(f"http://127.0.0.1:{os.environ['PORT']}/app/ping") as reply:
        return bytes(reply.read())


@route
def notify() -> None:
    threading.Thread(target=news.wait).start()


def refresh_prices() -> None:
    while True:
        with prices:
            time.sleep(0.25)
        time.sleep(1.5)


def resize_images() -> None:
    while True:
        sum(pixel * pixel for pixel in range(100_000))


def transfer(one: threading.Lock, other: threading.Lock, both: threading.Barrier) -> None:
    with one:
        both.wait()
        print("locked")
        with other:
            pass


def cross_locks() -> None:
    both = threading.Barrier(2)
    threading.Thread(target=transfer, args=(first, second, both)).start()
    transfer(second, first, both)


def wait_before_reading() -> None:
    with subprocess.Popen(["seq", "1000000"], stdout=subprocess.PIPE) as child:
        print("started")
        child.wait()


def spin_on_socket() -> None:
    quiet, _other_end = socket.socketpair()
    print("started")
    while not select.select([quiet], [], [], 0)[0]:
        pass


def poll_queue() -> None:
    print("started")
    while not cache().lpop("jobs"):
        time.sleep(0.0005)


def reconnect() -> None:
    print("started")
    while True:
        with socket.socket() as connection:
            connection.connect_ex(("127.0.0.1", 1))
        time.sleep(0.002)


def collect_slowly() -> None:
    with socket.create_server(("127.0.0.1", int(os.environ["PORT"]))) as listener:
        while True:
            with listener.accept()[0] as connection:
                while connection.recv(1 << 17):
                    time.sleep(0.02)


def upload() -> None:
    with socket.create_connection(("127.0.0.1", int(os.environ["UPSTREAM"]))) as connection:
        while True:
            connection.sendall(bytes(1 << 20))
            print("sent")


if background := os.environ.get("BACKGROUND"):
    threading.Thread(target=globals()[background], daemon=True).start()
if __name__ == "__main__":
    globals()[sys.argv[1]]()

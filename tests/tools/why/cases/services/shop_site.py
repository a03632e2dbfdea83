"""A shop, for gunicorn. A case chooses its trouble by the routes that it asks for."""

import contextlib
import fcntl
import functools
import json
import mmap
import os
import random
import socket
import subprocess
import time
from typing import Any

from site_base import application, cache, call, connect_database, execute, own, route

__all__ = ["application"]
seen_requests: list[bytes] = []


@route
def home() -> object:
    return json.dumps([{"id": number, "name": f"product {number}"} for number in range(20)])


@route
def product() -> object:
    return execute("SELECT name FROM products WHERE id = %s", random.randint(1, 1000))


@route
def reserve() -> object:
    return execute("UPDATE products SET stock = stock - 1 WHERE id = 7")


@route
def order_history() -> object:
    return execute("SELECT id FROM orders WHERE email = %s", f"{random.randint(1, 9999)}@shop.test")


@route
def sales_report() -> object:
    return execute("SELECT count(DISTINCT a.name || b.name) FROM products a JOIN products b"
                   " ON a.id %% %s = b.id %% 3", 3)


@route
def account() -> object:
    with contextlib.closing(connect_database()) as connection:
        return execute("SELECT name FROM products WHERE id = 1", connection=connection)


@route
def catalogue() -> object:
    return [execute("SELECT name FROM products WHERE id = %s", number)
            for number, in execute("SELECT id FROM products")]


@route
def add_review() -> object:
    return execute("INSERT INTO reviews VALUES (%s)", random.randint(1, 1000))


@route
def session() -> object:
    return cache().get(f"session:{random.randrange(1000)}")


@route
def enqueue() -> object:
    return cache().rpush("mail", "welcome")


@route
def availability() -> object:
    return call("stock")


@route
def shipping() -> object:
    return call("quote")


@route
def checkout() -> object:
    return reserve(), shipping()


@route
def print_label() -> object:
    return call("label")


@route
def recommend() -> object:
    for _ in range(200):
        if call("suggestions") == 200:
            return "personal"
    return "popular"


@route
def notify_partner() -> object:
    return socket.getaddrinfo("partner.shop.test", 443, socket.AF_INET, socket.SOCK_STREAM)


@route
def tax() -> object:
    if not hasattr(own, "tax"):
        own.tax = socket.create_connection(("127.0.0.1", int(os.environ["UPSTREAM"])))
    body = b'{"total": 100}'
    own.tax.sendall(b"POST /app/tax HTTP/1.1\r\nHost: tax\r\nContent-Length: 14\r\n\r\n")
    own.tax.sendall(body)
    return own.tax.recv(4096)


@functools.cache
def search_index() -> list[Any]:
    return [[[]] for _ in range(1_200_000)]


@route
def search() -> object:
    if not hasattr(own, "results"):
        own.results = []
    # Each node refers to itself and outlives the young collections, so only a full one frees it.
    nodes: list[list[Any]] = [[] for _ in range(6000)]
    for node in nodes:
        node.append(node)
    own.results = [nodes, *own.results[:2]]
    return len(search_index())


@route
def track() -> object:
    with open("events.fifo", "w") as log:
        return log.write(json.dumps({"event": "view", "headers": "x" * 2000}) + "\n")


@route
def save_cart() -> object:
    with open("carts.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        return lock.write("saved")


@route
def thumbnail() -> object:
    return subprocess.check_output(
        "for size in $(seq 20); do echo $size | md5sum | cut -c1-8; done", shell=True)


@route
def personalize() -> object:
    seen_requests.append(os.urandom(1000) * 100)
    return len(seen_requests)


@route
def pay() -> object:
    with open(os.environ["DATA"], "a") as journal:
        print(time.time(), file=journal, flush=True)
        os.fsync(journal.fileno())
    return "paid"


@route
def photo() -> object:
    with open(os.open(os.environ["DATA"], os.O_RDONLY | os.O_DIRECT), "rb", 0) as store:
        return os.preadv(store.fileno(), [mmap.mmap(-1, 65536)], random.randrange(1000) << 16)

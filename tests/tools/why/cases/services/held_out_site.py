"""More of the shop's routes, for gunicorn."""

import functools
import http.client
import json
import os
import queue
import random
import threading
import time
from typing import Any

from shop_site import application
from site_base import call, connect_database, execute, route

__all__ = ["application"]
connections: queue.Queue[Any] = queue.Queue()


@route
def place_order() -> object:
    connection = connections.get()
    try:
        execute("SELECT stock FROM products WHERE id = 1", connection=connection)
        return call("label")
    finally:
        connections.put(connection)


@route
def update_stock() -> object:
    execute("SET lock_timeout = '1s'")
    return execute("UPDATE products SET stock = stock - 1 WHERE id = 7")


def train_model() -> None:
    while True:
        sum(weight * weight % 7 for weight in range(1_000_000))
        time.sleep(0.01)


@route
def profile() -> object:
    return call("preferences")


@route
def preferences() -> object:
    time.sleep(0.02)
    accounts = http.client.HTTPConnection("127.0.0.1", int(os.environ["ACCOUNTS"]))
    accounts.request("GET", "/app/home")
    return accounts.getresponse().read()


@route
def price_list() -> object:
    with open("prices.csv", "rb", buffering=0) as prices:
        return sum(1 for _ in iter(prices.readline, b""))


@route
def render() -> object:
    return len(json.dumps([{"id": number} for number in range(3000)]))


@functools.lru_cache(maxsize=300)
def page(number: int) -> bytes:
    return os.urandom(1000) * 100


@route
def cached_page() -> object:
    return len(page(random.randrange(100_000)))


@route
def look_up() -> object:
    with open(os.environ["DATA"], "rb", buffering=0) as index:
        os.posix_fadvise(index.fileno(), 0, 0, os.POSIX_FADV_RANDOM)
        return [len(os.pread(index.fileno(), 65536, random.randrange(1500) << 16))
                for _ in range(16)]


for _ in range(int(os.environ.get("POOL", 0))):
    connections.put(connect_database())
if "TRAINS" in os.environ:
    threading.Thread(target=train_model, daemon=True).start()

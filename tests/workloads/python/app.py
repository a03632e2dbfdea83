"""Usage: app.py calls|blocked|busy|spin. Each prints "ready", and starts at a line of input."""

import asyncio
import os
import sys
import threading
import time
import zlib

from shop import orders


def generated(number: int) -> None:
    """Its code is freed each time, and the next takes the same addresses."""
    names = {"mark": orders.mark}
    exec(compile(f"def made_{number}(): mark({number})\nmade_{number}()", f"<{number}>", "exec"),
         names)
    names.clear()


def calls() -> None:
    order = orders.Order(1)
    order.total(2)
    orders.recurse(400, 3)
    order.größe
    sum(orders.all_items(5))
    asyncio.run(orders.serve(6))
    orders.through_c(7)
    thread = threading.Thread(target=order.total, args=[8])
    thread.start()
    thread.join()
    if not os.fork():
        order.total(9)
        os._exit(0)
    os.wait()
    # Enough for the interpreter to specialise the calls.
    for number in range(100, 140):
        orders.Order(number)
        generated(number + 100)
    orders.mark(10)
    os._exit(0)


def wait_for_ever(lock: threading.Lock) -> None:
    lock.acquire()


def blocked() -> None:
    sys.stdin.readline()


def spin() -> None:
    while True:
        add_up()


def add_up() -> int:
    return sum(number * number for number in range(5000))


def pack() -> bytes:
    return zlib.compress(os.urandom(20000))


def busy() -> None:
    end = time.process_time() + 0.6
    while time.process_time() < end:
        add_up()
        sorted([1], key=lambda _: pack())
    os._exit(0)


if sys.argv[1] == "blocked":
    held = threading.Lock()
    held.acquire()
    for _ in range(int(os.environ.get("THREADS", 1))):
        threading.Thread(target=wait_for_ever, args=[held], daemon=True).start()
print("ready", flush=True)
sys.stdin.readline()
globals()[sys.argv[1]]()

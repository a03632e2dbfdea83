"""The client. For each request it prints when it ended, its milliseconds, its status and its path.

Usage: visitors.py PORT RATE CONNECTIONS TIMEOUT PATH...
"""

import http.client
import itertools
import os
import queue
import random
import sys
import time
from concurrent.futures import ThreadPoolExecutor

port, rate, connections, timeout, *paths = sys.argv[1:]
idle: queue.LifoQueue[http.client.HTTPConnection] = queue.LifoQueue()


def ask(connection: http.client.HTTPConnection, path: str) -> int:
    is_reused = connection.sock is not None
    try:
        connection.request("GET", f"/app/{path}")
        reply = connection.getresponse()
        reply.read()
        return reply.status
    except (OSError, http.client.HTTPException) as error:
        connection.close()
        # A server may close a connection that has been idle.
        return ask(connection, path) if is_reused and isinstance(error, ConnectionError) else 0


def visit(connection: http.client.HTTPConnection, path: str) -> None:
    start = time.monotonic()
    status = ask(connection, path)
    end = time.monotonic()
    os.write(1, f"{end:.4f} {(end - start) * 1000:.2f} {status} {path}\n".encode())
    idle.put(connection)


for _ in range(int(connections)):
    idle.put(http.client.HTTPConnection("127.0.0.1", int(port), timeout=float(timeout)))
with ThreadPoolExecutor(int(connections)) as threads:
    for next_path in itertools.cycle(paths):
        threads.submit(visit, idle.get(), next_path)
        time.sleep(random.uniform(0, 2 / float(rate)))

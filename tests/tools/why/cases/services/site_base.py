"""What the Python services share: routes, and clients of the servers that the environment names."""

import functools
import http.client
import os
import threading
from collections.abc import Callable
from typing import Any

Handler = Callable[[], object]
routes: dict[str, Handler] = {}
own = threading.local()


def route(handler: Handler) -> Handler:
    routes[f"/app/{handler.__name__}"] = handler
    return handler


def application(request: dict[str, Any], respond: Callable[..., object]) -> list[bytes]:
    body = str(routes[request["PATH_INFO"]]()).encode()
    respond("200 OK", [("Content-Type", "text/plain"), ("Content-Length", str(len(body)))])
    return [body]


def connect_database() -> Any:
    # Importing takes seconds in a guest, so only those who need a driver do it.
    import psycopg2

    connection = psycopg2.connect(host="127.0.0.1", port=os.environ["DATABASE"], user="shop",
                                  dbname="postgres", application_name="shop")
    connection.autocommit = True
    return connection


def execute(statement: str, *values: object, connection: Any = None) -> Any:
    """By default, on this thread's connection."""
    if not connection and not hasattr(own, "database"):
        own.database = connect_database()
    with (connection or own.database).cursor() as cursor:
        cursor.execute(statement, values or None)
        return cursor.fetchall() if cursor.description else None


@functools.cache
def cache() -> Any:
    import redis

    return redis.Redis("127.0.0.1", int(os.environ["CACHE"]))


def call(path: str) -> int:
    """Asks the upstream service on this thread's connection, and returns the status."""
    if not hasattr(own, "upstream"):
        own.upstream = http.client.HTTPConnection("127.0.0.1", int(os.environ["UPSTREAM"]))
    try:
        own.upstream.request("GET", f"/app/{path}")
        reply = own.upstream.getresponse()
    except ConnectionResetError:
        own.upstream.close()
        return call(path)
    reply.read()
    return int(reply.status)

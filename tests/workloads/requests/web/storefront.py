"""For gunicorn. /app/sleep/N takes N ms, /app/stream is chunked, and /app/missing is not found."""

import time
from collections.abc import Callable, Iterable
from typing import Any


def application(request: dict[str, Any], respond: Callable[..., object]) -> Iterable[bytes]:
    path = request["PATH_INFO"]
    request["wsgi.input"].read()
    if "/sleep/" in path:
        time.sleep(int(path.rpartition("/")[2]) / 1000)
    if path.endswith("/stream"):
        respond("200 OK", [])
        return [b"x" * 50000] * 20
    respond("404 Not Found" if path.endswith("/missing") else "200 OK", [("Content-Length", "5")])
    return [] if request["REQUEST_METHOD"] == "HEAD" else [b"hello"]

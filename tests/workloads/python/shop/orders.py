"""Calls of many kinds. Each ends in mark(), which reports Python's own view of its stack."""

import asyncio
import contextlib
import ctypes
import json
import os
import sys
from collections.abc import Iterator
from typing import Any

CLOSED_DESCRIPTOR = 987


def mark(number: int) -> None:
    """Shows the number to a tracer as the offset of an lseek."""
    callers = []
    frame = sys._getframe().f_back
    while frame:
        code = frame.f_code
        callers.append(
            [getattr(code, "co_qualname", code.co_name), code.co_filename, frame.f_lineno])
        frame = frame.f_back
    with open(os.environ["WORKLOAD_REPORT"], "ab", buffering=0) as report:
        report.write(json.dumps({"number": number, "callers": callers[::-1]}).encode() + b"\n")
    with contextlib.suppress(OSError):
        os.lseek(CLOSED_DESCRIPTOR, number, 0)


class Order:
    def __init__(self, number: int) -> None:
        mark(number)

    def total(self, number: int) -> None:
        mark(number)

    @property
    def größe(self) -> None:
        self.合计(4)

    def 合计(self, number: int) -> None:
        mark(number)


def items(number: int) -> Iterator[int]:
    yield 1
    mark(number)


def all_items(number: int) -> Iterator[int]:
    yield from items(number)


async def fetch(number: int) -> None:
    await asyncio.sleep(0)
    mark(number)


async def serve(number: int) -> None:
    await fetch(number)


def recurse(depth: int, number: int) -> None:
    if depth:
        recurse(depth - 1, number)
    else:
        mark(number)


def through_c(number: int) -> None:
    def compare(left: Any, right: Any) -> int:
        mark(number)
        return 0

    callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(compare)
    ctypes.CDLL(None).qsort((ctypes.c_int * 2)(), 2, 4, callback)

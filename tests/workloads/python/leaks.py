"""Keeps objects of the given size in one function, and drops them in another."""

import sys

kept: list[bytes] = []


def remember(size: int) -> None:
    kept.append(bytes(size))


def forget(size: int) -> int:
    return len(bytes(size))


def serve(size: int) -> None:
    for _ in range(500):
        remember(size)
        forget(size)


print("ready", flush=True)
sys.stdin.read(1)
serve(int(sys.argv[1]))
print(f"done {sum(map(sys.getsizeof, kept))}", flush=True)
sys.stdin.read(1)

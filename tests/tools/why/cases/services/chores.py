"""Workers and background jobs. Usage: chores.py FUNCTION [ARGUMENT...]"""

import fcntl
import hashlib
import itertools
import json
import select
import socket
import sys
import time


def ship_logs(path: str, per_second: str) -> None:
    with open(path, "r+b", 0) as source:
        while source.read(4096):
            time.sleep(4096 / float(per_second))


def upload_rows() -> None:
    while sys.stdin.buffer.read(16384):
        time.sleep(0.05)
        print("uploaded")


def back_up(path: str, held: str, free: str) -> None:
    while True:
        with open(path, "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            time.sleep(float(held))
        print("copied")
        time.sleep(float(free))


def move_funds(first: str, second: str) -> None:
    with open(first, "w") as source, open(second, "w") as destination:
        fcntl.flock(source, fcntl.LOCK_EX)
        print("locked")
        input()
        fcntl.flock(destination, fcntl.LOCK_EX)
        print("moved")


def drop_queries(address: str) -> None:
    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.bind((address, 53))
        print("ready")
        while True:
            server.recv(512)


def checksum_archive() -> None:
    digest = b""
    while True:
        for _ in range(100_000):
            digest = hashlib.sha256(digest).digest()
        print(digest.hex())


def sample_sensors() -> None:
    start = time.monotonic()
    for tick in itertools.count(1):
        print(len(json.dumps(list(range(5000)))))
        time.sleep(max(0, start + tick / 20 - time.monotonic()))


def send_mail() -> None:
    from site_base import cache

    while True:
        if message := cache().blpop("mail", 2):
            print(message)


def await_changes() -> None:
    from site_base import connect_database, execute

    connection = connect_database()
    execute("LISTEN changes", connection=connection)
    while select.select([connection], [], []):
        connection.poll()
        while connection.notifies:
            print(connection.notifies.pop(), execute("SELECT 1", connection=connection))


def write_log() -> None:
    for number in itertools.count():
        print("ERROR" if number % 5 == 0 else "INFO", "request", number)
        time.sleep(0.05)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])

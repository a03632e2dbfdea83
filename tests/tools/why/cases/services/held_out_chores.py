"""More workers and background jobs. Usage: held_out_chores.py FUNCTION [ARGUMENT...]"""

import os
import signal
import socket
import sys
import threading
import time


def poll_for_mail() -> None:
    from site_base import cache

    while True:
        if message := cache().lpop("mail"):
            print(message)


def answer_late(address: str, upstream: str) -> None:
    def forward(query: bytes, asker: tuple[str, int]) -> None:
        with socket.socket(type=socket.SOCK_DGRAM) as onward:
            onward.sendto(query, (upstream, 53))
            server.sendto(onward.recv(512), asker)

    server = socket.socket(type=socket.SOCK_DGRAM)
    server.bind((address, 53))
    print("ready")
    while True:
        threading.Timer(0.15, forward, server.recvfrom(512)).start()


def take_snapshots(pid: str) -> None:
    while True:
        time.sleep(2.5)
        os.kill(int(pid), signal.SIGSTOP)
        time.sleep(0.5)
        os.kill(int(pid), signal.SIGCONT)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])

"""Scripted connections for the sources of requests, and the messages of their protocols."""

import contextlib
import pickle
import random
import struct
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from harness.output import Output
from harness.places import CHECKOUT
from harness.process import query

PYTHON = "/usr/bin/python3"
SCRIPTS = CHECKOUT / "tests/workloads/requests"
# Only for a process with its own copy of libssl.
READ_TLS = {"USEQ_READ_TLS": "1"}
SECRET = b"hunter2"
MIDWAY = "met in mid-message"

Step = tuple[str, Any]  # "ask", "reply" or "sendfile" with bytes; "sleep" with seconds; or "close"


@dataclass
class Talk:
    steps: list[Step]
    family: str = "ipv4"
    is_split: bool = False
    seed: int = 0


@dataclass
class Exchange:
    steps: list[Step]
    events: list[tuple[Any, ...]]  # what each end should show


def exchange(request: bytes, reply: bytes, *event: Any) -> Exchange:
    return Exchange([("ask", request), ("reply", reply)], [event] if event else [])


@contextlib.contextmanager
def conversation(talks: Sequence[Talk]) -> Iterator[list[str]]:
    """The command that plays them."""
    with tempfile.NamedTemporaryFile() as script:
        pickle.dump([asdict(talk) for talk in talks], script)
        script.flush()
        yield [PYTHON, "-SB", str(SCRIPTS / "converse.py"), script.name]


def converse(program: str, talks: Sequence[Talk], *flags: object, **options: Any) -> Output:
    with conversation(talks) as command:
        return query(program, *flags, command=command, **options)


def tally(output: Output, *keys: str) -> Counter[tuple[Any, ...]]:
    return Counter({tuple(row[key] for key in keys): row["count()"] for row in output.rows})


def check_every_way(source: str, fields: list[str], connections: list[list[Exchange]],
                    rounds: int = 9) -> None:
    """Plays each connection whole and in random pieces, over each kind of socket."""
    talks = [Talk([step for each in connection for step in each.steps],
                  ("ipv4", "ipv6", "unix")[seed % 3], seed >= 3, seed)
             for seed in range(rounds) for connection in connections]
    output = converse(f"{source}: count() by role, {', '.join(fields)}", talks)
    events = [event for connection in connections for each in connection for event in each.events]
    assert tally(output, "role", *fields) == Counter(
        [(role, *event) for role in ("client", "server") for event in events] * rounds)
    assert not output.lost and not output.diagnostics


def damage(steps: list[Step], chance: random.Random) -> list[Step]:
    """Changes, drops, repeats or adds some bytes in one message."""
    index = chance.choice([at for at, step in enumerate(steps) if step[0] in ("ask", "reply")])
    action, data = steps[index]
    start = chance.randrange(min(len(data), 200))
    end = start + chance.choice([1, 1, 2, 8, 1000])
    middle = chance.choice([b"", chance.randbytes(end - start), data[start:end] * 2,
                            b"\xff" * (end - start), bytes(end - start), b"9" * 20])
    return [*steps[:index], (action, data[:start] + middle + data[end:]), *steps[index + 1:]]


# ---- Messages

def resp(*words: bytes) -> bytes:
    return b"*%d\r\n" % len(words) + b"".join(b"$%d\r\n%s\r\n" % (len(word), word)
                                              for word in words)


def pg(letter: str, body: bytes = b"") -> bytes:
    return letter.encode() + struct.pack(">I", len(body) + 4) + body


def mysql(first: int, *bodies: bytes) -> bytes:
    return b"".join(len(body).to_bytes(3, "little") + bytes([number % 256]) + body
                    for number, body in enumerate(bodies, first))


def dns(identity: int, name: str, kind: int, rcode: int = -1) -> bytes:
    """An answer, if it has a code."""
    labels = b"".join(bytes([len(label)]) + label.encode() for label in name.split(".") if label)
    flags = 0x100 if rcode < 0 else 0x8180 | rcode
    return struct.pack(">6H", identity, flags, 1, 0, 0, 0) + labels + struct.pack(
        ">BHH", 0, kind, 1)

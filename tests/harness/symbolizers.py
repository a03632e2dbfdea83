"""The frames at an address of a file, as useq has them and as llvm-symbolizer does."""

import json
import os
import re
import subprocess
from collections.abc import Sequence
from pathlib import Path

from harness.places import USEQ

# Innermost first: each function, file and line. The last function has its name from a symbol,
# and so is left as "".
Places = list[tuple[str, str, int]]


def output_of(*command: object, stdin: str = "", folder: Path | None = None) -> str:
    return subprocess.run(list(map(str, command)), input=stdin, text=True, check=True, cwd=folder,
                          stdout=subprocess.PIPE).stdout


def code_addresses(program: Path, most: int = 3000) -> list[int]:
    """Spread over the functions in its symbol table."""
    spans = re.findall(r"^(\w+) (\w+) [tTW] ", output_of("nm", "-S", "--defined-only", program),
                       re.M)
    addresses = sorted({address for start, size in spans
                        for address in range(int(start, 16), int(start, 16) + int(size, 16))})
    return addresses[::len(addresses) // most + 1]


def as_lines(addresses: Sequence[int]) -> str:
    return "".join(f"{address:#x}\n" for address in addresses)


def without_holder(places: Places) -> Places:
    return [*places[:-1], ("", *places[-1][1:])]


def parse_places(text: str) -> list[Places]:
    return [without_holder([(name, path, int(line)) for name, path, line in
                            (frame.split("\t") for frame in block.split("\n"))])
            for block in text.split("\n\n")[:-1]]


def symbolize_command(program: Path) -> list[object]:
    return [USEQ.with_name("useq-symbolize"), program]


def useq_places(program: Path, addresses: Sequence[int]) -> list[Places]:
    return parse_places(output_of(*symbolize_command(program), stdin=as_lines(addresses)))


def llvm_places(program: Path, addresses: Sequence[int]) -> list[Places]:
    """Demangled by binutils, since LLVM spaces names differently."""
    text = output_of("llvm-symbolizer-19", "--output-style=JSON", "--no-demangle", "--obj", program,
                     stdin=as_lines(addresses))
    stacks = [json.loads(line)["Symbol"] for line in text.splitlines()]
    mangled = sorted({frame["FunctionName"] for frames in stacks for frame in frames})
    readable = dict(zip(mangled, output_of("c++filt", "--no-verbose",
                                           stdin="\n".join(mangled) + "\n").splitlines()))
    return [without_holder([(readable[frame["FunctionName"]],
                             os.path.normpath(frame["FileName"]) if frame["Line"] else "",
                             frame["Line"])
                            for frame in frames]) for frames in stacks]

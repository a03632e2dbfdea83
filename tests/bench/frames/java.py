"""javac on each release of HotSpot, judged by its own AsyncGetCallTrace."""

import re
import shlex
import shutil
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Optional

from frames import judging
from frames.judging import Row, Stack

CLASS = """import java.util.*;
import java.util.stream.*;
class Shop%d {
    record Item(String name, int price) {}
    Map<String, List<Integer>> prices(List<Item> items) {
        return items.stream().filter(item -> item.price() > 3)
            .sorted(Comparator.comparing(Item::name))
            .collect(Collectors.groupingBy(Item::name,
                Collectors.mapping(Item::price, Collectors.toList())));
    }
    String describe(int kind) {
        return switch (kind) { case 1 -> "one" + kind; default -> "many"; };
    }
}"""


def homes() -> dict[str, Path]:
    return {
        "17": Path(shutil.which("javac") or "javac").resolve().parents[1],
        **{release: judging.fetch(f"openjdk={release}") / "lib/jvm"
           for release in ("21", "25")}
    }


def compile_command(home: Path, folder: Path, count: int, *flags: str) -> list[str]:
    for number in range(count):
        (folder / f"Shop{number}.java").write_text(CLASS % number)
    (folder / "list").write_text("".join(f"{folder}/Shop{number}.java\n"
                                         for number in range(count)))
    return [str(home / "bin/javac"), *flags, "-d", str(folder / "classes"), f"@{folder}/list"]


def as_useq_names(method: str) -> str:
    owner, _, name = method[1:].partition(";")
    return re.sub(r"((?<=\$\$Lambda)\$\d+)?\.0x\w+", "", owner).replace("/", ".") + "." + name


def agrees(stack: Stack, methods: list[str]) -> Optional[bool]:
    ours = [frame for frame in stack if re.match(r"(com|java|javax|jdk|sun)\.", frame)]
    # HotSpot also gives up partway, without saying so.
    if "?" in methods or not methods[-1].endswith((";main", ";run")):
        return None
    return ours[::-1] == [as_useq_names(method) for method in methods]


def judge(build: Path, home: Path, folder: Path) -> Iterator[Row]:
    agent, dumps = folder / "agent.so", folder / "dumps"
    subprocess.run([
        "cc", "-O2", "-D_GNU_SOURCE", "-shared", "-fPIC", f"-I{home}/include",
        f"-I{home}/include/linux",
        Path(__file__).with_name("own_stacks.c"), "-o", agent
    ], check=True)
    command = compile_command(home, folder, 1500, f"-J-agentpath:{agent}={dumps}")
    output = judging.cost_of(
        [build / "useq", "-f", "json", "-e", judging.AT_SIGNALS, "-c",
         shlex.join(command)]).output
    ours, theirs = defaultdict(list), defaultdict(list)
    for event in judging.records(output, "event"):
        ours[event["values"]["tid"]].append(event["values"]["stack"])
    for tid, *methods in map(str.split, dumps.read_text().splitlines()):
        theirs[int(tid)].append(methods)
    yield from judging.verdicts([(stack, agrees(stack, methods))
                                 for tid in ours for stack, methods in zip(ours[tid], theirs[tid])])


def figures(build: Path, _rounds: int) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        for release, home in homes().items():
            yield from ((f"{release}: {what}", figure)
                        for what, figure in judge(build, home, Path(name)))
        with subprocess.Popen(compile_command(homes()["17"], Path(name), 6000)) as javac:
            try:
                yield from judging.costs(build, javac.pid, 8)
            finally:
                javac.kill()

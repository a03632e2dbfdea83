"""The TypeScript compiler on each release of Node.

V8 dumps its stack only where it checks for interrupts. So samples, which fall anywhere, are judged
apart: each caller and callee in them must be a pair that another run of the compiler has seen.
V8's own profiler is no judge, since it leaves frames out.
"""

import json
import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from frames import judging
from frames.judging import Row, Stack

AT_DUMPS = ("tracepoint:syscalls:sys_enter_lseek: trace(args.offset as number, stack.user as stack)"
            " where args.fd == 987")
SAMPLES = 'profile:hz:997: trace(stack.user as stack) where tid == pid'
MODULE = """export interface Item%d<T> {
  name: string; price: number; tags: Partial<Record<keyof T, string[]>>
}
export async function prices<T extends object>(items: Item%d<T>[]) {
  const kept = items.filter(item => item.price > 3).sort((a, b) => a.name.localeCompare(b.name));
  const groups = new Map(Object.entries(kept)
    .map(([key, item]) => [key, { ...item, at: new Date() }] as const));
  return (await Promise.all([...groups.values()].map(async item => item.price)))
    .reduce((a, b) => a + b, 0);
}"""


def programs() -> dict[str, Path]:
    return {
        "20": Path(shutil.which("node") or "node"),
        "24": judging.fetch("nodejs=24") / "bin/node"
    }


def compiler() -> Path:
    return judging.fetch("typescript") / "lib/node_modules/typescript/lib/_tsc.js"


def make_project(folder: Path, count: int) -> list[str]:
    for number in range(count):
        (folder / f"shop{number}.ts").write_text(MODULE % (number, number))
    (folder / "tsconfig.json").write_text(json.dumps({"compilerOptions": {
        "strict": True, "target": "es2022", "declaration": True, "outDir": "out"}}))
    return ["-p", str(folder)]


def functions(stack: Stack) -> list[str]:
    return [match[1] for frame in stack if (match := re.fullmatch(r"(.+) \(\S+/_tsc\.js\)", frame))]


def script_lines(event: Any) -> list[int]:
    stack, details = event["values"]["stack"], event.get("frames", {}).get("stack", {})
    return [
        line for index, _, line in details.get("lines", []) if stack[index].endswith("/_tsc.js)")
    ]


def events(build: Path, program: str, command: list[object]) -> list[Any]:
    output = judging.cost_of(
        [build / "useq", "-f", "json", "-e", program, "-c",
         shlex.join(map(str, command))]).output
    return [{
        **event["values"], "lines": script_lines(event)
    } for event in judging.records(output, "event")]


def dumps(build: Path, node: Path, folder: Path,
          project: list[str]) -> Iterator[tuple[Any, list[str], list[int]]]:
    addon = folder / "addon.node"
    subprocess.run([
        "c++", "-std=c++20", "-shared", "-fPIC", f"-I{node.resolve().parents[1]}/include/node",
        Path(__file__).with_name("node_stacks.cc"), "-o", addon
    ], check=True)
    ours = events(build, AT_DUMPS,
                  ["env", f"DUMPS={folder}/dumps", node, "-r", addon,
                   compiler(), *project])
    theirs = [[frame.split("|") for frame in line.split("\t")[:-1]]
              for line in (folder / "dumps").read_text().splitlines()]
    for event in ours:
        frames = [frame for frame in theirs[event["number"]] if frame[1].endswith("_tsc.js")]
        if frames:
            yield event, [frame[0] or "<anonymous>" for frame in reversed(frames)
                          ], [int(frame[2]) for frame in reversed(frames)]


def calls(node: Path, folder: Path, project: list[str]) -> set[tuple[str, ...]]:
    subprocess.run(
        [node,
         Path(__file__).with_name("node_calls.js"),
         compiler(), folder / "calls", *project], check=True)
    return {tuple(line.split("|")) for line in (folder / "calls").read_text().splitlines()}


def figures(build: Path, _rounds: int) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        project = make_project(folder, 300)
        (folder / "out").mkdir()
        pairs = calls(programs()["24"], folder, project)
        for release, node in programs().items():
            dumped = list(dumps(build, node, folder, project))
            stacks = [
                event["stack"]
                for event in events(build, SAMPLES, [node, compiler(), *project])
                if event["stack"] != []
            ]
            names = [functions(stack) for stack in stacks]
            yield from ((f"{release}, at dumps: {what}", figure)
                        for what, figure in judging.verdicts([(event["stack"],
                                                               functions(event["stack"]) == theirs)
                                                              for event, theirs, _ in dumped]))
            yield f"{release}, at dumps: % with every line right", 100 * sum(
                event["lines"] == lines for event, _, lines in dumped) / len(dumped)
            yield from (
                (f"{release}, anywhere: {what}", figure)
                for what, figure in judging.verdicts([(
                    stack, set(zip(own, own[1:])) <= pairs
                    and "Builtins_InterpreterEntryTrampoline" not in stack[:-1])
                                                      for stack, own in zip(stacks, names)]))
        with subprocess.Popen([programs()["20"], compiler(), *make_project(folder, 6000)]) as busy:
            try:
                yield from judging.costs(build, busy.pid, 5)
            finally:
                busy.kill()

"""Folders of `useq watch`: made up from known figures, or being recorded."""

import calendar
import contextlib
import json
import subprocess
import time
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from harness.output import Json, Output, flatten
from harness.places import USEQ
from harness.process import Process, run

MINUTE, HOUR, DAY = 60, 3600, 86400
LATENCY = "disk: hist(latency) by dev"
PROFILE = "profile:ms:194: count() by comm, stack where tid != 0"
# Root, so that it can reach the checkout, but unable to trace.
UNTRACED = ["setpriv", "--bounding-set=-bpf,-perfmon,-sys_admin"]


def stamp(second: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(second))


def second_of(text: str) -> int:
    parts = time.strptime(text, "%Y-%m-%dT%H:%M:%S%z")
    return calendar.timegm(parts) - (parts.tm_gmtoff or 0)


def line(record: Json) -> str:
    return json.dumps(record, separators=(",", ":")) + "\n"


def sweep(second: int, cpu: float, verdict: str = "ok", seconds: int = 1) -> Json:
    rows = [("cpu", "all", cpu, verdict), ("memory", "all", 0.5, "ok"), ("disk", "vda", 0.1, "ok")]
    return {"type": "use", "start": stamp(second), "seconds": seconds, "rows": [
        {"resource": resource, "instance": instance, "utilization": share, "saturation": 0,
         "utilization_peak": share, "errors": 0, "verdict": outcome, "evidence": f"{share} used"}
        for resource, instance, share, outcome in rows]}


def result(query: str, second: int, seconds: int, rows: list[Json], **layout: Any) -> Json:
    return {"type": "result", "id": 0, "query": query, "start": stamp(second), "seconds": seconds,
            **layout, "rows": rows}


def processes(second: int, used: dict[tuple[str, int], int], seconds: int = 1) -> Json:
    """`used` has the nanoseconds on a CPU of each name and pid."""
    columns = [{"name": "cpu", "operator": "/", "left": {"measure": "rate", "tally": 0},
                "right": {"number": 10**9}, "worse": "higher"},
               {"name": "time", "measure": "sum", "tally": 0, "worse": "neither"},
               {"name": "rss", "measure": "max", "tally": 1, "worse": "higher"}]
    rows = [{"key": {"comm": comm, "pid": pid, "container": None}, "events": 1,
             "values": {"cpu": spent / 10**9 / seconds, "time": spent, "rss": 4096},
             "tallies": {"0": {"count": 1, "sum": spent}, "1": {"count": 1, "max": 4096}}}
            for (comm, pid), spent in used.items()]
    return result("processes", second, seconds, rows, keys=["comm", "pid", "container"],
                  units={"cpu": "share", "time": "ns", "rss": "bytes"}, columns=columns,
                  scales=[{"scale": "none"}] * 2)


def latencies(second: int, values: Sequence[int], seconds: int = 1) -> Json:
    histogram = {"count": len(values), "sum": sum(values), "min": min(values), "max": max(values),
                 "buckets": [{"min": value, "max": value, "count": count}
                             for value, count in sorted(Counter(values).items())]}
    row = {"key": {"dev": "vda"}, "values": {"hist(latency)": histogram}, "events": len(values)}
    return result(LATENCY, second, seconds, [row], units={"hist(latency)": "ns"}, keys=["dev"],
                  columns=[{"name": "hist(latency)", "measure": "hist", "tally": 0,
                            "worse": "higher"}], scales=[{"scale": "duration"}])


def profile(second: int, comm: str, stacks: dict[tuple[str, ...], int], seconds: int = 1) -> Json:
    rows = [{"key": {"comm": comm, "stack": stack}, "values": {"count()": count}, "events": count}
            for stack, count in stacks.items()]
    return result(PROFILE, second, seconds, rows, keys=["comm", "stack"], by_stack=True,
                  columns=[{"name": "count()", "measure": "count", "tally": 0}],
                  scales=[{"scale": "none"}])


def compressed(text: str) -> bytes:
    return subprocess.run(["zstd", "-q"], input=text.encode(), stdout=subprocess.PIPE,
                          check=True).stdout


def window(start: int, end: int, lines: str) -> str:
    rest = f',"start":{start}000,"end":{end}000,"bytes":{len(lines.encode())}}}\n{lines}'
    return f'{{"type":"window","crc":{zlib.crc32(rest.encode())}{rest}'


class MadeUp:
    """Writes a recording as docs/guide/watch.md describes it."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        self.folder, self.session, self.boot, self.clock_step = folder, 1, "first", 0

    def path(self, kind: str, start: int, end: int) -> Path:
        return self.folder / f"useq-{start}-{end - start}s-{self.session}.{kind}.json.zst"

    def write(self, kind: str, start: int, end: int, text: str) -> Path:
        header = line({"type": "run", "format": 1, "host": "db1", "kernel": "6.1",
                       "start": stamp(start)}) + line(
            {"type": "recording", "boot": self.boot, "clock_step": self.clock_step * 10**9})
        path = self.path(kind, start, end)
        path.write_bytes(compressed(header + text))
        return path

    def segment(self, start: int, end: int, records: Callable[[int], list[Json]],
                kind: str = "seconds") -> Path:
        step = {"seconds": 1, "minutes": MINUTE, "hours": HOUR}[kind]
        text = "".join(window(second, second + step, "".join(map(line, records(second))))
                       for second in range(start, end, step))
        return self.write(kind, start, end, text + line({"type": "end", "seconds": end - start}))

    def incident(self, start: int, end: int, trouble: str, *findings: Json) -> None:
        closing = {"type": "end", "seconds": 5}
        records = [{"type": "incident", "start": stamp(start), "seconds": end - start, "over": True,
                    "troubles": [trouble]}, closing]
        if findings:
            records += [{"type": "diagnosis", "time": stamp(start + 3)},
                        {"type": "run", "format": 1},
                        *({"type": "finding", "rank": rank, **finding}
                          for rank, finding in enumerate(findings, 1)), closing]
        self.write("incident", start, end, "".join(map(line, records)))


def stored(folder: Path, kind: str = "seconds") -> list[Json]:
    """The lines of its files of one kind so far, as zstd itself reads them."""
    found = []
    for path in sorted(folder.glob(f"*.{kind}.json.zst")):
        text = subprocess.run(["zstd", "-dcq", path], capture_output=True).stdout
        found += [json.loads(each) for each in text.split(b"\n")[:-1]]
    return found


def windows(folder: Path) -> list[Json]:
    return [record for record in stored(folder) if record["type"] == "window"]


@contextlib.contextmanager
def watching(folder: Path, *flags: object, under: Sequence[object] = (),
             without: str = "profile,why", **options: Any) -> Iterator[Process]:
    """By default it leaves out all that would read the stacks of other processes."""
    left_out = ["--without", without] if without else []
    with Process([*under, USEQ, "watch", folder, *left_out, *flags], **options) as recorder:
        recorder.wait_until(lambda: " Recording " in recorder.stderr)
        yield recorder


def look(command: str, folder: Path, second: float, *flags: object, **options: Any) -> Output:
    return run(command, folder, "--at", stamp(second), "-f", "json", *flags, **options)


def rows_of(output: Output, query: str) -> list[Json]:
    return [flatten(row) for each in output.results if each["query"] == query
            for row in each["rows"]]

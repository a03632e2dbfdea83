"""Reading CSV and Prometheus's text strictly, and runs whose windows hold known values."""

import csv
import io
import re
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from harness.places import workload
from harness.process import spawn

# What the seek workload shows, and nothing that a shell around it does.
SAMPLES = """source sample {
  field latency: duration;
  field bytes: size;
  field value: int;
  field group: int;
  tracepoint:syscalls:sys_enter_lseek /args.fd == 987/ {
    emit(latency = args.offset, bytes = args.offset, value = args.offset, group = args.whence);
  }
}
"""

CSV_COLUMNS = ("type,time,seconds,query,row,by,key1,key2,key3,key4,"
               "measure,figure,from,to,value,unit").split(",")


def windows_apart(folder: Path, *commands: str) -> list[str]:
    """Flags that run shell commands with a window's end after each, however late that comes. The
    program must have one query with `every`. The run is saved as saved.json in the folder."""
    saved = folder / "saved.json"
    windows = f"""$(grep -c '"every":' {shlex.quote(str(saved))})"""
    # The next window to be written may have been read already.
    wait = f"until=$(({windows} + 2)); while [ {windows} -lt $until ]; do sleep 0.02; done"
    saved.write_text("")
    script = "".join(f"{command}\n{wait}\n" for command in commands)
    (folder / "turns.sh").write_text(script, errors="surrogateescape")
    return ["--save", str(saved), "-c", shlex.join(["sh", str(folder / "turns.sh")])]


def in_turn(folder: Path, *batches: Sequence[object]) -> list[str]:
    """The same, to hand each batch of values to the seek workload."""
    return windows_apart(folder, *(shlex.join(workload("seek", *batch)) for batch in batches))


def read_csv(text: str) -> list[dict[str, str]]:
    assert text.endswith("\r\n") and text.count("\n") == text.count("\r\n")
    header, *lines = csv.reader(io.StringIO(text, newline=""), strict=True)
    assert header == CSV_COLUMNS
    return [dict(zip(header, line, strict=True)) for line in lines]


class Metrics:
    """An exposition that promtool has passed, and in which no series comes twice."""

    def __init__(self, text: str, is_linted: bool = True) -> None:
        if is_linted:
            spawn(["promtool", "check", "metrics"], stdin=text)
        self.types = dict(re.findall(r"^# TYPE (\w+) (\w+)$", text, re.M))
        self.samples: list[tuple[str, dict[str, str], float]] = []
        lines = [line for line in text.split("\n")[:-1] if not line.startswith("#")]
        assert len({line.rsplit(" ", 1)[0] for line in lines}) == len(lines)
        for line in lines:
            parts = re.fullmatch(r"(\w+)(?:\{(.*)\})? (\S+)", line)
            assert parts, line
            labels = {name: re.sub(r"\\(.)", r"\1", value) for name, value
                      in re.findall(r'(\w+)="((?:[^"\\]|\\.)*)"', parts[2] or "")}
            self.samples.append((parts[1], labels, float(parts[3])))

    def by(self, label: str, metric: str, /, **wanted: str) -> dict[str, float]:
        found = [(labels.get(label, ""), value) for name, labels, value in self.samples
                 if name == metric and wanted.items() <= labels.items()]
        assert len(dict(found)) == len(found), f"two series of {metric} have the same {label}"
        return dict(found)

    def value(self, metric: str, /, **wanted: str) -> float:
        [found] = self.by("", metric, **wanted).values()
        return found


def pick(lines: list[dict[str, str]], *columns: str, **wanted: str) -> list[tuple[str, ...]]:
    """Some columns of the CSV lines that have the wanted cells."""
    return [tuple(line[column] for column in columns)
            for line in lines if wanted.items() <= line.items()]


class WebPage:
    """A report in a browser, which must have fetched nothing and complained of nothing."""

    def __init__(self, browser: Any, path: Path) -> None:
        self.browser = browser
        browser.get(path.as_uri())
        assert browser.get_log("browser") == []
        assert browser.execute_script("return performance.getEntriesByType('resource')") == []

    def find(self, selector: str) -> Any:
        return self.browser.find_element("css selector", selector)

    def texts(self, selector: str) -> Any:
        return self.browser.execute_script(
            "return [...document.querySelectorAll(arguments[0])].map(part => part.textContent)",
            selector)

    def rows(self, section: str) -> Any:
        return self.browser.execute_script(
            "return [...document.querySelectorAll(arguments[0])]"
            ".map(row => [...row.cells].map(cell => cell.textContent))",
            f"{section} tbody tr:not([hidden])")

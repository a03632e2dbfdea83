"""A .useq file as a test: its comments say how to run it and what it must print."""

import json
import re
import shlex
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

from harness.output import Output, flatten
from harness.places import IS_ARM64, WORKLOADS, workload
from harness.process import run

DIRECTIVES = ("runs", "flags", "workload", "status", "expect", "match", "row", "stderr", "error",
              "warning", "arm64")
DIRECTIVE = re.compile(r"(?<!/)// ([a-z]+|arm64):(?: (.*))?$")


@dataclass
class Directive:
    name: str
    text: str
    line: int  # of the code that it stands beside or, if it stands alone, below


def read_directives(path: Path) -> Iterator[Directive]:
    code_line = 0
    for number, line in enumerate(path.read_text(errors="surrogateescape").split("\n"), 1):
        if line.strip() and not line.lstrip().startswith("//"):
            code_line = number
        if found := DIRECTIVE.search(line):
            assert found[1] in DIRECTIVES, f"{path}:{number}: no directive is called {found[1]}"
            yield Directive(found[1], (found[2] or "").rstrip(), code_line)


def restrict(actual: Any, expected: Any) -> Any:
    """`actual` without the members that `expected` does not mention."""
    if isinstance(actual, dict) and isinstance(expected, dict):
        return {name: restrict(actual[name], expected[name]) for name in expected if name in actual}
    return actual


class ScriptFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        yield Script.from_parent(self, name=self.path.stem)


class Script(pytest.Item):
    def __init__(self, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.directives = list(read_directives(self.path))
        for place, *kernels in map(str.split, self.texts("runs")):
            self.add_marker(getattr(pytest.mark, place)(*kernels))

    def named(self, *names: str) -> list[Directive]:
        return [directive for directive in self.directives if directive.name in names]

    def texts(self, name: str) -> list[str]:
        return [directive.text for directive in self.named(name)]

    def runtest(self) -> None:
        if not (IS_ARM64 and self.named("arm64")):
            self.run_file(self.path)
            return
        text = self.path.read_text()
        for old, new in (change.split(" => ") for change in self.texts("arm64")):
            text = text.replace(old, new)
        with tempfile.NamedTemporaryFile("w", suffix=".useq") as copy:
            print(text, end="", file=copy, flush=True)
            self.directives = list(read_directives(Path(copy.name)))
            self.run_file(Path(copy.name))

    def run_file(self, path: Path) -> None:
        assert self.named("status", "expect", "match", "row", "stderr", "error", "warning"), \
            "the script expects nothing"
        flags = shlex.split(" ".join(self.texts("flags")))
        command = shlex.split(" ".join(self.texts("workload")))
        [status] = self.texts("status") or ["1" if self.named("error") else "0"]
        # From the workloads' folder, a probe can name one as ./NAME.
        output = run(*(["-f", "json"] if self.named("row") else []), path, *flags,
                     command=workload(*command) if command else [], status=int(status),
                     cwd=WORKLOADS)
        self.check_diagnostics(output, path)
        for text in self.texts("stderr"):
            assert text in output.messages
        if self.named("row"):
            self.check_rows(output)
        else:
            self.check_lines(output)

    def check_diagnostics(self, output: Output, path: Path) -> None:
        located = [found for found in output.diagnostics if found.file == str(path)]
        expected = self.named("error", "warning")
        assert ({(found.severity, found.line) for found in located}
                == {(directive.name, directive.line) for directive in expected})
        for directive in expected:
            said = "\n".join(found.text for found in located
                             if (found.severity, found.line) == (directive.name, directive.line))
            assert directive.text in said

    def check_rows(self, output: Output) -> None:
        expected = [json.loads(text) for text in self.texts("row")]
        rows = output.events + [flatten(row) for found in output.results for row in found["rows"]]
        assert len(rows) == len(expected)
        for row, wanted in zip(rows, expected):
            assert row.keys() == wanted.keys()
            assert restrict(row, wanted) == wanted

    def check_lines(self, output: Output) -> None:
        lines = [line.rstrip() for line in output.stdout.split("\n") if line.strip()]
        expected = self.named("expect", "match")
        # A line that fits its pattern is replaced by it, so that one comparison shows every slip.
        for index, directive in enumerate(expected[:len(lines)]):
            if directive.name == "match" and re.fullmatch(directive.text, lines[index]):
                lines[index] = directive.text
        assert lines == [directive.text for directive in expected]

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        if isinstance(excinfo.value, AssertionError):
            return str(excinfo.value)
        return super().repr_failure(excinfo)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.path.name

"""Reads programs/*.txt: a program a line, in paragraphs whose comments say how to run them."""

import re
import shlex
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from harness.places import WORKLOADS

SETTING = re.compile(r"^// (frame|flags|workload|formats): (.*)$", re.M)


@dataclass(frozen=True)
class Case:
    name: str
    program: str
    output_format: str
    flags: str
    workload: str

    @property
    def arguments(self) -> list[str]:
        """The command line, which is the same for both tracers."""
        target = ["-c", f"./{self.workload}"] if self.workload else []
        return ["-q", "-f", self.output_format, "-e", self.program, *target,
                *shlex.split(self.flags)]

    def furnish(self, folder: Path) -> None:
        """A copy of the workload keeps one run's uprobes from seeing another run's process."""
        if self.workload:
            shutil.copy(WORKLOADS / self.workload.split()[0], folder)


def read_file(path: Path) -> Iterator[Case]:
    number = 0
    for paragraph in path.read_text().split("\n\n"):
        settings = dict(SETTING.findall(paragraph))
        for line in [*paragraph.split("\n"), ""]:
            number += 1
            if not line or line.startswith("//"):
                continue
            for output_format in settings.get("formats", "text").split():
                yield Case(f"{path.name}:{number}:{output_format}",
                           settings.get("frame", "…").replace("…", line), output_format,
                           settings.get("flags", ""), settings.get("workload", ""))


CASES = [case for path in sorted(Path(__file__).with_name("programs").glob("*.txt"))
         for case in read_file(path)]

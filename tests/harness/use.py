"""Running `useq use`, reading its report, and straining what it reports on."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Optional

from harness.output import Json, Output
from harness.places import workload
from harness.process import Process, run_as_nobody


@dataclass
class Report:
    record: Json

    @staticmethod
    def of(output: Output) -> "Report":
        [record] = output.of_type("use")
        return Report(record)

    def rows(self, resource: str) -> dict[str, Json]:
        return {row["instance"]: row for row in self.record["rows"] if row["resource"] == resource}

    def row(self, resource: str, instance: str = "all") -> Json:
        return self.rows(resource)[instance]

    @property
    def lead(self) -> Optional[tuple[str, str]]:
        lead = self.record["lead"]
        return (lead["resource"], lead["instance"]) if lead else None

    @property
    def next(self) -> str:
        return str(self.record["lead"]["next"])


def sweep(*arguments: object, **options: Any) -> Report:
    """One window, with no privilege."""
    return Report.of(run_as_nobody("use", "-f", "json", *arguments, **options))


@contextlib.contextmanager
def strain(*arguments: object, under: Sequence[object] = ()) -> Iterator[Process]:
    """tests/workloads/kernel/strain.c, from when it has begun."""
    with Process([*under, *workload("strain", *arguments)]) as process:
        process.wait_for("ready")
        yield process

"""What a finished process printed, read as useq's JSON lines and diagnostics."""

import json
import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

Json = dict[str, Any]

# The lines of a diagnostic that quote and underline the program.
EXCERPT = re.compile(r" *\d* \|( |$)")


@dataclass
class Diagnostic:
    severity: str
    text: str  # the message and its help, without the quoted program
    file: str = ""
    line: int = 0  # 0 when it points nowhere
    column: int = 0


def refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not JSON")


def flatten(row: Json) -> Json:
    return {**row["key"], **row["values"]}


@dataclass(repr=False)
class Output:
    command: list[str]
    status: int
    stdout: str
    stderr: str
    reports: list[Json]  # what the workloads measured for themselves

    def __repr__(self) -> str:
        return f"<exit status {self.status}>"

    @cached_property
    def records(self) -> list[Json]:
        # Python's decoder lets NaN and bad UTF-8 through, and splitlines() splits inside strings.
        lines = self.stdout.encode().split(b"\n")
        return [json.loads(line, parse_constant=refuse_constant) for line in lines if line]

    def of_type(self, kind: str) -> list[Json]:
        return [record for record in self.records if record["type"] == kind]

    def sheet(self, name: str) -> Json:
        [found] = [sheet for sheet in self.of_type("sheet") if sheet["name"] == name]
        return found

    @property
    def results(self) -> list[Json]:
        return self.of_type("result")

    @property
    def rows(self) -> list[Json]:
        """The rows of every result, each with its keys and its values in one dictionary."""
        return [flatten(row) for result in self.results for row in result["rows"]]

    @property
    def row(self) -> Json:
        assert len(self.rows) == 1
        return self.rows[0]

    def column(self, key: str, value: str) -> dict[Any, Any]:
        """One measure by one key, such as column("comm", "count()")."""
        found = {row[key]: row[value] for row in self.rows}
        assert len(found) == len(self.rows), f"two rows have the same {key}"
        return found

    @property
    def events(self) -> list[Json]:
        return [event["values"] for event in self.of_type("event")]

    @property
    def lost(self) -> Json:
        """The kinds of loss that the run reports, so empty for a run that lost nothing."""
        [end] = self.of_type("end")
        return {kind: count for kind, count in end["lost"].items() if count}

    @property
    def report(self) -> Json:
        assert len(self.reports) == 1
        return self.reports[0]

    @property
    def messages(self) -> str:
        """Standard error without quotations of the program, which would match any word in it."""
        return "\n".join(line for line in self.stderr.split("\n") if not EXCERPT.match(line))

    @cached_property
    def diagnostics(self) -> list[Diagnostic]:
        found: list[Diagnostic] = []
        for line in self.messages.split("\n"):
            if heading := re.match(r"(error|warning): (.*)", line):
                found.append(Diagnostic(heading[1], heading[2]))
            elif found and (place := re.match(r" *--> (.*):(\d+):(\d+)$", line)):
                if not found[-1].line:
                    found[-1].file = place[1]
                    found[-1].line, found[-1].column = int(place[2]), int(place[3])
            elif found and line.startswith(" "):
                found[-1].text += "\n" + line.strip()
        # Whether probes take 5% of a CPU depends on the machine.
        return [each for each in found if not each.text.startswith("probes take ")]

    @property
    def errors(self) -> list[Diagnostic]:
        return [found for found in self.diagnostics if found.severity == "error"]


def tables(output: Output) -> list[list[Json]]:
    """The rows of each result, from a run that lost nothing."""
    assert not output.lost
    return [[flatten(row) for row in result["rows"]] for result in output.results]

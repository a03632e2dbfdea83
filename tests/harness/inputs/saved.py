"""Saved runs made up by a test, with only the fields that every writer must give."""

import collections
import json
import math
from pathlib import Path
from typing import Any, Iterable, Optional, Sequence

Json = dict[str, Any]

START = "2026-01-01T10:00:00Z"


def nearest_rank(values: Iterable[int], quantile: float) -> int:
    ordered = sorted(values)
    return ordered[max(math.ceil(round(quantile * len(ordered), 6)), 1) - 1]


def histogram(values: Sequence[int]) -> Json:
    percentiles = {"p50": 0.5, "p90": 0.9, "p99": 0.99, "p999": 0.999}
    return {"count": len(values), "sum": sum(values), "min": min(values), "max": max(values),
            **{name: nearest_rank(values, quantile) for name, quantile in percentiles.items()},
            "buckets": [{"min": value, "max": value, "count": count}
                        for value, count in sorted(collections.Counter(values).items())]}


def result(query: str, rows: Iterable[tuple[Json, Json]], seconds: float = 1,
           units: Optional[Json] = None, **more: Any) -> Json:
    """Each row is its key and its values."""
    return {"type": "result", "id": 0, "query": query, "start": START, "seconds": seconds,
            "omitted": 0, "units": units or {},
            "rows": [{"key": key, "values": values} for key, values in rows], **more}


def write_run(path: Path, *lines: Json, host: str = "db1", run: Optional[Json] = None,
              end: Optional[Json] = None, **lost: int) -> Path:
    """`run` and `end` are further fields of those lines."""
    seconds = sum(line.get("seconds", 0) for line in lines)
    whole = [{"type": "run", "format": 1, "version": "0.1.0", "host": host, "kernel": "6.12.0",
              "start": lines[0].get("start", START) if lines else START, "program": "made up",
              **(run or {})},
             *lines,
             {"type": "end", "seconds": seconds, **(end or {}),
              "lost": {"events": 0, "keys": 0, "stacks": 0, "probes": 0, "unpaired": 0, **lost}}]
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(json.dumps(line) + "\n" for line in whole))
    return path

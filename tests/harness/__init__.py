"""What tests use to run useq and read its answers. docs/contributing/testing.md is the guide."""

from harness.output import Output
from harness.places import GUEST, USEQ, workload
from harness.process import Process, query, run, spawn, start

__all__ = ["GUEST", "USEQ", "Output", "Process", "query", "run", "spawn", "start", "workload"]

"""The whole library against this kernel's types, which differ between releases and processors."""

import re

import pytest

from harness import run, workload
from harness.places import CHECKOUT


def check_types(*words):
    assert not run("--emit", "core", *words, command=workload("seek")).errors


def test_every_field_of_every_source_has_a_type():
    page = (CHECKOUT / "docs/reference/sources.md").read_text()
    sources = re.findall(r"^## `?([a-z_.]+)`?$", page, re.M)
    assert {"heap", "http", "lock", "offcpu"} < set(sources)
    check_types("-e", "\n".join(f"{source}: trace()" for source in sources))


@pytest.mark.parametrize("step", ["exchanges", "locks", "periods"])
def test_the_steps_of_why_that_have_fields_of_their_own(step):
    check_types(CHECKOUT / f"stdlib/why/{step}.useq")

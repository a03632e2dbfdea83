"""The protocols' parsers, on scripted connections whose events are known."""

import pytest

from harness import run
from harness.inputs.conversations import PROTOCOLS
from harness.places import GUEST
from harness.requests import check_every_way


@pytest.mark.everywhere(slow=True)
@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_every_request_counts_once_however_it_is_split(protocol):
    source, fields, connections = PROTOCOLS[protocol]
    check_every_way(source, fields, connections(), rounds=4 if GUEST else 12)


@pytest.mark.parametrize("source", ["http", "sql", "redis", "dns"])
@pytest.mark.parametrize("measure", ["hist", "explain"])
def test_a_request_takes_no_stack_unless_it_is_asked_for(source, measure):
    core = run("--emit", "core", "-e", f"{source}: {measure}(latency)").stdout
    assert "is_pending" in core and "stack = " not in core

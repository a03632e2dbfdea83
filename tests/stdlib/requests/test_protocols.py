"""The protocols' parsers, on scripted connections whose events are known."""

import pytest

from harness.conversations import PROTOCOLS
from harness.places import GUEST
from harness.requests import check_every_way


@pytest.mark.everywhere("6.1", "6.12")
@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_every_request_counts_once_however_it_is_split(protocol):
    source, fields, connections = PROTOCOLS[protocol]
    check_every_way(source, fields, connections(), rounds=4 if GUEST else 12)

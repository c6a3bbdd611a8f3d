"""Scenarios with TCP traffic."""

from tests.support.common import incast

MSS = 1024
WIRE_BYTES = MSS + 90


def tcp_incast(senders=1, size=None, entry=None, **keys):
    scenario = incast(senders, size, **keys)
    scenario["traffic"][0] |= {"transport": "tcp", **(entry or {})}
    return scenario

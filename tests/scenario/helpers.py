"""Small scenarios for the tests of patterns and data files."""

from pathlib import Path

from tests.support.common import plan_of


def on_eight_hosts(*traffic, **keys):
    return {"fabric": {"hosts_per_leaf": 8}, "traffic": list(traffic), **keys}


def flows_of(scenario):
    return [
        (connection.src, connection.dst, connection.size_bytes, connection.start_ps)
        for connection in plan_of(scenario).connections
    ]


def with_trace(text, **keys):
    Path("flows.txt").write_bytes(text.encode())
    return on_eight_hosts({"pattern": "trace", "file": "flows.txt"}, **keys)

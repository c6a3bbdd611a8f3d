"""Which engine runs a scenario if none is named."""

import json

from tests.support.common import invoke, saved

PAIR = {"from": "h1", "to": "h2"}


def test_the_default_engine_runs_cubic_in_virtual_time():
    scenario = {"fabric": {"hosts_per_leaf": 2}, "traffic": PAIR | {"size": "10KB", "transport": "tcp"}}
    done = invoke("run", saved(scenario), "--json")
    assert json.loads(done.stdout)["runs"][0]["engine"] == "sim"
    assert "cubic keeps wall time" in done.stderr

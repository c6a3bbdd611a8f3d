from types import SimpleNamespace

import pytest

from emu.studies.tune.problems import FixLevel, PauseProblem
from emu.studies.workloads.victim import VictimStats

OWN = SimpleNamespace(name="your own traffic")
VICTIM_STATS = {"current": VictimStats([10.0], 50.0, [0.8]), "changed": VictimStats([49.0], 50.0, [0.0])}


@pytest.mark.parametrize(("own_pause_fraction", "level"), [(0.044, FixLevel.PARTIAL), (0.0, FixLevel.FULL)])
def test_a_partial_fix_names_the_pauses_that_remain(own_pause_fraction, level):
    cache = SimpleNamespace(runs=lambda config, *_: [SimpleNamespace(pause_fraction=own_pause_fraction, config=config)])
    victim = SimpleNamespace(workload=None, src="h1", dst="h2", stats=lambda runs: VICTIM_STATS[runs[0].config])
    problem = PauseProblem(cache, "current", OWN, victim)
    assert problem.fix_level("changed", range(1)) == level
    assert ("itself is paused for up to 4.4%" in problem.describe("changed", range(1))) == (level == FixLevel.PARTIAL)

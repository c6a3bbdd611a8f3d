"""Every number in the explanation of a random scenario agrees with the stored result."""

import pytest

from tests.support.common import incast, plan_of, run, says
from tests.support.explained import wrong_figures
from tests.support.random_scenarios import random_scenario


@pytest.mark.parametrize("seed", range(40))
def test_traffic_that_can_finish_does_and_no_flow_beats_its_ideal_time(seed):
    scenario = random_scenario(seed)
    result = run(scenario)
    assert result.passed, result.explanation
    assert [flow.name for flow in result.flows if (flow.slowdown or 1) < 1] == []
    assert wrong_figures(result, plan_of(scenario)) == []


@pytest.mark.parametrize("seed", range(40))
def test_every_figure_of_an_explanation_is_a_stored_one_and_nothing_is_said_twice(seed):
    scenario = random_scenario(seed, harsh=True)
    result = run(scenario)
    assert wrong_figures(result, plan_of(scenario)) == []
    assert len(set(result.explanation)) == len(result.explanation)
    assert result.passed != any(f.failed or f.cut_off or (f.size_bytes and not f.fct_us) for f in result.flows)
    assert not any(says(result, words) for words in ("averaged 0 B", "at most 0 B", "reached 0 B"))


def test_the_check_of_figures_finds_one_that_is_wrong_or_unknown():
    scenario = incast(duration="200us")
    result = run(scenario)
    result.flows[0].rate_cuts += 1
    result.explanation.append("It took 3 us.")
    assert sorted(each.split()[0] for each in wrong_figures(result, plan_of(scenario))) == ["'made", "nothing"]

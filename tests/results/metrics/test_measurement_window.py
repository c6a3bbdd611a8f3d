"""Which flows and which time the results cover."""

from statistics import fmean

from pytest import approx

from tests.support.common import incast, port, run

PAIR = {"from": "h1", "to": "h2"}
POISSON = {"pattern": "poisson", "load": "40%", "size": "5KB", "until": "1ms"}


def test_poisson_arrivals_in_the_warmup_are_left_out_of_completion_times():
    result = run({"warmup": "500us", "fabric": {"hosts_per_leaf": 3, "rate": "10G"}, "traffic": POISSON})
    timed = [flow for flow in result.flows if flow.start_us >= 500]
    assert [flow for flow in result.flows if not flow.in_warmup] == timed != result.flows
    assert result.summary.fct_mean_us == approx(fmean(flow.fct_us for flow in timed))
    assert sum(each.flows for each in result.slowdown_by_size) == len(timed)


def test_bursts_in_the_warmup_are_left_out_unless_they_are_all_there_is():
    scenario = incast(size="10KB", warmup="50us")
    scenario["traffic"][0] |= {"pattern": "burst", "every": "40us"}
    for repeat, left_out in ((3, 4), (2, 0)):
        assert sum(flow.in_warmup for flow in run(scenario, set={"traffic.0.repeat": repeat}).flows) == left_out


def test_the_rates_of_a_poisson_run_are_taken_while_traffic_is_offered(engine):
    result = run({"duration": "3ms", "fabric": {"hosts_per_leaf": 3, "rate": "10G"}, "traffic": POISSON}, engine)
    assert (result.window_us[1], result.end_us) == (1000, 3000)
    offered_gbps = sum(flow.size_bytes for flow in result.flows) * 8e-3 / (1000 - result.window_us[0])
    assert result.summary.goodput_gbps == approx(offered_gbps, rel=0.03)
    assert port(result, "leaf1>h1").utilization == approx(0.4 / 0.92, abs=0.1)


def test_traffic_that_goes_on_beside_poisson_arrivals_is_measured_to_the_end():
    traffic = [POISSON | {"until": "100us"}, PAIR]
    assert run({"duration": "300us", "fabric": {"hosts_per_leaf": 3}, "traffic": traffic}).window_us[1] == 300

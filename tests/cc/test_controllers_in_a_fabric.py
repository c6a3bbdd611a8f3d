"""Built-in controllers and a user's own, in whole runs."""

import pytest
from pytest import approx

import emu
from tests.support.common import incast, plan_of, refusal, run

PAIR = {"from": "h1", "to": "h2"}


class Closed(emu.Controller):
    """It sends nothing until its timer, if it has one."""

    defaults = {"opens": "0us"}  # noqa: RUF012

    def __init__(self, context):
        super().__init__(context)
        self.window_bytes = 0
        self.timer_ps = int(context.parameters["opens"]) or self.timer_ps

    def on_timer(self, now_ps):
        self.window_bytes = 1e9


class StopAndWait(emu.Controller):
    def on_sent(self, now_ps, wire_bytes):
        self.window_bytes = 0

    def on_ack(self, now_ps, ack):
        self.window_bytes = 1e9


class Echo(emu.Controller):
    needs = ("ecn_echo",)

    def on_ack(self, now_ps, ack):
        self.rate_bps *= 0.9 if ack.ecn_echo else 1


class Delay(StopAndWait):
    needs = ("rtt",)


@pytest.mark.parametrize("verb", ["write", "read"])
def test_a_window_of_zero_stops_a_sender_until_it_opens(verb):
    scenario = {"fabric": {"hosts_per_leaf": 2}, "traffic": PAIR | {"size": "1KB", "verb": verb}}
    (flow,) = run(scenario | {"nic": {"cc": {"name": "closed", "opens": "50us"}}}, plugins=[Closed]).flows
    assert flow.fct_us == approx(flow.ideal_fct_us + 50)
    never = run(scenario | {"nic": {"cc": "closed"}}, plugins=[Closed])
    assert (never.packets.sent, never.passed) == (0, False)
    assert never.explanation[0].startswith("Congestion control (closed) had set the window of h1-h2 to zero")


def test_the_packet_that_closes_the_window_asks_for_an_ack():
    scenario = {"fabric": {"hosts_per_leaf": 2}, "traffic": PAIR | {"size": "10KiB", "cc": "stopandwait"}}
    (flow,) = run(scenario, plugins=[StopAndWait]).flows
    assert flow.fct_us == approx(10 * flow.base_rtt_us, rel=0.01)


def test_a_controller_that_needs_marks_is_refused_where_switches_send_cnps_instead():
    def scenario(name):
        return incast(size="10KB", switch={"ecn": {"notify": "switch"}}, nic={"cc": name})

    assert "runs echo, which needs marks" in refusal(scenario("echo"), plugins=[Echo])
    assert "declare its signals" in refusal(scenario("stopandwait"), plugins=[StopAndWait])
    assert run(scenario("delay"), plugins=[Delay]).passed
    assert "`needs` is a list" in refusal(scenario("odd"), plugins=[type("Odd", (Echo,), {"needs": ["ecn"]})])


@pytest.mark.parametrize("profile", ["connectx", "paper", "hpcc-ns3"])
def test_the_series_of_alpha_decays_between_cuts(profile):
    scenario = incast(duration="1ms", nic={"cc": {"profile": profile}})
    scenario["traffic"] = [{"from": "h1", "to": "h3"}, {"from": "h2", "to": "h3", "size": "500KB"}]
    series = run(scenario).series
    alphas, keep = series.flows["h1-h3"]["alpha"], {"connectx": 1 - 5 / 1024}.get(profile, 1 - 1 / 256)
    periods = (series.time_us[-1] - series.time_us[-111]) / (55 if profile == "paper" else 1)
    assert alphas[-1] / alphas[-111] == approx(keep**periods, rel=0.006)
    assert alphas[-1] < alphas[-111]


def test_hpcc_shares_evenly_with_default_settings():
    result = run(incast(6, duration="3ms", warmup="2ms", nic={"cc": "hpcc"}))
    assert result.summary.jain > 0.98
    assert plan_of(incast(duration="1ms")).connections[0].qp_settings.ack_every == 16


def test_hpcc_is_refused_where_each_packet_would_bring_another_ports_counters():
    scenario = {"fabric": {"leaves": 2, "spines": 2, "hosts_per_leaf": 1, "routing": "spray"}, "nic": {"cc": "hpcc"}}
    scenario["traffic"] = PAIR | {"size": "10KB"}
    assert "follows the counters of one path" in refusal(scenario)
    assert run(scenario, set={"fabric.spines": 1}).passed

"""Results tell the truth: of dead connections, stalls, unfinished flows, ideal times and what is measured."""

import csv
import json
from pathlib import Path
from statistics import fmean

import pytest
from pytest import approx

import emu
from emu.report.studies import sweep_plots
from emu.studies.schema.sweep import SweepResult
from tests.support.common import incast, invoke, plan_of, port, printed, refusal, run, saved, says
from tests.support.explained import wrong_figures
from tests.support.random_scenarios import random_scenario

IDLE_STORM = {"kind": "pause_storm", "host": "h3"}
PAIR = {"from": "h1", "to": "h2"}
SHORT_RUN = {
    "duration": "400us",
    "fabric": {"hosts_per_leaf": 5},
    "nic": {"mtu": 4096},
    "traffic": [
        {"pattern": "incast", "from": "h1..h3", "to": "h5", "size": "1MB"},
        {"from": "h4", "to": "h5", "size": "10KB"},
    ],
}
LATE_MARKS, EARLY_MARKS = "{kmin: 2MB, kmax: 4MB}", "{kmin: 5KB, kmax: 20KB}"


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
    assert sorted(each[:15] for each in wrong_figures(result, plan_of(scenario))) == [
        "'slowed a sende",
        "nothing checks ",
    ]


@pytest.mark.parametrize(
    "entry", [{}, {"verb": "read"}, {"qps": 2}, {"transport": "tcp"}, {"pattern": "storage"}, {"pattern": "incast"}]
)
def test_a_connection_without_an_end_that_gives_up_fails_the_run(engine, entry):
    scenario = {
        "duration": "400us",
        "fabric": {"hosts_per_leaf": 2, "rate": "10Gbps"},
        "nic": {"timeout": "30us", "retries": 1},
        "faults": {"kind": "loss", "link": ["h2", "leaf1"], "loss": 1, "start": "20us"},
        "traffic": PAIR | entry,
    }
    (result,) = printed("run", saved(scenario), "--engine", engine, status=1)["runs"]
    assert (result["summary"]["unfinished"], result["flows"][0]["failed"]) == (1, True)
    assert result["explanation"][0].startswith("The link ")
    assert "h1-h2 gave up" in result["explanation"][0]


def test_a_death_that_the_scenario_expects_does_not_fail_the_run_and_another_does():
    traffic = [PAIR, {"from": "h3", "to": "h4"}]
    scenario = {"duration": "100us", "fabric": {"hosts_per_leaf": 4}, "nic": {"timeout": "20us", "retries": 0}}
    scenario |= {"traffic": traffic, "expect": ["flows.h1-h2.failed == 1"]}
    for cut, passed in (("h2", True), ("host", False)):
        assert run(scenario | {"faults": {"kind": "loss", "link": [cut, "leaf1"], "loss": 1}}).passed == passed


def test_probes_fail_if_none_arrives_but_outlast_a_long_cable():
    scenario = {"fabric": {"hosts_per_leaf": 2}, "traffic": PAIR | {"pattern": "probe", "frames": 64}}
    assert not run(scenario, set={"fabric.loss": 1}).passed
    assert run(scenario, set={"fabric.delay": "1ms", "switch.pfc": "off"}).flows[0].delivered_bytes == 640


@pytest.mark.parametrize(
    "changes",
    [
        {"traffic": {"pattern": "training", "ranks": 2, "model": {"parameters": "100K"}}, "server": {"tflops": 0.2}},
        {"traffic": PAIR | {"size": "3KB", "rate": "2Mbps"}},
        {"traffic": PAIR | {"pattern": "storage", "size": "8KiB", "block": "4KiB", "service_time": "5ms"}},
        {"traffic": PAIR | {"pattern": "probe", "frames": 64, "repeat": 2, "every": "5ms"}},
        {"faults": [IDLE_STORM, {"kind": "loss", "link": ["h2", "leaf1"], "loss": 1, "until": "10us"}]},
        {"faults": [IDLE_STORM, {"kind": "slow_receiver", "host": "h2", "rate": "20Mbps", "xoff": "2KB"}]},
    ],
    ids=["computing", "pacing", "drive", "probes", "timeout", "slow receiver"],
)
def test_silence_beside_a_lasting_pause_is_no_stall(changes):
    scenario = {"fabric": {"hosts_per_leaf": 3}, "faults": IDLE_STORM, "traffic": PAIR | {"size": "20KB"}}
    result = run(scenario | {"nic": {"timeout": "20ms"}} | changes)
    assert result.passed
    assert not says(result, "Traffic stopped")


def test_a_slow_receiver_that_is_still_working_is_no_stall(engine):
    fault = {"kind": "slow_receiver", "host": "h2", "rate": "400Mbps"}
    scenario = {"fabric": {"hosts_per_leaf": 2, "rate": "400Gbps"}, "traffic": PAIR | {"size": "150KB"}}
    assert run(scenario | {"faults": fault}, engine).flows[0].fct_us == approx(150e3 * 8 / 400 / 0.926, rel=0.02)


def test_a_stalled_flow_ends_the_run_only_when_the_healthy_one_has_finished():
    traffic = [{"from": "h4", "to": "h3", "size": "1MB"}, PAIR | {"size": "3KB", "rate": "2Mbps"}]
    result = run({"fabric": {"hosts_per_leaf": 4}, "faults": IDLE_STORM, "traffic": traffic, "nic": {"timeout": "1s"}})
    assert [flow.fct_us is None for flow in result.flows] == [True, False]
    assert result.explanation[0].startswith("The pauses began at the host h3")


def test_a_run_that_outlasts_its_traffic_beside_a_storm_has_not_stopped():
    scenario = {"duration": "5ms", "fabric": {"hosts_per_leaf": 3}, "traffic": PAIR | {"size": "1KB"}}
    result = run(scenario | {"faults": IDLE_STORM})
    assert result.explanation[0].startswith("No link was oversubscribed")
    assert says(result, "but no traffic goes to that host")


@pytest.mark.parametrize("routing", ["adaptive", "spray"])
def test_the_ideal_time_of_a_sprayed_flow_counts_all_its_uplinks(routing):
    fabric = {"leaves": 2, "spines": 4, "hosts_per_leaf": 1, "rate": "400G", "uplink_rate": "100G", "routing": routing}
    scenario = {"fabric": fabric, "nic": {"recovery": "out-of-order", "mtu": 4096, "cc": "none"}}
    (flow,) = run(scenario | {"traffic": PAIR | {"size": "10MB"}}).flows
    assert flow.ideal_fct_us == approx(10e6 * 8 / 400e3 * 4178 / 4096 + flow.base_rtt_us, rel=0.002)
    assert 1 <= flow.slowdown < 1.15


def test_queue_pairs_that_share_a_rate_each_send_their_first_packet_at_once():
    (flow,) = run({"fabric": {"hosts_per_leaf": 2}, "traffic": PAIR | {"size": "8KiB", "qps": 4, "rate": "1G"}}).flows
    assert 1 <= flow.slowdown < 1.02


def test_read_responses_out_of_order_are_counted_and_get_a_remedy_that_reads_allow():
    fabric = {"leaves": 2, "spines": 2, "hosts_per_leaf": 1, "uplink_rate": "50Gbps", "routing": "spray"}
    result = run({"fabric": fabric, "traffic": PAIR | {"size": "200KB", "verb": "read"}})
    assert result.summary.out_of_order >= result.flows[0].naks > 0
    assert "Set fabric.routing to ecmp" in result.explanation[0]


def test_a_sweep_gives_no_time_for_a_point_that_left_flows_unfinished():
    text = invoke("sweep", saved(SHORT_RUN), "--over", f"switch.ecn={LATE_MARKS},{EARLY_MARKS}", "--out", "out").stdout
    assert "unfinished" in next(line for line in text.splitlines() if "5KB" in line)
    with Path("out/sweep.csv").open() as file:
        rows = [(bool(row["fct_p99_us"]), bool(row["fct_mean_us"]), row["unfinished"]) for row in csv.DictReader(file)]
    assert rows == [(True, True, "0"), (False, False, "3")]
    assert ">unfinished<" in Path("out/sweep.html").read_text()


def test_a_heat_map_blanks_a_cell_if_any_of_its_seeds_was_unfinished():
    rows = [
        {"key": key, "engine": "sim", "error": None, "fct_p99_us": time_us, "unfinished": unfinished}
        for key, time_us, unfinished in (("a", 300, 0), ("b", 5, 3), ("b", 280, 0))
    ]
    sweep = SweepResult(name="", created="", versions={}, fingerprint="", variant="", keys=["key"], rows=rows)
    axes = sweep_plots.plot_heat_maps(sweep, ["key"])
    assert axes.images[0].get_array().tolist() == [[300, None]]
    assert "unfinished" in [text.get_text() for text in axes.texts]


def test_variants_and_compared_results_give_no_time_where_flows_were_unfinished():
    variants = {"late": {"switch.ecn": {"kmin": "2MB", "kmax": "4MB"}}, "early": {"switch.ecn": {"kmin": 0, "kmax": 0}}}
    ran = invoke("run", saved(SHORT_RUN | {"variants": variants}), "--engine", "sim", "--out", "out", status=1)
    for text in (ran.stdout, invoke("compare", "out").stdout):
        line = next(line for line in text.splitlines() if "Mean completion time" in line)
        assert line.split()[-2:] == ["us", "unfinished"]
    late, early = (each["summary"] for each in json.loads(Path("out/result.json").read_text())["runs"])
    assert late["fct_p99_us"] and late["fct_mean_us"]
    assert (early["fct_p99_us"], early["fct_mean_us"], early["slowdown_p50"]) == (None, None, None)


def test_a_job_that_was_cut_short_has_no_bandwidth_in_the_summary():
    traffic = {"pattern": "all_reduce", "size": "100KB", "repeat": 100}
    result = run({"duration": "100us", "fabric": {"hosts_per_leaf": 2}, "traffic": traffic})
    assert result.collectives[0].rounds > 0
    assert (result.summary.collective_time_us, result.summary.busbw_gbytes_s) == (None, None)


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
    assert plan_of(incast(duration="1ms")).connections[0].nic.ack_every == 16


def test_the_default_engine_runs_cubic_in_virtual_time():
    scenario = {"fabric": {"hosts_per_leaf": 2}, "traffic": PAIR | {"size": "10KB", "transport": "tcp"}}
    done = invoke("run", saved(scenario), "--json")
    assert json.loads(done.stdout)["runs"][0]["engine"] == "sim"
    assert "cubic keeps wall time" in done.stderr


def test_the_time_to_the_first_cut_is_the_same_on_both_engines(engine):
    switch = {"ecn": {"kmin": "20KB", "kmax": "20KB", "mark_at": "dequeue", "notify": "switch"}}
    scenario = incast(duration="60us", switch=switch)
    scenario["fabric"]["delay"] = "5us"
    assert run(scenario, engine).summary.notification_us == approx(5, abs=0.6)


def test_hpcc_is_refused_where_each_packet_would_bring_another_ports_counters():
    scenario = {"fabric": {"leaves": 2, "spines": 2, "hosts_per_leaf": 1, "routing": "spray"}, "nic": {"cc": "hpcc"}}
    scenario["traffic"] = PAIR | {"size": "10KB"}
    assert "follows the counters of one path" in refusal(scenario)
    assert run(scenario, set={"fabric.spines": 1}).passed

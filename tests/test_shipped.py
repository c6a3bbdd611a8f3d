"""The shipped scenarios, and figures of the ns-3 RDMA model."""

import re

import pytest
from pytest import approx

import emu
from emu.scenario.shipped import shipped_scenarios
from tests.support.common import ROOT, incast, plan_of, port, run, says
from tests.support.explained import wrong_figures

CAUSES = {
    ("incast-6to1", "pfc-only"): "PFC pauses a whole port and not a single flow",
    ("incast-6to1", "sliced"): "among slices and not among flows",
    ("pause-3to1", "shallow"): "PFC paused the senders first",
    ("victim-flow", "pfc-only"): "victim, which never crossed leaf2>h8",
    ("roce-over-vxlan", "dscp-lost"): "tunnel hides RoCE's DSCP 26 behind an outer DSCP of 0",
    ("pfc-deadlock", "deadlock"): "the ports s1>s2, s2>s3, s3>s1 form a cycle",
    ("pause-storm", "storm"): "the host h3, which is at fault",
    ("pause-storm", "watchdog"): "the host h3, which is at fault",
    ("semi-lossless", "lossless"): "victim, which never crossed leaf2>h8",
    ("fast-notification", "switch-cnp"): "to the senders, instead of marking",
    ("adaptive-routing", "ecmp"): "These hash collisions left",
    ("link-failover", "ecmp"): "The link leaf1>spine1 went down at 500 us",
    ("training-1024gpu", "roce"): "scaled down 128 times",
}


# The others would take netns five minutes more, and their mechanisms have short tests of their own on both engines.
ALWAYS_ON_NETNS = ("incast-6to1", "fast-notification", "pause-storm")
LARGE = ("gpu-pod", "collectives-64gpu", "training-roce-vs-tcp", "training-scale-error", "training-1024gpu")
SIM_ONLY = ("latency", *LARGE)
# The other variants need a kernel with RED, and scripts/vm-test runs them.
WITHOUT_RED = {"kernel-red": ["switch", "switch-steady"]}
ON_SIM = [pytest.param("sim", name, marks=[pytest.mark.slow] * ("1024" in name)) for name in shipped_scenarios()]
ON_NETNS = [
    pytest.param("netns", name, marks=[pytest.mark.netns, *[pytest.mark.slow] * (name not in ALWAYS_ON_NETNS)])
    for name in shipped_scenarios()
    if name not in SIM_ONLY
]


@pytest.mark.parametrize(("engine", "name"), [*ON_SIM, *ON_NETNS])
def test_a_shipped_scenario_meets_its_expectations_and_names_the_cause(engine, name):
    seeds = 3 if engine == "sim" and name not in LARGE else 1
    for result in emu.run(name, engine=engine, seeds=seeds, variants=WITHOUT_RED.get(name, ())).runs:
        assert result.valid, result.faults
        assert result.expectations
        assert [verdict for verdict in result.expectations if not verdict.met] == []
        assert result.passed
        assert says(result, CAUSES.get((name, result.variant), ""))
        assert wrong_figures(result, plan_of(name, variants=[result.variant], seed=result.seed)) == []


def test_the_gallery_shows_shipped_scenarios_with_plots_that_are_there():
    page = (ROOT / "docs" / "guides" / "gallery.md").read_text()
    pictures = re.findall(r"\(\.\./(gallery/([\w-]+)\.[\w-]+\.png)\)", page)
    assert {name for _, name in pictures} == set(re.findall(r"emu run ([\w-]+)", page)) == set(shipped_scenarios())
    assert all((ROOT / "docs" / picture).exists() for picture, _ in pictures)


def as_in_ns3(buffer, ecn, cc):
    switch = {"buffer": buffer, "latency": "0ns", "pfc": {"alpha": 0.125, "headroom": 37_500}, "ecn": ecn}
    return {"duration": "20ms", "warmup": "10ms", "switch": switch, "nic": {"cc": cc}}


@pytest.mark.parametrize(
    ("senders", "ecn", "mean_bytes", "p99_bytes"),
    [
        (2, (100_000, 400_000, 0.2), 37_689, 123_035),
        (6, (5_000, 200_000, 0.01), 49_346, 134_354),
        (6, (400_000, 1_600_000, 0.2), 225_539, 622_302),
    ],
)
def test_queues_under_dcqcn_are_within_15_percent_of_ns3s(senders, ecn, mean_bytes, p99_bytes):
    """ns-3's figures are means of five seeds, from alibaba-edu/High-Precision-Congestion-Control at 9f4be2a9."""
    keys = as_in_ns3("32MiB", dict(zip(("kmin", "kmax", "pmax"), ecn, strict=True)), {"profile": "hpcc-ns3"})
    summaries = [each.summary for each in emu.run(incast(senders, **keys), seeds=5).runs]
    assert sum(each.queue_mean_bytes for each in summaries) / 5 == approx(mean_bytes, rel=0.15)
    assert sum(each.queue_p99_bytes for each in summaries) / 5 == approx(p99_bytes, rel=0.15)


def test_queue_and_pause_time_under_pfc_alone_are_ns3s(engine):
    result = run(incast(6, **as_in_ns3("4MiB", "off", "none") | {"duration": "1ms", "warmup": "300us"}), engine)
    assert port(result, "leaf1>h7").queue_mean_bytes == approx(1_799_597, rel=0.05)
    assert result.summary.pause_fraction == approx(0.8365, abs=0.02)

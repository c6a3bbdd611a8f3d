"""The shipped scenarios, and figures of the ns-3 RDMA model."""

import re

import pytest

import emu
from emu.scenario.shipped import shipped_scenarios
from tests.support.common import ROOT, plan_of, says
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

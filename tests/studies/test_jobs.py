"""Sweeping, tuning and checking scenarios whose traffic is a job."""

from pathlib import Path

import pytest

from tests.planner.collectives.support import training
from tests.support.common import invoke, printed, saved


def test_a_sweep_over_gpus_plots_scaling():
    over = [
        "--over",
        "traffic.0.ranks=8,16",
        "--over",
        "traffic.0.transport=tcp,roce",
        "--set",
        "traffic.0.scale=1/2000",
    ]
    rows = printed("sweep", "training-roce-vs-tcp", *over, "--out", "out")["rows"]
    alone, _, tcp, roce = (row["samples_per_s"] for row in rows)
    assert alone < tcp < roce < 2 * alone
    assert Path("out/plots/scaling.png").exists()


@pytest.mark.parametrize(("goal", "words"), [("busbw", "completion time"), ("step-time", "step time")])
def test_tune_finds_thresholds_that_speed_a_job_up(goal, words):
    """Marks from the first byte on make DCQCN starve an all-to-all."""
    model = {"experts": 8, "expert_share": 0.99, "parameters": "100K", "layers": 1, "hidden": 512}
    scenario = training(8, model, parallel={"expert": 8}) | {"nic": {"mtu": 4096}}
    scenario |= {"switch": {"ecn": {"kmin": 0, "kmax": 0}}}
    scenario["fabric"] |= {"hosts_per_leaf": 4, "leaves": 2}
    if goal == "busbw":
        scenario["traffic"] = [{"pattern": "alltoall", "size": "1MB"}]
    tuning = printed(
        "tune", saved(scenario), "--goal", goal, "--trials", 6, "--engine", "sim", "--own-traffic-only", "--out", "out"
    )
    assert (tuning["goal"], tuning["outcome"]) == (goal, "better")
    assert f"{words} of your own traffic falls" in tuning["conclusion"][1]
    assert words in Path("out/tune.html").read_text()


def test_a_goal_needs_its_kind_of_job():
    assert (
        "needs traffic with `pattern: training`"
        in invoke("tune", "incast-6to1", "--goal", "step-time", status=2).stderr
    )
    assert "use --goal step-time" in invoke("tune", saved(training()), "--goal", "busbw", status=2).stderr


def test_a_job_that_does_not_finish_cannot_be_tuned():
    scenario = saved(training() | {"nic": {"mtu": 4096}, "duration": "10us"})
    assert "does not finish" in invoke("tune", scenario, "--goal", "step-time", "--engine", "sim", status=2).stderr


def test_check_takes_a_job_on_rails():
    scenario = training(4, server={"gpus": 2}, algorithm="ring", scale=0.1) | {"nic": {"mtu": 4096}}
    scenario["fabric"] = {"leaves": 2, "hosts_per_leaf": 2, "cabling": "rail", "routing": "adaptive"}
    checks = printed("check", saved(scenario), "--seeds", 1, "--set", "switch.buffer=32MB")["checks"]
    assert {"own-traffic", "fan-in"} <= {check["name"] for check in checks}

import pytest
from support import incast, run, says


@pytest.mark.parametrize("cc", ["dcqcn", "none"])
@pytest.mark.parametrize("pfc", ["on", "off"])
def test_pfc_and_congestion_control_switch_independently(engine, cc, pfc):
    switch = {
        "buffer": "1MB",
        "pfc": pfc if pfc == "off" else {"xoff": "30KB"},
        "ecn": {"kmin": "20KB", "kmax": "60KB"},
    }
    summary = run(incast(duration="150us", switch=switch, nic={"cc": cc}), engine).summary
    assert (summary.cnps > 0) == (cc == "dcqcn")
    assert (summary.pause_frames > 0) == (pfc == "on")
    assert (summary.drops > 0) == (cc == "none" and pfc == "off")


def test_an_incast_without_a_pause_says_how_close_it_came_and_what_held_it_down(engine):
    result = run(incast(4, duration="200us", switch={"pfc": {"xoff": "2MB"}}), engine)
    assert result.summary.pause_frames == 0
    assert says(result, "against an XOFF level of 2 MB. Congestion control slowed the senders")


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"traffic.0.rate": "10Gbps"}, "marking starts above Kmin, 100 KB"),
        ({"switch.ecn": "off"}, "ECN is off"),
        ({"nic.cc": "none"}, "congestion control is off"),
        ({"nic.dscp": 10}, "RoCE carries DSCP 10, which is priority 1, a lossy class"),
        ({"switch.pfc.xoff": "10KB"}, "PFC paused the senders first"),
    ],
)
def test_a_run_in_which_no_rate_was_cut_says_why(changes, reason):
    sentence = next(each for each in run(incast(duration="100us"), set=changes).explanation if "ever cut" in each)
    assert reason in sentence


def test_the_papers_profile_is_named_when_it_leaves_a_fast_link_idle():
    assert says(run(incast(6, duration="3ms", nic={"cc": {"profile": "paper"}})), "was set for 40 Gb/s")


def test_a_run_that_ends_within_its_warmup_has_no_rates():
    result = run(incast(size="1KB", warmup="1ms"))
    assert (result.summary.goodput_gbps, result.flows[0].share, result.ports[1].queue_mean_bytes) == (None, None, None)
    assert says(result, "before its warmup")

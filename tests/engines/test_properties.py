"""Seeded random fabrics and traffic on sim."""

import json
import os
import random

import pytest

from emu.compiled import interpreted_reason
from tests.support.common import command, run, saved


def random_scenario(seed, lossless):
    draw = random.Random(seed)
    shapes = [
        {"leaves": draw.randint(2, 3), "spines": draw.randint(1, 3), "hosts_per_leaf": draw.randint(2, 3)},
        {"fat_tree": 4},
        {"hosts_per_leaf": draw.randint(4, 9)},
    ]
    fabric = draw.choice(shapes) | {
        "rate": draw.choice(["25G", "100G", "400G"]),
        "uplink_rate": draw.choice(["40G", "100G", "400G"]),
        "delay": draw.choice(["0ns", "300ns", "2us"]),
        "parallel_links": draw.randint(1, 2),
        "overlay": draw.choice(["none", "vxlan"]),
        "loss": 0 if lossless else draw.choice([0, 0.002]),
    }
    switch = {
        "slices": draw.randint(1, 2),
        "cell": draw.choice([1, 96, 256]),
        "ecn": draw.choice(["off", {"kmin": "5KB", "kmax": "80KB"}]),
        "pfc": draw.choice([{"alpha": 1 / 512}, {"xoff": "8KB"}, {"xoff": 0}]) if lossless else "off",
        "buffer": "32MB" if lossless else "120KB",
    }

    def options():
        cc = draw.choice(
            ["none", "dcqcn", {"profile": "paper"}, {"profile": "hpcc-ns3"}, "dctcp", "timely", "swift", "hpcc"]
        )
        verbs = ["write", "send"] + ["read"] * (cc in ("none", "dcqcn"))
        return {
            "cc": cc,
            "verb": draw.choice(verbs),
            "qps": draw.randint(1, 2),
            "message_size": draw.choice([None, 700, 9000]),
        }

    traffic = [
        {"pattern": "incast", "from": "all", "to": "h1", "size": draw.randint(1, 150_000), **options()},
        {"pattern": "permutation", "size": draw.randint(1, 80_000), **options()},
        {"pattern": "poisson", "load": "20%", "sizes": "rpc", "until": "10us", **options()},
    ]
    if draw.random() < 0.4:
        switch |= {"forwarding": "cut-through", "dscp_map": {"10": 4}, "scheduler": {"weights": {"3": 3, "4": 1}}}
        switch["pfc"] = switch["pfc"] | {"priorities": [3, 4], "response_time": "worst"} if lossless else "off"
        traffic[1]["dscp"] = 10
    nic = {"mtu": draw.choice([256, 1024, 4096]), "ack_every": draw.choice([1, 16]), "retries": 1000}
    if all(entry["verb"] != "read" for entry in traffic) and seed % 2:
        nic["recovery"] = "selective-repeat"
    return {
        "seed": seed,
        "fabric": fabric,
        "switch": switch,
        "nic": nic | {"timeout": "100ms" if lossless else "300us"},
        "traffic": traffic,
    }


@pytest.mark.parametrize("seed", range(30))
def test_a_lossless_class_with_enough_headroom_never_drops(seed):
    scenario = random_scenario(seed, lossless=True)
    scenario["traffic"].append({"pattern": "incast", "from": "all", "to": "h2", "size": "100KB", "cc": "none"})
    result = run(scenario)
    assert result.summary.pause_frames > 0
    assert (result.summary.drops, result.summary.retransmits, result.summary.unfinished) == (0, 0, 0)


@pytest.mark.parametrize("seed", range(30))
def test_under_loss_every_byte_is_delivered_once(seed):
    result = run(random_scenario(seed, lossless=False))
    assert [flow.delivered_bytes for flow in result.flows] == [flow.size_bytes for flow in result.flows]
    assert result.summary.unfinished == 0


@pytest.mark.parametrize("seed", range(15))
def test_bytes_and_packets_are_conserved(seed):
    whole = run(random_scenario(seed, lossless=True) | {"duration": "1s"})
    for switch in whole.switches:
        received = sum(egress.sent_bytes for egress in whole.ports if egress.peer == switch.name)
        assert sum(egress.sent_bytes for egress in whole.ports if egress.node == switch.name) == received
    packets = run(random_scenario(seed, lossless=False) | {"duration": "10us"}).packets
    assert packets.sent > 100
    assert packets.sent == packets.delivered + packets.dropped + packets.in_flight


@pytest.mark.parametrize("seed", range(6))
def test_compiled_and_interpreted_runs_are_identical(seed):
    if reason := interpreted_reason():
        pytest.skip(reason)
    arguments = ("run", saved(random_scenario(seed, lossless=seed % 2)), "--engine", "sim", "--json")
    interpreted = command(*arguments, env=os.environ | {"EMU_INTERPRET": "1"})
    assert "not compiled" in interpreted.stderr
    assert json.loads(interpreted.stdout) == json.loads(command(*arguments).stdout)


def test_a_seed_fixes_the_run_and_another_changes_it():
    scenario = random_scenario(3, lossless=False)
    assert run(scenario) == run(scenario) != run(scenario, seed=4)

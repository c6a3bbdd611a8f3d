"""How variants and `--set` are merged into a scenario."""

import emu
from tests.support.common import incast


def test_settings_rise_through_profile_scenario_variant_and_set():
    scenario = incast(
        size="1MB",
        switch={"profile": "sliced", "ecn": {"kmin": "1KB", "kmax": "9KB"}, "pfc": {"alpha": 1, "headroom": "60KB"}},
        nic={"cc": "dcqcn"},
        expect=["drops == 0"],
        variants={
            "v": {"switch.ecn": {"kmin": "2KB", "pmax": "5%"}, "switch.pfc.xoff": "50KB", "expect": ["cnps > 0"]}
        },
    )
    changes = {"switch.ecn.pmax": "7%", "nic.cc.profile": "paper", "traffic.0.size": "2MB"}
    resolved = emu.load(scenario, set=changes).variants["v"]
    assert resolved["switch"]["slices"] == 2
    assert (
        resolved["switch"]["ecn"].items() >= {"kmin": "2KB", "kmax": "9KB", "pmax": 0.07, "mark_at": "dequeue"}.items()
    )
    assert resolved["switch"]["pfc"].items() >= {"xoff": "50KB", "headroom": "60KB"}.items()
    assert "alpha" not in resolved["switch"]["pfc"]
    assert resolved["nic"]["cc"]["cnp_interval"] == "50us"
    assert resolved["traffic"][0]["size"] == "2MB"
    assert resolved["expect"] == ["drops == 0", "cnps > 0"]


def test_another_algorithm_drops_the_old_ones_parameters():
    scenario = incast(size=1, nic={"cc": {"name": "dcqcn", "profile": "paper"}})
    assert emu.load(scenario, set={"nic.cc.name": "none"}).variants["default"]["nic"]["cc"] == {"name": "none"}

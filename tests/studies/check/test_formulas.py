"""The checks by formula: every port of a file, designs that are sound, and verdicts that rest on assumed values."""

import pytest

from tests.studies.check.helpers import findings_by_name
from tests.support.common import incast, plan_of, printed, saved
from tests.support.port_configs import GPUS, TWO_TIERS, UPLINKS, checked, eos, link, sonic_ports

ONE_LEAF = TWO_TIERS | {"fabric": {"hosts_per_leaf": 4, "rate": "400G", "cable": "30m"}}
KNOWN_PFC = ("--set", "switch.pfc={alpha: 0.5, headroom: 300KB}")
ROCE_MODE = "nv set qos roce mode lossless\n"


def failed_verdicts(findings):
    return {name: finding["verdict"] for name, finding in findings.items() if finding["verdict"] != "pass"}


def test_a_sound_file_passes_once_its_open_values_are_given():
    assert failed_verdicts(checked(eos(*GPUS, *UPLINKS), *KNOWN_PFC)) == {}


@pytest.mark.parametrize("scenario", [TWO_TIERS, ONE_LEAF], ids=["in the scenario", "only in the file"])
@pytest.mark.parametrize(
    ("uplink", "name", "words"),
    [
        (link("spine2", None), "ports", "no PFC for RoCE and no ECN marking"),
        (link("spine2", "PFC"), "ports", "has no ECN marking"),
        (link("spine2", "ECN"), "ports", "has no PFC"),
        (link("spine2", trust="cos"), "ports", "DSCP trust turned off"),
        (link("spine2", mtu=1500), "mtu", "1,500 bytes"),
        (link("spine2", mtu=None), "mtu", "1,500 bytes"),
        (link("gpu-node-9", None), "ports", "no PFC"),
    ],
    ids=["bare", "no ECN", "no PFC", "no trust", "small MTU", "default MTU", "bare host port"],
)
def test_a_link_that_lacks_what_the_others_have_fails_by_name(scenario, uplink, name, words):
    finding = checked(eos(*GPUS, link("spine1"), uplink), *KNOWN_PFC, scenario=scenario, status=1)[name]
    assert (finding["verdict"], finding["figures"]["ports"]) == ("fail", ["Ethernet4"])
    assert "Ethernet4" in finding["finding"] and words in finding["finding"]


def test_host_ports_that_trust_the_tag_need_nics_that_tag():
    hosts = [link("gpu", trust="cos")] * 2
    finding = checked(eos(*hosts, *UPLINKS), *KNOWN_PFC)["ports"]
    assert (finding["verdict"], finding["figures"]["ports"]) == ("warn", ["Ethernet1", "Ethernet2"])
    assert failed_verdicts(checked(eos(*hosts, *UPLINKS), *KNOWN_PFC, "--set", "nic.vlan_priority=3")) == {}
    assert failed_verdicts(checked(eos(*hosts), *KNOWN_PFC)) == {"ports": "warn"}


def test_the_remedy_for_a_bare_port_names_the_others_priority():
    bare = ("--set", "leaf1>spine2/switch.pfc=off", "--set", "leaf1>spine2/switch.dscp_map.26=0")
    assert checked(*bare, status=1)["classes"]["remedy"] == "Turn PFC on for priority 3, and map DSCP 26 to it."


def test_a_spines_file_is_held_against_the_leafs():
    spine = eos(link("leaf1", "PFC"), link("leaf2", "PFC"), name="spine.cfg")
    finding = checked(f"leaf={eos(*GPUS, *UPLINKS)}", f"spine={spine}", status=1)["ports"]
    assert "In spine.cfg, Ethernet1 and Ethernet2 have no ECN marking" in finding["finding"]


@pytest.mark.parametrize(
    ("extra", "expected"),
    [
        (link("mgmt", None, 1, 1500), {}),
        (link("uplink", None, more="shutdown"), {}),
        (link(None, None), {"port-roles": "warn"}),
        (link("patch B7", None), {"port-roles": "warn"}),
        (link("storage", None, 100), {"ports": "warn"}),
        (link("MLAG peer", None), {"ports": "warn"}),
    ],
    ids=["management", "shut down", "no description", "other words", "storage", "peer link"],
)
def test_a_port_that_may_carry_no_roce_is_not_failed(extra, expected):
    findings = checked(eos(*GPUS, *UPLINKS, extra), *KNOWN_PFC)
    assert failed_verdicts(findings) == expected
    assert all("Ethernet5" in findings[name]["finding"] for name in expected)


@pytest.mark.parametrize(
    ("change", "name", "verdict"),
    [
        ("leaf1>spine2/switch.pfc=off", "classes", "fail"),
        ("leaf2>spine1/switch.ecn=off", "classes", "fail"),
        ("leaf2>spine2/switch.ecn=off", "classes", "fail"),
        ("leaf2>spine1/switch.port_mtu=1500", "mtu", "fail"),
        ("leaf2>spine2/switch.port_mtu=1500", "mtu", "fail"),
    ],
)
def test_a_fault_on_any_path_that_a_hash_may_choose_fails(change, name, verdict):
    one_flow = TWO_TIERS | {"traffic": {"from": "h3", "to": "h1", "size": "1MB"}}
    finding = checked("--set", change, scenario=one_flow, status=1)[name]
    assert (finding["verdict"], change.partition("/")[0] in finding["finding"]) == (verdict, True)


def test_pfc_alone_is_a_design_and_fails_no_formula():
    assert failed_verdicts(checked("--set", "nic.cc=none")) == {}
    assert failed_verdicts(checked("--set", "switch.ecn=off")) == {"classes": "warn"}
    assert failed_verdicts(checked(eos(*[link(use, "PFC") for use in ("gpu", "uplink")]), *KNOWN_PFC)) == {
        "classes": "warn"
    }
    assert failed_verdicts(checked(eos(*GPUS, link("uplink", "PFC")), *KNOWN_PFC, "--set", "nic.cc=none")) == {}


def test_nvidias_reference_design_fails_no_formula():
    fabric = {"leaves": 4, "spines": 2, "parallel_links": 2, "hosts_per_leaf": 8, "cabling": "rail", "rate": "400G"}
    fabric["cable"] = "30m"
    scenario = TWO_TIERS | {"fabric": fabric, "server": {"gpus": 4}, "traffic": {"pattern": "alltoall", "size": "1MB"}}
    assert failed_verdicts(checked(saved(ROCE_MODE, "leaf.txt"), *KNOWN_PFC, scenario=scenario)) == {}


def test_idle_ports_are_not_charged_the_headroom_of_a_long_link():
    fabric = TWO_TIERS["fabric"] | {"spines": 1, "per_link": [{"between": ["leaf2", "spine1"], "cable": "10km"}]}
    scenario = TWO_TIERS | {"fabric": fabric, "switch": {"buffer": "160MB", "cell": 192, "ports": 64}}
    assert failed_verdicts(checked(scenario=scenario)) == {}
    ports = {port.name: port for port in plan_of(scenario).ports}
    short, long = (ports[name].pfc.headroom_bytes for name in ("spine1>leaf1", "spine1>leaf2"))
    assert {ports[name].switch.headroom_bytes for name in ("spine1>leaf1", "leaf2>h3")} == {63 * short + long}
    described = plan_of(scenario, set={"leaf1/switch.idle": {"count": 2, "cable": "10km"}}).switches[0]
    assert described.headroom_bytes == 62 * short + 2 * long


def test_the_headroom_formula_rounds_the_cell_factor_up():
    fabric = {"hosts_per_leaf": 3, "cable": "40m"}
    findings = checked(scenario=incast(size=1, fabric=fabric, switch={"cell": 144, "latency": "0ns"}))
    assert findings["headroom"]["figures"]["needed_bytes"] == 121_856


def test_the_headroom_of_a_port_that_the_scenario_lacks_is_held_against_its_own_cable():
    servers = [(400, 30, 300_000, "Server")] * 4
    assert failed_verdicts(checked(sonic_ports(*servers, (400, 300, 700_000, "LeafRouter")), scenario=ONE_LEAF)) == {}
    finding = checked(sonic_ports(*servers, (400, 300, 300_000, "LeafRouter")), scenario=ONE_LEAF, status=1)["headroom"]
    assert finding["finding"].startswith("Ethernet16 in leaf.json has 300 KB of headroom")


def test_a_verdict_on_an_assumed_alpha_says_so_and_neither_passes_nor_fails():
    file, small = eos(link("gpu", "LATE")), ("--set", "switch.buffer=4MB")
    for arguments in ((file,), (file, *small)):
        finding = checked(*arguments, scenario=ONE_LEAF)["marking-before-pause"]
        assert (finding["verdict"], finding["figures"]["assumed"]) == ("warn", ["switch.pfc.alpha"])
        assert "an assumed PFC alpha of 0.125" in finding["finding"]
    finding = checked(file, *small, "--set", "switch.pfc.alpha=0.125", scenario=ONE_LEAF, status=1)
    assert "`emu tune`" in finding["marking-before-pause"]["remedy"]


def test_a_kmin_out_of_reach_does_not_fail_where_no_queue_can_form():
    one_flow = ONE_LEAF | {"traffic": {"from": "h2", "to": "h1", "size": "1MB"}}
    findings = checked("--set", "switch.ecn={kmin: 30MB, kmax: 31MB}", scenario=one_flow)
    assert failed_verdicts(findings) == {"marking-before-pause": "warn"}


def test_a_profile_that_is_cut_between_lines_names_the_assumed_values():
    cut = saved(ROCE_MODE + "nv set qos congestion-control default-global traffic-class 3 min-threshold 40000\n", "cut")
    findings = checked(cut, *KNOWN_PFC)
    assert failed_verdicts(findings) == {"profile": "warn", "marking-before-pause": "warn"}
    assert "Kmax (1,500,000 bytes" in findings["profile"]["finding"]
    assert "an assumed Kmax of 1.5" in findings["marking-before-pause"]["finding"]
    assert failed_verdicts(checked(cut, *KNOWN_PFC, "--set", "switch.ecn={kmax: 1MB, pmax: 10%}")) == {}


def test_a_headroom_passes_only_on_a_known_cell():
    scenario = TWO_TIERS | {"switch": {"buffer": "32MB"}}
    finding = checked(eos(*GPUS, *UPLINKS), *KNOWN_PFC, scenario=scenario)["headroom"]
    assert (finding["verdict"], finding["figures"]["assumed"]) == ("warn", ["switch.cell"])


def test_a_headroom_does_not_fail_over_a_cable_that_nobody_gave():
    scenario, file = ONE_LEAF | {"fabric": {"hosts_per_leaf": 4, "rate": "400G"}}, eos(*GPUS)
    finding = checked(file, *KNOWN_PFC, scenario=scenario)["headroom"]
    assert (finding["verdict"], finding["figures"]["assumed"]) == ("warn", ["fabric.cable"])
    long = checked(file, *KNOWN_PFC, "--set", "fabric.cable=198m", scenario=scenario, status=1)
    assert failed_verdicts(long) == {"headroom": "fail"}


def test_a_nic_with_programmable_congestion_control_is_never_a_pass():
    dump = "Device #1:\nConfigurations:  Next Boot\n  USER_PROGRAMMABLE_CC  True(1)\n  RPG_MIN_RATE_P1  1\n"
    findings = checked("--nic-config", saved(dump, "nic.txt"))
    assert failed_verdicts(findings) == {"classes": "warn", "marking-before-pause": "warn"}
    assert "programmable congestion control" in findings["classes"]["finding"]


@pytest.mark.parametrize(("signal", "built_in"), [("cnp", "dcqcn"), ("rtt", "timely")])
def test_a_users_controller_is_checked_like_a_built_in_one_that_needs_the_same_signal(signal, built_in):
    plugin = saved(f"import emu\nclass Mine(emu.Controller):\n    needs = ({signal!r},)\n", "mine.py")
    bad_marking = ("--set", "leaf2>spine1/switch.ecn=off", "--set", "switch.ecn={kmin: 30MB, kmax: 31MB}")
    arguments = ("check", saved(TWO_TIERS), "--formulas-only", "--plugin", plugin, *bad_marking)
    expected = {"classes": "fail", "marking-before-pause": "fail"} if signal == "cnp" else {}
    for name in (built_in, "mine"):
        check = printed(*arguments, "--set", f"nic.cc={name}", status=int(bool(expected)))
        assert failed_verdicts(findings_by_name(check)) == expected

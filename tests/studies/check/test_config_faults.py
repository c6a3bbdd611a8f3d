"""Faults that one line of a configuration makes, none of which may pass, and the notes of a sound one."""

import json
from pathlib import Path

import pytest

from tests.support.common import printed, saved
from tests.support.port_configs import GPUS, TWO_TIERS, UPLINKS, checked, eos, link, ports_of, sonic_ports

KNOWN_PFC = ("--set", "switch.pfc={alpha: 0.5, headroom: 300KB}")
NEXUS_PORT = """\
interface Ethernet1/{}
  description {}
  priority-flow-control mode on
  mtu 9216
  service-policy type qos input SORT
"""
NEXUS = """\
hostname leaf7
class-map type qos match-any ROCE
  match dscp 26
policy-map type qos SORT
  class ROCE
    set qos-group 3
policy-map type queuing OUT
  class type queuing c-out-8q-q3
    random-detect minimum-threshold 150 kbytes maximum-threshold 600 kbytes drop-probability 7 weight 0 ecn
policy-map type network-qos PAUSE
  class type network-qos c-8q-nq3
    mtu 4200
    pause pfc-cos 3
system qos
  service-policy type network-qos PAUSE
  service-policy type queuing output OUT
""" + "".join(NEXUS_PORT.format(*each) for each in enumerate(("gpu", "gpu", "spine1", "spine2"), 1))


def failed_findings(*arguments, status=0):
    findings = checked(*arguments, *KNOWN_PFC, status=status)
    return {name: finding for name, finding in findings.items() if finding["verdict"] != "pass"}


def test_the_nexus_is_sound():
    assert failed_findings(saved(NEXUS, "leaf.cfg")) == {}


@pytest.mark.parametrize(
    ("old", "new", "name", "words"),
    [
        ("mode on", "mode auto", "profile", "DCBX"),
        ("mtu 4200", "mtu 1500", "profile", "no-drop class has an MTU of 1,500"),
        ("  mtu 9216\n", "", "mtu", "gives no MTU"),
        ("  service-policy type network-qos PAUSE\n", "", "classes", "no PFC"),
        ("  service-policy type queuing output OUT\n", "", "classes", "not marked"),
    ],
)
def test_a_fault_on_all_its_ports_is_no_pass(old, new, name, words):
    assert words in failed_findings(saved(NEXUS.replace(old, new), "leaf.cfg"))[name]["finding"]


def test_pfc_that_nothing_attaches_is_in_force_only_in_a_part_of_a_configuration():
    whole = NEXUS.replace("  service-policy type network-qos PAUSE\n", "")
    part = saved(whole.replace("hostname leaf7\n", ""), "part.cfg")
    assert ports_of(saved(whole, "whole.cfg"))["leaf1>h1"].pfc is None
    assert ports_of(part)["leaf1>h1"].pfc and "nothing attaches" in failed_findings(part)["profile"]["finding"]


def test_routed_ports_that_all_lack_an_mtu_have_the_default():
    file = eos(*(link(name, mtu=None) for name in ("gpu", "gpu", "spine1", "spine2")))
    assert failed_findings(file, status=1)["mtu"]["figures"]["mtu_bytes"] == 1500
    part = saved(Path(file).read_text().partition("\n")[2], "part.cfg")
    assert failed_findings(part)["mtu"]["verdict"] == "warn"
    assert (
        failed_findings(part, "--set", "switch.port_mtu=9000") == failed_findings(part, "--set", "nic.mtu=1024") == {}
    )


@pytest.mark.parametrize("description", ["to spine2 (its mgmt is on oob1)", "Spine-02, SPAN source"])
def test_a_remark_does_not_hide_an_uplink(description):
    file = eos(*GPUS, link("spine1"), link(description, None))
    assert failed_findings(file, status=1)["ports"]["figures"]["ports"] == ["Ethernet4"]


@pytest.mark.parametrize("change", [{"tc_to_pg_map": "LOSSY"}, {"tc_to_pg_map": None}, {"tc_to_queue_map": None}])
def test_a_sonic_uplink_needs_its_priority_group_and_its_queue(change):
    maps = {
        "TC_TO_QUEUE_MAP": {"Q": {"0": "0", "3": "3", "6": "6"}},
        "TC_TO_PRIORITY_GROUP_MAP": {"PG": {"3": "3"}, "LOSSY": {"3": "0"}},
    }
    links = [(400, 30, 400_000, "Server")] * 2 + [(400, 30, 400_000, "LeafRouter")] * 2
    tables = json.loads(Path(sonic_ports(*links, **maps)).read_text())
    for entry in tables["PORT_QOS_MAP"].values():
        entry |= {"tc_to_queue_map": "Q", "tc_to_pg_map": "PG"}
    assert checked(saved(tables, "leaf.json"))["ports"]["verdict"] == "pass"
    changed = tables["PORT_QOS_MAP"]["Ethernet12"] | change
    tables["PORT_QOS_MAP"]["Ethernet12"] = {key: value for key, value in changed.items() if value}
    assert checked(saved(tables, "leaf.json"), status=1)["ports"]["figures"]["ports"] == ["Ethernet12"]


@pytest.mark.parametrize(("tos", "status"), [(2, 1), (104, 0)])
def test_every_nic_of_a_host_must_reach_the_lossless_class(tos, status):
    line = "echo {} > /sys/class/infiniband/mlx5_{}/tc/1/traffic_class\n".format
    nics = saved(line(106, 0) + line(tos, 1), "nic.txt")
    finding = checked(eos(*GPUS, *UPLINKS), "--nic-config", nics, status=status)["classes"]
    assert ("'mlx5_1' sends DSCP 0" in finding["finding"]) == bool(status)


def test_an_interface_with_other_pfc_than_the_first_is_named():
    line = "mlnx_qos -i eth{} --trust dscp --pfc 0,0,0,{},0,0,0,0\n".format
    nics = saved(line(0, 1) + line(1, 0), "nic.txt")
    assert "'eth1' has a different" in failed_findings(eos(*GPUS, *UPLINKS), "--nic-config", nics)["classes"]["finding"]


def test_the_notes_of_a_sound_file_leave_out_what_is_by_design_or_given():
    lines = ["qos roce mode lossless", "interface swp1-2 link speed 400G", "interface swp3 link speed 100G"]
    lines += [f"qos congestion-control slow traffic-class 3 {end}-threshold 98304" for end in ("min", "max")]
    lines += ["interface swp3 qos congestion-control profile slow", "qos remark default-global rewrite l2"]
    file = saved("".join(f"nv set {line}\n" for line in lines), "leaf.txt")
    check = printed("check", saved(TWO_TIERS), "--formulas-only", "--switch-config", file, *KNOWN_PFC)
    notes = " ".join(check["notes"])
    assert not any(words in notes for words in ("minor", "without PFC", "Ports differ", "64 cells", "alpha", "buffer"))
    assert "assumed: MTU" in notes and any("remark" in each for each in check["imports"][0]["warnings"])

"""Faults that one line of a configuration makes, none of which may pass, and the notes of a sound one."""

import json
from pathlib import Path

import pytest

from emu.vendors.junos import reader
from emu.vendors.os10 import reader as os10
from tests.support.common import printed, saved
from tests.support.panels import GPUS, TWO_TIERS, UPLINKS, checked, eos, link, ports_of, sonic_ports

GIVEN = ("--set", "switch.pfc={alpha: 0.5, headroom: 300KB}")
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


def faults(*arguments, status=0):
    found = checked(*arguments, *GIVEN, status=status)
    return {name: finding for name, finding in found.items() if finding["verdict"] != "pass"}


def test_the_nexus_is_sound():
    assert faults(saved(NEXUS, "leaf.cfg")) == {}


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
    assert words in faults(saved(NEXUS.replace(old, new), "leaf.cfg"))[name]["finding"]


def test_pfc_that_nothing_attaches_is_in_force_only_in_a_part_of_a_configuration():
    whole = NEXUS.replace("  service-policy type network-qos PAUSE\n", "")
    part = saved(whole.replace("hostname leaf7\n", ""), "part.cfg")
    assert ports_of(saved(whole, "whole.cfg"))["leaf1>h1"].pfc is None
    assert ports_of(part)["leaf1>h1"].pfc and "nothing attaches" in faults(part)["profile"]["finding"]


def test_routed_ports_that_all_lack_an_mtu_have_the_default():
    file = eos(*(link(name, mtu=None) for name in ("gpu", "gpu", "spine1", "spine2")))
    assert faults(file, status=1)["mtu"]["figures"]["mtu_bytes"] == 1500
    part = saved(Path(file).read_text().partition("\n")[2], "part.cfg")
    assert faults(part)["mtu"]["verdict"] == "warn"
    assert faults(part, "--set", "switch.port_mtu=9000") == faults(part, "--set", "nic.mtu=1024") == {}


@pytest.mark.parametrize("description", ["to spine2 (its mgmt is on oob1)", "Spine-02, SPAN source"])
def test_a_remark_does_not_hide_an_uplink(description):
    file = eos(*GPUS, link("spine1"), link(description, None))
    assert faults(file, status=1)["ports"]["figures"]["ports"] == ["Ethernet4"]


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
    assert "'eth1' has a different" in faults(eos(*GPUS, *UPLINKS), "--nic-config", nics)["classes"]["finding"]


@pytest.mark.parametrize(
    "text",
    [
        "nv set qos roce mode lossless\n\nnv st qos congestion-control late traffic-class 3 min-threshold 9\n",
        "nv set qos roce mode lossless\n\nvn set qos pfc default-global switch-priority 4\n",
        "qos map dscp 26 to traffic-class 3\nplatform trident mmu queue profile BIG\n   ingress threshold 1/16\n!\n",
    ],
)
def test_a_mistyped_command_and_a_line_of_an_unknown_section_are_named(text):
    assert any(3 in row["lines"] and not row["is_minor"] for row in printed("import", saved(text, "leaf"))["unread"])


def test_a_slower_host_takes_the_port_of_its_speed_where_the_others_state_none():
    file = eos(*[link("gpu", gbps=None)] * 3, link("rack 12", "LATE", gbps=100))
    fabric = {"hosts_per_leaf": 4, "rate": "400G", "per_link": [{"between": ["h4", "leaf1"], "rate": "100G"}]}
    ports = ports_of(file, scenario=TWO_TIERS | {"fabric": fabric})
    assert [ports[f"leaf1>h{number}"].ecn.kmin_bytes for number in (1, 4)] == [100_000, 700_000]


def test_the_members_of_a_junos_range_inherit_from_groups():
    lines = ["groups JUMBO interfaces <et-*> mtu 9216", "apply-groups JUMBO", "class-of-service interfaces et-* unit 0"]
    lines += [f"interfaces interface-range {name} member et-0/0/{port}" for port, name in enumerate("AB")]
    lines += ["interfaces interface-range B mtu 1514", "system host-name leaf7"]
    ports = reader.read([f"set {line}" for line in lines]).ports
    assert [port.mtu_bytes.value for port in ports.values()] == [9216, 1514]


def test_an_os10_port_group_gives_its_ports_their_speed():
    text = "port-group 1/1/1\n port 1/1/2 mode Eth 100g-4x\n!\ninterface ethernet1/1/2:1\n no shutdown\n!\n"
    assert os10.read(text.split("\n")).ports["ethernet1/1/2:1"].rate_bps.value == 100 * 10**9


def test_the_notes_of_a_sound_file_leave_out_what_is_by_design_or_given():
    lines = ["qos roce mode lossless", "interface swp1-2 link speed 400G", "interface swp3 link speed 100G"]
    lines += [f"qos congestion-control slow traffic-class 3 {end}-threshold 98304" for end in ("min", "max")]
    lines += ["interface swp3 qos congestion-control profile slow", "qos remark default-global rewrite l2"]
    file = saved("".join(f"nv set {line}\n" for line in lines), "leaf.txt")
    check = printed("check", saved(TWO_TIERS), "--formulas-only", "--switch-config", file, *GIVEN)
    notes = " ".join(check["notes"])
    assert not any(words in notes for words in ("minor", "without PFC", "Ports differ", "64 cells", "alpha", "buffer"))
    assert "assumed: MTU" in notes and any("remark" in each for each in check["imports"][0]["warnings"])

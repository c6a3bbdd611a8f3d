"""Details of a port that are easy to misread: inherited settings, speeds and mistyped lines."""

import pytest

from emu.vendors.junos import reader
from emu.vendors.os10 import reader as os10
from tests.support.common import printed, saved
from tests.support.port_configs import TWO_TIERS, eos, link, ports_of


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

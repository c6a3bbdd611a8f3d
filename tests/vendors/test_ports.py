"""Every reader gives every front-panel port, with its link and its place in the network."""

import json

import pytest

from emu.vendors.base.model import Interface, value_of
from tests.vendors.helpers import read_detected

EOS = """\
hostname leaf1
qos profile ROCE
   priority-flow-control on
   priority-flow-control priority 3 no-drop
interface Port-Channel7
   description to spine1
   mtu 9000
   no switchport
   service-profile ROCE
interface Ethernet1
   speed 100g-4
   channel-group 7 mode active
interface Ethernet2
   shutdown
interface Management1
   description oob
queue-monitor streaming
   no shutdown
"""
NXOS = """\
hostname leaf1
interface breakout module 1 port 1-2 map 100g-4x
policy-map type network-qos PAUSE
  class type network-qos c-8q-nq3
    pause pfc-cos 3
system qos
  service-policy type network-qos PAUSE
interface port-channel7
  description to spine1
  priority-flow-control mode on
  mtu 9000
interface Ethernet1/1/1
  channel-group 7 mode active
  no shutdown
interface Ethernet1/3
interface mgmt0
  description oob
"""
OS10 = """\
hostname leaf1
interface breakout 1/1/1 map 100g-1x
policy-map type network-qos PAUSE
 class RDMA
  pause
  pfc-cos 3
interface port-channel7
 description to spine1
 no switchport
 mtu 9032
interface ethernet1/1/1
 no shutdown
 channel-group 7 mode active
 service-policy input type network-qos PAUSE
 priority-flow-control mode on
interface ethernet1/1/2
 shutdown
"""
JUNOS = """\
set system host-name leaf1
set chassis fpc 0 pic 0 port 1 speed 100g
set interfaces ae7 description "to spine1"
set interfaces ae7 mtu 9018
set interfaces et-0/0/1 ether-options 802.3ad ae7
set interfaces et-0/0/2 disable
set interfaces lo0 description loopback
set class-of-service congestion-notification-profile pause input ieee-802.1 code-point 011 pfc
set class-of-service interfaces ae7 congestion-notification-profile pause
"""
CUMULUS = """\
nv set system hostname leaf1
nv set qos pfc pause switch-priority 3
nv set interface bond7 bond member swp1s0
nv set interface bond7 description to spine1
nv set interface bond7 link mtu 9000
nv set interface bond7 qos pfc profile pause
nv set interface swp1 link breakout 4x100G
nv set interface swp2 link state down
nv set interface eth0 description oob
"""
SONIC = {
    "DEVICE_METADATA": {"localhost": {"hostname": "leaf1"}},
    "PORT": {"Ethernet0": {"speed": "100000", "mtu": "1500", "admin_status": "up"}, "Ethernet4": {"index": "2"}},
    "PORTCHANNEL": {"PortChannel7": {"mtu": "9000", "description": "to spine1"}},
    "PORTCHANNEL_MEMBER": {"PortChannel7|Ethernet0": {}},
    "PORT_QOS_MAP": {"Ethernet0": {"pfc_enable": "3"}},
}
TC = """\
ip link set dev swp1 mtu 9000 alias "to spine1" up
ethtool -s swp1 speed 100000 autoneg off
dcb pfc set dev swp1 prio-pfc 3:on
ip link set swp2 down
ip link set eth0 up
"""
FILES = {
    "eos": EOS,
    "nxos": NXOS,
    "os10": OS10,
    "junos": JUNOS,
    "cumulus": CUMULUS,
    "sonic": json.dumps(SONIC, indent=1),
    "tc": TC,
}


@pytest.mark.parametrize("system", FILES)
def test_a_member_of_a_channel_and_a_bare_port_are_both_read(system):
    config = read_detected(system, FILES[system])
    uplink, bare = config.ports.values()
    assert (list(uplink.lossless), uplink.rate_bps.value, uplink.max_frame_bytes.value) == ([3], 100 * 10**9, 9022)
    assert (bare.lossless, bare.rate_bps, bare.max_frame_bytes) == ({}, None, None)
    places = [config.interfaces[name] for name in config.ports]
    assert places == [Interface(description="to spine1"), Interface(is_shut_down=True)]
    assert config.hostname == (None if system == "tc" else "leaf1")


def test_sonic_names_the_neighbour_and_its_role():
    neighbours = {
        "DEVICE_NEIGHBOR": {"Ethernet0": {"name": "spine1"}},
        "DEVICE_NEIGHBOR_METADATA": {"spine1": {"type": "LeafRouter"}},
    }
    place = read_detected("sonic", json.dumps(SONIC | neighbours, indent=1)).interfaces["Ethernet0"]
    assert (place.neighbour, place.neighbour_role) == ("spine1", "LeafRouter")


@pytest.mark.parametrize(
    ("lines", "frame_bytes"),
    [
        ("interface Ethernet2\nswitchport mode trunk\nmtu 1500\n", None),
        ("interface Ethernet2\nswitchport mode trunk\nl2 mtu 2000\n", 2000),
        ("interface defaults\nmtu 9214\ninterface Ethernet2\nno switchport\n", 9236),
    ],
)
def test_the_mtu_of_eos_limits_routed_ports_only(lines, frame_bytes):
    assert value_of(read_detected("eos", EOS + lines).ports["Ethernet2"].max_frame_bytes) == frame_bytes


def test_a_junos_name_may_imply_the_speed_and_a_family_may_lower_the_mtu():
    lines = "set interfaces xe-0/0/9 mtu 9216\nset interfaces xe-0/0/9 unit 0 family inet mtu 1500\n"
    port = read_detected("junos", JUNOS + lines).ports["xe-0/0/9"]
    assert (port.rate_bps.value, port.max_frame_bytes.value) == (10 * 10**9, 1522)

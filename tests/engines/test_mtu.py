"""Packets over a port's MTU are dropped, and the check by formula agrees to the byte."""

from pathlib import Path

import pytest

from tests.support.common import run, saved, says
from tests.support.configs import junos
from tests.support.port_configs import checked, ports_of

FLOW = {
    "duration": "60us",
    "fabric": {"leaves": 2, "spines": 1, "hosts_per_leaf": 1},
    "traffic": {"from": "h1", "to": "h2", "size": 1024},
}
PACKET_BYTES = 20 + 8 + 12 + 16 + 1024 + 4  # IPv4, UDP, BTH, RETH, payload and ICRC


def drops(result):
    return {(port.name, drop.cause): drop.packets for port in result.ports for drop in port.drop_causes}


@pytest.mark.parametrize("port", ["leaf1>h1", "spine1>leaf2"], ids=["coming in", "going out"])
def test_a_packet_one_byte_over_the_mtu_is_dropped_at_that_port(engine, port):
    key = f"{port}/switch.port_mtu"
    assert run(FLOW, engine, set={key: PACKET_BYTES}).flows[0].delivered_bytes == 1024
    result = run(FLOW, engine, set={key: PACKET_BYTES - 1})
    assert (drops(result), result.flows[0].delivered_bytes) == ({(port, "mtu_exceeded"): 1}, 0)
    assert says(result, "MTU") and says(result, "1,083 bytes")


@pytest.mark.parametrize(
    ("changes", "needed_bytes"),
    [
        ({}, PACKET_BYTES),
        ({"fabric.overlay": "vxlan"}, PACKET_BYTES + 50),
        ({"fabric.overlay": "evpn"}, PACKET_BYTES + 50),
        ({"nic.vlan_priority": 3}, PACKET_BYTES),
        ({"traffic.verb": "send"}, PACKET_BYTES - 16),
        ({"traffic.verb": "read"}, PACKET_BYTES - 12),
        ({"traffic": {"pattern": "all_reduce", "size": "8KB"}}, PACKET_BYTES),
        ({"traffic": {"pattern": "storage", "from": "h1", "to": "h2", "size": "128KiB"}}, PACKET_BYTES),
        ({"traffic.size": 512}, PACKET_BYTES - 512),
        ({"traffic.transport": "tcp"}, 20 + 32 + 1024),
    ],
)
def test_the_formula_fails_just_the_mtu_at_which_a_run_drops(changes, needed_bytes):
    for mtu_bytes in (needed_bytes, needed_bytes - 1):
        settings, is_small = changes | {"switch.port_mtu": mtu_bytes}, mtu_bytes < needed_bytes
        scenario = FLOW | {"traffic": settings.pop("traffic", FLOW["traffic"])}
        options = [word for key, value in settings.items() for word in ("--set", f"{key}={value}")]
        findings = checked(*options, scenario=scenario, status=int(is_small))
        assert bool(drops(run(scenario, set=settings))) == ("mtu" in findings) == is_small
    assert findings["mtu"]["figures"]["needed_bytes"] == needed_bytes


def test_a_leaf_that_encapsulates_needs_the_room_on_its_uplinks_only(engine):
    settings = {"fabric.overlay": "evpn", "switch.port_mtu": PACKET_BYTES}
    assert drops(run(FLOW, engine, set=settings)) == {("leaf1>spine1", "mtu_exceeded"): 1}
    assert drops(run(FLOW, engine, set=settings | {"leaf>spine, spine>leaf/switch.port_mtu": PACKET_BYTES + 50})) == {}


def test_the_remedy_names_a_roce_mtu_that_fits():
    options = ("--set", "nic.mtu=4096", "--set", "traffic.size=1MB", "--set", "switch.port_mtu=2100")
    assert checked(*options, scenario=FLOW, status=1)["mtu"]["remedy"].endswith("(nic.mtu) to 1024.")
    assert "mtu" not in checked(*options, "--set", "nic.mtu=1024", scenario=FLOW)


def test_an_mtu_that_counts_the_ethernet_header_leaves_less_for_the_packet():
    file = junos()
    saved(Path(file).read_text() + "set interfaces et-0/0/0 mtu 1514\n", file)
    ports = ports_of(file, scenario=FLOW, settings=["switch.ecn={kmin: 5KB, kmax: 9KB}"])
    assert {port.mtu_bytes for port in ports.values()} == {1500}

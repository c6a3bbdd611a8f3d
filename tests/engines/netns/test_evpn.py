"""Leaves as VTEPs, with a VNI per tenant."""

import json
from collections import Counter, defaultdict
from pathlib import Path

import pytest
from pytest import approx

import emu
from emu.core.numbering import peer_queue_pair
from emu.engines.netns.dilation import Dilation
from emu.engines.netns.setup import evpn, frr
from tests.engines.netns.support import run_worker
from tests.support.common import command, plan_of, port, refusal, run, saved, says, tshark

TENANTS = {"red": {"hosts": "h1, h3, h5"}, "blue": {"hosts": "h2, h4, h6", "vni": 70_000}}
FULL_WIRE_BYTES = 1024 + 82


def tenants(traffic=({"from": "h1", "to": "h3", "size": "2KB"},), fabric=None, **keys):
    """Odd hosts are red and even ones blue. h1 and h2 are on leaf1, and the rest on leaf2."""
    shape = {"hosts_per_leaf": [2, 4], "overlay": "evpn", "tenants": TENANTS}
    return {"fabric": shape | (fabric or {}), "traffic": list(traffic), **keys}


@pytest.fixture(autouse=True)
def frr_on_netns(request):
    if request.node.get_closest_marker("netns") and frr.check_frr().problem:
        pytest.skip("frr is not installed")


@pytest.mark.parametrize(("src", "tunnel_bytes"), [("h1", 50), ("h5", 0)])
def test_the_tunnel_costs_goodput_only_between_leaves(src, tunnel_bytes):
    traffic = [{"from": src, "to": "h3", "verb": "send"}]
    result = run(tenants(traffic, duration="1ms", warmup="100us", nic={"cc": "none"}))
    assert result.summary.goodput_gbps == approx(100 * 1024 / (FULL_WIRE_BYTES + tunnel_bytes), rel=2e-4)
    assert port(result, "leaf2>h3").utilization == approx(FULL_WIRE_BYTES / (FULL_WIRE_BYTES + tunnel_bytes), rel=2e-4)


def test_the_base_rtt_counts_the_tunnel_on_the_two_trunks():
    plans = [plan_of(tenants()), plan_of(tenants(fabric={"overlay": "none", "tenants": None}))]
    tunnelled_ps, plain_ps = (plan.base_rtt_ps(plan.connections[0]) for plan in plans)
    assert tunnelled_ps - plain_ps == 2 * 2 * 50 * 80


@pytest.mark.parametrize("size", [1, 1024, 50_001])
@pytest.mark.parametrize("forwarding", ["store-and-forward", "cut-through"])
def test_a_lone_flow_takes_its_ideal_time(size, forwarding):
    scenario = tenants([{"from": "h1", "to": "h3", "size": size}], switch={"forwarding": forwarding})
    (flow,) = run(scenario, set={"nic.ack_every": 1000}).flows
    assert flow.slowdown == approx(1, abs=1e-9)


def test_a_vni_has_a_default_and_so_have_the_tenants():
    chosen = {"red": {"hosts": "h1, h3"}, "blue": {"hosts": "h2, h4", "vni": 100}, "green": {"hosts": ["h5", "h6"]}}
    assert [tenant.vni for tenant in plan_of(tenants(fabric={"tenants": chosen})).tenants] == [101, 100, 102]
    result = run(tenants([{"from": "h1", "to": "h4", "size": 1}], {"tenants": None}))
    assert [(tenant.name, tenant.vni, len(tenant.hosts), tenant.routes) for tenant in result.tenants] == [
        ("default", 100, 6, None)
    ]
    assert plan_of(run(tenants()).scenario).tenants == plan_of(tenants()).tenants


GOOD = """\
fabric:
  hosts_per_leaf: [2, 2]
  overlay: evpn
  tenants:
    red: {hosts: "h1, h3", vni: 7}
    blue: {hosts: "h2, h4"}
  vxlan: {}
switch: {}
traffic:
  - {from: h1, to: h3, size: 1KB}
"""


@pytest.mark.parametrize(
    ("good", "bad", "line", "words"),
    [
        ("to: h3", "to: h4", 10, "h1 is in the tenant red and h4 in blue"),
        ("h2, h4", "h2..h4", 6, "h3 is already in the tenant red"),
        ("h2, h4", "h2", 4, "no tenant has h4"),
        ("h2, h4", "h2, h4, h9", 6, "the fabric has no host h9"),
        ("h2, h4", "h4..h2", 6, "runs backwards"),
        ('hosts: "h2, h4"', "vni: 8", 6, "hosts"),
        ('h4"', 'h4", vni: 7', 6, "red has VNI 7 too"),
        ("vni: 7", "vni: 16777216", 5, "out of range"),
        ("overlay: evpn", "overlay: vxlan", 4, "set `overlay: evpn`"),
        ("hosts_per_leaf: [2, 2]", "links: [[h1, h3], [h2, h4]]", 3, "each host needs a switch"),
        ("vxlan: {}", "vxlan: {outer_dscp: 0}", 7, "vxlan.outer_dscp: under `overlay: evpn`"),
        ("vxlan: {}", "vxlan: {vni: 5}", 7, "each tenant has a VNI"),
        ("switch: {}", "switch: {ecn: {notify: switch}}", 8, "`ecn.notify: switch` does not work"),
        ("switch: {}", "switch: {trust: vlan}", 8, "`trust: vlan` does not work"),
        ("switch: {}", "nic: {vlan_priority: 3}", 8, "`vlan_priority` does not work"),
        ("size: 1KB", "size: 1KB, vlan_priority: 3", 10, "`vlan_priority` does not work"),
    ],
)
def test_bad_input_is_refused_with_its_line(good, bad, line, words):
    message = refusal(saved(GOOD.replace(good, bad), "bad.yaml"))
    assert f"line {line}:" in message
    assert words in message


def congested():
    """Both tenants send alike over two spines, through two marking hops, with pauses back to the senders."""
    pairs = [("h1", "h3"), ("h2", "h4"), ("h5", "h3"), ("h6", "h4")]
    return tenants(
        [{"from": src, "to": dst, "size": "210KB", "qps": 3} for src, dst in pairs],
        {"spines": 2, "per_link": {"between": ["spine*", "leaf2"], "rate": "25Gbps"}},
        switch={"ecn": {"kmin": "5KB", "kmax": "20KB"}, "pfc": {"xoff": "15KB"}, "queue_trigger": "20KB"},
        nic={"cc": "none"},
        seed=2,
    )


def test_tenants_with_the_same_addresses_never_see_each_others_frames(engine):
    document = command("run", saved(congested()), "--engine", engine, "--out", "out", "--pcap", "--json").stdout
    (result,), plan = json.loads(document)["runs"], plan_of(congested())
    fields = ["frame.interface_name", "frame.len", "_ws.malformed", "vxlan.vni", "infiniband.bth.destqp"]
    fields += ["infiniband.bth.opcode", "eth.dst", "ip.dst", "ip.dsfield.dscp", "ip.dsfield.ecn", "ip.checksum.status"]
    captured = tshark(Path("out", result["capture"]["file"]), *fields)
    frames = [frame for frame in captured if frame["ip.dst"]]
    assert len(captured) - len(frames) == result["summary"]["pause_frames"]
    links_by_sender, addresses, marked, sent_bytes = defaultdict(set), defaultdict(set), Counter(), Counter()
    for frame in frames:
        link, sender = frame["frame.interface_name"], peer_queue_pair(int(frame["infiniband.bth.destqp"], 16) - 0x100)
        tunnelled = "spine" in link
        assert frame["vxlan.vni"] == (str(plan.tenant_of[plan.connection_of(sender).src].vni) if tunnelled else "")
        assert frame["ip.checksum.status"] == ("1,1" if tunnelled else "1")
        assert len(set(frame["ip.dsfield.dscp"].split(","))) == 1
        assert not frame["_ws.malformed"]
        if frame["infiniband.bth.opcode"] == "7":
            assert int(frame["frame.len"]) == 1082 + 50 * tunnelled
        links_by_sender[sender].add(link)
        addresses[link].add((frame["eth.dst"], frame["ip.dst"]))
        marked[link] += frame["ip.dsfield.ecn"].startswith("3")
        sent_bytes[link] += int(frame["frame.len"]) + 24
    assert links_by_sender == {
        sender: {plan.ports[index].name for index in plan.path_of(sender)} for sender in range(24)
    }
    assert addresses["leaf2>h3"] == addresses["leaf2>h4"] == {("02:01:00:00:00:02", "198.18.128.2")}

    ports = {f"{row['node']}>{row['peer']}": row for row in result["ports"]}
    assert sent_bytes == {name: row["sent_bytes"] for name, row in ports.items()}
    assert ports["spine1>leaf2"]["ce_marks"] > 0 < ports["spine2>leaf2"]["ce_marks"]
    assert sum(count for link, count in marked.items() if ">h" in link) == result["summary"]["ce_marks"]
    assert ports["leaf1>spine1"]["pauses"] > 0 < ports["h1>leaf1"]["pauses"]
    assert result["packets"]["sent"] == result["packets"]["delivered"]
    assert {name for event in result["events"] if event["port"] == "leaf2>h4" for name in event["flows"]} == {
        "h2-h4",
        "h6-h4",
    }

    for tenant in result["tenants"] if engine == "netns" else ():
        first, *others = tenant["hosts"]
        assert {(route["leaf"], route["type"], route["host"], route["remote_leaf"]) for route in tenant["routes"]} == {
            *(("leaf1", 2, host, "leaf2") for host in others),
            ("leaf1", 3, None, "leaf2"),
            ("leaf2", 2, first, "leaf1"),
            ("leaf2", 3, None, "leaf1"),
        }
    assert [tenant["vni"] for tenant in result["tenants"]] == [100, 70_000]


def swap_two_hosts():
    add_segment, swapped = evpn.add_segment, {"port5": "port7", "port7": "port5"}
    evpn.add_segment = lambda *first: add_segment(
        *first[:3], {swapped.get(device, device): mac for device, mac in first[3].items()}
    )


def remove_bgp_neighbours():
    configuration = frr.bgp_configuration
    frr.bgp_configuration = lambda address, _: configuration(address, [])
    evpn.TIMEOUT_S = 0
    evpn.frr.zebra_listens = lambda _: True


def run_with_fault(inject_fault):
    return run_worker(plan_of(tenants(duration="20us")), Dilation(5000), inject_fault)


@pytest.mark.netns
def test_a_frame_that_reaches_another_tenant_makes_the_run_invalid():
    recording = run_with_fault(swap_two_hosts)
    assert recording.invalid_reasons[0] == "2 frames reached a host that they were not sent to"
    assert recording.accounting.delivered == 0


@pytest.mark.netns
def test_a_session_that_never_comes_up_is_named():
    with pytest.raises(emu.CannotRunError, match=r"BGP EVPN did not converge .*leaf1 lacks routes from leaf2"):
        run_with_fault(remove_bgp_neighbours)


def test_without_frr_netns_names_the_package_and_auto_falls_back(monkeypatch, capsys):
    monkeypatch.setattr(frr, "DAEMONS_FOLDER", Path("nowhere"))
    monkeypatch.setattr("emu.engines.netns.preflight.machine.check_essentials", lambda measure_cost: ([], None))
    monkeypatch.setattr("emu.engines.netns.preflight.machine.check_vtep", lambda: frr.Requirement("VXLAN"))
    with pytest.raises(emu.CannotRunError, match="apt-get install --no-install-recommends frr") as caught:
        emu.run(tenants(), engine="netns")
    assert caught.value.exit_status == 3
    result = run(tenants(), "auto")
    assert result.engine == "sim"
    assert says(result, "runs no BGP")
    assert "zebra and bgpd not found" in capsys.readouterr().err

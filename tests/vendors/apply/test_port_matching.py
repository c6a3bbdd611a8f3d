"""An imported file is applied port by port: by neighbour, description and speed."""

import random
from pathlib import Path

import pytest

import emu
from emu.vendors.apply.roles import roles_of
from emu.vendors.base.config import SwitchConfig
from emu.vendors.base.model import Interface, PortQos
from tests.support.common import invoke, plan_of, saved
from tests.support.port_configs import GPUS, TWO_TIERS, UPLINKS, eos, link, load_with_configs, ports_of, sonic_ports

ONE_LEAF = TWO_TIERS | {"fabric": {"hosts_per_leaf": 4, "rate": "400G", "cable": "30m"}}


def with_fabric(scenario, **keys):
    return scenario | {"fabric": scenario["fabric"] | keys}


def mapping(*files, **options):
    rows = (row for document in load_with_configs(*files, **options)[1] for row in document["mapping"])
    return {row["port"]: (row["interface"], row["matched_by"]) for row in rows}


def kmin_by_port(*files, **options):
    return {name: port.ecn and port.ecn.kmin_bytes for name, port in ports_of(*files, **options).items()}


@pytest.mark.parametrize(
    ("role", "descriptions"),
    [
        ("uplink", ["to spine01 Et3", "P2P_LINK_TO_DC1-SPINE1_Ethernet1", "uplink", "facing_spine3:et-0/0/0:1"]),
        ("uplink", ["GPU fabric uplink", "dc1-leaf7:Et9 <-> SP02:Et1", "ISL to spine-2", "aiSpine4", "UPLINKS"]),
        ("gpu", ["gpu-node-12 mlx5_0", "leaf1 -> DGX-07", "gpu07 uplink", "VRF tenant-4 to H100-02", "rail3"]),
        ("host", ["SRV-POD02_Eth1", "Servers1:eth0", "vPC 10 to server1", "dc1-leaf7 Et1 / compute-3", "h12"]),
        ("storage", ["storage", "Storage_711", "weka-node-3", "NVMe-oF target"]),
        ("other", ["mgmt", "OOB_MANAGEMENT", "gpu-node-12 BMC", "uplink to firewall", "spine1 mgmt0", "Unused"]),
        ("peer link", ["MLAG_PEER_DC1-LEAF1B_Ethernet4", "vPC peer-link"]),
        ("unknown", [None, "", "rack 12 patch B7", "history", "Breakout et-0/0/41"]),
    ],
)
def test_a_description_tells_a_ports_role(role, descriptions):
    interfaces = {str(text): Interface(description=text) for text in descriptions}
    config = SwitchConfig(
        "eos", [], dict.fromkeys(interfaces, PortQos({})), interfaces=interfaces, hostname="dc1-leaf7"
    )
    assert {text: each.value for text, each in roles_of(config).items()} == dict.fromkeys(interfaces, role)


def test_a_named_neighbour_goes_before_the_order_and_ports_without_roce_are_passed_over():
    spare = [link("mgmt", None, 1, 1500), link("gpu-node-11", more="shutdown")]
    found = mapping(eos(*spare, *GPUS, link("to DC1-SPINE02 Et3"), link("dc1-leaf7 - spine-1")))
    assert {name: row for name, row in found.items() if name.startswith("leaf1")} == {
        "leaf1>h1": ("Ethernet3", "description"),
        "leaf1>h2": ("Ethernet4", "description"),
        "leaf1>spine1": ("Ethernet6", "neighbour"),
        "leaf1>spine2": ("Ethernet5", "neighbour"),
    }


@pytest.mark.parametrize("described", [True, False])
def test_a_port_of_another_speed_has_its_own_thresholds(described):
    slow = link("storage" * described, "LATE", 100)
    scenario = with_fabric(ONE_LEAF, per_link=[{"between": ["h2", "leaf1"], "rate": "100G"}])
    found = kmin_by_port(eos(slow, *[link("gpu" * described)] * 5), scenario=scenario)
    assert found == {"leaf1>h1": 100_000, "leaf1>h2": 700_000, "leaf1>h3": 100_000, "leaf1>h4": 100_000}


def test_storage_targets_take_the_storage_ports_and_other_hosts_never_do():
    file = eos(link("storage", "LATE"), *GPUS)
    assert set(kmin_by_port(file, scenario=ONE_LEAF).values()) == {100_000}
    reading = ONE_LEAF | {"traffic": {"pattern": "storage", "from": "h3", "to": "h1", "size": "1MiB"}}
    assert [name for name, kmin in kmin_by_port(file, scenario=reading).items() if kmin == 700_000] == ["leaf1>h3"]


def test_without_descriptions_the_last_ports_are_the_uplinks_and_bare_ones_are_not_used():
    found = mapping(eos(*[link()] * 6, link(profile=None)))
    assert [found[f"leaf1>{peer}"] for peer in ("h1", "h2", "spine1", "spine2")] == [
        (f"Ethernet{number}", "speed") for number in (1, 2, 5, 6)
    ]


def test_bare_ports_are_the_uplinks_if_only_they_have_that_speed():
    file = eos(link(gbps=100), link(gbps=100), link(profile=None), link(profile=None))
    ports = ports_of(file, scenario=with_fabric(TWO_TIERS, rate="100G", uplink_rate="400G"))
    assert (ports["leaf1>h1"].pfc is None, ports["leaf1>spine1"].pfc is None) == (False, True)
    assert all(port.pfc for port in ports_of(file).values())  # where no port has the file's speed for RoCE


def test_a_spine_and_added_hosts_take_the_settings_of_ports_like_theirs():
    file = eos(*GPUS, link("uplink", "LATE"), link("uplink", "LATE"))
    links = [[f"h{number}", "leaf1"] for number in range(1, 5)] + [["leaf1", "spine1"], ["h9", "leaf1"]]
    grown = {"settings": [f"fabric.links={links}"]}
    found = kmin_by_port(file, **grown)
    assert (found["leaf1>h9"], found["leaf1>spine1"], found["spine1>leaf1"]) == (100_000, 700_000, 700_000)
    assert {mapping(file, **grown)[name] for name in ("leaf1>h9", "spine1>leaf1")} == {(None, "likeness")}


def test_a_spines_own_file_takes_the_place_of_the_leafs_there():
    leaf = eos(*GPUS, link("uplink", "LATE", mtu=1500), link("uplink", None))
    spine = eos(link("leaf2", mtu=9000), link("leaf1", "LATE", mtu=9000), name="spine.cfg")
    ports = ports_of(leaf, f"spine={spine}")
    assert [(ports[name].ecn.kmin_bytes, ports[name].mtu_bytes) for name in ("spine2>leaf1", "spine2>leaf2")] == [
        (700_000, 9000),
        (100_000, 9000),
    ]
    assert (ports["leaf1>spine1"].mtu_bytes, ports["leaf1>spine2"].pfc) == (1500, None)


def test_a_plain_setting_overrules_every_port_but_a_headroom_turns_no_pfc_on():
    file = eos(*GPUS, link("uplink", "LATE"), link("uplink", None))
    assert set(kmin_by_port(file, settings=["switch.ecn.kmin=800KB"]).values()) == {800_000}
    ports = ports_of(file, settings=["switch.pfc.headroom=300KB", "switch.ecn.mark_at=enqueue"])
    assert (ports["leaf1>spine1"].pfc.headroom_bytes, ports["leaf1>spine2"].pfc) == (300_000, None)
    assert ports["leaf1>spine2"].ecn is None
    assert all(port.pfc for port in ports_of(file, settings=["switch.pfc=on"]).values())
    scoped = kmin_by_port(file, settings=["leaf1>spine1/switch.ecn.kmin=5KB", "switch.ecn.kmin=9KB"])
    assert (scoped["leaf1>spine1"], scoped["leaf2>spine1"]) == (5000, 9000)


def test_an_uplink_that_ignores_the_dscp_puts_roce_in_the_class_of_untagged_frames():
    ports = ports_of(eos(*GPUS, link("uplink"), link("uplink", trust="cos")))
    assert [ports[name].priority_map[26] for name in ("leaf1>spine1", "leaf1>spine2")] == [3, 1]


def test_the_watchdog_of_a_file_is_applied():
    file = eos(*GPUS, *UPLINKS)
    assert {port.watchdog for port in ports_of(file).values()} == {None}
    saved("priority-flow-control pause watchdog default timeout 0.25\n" + Path(file).read_text(), file)
    assert {port.watchdog.detect_ps for port in ports_of(file).values()} == {250 * 10**9}


def test_each_port_has_its_own_headroom_and_so_has_each_idle_one():
    servers, uplinks = [(400, 30, 300_000, "Server")] * 3, [(400, 300, 700_000, "LeafRouter")] * 4
    ports = ports_of(f"leaf={sonic_ports(*servers, *uplinks)}")
    assert [ports[name].pfc.headroom_bytes for name in ("leaf1>h1", "leaf1>spine1")] == [300_000, 700_000]
    switch = ports["leaf1>h1"].switch
    assert (switch.idle_ports, switch.headroom_bytes) == (3, 3 * 300_000 + 4 * 700_000)


def test_a_headroom_is_not_used_for_another_speed_or_a_cable_that_nobody_gave():
    file = sonic_ports(*[(400, 5, 240_000, "Server")] * 4)
    unsaid = ONE_LEAF | {"fabric": {"hosts_per_leaf": 4, "rate": "400G"}}
    assert ports_of(file, scenario=ONE_LEAF)["leaf1>h1"].pfc.headroom_bytes == 240_000
    for scenario in (unsaid, with_fabric(ONE_LEAF, rate="800G")):
        pfc = ports_of(file, scenario=scenario)["leaf1>h1"].pfc
        assert pfc.headroom_bytes == pfc.headroom_model.safe_bytes > 240_000


def test_random_files_give_each_port_its_own_values_and_the_stored_scenario_repeats_them():
    rng = random.Random(11)
    kmin_of = {"ROCE": 100_000, "LATE": 700_000, "ECN": 100_000, "PFC": None, None: None}
    for _ in range(15):
        uses = ["gpu"] * 3 + ["uplink"] * 3
        own = [(use, rng.choice(list(kmin_of)), 400, rng.choice([9000, 9214, 1500])) for use in uses]
        own[0] = ("gpu", rng.choice(["ROCE", "LATE"]), 400, 9214)
        rng.shuffle(own)
        scenario = with_fabric(TWO_TIERS, hosts_per_leaf=rng.randint(2, 5), parallel_links=rng.randint(1, 2))
        variant, (document,) = load_with_configs(eos(*(link(*each) for each in own)), scenario=scenario)
        ports = {port.name: port for port in variant.plan.ports}
        for row in document["mapping"]:
            use, profile, _, mtu_bytes = own[int(row["settings_of"].removeprefix("Ethernet")) - 1]
            port = ports[row["port"]]
            assert (use == "gpu") == port.peer.startswith("h")
            assert (port.markers[3] and port.markers[3].kmin_bytes, port.mtu_bytes) == (kmin_of[profile], mtu_bytes)
            assert (port.pfc is not None) == (profile in ("ROCE", "LATE", "PFC"))
            assert (len(set(port.quanta_bytes) - {0}) > 1) <= (profile == "LATE")
        assert plan_of(variant.scenario.as_document()).ports == variant.plan.ports


def test_the_mapping_is_shown_and_no_description_reaches_a_result():
    file = eos(link("gpu of Jo Private"), link("gpu"), link("to spine1 secret-site"), link("to spine2"))
    shown = invoke("run", saved(TWO_TIERS), "--switch-config", file, "--engine", "sim", "--out", "out").stdout
    assert "h1 and h2 on Ethernet1 and Ethernet2 (by description)" in " ".join(shown.split())
    assert "leaf1&gt;spine1, leaf2&gt;spine1" in Path("out/report.html").read_text()
    stored = b"".join(path.read_bytes() for path in Path("out").rglob("*.*")).lower()
    assert b"jo private" not in stored and b"secret-site" not in stored
    facts = emu.load_result("out").imports[0]["roce"]["interfaces"]["Ethernet3"]
    assert (facts["role"], facts["queue"], facts["rate_bps"]) == ("uplink", 3, 400 * 10**9)

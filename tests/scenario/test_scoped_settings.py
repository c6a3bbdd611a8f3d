"""`--set WHERE/KEY=VALUE`, and the places that `where` can name."""

import pytest

import emu
from tests.support.common import plan_of, printed, refusal, saved

FABRIC = {"leaves": 2, "spines": 1, "hosts_per_leaf": 1, "uplink_rate": "400G", "parallel_links": 2}
SCENARIO = {"fabric": FABRIC, "traffic": {"from": "h1", "to": "h2", "size": "10KB"}}
UPLINKS = {"leaf1>spine1:1", "leaf1>spine1:2", "leaf2>spine1:1", "leaf2>spine1:2"}


def with_kmin(plan, kmin_bytes):
    return {port.name for port in plan.ports if port.ecn and port.ecn.kmin_bytes == kmin_bytes}


@pytest.mark.parametrize(
    "where, ports",
    [
        ("leaf@400Gbps", UPLINKS),
        ("leaf*@400Gb/s", UPLINKS),
        ("leaf1@100G", {"leaf1>h1"}),
        ("leaf1>spine1:2", {"leaf1>spine1:2"}),
        ("leaf>spine", UPLINKS),
        ("100G", {"leaf1>h1", "leaf2>h2"}),
        ("leaf1>h1, spine>leaf2:1", {"leaf1>h1", "spine1>leaf2:1"}),
    ],
)
def test_a_setting_reaches_only_the_ports_that_it_names(where, ports):
    assert with_kmin(plan_of(SCENARIO, set={f"{where}/switch.ecn.kmin": "90KB"}), 90_000) == ports


def test_a_scoped_setting_takes_precedence_over_overrides_and_plain_settings_and_is_stored():
    scenario = SCENARIO | {"overrides": {"where": "leaf>spine", "switch.ecn": {"kmin": "1KB", "kmax": "2MB"}}}
    # Its Kmin is above the plain Kmax, but not above that of its own ports.
    settings = {"leaf@400G/switch.ecn.kmin": "900KB", "switch.ecn.kmin": "5KB"}
    stored = emu.load(scenario, set=settings).variants["default"]
    assert with_kmin(plan_of(scenario, set=settings), 900_000) == with_kmin(plan_of(stored), 900_000) == UPLINKS


def test_a_variant_and_a_sweep_take_scoped_settings():
    plan = plan_of(SCENARIO | {"variants": {"a": {"host@100G/nic.mtu": 256, "leaf1>h1/switch.ecn.kmin": 7}}})
    assert with_kmin(plan, 7) == {"leaf1>h1"} and plan.connections[0].qp_settings.mtu_bytes == 256
    rows = printed("sweep", saved(SCENARIO), "--over", "h1/nic.mtu=256,4096", "--jobs", 1)["rows"]
    assert rows[0]["fct_mean_us"] != rows[1]["fct_mean_us"]


@pytest.mark.parametrize(
    "key, words",
    [
        ("leaf@25G/switch.ecn.kmin", "leaf has no port at '25G': use 100Gbps or 400Gbps"),
        ("lef@100G/switch.ecn.kmin", "did you mean 'leaf'"),
        ("leaf1>spine1:3/switch.ecn.kmin", "leaf1 has 2 links to spine1"),
        ("leaf@100G/switch.buffer", "can set only"),
        ("leaf/fabric.rate", "start with `switch.` or `nic.`"),
        ("leaf/switch.ecn.kmn", "did you mean 'kmin'"),
        ("/switch.ecn.kmin", "expected WHERE/KEY"),
    ],
)
def test_a_wrong_place_or_key_is_refused_with_its_option(key, words):
    message = refusal(SCENARIO, set={key: "1KB"})
    assert words in message and key in message

"""Arista EOS, and the syntax that it shares with NX-OS and OS10."""

import pytest

from emu.vendors.base.model import ConfigError
from emu.vendors.eos.driver import DRIVER
from tests.vendors.helpers import (
    PASSWORD,
    UNIT_SIZES,
    has_warning,
    line_of,
    new_marking,
    plain_values,
    queues_of,
    ramp_with_unit,
    read,
    retuned,
)

WRITER = DRIVER.writer
ECN = "random-detect ecn minimum-threshold 256 kbytes maximum-threshold 512 kbytes max-mark-probability 40 weight 0"
CONFIG = f"""\
! Command: show running-config
hostname leaf1
username ops secret 0 {PASSWORD}
banner login
qos profile {PASSWORD}
EOF
qos map dscp 20 to traffic-class 3
qos profile LOSSLESS
   priority-flow-control on
   priority-flow-control priority 3 no-drop
   uc-tx-queue 3
      no priority
      bandwidth percent 90
      {ECN}
   mc-tx-queue 3
      bandwidth percent 5
interface Port-Channel7
   service-profile LOSSLESS
interface Ethernet1/1-2/1
   description {PASSWORD}
   no switchport
   mtu 9214
   speed 400g-8
   service-profile LOSSLESS
   uc-tx-queue 3
      random-detect ecn count
interface Ethernet3/1
   channel-group 7 mode active
interface Ethernet4/1
   description spare
end
"""


def test_a_port_takes_its_settings_from_its_profile():
    config = read("eos", CONFIG)
    (marking,) = config.markings
    assert (marking.profile, marking.queues, ramp_with_unit(marking)) == ("LOSSLESS", (3,), (256, 512, "kbytes", 0.4))
    assert marking.kmin.line == line_of(CONFIG, ECN)
    assert marking.ports == tuple(config.ports)[:3] == ("Ethernet1/1", "Ethernet2/1", "Ethernet3/1")
    port = config.ports["Ethernet2/1"]
    assert (plain_values(port.lossless), plain_values(port.weights), list(port.strict_queues)) == (
        {3: 3},
        {3: 90},
        [4, 5, 6, 7],
    )
    assert (port.rate_bps.value, port.mtu_bytes.value, config.warnings) == (400 * 10**9, 9214, [])


def test_a_routed_port_trusts_dscp_and_a_switched_one_cos():
    routed, _, switched, _ = read("eos", CONFIG).ports.values()
    assert (queues_of(routed, 0, 8, 20, 26, 48), routed.trusts_vlan_priority) == ([1, 0, 3, 3, 6], False)
    assert (queues_of(switched, 20, 26), switched.trusts_vlan_priority) == ([2, 3], True)
    assert "default" in routed.queue_of_dscp[26].default


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ("no qos map dscp 20 to traffic-class", [2, 3]),
        ("qos map traffic-class 3 to tx-queue 5\nqos map traffic-class 3 to cos 1", [5, 5]),
        ("int et1/1\nno qos trust\nqos cos 4", [4, 4]),
        (
            "ip access-list A\n10 deny ip any any dscp af22\n20 permit udp any any eq 4791\n"
            "class-map type qos match-any C\nmatch ip access-group A\n"
            "policy-map type quality-of-service P\nclass C\nset traffic-class 6\n"
            "interface Ethernet1/1\nservice-policy type qos input P",
            [3, 6],
        ),
    ],
)
def test_classification(change, expected):
    assert queues_of(read("eos", CONFIG, change).ports["Ethernet1/1"], 20, 26) == expected


def test_ports_with_the_same_own_queue_settings_share_a_marking_which_beats_the_profile():
    own = ECN.replace("256", "100")
    config = read("eos", CONFIG, f"interface Ethernet1/1,3/1\nuc-tx-queue 3\n{own}\nuc-tx-queue 4\n{own}\n")
    assert [(each.profile, each.queues, each.ports) for each in config.markings] == [
        ("LOSSLESS", (3,), ("Ethernet2/1",)),
        (None, (3, 4), ("Ethernet1/1", "Ethernet3/1")),
    ]


def test_an_interface_profile_is_followed_and_written_back():
    text = f"interface profile GPU\n command tx-queue 3\n command {ECN}\ninterface Ethernet9\n profile GPU\n"
    (marking,) = read("eos", text).markings
    (changed,) = read("eos", text, WRITER.write_marking(retuned(marking), UNIT_SIZES)).markings
    assert (changed.ports, changed.pmax.value) == (("Ethernet9",), 0.2)


def test_what_nothing_attaches_is_put_in_force_only_in_a_part_of_a_configuration():
    whole = CONFIG.replace("service-profile LOSSLESS", "qos trust dscp")
    assert not any(port.lossless or port.markings for port in read("eos", whole).ports.values())
    config = read("eos", "\n".join(line for line in whole.split("\n") if not line.startswith("hostname")))
    port = config.ports["Ethernet4/1"]
    assert (len(config.ports), list(port.lossless), port.markings[3].ports) == (4, [3], ())
    assert has_warning(config, "LOSSLESS", "nothing attaches") and has_warning(config, "PFC", "nothing attaches")


@pytest.mark.parametrize(
    "change",
    [
        "priority-flow-control all off",
        "qos profile LOSSLESS\nno priority-flow-control",
        "qos profile LOSSLESS\npriority-flow-control priority 3 drop",
        "qos profile LOSSLESS\nno priority-flow-control priority 3",
    ],
)
def test_pfc_can_be_turned_off(change):
    assert not any(port.lossless for port in read("eos", CONFIG, change).ports.values())


def test_a_drop_curve_does_not_mark_until_an_export_replaces_it():
    text = CONFIG.replace("ecn minimum", "drop minimum").replace("max-mark", "drop")
    (marking,) = read("eos", text).markings
    assert (marking.marks.value, marking.drops.value) == (False, True)
    change = WRITER.write_marking(retuned(marking), UNIT_SIZES)
    assert [each.marks.value for each in read("eos", text, change).markings] == [True]
    assert read("eos", text, change, WRITER.write_marking(marking, UNIT_SIZES)).markings == [marking]


def test_a_new_marking_leaves_the_profile_of_the_port_alone():
    text = CONFIG.replace(ECN, "")
    port = read("eos", text, WRITER.write_marking(new_marking(ports=("Ethernet1/1",)), UNIT_SIZES)).ports["Ethernet1/1"]
    assert (list(port.lossless), ramp_with_unit(port.markings[3])) == ([3], (150_000, 3_000_000, "bytes", 0.07))


@pytest.mark.parametrize("column", [60, 62, 66, 80, 97])
def test_a_statement_that_the_terminal_wrapped_is_joined(column):
    assert read("eos", CONFIG.replace(ECN, f"{ECN[:column]}\n{ECN[column:]}")) == read("eos", CONFIG)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("256 kbytes", "1 mbytes", "above maximum-threshold"),
        ("256", PASSWORD, "whole number"),
        ("512 kbytes", f"512 {PASSWORD}", "unit of maximum-threshold"),
        ("probability 40", "probability 140", "above the limit of 100"),
        ("dscp 20", "dscp 64", "above the limit of 63"),
    ],
)
def test_a_bad_value_is_refused_with_its_line(old, new, message):
    with pytest.raises(ConfigError, match=message) as caught:
        read("eos", CONFIG.replace(old, new))
    assert caught.value.line == line_of(CONFIG, old)
    assert PASSWORD not in str(caught.value)


@pytest.mark.parametrize("end", ["EOF", "interface Ethernet4/1", "end\n"])
def test_a_running_configuration_must_reach_its_end(end):
    with pytest.raises(ConfigError, match="cut short"):
        read("eos", CONFIG[: CONFIG.rindex(end)])


def test_an_undefined_profile_is_named():
    assert has_warning(
        read("eos", CONFIG.replace("qos profile LOSSLESS", "qos profile OTHER")), "LOSSLESS", "cut short"
    )


def test_a_map_that_stops_in_its_list_is_cut_short():
    with pytest.raises(ConfigError, match="cut short"):
        read("eos", "qos map dscp 20 t")

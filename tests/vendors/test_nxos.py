"""Cisco NX-OS."""

import pytest

from emu.vendors.base.model import ALL_PORTS, ConfigError
from emu.vendors.nxos.driver import DRIVER
from tests.vendors.helpers import (
    PASSWORD,
    UNIT_SIZES,
    has_warning,
    line_of,
    plain_values,
    queues_of,
    ramp_with_unit,
    read,
    retuned,
)

WRITER = DRIVER.writer
WRED = "random-detect minimum-threshold 150 kbytes maximum-threshold 3000 kbytes drop-probability 7 weight 0 ecn"
CONFIG = f"""\
feature lacp
username ops password 0 {PASSWORD} role network-admin
banner motd #
policy-map type queuing {PASSWORD}
Welcome#
class-map type qos match-any DATA
  match dscp cs3,af31 28-29
class-map type qos match-all CNP
  match dscp 48
policy-map type qos SORT
  class DATA
    set qos-group 3
  class CNP
    set qos-group 7
policy-map type network-qos PAUSE
  class type network-qos c-8q-nq3
    pause pfc-cos 3
    mtu 4200
policy-map type queuing OUT
  class type queuing c-out-8q-q7
    priority level 1
  class type queuing c-out-8q-q3
    bandwidth remaining percent 60
    {WRED}
system qos
  service-policy type network-qos PAUSE
  service-policy type queuing output OUT
interface port-channel5
  priority-flow-control mode on
  service-policy type qos input SORT no-stats
interface Ethernet1/1-2, Ethernet1/9
  priority-flow-control mode on
  service-policy type qos input SORT
  mtu 9216
control-plane
  service-policy input {PASSWORD}
interface Ethernet1/3
  channel-group 5 force mode active
interface Ethernet1/4
  description spare
"""


def test_system_and_port_policies_combine():
    config = read("nxos", CONFIG)
    (marking,) = config.markings
    assert (marking.profile, marking.queues, ramp_with_unit(marking)) == ("OUT", (3,), (150, 3000, "kbytes", 0.07))
    assert marking.ports == ("Ethernet1/1", "Ethernet1/2", "Ethernet1/9", "Ethernet1/3", "Ethernet1/4")
    assert not config.ports.pop("Ethernet1/4").lossless
    assert (marking.pmax.line, config.warnings) == (line_of(CONFIG, WRED), [])
    for port in config.ports.values():
        assert queues_of(port, 24, 25, 26, 29, 48) == [3, 0, 3, 3, 7]
        assert (plain_values(port.lossless), plain_values(port.weights), list(port.strict_queues)) == (
            {3: 3},
            {3: 60},
            [7],
        )


def test_four_queue_classes_read_alike():
    config = read("nxos", CONFIG.replace("8q-q3", "q3").replace("8q-nq3", "nq3"))
    assert (config.markings[0].queues, list(config.ports["Ethernet1/1"].lossless)) == ((3,), [3])


def test_a_policy_on_a_port_wins_until_it_is_removed():
    own = f"policy-map type queuing OWN\nclass type queuing c-out-8q-q3\n{WRED}\n"
    own += "interface e1/9\nservice-policy type queuing output OWN\n"
    assert read("nxos", CONFIG, own).ports["Ethernet1/9"].markings[3].profile == "OWN"
    undone = read("nxos", CONFIG, own, "no service-policy type queuing output OWN\n")
    assert undone.ports["Ethernet1/9"].markings[3].profile == "OUT"


def test_classes_with_one_curve_share_an_entry_and_keep_their_own_names_on_export():
    more = "class-map type queuing MINE\nmatch qos-group 4\n"
    more += f"policy-map type queuing OUT\nclass type queuing MINE\n{WRED}\n"
    (marking,) = read("nxos", CONFIG, more).markings
    assert (
        marking.queues == read("nxos", WRITER.write_marking(retuned(marking), UNIT_SIZES)).markings[0].queues == (3, 4)
    )


def test_pause_levels_come_from_the_ingress_queuing_policy():
    more = "policy-map type queuing IN\nclass type queuing c-in-8q-q3\n"
    more += "pause buffer-size 90000 pause-threshold 40000 resume-threshold 30000\n"
    port = read("nxos", CONFIG, more, "system qos\nservice-policy type queuing input IN\n").ports["Ethernet1/1"]
    assert (port.xoff_bytes.value, port.xon_bytes.value, port.headroom_bytes.value) == (40_000, 30_000, 50_000)


def test_a_port_profile_is_inherited():
    more = "port-profile type ethernet GPU\npriority-flow-control mode on\ninterface Eth2/1\ninherit port-profile GPU\n"
    assert list(read("nxos", CONFIG, more).ports["Ethernet2/1"].lossless) == [3]


def test_matching_cos_is_classification_by_vlan_priority():
    text = CONFIG.replace("dscp cs3,af31 28-29", "cos 3").replace("dscp 48", "cos 7")
    port = read("nxos", text).ports["Ethernet1/1"]
    assert (port.trusts_vlan_priority, queues_of(port, 24, 31, 48, 56)) == (True, [3, 3, 0, 7])


def test_a_file_with_no_port_applies_to_all():
    config = read("nxos", CONFIG[: CONFIG.index("interface")])
    assert (queues_of(config.ports[ALL_PORTS], 26), list(config.ports[ALL_PORTS].lossless)) == ([3], [3])
    assert has_warning(config, "SORT") and has_warning(config, "PFC", "nothing attaches")


def test_without_the_ecn_keyword_it_drops():
    (marking,) = read("nxos", CONFIG.replace(" ecn", "")).markings
    assert (marking.marks.value, marking.drops.value) == (False, True)
    assert WRITER.write_marking(retuned(marking), UNIT_SIZES)[-1].endswith("weight 0 ecn")


def test_afd_is_read_as_a_step_and_comes_back_on_rollback():
    text = CONFIG.replace(WRED, "afd queue-desired 600 kbytes ecn")
    config = read("nxos", text)
    (marking,) = config.markings
    assert ramp_with_unit(marking) == (600, 600, "kbytes", None) and has_warning(config, "AFD", "not modelled")
    change = WRITER.write_marking(retuned(marking), UNIT_SIZES)
    assert ramp_with_unit(read("nxos", text, change).markings[0]) == (204_800, 819_200, "bytes", 0.2)
    assert read("nxos", text, change, WRITER.write_marking(marking, UNIT_SIZES)).markings == [marking]


def test_thresholds_that_the_file_hides_are_not_guessed():
    config = read("nxos", CONFIG.replace(WRED, "random-detect threshold burst-optimized ecn"))
    assert not config.markings and has_warning(config, "does not give")


def test_only_a_policy_that_is_not_built_in_must_be_defined():
    assert not has_warning(read("nxos", CONFIG.replace("output OUT", "output default-8q-out-policy")), "not defined")
    assert has_warning(read("nxos", CONFIG.replace("output OUT", "output GONE")), "GONE", "cut short")


def test_a_running_configuration_that_stops_early_is_suspect():
    header = "!Command: show running-config\n"
    assert has_warning(read("nxos", header, CONFIG), "cut short")
    assert not read("nxos", header, CONFIG, "line vty\n").warnings


@pytest.mark.parametrize(
    "end",
    [
        "Welcome",
        "random-det",
        "minimum-threshold 15",
        "3000 kby",
        "probability 7",
        "type queuing out",
        "pfc-cos",
    ],
)
def test_a_cut_file_says_so(end):
    with pytest.raises(ConfigError, match="cut short"):
        read("nxos", CONFIG[: CONFIG.index(end) + len(end)])

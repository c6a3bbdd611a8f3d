"""Cisco NX-OS."""

import pytest

from emu.vendors.base.model import ALL_PORTS, ConfigError
from emu.vendors.nxos import reader, writer
from tests.support.policy_support import SCALES, SECRET, curve, line_of, queues, read, retuned, values, warned

WRED = "random-detect minimum-threshold 150 kbytes maximum-threshold 3000 kbytes drop-probability 7 weight 0 ecn"
CONFIG = f"""\
feature lacp
username ops password 0 {SECRET} role network-admin
banner motd #
policy-map type queuing {SECRET}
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
  service-policy input {SECRET}
interface Ethernet1/3
  channel-group 5 force mode active
interface Ethernet1/4
  description spare
"""


def test_system_and_port_policies_combine():
    config = read(reader, CONFIG)
    (marking,) = config.markings
    assert (marking.profile, marking.queues, curve(marking)) == ("OUT", (3,), (150, 3000, "kbytes", 0.07))
    assert marking.ports == ("Ethernet1/1", "Ethernet1/2", "Ethernet1/9", "Ethernet1/3", "Ethernet1/4")
    assert not config.ports.pop("Ethernet1/4").lossless
    assert (marking.pmax.line, config.warnings) == (line_of(CONFIG, WRED), [])
    for port in config.ports.values():
        assert queues(port, 24, 25, 26, 29, 48) == [3, 0, 3, 3, 7]
        assert (values(port.lossless), values(port.weights), list(port.strict_queues)) == ({3: 3}, {3: 60}, [7])


def test_four_queue_classes_read_alike():
    config = read(reader, CONFIG.replace("8q-q3", "q3").replace("8q-nq3", "nq3"))
    assert (config.markings[0].queues, list(config.ports["Ethernet1/1"].lossless)) == ((3,), [3])


def test_a_policy_on_a_port_wins_until_it_is_removed():
    own = f"policy-map type queuing OWN\nclass type queuing c-out-8q-q3\n{WRED}\n"
    own += "interface e1/9\nservice-policy type queuing output OWN\n"
    assert read(reader, CONFIG, own).ports["Ethernet1/9"].markings[3].profile == "OWN"
    undone = read(reader, CONFIG, own, "no service-policy type queuing output OWN\n")
    assert undone.ports["Ethernet1/9"].markings[3].profile == "OUT"


def test_classes_with_one_curve_share_an_entry_and_keep_their_own_names_on_export():
    more = "class-map type queuing MINE\nmatch qos-group 4\n"
    more += f"policy-map type queuing OUT\nclass type queuing MINE\n{WRED}\n"
    (marking,) = read(reader, CONFIG, more).markings
    assert marking.queues == read(reader, writer.export(retuned(marking), SCALES)).markings[0].queues == (3, 4)


def test_pause_levels_come_from_the_ingress_queuing_policy():
    more = "policy-map type queuing IN\nclass type queuing c-in-8q-q3\n"
    more += "pause buffer-size 90000 pause-threshold 40000 resume-threshold 30000\n"
    port = read(reader, CONFIG, more, "system qos\nservice-policy type queuing input IN\n").ports["Ethernet1/1"]
    assert (port.xoff_bytes.value, port.xon_bytes.value, port.headroom_bytes.value) == (40_000, 30_000, 50_000)


def test_a_port_profile_is_inherited():
    more = "port-profile type ethernet GPU\npriority-flow-control mode on\ninterface Eth2/1\ninherit port-profile GPU\n"
    assert list(read(reader, CONFIG, more).ports["Ethernet2/1"].lossless) == [3]


def test_matching_cos_is_classification_by_vlan_priority():
    text = CONFIG.replace("dscp cs3,af31 28-29", "cos 3").replace("dscp 48", "cos 7")
    port = read(reader, text).ports["Ethernet1/1"]
    assert (port.trusts_vlan_priority, queues(port, 24, 31, 48, 56)) == (True, [3, 3, 0, 7])


def test_a_file_with_no_port_applies_to_all():
    config = read(reader, CONFIG[: CONFIG.index("interface")])
    assert (queues(config.ports[ALL_PORTS], 26), list(config.ports[ALL_PORTS].lossless)) == ([3], [3])
    assert warned(config, "SORT") and warned(config, "PFC", "nothing attaches")


def test_without_the_ecn_keyword_it_drops():
    (marking,) = read(reader, CONFIG.replace(" ecn", "")).markings
    assert (marking.marks.value, marking.drops.value) == (False, True)
    assert writer.export(retuned(marking), SCALES)[-1].endswith("weight 0 ecn")


def test_afd_is_read_as_a_step_and_comes_back_on_rollback():
    text = CONFIG.replace(WRED, "afd queue-desired 600 kbytes ecn")
    config = read(reader, text)
    (marking,) = config.markings
    assert curve(marking) == (600, 600, "kbytes", None) and warned(config, "AFD", "not modelled")
    change = writer.export(retuned(marking), SCALES)
    assert curve(read(reader, text, change).markings[0]) == (204_800, 819_200, "bytes", 0.2)
    assert read(reader, text, change, writer.export(marking, SCALES)).markings == [marking]


def test_thresholds_that_the_file_hides_are_not_guessed():
    config = read(reader, CONFIG.replace(WRED, "random-detect threshold burst-optimized ecn"))
    assert not config.markings and warned(config, "does not give")


def test_only_a_policy_that_is_not_built_in_must_be_defined():
    assert not warned(read(reader, CONFIG.replace("output OUT", "output default-8q-out-policy")), "not defined")
    assert warned(read(reader, CONFIG.replace("output OUT", "output GONE")), "GONE", "cut short")


def test_a_running_configuration_that_stops_early_is_suspect():
    header = "!Command: show running-config\n"
    assert warned(read(reader, header, CONFIG), "cut short")
    assert not read(reader, header, CONFIG, "line vty\n").warnings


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
        read(reader, CONFIG[: CONFIG.index(end) + len(end)])

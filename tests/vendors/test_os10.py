"""Dell OS10."""

import pytest

from emu.vendors.base.model import ConfigError
from emu.vendors.os10.driver import DRIVER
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
CONFIG = f"""\
! Version 10.5.6.1
username ops password {PASSWORD} role sysadmin
banner login disable
banner motd ^C
wred {PASSWORD}
^C
wred MARK
 random-detect color green minimum-threshold 200 maximum-threshold 900 drop-probability 30
 random-detect color red minimum-threshold 10 maximum-threshold 20 drop-probability 100
 random-detect ecn
class-map type queuing Q5
 match queue 5
class-map type network-qos G3
 match qos-group 3
trust dscp-map SORT
 qos-group 3 dscp 24-26,30
 qos-group 6 dscp 48
policy-map type queuing OUT
 class Q5
  bandwidth percent 70
  random-detect MARK
policy-map type network-qos PAUSE
 class G3
  pause
  pfc-cos 3
system qos
 trust-map dscp SORT
 pfc-shared-buffer-size 2000
qos-map traffic-class QUEUES
 queue 5 qos-group 3 type ucast
 queue 1 qos-group 3 type mcast
interface range ethernet 1/1/1:1-1/1/2:1
 priority-flow-control mode on
 service-policy input type network-qos PAUSE
 service-policy output type queuing OUT
 qos-map traffic-class QUEUES
interface ethernet1/1/3
 description spare
"""
PORT = "ethernet1/1/2:1"


def test_references_are_followed_from_port_to_profile():
    config = read("os10", CONFIG)
    (marking,) = config.markings
    assert (marking.profile, marking.queues, ramp_with_unit(marking)) == ("MARK", (5,), (200, 900, "kbytes", 0.3))
    assert (marking.ports, marking.marks.line) == (("ethernet1/1/1:1", PORT), line_of(CONFIG, "random-detect ecn"))
    port = config.ports[PORT]
    assert (queues_of(port, 26, 27, 48), plain_values(port.lossless), plain_values(port.weights)) == (
        [5, 0, 6],
        {3: 5},
        {5: 70},
    )
    assert (config.buffers.pool_bytes.value, config.warnings) == (2000 * 1024, [])


@pytest.mark.parametrize(
    ("trust", "expected", "by_priority"),
    [
        ("", [0, 0, 0], False),
        ("trust-map dscp default", [0, 5, 6], False),
        ("trust-map dot1p default", [1, 5, 6], True),
    ],
)
def test_default_trust_maps(trust, expected, by_priority):
    port = read("os10", CONFIG.replace("trust-map dscp SORT", trust)).ports[PORT]
    assert (queues_of(port, 0, 26, 48), port.trusts_vlan_priority) == (expected, by_priority)


def test_a_profile_may_be_named_ecn():
    assert read("os10", CONFIG.replace("MARK", "ecn")).ports[PORT].markings[5].profile == "ecn"


def test_policies_that_no_port_attaches_are_put_in_force():
    config = read("os10", CONFIG.replace("service-policy", "description"))
    assert all(list(port.markings) == [5] for port in config.ports.values())
    assert plain_values(config.ports[PORT].lossless) == {3: 5} and has_warning(config, "MARK", "nothing attaches")


def test_pause_levels_are_in_kilobytes():
    levels = "pause buffer-size 100 pause-threshold 40 resume-threshold 30\nqueue-limit thresh-mode dynamic 6"
    port = read("os10", CONFIG.replace("  pause", levels)).ports[PORT]
    assert (port.xoff_bytes.value, port.headroom_bytes.value, port.alpha.value) == (40 * 1024, 60 * 1024, 0.5)


def test_the_flag_is_set_by_an_export_and_cleared_by_its_rollback():
    text = CONFIG.replace(" random-detect ecn\n", "")
    (marking,) = read("os10", text).markings
    assert (marking.marks.value, marking.drops.value) == (False, True)
    change = WRITER.write_marking(retuned(marking), UNIT_SIZES)
    assert read("os10", text, change).markings[0].marks.value
    assert read("os10", text, change, WRITER.write_marking(marking, UNIT_SIZES)).markings == [marking]


def test_rounding_keeps_the_thresholds_apart_and_the_probability_above_zero():
    assert ramp_with_unit(read("os10", WRITER.write_marking(new_marking(100, 100, 0.001), UNIT_SIZES)).markings[0]) == (
        1,
        2,
        "kbytes",
        0.01,
    )


@pytest.mark.parametrize("end", ["motd ^C\n", "maximum-threshold 9", "output type queuing", "qos-group 3 dscp 24-"])
def test_a_cut_file_says_so(end):
    with pytest.raises(ConfigError, match="cut short"):
        read("os10", CONFIG[: CONFIG.index(end) + len(end)])

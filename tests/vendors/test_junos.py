"""Junos, in braces and as `set` lines."""

from dataclasses import replace

import pytest

from emu.vendors.base.model import ConfigError
from emu.vendors.junos.driver import DRIVER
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
CONFIG = """\
system {
    login {
        message "keep out } ;
set class-of-service SECRET";
    }
    root-authentication { encrypted-password "SECRET"; } ## hidden
}
interfaces {
    et-0/0/1 { speed 400g; mtu 9216; }
    /* the uplink {
       of this leaf */
    et-0/0/2 { ether-options { 802.3ad ae0; } }
    xe-0/0/3 { mtu 1500; }
}
class-of-service {
    classifiers {
        dscp sort {
            forwarding-class roce { loss-priority low code-points [ 011010
                cs3 ]; }
        }
    }
    drop-profiles {
        ramp {
            interpolate {
                fill-level [ 10 40 ];
                drop-probability [ 0 25 ];
            }
        }
    }
    shared-buffer { ingress { buffer-partition lossless { percent 70; } } }
    forwarding-classes { class roce queue-num 5 no-loss pfc-priority 3; }
    congestion-notification-profile { pfc { input { dscp { code-point 011010 { pfc; } } } } }
    interfaces {
        et-* {
            congestion-notification-profile pfc;
            scheduler-map out;
            unit * { classifiers { dscp sort; } }
        }
    }
    scheduler-maps { out { forwarding-class roce scheduler mark; } }
    schedulers {
        mark {
            transmit-rate percent 80;
            drop-profile-map loss-priority any protocol any drop-profile ramp;
            explicit-congestion-notification;
        }
    }
}
""".replace("SECRET", PASSWORD)
SET_LINES = f"""\
set system root-authentication plain-text-password-value "{PASSWORD}"
set interfaces et-0/0/1 speed 400g mtu 9216
set interfaces et-0/0/2 ether-options 802.3ad ae0
set class-of-service classifiers dscp sort forwarding-class roce loss-priority low code-points af31
set class-of-service classifiers dscp sort forwarding-class roce loss-priority low code-points 011000
set class-of-service drop-profiles ramp interpolate fill-level 10
set class-of-service drop-profiles ramp interpolate fill-level 40
set class-of-service drop-profiles ramp interpolate drop-probability [ 0 25 ]
set class-of-service shared-buffer ingress buffer-partition lossless percent 70
set class-of-service forwarding-classes class roce queue-num 5
set class-of-service forwarding-classes class roce no-loss pfc-priority 3
set class-of-service congestion-notification-profile pfc input dscp code-point 011010 pfc
set class-of-service interfaces et-0/0/* congestion-notification-profile pfc scheduler-map out
set class-of-service interfaces all unit * classifiers dscp sort
set class-of-service scheduler-maps out forwarding-class roce scheduler mark
set class-of-service schedulers mark transmit-rate percent 80 explicit-congestion-notification
set class-of-service schedulers mark drop-profile-map loss-priority any protocol any drop-profile ramp
"""
IN_GROUP = SET_LINES.replace("set class-of-service", "set groups QOS class-of-service") + "set apply-groups QOS\n"
PROFILE = "class-of-service drop-profiles ramp"
FLAG = "class-of-service schedulers mark explicit-congestion-notification"


def test_references_are_followed_from_port_to_profile():
    config = read("junos", CONFIG)
    (marking,) = config.markings
    assert (marking.profile, marking.queues, ramp_with_unit(marking)) == ("ramp", (5,), (10, 40, "percent", 0.25))
    assert (marking.ports, marking.kmin.line) == (("et-0/0/1", "et-0/0/2"), line_of(CONFIG, "fill-level"))
    port = config.ports["et-0/0/1"]
    assert (queues_of(port, 24, 26, 48), plain_values(port.lossless), plain_values(port.weights)) == (
        [5, 5, 0],
        {3: 5},
        {5: 80},
    )
    assert (port.rate_bps.value, config.buffers.pool_share.value, config.warnings) == (400 * 10**9, 0.7, [])


@pytest.mark.parametrize(
    "text",
    [SET_LINES, SET_LINES * 2, IN_GROUP, SET_LINES.replace("class-of-service ", ""), 'No; "entry {here\n' + SET_LINES],
    ids=["plain", "twice", "in a group", "relative", "after a banner"],
)
def test_set_lines_read_as_braces_do(text):
    port, expected = (read("junos", each).ports["et-0/0/1"] for each in (text, CONFIG))
    assert replace(port, markings={}) == replace(expected, markings={})
    assert ramp_with_unit(port.markings[5]) == ramp_with_unit(expected.markings[5])


def test_the_inside_of_class_of_service_can_be_shown_alone():
    inside = CONFIG[CONFIG.index("    classifiers {") : CONFIG.rindex("}")]
    assert read("junos", "ops@leaf> show configuration class-of-service\n", inside).markings[0].ports == ("et-*",)


def test_edit_moves_the_level_of_later_lines():
    typed = "ops@leaf# edit class-of-service schedulers mark\nops@leaf# delete explicit-congestion-notification\n"
    assert not read("junos", CONFIG, typed).markings[0].marks.value


def test_a_wildcard_group_fills_in_what_exists_and_does_not_refuse_it():
    config = read(
        "junos",
        "set groups G interfaces <et-*> mtu 4200\nset interfaces apply-groups [ G GONE ]\n",
        "set interfaces et-0/0/7 apply-groups-except G\n",
        SET_LINES,
    )
    assert [port.mtu_bytes and port.mtu_bytes.value for port in config.ports.values()] == [None, 9216, 4200]
    assert has_warning(config, "GONE", "cut short")


def test_bundles_and_ranges_pass_their_bindings_to_their_members():
    text = SET_LINES.replace("et-0/0/*", "ae0")
    ranges = "set interfaces interface-range R member-range et-0/0/8 to et-0/0/9\n"
    ranges += "set interfaces interface-range R ether-options 802.3ad ae0\n"
    assert read("junos", text, ranges).markings[0].ports == ("et-0/0/2", "et-0/0/8", "et-0/0/9")


@pytest.mark.parametrize(
    "text",
    [CONFIG.replace("explicit-", "inactive: explicit-"), f"{SET_LINES}deactivate {FLAG}\n"],
    ids=["braces", "set"],
)
def test_an_inactive_flag_is_off_until_an_export_turns_it_on(text):
    (marking,) = read("junos", text).markings
    assert (marking.marks.value, marking.drops.value) == (False, False)
    change = WRITER.write_marking(retuned(marking), UNIT_SIZES)
    assert read("junos", text, change).markings[0].marks.value
    assert read("junos", text, change, WRITER.write_marking(marking, UNIT_SIZES)).markings == [marking]


def test_priority_pfc_with_the_default_classes_and_ets():
    config = read(
        "junos",
        SET_LINES[SET_LINES.index("set class-of-service scheduler-maps") :].replace("roce", "no-loss"),
        f"set {PROFILE} interpolate fill-level [ 5 9 ] drop-probability [ 0 100 ]\n",
        "[edit class-of-service]\n",
        "set congestion-notification-profile P input ieee-802.1 code-point 100 pfc mru 4200\n",
        "set congestion-notification-profile P input cable-length 30\n",
        "set traffic-control-profiles T scheduler-map out\n",
        "set interfaces xe-0/0/1 congestion-notification-profile P\n",
        "set interfaces xe-0/0/1 forwarding-class-set S output-traffic-control-profile T\n",
    )
    port = config.ports["xe-0/0/1"]
    assert (plain_values(port.lossless), list(port.markings), port.cable_m.value) == ({4: 4}, [4], 30)
    assert (port.trusts_vlan_priority, queues_of(port, 24, 32, 48)) == (True, [3, 4, 7])


def test_pfc_needs_a_no_loss_class():
    config = read("junos", CONFIG.replace(" no-loss", ""))
    assert not config.ports["et-0/0/1"].lossless and has_warning(config, "DSCP 26", "not no-loss")


def test_a_segmented_profile_is_approximated_and_restored_point_by_point():
    points = [f"set {PROFILE} fill-level {a} drop-probability {b}" for a, b in [(20, 0), (30, 5), (60, 50), (100, 100)]]
    config = read("junos", CONFIG, [f"delete {PROFILE}", *points])
    assert ramp_with_unit(config.markings[0]) == (20, 60, "percent", 0.5) and has_warning(
        config, "not one straight ramp"
    )
    assert set(points) < set(WRITER.write_marking(config.markings[0], UNIT_SIZES))


def test_a_profile_from_a_group_is_changed_in_that_group():
    lines = WRITER.write_marking(retuned(read("junos", IN_GROUP).markings[0]), UNIT_SIZES)
    assert f"delete groups QOS {PROFILE}" in lines
    assert ramp_with_unit(read("junos", lines).markings[0]) == ramp_with_unit(
        read("junos", IN_GROUP, lines).markings[0]
    )


@pytest.mark.parametrize(("size", "expected"), [(1, (1, 2)), (10**8, (99, 100))])
def test_fill_levels_stay_apart_and_in_range(size, expected):
    config = read("junos", WRITER.write_marking(new_marking(size, size), UNIT_SIZES))
    assert (ramp_with_unit(config.markings[0])[:2], config.buffers.queue_bytes.value) == (
        expected,
        UNIT_SIZES.queue_bytes,
    )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [("10 40", "50 40", "above"), ("0 25", "0 125", "0 to 100"), ("cs3", PASSWORD, "code point")],
)
def test_a_bad_value_is_refused_with_its_line(old, new, message):
    with pytest.raises(ConfigError, match=message) as caught:
        read("junos", CONFIG.replace(old, new))
    assert caught.value.line == line_of(CONFIG, old)
    assert PASSWORD not in str(caught.value)


@pytest.mark.parametrize("end", ["keep out", "the uplink", "[ 10", "scheduler mark; } }\n"])
def test_cut_braces_say_so(end):
    with pytest.raises(ConfigError, match="cut short"):
        read("junos", CONFIG[: CONFIG.index(end) + len(end)])


@pytest.mark.parametrize("end", ["fill-level 40\n", "[ 0", "queue-num", "explicit-con", "any protocol"])
def test_cut_set_lines_say_so(end):
    with pytest.raises(ConfigError, match="cut short"):
        read("junos", SET_LINES[: SET_LINES.index(end) + len(end)])

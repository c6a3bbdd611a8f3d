import json

import pytest
from hypothesis import given

from emu.vendors.base.model import ALL_PORTS, ConfigError
from emu.vendors.base.units import UnitSizes
from emu.vendors.sonic.driver import DRIVER
from tests.vendors.helpers import (
    PASSWORD,
    QUICK,
    as_terminal_session,
    marks_and_drops,
    new_marking,
    plain_values,
    queues_and_ramp,
    random_markings,
    read_detected,
    retuned,
)

WRITER = DRIVER.writer
PROFILE = {
    "green_min_threshold": "200000",
    "green_max_threshold": "900000",
    "green_drop_probability": "7",
    "wred_green_enable": "true",
    "ecn": "ecn_green",
}
QOS = {
    "TACPLUS": {"global": {"passkey": PASSWORD}},
    "WRED_PROFILE": {"FAST": PROFILE},
    "DSCP_TO_TC_MAP": {"M": {"26": "2", "48": "6"}},
    "TC_TO_QUEUE_MAP": {"M": {"2": "3"}},
    "SCHEDULER": {"first": {"type": "STRICT"}, "fair": {"type": "DWRR", "weight": "20"}},
    "PORT_QOS_MAP": {
        "global": {"dscp_to_tc_map": "M"},
        "Ethernet0": {"pfc_enable": "3,4", "tc_to_queue_map": "M"},
        "Ethernet8": {"pfc_enable": "3", "tc_to_queue_map": "M"},
    },
    "QUEUE": {
        "Ethernet0|3-4": {"wred_profile": "FAST", "scheduler": "fair"},
        "Ethernet0|6": {"scheduler": "first"},
        "Ethernet8|3": {"wred_profile": "FAST"},
    },
}
BUFFERS = {
    "PORT": {"Ethernet0": {"speed": "100000", "mtu": "9100"}},
    "CABLE_LENGTH": {"ANY": {"Ethernet0": "40m"}},
    "BUFFER_POOL": {"in": {"size": "9000000", "xoff": "500000"}},
    "BUFFER_PROFILE": {"pg": {"pool": "in", "xoff": "60000", "xon": "1000", "xon_offset": "2500", "dynamic_th": "-2"}},
    "BUFFER_PG": {"Ethernet0|3-4": {"profile": "pg"}, "Ethernet8|3": {"profile": "NULL"}},
}


def text_of(tables):
    return json.dumps(tables, indent=2)


def with_profile(**changes):
    return QOS | {"WRED_PROFILE": {"FAST": {key: value for key, value in (PROFILE | changes).items() if value}}}


def read_tables(tables, *documents):
    return DRIVER.read_merged([text_of(tables).split("\n"), *documents])


def test_follows_references_from_port_to_profile():
    config = read_tables(QOS)
    (found,) = config.markings
    assert (queues_and_ramp(found), found.ports) == (((3, 4), 200_000, 900_000, 0.07), ("Ethernet0", "Ethernet8"))
    assert "green_min_threshold" in text_of(QOS).split("\n")[found.kmin.line - 1]
    port = config.ports["Ethernet0"]
    assert [port.queue_of_dscp[dscp].value for dscp in (26, 48, 10)] == [3, 6, 0]
    assert (plain_values(port.lossless), plain_values(port.weights), list(port.strict_queues)) == (
        {3: 3, 4: 4},
        {3: 20, 4: 20},
        [6],
    )
    assert config.ports["Ethernet8"].markings == {3: found}
    assert not config.warnings


def test_a_paste_reads_the_same_and_keeps_its_lines():
    config = read_detected("sonic", as_terminal_session(text_of(QOS), "show runningconfiguration all"))
    assert config == read_tables(QOS)
    assert config.markings[0].kmin.line == read_tables(QOS).markings[0].kmin.line + 4
    assert PASSWORD not in repr(config)


def test_buffers_come_alone_or_with_their_qos_file():
    assert read_tables(BUFFERS).buffers.pool_bytes.value == 9_000_000
    config = read_tables(QOS, text_of(BUFFERS).split("\n"))
    port = config.ports["Ethernet0"]
    found = (port.alpha, port.headroom_bytes, port.resume_gap_bytes, port.rate_bps, port.cable_m, port.mtu_bytes)
    assert [each.value for each in found] == [0.25, 60_000, 2500, 10**11, 40, 9100]
    assert config.buffers.headroom_pool_bytes.value == 500_000
    assert not config.warnings


def test_a_static_level_resumes_at_the_higher_of_xon_and_the_offset():
    profile = {"pg": {"xoff": "60000", "xon": "1000", "xon_offset": "2500", "static_th": "50000"}}
    port = read_tables(QOS | BUFFERS | {"BUFFER_PROFILE": profile}).ports["Ethernet0"]
    assert (port.alpha, port.xoff_bytes.value, port.xon_bytes.value) == (None, 50_000, 47_500)


def test_old_references_joined_ports_and_bare_numbers():
    profile = PROFILE | {"green_min_threshold": 5000, "wred_green_enable": True}
    queue = {"Ethernet0,Ethernet4|3-4": {"wred_profile": "[WRED_PROFILE|OLD]"}}
    (found,) = read_tables({"WRED_PROFILE": {"OLD": profile}, "QUEUE": queue}).markings
    assert (queues_and_ramp(found), found.ports) == (((3, 4), 5000, 900_000, 0.07), ("Ethernet0", "Ethernet4"))
    assert json.loads("".join(WRITER.write_marking(found, UnitSizes())))["QUEUE"] == queue


def test_several_asics_and_chassis_keys():
    other = {"WRED_PROFILE": QOS["WRED_PROFILE"], "QUEUE": {"card1|Asic1|Ethernet96|3": {"wred_profile": "FAST"}}}
    config = read_tables({"localhost": {"DEVICE_METADATA": {}}, "asic0": QOS, "asic1": other})
    (found,) = config.markings
    assert found.ports == tuple(config.ports) == ("Ethernet0", "Ethernet8", "Ethernet96")


def test_a_dump_of_the_database():
    dump = {"WRED_PROFILE|P": {"type": "hash", "value": PROFILE}, "QUEUE|Ethernet0|3": {"wred_profile": "P"}}
    assert queues_and_ramp(read_detected("sonic", json.dumps(dump)).markings[0]) == ((3,), 200_000, 900_000, 0.07)


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"ecn": "ecn_none"}, (False, True)),
        ({"ecn": None}, (False, True)),
        ({"ecn": "ecn_red"}, (False, True)),
        ({"wred_green_enable": "false", "ecn": "ecn_none"}, (False, False)),
        ({"green_drop_probability": "0"}, (True, False)),
    ],
)
def test_flags_are_read_turned_on_and_rolled_back(changes, expected):
    tables = with_profile(**changes)
    (original,) = read_tables(tables).markings
    assert marks_and_drops(original) == expected
    change = WRITER.write_marking(retuned(original), UnitSizes())
    assert marks_and_drops(read_tables(tables, change).markings[0]) == (True, False)
    assert read_tables(tables, change, WRITER.write_marking(original, UnitSizes())) == read_tables(tables)


def test_export_attaches_to_no_further_queue():
    change = WRITER.write_marking(retuned(read_tables(QOS).markings[0]), UnitSizes())
    assert list(read_tables(QOS, change).ports["Ethernet8"].markings) == [3]


def test_a_lone_profile_applies_everywhere_but_not_where_queues_leave_it_out():
    config = read_tables({"WRED_PROFILE": QOS["WRED_PROFILE"]})
    assert list(config.ports[ALL_PORTS].markings) == [3, 4]
    assert "Nothing attaches" in config.warnings[0]
    config = read_tables(QOS | {"QUEUE": {"Ethernet0|3": {"scheduler": "fair"}}})
    assert not config.ports["Ethernet0"].markings
    assert "Nothing attaches" in config.warnings[0]


def test_an_undefined_profile_is_named_once():
    (warning,) = read_tables(QOS | {"WRED_PROFILE": {}}).warnings
    assert "'FAST'" in warning and "cut short" in warning


def test_no_qos():
    config = read_detected("sonic", text_of({"PORT": BUFFERS["PORT"]}))
    assert not config.has_qos


@pytest.mark.parametrize(
    "changes",
    [
        {"green_min_threshold": PASSWORD},
        {"green_min_threshold": "900001"},
        {"green_drop_probability": "101"},
        {"ecn": PASSWORD},
    ],
)
def test_bad_values_have_their_line(changes):
    with pytest.raises(ConfigError) as error:
        read_tables(with_profile(**changes))
    assert error.value.line in range(9, 14)
    assert PASSWORD not in str(error.value)


def test_every_cut_is_noticed():
    text = text_of(QOS)
    for part in [*(text[:length] for length in range(1, len(text), 7)), text[text.index('"QUEUE"') :]]:
        with pytest.raises(ConfigError, match="cut short"):
            DRIVER.read(part.split("\n"))


@pytest.mark.parametrize("broken", [PASSWORD, f'"{PASSWORD}\\q"', f'"a" "{PASSWORD}"', "[" * 99 + "]" * 99])
def test_broken_json_is_not_quoted(broken):
    with pytest.raises(ConfigError) as error:
        read_detected("sonic", text_of(QOS).replace(f'"{PASSWORD}"', broken))
    assert error.value.line == 4
    assert PASSWORD not in str(error.value)


@QUICK
@given(random_markings(["Ethernet0", "Ethernet16"]))
def test_export_reads_back(wanted):
    (found,) = read_detected("sonic", "\n".join(WRITER.write_marking(wanted, UnitSizes()))).markings
    assert (queues_and_ramp(found)[:3], marks_and_drops(found)) == (
        queues_and_ramp(wanted)[:3],
        marks_and_drops(wanted),
    )
    assert found.pmax.value == max(round(wanted.pmax.value * 100), 1) / 100


def test_withdraw_switches_the_profile_off():
    (found,) = DRIVER.read_merged(
        [WRITER.write_marking(new_marking(), UnitSizes()), WRITER.remove_marking(new_marking())]
    ).markings
    assert marks_and_drops(found) == (False, False)

import pytest
from hypothesis import given

from emu.vendors.base.model import ConfigError
from emu.vendors.base.units import UnitSizes
from emu.vendors.tc.driver import DRIVER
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
SCRIPT = f"""\
#!/bin/sh
PORT=swp3
TOKEN={PASSWORD}
tc qdisc del dev $PORT root 2>/dev/null || true
sudo tc qdisc add dev $PORT root handle 1: ets bands 8 strict 2 quanta 10 10 60 priomap 7 7 7 4 7 7 1 7
tc qdisc add dev $PORT parent 1:5 handle 15: tbf rate 50gbit burst 1m limit 1m
tc qdisc add dev ${{PORT}} parent 15:1 red limit 2M min 100k max 300000 \\
    avpkt 1000 burst 150 probability 0.125 ecn nodrop
dcb pfc set dev swp3 prio-pfc all:off 3:on
dcb app add dev swp3 dscp-prio AF31:3 48:6
"""
SHOW_OUTPUT = """\
qdisc noqueue 0: dev lo root refcnt 2
qdisc prio 1: dev swp1 root refcnt 2 offloaded bands 8 priomap 7 6 5 4 3 2 1 0 7 7 7 7 7 7 7 7
qdisc red 8001: dev swp1 parent 1:5 offloaded limit 1Mb min 30Kb max 90000b ecn ewma 5 probability 0.1 Scell_log 9
 Sent 0 bytes 0 pkt (dropped 0, overlimits 0 requeues 0)
qdisc prio 1: dev swp2 root refcnt 2 offloaded bands 8 priomap 7 6 5 4 3 2 1 0 7 7 7 7 7 7 7 7
qdisc red 8002: dev swp2 parent 1:5 offloaded limit 1Mb min 30Kb max 90000b ecn ewma 5 probability 0.1 Scell_log 9
"""
ROOT = "tc qdisc add dev eth0 root red avpkt 1000"


def test_a_script_gives_the_band_its_traffic_class():
    config = read_detected("tc", SCRIPT)
    (found,) = config.markings
    assert (queues_and_ramp(found), found.ports, found.kmin.line) == (((3,), 102_400, 300_000, 0.125), ("swp3",), 7)
    port = config.ports["swp3"]
    assert [port.queue_of_dscp[dscp].value for dscp in (26, 48, 24)] == [3, 6, 0]
    assert (plain_values(port.lossless), list(port.strict_queues), port.weights[3].value) == ({3: 3}, [7, 6], 60)
    assert not config.warnings and not port.trusts_vlan_priority
    assert PASSWORD not in repr(config)


def test_shown_qdiscs_are_merged_across_ports():
    config = read_detected("tc", as_terminal_session(SHOW_OUTPUT, "tc -s -d qdisc show"))
    (found,) = config.markings
    assert (queues_and_ramp(found), found.ports, found.weight) == (((3,), 30_720, 90_000, 0.1), ("swp1", "swp2"), None)
    assert list(config.ports) == ["swp1", "swp2"]


def test_output_belongs_to_the_device_that_was_asked_for():
    config = read_detected(
        "tc",
        "$ tc qdisc show dev eth2\nqdisc red 1: root refcnt 2 limit 1Mb min 30Kb max 90Kb ecn\n"
        "$ dcb pfc show dev eth2\nprio-pfc 0:on 1:off\n",
    )
    assert (config.markings[0].pmax.value, list(config.ports["eth2"].lossless)) == (None, [0])
    assert "tc -d qdisc show" in config.warnings[0]


@pytest.mark.parametrize(
    "text",
    [
        "mlnx_qos -i eth0 --trust=dscp --pfc 0,0,0,1,0,0,0,0 --dscp2prio set,40,3 --prio_tc 0,0,0,2,0,0,0,0",
        "Priority trust state: dscp\n\tprio:3 dscp:40,26,\n\tenabled  0 0 0 1 0 0 0 0\n"
        "tc: 2 ratelimit: unlimited, tsa: ets, bw: 50%\n\t priority:  3\n",
    ],
)
def test_mlnx_qos(text):
    (port,) = read_detected("tc", text).ports.values()
    assert (plain_values(port.lossless), port.queue_of_dscp[40].value, port.queue_of_dscp[26].value) == ({3: 2}, 2, 2)


@pytest.mark.parametrize(
    ("options", "kmin_bytes", "kmax_bytes"),
    [("limit 120000", 10_000, 30_000), ("limit 1m min 5000", 5000, 15_000), ("limit 1m max 24kbit", 1024, 3072)],
)
def test_defaults_and_a_root_that_takes_all_traffic(options, kmin_bytes, kmax_bytes):
    port = read_detected("tc", f"{ROOT} {options} ecn").ports["eth0"]
    assert queues_and_ramp(port.markings[0]) == ((0,), kmin_bytes, kmax_bytes, 0.02)
    assert set(plain_values(port.queue_of_dscp).values()) == {0}


def test_an_undefined_parent_is_taken_for_a_band():
    config = read_detected("tc", "tc qdisc replace dev swp1 parent 1:5 red limit 1m avpkt 1000 ecn")
    assert config.markings[0].queues == (3,)
    assert "cut short" in config.warnings[0]


def test_no_qos():
    config = read_detected("tc", "qdisc fq_codel 0: dev eth0 root refcnt 2 limit 10240p ecn")
    assert (config.markings, config.ports) == ([], {})


@pytest.mark.parametrize(("words", "expected"), [("", (False, True)), ("ecn harddrop", (True, True))])
def test_flags(words, expected):
    (found,) = read_detected("tc", f"{ROOT} limit 1m {words}").markings
    assert marks_and_drops(found) == expected
    assert DRIVER.read(WRITER.write_marking(found, UnitSizes())).markings == [found]
    assert marks_and_drops(DRIVER.read(WRITER.write_marking(retuned(found), UnitSizes())).markings[0]) == (True, False)


@pytest.mark.parametrize("options", [f"min {PASSWORD}", "min 9k max 8k", "probability 5", PASSWORD, "max 9g"])
def test_bad_values_have_their_line(options):
    with pytest.raises(ConfigError) as error:
        read_detected("tc", f"\n{ROOT} limit 1m {options}\n")
    assert error.value.line == 2
    assert PASSWORD not in str(error.value)


@pytest.mark.parametrize("end", ["15:1", "15:1 red", "100k max", "max 30", "300000 \\\n", "probab", "prio-pfc", "3:o"])
def test_cuts_are_noticed(end):
    with pytest.raises(ConfigError, match="cut short"):
        read_detected("tc", SCRIPT[: SCRIPT.index(end) + len(end)])


def test_rollback_is_exact_whatever_the_cell():
    unit_sizes, lines = UnitSizes(cell_bytes=144), SCRIPT.split("\n")
    (original,) = DRIVER.read(lines).markings
    change = WRITER.write_marking(retuned(original, kmin_bytes=150_000, kmax_bytes=3_000_000, pmax=0.061), unit_sizes)
    (changed,) = DRIVER.read(lines + change).markings
    assert (
        queues_and_ramp(changed) == queues_and_ramp(DRIVER.read(change).markings[0]) == ((3,), 156_672, 3_004_416, 0.07)
    )
    assert int(changed.vendor_data["limit"]) > 3_004_416
    assert DRIVER.read(lines + change + WRITER.write_marking(original, unit_sizes)) == DRIVER.read(lines)


@QUICK
@given(random_markings(["swp1", "swp9s1"]))
def test_export_reads_back(wanted):
    config = read_detected("tc", "\n".join(WRITER.write_marking(wanted, UnitSizes())))
    (found,) = config.markings
    assert (queues_and_ramp(found)[:3], marks_and_drops(found), config.warnings) == (
        queues_and_ramp(wanted)[:3],
        marks_and_drops(wanted),
        [],
    )
    assert found.pmax.value >= 0.01 and -1e-6 < found.pmax.value - wanted.pmax.value <= 0.01 + 1e-6
    assert int(found.vendor_data["burst"]) * int(found.vendor_data["avpkt"]) >= wanted.kmin.value.amount


def test_withdraw_undoes_export():
    assert not DRIVER.read(
        WRITER.write_marking(new_marking(), UnitSizes()) + WRITER.remove_marking(new_marking())
    ).markings

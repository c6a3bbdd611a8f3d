"""What holds alike for EOS, NX-OS, OS10 and Junos."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from emu.vendors.base.model import ALL_PORTS, ConfigError
from tests.vendors import test_eos, test_junos, test_nxos, test_os10
from tests.vendors.helpers import PASSWORD, UNIT_SIZES, driver_of, new_marking, read, retuned

CONFIGS = {
    "eos": test_eos.CONFIG,
    "nxos": test_nxos.CONFIG,
    "os10": test_os10.CONFIG,
    "junos": test_junos.CONFIG,
}
WITHOUT_QOS = {
    "eos": "hostname a\ninterface Ethernet1\n   mtu 9214\n",
    "nxos": "hostname a\nfeature bgp\ninterface Ethernet1/1\n  mtu 9216\n",
    "os10": "hostname a\ninterface ethernet1/1/1\n mtu 9216\n",
    "junos": "set system host-name a\nset interfaces et-0/0/0 mtu 9216\n",
}
STEP_BYTES = {"eos": 0, "nxos": 0, "os10": 1024, "junos": UNIT_SIZES.queue_bytes // 100}
every_system = pytest.mark.parametrize("system", CONFIGS)
quick = settings(max_examples=10, derandomize=True, deadline=None, database=None)


def writer_of(system):
    return driver_of(system).writer


def is_recognised(system, lines):
    return all(driver_of(system).detect(lines) > driver_of(other).detect(lines) for other in CONFIGS if other != system)


@every_system
def test_each_file_is_recognised_and_one_without_qos_gives_nothing(system):
    assert is_recognised(system, CONFIGS[system].split("\n"))
    assert is_recognised(system, WITHOUT_QOS[system].split("\n"))
    config = read(system, WITHOUT_QOS[system])
    assert not config.has_qos


@every_system
def test_other_formats_are_no_evidence(system):
    others = ['{"PORT": {', '"interfaces": {', "- set:", "    system:", "      hostname: a", "nv set qos roce"]
    assert driver_of(system).detect([*others, "set -e", "tc qdisc add dev eth0 root red min 1 max 2 ecn"]) == 0


@every_system
@quick
@given(st.integers(1, 2_000_000), st.integers(0, 1_900_000), st.floats(0.0001, 1), st.booleans())
def test_an_export_reads_back_within_its_rounding(system, kmin, gap, pmax, imported):
    base = read(system, CONFIGS[system]).markings[0] if imported else new_marking()
    lines = writer_of(system).write_marking(retuned(base, kmin, kmin + gap, pmax), UNIT_SIZES)
    assert is_recognised(system, lines)
    (marking,) = read(system, lines).markings
    assert abs(UNIT_SIZES.in_bytes(marking.kmin.value) - kmin) <= STEP_BYTES[system]
    assert abs(UNIT_SIZES.in_bytes(marking.kmax.value) - kmin - gap) <= 2 * STEP_BYTES[system]
    assert marking.pmax.value == pytest.approx(max(pmax, 0.01), abs=0.00501)
    assert (marking.queues, marking.marks.value, marking.drops.value) == (base.queues, True, False)


@every_system
def test_a_rollback_restores_the_file(system):
    before = read(system, CONFIGS[system])
    change = writer_of(system).write_marking(retuned(before.markings[0]), UNIT_SIZES)
    (changed,) = read(system, CONFIGS[system], change).markings
    assert (changed.pmax.value, changed.ports) == (0.2, before.markings[0].ports)
    after = read(system, CONFIGS[system], change, writer_of(system).write_marking(before.markings[0], UNIT_SIZES))
    assert (after.markings, after.ports) == (before.markings, before.ports)


@every_system
@pytest.mark.parametrize("ports", [(), (ALL_PORTS,), ("swp1",)])
def test_a_new_marking_is_attached_and_can_be_withdrawn(system, ports):
    added = new_marking(ports=ports)
    lines = writer_of(system).write_marking(added, UNIT_SIZES)
    config = read(system, lines)
    assert config.markings[0].ports and not config.warnings
    assert ports == (ALL_PORTS,) or any("placeholder" in line for line in lines)
    assert not read(system, lines, writer_of(system).remove_marking(added)).markings


@every_system
def test_indentation_does_not_matter(system):
    lines = CONFIGS[system].split("\n")
    shuffled = [" " * (number * 7 % 5) + line.strip() for number, line in enumerate(lines)]
    assert driver_of(system).read(shuffled) == driver_of(system).read(lines)


@every_system
def test_no_cut_crashes_a_reader_or_leaks_a_password(system):
    text = CONFIGS[system]
    for length in [*range(0, len(text), 37), len(text)]:
        driver_of(system).detect(text[:length].split("\n"))
        try:
            outcome = repr(read(system, text[:length]))
        except ConfigError as error:
            outcome = str(error)
            assert error.line
        assert PASSWORD[:5] not in outcome

import random
from dataclasses import asdict

import pytest

from emu.studies.schema.study import Thresholds
from emu.studies.thresholds.rounding import round_for_switch
from emu.vendors.base.model import ConfigValue, Marking
from emu.vendors.base.units import Threshold, UnitSizes
from emu.vendors.registry import SWITCH_VENDORS

SCALES = UnitSizes(queue_bytes=3_333_333, cell_bytes=192)


def imported(file_format, switches=("leaf1",), tier=None):
    return {"format": file_format, "tier": tier, "switches": list(switches), "roce": {"scales": asdict(SCALES)}}


def thresholds(kmin_bytes, kmax_bytes, pmax):
    return Thresholds(kmin_bytes=kmin_bytes, kmax_bytes=kmax_bytes, pmax=pmax)


@pytest.mark.parametrize(
    ("file_format", "held"),
    [
        ("sonic", (150_000, 1_500_000, 0.07)),
        ("nvue-set", (147_456, 1_499_136, 0.07)),
        ("os10", (149_504, 1_500_160, 0.07)),
        ("junos", (166_667, 1_500_000, 0.07)),
    ],
)
def test_values_move_to_the_nearest_that_the_system_holds(file_format, held):
    assert round_for_switch(thresholds(150_000, 1_500_000, 0.068), [imported(file_format)], "leaf1") == thresholds(
        *held
    )


def test_each_switch_goes_by_its_own_file():
    wanted = thresholds(150_000, 1_500_000, 0.068)
    imports = [imported("os10", tier="leaf"), imported("eos", ("leaf1", "spine1")), {"format": "connectx"}]
    assert [round_for_switch(wanted, imports, name).kmin_bytes for name in ("leaf1", "spine1")] == [149_504, 150_000]
    assert round_for_switch(wanted, imports, "core1") == wanted


@pytest.mark.parametrize("system", [name for name, vendor in SWITCH_VENDORS.items() if vendor.has_writer])
def test_held_values_survive_an_export_and_an_import(system):
    rng, vendor = random.Random(1), SWITCH_VENDORS[system]
    for _ in range(40):
        low, high = sorted(round(10 ** rng.uniform(-1, 6.7)) for _ in range(2))
        held = round_for_switch(
            thresholds(low, high, rng.choice([1, rng.random()])), [imported(vendor.command_format)], "leaf1"
        )
        sizes = (ConfigValue(Threshold(size, "bytes")) for size in (held.kmin_bytes, held.kmax_bytes))
        wanted = Marking(None, (3,), *sizes, ConfigValue(held.pmax), ConfigValue(True), ConfigValue(False))
        read = vendor.driver.read(vendor.driver.writer.write_marking(wanted, SCALES)).markings[-1]
        assert thresholds(SCALES.in_bytes(read.kmin.value), SCALES.in_bytes(read.kmax.value), read.pmax.value) == held

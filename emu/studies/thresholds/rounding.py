"""The thresholds that a switch's operating system can hold, so that what is tuned is what can be configured."""

from typing import Any

from emu.studies.schema.study import Thresholds
from emu.vendors.base.units import SPECTRUM_STEP_CELLS, UnitSizes
from emu.vendors.loading import system_of
from emu.vendors.tc.writer import MOST_PROBABILITY


def imported_file_of(switch: str, imports: list[dict[str, Any]]) -> dict[str, Any] | None:
    """The imported file that is in force on a switch. A tier's file lies above the whole fabric's."""
    covering = [each for each in imports if "roce" in each and switch in each["switches"]]
    return max(reversed(covering), key=lambda each: each["tier"] is not None, default=None)


def round_for_switch(thresholds: Thresholds, imports: list[dict[str, Any]], switch: str) -> Thresholds:
    """The nearest values that the system of this switch's file can hold. With no file, any values will do."""
    file = imported_file_of(switch, imports)
    if file is None:
        return thresholds
    return round_for_system(thresholds, system_of(file["format"]), UnitSizes(**file["roce"]["scales"]))


def round_for_system(thresholds: Thresholds, system: str, unit_sizes: UnitSizes) -> Thresholds:
    step_bytes = _step_bytes(system, unit_sizes)
    low, high = (max(round(size / step_bytes), 1) for size in (thresholds.kmin_bytes, thresholds.kmax_bytes))
    if system == "junos" and unit_sizes.queue_bytes:
        low = min(low, 99) if thresholds.kmin_bytes else 0
        high = min(max(high, low + 1), 100)
    elif system == "os10":
        high = max(high, low + 1)
    pmax = min(max(round(thresholds.pmax * 100), 1) / 100, MOST_PROBABILITY if system == "tc" else 1)
    return Thresholds(kmin_bytes=round(low * step_bytes), kmax_bytes=round(high * step_bytes), pmax=pmax)


def _step_bytes(system: str, unit_sizes: UnitSizes) -> float:
    if system == "junos" and unit_sizes.queue_bytes:
        return unit_sizes.queue_bytes / 100
    if system in ("cumulus", "tc") and unit_sizes.cell_bytes:
        return SPECTRUM_STEP_CELLS * unit_sizes.cell_bytes
    return unit_sizes.kbyte_bytes if system == "os10" else 1

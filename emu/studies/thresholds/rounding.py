"""The thresholds that a switch's operating system can hold, so that what is tuned is what can be configured."""

from typing import Any

from emu.studies.schema.study import Thresholds
from emu.vendors.base.ramp import Ramp
from emu.vendors.base.units import UnitSizes
from emu.vendors.registry import switch_vendor_of


def imported_file_of(switch: str, imports: list[dict[str, Any]]) -> dict[str, Any] | None:
    """The imported file that is in force on a switch. A tier's file lies above the whole fabric's."""
    covering = [each for each in imports if "roce" in each and switch in each["switches"]]
    return max(reversed(covering), key=lambda each: each["tier"] is not None, default=None)


def round_for_switch(thresholds: Thresholds, imports: list[dict[str, Any]], switch: str) -> Thresholds:
    """The nearest values that the system of this switch's file can hold. With no file, any values will do."""
    file = imported_file_of(switch, imports)
    if file is None:
        return thresholds
    ramp = Ramp(thresholds.kmin_bytes, thresholds.kmax_bytes, thresholds.pmax)
    rounded = switch_vendor_of(file["format"]).driver.round_ramp(ramp, UnitSizes(**file["roce"]["scales"]))
    return Thresholds(**rounded._asdict())

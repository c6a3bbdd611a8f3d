"""Rounds thresholds to values that a switch's operating system accepts, so that what is tuned can be configured."""

from typing import Any

from emu.studies.schema.study import Thresholds
from emu.vendors.base.ramp import Ramp
from emu.vendors.base.units import UnitSizes
from emu.vendors.registry import switch_vendor_of


def imported_file_of(switch: str, imports: list[dict[str, Any]]) -> dict[str, Any] | None:
    """The imported file that applies to a switch. A tier's file overrides one for the whole fabric."""
    covering = [document for document in imports if "roce" in document and switch in document["switches"]]
    return max(reversed(covering), key=lambda document: document["tier"] is not None, default=None)


def round_for_switch(thresholds: Thresholds, imports: list[dict[str, Any]], switch: str) -> Thresholds:
    """The nearest values that the switch's operating system accepts. With no imported file, any will do."""
    file = imported_file_of(switch, imports)
    if file is None:
        return thresholds
    ramp = Ramp(thresholds.kmin_bytes, thresholds.kmax_bytes, thresholds.pmax)
    rounded = switch_vendor_of(file["format"]).driver.round_ramp(ramp, UnitSizes(**file["roce"]["scales"]))
    return Thresholds(**rounded._asdict())

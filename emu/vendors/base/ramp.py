"""An ECN ramp in bytes: the marking probability rises from 0 at Kmin to Pmax at Kmax."""

from typing import NamedTuple

from emu.vendors.base.model import ConfigError, ConfigValue, Marking
from emu.vendors.base.units import SPECTRUM_STEP_CELLS, Threshold, UnitSizes


class Ramp(NamedTuple):
    kmin_bytes: int
    kmax_bytes: int
    pmax: float

    def __str__(self) -> str:
        return f"{self.kmin_bytes:,} / {self.kmax_bytes:,} bytes / {self.pmax * 100:g}%"


def ramp_of_marking(marking: Marking | None, unit_sizes: UnitSizes) -> Ramp | None:
    """None if the profile does not mark, or if its thresholds cannot be converted to bytes."""
    if marking is None or not marking.marks.value:
        return None
    kmin_bytes, kmax_bytes = unit_sizes.in_bytes(marking.kmin.value), unit_sizes.in_bytes(marking.kmax.value)
    pmax = 1 if marking.pmax.value is None else marking.pmax.value
    return None if kmin_bytes is None or kmax_bytes is None else Ramp(kmin_bytes, kmax_bytes, pmax)


def round_to_steps(ramp: Ramp, step_bytes: int = 1, min_gap_steps: int = 0) -> Ramp:
    """Rounds each threshold to one or more whole steps, and Pmax to a whole percent of at least 1."""
    kmin_steps, kmax_steps = (max(round(size_bytes / step_bytes), 1) for size_bytes in ramp[:2])
    if min_gap_steps:
        kmax_steps = max(kmax_steps, kmin_steps + min_gap_steps)
    return Ramp(kmin_steps * step_bytes, kmax_steps * step_bytes, min(max(round(ramp.pmax * 100), 1) / 100, 1))


def round_for_spectrum(ramp: Ramp, unit_sizes: UnitSizes) -> Ramp:
    """NVIDIA's Spectrum chips hold thresholds in steps of 64 cells."""
    return round_to_steps(ramp, SPECTRUM_STEP_CELLS * unit_sizes.cell_bytes if unit_sizes.cell_bytes else 1)


def whole_percent(pmax: ConfigValue[float | None]) -> int:
    """Pmax as a whole percentage. It is 0, which turns marking off, only if the imported file had 0."""
    if pmax.value is None:
        return 100
    return 0 if pmax.value == 0 and pmax.line else min(max(round(pmax.value * 100), 1), 100)


def check_threshold_order(kmin: ConfigValue[Threshold], kmax: ConfigValue[Threshold]) -> None:
    if kmin.value.amount > kmax.value.amount:
        low, high = (
            f"{end.value.amount:.0f} {end.value.unit}{'' if end.line else ' by default'}" for end in (kmin, kmax)
        )
        raise ConfigError(f"Kmin ({low}) is above Kmax ({high})", max(kmin.line or 0, kmax.line or 0))

"""Reads and writes the thresholds of a `random-detect` statement."""

from collections.abc import Collection
from dataclasses import replace

from emu.vendors.base.model import ConfigError, ConfigValue, Marking
from emu.vendors.base.units import Threshold, UnitSizes, option_for_unit
from emu.vendors.ios_like.statements import Statement


def read_ramp(
    statement: Statement, units: Collection[str], probability_keyword: str, flags: Collection[str]
) -> tuple[ConfigValue[Threshold], ConfigValue[Threshold], ConfigValue[float | None]]:
    """Kmin, Kmax and Pmax of a `random-detect` statement. With no `units`, the thresholds are in kbytes."""
    kmin, kmax = (read_size(statement, f"{end}imum-threshold", units) for end in ("min", "max"))
    percent = statement.optional_number(probability_keyword, 100)
    tail = statement.after("maximum-threshold")[2 if units else 1 :]
    for before, word in zip(("", *tail), tail, strict=False):
        if before not in (probability_keyword, "weight"):
            statement.choice(word, (probability_keyword, "weight", *flags), "a keyword after the thresholds")
    if percent is None and not units:
        raise statement.missing_error(probability_keyword)
    low, high = (
        threshold.amount if kmin.unit == kmax.unit else UnitSizes().in_bytes(threshold) for threshold in (kmin, kmax)
    )
    if low is not None and high is not None and low > high:
        raise statement.error("minimum-threshold is above maximum-threshold")
    pmax: ConfigValue[float | None] = statement.at_line(percent.value / 100 if percent else None)
    return statement.at_line(kmin), statement.at_line(kmax), pmax


def read_size(statement: Statement, keyword: str, units: Collection[str]) -> Threshold:
    amount = statement.number(keyword)
    if not units:
        return Threshold(amount, "kbytes")
    rest = statement.after(keyword)
    if len(rest) < 2:
        raise statement.missing_error(f"the unit of {keyword}")
    return Threshold(amount, statement.choice(rest[1], units, f"the unit of {keyword}"))


def write_ramp(marking: Marking, units: Collection[str], unit_sizes: UnitSizes) -> str:
    """Both thresholds, in their own unit if the system has it, or else in bytes."""
    sizes = []
    for threshold in (marking.kmin.value, marking.kmax.value):
        if threshold.unit == "bytes" or threshold.unit not in units:
            threshold = Threshold(max(size_bytes(threshold, unit_sizes), 1), "bytes")
        sizes.append(f"{round(threshold.amount)} {threshold.unit}")
    return "minimum-threshold {} maximum-threshold {}".format(*sizes)


def size_bytes(threshold: Threshold, unit_sizes: UnitSizes) -> int:
    size = unit_sizes.in_bytes(threshold)
    if size is None:
        raise ConfigError(
            f"a threshold in {threshold.unit} cannot be converted to bytes: give {option_for_unit(threshold.unit)}"
        )
    return size


def has_same_ramp(one: Marking, other: Marking) -> bool:
    return replace(one, queues=(), vendor_data={}) == replace(other, queues=(), vendor_data={})

"""Reads the points of a Junos drop profile as one ECN ramp."""

import re

from emu.vendors.base.model import ConfigError, ConfigValue, Marking, encode_rows
from emu.vendors.base.units import Threshold
from emu.vendors.base.warnings import Warnings
from emu.vendors.junos.node import JunosNode
from emu.vendors.parsing.values import parse_int

Point = tuple[ConfigValue[int], ConfigValue[int]]  # a fill level and a probability, both in percent
_QUEUE_NOTE = re.compile(r"\s*# Fill levels are percentages of a queue buffer of ([1-9][0-9]{0,14}) bytes")


def noted_queue_bytes(lines: list[str]) -> ConfigValue[int] | None:
    """The queue's buffer size, from the comment that `emu export` writes."""
    notes = ((number, _QUEUE_NOTE.match(line)) for number, line in enumerate(lines, 1))
    return next((ConfigValue(int(note[1]), number) for number, note in notes if note), None)


def read_profile(
    name: str, profile: JunosNode, marks: ConfigValue[bool], drops: ConfigValue[bool], warnings: Warnings
) -> Marking | None:
    interpolated = bool(profile.at("interpolate"))
    points = _interpolated_points(profile.at("interpolate")) if interpolated else _segmented_points(profile)
    if not points:
        warnings.add(f"drop-profile {name} has no fill level: the file may be cut short")
        return None
    kmin, (kmax, percent) = ramp_endpoints(points, interpolated)
    if not (interpolated and len(points) == 2 and points[0][1].value == 0):
        warnings.add(
            f"drop-profile {name} (line {profile.line}) is not one straight ramp from 0. emu reads it as a ramp that "
            f"starts at {kmin.value}% full and reaches a probability of {percent.value}% at {kmax.value}% full"
        )
    vendor_data = {
        "style": "interpolate" if interpolated else "segmented",
        "points": encode_rows((level.value, probability.value) for level, probability in points),
        "flag": "on" if marks.value else "off",
        "group": encode_rows([profile.inherited_from] if profile.inherited_from else []),
    }
    low, high = (ConfigValue(Threshold(end.value, "percent"), end.line) for end in (kmin, kmax))
    return Marking(
        name, (), low, high, ConfigValue(percent.value / 100, percent.line), marks, drops, vendor_data=vendor_data
    )


def _interpolated_points(node: JunosNode) -> list[Point]:
    levels, percents = (
        [parse_int(value.value, key, 100, value.line) for value in node.at(key).values]
        for key in ("fill-level", "drop-probability")
    )
    if len(levels) > len(set(levels)) == len(set(percents)) > 1:  # the same lines were given twice
        levels, percents = list(dict.fromkeys(levels)), list(dict.fromkeys(percents))
    if len(levels) != len(percents):
        counts = f"{len(levels)} fill-level values and {len(percents)} drop-probability values"
        raise ConfigError(f"interpolate has {counts}: the file may be cut short", node.line)
    if levels != sorted(levels, key=lambda level: level.value):
        raise ConfigError("a fill-level is above the one after it", levels[0].line)
    return list(zip(levels, percents, strict=True))


def _segmented_points(profile: JunosNode) -> list[Point]:
    points = []
    for level, node in profile.children_at("fill-level").items():
        percent = node.int_at("drop-probability", maximum=100)
        if percent is None:
            raise ConfigError("a fill-level has no drop-probability: the file may be cut short", node.line)
        points.append((parse_int(level, "fill-level", 100, node.line), percent))
    return sorted(points, key=lambda point: point[0].value)


def ramp_endpoints(points: list[Point], interpolated: bool) -> tuple[ConfigValue[int], Point]:
    """The fill level at which the probability leaves 0, and the point at which it peaks."""
    rising = [point for point in points if point[1].value] or points[-1:]
    if len(rising) > 1 and rising[-1] == (ConfigValue(100), ConfigValue(100)):
        rising.pop()  # a full queue drops everything anyway
    before = points[: points.index(rising[0])]
    start = ConfigValue(0, points[0][0].line) if interpolated and len(points) == 1 else rising[0][0]
    return before[-1][0] if before else start, max(rising, key=lambda point: point[1].value)

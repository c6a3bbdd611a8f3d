"""Distributions of flow sizes: points of (bytes, cumulative probability), joined by straight lines."""

import re
from bisect import bisect_left
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from emu.errors import InputError
from emu.scenario import units
from emu.scenario.files.sheets import read_sheet, read_title
from emu.scenario.files.text import line_error, read_named_file

# Round figures of our own, shaped after kinds of traffic and fitted to no measurement.
BUILT_IN = {
    "rpc": [(100, 0.0), (1_000, 0.5), (4_000, 0.8), (16_000, 0.95), (64_000, 1.0)],
    "storage": [(4_000, 0.0), (8_000, 0.4), (64_000, 0.75), (256_000, 0.95), (2_000_000, 1.0)],
    "mixed": [(1_000, 0.0), (10_000, 0.5), (100_000, 0.8), (1_000_000, 0.97), (5_000_000, 1.0)],
}
_ROUNDING = 1e-3


@dataclass(frozen=True)
class SizeDistribution:
    points: list[tuple[int, float]]

    @property
    def mean_bytes(self) -> float:
        steps = sum((low + high) / 2 * (above - below) for (low, below), (high, above) in pairwise(self.points))
        return max(self.points[0][0] * self.points[0][1] + steps, 1)

    def size_at(self, probability: float) -> int:
        index = bisect_left(self.points, probability, key=lambda point: point[1])
        if index == 0:
            return max(self.points[0][0], 1)
        (low, below), (high, above) = self.points[index - 1], self.points[index]
        return max(round(low + (high - low) * (probability - below) / (above - below)), 1)


def load_distribution(folder: Path, name: str) -> SizeDistribution:
    if name.lower() in BUILT_IN:
        return SizeDistribution(BUILT_IN[name.lower()])
    try:
        path, lines = read_named_file(folder, name)
    except ValueError as error:
        raise ValueError(f"{error}, and the built-in sizes are {', '.join(BUILT_IN)}") from None
    sheet = read_sheet(lines)
    points: list[tuple[int, float]] = []
    unit, has_percent_signs = "", False
    for number, row in sheet.rows:
        cells = [cell for cell in row if cell]
        if not points and not re.fullmatch(r"[\d.,' e+]*\d\s*\w{0,5}", "".join(cells[:1]), re.I):
            words, unit = read_title("".join(cells[:1]))  # a title, or a header that may give the sizes' unit
            unit = unit if len(words) <= 2 else ""
            continue
        try:
            # Some published files have a column of ones between the two.
            if len(cells) != 2 and cells[1:-1] != ["1"]:
                raise ValueError("expected two columns: a size and a cumulative probability")
            size = sheet.number(cells[0], whole=unit.lower() in ("", "b", "bytes"))
            size_bytes = units.parse_size(size + unit if size[-1].isdigit() and unit else _rounded(size))
            has_percent_signs |= "%" in cells[-1]
            point = (size_bytes, units.parse_ratio(sheet.number(cells[-1])))
            if points and (point[0] < points[-1][0] or point[1] < points[-1][1]):
                raise ValueError("sizes and cumulative probabilities must both rise from row to row")
        except ValueError as error:
            raise line_error(path, number, error) from None
        points.append(point)
    if not points:
        raise InputError(f"{path}: it has no rows of a size and a cumulative probability")
    total = points[-1][1]
    if abs(total - 1) > _ROUNDING and (has_percent_signs or abs(total / 100 - 1) > _ROUNDING):
        message = f"the second column ends at {total:g}, not at 1 or 100%: is it cut short, or are the columns swapped?"
        raise line_error(path, sheet.rows[-1][0], message)
    return SizeDistribution([(size_bytes, cumulative / total) for size_bytes, cumulative in points])


def _rounded(size: str) -> str:
    """Published distributions hold sizes such as 1460.5."""
    return str(round(float(size))) if re.fullmatch(r"\d{1,15}\.\d+", size) else size

"""Distributions of flow sizes: points of (bytes, cumulative probability), joined by straight lines."""

import re
from bisect import bisect_left
from dataclasses import dataclass
from itertools import islice, pairwise
from pathlib import Path

from emu.errors import InputError
from emu.scenario import units
from emu.scenario.files.csv_table import MOST_TITLE_ROWS, Sheet
from emu.scenario.files.data_file import DataFile, LayoutError, Row
from emu.scenario.files.headings import PACKETS, bytes_per, read_title, stated_size_unit
from emu.scenario.limits import MAX_CDF_POINTS

# Round figures of our own, shaped after kinds of traffic and fitted to no measurement.
BUILT_IN_DISTRIBUTIONS = {
    "rpc": [(100, 0.0), (1_000, 0.5), (4_000, 0.8), (16_000, 0.95), (64_000, 1.0)],
    "storage": [(4_000, 0.0), (8_000, 0.4), (64_000, 0.75), (256_000, 0.95), (2_000_000, 1.0)],
    "mixed": [(1_000, 0.0), (10_000, 0.5), (100_000, 0.8), (1_000_000, 0.97), (5_000_000, 1.0)],
}
_ROUNDING = 1e-3
_STARTS_A_ROW = re.compile(r"-?[\d.,' ]*\d(e[+-]?\d+)?\s*(%|\w{0,6})", re.I)
_FRACTION = re.compile(r"0([.,]\d+)?|[\d.,]+ ?%")
_SIZE_WORDS = {"size", "sizes", "length", "flowsize"}
_SHARE_WORDS = {"cdf", "ecdf", "cumulative", "cum", "probability", "prob", "p", "percent", "percentile", "fraction"}
_PACKET_SIZE = re.compile(r"packet[ _]?(size|length)", re.I)
_SCALING = re.compile(r"log|ln|thousands?|millions?|\d+")
_PFABRIC_PACKET_BYTES = 1460
_SMALLEST_FRAME_BYTES = 64
_MOST_PACKETS = 1_000_000  # pFabric's largest flow has 666,667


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


@dataclass(frozen=True)
class _Header:
    size_unit: str
    in_percent: bool
    positions: tuple[int, int] | None  # of the size and the probability, if their titles tell them apart
    unit_position: int | None  # of a column that gives each size's unit


def load_distribution(folder: Path, name: str, notes: list[str]) -> SizeDistribution:
    if name.lower() in BUILT_IN_DISTRIBUTIONS:
        return SizeDistribution(BUILT_IN_DISTRIBUTIONS[name.lower()])
    try:
        file = DataFile.read(folder, name)
    except ValueError as error:
        raise ValueError(f"{error}, and the built-in sizes are {', '.join(BUILT_IN_DISTRIBUTIONS)}") from None
    sheet = Sheet(file)
    rows = list(islice(sheet.rows(), MOST_TITLE_ROWS))
    first = next((row for row in rows if _STARTS_A_ROW.fullmatch(_filled(row)[0])), None)
    if first is None:
        raise InputError(f"{file.path}: it has no rows of a size and a cumulative probability")
    if sheet.has_more_rows(MAX_CDF_POINTS, first[0] - 1):
        raise InputError(f"{file.path}: it has more rows than the limit of {MAX_CDF_POINTS:,}")
    top = sheet.top(first[0])
    before = rows[: rows.index(first)]
    if before and len(before[-1][1]) == len(first[1]) > 1 and _FRACTION.fullmatch(before[-1][1][-1]):
        raise file.error(before[-1][0], "this row has a probability, but its size is no number")
    with file.blaming(top[-1][0] if top else first[0]):
        header = _read_header(top, len(first[1]), sheet.remarks_on_units(first[0]))
        is_ns2 = header.positions is None and _filled(first)[1:-1] == ["1"]
        counts_packets = is_ns2 and header.size_unit == PACKETS
        sizes = _read_points(file, sheet, first[0], header, 1 if counts_packets else bytes_per(header.size_unit))
        if not counts_packets and not (is_ns2 and not header.size_unit and _counts_packets(sizes)):
            return sizes
    notes.append(f"{file.path.name} is laid out as pFabric's files are, so its sizes count packets of 1,460 bytes.")
    return SizeDistribution([(packets * _PFABRIC_PACKET_BYTES, cumulative) for packets, cumulative in sizes.points])


def _filled(row: Row) -> list[str]:
    return [cell for cell in row[1] if cell] or [""]


def _read_header(top: list[Row], width: int, remarks: list[str]) -> _Header:
    """The row that titles the columns is asked for the unit first, and then all other text."""
    size_unit, in_percent, positions, unit_position = "", False, None, None
    for cells in ([_PACKET_SIZE.sub("size", cell) for cell in cells] for _, cells in top if len(cells) == width):
        titles = list(map(read_title, cells))
        shares = [n for n, title in enumerate(titles) if title.words & _SHARE_WORDS or "%" in cells[n]]
        sizes = [n for n, title in enumerate(titles) if title.words & _SIZE_WORDS or title.size_unit]
        sizes = [n for n in sizes if n not in shares and titles[n].words != {"size", "unit"}]
        shares = [n for n in shares if not titles[n].size_unit] or shares
        if len(sizes) == len(shares) == 1:
            others = (n for n in range(width) if n not in sizes + shares)
            unit_position = next((n for n in others if titles[n].words & {"unit", "units"}), None)
            if any(map(_SCALING.fullmatch, titles[sizes[0]].words)):
                raise LayoutError("the title of the sizes scales them: give plain sizes, in a unit such as KB")
            if titles[shares[0]].size_unit and not titles[shares[0]].words & _SIZE_WORDS:
                raise LayoutError("the probabilities are shares of the bytes: give the shares of the flows")
            positions, in_percent = (sizes[0], shares[0]), "%" in cells[shares[0]]
            size_unit = stated_size_unit([cells[sizes[0]]])
    text = [*(" ".join(cells) for _, cells in top), *remarks]
    return _Header(size_unit or stated_size_unit(text), in_percent, positions, unit_position)


def _read_points(file: DataFile, sheet: Sheet, first_line: int, header: _Header, unit_bytes: float) -> SizeDistribution:
    points: list[tuple[int, float]] = []
    has_percent_signs, number, width = False, first_line, 0
    for number, cells in sheet.rows(first_line - 1):
        with file.blaming(number):
            width = width or len(cells)
            size, share = _two_cells((number, cells), header, width)
            has_percent_signs |= "%" in share
            # Published distributions hold sizes such as 1460.5.
            if unit_bytes == 1 and re.fullmatch(r"\d{1,15}\.\d+", plain := sheet.number(size, whole=True)):
                size = str(round(float(plain)))
            point = (sheet.size_bytes(size, unit_bytes), units.parse_ratio(sheet.number(share)))
            if points and (point[0] < points[-1][0] or point[1] < points[-1][1]):
                raise LayoutError("sizes and cumulative probabilities must both rise from row to row")
        points.append(point)
    largest_bytes, total = points[-1]
    ends = (1,) if has_percent_signs else (100,) if header.in_percent else (1, 100)
    if all(abs(total / end - 1) > _ROUNDING for end in ends) or largest_bytes <= 1:
        cause = "the probabilities must end at 1 or 100%: is it cut short, or are the columns swapped?"
        raise file.error(number, cause)
    return SizeDistribution([(size_bytes, cumulative / total) for size_bytes, cumulative in points])


def _two_cells(row: Row, header: _Header, width: int) -> tuple[str, str]:
    if header.positions and max(header.positions) < len(row[1]) and not any(row[1][width:]):
        unit = "" if header.unit_position is None else "".join(row[1][header.unit_position :][:1])
        return row[1][header.positions[0]] + unit, row[1][header.positions[1]]
    cells = _filled(row)
    if header.positions or (len(cells) != 2 and cells[1:-1] != ["1"]):  # ns-2 has a column of ones between the two
        raise LayoutError("expected two columns: a size and a cumulative probability")
    return cells[0], cells[-1]


def _counts_packets(sizes: SizeDistribution) -> bool:
    """In ns-2's layout, pFabric and PIAS count packets and later simulators bytes. Only the sizes can tell which."""
    if sizes.points[-1][0] >= _MOST_PACKETS:
        return False
    if sizes.size_at(0.5) < _SMALLEST_FRAME_BYTES:
        return True
    raise LayoutError(
        "with a column of ones, sizes may count bytes or packets: "
        "add a first line `# sizes in bytes` or `# sizes in packets of 1460 bytes`"
    )

"""Reads the topology file of the ns-3 RDMA simulators. Node N becomes hN, or sN if it is listed as a switch."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from emu.scenario import units
from emu.scenario.files.data_file import DataFile, FormatError
from emu.scenario.limits import MAX_LINKS, MAX_NODES

_Link = TypeVar("_Link")


def load_links(folder: Path, name: str, notes: list[str], make_link: Callable[[object], _Link]) -> list[_Link]:
    """`make_link` validates one link, given as an entry of `fabric.links` would be."""
    file = DataFile.read(folder, name)
    rows = file.split_lines()
    line_number, cells = next(rows, (1, []))
    links = []
    try:
        if len(cells) != 3:
            raise FormatError("expected the counts of nodes, switches and links")
        node_count, switch_count, link_count = map(units.parse_count, cells)
        if switch_count > MAX_NODES or link_count > MAX_LINKS:
            raise FormatError(f"this passes the limit of {MAX_NODES:,} nodes or {MAX_LINKS:,} links")
        switches: list[int] = []
        while len(switches) < switch_count and (row := next(rows, None)):
            line_number, cells = row
            switches += map(units.parse_count, cells)
        if len(switches) != switch_count:
            raise FormatError("expected the number of each switch that the first line counts")
        switch_names = {switch: f"s{switch}" for switch in switches}
        for line_number, cells in file.take_declared_rows(rows, link_count, "links", notes):  # noqa: B007 (for the error)
            if len(cells) < 5:
                raise FormatError("expected: node, node, rate, delay, loss rate")
            ends = [units.parse_count(cell) for cell in cells[:2]]
            if max(ends) >= node_count:
                raise ValueError(f"there is no node {max(ends)}: the file declares {node_count}, numbered from 0")
            names = [switch_names.get(end, f"h{end}") for end in ends]
            links.append(make_link([*names, {"rate": cells[2], "delay": cells[3], "loss": cells[4]}]))
    except ValidationError as error:
        raise file.error(line_number, error.errors()[0]["ctx"]["error"]) from None
    except ValueError as error:
        raise file.error(line_number, error) from None
    return links

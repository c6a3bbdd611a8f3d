"""The topology file of the ns-3 RDMA model. Node N becomes hN, or sN if it is listed as a switch."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from emu.scenario import units
from emu.scenario.files.data_file import DataFile, LayoutError
from emu.scenario.limits import MAX_LINKS, MAX_NODES

_Link = TypeVar("_Link")


def load_links(folder: Path, name: str, notes: list[str], make_link: Callable[[object], _Link]) -> list[_Link]:
    """`make_link` validates one link, given as an entry of `fabric.links` would be."""
    file = DataFile.read(folder, name)
    rows = file.words()
    number, cells = next(rows, (1, []))
    links = []
    try:
        if len(cells) != 3:
            raise LayoutError("expected the counts of nodes, switches and links")
        nodes, switch_count, link_count = map(units.parse_count, cells)
        if switch_count > MAX_NODES or link_count > MAX_LINKS:
            raise LayoutError(f"this passes the limit of {MAX_NODES:,} nodes or {MAX_LINKS:,} links")
        switches: list[int] = []
        while len(switches) < switch_count and (row := next(rows, None)):
            number, cells = row
            switches += map(units.parse_count, cells)
        if len(switches) != switch_count:
            raise LayoutError("expected the number of each switch that the first line counts")
        switch_names = {switch: f"s{switch}" for switch in switches}
        for number, cells in file.declared_rows(rows, link_count, "links", notes):  # noqa: B007 (for the error)
            if len(cells) < 5:
                raise LayoutError("expected: node, node, rate, delay, loss rate")
            ends = [units.parse_count(cell) for cell in cells[:2]]
            if max(ends) >= nodes:
                raise ValueError(f"there is no node {max(ends)}: the file declares {nodes}, numbered from 0")
            names = [switch_names.get(end, f"h{end}") for end in ends]
            links.append(make_link([*names, {"rate": cells[2], "delay": cells[3], "loss": cells[4]}]))
    except ValidationError as error:
        raise file.error(number, error.errors()[0]["ctx"]["error"]) from None
    except ValueError as error:
        raise file.error(number, error) from None
    return links

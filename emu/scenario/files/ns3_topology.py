"""The topology file of the ns-3 RDMA model. Node N becomes hN, or sN if it is listed as a switch."""

from pathlib import Path

from pydantic import ValidationError

from emu.scenario import units
from emu.scenario.files.text import line_error, read_named_file
from emu.scenario.files.traces import declared_rows, numbered_words
from emu.scenario.schema import ListedLink


def load_links(folder: Path, name: str, notes: list[str]) -> list[ListedLink]:
    path, text = read_named_file(folder, name)
    lines = numbered_words(text)
    number, cells = lines.pop(0) if lines else (1, [])
    links = []
    try:
        if len(cells) != 3:
            raise ValueError("expected the counts of nodes, switches and links")
        nodes, switch_count, link_count = map(units.parse_count, cells)
        switches: list[int] = []
        while lines and len(switches) < switch_count:
            number, cells = lines.pop(0)
            switches += map(units.parse_count, cells)
        if len(switches) != switch_count:
            raise ValueError(f"expected the numbers of {switch_count} switches")
        for number, cells in declared_rows(path, lines, link_count, "links", notes):  # noqa: B007 (for the error)
            if len(cells) < 5:
                raise ValueError("expected: node, node, rate, delay, loss rate")
            ends = [units.parse_count(cell) for cell in cells[:2]]
            if max(ends) >= nodes:
                raise ValueError(f"there is no node {max(ends)}: the file declares {nodes}, numbered from 0")
            names = [f"s{end}" if end in switches else f"h{end}" for end in ends]
            links.append(ListedLink.model_validate([*names, {"rate": cells[2], "delay": cells[3], "loss": cells[4]}]))
    except ValidationError as error:
        raise line_error(path, number, error.errors()[0]["ctx"]["error"]) from None
    except ValueError as error:
        raise line_error(path, number, error) from None
    return links

"""The tables about an imported configuration file: the settings that were read, and how its ports were matched."""

from collections import defaultdict
from typing import Any

from emu.report.tables import ABSENT, Table
from emu.scenario.units import format_rate
from emu.vendors.base.model import ALL_PORTS

_MATCH_DESCRIPTIONS = {
    "likeness": "no port of its own, so it takes this similar port's settings",
    "default": "the switch-wide settings",
    "all": "the file names no ports",
}


def import_table(document: dict[str, Any]) -> Table:
    rows = [[row["setting"], row["value"], _origin(row)] for row in document["values"]]
    return Table(["Setting", "Value", "From"], rows)


def _origin(row: dict[str, Any]) -> str:
    places = [f"line {row['line']}"] * bool(row["line"]) + [f"assumed: {row['default']}"] * bool(row["default"])
    return "; ".join(places) or ABSENT


def mapping_table(document: dict[str, Any]) -> Table:
    """A row for each port of the file that is used, with the scenario's ports that have its settings."""
    scenario_ports: dict[tuple[str, str], list[str]] = defaultdict(list)
    for row in document["mapping"]:
        scenario_ports[row["settings_of"], row["matched_by"]].append(row["port"])
    rows = []
    for (name, matched_by), ports in scenario_ports.items():
        interface = document["roce"]["interfaces"][name]
        speed = format_rate(interface["rate_bps"]) if interface["rate_bps"] else ABSENT
        title = "Not named" if matched_by == "default" else "All" if name == ALL_PORTS else name
        rows.append(
            [title, interface["role"], speed, _MATCH_DESCRIPTIONS.get(matched_by, matched_by), ", ".join(ports)]
        )
    return Table(["In the file", "Role", "Speed", "Matched by", "In the scenario"], rows)

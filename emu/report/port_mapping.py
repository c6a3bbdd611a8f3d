"""The table of which port of an imported file each port of the scenario is."""

from collections import defaultdict
from typing import Any

from emu.report.tables import ABSENT, Table
from emu.scenario.units import format_rate
from emu.vendors.base.model import ALL_PORTS

_MATCHED_BY = {
    "likeness": "none of its own: it has this port's settings",
    "default": "the switch-wide settings",
    "all": "the file names no ports",
}


def mapping_table(document: dict[str, Any]) -> Table:
    """A row for each port of the file that is used, with the scenario's ports that have its settings."""
    users: dict[tuple[str, str], list[str]] = defaultdict(list)
    for row in document["mapping"]:
        users[row["settings_of"], row["matched_by"]].append(row["port"])
    rows = []
    for (name, matched_by), ports in users.items():
        facts = document["roce"]["interfaces"][name]
        speed = format_rate(facts["rate_bps"]) if facts["rate_bps"] else ABSENT
        title = "Not named" if matched_by == "default" else "All" if name == ALL_PORTS else name
        rows.append([title, facts["role"], speed, _MATCHED_BY.get(matched_by, matched_by), ", ".join(ports)])
    return Table(["In the file", "Role", "Speed", "Matched by", "In the scenario"], rows)

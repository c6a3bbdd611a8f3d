"""Finds SONiC's tables in JSON, and evens out the forms that keys and references have had."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from emu.vendors.parsing.json_tree import read_documents
from emu.vendors.parsing.tree import ConfigNode
from emu.vendors.parsing.values import parse_int_list

MOST_QUEUE = 127  # multicast queues follow the eight for unicast
HOST = "localhost"  # the namespace of a switch with one ASIC
_NAMESPACE = re.compile(r"localhost|asic\d+")
_INTERNAL_PORT = re.compile(r"global|CPU|Ethernet-(BP|IB|Rec)\d*|PortChannel\d*")
_OLD_REFERENCE = re.compile(r"\[\w+[|:](.*)\]")


@dataclass(frozen=True)
class Slot:
    """A queue or priority group of one port, and the entry that configures it."""

    port: str
    index: int
    entry: ConfigNode


def read_namespaces(files: list[list[str]]) -> list[ConfigNode]:
    """Each ASIC's tables, by its name. A later file overrides an earlier one field by field, as in `config load`."""
    namespaces = ConfigNode("")
    for lines in files:
        for document in read_documents(lines):
            own_name = document["DEVICE_METADATA"]["localhost"]["asic_name"].text or ""  # as in config_db0.json
            own_name = own_name.lower() if _NAMESPACE.fullmatch(own_name.lower()) else HOST
            for member in document:
                nested = _NAMESPACE.fullmatch(member.name)
                for table in member if nested else [member]:
                    _merge(namespaces.ensure_child(member.name if nested else own_name, member.line), table)
    return list(namespaces)


def _merge(tables: ConfigNode, table: ConfigNode) -> None:
    name, _, key = table.name.partition("|")  # a dump of the database has a member for each entry
    fields = table["value"] if table["value"].children else table
    tables.ensure_child(name, table.line)
    for entry_name, entry in ({key: fields} if key else table.children).items():
        tables.ensure_child(name, table.line).ensure_child(entry_name, entry.line).children.update(entry.children)


def ports_in(key: str) -> list[str]:
    """The front-panel ports in a key, which in old files lists several."""
    return [port for part in key.split(",") if (port := part.strip()) and not _INTERNAL_PORT.fullmatch(port)]


def by_port(table: ConfigNode) -> dict[str, ConfigNode]:
    merged = ConfigNode(table.name)
    for entry in table:
        for port in ports_in(entry.name):
            merged.ensure_child(port, entry.line).children.update(entry.children)
    return merged.children


def slots(table: ConfigNode) -> Iterator[Slot]:
    """Reads keys such as Ethernet0|3-4. A chassis puts the line card and ASIC first."""
    for entry in table:
        *path, indexes = entry.name.split("|")
        for index in parse_int_list(
            indexes if path else "", f"a {table.name} key, after its port and |,", MOST_QUEUE, entry.line
        ):
            yield from (Slot(port, index, entry) for port in ports_in(path[-1]))


def referred_name(reference: ConfigNode) -> str:
    """Empty if it refers to nothing."""
    text = reference.text or ""
    if old := _OLD_REFERENCE.fullmatch(text):
        text = old[1]
    return "" if text in ("NULL", "null", "[]") else text

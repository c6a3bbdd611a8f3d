"""Applies Junos configuration groups and interface ranges to the parsed tree."""

import re
from fnmatch import fnmatchcase

from emu.vendors.base.model import ConfigValue
from emu.vendors.junos.node import JunosNode
from emu.vendors.junos.schema import GROUP_KEYWORDS

_SPAN = re.compile(r"(.*/)\[(\d{1,3})-(\d{1,3})\](.*)")
_Source = tuple[tuple[str, ...], JunosNode]  # a node's `inherited_from`, and the group's node for the same path


def apply_groups(top: JunosNode) -> list[ConfigValue[str]]:
    """Copies each group's settings to where it is applied. Returns the groups that are applied but not defined."""
    groups = top.children.pop("groups", JunosNode())
    missing: list[ConfigValue[str]] = []
    _add_range_members(top)
    _inherit(top, (), [], groups, missing)
    return missing


def members_of(interface_range: JunosNode) -> list[str]:
    """The names of an interface range's ports. A name may have wildcards."""
    spans = [member.value for member in interface_range.at("member").values]
    for first, node in interface_range.children_at("member-range").items():
        stem, _, low = first.rpartition("/")
        spans += [f"{stem}/[{low}-{last.value.rpartition('/')[2]}]" for last in node.at("to").values]
    names = []
    for text in spans:
        span = _SPAN.fullmatch(text)
        names += [f"{span[1]}{number}{span[4]}" for number in range(int(span[2]), int(span[3]) + 1)] if span else [text]
    return names


def _add_range_members(top: JunosNode) -> None:
    """A range's members inherit from groups as any interface does, even if the file has no block for them."""
    for node in top.children_at("interfaces", "interface-range").values():
        applied = {key: child for key, child in node.children.items() if key.startswith("apply-groups")}
        for name in members_of(node):
            top.at("interfaces").children.setdefault(name, JunosNode(name, children=dict(applied)))


def _inherit(
    node: JunosNode, path: tuple[str, ...], outer: list[_Source], groups: JunosNode, missing: list[ConfigValue[str]]
) -> None:
    """What is written in place wins, then the innermost group, then the one named first."""
    sources: list[_Source] = []
    for name in node.children.pop("apply-groups", JunosNode()).values:
        if not groups.at(name.value) and "${" not in name.value:
            missing.append(name)
        group_nodes = [((name.value, *path), groups.at(name.value))]
        for key in path:
            group_nodes = _matching(group_nodes, key)
        sources += group_nodes
    excluded = {name.value for name in node.children.pop("apply-groups-except", JunosNode()).values}
    sources += [(inherited_from, source) for inherited_from, source in outer if inherited_from[0] not in excluded]
    for inherited_from, source in sources:
        node.unknown += source.unknown
        for key, child in source.children.items():
            if not key.startswith("<") and key not in GROUP_KEYWORDS:
                node.children.setdefault(
                    key, JunosNode(key, child.line, values=child.values, inherited_from=inherited_from)
                )
    for key, child in node.children.items():
        _inherit(child, (*path, key), _matching(sources, key), groups, missing)


def _matching(sources: list[_Source], key: str) -> list[_Source]:
    return [
        (inherited_from, child)
        for inherited_from, source in sources
        for name, child in source.children.items()
        if name == key or (name.startswith("<") and fnmatchcase(key, name[1:-1]))
    ]

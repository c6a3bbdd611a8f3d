"""Lays one setting over a scenario: an imported file's, a variant's, or one from `--set`.

Maps merge and anything else replaces. A key displaces those that say the same thing in another way.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from emu.scenario.yaml_tree import KeyPath, Precedence, YamlNode

# Per map, groups of keys that exclude each other: setting a key of one removes the others from the layers below.
_RIVALS: list[tuple[KeyPath, list[set[str]]]] = [
    (("switch", "pfc"), [{"alpha"}, {"xoff", "xon"}]),
    (("switch", "pfc"), [{"xon"}, {"resume_gap"}]),
    (("switch",), [{"buffer", "pool_share"}, {"pool"}]),
    (("fabric",), [{"leaves", "spines", "hosts_per_leaf"}, {"fat_tree"}, {"links"}, {"file"}]),
    (("fabric",), [{"delay"}, {"cable"}]),
    (("fabric",), [{"uplink_rate"}, {"oversubscription"}]),
]
_LISTS = [(key,) for key in ("traffic", "faults", "overrides", "published")]  # one map may stand for a list of one


class VariantSettings:
    """A variant's settings, and above them those of `--set`."""

    def __init__(self, variant: dict[str, YamlNode], settings: Sequence[tuple[str, YamlNode]]) -> None:
        self._layers = ((Precedence.VARIANT, list(variant.items())), (Precedence.SET_OPTION, list(settings)))
        self._plain = [
            (k, node, precedence) for precedence, own in self._layers for k, node in own if scope_of(k)[0] is None
        ]
        self.keys = {key for name, node, _ in self._plain for key, _ in YamlNode({name: node}, "").leaves()}

    def apply_to(self, tree: YamlNode, *sections: str) -> YamlNode:
        """With those that hold everywhere: all, or those under the top-level keys given."""
        for key, node, precedence in self._plain:
            if key == "expect" and precedence == Precedence.VARIANT and (earlier := tree.find(("expect",))):
                node = replace(node, value=earlier.as_list() + node.as_list())
            if not sections or key.partition(".")[0] in sections:
                tree = merge_setting(tree, key, node, precedence)
        return tree

    def switch_keys(self) -> list[str]:
        """Every key below `switch` that they set, for all ports or for some."""
        keys = [key for name, node, _ in self._plain for key, _ in YamlNode({name: node}, "").leaves()]
        entries = [entry for name, node, _ in self._plain if name == "overrides" for entry in node.as_list()]
        keys += [key for entry in (*entries, *self.scoped_entries()) for key, _ in entry.leaves()]
        keys = [re.sub(r"^overrides\.\d+\.", "", key) for key in keys]
        return list(dict.fromkeys(key for key in keys if key.startswith("switch.")))

    def scoped_entries(self) -> list[YamlNode]:
        return [entry for precedence, own in self._layers for entry in _scoped_entries(own, precedence)]


def merge_setting(root: YamlNode, dotted_key: str, setting: YamlNode, precedence: Precedence) -> YamlNode:
    setting = _raised(setting, precedence)
    steps = dotted_key.split(".")
    if not all(steps):
        raise setting.error((dotted_key,), "expected a dotted key such as switch.ecn.kmin")
    return _descend(root, steps, setting, ())


def scope_of(key: str) -> tuple[str | None, str]:
    """The two parts of `WHERE/KEY`, or None and a plain key."""
    where, slash, rest = key.rpartition("/")  # a speed may be written 400Gb/s
    is_scoped = slash and not key.startswith("fabric.tenants.")  # a tenant's name may hold a slash
    return (where.strip(), rest.strip()) if is_scoped else (None, key)


def with_overrides(root: YamlNode, entries: Sequence[YamlNode]) -> YamlNode:
    """With these entries after its own, and so above them."""
    if not entries:
        return root
    assert isinstance(root.value, dict)
    earlier = root.value.get("overrides", replace(entries[0], value=None))
    return replace(root, value=root.value | {"overrides": replace(earlier, value=[*earlier.as_list(), *entries])})


def _scoped_entries(settings: Iterable[tuple[str, YamlNode]], precedence: Precedence) -> list[YamlNode]:
    """The entries of `overrides` that stand for those settings whose keys are `WHERE/KEY`."""
    entries: list[dict[str, YamlNode]] = []
    for scoped_key, node in settings:
        where, key = scope_of(scoped_key)
        if where is None:
            continue
        if not where or key == "where":
            raise node.error((scoped_key,), "expected WHERE/KEY, such as leaf@400Gbps/switch.ecn.kmin")
        targets = [target.strip(" '\"") for target in where.strip("[]").split(",")]
        place = YamlNode.from_python(targets if len(targets) > 1 else targets[0], node.source, node.line)
        if not entries or entries[-1]["where"].to_python() != place.to_python() or key in entries[-1]:
            entries.append({"where": place})
        entries[-1][key] = node
    return [_raised(replace(entry["where"], value=entry), precedence) for entry in entries]


def _raised(node: YamlNode, precedence: Precedence) -> YamlNode:
    if isinstance(node.value, dict):
        return replace(
            node, precedence=precedence, value={key: _raised(child, precedence) for key, child in node.value.items()}
        )
    if isinstance(node.value, list):
        return replace(node, precedence=precedence, value=[_raised(child, precedence) for child in node.value])
    return replace(node, precedence=precedence)


def _descend(base: YamlNode | None, steps: list[str], setting: YamlNode, path: KeyPath) -> YamlNode:
    if not steps:
        return _merge(base, setting, path)
    step = steps[0]
    if base is not None and isinstance(base.value, list):
        items = list(base.value)
        if not (step.isascii() and step.isdigit() and len(step) < 10 and int(step) < len(items)):
            raise setting.error((*path, step), f"expected a position in the list, from 0 to {len(items) - 1}")
        items[int(step)] = _descend(items[int(step)], steps[1:], setting, (*path, int(step)))
        return replace(base, value=items)
    if step == "0" and path in _LISTS and base is not None and isinstance(base.value, dict):
        return _descend(base, steps[1:], setting, path)
    children = _kept(base, {step: setting}, path)
    children[step] = _descend(children.get(step), steps[1:], setting, (*path, step))
    return _with_children(base, setting, children)


def _merge(base: YamlNode | None, setting: YamlNode, path: KeyPath) -> YamlNode:
    if not isinstance(setting.value, dict):
        return setting
    children = _kept(base, setting.value, path)
    for key, child in setting.value.items():
        children[key] = _merge(children.get(key), child, (*path, key))
    return _with_children(base, setting, children)


def _with_children(base: YamlNode | None, setting: YamlNode, children: dict[str, YamlNode]) -> YamlNode:
    return replace(base if base is not None and isinstance(base.value, dict) else setting, value=children)


def _kept(base: YamlNode | None, settings: dict[str, YamlNode], path: KeyPath) -> dict[str, YamlNode]:
    """The keys of the lower map that survive these settings."""
    if base is None:
        return {}
    children = base.value
    if path[-1:] == ("cc",) and isinstance(children, str):
        children = {"name": base}
    if not isinstance(children, dict):
        return {}
    if path[-1:] == ("cc",) and "name" in settings:
        old_name = children["name"].value if "name" in children else "dcqcn"
        if settings["name"].value != old_name:
            return {}
    displaced: set[str] = set()
    for groups in (groups for rivals_path, groups in _RIVALS if rivals_path == path):
        if any(group & settings.keys() for group in groups):
            displaced.update(*(group for group in groups if not group & settings.keys()))
    return {key: child for key, child in children.items() if key not in displaced}

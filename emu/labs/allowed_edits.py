"""Takes from a student's scenario the keys that the lab allows, and from the starter all the rest."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from emu.scenario.yaml_tree import YamlNode


def allowed_part(starter: YamlNode, edited: YamlNode, allowed: Sequence[str]) -> tuple[YamlNode, list[str]]:
    """The scenario to judge, and the keys whose edits it leaves out."""
    judged = starter
    for key in allowed:
        # Else a misspelt key would pass for a repair, by way of its default.
        if has_key(starter, key) and not has_key(edited, key):
            raise edited.error((), f"{key} is missing or misspelt: see the scenario in starter/")
        judged = _taken(judged, edited, key.split(".")) or judged
    return judged, [key for key in _differences(judged, edited, "") if key not in ("description", "name")]


def has_key(tree: YamlNode, key: str) -> bool:
    return _at(tree, key.split(".")) is not None


def _at(node: YamlNode | None, steps: list[str]) -> YamlNode | None:
    return _at(_child(node, steps[0]), steps[1:]) if steps else node


def _child(node: YamlNode | None, step: str) -> YamlNode | None:
    return _children(node).get(step)


def _children(node: YamlNode | None) -> dict[str, YamlNode]:
    if node is not None and isinstance(node.value, list):
        return {str(position): child for position, child in enumerate(node.value)}
    return node.value if node is not None and isinstance(node.value, dict) else {}


def _taken(own: YamlNode | None, edited: YamlNode | None, steps: list[str]) -> YamlNode | None:
    """`own`, with what `edited` has at this path, or without it if that has none."""
    if not steps:
        return edited
    if edited is not None and isinstance(edited.value, str):
        return own
    child = _taken(_child(own, steps[0]), _child(edited, steps[0]), steps[1:])
    if own is not None and isinstance(own.value, list):
        items = [child or each if step == steps[0] else each for step, each in _children(own).items()]
        return replace(own, value=items)
    if child is None:
        kept = {step: each for step, each in _children(own).items() if step != steps[0]}
        return replace(own, value=kept) if own is not None and isinstance(own.value, dict) else own
    return replace(own or child, value=_children(own) | {steps[0]: child})


def _differences(one: YamlNode | None, other: YamlNode | None, key: str) -> Iterator[str]:
    if one is not None and other is not None and type(one.value) is type(other.value) and _children(one):
        for step in _children(one) | _children(other):
            yield from _differences(_child(one, step), _child(other, step), f"{key}.{step}".lstrip("."))
    elif (one and one.to_python()) != (other and other.to_python()):
        yield key or "the whole file"

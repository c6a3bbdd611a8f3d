"""Matches the names of nodes, ports and flows against a pattern in which `*` stands for any text."""

from collections.abc import Iterable


def matching(pattern: str, names: Iterable[str]) -> list[str]:
    """The names that fit the pattern. A port's name, such as `leaf1>spine1`, also matches its parallel links."""
    candidates = list(names)
    if pattern in candidates:
        return [pattern]
    if ">" in pattern and ":" not in pattern:
        return [name for name in candidates if matching(pattern + ":*", [name if ":" in name else name + ":"])]
    return [name for name in candidates if _fits(pattern.split("*"), name)] if "*" in pattern else []


def _fits(pieces: list[str], name: str) -> bool:
    """Search for each piece in turn. Unlike a regular expression, this cannot be made slow by a pattern."""
    if not name.startswith(pieces[0]):
        return False
    position = len(pieces[0])
    for piece in pieces[1:-1]:
        position = name.find(piece, position)
        if position < 0:
            return False
        position += len(piece)
    return name[position:].endswith(pieces[-1])

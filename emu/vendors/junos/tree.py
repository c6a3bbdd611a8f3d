"""Parses Junos text, in braces or as `set` lines, into one tree, with groups applied and inactive parts removed.

The tree holds only what the schema names, so the rest of a file, including its secrets, is dropped as it is read.
"""

from collections.abc import Iterator

from emu.vendors.base.model import ConfigError, ConfigValue
from emu.vendors.junos.groups import apply_groups
from emu.vendors.junos.node import JunosNode
from emu.vendors.junos.schema import ANY_NAME, BINDING_KEYWORDS, CLASS_OF_SERVICE, GROUP_KEYWORDS, SCHEMA, Leaf, Schema
from emu.vendors.junos.statements import JunosStatement, split_statements
from emu.vendors.junos.unread import unknown_statement


def parse_junos(lines: list[str]) -> tuple[JunosNode, list[ConfigValue[str]]]:
    """The tree, and the groups that are applied but not defined."""
    top = JunosNode(line=0)
    for statement in split_statements(lines):
        _apply(top, statement)
    _remove_inactive(top)
    return top, apply_groups(top)


def _with_top_level(words: list[ConfigValue[str]]) -> list[ConfigValue[str]]:
    """`show configuration class-of-service` leaves out the level that it was asked for."""
    first = words[0].value
    is_binding = any(word.value in BINDING_KEYWORDS for word in words[2:5:2])
    inside = is_binding if first == "interfaces" else first in CLASS_OF_SERVICE
    return [ConfigValue("class-of-service", words[0].line), *words] if inside else words


def _apply(top: JunosNode, statement: JunosStatement) -> None:
    words = _with_top_level(statement.words)
    if statement.verb == "set":
        _apply_set(top, words, statement)
        return
    parent, node, key = top, top, ""
    for index, word in enumerate(words):
        if word.value in node.children:
            parent, node, key = node, node.children[word.value], word.value
        elif word in node.values:
            if statement.verb != "activate":
                node.values = [value for value in node.values if value != word]
            if node.values:
                return
        else:
            removed = tuple(rest.value for rest in words[index:])
            if statement.verb != "activate":
                node.unknown = [item for item in node.unknown if item[0][: len(removed)] != removed]
            return
    if statement.verb == "delete":
        del parent.children[key]
    else:
        node.is_active = statement.verb == "activate"


def _apply_set(top: JunosNode, words: list[ConfigValue[str]], statement: JunosStatement) -> None:
    levels: list[tuple[JunosNode, Schema]] = [(top, SCHEMA)]
    is_complete = False
    rest = iter(words)
    child = top
    keywords: list[str] = []
    for word in rest:
        reachable = levels[0 if is_complete else -1 :]
        # After a value, one line may go on with a keyword of a level above.
        while is_complete and len(levels) > 1 and word.value not in levels[-1][1]:
            levels.pop()
        node, schema = levels[-1]
        kind = schema.get(word.value) or GROUP_KEYWORDS.get(word.value) or schema.get(ANY_NAME)
        if kind is None:
            allowed = (key for _, known in reachable for key in known)
            if statement.is_last and word is words[-1] and any(key.startswith(word.value) for key in allowed):
                raise _truncation_error(word)
            tail = (word.value, *(later.value for later in rest))
            if not statement.opens_block and (unread := unknown_statement(keywords, tail, word.line or 0)):
                child.unknown.append((tail, unread))
            return
        keywords += [word.value] * (word.value in schema)
        child = node.ensure_child(word.value, word.line)
        is_complete = isinstance(kind, Leaf)
        if not isinstance(kind, Leaf):
            levels.append((child, kind))
        elif kind is not Leaf.FLAG:
            values = _take_values(rest)
            if not values and statement.is_last:
                raise _truncation_error(word)
            if not values and not statement.opens_block:
                keyword = word.value if word.value in schema else "a statement"
                raise ConfigError(f"{keyword} has no value, so the line may be cut short", word.line)
            if word.value == "802.3ad" and not any(value.value.startswith("ae") for value in values):
                return  # LACP's options share this level with the bundle's name
            child.values = [*child.values, *values] if kind is Leaf.LIST else values or child.values
    if (
        statement.is_last
        and not is_complete
        and words[0].value == "class-of-service"
        and words[-1].value != "pfc-watchdog"
    ):
        raise _truncation_error(words[-1])


def _truncation_error(word: ConfigValue[str]) -> ConfigError:
    return ConfigError("the file is cut short: it ends in the middle of a statement", word.line)


def _take_values(rest: Iterator[ConfigValue[str]]) -> list[ConfigValue[str]]:
    first = next(rest, None)
    if first is None or first.value != "[":
        return [first] if first else []
    return list(iter(lambda: next(rest, ConfigValue("]")), ConfigValue("]")))


def _remove_inactive(node: JunosNode) -> None:
    node.children = {key: child for key, child in node.children.items() if child.is_active}
    for child in node.children.values():
        _remove_inactive(child)

"""Turns Junos text into commands with their full path: a statement in braces becomes the `set` line that makes it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from emu.vendors.base.model import ConfigError, ConfigValue

_TOKEN = re.compile(r'\s*(?:#.*|/\*.*?\*/|(/\*.*|"(?:[^"\\]|\\.)*"|".*|<[^\s>]*>|[{};\[\]]|[^\s{};\[\]"]+))')
_VERBS = ("set", "delete", "deactivate", "activate")
_TAGS = ("inactive:", "replace:", "delete:", "protect:", "active:")
_LEVEL = re.compile(r"\[edit ?(.*)\]$|edit (.+)|(top|up)$")
# Outside braces, a line that starts in any other way is a login banner or the output of some command.
_STARTS = re.compile(
    rf"({'|'.join(_VERBS)}) [a-z]|([a-z]+: )?[a-z][\w-]*( \S+)* ?\{{|([a-z]+: )?apply-groups |/\*|\}}$"
)
_MAX_DEPTH = 64


@dataclass(frozen=True)
class Statement:
    verb: str
    words: list[ConfigValue[str]]
    last: bool = False  # a `set` line that ends the file, where nothing else shows whether it is whole
    opens: bool = False  # a brace follows


def statements(lines: list[str]) -> Iterator[Statement]:
    last = max((number for number, line in enumerate(lines, 1) if line.strip()), default=0)
    blocks: list[list[ConfigValue[str]]] = []
    level: list[ConfigValue[str]] = []
    numbered = enumerate(lines, 1)
    for number, line in numbered:
        text = line.strip()
        if not blocks and (move := _LEVEL.match(text)):
            level = _moved(level, move, number)
        elif blocks or _STARTS.match(text):
            tokens = _tokens(text, number, numbered)
            if not blocks and tokens and tokens[0].value in _VERBS:
                words = _placed(level, [_unquoted(token) for token in tokens[1:] if token.value != ";"])
                yield Statement(tokens[0].value, words, last=number == last)
            else:
                yield from _in_braces(tokens, blocks, level)
        elif number == last and len(text) > 2 and ("class-of-service".startswith(text) or text == "set"):
            raise ConfigError("the file is cut short: it ends in the middle of a statement", number)
    if blocks:
        raise ConfigError(f"the file is cut short: it ends with {len(blocks)} brace(s) still open", last)


def _moved(level: list[ConfigValue[str]], move: re.Match[str], number: int) -> list[ConfigValue[str]]:
    words = [ConfigValue(word, number) for word in (move[1] or move[2] or "").split()]
    if move[3] == "up":
        return level[:-1]
    return _placed(level, words) if move[2] else words


def _placed(level: list[ConfigValue[str]], words: list[ConfigValue[str]]) -> list[ConfigValue[str]]:
    """A paste may lack the line that went back to the top, which a word of the top level then shows."""
    in_group = bool(level) and level[0].value == "groups"
    return words if words and words[0].value in ("class-of-service", "groups") and not in_group else level + words


def _tokens(text: str, number: int, following: Iterator[tuple[int, str]]) -> list[ConfigValue[str]]:
    """Takes in further lines while a string, a comment or a list is open."""
    start = number
    tokens: list[ConfigValue[str]] = []
    while True:
        tokens += [ConfigValue(match[1], number) for match in _TOKEN.finditer(text) if match[1]]
        tail = tokens[-1].value if tokens else ""
        carried = ""
        if tail.startswith("/*"):
            carried = tokens.pop().value[:2]
        elif tail.startswith('"') and not re.fullmatch(r'"(?:[^"\\]|\\.)*"', tail):
            carried = tokens.pop().value[:1]
        elif sum((token.value == "[") - (token.value == "]") for token in tokens) <= 0:
            return tokens
        number, line = next(following, (0, ""))
        if not number or (not carried and re.match(r"\s*(set |\})", line)):
            raise ConfigError("the file is cut short: a list, string or comment starts here and never ends", start)
        text = f"{carried} {line}"


def _unquoted(token: ConfigValue[str]) -> ConfigValue[str]:
    return ConfigValue(token.value[1:-1], token.line) if token.value.startswith('"') else token


def _in_braces(
    tokens: list[ConfigValue[str]], blocks: list[list[ConfigValue[str]]], level: list[ConfigValue[str]]
) -> Iterator[Statement]:
    words: list[ConfigValue[str]] = []
    for token in [*tokens, ConfigValue(";")]:
        if token.value not in ("{", "}", ";"):
            words.append(_unquoted(token))
            continue
        tagged = [word for block in blocks for word in block] + words if words else []
        path = _placed(level, [word for word in tagged if word.value not in _TAGS])
        if words and path and all(word.value != "inactive:" for word in tagged):
            if words[0].value in ("replace:", "delete:"):
                yield Statement("delete", path)
            if words[0].value != "delete:":
                yield Statement("set", path, opens=token.value == "{")
        if token.value == "{":
            if len(blocks) == _MAX_DEPTH:
                raise ConfigError(f"braces are nested more than {_MAX_DEPTH} deep", token.line)
            blocks.append(words)
        elif token.value == "}":
            if not blocks:
                raise ConfigError("the file is cut short at its start: this brace closes nothing", token.line)
            blocks.pop()
        words = []

"""Turns Junos text into commands with their full path: a statement in braces becomes the `set` line that makes it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from emu.vendors.base.model import ConfigError, ConfigValue
from emu.vendors.parsing.truncation import last_line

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
class JunosStatement:
    verb: str
    words: list[ConfigValue[str]]
    is_last: bool = False  # a `set` line at the end of the file, which may have been cut short
    opens_block: bool = False  # a brace follows


def split_statements(lines: list[str]) -> Iterator[JunosStatement]:
    end_line = last_line(lines)
    blocks: list[list[ConfigValue[str]]] = []
    level: list[ConfigValue[str]] = []
    numbered = enumerate(lines, 1)
    for number, line in numbered:
        text = line.strip()
        if not blocks and (navigation := _LEVEL.match(text)):
            level = _new_level(level, navigation, number)
        elif blocks or _STARTS.match(text):
            tokens = _tokens(text, number, numbered)
            if not blocks and tokens and tokens[0].value in _VERBS:
                words = _at_level(level, [_unquoted(token) for token in tokens[1:] if token.value != ";"])
                yield JunosStatement(tokens[0].value, words, is_last=number == end_line)
            else:
                yield from _in_braces(tokens, blocks, level)
        elif number == end_line and len(text) > 2 and ("class-of-service".startswith(text) or text == "set"):
            raise ConfigError("the file is cut short: it ends in the middle of a statement", number)
    if blocks:
        raise ConfigError(f"the file is cut short: it ends with {len(blocks)} brace(s) still open", end_line)


def _new_level(level: list[ConfigValue[str]], navigation: re.Match[str], number: int) -> list[ConfigValue[str]]:
    words = [ConfigValue(word, number) for word in (navigation[1] or navigation[2] or "").split()]
    if navigation[3] == "up":
        return level[:-1]
    return _at_level(level, words) if navigation[2] else words


def _at_level(level: list[ConfigValue[str]], words: list[ConfigValue[str]]) -> list[ConfigValue[str]]:
    """Prefixes the level being edited, unless the words start at the top: a paste may lack the `top` line."""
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
) -> Iterator[JunosStatement]:
    words: list[ConfigValue[str]] = []
    for token in [*tokens, ConfigValue(";")]:
        if token.value not in ("{", "}", ";"):
            words.append(_unquoted(token))
            continue
        tagged = [word for block in blocks for word in block] + words if words else []
        path = _at_level(level, [word for word in tagged if word.value not in _TAGS])
        if words and path and all(word.value != "inactive:" for word in tagged):
            if words[0].value in ("replace:", "delete:"):
                yield JunosStatement("delete", path)
            if words[0].value != "delete:":
                yield JunosStatement("set", path, opens_block=token.value == "{")
        if token.value == "{":
            if len(blocks) == _MAX_DEPTH:
                raise ConfigError(f"braces are nested more than {_MAX_DEPTH} deep", token.line)
            blocks.append(words)
        elif token.value == "}":
            if not blocks:
                raise ConfigError("the file is cut short at its start: this brace closes nothing", token.line)
            blocks.pop()
        words = []

"""Reads the JSON documents in a text, whatever surrounds them. The `json` module alone would lose the lines."""

import json
import re
from bisect import bisect_left

from emu.vendors.base.model import ConfigError, ConfigValue
from emu.vendors.parsing.tree import MAX_DEPTH, ConfigNode
from emu.vendors.parsing.truncation import last_line

_STRING = r'"[^"\\\n]*(?:\\.[^"\\\n]*)*"'
_TOKEN = re.compile(rf"\s*({_STRING}|[\w.+-]+|\S|\Z)")
_LITERAL = re.compile(r"true|false|null|-?\d[\d.eE+-]*")
_START = re.compile(r'^[ \t]*(?:\[\s*)?\{\s*(?:"|\Z)', re.M)
_MEMBER = re.compile(r'^[ \t]*"[^"\n]*"[ \t]*:', re.M)


def read_documents(lines: list[str]) -> list[ConfigNode]:
    return _Parser(lines).documents()


class _Parser:
    def __init__(self, lines: list[str]) -> None:
        self._text = "\n".join(lines)
        self._line_ends = [match.start() for match in re.finditer("\n", self._text)]
        self._last_line = last_line(lines)
        self._start = self._position = 0

    def documents(self) -> list[ConfigNode]:
        found: list[ConfigNode] = []
        while True:
            start = _START.search(self._text, self._position)
            if stray := _MEMBER.search(self._text, self._position, start.start() if start else len(self._text)):
                self._position = stray.end()
                raise ConfigError("this is outside the JSON's braces: the file may be cut short above", self._line())
            if start is None:
                return found
            self._start = self._position = start.start()
            found.append(self._value("", self._next(), 0))

    def _line(self) -> int:
        return bisect_left(self._line_ends, self._position) + 1

    def _next(self) -> str:
        match = _TOKEN.match(self._text, self._position)
        assert match is not None
        self._position = match.end()
        return match[1]

    def _value(self, name: str, token: str, depth: int) -> ConfigNode:
        node = ConfigNode(name, self._line())
        if depth > MAX_DEPTH:
            raise ConfigError("the JSON is nested too deeply", node.line)
        if token not in ("{", "["):
            node.values = [ConfigValue(token if _LITERAL.fullmatch(token) else self._string(token), node.line)]
            return node
        closing = "}" if token == "{" else "]"
        token = self._next()
        while token != closing:
            key = str(len(node.children))
            if closing == "}":
                key = self._string(token)
                if self._next() != ":":
                    raise self._fault("a colon")
                token = self._next()
            node.children[key] = self._value(key, token, depth + 1)
            token = self._next()
            if token == ",":
                token = self._next()
            elif token != closing:
                raise self._fault(f"a comma or {closing}")
        return node

    def _string(self, token: str) -> str:
        if len(token) < 2 or token[0] != '"':
            raise self._fault("text in double quotes")
        try:
            return str(json.loads(token, strict=False)) if "\\" in token else token[1:-1]
        except ValueError:
            raise self._fault("a valid escape after the backslash") from None

    def _fault(self, expected: str) -> ConfigError:
        bare = re.sub(_STRING + "?", "", self._text[self._start :])
        if bare.count("{") + bare.count("[") > bare.count("}") + bare.count("]"):
            line = min(self._line(), self._last_line)
            return ConfigError("the file is cut short: the JSON breaks off before its braces close", line)
        return ConfigError(f"this is not valid JSON: expected {expected}", self._line())

"""Parses the JSON documents in a text, whatever surrounds them. The `json` module would not give line numbers."""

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


def parse_json_documents(lines: list[str]) -> list[ConfigNode]:
    return _Parser(lines).documents()


class _Parser:
    def __init__(self, lines: list[str]) -> None:
        self._text = "\n".join(lines)
        self._line_ends = [match.start() for match in re.finditer("\n", self._text)]
        self._last_line = last_line(lines)
        self._start = self._position = 0

    def documents(self) -> list[ConfigNode]:
        documents: list[ConfigNode] = []
        while True:
            start = _START.search(self._text, self._position)
            if stray := _MEMBER.search(self._text, self._position, start.start() if start else len(self._text)):
                self._position = stray.end()
                raise ConfigError(
                    "this line is outside the JSON's braces: the start of the file may be cut short", self._line()
                )
            if start is None:
                return documents
            self._start = self._position = start.start()
            documents.append(self._parse_value("", self._next_token(), 0))

    def _line(self) -> int:
        return bisect_left(self._line_ends, self._position) + 1

    def _next_token(self) -> str:
        match = _TOKEN.match(self._text, self._position)
        assert match is not None
        self._position = match.end()
        return match[1]

    def _parse_value(self, name: str, token: str, depth: int) -> ConfigNode:
        node = ConfigNode(name, self._line())
        if depth > MAX_DEPTH:
            raise ConfigError("the JSON is nested too deeply", node.line)
        if token not in ("{", "["):
            node.values = [ConfigValue(token if _LITERAL.fullmatch(token) else self._parse_string(token), node.line)]
            return node
        closing = "}" if token == "{" else "]"
        token = self._next_token()
        while token != closing:
            key = str(len(node.children))
            if closing == "}":
                key = self._parse_string(token)
                if self._next_token() != ":":
                    raise self._syntax_error("a colon")
                token = self._next_token()
            node.children[key] = self._parse_value(key, token, depth + 1)
            token = self._next_token()
            if token == ",":
                token = self._next_token()
            elif token != closing:
                raise self._syntax_error(f"a comma or {closing}")
        return node

    def _parse_string(self, token: str) -> str:
        if len(token) < 2 or token[0] != '"':
            raise self._syntax_error("text in double quotes")
        try:
            return str(json.loads(token, strict=False)) if "\\" in token else token[1:-1]
        except ValueError:
            raise self._syntax_error("a valid escape after the backslash") from None

    def _syntax_error(self, expected: str) -> ConfigError:
        bare = re.sub(_STRING + "?", "", self._text[self._start :])
        if bare.count("{") + bare.count("[") > bare.count("}") + bare.count("]"):
            line = min(self._line(), self._last_line)
            return ConfigError("the file is cut short: the JSON ends before its braces close", line)
        return ConfigError(f"this is not valid JSON: expected {expected}", self._line())

"""Follows a script's variables, arithmetic and `for` loops, so that each command names its own port. Nothing is run."""

import ast
import operator
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from emu.vendors.base.model import ConfigError

_ASSIGNMENT = re.compile(r"""\s*(?:export +)?(\w+)=(["']?)([\w.:,-]+)\2\s*(?:#.*)?$""")
_LIST_ASSIGNMENT = re.compile(r"""\s*(?:export +)?(\w+)=(["'(])([\w.:,{} -]+)["')]\s*(?:#.*)?$""")
_VARIABLE = re.compile(r"\$\{(\w+)(?:\[[@*]\])?\}|\$(\w+)")
_ARITHMETIC = re.compile(r"\$\(\(([\w\s+*<>|()-]{1,80}?)\)\)(?!\))")
_OPERATORS: dict[type, Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.BitOr: operator.or_,
    ast.LShift: lambda value, bits: value << min(bits, 64),
    ast.RShift: operator.rshift,
}
_FOR = re.compile(r"\s*for +(\w+) +in +([^;]*)(?:; *do\b(.*)|;? *)")
_OPENS, _CLOSES = (re.compile(rf"(?:^|;)\s*{word}(?![\w=-])") for word in ("do", "done"))
_SEQ = re.compile(r"(?:\$\(|`)seq +(?:(\d{1,4}) +)?(?:([1-9]\d{0,3}) +)?(\d{1,4}) *[)`]")
_BRACES = re.compile(r"([^{]*)\{(?:(\d{1,4})\.\.(\d{1,4})(?:\.\.([1-9]\d{0,3}))?|([\w.-]*,[\w.,-]*))\}(.*)")
_MOST_WORDS = 4096
_MOST_ADDED_LINES = 100_000
_MOST_NESTED = 8
_LONGEST_VALUE = 4096
_Line = tuple[int, str]  # its number in the file, and its text


def with_variables(lines: list[str]) -> list[str]:
    """Fills in those that a script sets to plain words."""
    script = _Script(len(lines))
    return [script.filled(line) for line in lines]


def unrolled(lines: list[str]) -> list[_Line]:
    """The same, with a loop's body once for each word of its list. A loop over an unknown list stays as it is."""
    return list(_Script(len(lines)).play(list(enumerate(lines, 1)), 0))


def assignments_in_use(lines: list[str], played: list[_Line]) -> set[int]:
    """The lines that set a variable which the script uses. One that it does not use is meant for some program."""
    text = "\n".join(lines)
    names = {name for use in _VARIABLE.findall(text) for name in use}
    names.update(re.findall(r"\w+", " ".join(_ARITHMETIC.findall(text))))
    return {number for number, line in played if (match := _assignment(line)) and match[1] in names}


def _assignment(line: str) -> re.Match[str] | None:
    return (_ASSIGNMENT.match(line) or _LIST_ASSIGNMENT.match(line)) if len(line) <= _LONGEST_VALUE else None


class _Script:
    def __init__(self, line_count: int) -> None:
        self._values: dict[str, str] = {}
        self._lines_left = line_count + _MOST_ADDED_LINES

    def filled(self, line: str) -> str:
        line = _VARIABLE.sub(lambda use: self._values.get(use[1] or use[2], use[0]), line)
        line = _ARITHMETIC.sub(self._computed, line)
        if match := _assignment(line):
            self._values[match[1]] = match[3]
        return line

    def _computed(self, use: re.Match[str]) -> str:
        with suppress(SyntaxError, ValueError, KeyError):
            return str(self._value_of(ast.parse(use[1].strip(), mode="eval").body))
        return use[0]

    def _value_of(self, node: ast.expr) -> int:
        if isinstance(node, ast.BinOp):
            return _OPERATORS[type(node.op)](self._value_of(node.left), self._value_of(node.right))
        return int(self._values[node.id] if isinstance(node, ast.Name) else ast.unparse(node), 0)

    def play(self, lines: Sequence[_Line], depth: int) -> Iterator[_Line]:
        resume = 0
        for index, (number, line) in enumerate(lines):
            if index < resume:
                continue
            self._spend(number)
            loop = _FOR.fullmatch(without_comment(line)) if depth < _MOST_NESTED else None
            words = _words(self.filled(loop[2])) if loop else []
            body = self._body(lines, index, loop[3]) if loop and words else []
            if loop and body:
                for word in words:
                    self._values[loop[1]] = word
                    yield from self.play(body, depth + 1)
                resume = index + len(body)
                continue
            if loop:
                self._values.pop(loop[1], None)
            yield number, self.filled(line)

    def _body(self, lines: Sequence[_Line], start: int, after_do: str | None) -> list[_Line]:
        """From the rest of the loop's first line to its last, without the `done`. Empty if it never ends."""
        body: list[_Line] = []
        depth = 0 if after_do is None else 1
        for index in range(start, len(lines)):
            number, line = lines[index]
            self._spend(number)
            line = line if index > start else after_do or ""
            code = without_comment(line)
            depth += len(_OPENS.findall(code))
            for done in _CLOSES.finditer(code):
                depth -= 1
                if not depth:
                    return [*body, (number, code[: done.start()] + code[done.end() :])]
            body.append((number, line))
        return []

    def _spend(self, number: int) -> None:
        self._lines_left -= 1
        if self._lines_left < 0:
            raise ConfigError(f"the script's loops make more than {_MOST_ADDED_LINES:,} lines", number)


def without_comment(line: str) -> str:
    return re.split(r"(?:^|\s)#", line, maxsplit=1)[0]


def _numbers(first: str | None, step: str | None, last: str) -> list[str]:
    return [str(each) for each in range(int(first or 1), int(last) + 1, int(step or 1))]


def _words(text: str) -> list[str]:
    """Those of a loop's list, or none if only running the script would tell."""
    pending = re.sub("[\"']", "", _SEQ.sub(lambda seq: " ".join(_numbers(*seq.groups())), text)).split()[::-1]
    words: list[str] = []
    while pending and len(words) + len(pending) <= _MOST_WORDS:
        if braces := _BRACES.fullmatch(pending[-1]):
            before, first, last, step, listed, after = braces.groups()
            middles = listed.split(",") if listed else _numbers(first, step, last)
            pending[-1:] = [f"{before}{middle}{after}" for middle in reversed(middles)]
        else:
            words.append(pending.pop())
    return words if not pending and all(re.fullmatch(r"[\w.:,@-]+", word) for word in words) else []

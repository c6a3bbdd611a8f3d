"""Splits the text of an IOS-like language (EOS, NX-OS, OS10) into statements, and reads the values in them.

A statement remembers which of its words were read.
An error names the keyword that it concerns and never repeats what followed it.
"""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TypeVar

from emu.vendors.base.model import ConfigError, ConfigValue

_Value = TypeVar("_Value")
_BANNER = re.compile(r"banner (?:motd|login|exec|incoming)(?!\S)(?! disable$) ?(\^C|\S|)(.*)|comment$")
# What may follow `random-detect`. The statement is wider than a terminal, so a paste often wraps it.
_WRAPPED = re.compile(
    r"random-detect( (\d+|ecn|drop|color|green|yellow|red|weight|(min|max)imum-threshold|(drop|max-mark)-probability"
    r"|[km]?bytes|segments|packets|m(illi|icro)seconds))+"
)
_COMMON = r"hostname [\w.-]+$|banner (motd|login)|interface (Ethernet|Vlan|Loopback) ?\d|(class|policy)-map type "
# A last line that stops within one of these was cut, unless it is whole as it stands.
_OPENINGS = (
    *(f"{word} type {kind} " for word in ("policy-map", "class-map", "class") for kind in ("queuing", "network-qos")),
    *(f"service-policy type {rest} " for rest in ("qos input", "queuing input", "queuing output", "network-qos")),
    *(f"service-policy {rest} " for rest in ("input type qos", "input type network-qos", "output type queuing")),
    *(f"priority-flow-control {rest}" for rest in ("mode on", "mode off", "mode auto", "on", "priority ")),
    *(f"random-detect {rest}minimum-threshold " for rest in ("", "ecn ", "drop ", "color green ")),
    *(f"match {field} " for field in ("dscp", "cos", "qos-group", "queue")),
    *(f"qos {rest} " for rest in ("profile", "trust", "map dscp", "map cos", "map traffic-class")),
    *(f"trust{rest} " for rest in (" dscp-map", " dot1p-map", "-map dscp", "-map dot1p")),
    *(f"class-map type qos match-{mode} " for mode in ("all", "any")),
    *("policy-map type qos ", "policy-map type quality-of-service ", "service-profile ", "system qos", "wred "),
    *("interface Ethernet ", "interface ethernet ", "tx-queue ", "uc-tx-queue ", "qos-map traffic-class "),
    *("set qos-group ", "set traffic-class ", "pause pfc-cos ", "pfc-cos ", "bandwidth remaining percent "),
    "bandwidth percent ",
)
_WHOLE = {"priority", "pause", "random-detect", "random-detect ecn", "trust dscp", "trust dot1p", "wr", *_OPENINGS}


@dataclass(frozen=True)
class Statement:
    words: tuple[str, ...]  # without a leading `no` or `default`
    line: int
    prefix: str = ""  # "no", "default" or nothing
    last: bool = False  # nothing follows it in the file
    indent: int = field(default=0, compare=False)
    keyword_count: int = field(default=0, compare=False)  # how many leading words the grammar's pattern matched
    read: set[str] = field(default_factory=set, compare=False)  # the words that a reader took

    @property
    def text(self) -> str:
        return " ".join(self.words)

    def gives(self, value: _Value) -> ConfigValue[_Value]:
        self.read.add(self.words[0])
        return ConfigValue(value, self.line)

    def has(self, word: str) -> bool:
        self.read.add(word)
        return word in self.words

    def last_word(self) -> str:
        self.read.add(self.words[-1])
        return self.words[-1]

    def error(self, problem: str) -> ConfigError:
        return ConfigError(f"{self.words[0]}: {problem}", self.line)

    def lacks(self, what: str) -> ConfigError:
        if self.last:
            return ConfigError(f"the file is cut short: its last statement, {self.words[0]}, lacks {what}", self.line)
        return self.error(f"{what} is missing, so the line may be cut short")

    def after(self, keyword: str) -> tuple[str, ...]:
        """The words that follow a keyword: at least one."""
        if keyword not in self.words:
            raise self.lacks(keyword)
        rest = self.words[self.words.index(keyword) + 1 :]
        if not rest:
            raise self.lacks(f"the value of {keyword}")
        self.read.update((keyword, rest[0]))
        return rest

    def number(self, keyword: str, most: int = 2**40) -> int:
        return self._whole(self.after(keyword)[0], keyword, most)

    def optional(self, keyword: str, most: int) -> ConfigValue[int] | None:
        return self.gives(self.number(keyword, most)) if keyword in self.words else None

    def numbers(self, keyword: str, most: int, until: str = "", names: Mapping[str, int] | None = None) -> list[int]:
        """A list such as `0-2,4 af31`, up to the word `until` or the end."""
        words = self.after(keyword)
        words = words[: words.index(until)] if until in words else words
        self.read.update((*words, until))
        found: list[int] = []
        for item in re.sub(" ?- ?", "-", " ".join(words)).lower().replace(",", " ").split():
            is_partial = any(word.startswith(item) and word != item for word in (until, *(names or ())))
            if self.last and (is_partial or item.endswith("-")):
                raise self.lacks(f"the end of its {keyword} list")
            ends = [
                names[end] if names and end in names else self._whole(end, keyword, most) for end in item.split("-")
            ]
            if len(ends) > 2 or ends[0] > ends[-1]:
                raise self.error(f"a range of {keyword} must run from low to high")
            found += range(ends[0], ends[-1] + 1)
        if not found:
            raise self.lacks(f"the value of {keyword}")
        return found

    def choice(self, word: str, allowed: Collection[str], what: str) -> str:
        if word in allowed:
            self.read.add(word)
            return word
        if word == self.words[-1] and any(option.startswith(word) for option in allowed):
            raise self.lacks(what)
        raise self.error(f"{what} must be one of {', '.join(allowed)}")

    def _whole(self, word: str, keyword: str, most: int) -> int:
        if not re.fullmatch("[0-9]{1,15}", word):
            raise self.error(f"{keyword} needs a whole number")
        if int(word) > most:
            raise self.error(f"{keyword} {int(word)} is above the limit of {most}")
        return int(word)


def statements(lines: list[str]) -> list[Statement]:
    """All but comments and banners."""
    last = max((number for number, line in enumerate(lines, 1) if line.strip()), default=0)
    found: list[Statement] = []
    for number, text in _outside_banners(lines):
        text = re.split(r"(?:^| )!|^#|! ", text, maxsplit=1)[0].strip()
        if not text:
            continue
        if found and (joined := _unwrapped(found[-1], text)):
            found[-1] = Statement(
                tuple(joined.split()), found[-1].line, found[-1].prefix, number == last, found[-1].indent
            )
            continue
        words = text.removeprefix("command ").split()  # an EOS interface profile puts this before each statement
        prefix = words.pop(0) if words[0] in ("no", "default") and len(words) > 1 else ""
        indent = len(lines[number - 1]) - len(lines[number - 1].lstrip())
        found.append(Statement(tuple(words), number, prefix, number == last, indent))
    if found and _is_half(found[-1]):
        raise ConfigError("the file is cut short: it ends in the middle of a statement", found[-1].line)
    return found


def _unwrapped(previous: Statement, text: str) -> str | None:
    if previous.words[0] != "random-detect":
        return None
    return next((whole for glue in ("", " ") if _WRAPPED.fullmatch(whole := previous.text + glue + text)), None)


def _is_half(statement: Statement) -> bool:
    text = statement.text
    suspect = statement.last and not statement.prefix and text not in _WHOLE
    return suspect and any(opening.startswith(text) for opening in _OPENINGS)


def _outside_banners(lines: list[str]) -> Iterator[tuple[int, str]]:
    opened, delimiter = 0, ""
    for number, line in enumerate(lines, 1):
        text = " ".join(line.split())
        if opened:
            closes = delimiter in text if delimiter else text == "EOF"
            if closes and not text.startswith("Enter TEXT message"):
                opened = 0
            continue
        yield number, text
        banner = _BANNER.match(text)
        if banner and not (banner[1] and banner[1] in banner[2]):
            opened, delimiter = number, banner[1] or ""
    if opened:
        raise ConfigError("the file is cut short: a banner starts here and never ends", opened)


def score(lines: list[str], signs: Collection[str]) -> int:
    """Counts each sign up to three times, so that many like ports do not outvote all else."""
    texts = []
    try:
        for _, text in _outside_banners(lines):
            texts.append(text)
    except ConfigError:
        texts.append("banner motd")  # all that came before the open banner still counts
    joined = "\n".join(texts)
    common = re.search(f"^(?:{_COMMON})", joined, re.M) is not None
    return common + sum(min(len(re.findall(f"^(?:{sign})", joined, re.M)), 3) for sign in signs)

"""Finds the words and the unit in a column's name, and the units that comments state, however they are worded."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from emu.scenario import units
from emu.scenario.files.data_file import FormatError

PACKETS = "packets"
_SIZE_PREFIXES = {"kilo": "k", "mega": "M", "giga": "G", "kibi": "Ki", "mebi": "Mi", "gibi": "Gi"}
_TIME_PREFIXES = {"milli": "m", "micro": "u", "nano": "n", "pico": "p"}
# Patterns, and the usual spelling that replaces each.
_SPELLINGS = {
    "[\N{MICRO SIGN}\N{GREEK SMALL LETTER MU}]": "u",
    "octet": "byte",
    r"(?<![a-z])([kmg]i?b)'?s(?![a-z])": r"\1",
    r"\b(not( in)?|converted from) +([kmg]i?)?(b|bytes|bits)\b": "",
    r"(?:(?<=[(\[_])|(?<=\b[ei]n ))([kmg]i?)o(?![a-z])": r"\1B",  # as French shortens kilo-octet
    "\u043a\u0431(\u0430\u0439\u0442)?\\b|\u5343\u5b57\u8282": " KB",  # in Russian and Chinese
    "\u043c\u0431(\u0430\u0439\u0442)?\\b|\u5146\u5b57\u8282": " MB",
    r"(?<=size)[ _]+(?:in +)?([kmg]i?)$": r" \1B",
    r"\( *[x*\u00d7] *1000 *\)": " KB",
    r"(?<![a-z])(pkts?|packets?|segments|mss|mtus)(?![a-z])": PACKETS,
    r"(thousands? +(of +)?|(?<![a-z\d])k[ -])bytes?": "kbytes",
    r"(millions? +(of +)?|(?<![a-z\d])m[ -])bytes?": "Mbytes",
    **{rf"{word}[ _-]?(?=byte|bit)": short for word, short in _SIZE_PREFIXES.items()},
    **{rf"{word}([ _-]?sec(ond)?)?s?(?![a-z])": f"{short}s" for word, short in _TIME_PREFIXES.items()},
}
_SIZE_UNIT = re.compile(rf"([kmg]i?)?(b|bytes?|bits?)|{PACKETS}", re.I)
_TIME_UNIT = re.compile(r"([munp]?)(s|secs?|seconds?)", re.I)
_UNIT_WITHOUT_SPACE = re.compile(r"(size|length|start|time|timestamp)(?=([kmg]i?b|[kmg]?bytes|[munp]s)(?![a-z]))", re.I)
# As in `packets of 1460 bytes`, `1460-byte packets` and `in units of 1000 bytes`.
_COUNTED_UNIT = re.compile(
    rf"(?:{PACKETS} *(?:of|=|\() *|(?:\bin|\bunits? of) +|[(\[*x] *|(?=\d+[ -]*b(?:ytes?)? +{PACKETS}))"
    rf"(\d{{1,7}})[ -]*b(?:ytes?)?(?![a-z])(?: +{PACKETS})?",
    re.I,
)
# As in `up to 30 MB`, which gives one size and not the unit of the rows.
_AMOUNT = re.compile(r"(?<![\w^*])\d[\d.,]*[ -]?([kmg]i?)?(b|bytes?|bits?|packets)(/s|ps)?(?![a-z])", re.I)
_KILO_DEFINITION = re.compile(r"\b(?:1 *)?[kmg]b *= *(1,?000|1,?024) *k?b(?:ytes)?\b", re.I)
_CLAUSE_END = re.compile(r"[,;.]\s|;|\band\b")
# As in `buffer size in MB`, `mean size (KB): 30` and `MB/s`, which give the unit of something other than the rows.
_OTHER_QUANTITY = re.compile(
    r"^(?!.*(flow|message)[ _]?size).*\b(mtu|buffers?|queues?|cells?|windows?|headers?|thresholds?|packet size)\b"
    r"|\b(mean|average|avg|median|max|maximum|min|minimum|total)\b.*[:=] *\d|(b|bytes?|bits?)/s",
    re.I,
)
# Names that look like units, as in `GB200`, `cluster B` and `packet traces`.
_UNIT_LOOKALIKE = re.compile(r"\b[KMG]?B\d+|(?<=[a-z]{3} )(?<!size )B\b(?! *=)|\bthe [KMG]B\b|\b[Pp]acket\b")
_MENTIONS_START_UNIT = re.compile(
    r"\b(starts?|arrivals?|timestamps?|times?)( times?)? +(is |are |given )*(in\b|\()", re.I
)


@dataclass(frozen=True)
class ColumnName:
    words: frozenset[str]  # in lower case, numbers included, without the unit
    size_unit: str = ""  # such as `KB`, or `1460B` for packets of that size
    time_unit: str = ""


def parse_column_name(cell: str) -> ColumnName:
    """`Flow size (KB)`, `flowSizeKB` and `KB per flow` all give the unit KB."""
    words, size_units, time_units = _split_words_and_units(cell)
    if len(size_units) + len(time_units) > 1:
        return ColumnName(frozenset(words + size_units + time_units))
    return ColumnName(frozenset(words), "".join(size_units), "".join(time_units))


def size_unit_in_text(lines: Iterable[str], line_filter: str = "") -> str:
    """The unit that a text states, as in `sizes in KB`. Only lines that match the pattern `line_filter` count."""
    stated = {
        unit.lower(): unit
        for line in lines
        if re.search(line_filter, line, re.I)
        for clause in _CLAUSE_END.split(_apply_kilo_definition(line))
        if not _OTHER_QUANTITY.search(clause)
        for unit in _units_in_prose(clause)
    }
    if len({PACKETS if unit == PACKETS else bytes_per_unit(unit) for unit in stated.values()}) > 1:
        raise FormatError(
            "the header and comments name several units of size: put the right one in the size column's name"
        )
    return next(iter(stated.values()), "")


def _units_in_prose(clause: str) -> list[str]:
    return _split_words_and_units(
        clause
        if _COUNTED_UNIT.search(_normalize_spelling(clause))
        else _UNIT_LOOKALIKE.sub("", _AMOUNT.sub("", clause))
    )[1]


def time_unit_in_text(lines: Iterable[str]) -> str:
    """The unit that a text states, as in `start times in ms`. Empty if the lines disagree."""
    clauses = (clause for line in lines for clause in _CLAUSE_END.split(line) if _MENTIONS_START_UNIT.search(clause))
    stated = {unit for clause in clauses for unit in _split_words_and_units(clause)[2]}
    return stated.pop() if len(stated) == 1 else ""


def bytes_per_unit(unit: str) -> float:
    """The bytes in a column's unit. Without a unit, sizes are in bytes."""
    if unit == PACKETS:
        raise FormatError("the sizes count packets of an unknown size: name the column `size (packets of 1460 bytes)`")
    if re.search(r"bits?$", unit, re.I):
        return units.parse_size("1" + re.sub(r"bits?$", "", unit, flags=re.I)) / 8
    try:
        return units.parse_size(unit if unit[:1].isdigit() else f"1{unit}")
    except ValueError:
        raise FormatError("a small b in the unit may mean bits or bytes: write KB or kbit, MB or Mbit") from None


def _apply_kilo_definition(text: str) -> str:
    """Remove a definition such as `1 KB = 1024 bytes`. If it says 1024, the text's KB become KiB."""
    if (definition := _KILO_DEFINITION.search(text)) and definition[1].endswith("24"):
        return re.sub(r"(?<![a-z])([kmg])b\b", r"\1iB", _KILO_DEFINITION.sub("", text), flags=re.I)
    return _KILO_DEFINITION.sub("", text)


def _normalize_spelling(text: str) -> str:
    text = re.sub(r"([a-z]{3})([A-Z])", r"\1 \2", _UNIT_WITHOUT_SPACE.sub(r"\1 ", _apply_kilo_definition(text[:1000])))
    for spelling, usual in _SPELLINGS.items():
        text = re.sub(spelling, usual, text, flags=re.I)
    return text


def _split_words_and_units(text: str) -> tuple[list[str], list[str], list[str]]:
    """A text's plain words, its units of size and its units of time."""
    text, words, time_units = _normalize_spelling(text), [], []
    size_units = [f"{size}B" for size in _COUNTED_UNIT.findall(text)]
    text = re.sub(r"[(\[] *([kKMG]) *[)\]]", r" \1B ", _COUNTED_UNIT.sub("", text))
    for word in re.findall(r"[A-Za-z]+(?:'s)?|\d+", text):
        if _SIZE_UNIT.fullmatch(word):
            size_units.append(word)
        elif time := _TIME_UNIT.fullmatch(word):
            time_units.append(f"{time[1].lower()}s")
        else:
            words.append(word.lower())
    return words, list(dict.fromkeys(size_units)), time_units

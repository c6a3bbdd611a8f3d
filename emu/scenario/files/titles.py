"""Column titles and the lines above them: their words, and the unit that they give, however it is worded."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from emu.scenario import units
from emu.scenario.files.named import LayoutError

PACKETS = "packets"
_PREFIXES = {"kilo": "k", "mega": "M", "giga": "G", "kibi": "Ki", "mebi": "Mi", "gibi": "Gi"}
_FRACTIONS = {"milli": "m", "micro": "u", "nano": "n", "pico": "p"}
_SPELLINGS = {
    "[\N{MICRO SIGN}\N{GREEK SMALL LETTER MU}]": "u",
    "octet": "byte",
    r"(?<![a-z])(pkts?|packets?|segments|mss|mtus)(?![a-z])": PACKETS,
    r"(thousands? +(of +)?|(?<![a-z\d])k[ -])bytes?": "kbytes",
    r"(millions? +(of +)?|(?<![a-z\d])m[ -])bytes?": "Mbytes",
    **{rf"{word}[ _-]?(?=byte|bit)": short for word, short in _PREFIXES.items()},
    **{rf"{word}([ _-]?sec(ond)?)?s?(?![a-z])": f"{short}s" for word, short in _FRACTIONS.items()},
}
_SIZE_UNIT = re.compile(rf"([kmg]i?)?(b|bytes?|bits?)|{PACKETS}", re.I)
_TIME_UNIT = re.compile(r"([munp]?)(s|secs?|seconds?)", re.I)
_JOINED = re.compile(r"(?<![a-z])(size|start|time|timestamp)(?=([kmg]i?b|bytes|[munp]s)(?![a-z]))", re.I)
# As in `packets of 1460 bytes`, `1460-byte packets` and `in units of 1000 bytes`.
_COUNTED_UNIT = re.compile(
    rf"(?:{PACKETS} *(?:of|=|\() *|(?:\bin|\bunits? of) +|[(\[*x] *|(?=\d+[ -]*b(?:ytes?)? +{PACKETS}))"
    rf"(\d{{1,7}})[ -]*b(?:ytes?)?(?![a-z])(?: +{PACKETS})?",
    re.I,
)
# As in `up to 30 MB`, which is a size and no unit of the rows.
_AMOUNT = re.compile(r"(?<![\w^*])\d[\d.,]*[ -]?([kmg]i?)?(b|bytes?|bits?|packets)(/s|ps)?(?![a-z])", re.I)


@dataclass(frozen=True)
class Title:
    words: frozenset[str]  # in lower case, numbers included, without the unit
    size_unit: str = ""  # such as `KB`, or `1460B` for packets of that size
    time_unit: str = ""


def read_title(cell: str) -> Title:
    """`Flow size (KB)`, `flowSizeKB` and `KB per flow` all give the unit KB."""
    words, size_units, time_units = _read(cell)
    if len(size_units) + len(time_units) > 1:
        return Title(frozenset(words + size_units + time_units))
    return Title(frozenset(words), "".join(size_units), "".join(time_units))


def stated_size_unit(lines: Iterable[str], needs: str = "") -> str:
    """The unit that titles and comments give in passing, as in `sizes in KB`. Only lines that match `needs` count."""
    stated = {
        unit.lower(): unit
        for line in lines
        if re.search(needs, line, re.I)
        for unit in _read(line if _COUNTED_UNIT.search(_respelt(line)) else _AMOUNT.sub("", line))[1]
    }
    if len({PACKETS if unit == PACKETS else bytes_per(unit) for unit in stated.values()}) > 1:
        raise LayoutError("the lines above the rows name several units of size: put the one that holds in the header")
    return next(iter(stated.values()), "")


def bytes_per(unit: str) -> float:
    """The size of a title's unit. Without one, sizes are in bytes."""
    if unit == PACKETS:
        raise LayoutError("the sizes count packets of an unknown size: title them `size (packets of 1460 bytes)`")
    if re.search(r"bits?$", unit, re.I):
        return units.parse_size("1" + re.sub(r"bits?$", "", unit, flags=re.I)) / 8
    try:
        return units.parse_size(unit if unit[:1].isdigit() else f"1{unit}")
    except ValueError:
        raise LayoutError("a small b in the unit may mean bits or bytes: write KB or kbit, MB or Mbit") from None


def _respelt(text: str) -> str:
    text = re.sub(r"([a-z]{3})([A-Z])", r"\1 \2", _JOINED.sub(r"\1 ", text[:1000]))
    for spelling, usual in _SPELLINGS.items():
        text = re.sub(spelling, usual, text, flags=re.I)
    return text


def _read(text: str) -> tuple[list[str], list[str], list[str]]:
    """Its words, its units of size and its units of time."""
    text, words, time_units = _respelt(text), [], []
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

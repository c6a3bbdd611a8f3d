"""Names the statements that a reader left unused, so that none vanishes.

Each syntax records what its reader consumed. Whatever is left, and is about QoS by its place or by its words, is
reported. A list of known keywords can only make such a report minor: it never hides one.
"""

import re
from collections.abc import Collection, Iterable, Iterator

from emu.vendors.base.model import UnreadStatement
from emu.vendors.parsing.shell_script import without_comment

_TERMS = (
    r"qos|cos|dscp\w*|dot1p|tos|tclass|(traffic|forwarding)[-_](class|manager)",
    r"(policy|class)-map|service-(policy|profile)",
    r"ecn|wred|afd|random-detect|m(in|ax)\w*-threshold|congestion|roce_cc|rpg|cnps?|dcqcn",
    r"pfc\w*|pause|flow-?control|lossless|no-(drop|loss)|dcbx?|ethtool\s+(?-i:-A)",
    r"queu(e|es|ing)|buffers?|headroom|xon|xoff|mmu|devlink\s+sb|packet.trim\w*|trimming",
    r"ets|schedul(er|ers|ing)|shap(e|er|ing)|polic(e|er)|tc\s+(filter|class)",
    r"dlb|flowlet|adaptive.routing",
)
_TOPIC = re.compile(rf"(?<![a-z0-9])({'|'.join(_TERMS)})(?![a-z0-9])", re.I)
_KEYWORD = re.compile(r"-{0,2}[a-z][a-z_-]{0,50}|\w*(?:dot1p|2prio)[\w-]{0,20}", re.I | re.A)
_SETS_NOTHING = re.compile(
    r".*:|(sudo )?(cat|grep|ls|cd|mkdir|for) [^>;]*(; *do)?|(echo|printf) [^>|;]*|.*\bshow\b[^;]*"
)
_MOST_WORDS = 3


def is_about_qos(words: Iterable[str]) -> bool:
    return any(map(_TOPIC.search, words))


def is_keyword(word: str) -> bool:
    """Whether it is safe to show a word that stands where a keyword belongs. A value or secret seldom looks so."""
    return bool(_KEYWORD.fullmatch(word))


def qos_keywords(words: Iterable[str]) -> list[str]:
    """The first few that are terms of QoS. No other word of an unknown statement is shown."""
    return list(dict.fromkeys(word for word in words if is_keyword(word) and _TOPIC.search(word)))[:_MOST_WORDS]


def unread_lines(lines: list[str], used: Collection[int], minor: re.Pattern[str]) -> Iterator[UnreadStatement]:
    """For shell commands and what they print. Comments, headings and questions set nothing."""
    for number, line in enumerate(lines, 1):
        text = without_comment(line).strip()
        if number not in used and not _SETS_NOTHING.fullmatch(text) and is_about_qos([text]):
            keywords = qos_keywords(re.sub(r"_P\d\b", "", word) for word in re.split(r"[^\w-]+", text))
            phrase = _TOPIC.search(text)
            keyword = " ".join(keywords or (phrase[0].split() if phrase and " " in phrase[0] else ["a QoS setting"]))
            yield UnreadStatement(number, keyword, bool(minor.search(text)))

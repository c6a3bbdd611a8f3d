"""Decides which unused statements are about QoS, and which of their words are safe to show.

The tree records what a reader looked up. Whatever is left, and is about QoS by its place or by its words, is reported.
A list of known keywords can only mark such a statement as minor: it never hides one.
"""

import re
from collections.abc import Collection, Iterable, Iterator

from emu.vendors.base.model import UnreadStatement
from emu.vendors.parsing.shell_script import strip_comment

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
_MAX_WORDS = 3


def is_about_qos(words: Iterable[str]) -> bool:
    return any(map(_TOPIC.search, words))


def looks_like_keyword(word: str) -> bool:
    """Whether a word in a keyword's position is safe to show. A value or a secret seldom looks like a keyword."""
    return bool(_KEYWORD.fullmatch(word))


def qos_keywords(words: Iterable[str]) -> list[str]:
    """The first few words that are QoS terms. No other word of an unknown statement is shown."""
    return list(dict.fromkeys(word for word in words if looks_like_keyword(word) and _TOPIC.search(word)))[:_MAX_WORDS]


def unread_lines(lines: list[str], used_lines: Collection[int], minor: re.Pattern[str]) -> Iterator[UnreadStatement]:
    """The unused lines about QoS in shell commands and their output. Comments, headings and queries are skipped."""
    for number, line in enumerate(lines, 1):
        text = strip_comment(line).strip()
        if number not in used_lines and not _SETS_NOTHING.fullmatch(text) and is_about_qos([text]):
            keywords = qos_keywords(re.sub(r"_P\d\b", "", word) for word in re.split(r"[^\w-]+", text))
            phrase = _TOPIC.search(text)
            keyword = " ".join(keywords or (phrase[0].split() if phrase and " " in phrase[0] else ["a QoS setting"]))
            yield UnreadStatement(number, keyword, bool(minor.search(text)))

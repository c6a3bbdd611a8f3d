"""Finds what a reader of an IOS-like language left unused: whole statements, and words at the end of one."""

import re
from collections.abc import Iterator
from difflib import get_close_matches
from functools import lru_cache

from emu.vendors.base.model import UnreadStatement
from emu.vendors.ios_like.sections import PORT_SETTINGS, SWITCH_SETTINGS, Section
from emu.vendors.ios_like.statements import Statement
from emu.vendors.parsing.unread import is_about_qos, looks_like_keyword, qos_keywords

_NOT_QOS_SECTIONS = ("", "interface", "interface profile", "port-profile", "defaults", "acl")
# These statements hold free text, or are about packets that the switch itself sends.
_NOT_QOS = re.compile(
    r"(\d+ )?(description|remark|name|alias|username|enable|snmp-server|logging|ntp|ptp|aaa|tacacs|radius|sflow|vrf"
    r"|neighbor|route-map|key|password|banner|rule|permit|deny|exit|end|action|trigger|exec|ipv6|mac"
    r"|ip(?! hardware| load))\b"
)
_CONTROL_PLANE = re.compile(
    r"((policy|class)-map|service-policy) type (control-plane|copp|pbr)\b|(system )?control-plane$|management "
)
_LOAD_BALANCING = re.compile(r".*load-(balanc|shar)\w+ .*\b(dynamic|random|per-packet|spray)")
_MINOR = re.compile(
    r"qos rewrite|qos map traffic-class .* to (cos|dscp|exp|mc-tx-queue)|set cos|random-detect (ecn count|non-ecn)"
    r"|random-detect color (yellow|red)|queue-monitor|dcbx|lldp|ets mode|flowcontrol (receive|\w+ off)"
    r"|storm-control|bandwidth guaranteed|qos dscp|qos map exp|qos random-detect ecn allow non-ect"
    r"|hardware (access-list|counter)|qos statistics|buffer-statistics|priority-flow-control .*polling-interval"
)
_FIRST_WORDS = (
    *("priority-flow-control", "service-policy", "service-profile", "policy-map", "class-map", "random-detect"),
    *("tx-queue", "uc-tx-queue", "mc-tx-queue", "trust-map"),
)
_SECOND_WORDS = {"map", "rewrite", "guaranteed", "trust", "rate", "profile"}
_MINOR_WORDS = {"no-stats", "send-tlv", "polling-interval", "forced", "cap-average", "color", "ucast"}


def unread_statements(top: Section) -> list[UnreadStatement]:
    """Call this after the reader has finished."""
    settings = list(_qos_settings(top))
    used_lines = {statement.line for statement, _, is_read in settings if is_read}
    unread = list(_unknown_qos_statements(top.unknown))
    for statement, kind, is_read in settings:
        if statement.line not in used_lines and not statement.prefix:
            unread.append(UnreadStatement(statement.line, _describe(statement, kind, is_known=True), is_minor=True))
        elif is_read and statement.read and not statement.prefix:
            unread += _unread_words(statement)
    return unread


def _qos_settings(top: Section) -> Iterator[tuple[Statement, str, bool]]:
    """Each known statement about QoS, with its section's kind, and whether the reader looked its setting up."""
    for path, node in top.walk():
        kind = path[-3] if len(path) > 2 else ""  # a setting's path ends in: kind, section's name, key
        is_plain = kind in _NOT_QOS_SECTIONS and node.name in (*PORT_SETTINGS, *SWITCH_SETTINGS, "shut", "routed")
        if kind != "acl" and not is_plain:
            yield from ((statement, kind, node.is_read) for statement in node.values)


def _unread_words(statement: Statement) -> Iterator[UnreadStatement]:
    unused = [word for word in statement.words[statement.keyword_count :] if word not in statement.read]
    if unused:
        keyword = f"{statement.words[0]} ... {unused[0] if looks_like_keyword(unused[0]) else '(a value)'}"
        yield UnreadStatement(statement.line, keyword, is_minor=unused[0] in _MINOR_WORDS)


def _unknown_qos_statements(statements: list[tuple[Statement, str]]) -> Iterator[UnreadStatement]:
    control_plane: Statement | None = None  # the opener of a section about the switch's own CPU
    opener: Statement | None = None  # the last statement about QoS outside any section, which may open one
    for statement, kind in statements:
        if control_plane and statement.indent > control_plane.indent and not kind:
            continue
        text = statement.text
        control_plane = statement if _CONTROL_PLANE.match(text) else None
        is_qos = (
            kind not in _NOT_QOS_SECTIONS or is_about_qos(_keyword_candidates(statement)) or _LOAD_BALANCING.match(text)
        )
        is_inside = opener is not None and not kind and statement.indent > opener.indent
        is_reported = (
            (is_qos or is_inside or _is_misspelt(statement.words[0])) and not control_plane and not _NOT_QOS.match(text)
        )
        if is_reported:
            is_minor = statement.prefix or _MINOR.match(text) or (is_inside and opener and _MINOR.match(opener.text))
            yield UnreadStatement(statement.line, _describe(statement, kind), bool(is_minor))
        if not is_inside:
            opener = statement if is_reported and not kind else None


@lru_cache(maxsize=1024)
def _is_misspelt(first_word: str) -> bool:
    return bool(get_close_matches(first_word.lower(), _FIRST_WORDS, cutoff=0.88))


def _keyword_candidates(statement: Statement) -> list[str]:
    """A word with capitals is a user-chosen name, unless it begins the statement."""
    return [statement.words[0], *filter(str.islower, statement.words[1:])]


def _describe(statement: Statement, kind: str, is_known: bool = False) -> str:
    """Names a statement by its keywords. A lone unknown word is never shown: it could be a mistyped password."""
    first = statement.words[0]
    shows_first = looks_like_keyword(first) and (is_known or len(statement.words) > 1)
    second = [word for word in statement.words[1:2] if word in _SECOND_WORDS]
    words = dict.fromkeys([first] * shows_first + second + qos_keywords(_keyword_candidates(statement)))
    if _LOAD_BALANCING.match(statement.text):
        return "load-balance"
    return " ".join(words) or f"a statement in {kind or 'the file'}"

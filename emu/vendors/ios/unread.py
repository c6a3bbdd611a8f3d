"""Finds what a reader of an IOS-like language left unused: whole statements, and words at the end of one."""

import re
from collections.abc import Iterator
from difflib import get_close_matches
from functools import lru_cache

from emu.vendors.base.model import UnreadStatement
from emu.vendors.ios.sections import PORT_SETTINGS, SWITCH_SETTINGS, Section
from emu.vendors.ios.statements import Statement
from emu.vendors.parsing.unread import is_about_qos, is_keyword, qos_keywords

_NOT_QOS_SECTIONS = ("", "interface", "interface profile", "port-profile", "defaults", "acl")
# These hold the user's own words, or speak of the packets that the switch itself sends.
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
    """Call it when the reader has finished."""
    settings = list(_qos_settings(top))
    used_lines = {statement.line for statement, _, is_read in settings if is_read}
    unread = list(_unknown(top.unknown))
    for statement, kind, is_read in settings:
        if statement.line not in used_lines and not statement.prefix:
            unread.append(UnreadStatement(statement.line, _keyword(statement, kind, is_known=True), is_minor=True))
        elif is_read and statement.read and not statement.prefix:
            unread += _leftover(statement)
    return unread


def _qos_settings(top: Section) -> Iterator[tuple[Statement, str, bool]]:
    """Each known statement about QoS, with its section's kind, and whether the reader looked its setting up."""
    for path, node in top.walk():
        kind = path[-3] if len(path) > 2 else ""  # a setting's path ends in: kind, section's name, key
        is_plain = kind in _NOT_QOS_SECTIONS and node.name in (*PORT_SETTINGS, *SWITCH_SETTINGS, "shut", "routed")
        if kind != "acl" and not is_plain:
            yield from ((statement, kind, node.is_read) for statement in node.values)


def _leftover(statement: Statement) -> Iterator[UnreadStatement]:
    left = [word for word in statement.words[statement.keyword_count :] if word not in statement.read]
    if left:
        keyword = f"{statement.words[0]} ... {left[0] if is_keyword(left[0]) else '(a value)'}"
        yield UnreadStatement(statement.line, keyword, is_minor=left[0] in _MINOR_WORDS)


def _unknown(statements: list[tuple[Statement, str]]) -> Iterator[UnreadStatement]:
    muted: Statement | None = None  # the opener of a section about the switch's own CPU
    opener: Statement | None = None  # the last statement about QoS outside any section, which may open one
    for statement, kind in statements:
        if muted and statement.indent > muted.indent and not kind:
            continue
        text = statement.text
        muted = statement if _CONTROL_PLANE.match(text) else None
        is_qos = kind not in _NOT_QOS_SECTIONS or is_about_qos(_keywords(statement)) or _LOAD_BALANCING.match(text)
        is_inside = opener is not None and not kind and statement.indent > opener.indent
        is_named = (is_qos or is_inside or _is_misspelt(statement.words[0])) and not muted and not _NOT_QOS.match(text)
        if is_named:
            is_minor = statement.prefix or _MINOR.match(text) or (is_inside and opener and _MINOR.match(opener.text))
            yield UnreadStatement(statement.line, _keyword(statement, kind), bool(is_minor))
        if not is_inside:
            opener = statement if is_named and not kind else None


@lru_cache(maxsize=1024)
def _is_misspelt(first_word: str) -> bool:
    return bool(get_close_matches(first_word.lower(), _FIRST_WORDS, cutoff=0.88))


def _keywords(statement: Statement) -> list[str]:
    """A word in capitals is a name of the user's, unless it begins the statement."""
    return [statement.words[0], *filter(str.islower, statement.words[1:])]


def _keyword(statement: Statement, kind: str, is_known: bool = False) -> str:
    """An unknown first word is shown only if more words follow it, as a password typed at the wrong prompt has none."""
    first = statement.words[0]
    shows_first = is_keyword(first) and (is_known or len(statement.words) > 1)
    second = [word for word in statement.words[1:2] if word in _SECOND_WORDS]
    words = dict.fromkeys([first] * shows_first + second + qos_keywords(_keywords(statement)))
    if _LOAD_BALANCING.match(statement.text):
        return "load-balance"
    return " ".join(words) or f"a statement in {kind or 'the file'}"

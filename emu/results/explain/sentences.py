"""Puts an explanation's sentences in order, with the one that names the run's main cause first."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from enum import IntEnum, auto

from emu.core.numbering import peer_port


class Rank(IntEnum):
    """Of two causes, the earlier leads: it can bring about the later, or does more harm."""

    INVALID_RUN = auto()
    DEADLOCK = auto()
    CLOSED_WINDOW = auto()
    SHORT_TIMEOUT = auto()
    FAULTY_HOST = auto()
    PAUSE_CYCLE = auto()
    WATCHDOG = auto()
    COLLAPSE = auto()
    LINK_FAILURE = auto()
    WRONG_CLASS = auto()
    HARMFUL_DROPS = auto()
    LATE_ANSWERS = auto()
    GAVE_UP = auto()
    UNFINISHED = auto()
    NOT_MEASURED = auto()
    VICTIMS = auto()
    UNFAIR_RULE = auto()
    REORDERING = auto()
    HASH_COLLISIONS = auto()
    NO_CONTROL = auto()
    SLOW_LINK = auto()
    SMALL_WINDOW = auto()
    RECOVERING = auto()
    HELD_BACK = auto()


@dataclass(frozen=True)
class Cause:
    """A sentence that can stand first, and so refers to no other."""

    rank: Rank
    text: str
    links: Collection[int] | None = None  # where it acts, by either port. None if everywhere


Sentence = str | Cause


def cause_if(leads: object, rank: Rank, text: str, links: Collection[int] | None = None) -> Sentence:
    return Cause(rank, text, links) if leads else text


def in_order(sentences: Iterable[Sentence], troubled_ports: set[int]) -> list[str]:
    """`troubled_ports` are those on the ways of the flows that did not finish. A cause elsewhere does not lead then."""

    def precedence(cause: Cause) -> tuple[bool, Rank]:
        is_near = cause.links is None or any(port in troubled_ports for n in cause.links for port in (n, peer_port(n)))
        return bool(troubled_ports) and not is_near, cause.rank

    given = list(sentences)
    causes = [each for each in given if isinstance(each, Cause)]
    lead = [min(causes, key=precedence)] if causes else []
    lead += [each for each in causes if each.rank == Rank.GAVE_UP and each not in lead][:1]
    rest = [each.text if isinstance(each, Cause) else each for each in given if each not in lead]
    return list(dict.fromkeys([" ".join(each.text for each in lead)] * bool(lead) + rest))

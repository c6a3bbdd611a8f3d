"""Which of a scenario's connections stand for its RoCE traffic."""

from collections import Counter

from emu.plan.connections import ConnectionPlan
from emu.plan.enums import Transport
from emu.plan.model import Plan

_OF_MARKS = frozenset({"cnp", "ecn_echo"})
_ENDLESS_BYTES = 10**15


def heeds_marks(connection: ConnectionPlan) -> bool:
    return not _OF_MARKS.isdisjoint(connection.nic.signals)


def between_hosts(plan: Plan) -> list[ConnectionPlan]:
    """Those that cross a switch, from one host to another."""
    return [each for each in plan.connections if len(each.path) > 1 and plan.reducers.isdisjoint((each.src, each.dst))]


def roce_between_hosts(plan: Plan) -> list[ConnectionPlan]:
    return [each for each in between_hosts(plan) if each.transport is Transport.ROCE]


def typical_connection(plan: Plan) -> ConnectionPlan:
    """One of the entry that ECN thresholds bear on most: RoCE that heeds marks, is marked, and has the most data."""
    entry_bytes, first = Counter[int](), dict[int, ConnectionPlan]()
    for each in plan.connections:
        entry_bytes[each.entry] += each.size_bytes or _ENDLESS_BYTES
        first.setdefault(each.entry, each)

    def weight(each: ConnectionPlan) -> tuple[bool, bool, bool, int]:
        is_marked = any(plan.ports[index].marker_of(each.nic) for index in each.path)
        return each.transport is Transport.ROCE, heeds_marks(each), is_marked, entry_bytes[each.entry]

    return max(first.values(), key=weight)


def tcp_priorities(plan: Plan) -> frozenset[int]:
    """Those that carry only TCP, whose drops are how it learns of congestion."""
    found: dict[bool, set[int]] = {True: set(), False: set()}
    for each in plan.connections:
        data, acks, cnps = plan.ports[each.path[-1]].priorities_of(each.nic)
        found[each.transport is Transport.TCP] |= (
            {data, acks} if each.transport is Transport.TCP else {data, acks, cnps}
        )
    return frozenset(found[True] - found[False])

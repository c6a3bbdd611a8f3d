"""The ideal time of a flow whose packets take several paths, or several queue pairs.

Their order is then not known, so this is a bound that no order beats. Take the packets of some size or more, and any
set of links that each must cross one of. Those links are busy for at least the packets' time at their joint rate, and
apart from that, one packet still has to make the whole trip.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise

from emu.core.time import wire_time_ps
from emu.plan import forwarding
from emu.plan.model import Plan

Path = tuple[int, ...]


class PathSet:
    """Every way that some senders' packets may take between the same two hosts, in some epochs of routing."""

    def __init__(self, plan: Plan, senders: Sequence[int], periods: Iterable[int]) -> None:
        self._plan = plan
        self._onward: dict[int, set[int]] = defaultdict(set)
        lengths = set()
        for period in periods:
            for sender in senders:
                lengths.add(self._add(sender, period))
        path = plan.path_of(senders[0])
        self._last = path[-1]
        self._cuts: list[set[int]] = []
        self._quickest: list[Path] = []
        self._walk(path[0], max(lengths))
        self.only_path = self._quickest[0] if all(len(each) <= 1 for each in self._onward.values()) else None

    def transit_ps(self, wire_bytes: int) -> int:
        """Of a lone packet, on the quickest way."""
        return min(self._plan.transit_ps(path, wire_bytes) for path in self._quickest)

    def least_time_ps(self, packets: Counter[int]) -> int:
        """Until all these have arrived, given by their wire bytes."""
        return max(
            self.transit_ps(size) + max(self._wait_ps(cut, packets, size) for cut in self._cuts) for size in packets
        )

    def _wait_ps(self, cut: set[int], packets: Counter[int], least_bytes: int) -> int:
        """For which these links send such packets, less the one on each that the trip itself counts."""
        ports = [self._plan.ports[index] for index in cut]
        rate_bps, tunnel_bytes = sum(port.rate_bps for port in ports), min(port.tunnel_bytes for port in ports)
        rounding_ps = len(cut) > 1  # each link rounds a packet's time on its own
        busy_ps = sum(
            count * (wire_time_ps(size + tunnel_bytes, rate_bps) - rounding_ps)
            for size, count in packets.items()
            if size >= least_bytes
        )
        return max(busy_ps - len(cut) * (wire_time_ps(least_bytes + tunnel_bytes, rate_bps) + rounding_ps), 0)

    def _add(self, sender: int, period: int) -> int:
        path = self._plan.path_of(sender, period)
        if not forwarding.is_multipath(self._plan, sender):
            for index, onward in pairwise(path):
                self._onward[index].add(onward)
            return len(path)
        ways = forwarding.next_hops_by_switch(self._plan, sender, period)
        for ports in [[self._plan.ports[path[0]]], *ways.values()]:
            for port in ports:
                self._onward[port.index].update(each.index for each in ways.get(port.peer, ()))
        return len(ways) + 1

    def _walk(self, first: int, most_links: int) -> None:
        """Link by link. Of ways that treat a packet alike, only the one of least latency is followed."""
        plan = self._plan
        reached: list[Path] = [(first,)]
        while reached and len(reached[0]) <= most_links:
            if not self._quickest:
                self._cuts.append({path[-1] for path in reached})
            self._quickest += [path for path in reached if path[-1] == self._last]
            longer = [(*path, index) for path in reached for index in self._onward[path[-1]] if index not in path]
            longer.sort(key=plan.latency_ps, reverse=True)
            reached = list({(path[-1], *map(self._kind_of, path)): path for path in longer}.values())
        self._cuts.append({self._last})

    def _kind_of(self, index: int) -> tuple[int, int, bool]:
        port = self._plan.ports[index]
        return port.rate_bps, port.tunnel_bytes, port.switch is not None and port.switch.cuts_through

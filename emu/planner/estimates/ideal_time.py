"""Closed forms for an empty fabric."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from emu.core import roce, tcp
from emu.core.time import NEVER, wire_time_ps
from emu.plan import forwarding
from emu.plan.connections import ConnectionPlan
from emu.plan.enums import Transport
from emu.plan.model import Plan
from emu.planner.estimates.multipath_bound import PathSet


def packet_runs(connection: ConnectionPlan, size_bytes: int) -> list[tuple[int, int]]:
    """The data packets of one message in order, as (wire bytes, how many)."""
    mtu_bytes = connection.nic.mtu_bytes
    packets = -(-size_bytes // mtu_bytes)

    def wire_bytes(first: bool, last: bool) -> int:
        payload_bytes = size_bytes - (packets - 1) * mtu_bytes if last else mtu_bytes
        if connection.transport is Transport.TCP:
            return tcp.wire_bytes(payload_bytes, 0)
        return roce.wire_bytes(
            roce.data_opcode(connection.verb, first, last), payload_bytes, connection.nic.tunnel_bytes
        )

    if packets == 1:
        return [(wire_bytes(True, True), 1)]
    middle = [(wire_bytes(False, False), packets - 2)] if packets > 2 else []
    return [(wire_bytes(True, False), 1), *middle, (wire_bytes(False, True), 1)]


class IdealTimes:
    """How long flows would take alone: until the last ACK arrives, or for a READ the last response."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._path_sets: dict[tuple[object, ...], PathSet] = {}

    def fct_ps(self, flow: Sequence[ConnectionPlan], end_ps: int = NEVER) -> int | None:
        """Every path counts that routing offered the flow before it ended."""
        plan, first = self._plan, flow[0]
        if first.size_bytes is None or first.transport is Transport.RAW or first.storage or first.channel is not None:
            return None
        if len(flow) == 1 and plan.routing.is_static:
            return _one_path_ps(plan, first, first.path) + plan.transit_ps(first.return_path, _back_wire_bytes(first))
        starts_ps = [*(period.start_ps for period in plan.routing.periods), NEVER]
        periods = tuple(
            n for n, span in enumerate(pairwise(starts_ps)) if span[0] <= end_ps and span[1] >= first.start_ps
        )
        there = self._path_set([each.src_qp for each in flow], periods)
        back_ps = self._path_set([each.dst_qp for each in flow], periods).transit_ps(_back_wire_bytes(first))
        if len(flow) == 1 and there.only_path:
            return _one_path_ps(plan, first, there.only_path) + back_ps
        packets = [_packets_of(each) for each in flow]
        paced_ps = max(_paced_ps(each, own, there) for each, own in zip(flow, packets, strict=True))
        return max(there.least_time_ps(sum(packets, Counter())), paced_ps) + back_ps

    def _path_set(self, senders: list[int], periods: tuple[int, ...]) -> PathSet:
        plan = self._plan
        paths = {plan.path_of(sender, period) for sender in senders for period in periods}
        ends = plan.path_of(senders[0])
        key = (periods, ends[0], ends[-1]) if forwarding.is_multipath(plan, senders[0]) else (frozenset(paths),)
        if key not in self._path_sets:
            self._path_sets[key] = PathSet(plan, senders, periods)
        return self._path_sets[key]


def _messages_of(connection: ConnectionPlan) -> list[tuple[list[tuple[int, int]], int]]:
    """In order: a message's packets, and how many such messages there are."""
    messages, rest_bytes = divmod(connection.size_bytes or 0, connection.message_bytes)
    sizes = ((connection.message_bytes, messages), (rest_bytes, 1))
    return [(packet_runs(connection, size_bytes), times) for size_bytes, times in sizes if size_bytes and times]


def _packets_of(connection: ConnectionPlan) -> Counter[int]:
    packets: Counter[int] = Counter()
    for runs, times in _messages_of(connection):
        for wire_bytes, count in runs:
            packets[wire_bytes] += count * times
    return packets


def _paced_ps(connection: ConnectionPlan, packets: Counter[int], paths: PathSet) -> int:
    """Until its last packet arrives, if only its `rate` holds that back."""
    if connection.rate_bps is None:
        return 0
    last_bytes = _messages_of(connection)[-1][0][-1][0]
    gaps_ps = sum(count * wire_time_ps(size, connection.rate_bps) for size, count in packets.items())
    return gaps_ps - wire_time_ps(last_bytes, connection.rate_bps) + paths.transit_ps(last_bytes)


def _one_path_ps(plan: Plan, connection: ConnectionPlan, path: tuple[int, ...]) -> int:
    """Until its last packet arrives."""
    ports = [plan.ports[index] for index in path]
    pipeline = _Pipeline(
        min(connection.rate_bps or ports[0].rate_bps, ports[0].rate_bps),
        [port.rate_bps for port in ports],
        [plan.cuts_through_at(path, position) for position in range(len(path))],
        [port.tunnel_bytes for port in ports],
    )
    for runs, times in _messages_of(connection):
        pipeline.repeat(runs, times)
    return pipeline.free_ps[-1] + plan.latency_ps(path)


def _back_wire_bytes(connection: ConnectionPlan) -> int:
    if connection.transport is Transport.TCP:
        return tcp.wire_bytes(0, 0)
    opcode = roce.READ_REQUEST if connection.verb == roce.READ else roce.ACKNOWLEDGE
    return roce.wire_bytes(opcode, 0, connection.nic.tunnel_bytes)


class _Pipeline:
    """When each link of a path is free again, for packets that are paced into it one after another."""

    def __init__(self, pacing_bps: int, rates_bps: list[int], at_once: list[bool], tunnel_bytes: list[int]) -> None:
        self._tunnel_bytes = tunnel_bytes
        self._at_once = at_once
        self._pacing_bps = pacing_bps
        self._rates_bps = rates_bps
        self._next_start_ps = 0
        self.free_ps = [0] * len(rates_bps)

    def repeat(self, runs: list[tuple[int, int]], times: int) -> None:
        """Send a message so many times. After the first few, each adds what the one before did."""
        exact = min(times, 64)
        before = self._state()
        for _ in range(exact):
            before = self._state()
            for wire_bytes, packets in runs:
                self._send(wire_bytes, packets)
        self._next_start_ps, *self.free_ps = (
            now + (now - then) * (times - exact) for now, then in zip(self._state(), before, strict=True)
        )

    def _state(self) -> list[int]:
        return [self._next_start_ps, *self.free_ps]

    def _send(self, wire_bytes: int, packets: int) -> None:
        """Equal packets: the last is through a link when the first was, plus the slowest stage's time for the rest."""
        gap_ps = wire_time_ps(wire_bytes, self._pacing_bps)
        first_ps = self._next_start_ps
        last_ps = first_ps + (packets - 1) * gap_ps
        self._next_start_ps = last_ps + gap_ps
        for link, rate_bps in enumerate(self._rates_bps):
            time_ps = wire_time_ps(wire_bytes + self._tunnel_bytes[link], rate_bps)
            first_ps = max(first_ps, self.free_ps[link]) + time_ps
            last_ps = max(last_ps + time_ps, first_ps + (packets - 1) * time_ps)
            self.free_ps[link] = last_ps
            if self._at_once[link]:
                first_ps, last_ps = first_ps - time_ps, last_ps - time_ps

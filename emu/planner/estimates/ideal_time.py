"""The ideal completion time of a flow: how long it would take alone in the fabric, with no window limit."""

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
    """The data packets of one message in order, as runs of equal packets: (wire bytes, count)."""
    mtu_bytes = connection.qp_settings.mtu_bytes
    packets = -(-size_bytes // mtu_bytes)

    def wire_bytes(first: bool, last: bool) -> int:
        payload_bytes = size_bytes - (packets - 1) * mtu_bytes if last else mtu_bytes
        if connection.transport is Transport.TCP:
            return tcp.wire_bytes(payload_bytes, 0)
        return roce.wire_bytes(
            roce.data_opcode(connection.verb, first, last), payload_bytes, connection.qp_settings.tunnel_bytes
        )

    if packets == 1:
        return [(wire_bytes(True, True), 1)]
    middle = [(wire_bytes(False, False), packets - 2)] if packets > 2 else []
    return [(wire_bytes(True, False), 1), *middle, (wire_bytes(False, True), 1)]


class IdealTimes:
    """A flow is complete when its last ACK arrives, or for a READ its last response."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._path_sets: dict[tuple[object, ...], PathSet] = {}

    def fct_ps(self, flow: Sequence[ConnectionPlan], end_ps: int = NEVER) -> int | None:
        """None if the flow has no ideal time. Every path counts that routing offered it before `end_ps`."""
        plan, first = self._plan, flow[0]
        if first.size_bytes is None or first.transport is Transport.RAW or first.storage or first.channel is not None:
            return None
        if len(flow) == 1 and plan.routing.is_static:
            return _one_path_ps(plan, first, first.path) + plan.transit_ps(first.return_path, _reply_wire_bytes(first))
        starts_ps = [*(period.start_ps for period in plan.routing.periods), NEVER]
        periods = tuple(
            n for n, span in enumerate(pairwise(starts_ps)) if span[0] <= end_ps and span[1] >= first.start_ps
        )
        forward_paths = self._path_set([connection.src_qp for connection in flow], periods)
        return_paths = self._path_set([connection.dst_qp for connection in flow], periods)
        reply_ps = return_paths.transit_ps(_reply_wire_bytes(first))
        if len(flow) == 1 and forward_paths.only_path:
            return _one_path_ps(plan, first, forward_paths.only_path) + reply_ps
        packets = [_packets_of(connection) for connection in flow]
        paced_ps = max(
            _paced_ps(connection, counts, forward_paths) for connection, counts in zip(flow, packets, strict=True)
        )
        return max(forward_paths.min_time_ps(sum(packets, Counter())), paced_ps) + reply_ps

    def _path_set(self, queue_pairs: list[int], periods: tuple[int, ...]) -> PathSet:
        plan = self._plan
        paths = {plan.path_of(queue_pair, period) for queue_pair in queue_pairs for period in periods}
        first_path = plan.path_of(queue_pairs[0])
        key = (
            (periods, first_path[0], first_path[-1])
            if forwarding.is_multipath(plan, queue_pairs[0])
            else (frozenset(paths),)
        )
        if key not in self._path_sets:
            self._path_sets[key] = PathSet(plan, queue_pairs, periods)
        return self._path_sets[key]


def _messages_of(connection: ConnectionPlan) -> list[tuple[list[tuple[int, int]], int]]:
    """The connection's messages in order, as runs of equal messages: (their `packet_runs`, count)."""
    messages, rest_bytes = divmod(connection.size_bytes or 0, connection.message_bytes)
    sizes = ((connection.message_bytes, messages), (rest_bytes, 1))
    return [(packet_runs(connection, size_bytes), repeats) for size_bytes, repeats in sizes if size_bytes and repeats]


def _packets_of(connection: ConnectionPlan) -> Counter[int]:
    """The number of packets of each size on the wire."""
    packets: Counter[int] = Counter()
    for runs, repeats in _messages_of(connection):
        for wire_bytes, count in runs:
            packets[wire_bytes] += count * repeats
    return packets


def _paced_ps(connection: ConnectionPlan, packets: Counter[int], paths: PathSet) -> int:
    """When the last packet arrives, if only the connection's `rate` limits it."""
    if connection.rate_bps is None:
        return 0
    last_bytes = _messages_of(connection)[-1][0][-1][0]
    gaps_ps = sum(count * wire_time_ps(size, connection.rate_bps) for size, count in packets.items())
    return gaps_ps - wire_time_ps(last_bytes, connection.rate_bps) + paths.transit_ps(last_bytes)


def _one_path_ps(plan: Plan, connection: ConnectionPlan, path: tuple[int, ...]) -> int:
    """When the last packet arrives, if all take this path."""
    ports = [plan.ports[index] for index in path]
    pipeline = _Pipeline(
        min(connection.rate_bps or ports[0].rate_bps, ports[0].rate_bps),
        [port.rate_bps for port in ports],
        [plan.cuts_through_at(path, position) for position in range(len(path))],
        [port.tunnel_bytes for port in ports],
    )
    for runs, repeats in _messages_of(connection):
        pipeline.repeat(runs, repeats)
    return pipeline.free_ps[-1] + plan.latency_ps(path)


def _reply_wire_bytes(connection: ConnectionPlan) -> int:
    if connection.transport is Transport.TCP:
        return tcp.wire_bytes(0, 0)
    opcode = roce.READ_REQUEST if connection.verb == roce.READ else roce.ACKNOWLEDGE
    return roce.wire_bytes(opcode, 0, connection.qp_settings.tunnel_bytes)


class _Pipeline:
    """Tracks when each link of a path becomes free, as paced packets are sent along it."""

    def __init__(
        self, pacing_bps: int, rates_bps: list[int], cuts_through: list[bool], tunnel_bytes: list[int]
    ) -> None:
        self._tunnel_bytes = tunnel_bytes
        self._cuts_through = cuts_through
        self._pacing_bps = pacing_bps
        self._rates_bps = rates_bps
        self._next_start_ps = 0
        self.free_ps = [0] * len(rates_bps)

    def repeat(self, runs: list[tuple[int, int]], repeats: int) -> None:
        """Send the same message repeatedly. After the first 64, each is taken to add as much time as the one before."""
        exact = min(repeats, 64)
        before = self._state()
        for _ in range(exact):
            before = self._state()
            for wire_bytes, packets in runs:
                self._send(wire_bytes, packets)
        self._next_start_ps, *self.free_ps = (
            now + (now - then) * (repeats - exact) for now, then in zip(self._state(), before, strict=True)
        )

    def _state(self) -> list[int]:
        return [self._next_start_ps, *self.free_ps]

    def _send(self, wire_bytes: int, packets: int) -> None:
        """Send equal packets. The last leaves a link later than the first by the slowest stage's time for the rest."""
        gap_ps = wire_time_ps(wire_bytes, self._pacing_bps)
        first_ps = self._next_start_ps
        last_ps = first_ps + (packets - 1) * gap_ps
        self._next_start_ps = last_ps + gap_ps
        for link, rate_bps in enumerate(self._rates_bps):
            time_ps = wire_time_ps(wire_bytes + self._tunnel_bytes[link], rate_bps)
            first_ps = max(first_ps, self.free_ps[link]) + time_ps
            last_ps = max(last_ps + time_ps, first_ps + (packets - 1) * time_ps)
            self.free_ps[link] = last_ps
            if self._cuts_through[link]:
                first_ps, last_ps = first_ps - time_ps, last_ps - time_ps

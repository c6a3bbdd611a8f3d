"""Estimates a training step's time at any scale, without running it. Only scaling.py uses the estimate.

A collective's time has two parts: how long its busiest link is busy, and how long its longest chain of dependent
messages takes. In a ring the two overlap, and in other layouts they add up. All collectives of one name are assumed
to run at the same time. Times are in picoseconds, scaled back up to those of the unscaled step.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from math import ceil, log2
from typing import NamedTuple

from emu.core import roce
from emu.core.time import SECOND
from emu.plan import forwarding
from emu.plan.collectives import ROOT, Rings
from emu.plan.connections import ConnectionPlan
from emu.plan.jobs import COMPUTE, LAUNCH, Channel, CollectivePlan, GroupPlan, JobPlan
from emu.plan.model import Plan
from emu.planner.collectives.layout import scaled_chunk_bytes

FORWARD, BACKWARD = "forward", "backward"  # the names under which transfers between pipeline stages are grouped
_BYTE_PS_AT_1_BPS = 8 * SECOND
_ACK_BYTES: int = roce.wire_bytes(roce.ACKNOWLEDGE, 0, 0)
_INITIAL_SEGMENTS = 10
_MAX_REDUCER_LAG = 0.12  # of a chunk's time


class _RoundTimes(NamedTuple):
    alone_ps: float  # of a round that has its links to itself
    busy_ps: float  # how long a round occupies its busiest link
    queued_ps: float  # of a round that waits for that link, counted from when it gets the link
    slow_start_ps: float  # how much longer the first round takes, while TCP opens its windows


@dataclass
class Phase:
    """One phase of all the collectives that share a name. Amounts are for one round of the unscaled step."""

    group: GroupPlan  # the one with the longest chain
    chain: list[Channel]
    port_bytes: dict[str, Counter[int]] = field(default_factory=lambda: defaultdict(Counter))  # by sender and port
    channels: int = 1  # of a ring, that share one NIC, so that their messages all end together
    fabric_ps: float = 0.0  # how long the busiest port or rate limiter is busy
    server_ps: float = 0.0  # the same for the busiest link or CPU inside a server


class StepModel:
    def __init__(self, plan: Plan, unscaled: JobPlan, chunk_bytes: int) -> None:
        """`unscaled` is the Plan's training job as it would be at a scale of 1."""
        self._plan = plan
        self._job = unscaled
        self._chunk_bytes = chunk_bytes
        self.connections: dict[Channel, list[ConnectionPlan]] = defaultdict(list)
        for connection in plan.connections:
            if connection.entry == unscaled.entry:
                self.connections[connection.src, connection.dst, connection.channel or 0].append(connection)
        by_name: dict[str, list[CollectivePlan]] = defaultdict(list)
        order = {rank: number for number, rank in enumerate(unscaled.programs)}
        self._names = [_name_of(collective, order) for collective in unscaled.collectives]
        for name, collective in zip(self._names, unscaled.collectives, strict=True):
            by_name[name].append(collective)
        self.phases: dict[str, list[Phase]] = {}
        for name, collectives in by_name.items():
            by_position: dict[int, list[GroupPlan]] = defaultdict(list)
            for collective in collectives:
                for position, groups in enumerate(collective.phases):
                    by_position[position] += groups
            self.phases[name] = [self._phase(groups) for groups in by_position.values() if groups]

    def step_ps(self, scale: float, slowdowns: Mapping[str, float], serialized: bool = False) -> float:
        """`slowdowns` says, by a collective's name, how many times slower the fabric carries it than it could.

        Overlapping rounds fill each other's gaps, unless they are `serialized`. A real step lies between the two.
        """
        return self._run_programs(self._times_by_name(scale, slowdowns), serialized)

    def rounds_ps(self, scale: float, slowdowns: Mapping[str, float]) -> dict[str, tuple[float, float]]:
        """By a collective's name: a first round's time alone, and what each adds to a backlog."""
        by_name = self._times_by_name(scale, slowdowns)
        return {name: (times.alone_ps + times.slow_start_ps, times.busy_ps) for name, times in by_name.items()}

    def _times_by_name(self, scale: float, slowdowns: Mapping[str, float]) -> dict[str, _RoundTimes]:
        times = {}
        for name, phases in self.phases.items():
            parts = [self._times_ps(phase, scale, slowdowns.get(name, 1.0)) for phase in phases]
            alone_ps, busy_ps, queued_ps, slow_start_ps = zip(*parts, strict=True)
            intra_server_ps = sum(
                time_ps for time_ps, phase in zip(busy_ps, phases, strict=True) if not phase.port_bytes
            )
            scaled_ps = (sum(alone_ps), max(*busy_ps, intra_server_ps), sum(queued_ps), sum(slow_start_ps))
            times[name] = _RoundTimes(*(time_ps / scale for time_ps in scaled_ps))
        return times

    def _phase(self, groups: list[GroupPlan]) -> Phase:
        plan, server = self._plan, self._plan.server
        chains = ((group, chain) for group in groups for chain in _chains(group))
        phase = Phase(*max(chains, key=lambda pair: (sum(map(self._latency_ps, pair[1])), len(pair[1]))))
        fabric_ps: dict[object, float] = defaultdict(float)
        server_ps: dict[object, float] = defaultdict(float)
        for group in groups:
            for channel, messages in group.channel_messages():
                size_bytes, is_intra_server = messages * group.message_bytes, channel not in self.connections
                if is_intra_server or self._job.uses_tcp:
                    time_ps = (
                        size_bytes
                        * _BYTE_PS_AT_1_BPS
                        / (server.link_rate_bps if is_intra_server else server.tcp_rate_bps)
                    )
                    server_ps[is_intra_server, "out", channel[0]] += time_ps
                    server_ps[is_intra_server, "in", channel[1]] += time_ps
                for connection in self.connections.get(channel, ()):
                    connection_bytes = size_bytes / len(self.connections[channel])
                    fabric_ps["rate", connection.index] += (
                        connection_bytes * _BYTE_PS_AT_1_BPS / connection.rate_bps if connection.rate_bps else 0
                    )
                    for index, share in forwarding.load_shares(plan, connection).items():
                        phase.port_bytes[connection.src][index] += ceil(connection_bytes * share)
                        fabric_ps[index] += connection_bytes * share * _BYTE_PS_AT_1_BPS / plan.ports[index].rate_bps
        if isinstance(phase.group.layout, Rings):
            senders = Counter(
                channel[0] for channel, _ in phase.group.channel_messages() if channel in self.connections
            )
            phase.channels = max(senders.values(), default=1)
        phase.fabric_ps, phase.server_ps = (max(busy.values(), default=0.0) for busy in (fabric_ps, server_ps))
        return phase

    def _latency_ps(self, channel: Channel) -> int:
        return max(
            (self._plan.latency_ps(connection.path) for connection in self.connections.get(channel, ())), default=0
        )

    def _times_ps(self, phase: Phase, scale: float, slowdown: float) -> _RoundTimes:
        """The phase's times at this scale, before they are scaled back up."""
        group, server = phase.group, self._plan.server
        unscaled_bytes = group.chunks * group.message_bytes
        piece_bytes = ceil(unscaled_bytes * scale)
        chunks = ceil(
            piece_bytes / (scaled_chunk_bytes(self._chunk_bytes, scale) if phase.port_bytes else self._chunk_bytes)
        )
        message_bytes = piece_bytes / chunks
        hops_ps, sending_ps, slow_starts_ps, growth = [], 0.0, [0.0], 1.0
        for channel in phase.chain:
            if channel not in self.connections:
                serialization_ps = message_bytes * _BYTE_PS_AT_1_BPS / server.link_rate_bps
                hops_ps.append(serialization_ps + (server.step_overhead_ps + server.link_latency_ps) * scale)
                sending_ps = max(sending_ps, serialization_ps)
                continue
            first, count = self.connections[channel][0], len(self.connections[channel])
            mtu_bytes = first.qp_settings.mtu_bytes
            header_bytes = first.qp_settings.full_wire_bytes - mtu_bytes
            wire_bytes = message_bytes + count * (ceil(message_bytes / count / mtu_bytes) * header_bytes + _ACK_BYTES)
            if channel[0] in self._plan.reducers:  # it is paced, and never makes up for a chunk that came late
                wire_bytes += min(mtu_bytes, _MAX_REDUCER_LAG * message_bytes)
            growth = max(growth, wire_bytes / message_bytes)
            rate_bps = min(self._plan.ports[index].rate_bps for index in first.path)
            serialization_ps = phase.channels * wire_bytes * _BYTE_PS_AT_1_BPS / rate_bps
            packet_bytes = ceil(min(message_bytes / count, mtu_bytes)) + header_bytes
            transit_ps = max(
                self._plan.transit_ps(connection.path, packet_bytes) for connection in self.connections[channel]
            )
            hop_ps = serialization_ps * slowdown + transit_ps - packet_bytes * _BYTE_PS_AT_1_BPS / rate_bps
            if channel[0] not in self._plan.reducers:
                hop_ps += server.step_overhead_ps * scale
            if self._job.uses_tcp:
                cores_ps = message_bytes * _BYTE_PS_AT_1_BPS / server.tcp_rate_bps
                hop_ps, serialization_ps = (
                    hop_ps + 2 * cores_ps + server.tcp_latency_ps * scale,
                    max(serialization_ps, cores_ps),
                )
                rtt_ps = self._plan.base_rtt_ps(first)
                wanted_bytes = min(rate_bps * rtt_ps / _BYTE_PS_AT_1_BPS, piece_bytes * len(group.nodes))
                slow_starts_ps.append(rtt_ps * ceil(log2(max(wanted_bytes / (_INITIAL_SEGMENTS * mtu_bytes), 1))))
            hops_ps.append(hop_ps)
            sending_ps = max(sending_ps, serialization_ps)
        busy_ps = max(phase.fabric_ps * growth * slowdown, phase.server_ps) * piece_bytes / unscaled_bytes
        if isinstance(group.layout, Rings):
            queued_ps = busy_ps + max(hops_ps) - sending_ps
            return _RoundTimes(
                max(queued_ps, sum(hops_ps) + (chunks - 1) * sending_ps), busy_ps, queued_ps, max(slow_starts_ps)
            )
        alone_ps = busy_ps + sum(hops_ps) - sending_ps
        return _RoundTimes(alone_ps, busy_ps, alone_ps, sum(slow_starts_ps))

    def _run_programs(self, times: dict[str, _RoundTimes], serialized: bool) -> float:
        """One rank stands for each pipeline stage, since all of a stage's ranks do the same."""
        job = self._job
        assert job.training is not None
        ranks = list(job.programs)[:: len(job.programs) // job.training.parallel["pipeline"]]
        clocks_ps, positions = dict.fromkeys(ranks, 0.0), dict.fromkeys(ranks, 0)
        ends_ps: dict[int, float] = {}  # by collective, of its latest round
        free_ps: dict[int, float] = {}  # and when that leaves its busiest link
        arrivals_ps: dict[int, deque[float]] = defaultdict(deque)
        while any(positions[rank] < len(job.programs[rank]) for rank in ranks):
            for rank in ranks:
                program = job.programs[rank]
                while positions[rank] < len(program):
                    action, operand = program[positions[rank]]
                    if action == COMPUTE:
                        clocks_ps[rank] += operand
                    elif job.collectives[operand].is_point_to_point and job.collectives[operand].ranks[1] == rank:
                        if action != LAUNCH:
                            if not arrivals_ps[operand]:
                                break
                            clocks_ps[rank] = max(clocks_ps[rank], arrivals_ps[operand].popleft())
                    elif action == LAUNCH:
                        round_times, now_ps = times[self._names[operand]], clocks_ps[rank]
                        start_ps = max(now_ps, free_ps.get(operand, now_ps + round_times.slow_start_ps))
                        late_ps = round_times.slow_start_ps * (operand not in free_ps)
                        after_ps = ends_ps[operand] + round_times.busy_ps if serialized and operand in ends_ps else 0
                        ends_ps[operand] = max(
                            now_ps + late_ps + round_times.alone_ps, start_ps + round_times.queued_ps, after_ps
                        )
                        free_ps[operand] = start_ps + round_times.busy_ps
                        arrivals_ps[operand].append(ends_ps[operand])
                    else:
                        clocks_ps[rank] = max(clocks_ps[rank], ends_ps[operand])
                    positions[rank] += 1
        return max(*clocks_ps.values(), 1.0)


def _name_of(collective: CollectivePlan, rank_order: dict[str, int]) -> str:
    if not collective.is_point_to_point:
        return collective.name
    sender, receiver = collective.ranks
    return FORWARD if rank_order[sender] < rank_order[receiver] else BACKWARD


def _chains(group: GroupPlan) -> Iterator[list[Channel]]:
    """The channels that a few sample pieces cross, from where each starts to the farthest node that receives it."""
    layout = group.layout
    starters = [node for node in range(group.rank_count) if layout.initial_pieces(node)]
    for start in dict.fromkeys([*starters[:2], *starters[-2:]]):
        pieces = layout.initial_pieces(start)
        for piece in pieces[:: max(len(pieces) // 2, 1)]:
            reduce_path = [start]
            while (parent := layout.reduce_to(piece, reduce_path[-1])) != ROOT:
                reduce_path.append(parent)
            parents, frontier = {}, [reduce_path[-1]]
            for node in frontier:
                children = layout.broadcast_to(piece, node)
                parents.update(dict.fromkeys(children, node))
                frontier += children
            broadcast_path = [frontier[-1]]
            while broadcast_path[-1] in parents:
                broadcast_path.append(parents[broadcast_path[-1]])
            nodes = reduce_path + broadcast_path[-2::-1]
            yield [(group.nodes[a], group.nodes[b], layout.channel_of(piece)) for a, b in pairwise(nodes)]

"""Estimates a training step's time at any scale, without running it. It serves only to judge a scale.

A collective takes the time for which its busiest link is busy, and that of its longest chain of messages. A ring does
both at once, and other layouts one after the other. All collectives of one name are taken to run together. Times are
in picoseconds, scaled back up.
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
from emu.planner.collectives.layout import SEND, scaled_chunk_bytes

FORWARD, BACKWARD = "forward", "backward"  # the names of a pipeline's handovers
_BIT_PS = 8 * SECOND  # a byte's time at one bit a second
_ACK_BYTES: int = roce.wire_bytes(roce.ACKNOWLEDGE, 0, 0)
_INITIAL_SEGMENTS = 10
_MOST_REDUCER_LAG = 0.12  # of a chunk's time


class _Times(NamedTuple):
    alone_ps: float  # of a round that has its links to itself
    busy_ps: float  # for which it keeps its busiest link busy
    queued_ps: float  # of a round that waits for that link, from when it gets it
    opening_ps: float  # what the first round takes more, while TCP opens its windows


@dataclass
class Phase:
    """One phase of all the collectives of a name. Amounts are of one round of the whole step."""

    group: GroupPlan  # the one with the longest chain
    chain: list[Channel]
    port_bytes: dict[str, Counter[int]] = field(default_factory=lambda: defaultdict(Counter))  # by sending host
    channels: int = 1  # of a ring, that one NIC serves in turn, so that their messages all end together
    fabric_ps: float = 0.0  # for which the busiest port or rate limiter is busy
    server_ps: float = 0.0  # and the busiest link or cores in a server


class StepModel:
    def __init__(self, plan: Plan, whole: JobPlan, chunk_bytes: int) -> None:
        """`whole` is the Plan's training job as it would be at a scale of 1."""
        self._plan = plan
        self._job = whole
        self._chunk_bytes = chunk_bytes
        self.connections: dict[Channel, list[ConnectionPlan]] = defaultdict(list)
        for each in plan.connections:
            if each.entry == whole.entry:
                self.connections[each.src, each.dst, each.channel or 0].append(each)
        alike: dict[str, list[CollectivePlan]] = defaultdict(list)
        order = {rank: number for number, rank in enumerate(whole.programs)}
        self._names = [
            each.name if each.op != SEND else FORWARD if order[each.ranks[0]] < order[each.ranks[1]] else BACKWARD
            for each in whole.collectives
        ]
        for name, collective in zip(self._names, whole.collectives, strict=True):
            alike[name].append(collective)
        self.phases: dict[str, list[Phase]] = {}
        for name, collectives in alike.items():
            by_position: dict[int, list[GroupPlan]] = defaultdict(list)
            for collective in collectives:
                for position, groups in enumerate(collective.phases):
                    by_position[position] += groups
            self.phases[name] = [self._phase(groups) for groups in by_position.values() if groups]

    def step_ps(self, scale: float, slowdowns: Mapping[str, float], in_turn: bool = False) -> float:
        """`slowdowns` says, by a collective's name, how many times slower the fabric carries it than it could.

        Rounds that overlap fill each other's gaps, or `in_turn` do not. A real step lies between the two.
        """
        return self._run_programs(self._times_by_name(scale, slowdowns), in_turn)

    def rounds_ps(self, scale: float, slowdowns: Mapping[str, float]) -> dict[str, tuple[float, float]]:
        """By a collective's name: a first round's time alone, and what each adds to a backlog."""
        times = self._times_by_name(scale, slowdowns)
        return {name: (each.alone_ps + each.opening_ps, each.busy_ps) for name, each in times.items()}

    def _times_by_name(self, scale: float, slowdowns: Mapping[str, float]) -> dict[str, _Times]:
        times = {}
        for name, phases in self.phases.items():
            parts = [self._times_ps(phase, scale, slowdowns.get(name, 1.0)) for phase in phases]
            alone_ps, busy_ps, queued_ps, opening_ps = zip(*parts, strict=True)
            inner_ps = sum(each for each, phase in zip(busy_ps, phases, strict=True) if not phase.port_bytes)
            scaled_ps = (sum(alone_ps), max(*busy_ps, inner_ps), sum(queued_ps), sum(opening_ps))
            times[name] = _Times(*(each / scale for each in scaled_ps))
        return times

    def _phase(self, groups: list[GroupPlan]) -> Phase:
        plan, server = self._plan, self._plan.server
        chains = ((group, chain) for group in groups for chain in _chains(group))
        phase = Phase(*max(chains, key=lambda each: (sum(map(self._latency_ps, each[1])), len(each[1]))))
        fabric_ps: dict[object, float] = defaultdict(float)
        server_ps: dict[object, float] = defaultdict(float)
        for group in groups:
            for lane, messages in group.channel_messages():
                size_bytes, is_inner = messages * group.message_bytes, lane not in self.connections
                if is_inner or self._job.uses_tcp:
                    time_ps = size_bytes * _BIT_PS / (server.link_rate_bps if is_inner else server.tcp_rate_bps)
                    server_ps[is_inner, "out", lane[0]] += time_ps
                    server_ps[is_inner, "in", lane[1]] += time_ps
                for each in self.connections.get(lane, ()):
                    own_bytes = size_bytes / len(self.connections[lane])
                    fabric_ps["rate", each.index] += own_bytes * _BIT_PS / each.rate_bps if each.rate_bps else 0
                    for index, part in forwarding.load_shares(plan, each).items():
                        phase.port_bytes[each.src][index] += ceil(own_bytes * part)
                        fabric_ps[index] += own_bytes * part * _BIT_PS / plan.ports[index].rate_bps
        if isinstance(phase.group.layout, Rings):
            senders = Counter(lane[0] for lane, _ in phase.group.channel_messages() if lane in self.connections)
            phase.channels = max(senders.values(), default=1)
        phase.fabric_ps, phase.server_ps = (max(each.values(), default=0.0) for each in (fabric_ps, server_ps))
        return phase

    def _latency_ps(self, lane: Channel) -> int:
        return max((self._plan.latency_ps(each.path) for each in self.connections.get(lane, ())), default=0)

    def _times_ps(self, phase: Phase, scale: float, slowdown: float) -> _Times:
        """Not yet scaled back up."""
        group, server = phase.group, self._plan.server
        whole_bytes = group.chunks * group.message_bytes
        piece_bytes = ceil(whole_bytes * scale)
        chunks = ceil(
            piece_bytes / (scaled_chunk_bytes(self._chunk_bytes, scale) if phase.port_bytes else self._chunk_bytes)
        )
        message_bytes = piece_bytes / chunks
        hops_ps, sending_ps, openings_ps, growth = [], 0.0, [0.0], 1.0
        for lane in phase.chain:
            if lane not in self.connections:
                own_ps = message_bytes * _BIT_PS / server.link_rate_bps
                hops_ps.append(own_ps + (server.step_overhead_ps + server.link_latency_ps) * scale)
                sending_ps = max(sending_ps, own_ps)
                continue
            first, count = self.connections[lane][0], len(self.connections[lane])
            mtu_bytes = first.nic.mtu_bytes
            header_bytes = first.nic.full_wire_bytes - mtu_bytes
            wire_bytes = message_bytes + count * (ceil(message_bytes / count / mtu_bytes) * header_bytes + _ACK_BYTES)
            if lane[0] in self._plan.reducers:  # it is paced, and never makes up for a chunk that came late
                wire_bytes += min(mtu_bytes, _MOST_REDUCER_LAG * message_bytes)
            growth = max(growth, wire_bytes / message_bytes)
            rate_bps = min(self._plan.ports[index].rate_bps for index in first.path)
            own_ps = phase.channels * wire_bytes * _BIT_PS / rate_bps
            packet_bytes = ceil(min(message_bytes / count, mtu_bytes)) + header_bytes
            transit_ps = max(self._plan.transit_ps(each.path, packet_bytes) for each in self.connections[lane])
            hop_ps = own_ps * slowdown + transit_ps - packet_bytes * _BIT_PS / rate_bps
            if lane[0] not in self._plan.reducers:
                hop_ps += server.step_overhead_ps * scale
            if self._job.uses_tcp:
                cores_ps = message_bytes * _BIT_PS / server.tcp_rate_bps
                hop_ps, own_ps = hop_ps + 2 * cores_ps + server.tcp_latency_ps * scale, max(own_ps, cores_ps)
                rtt_ps = self._plan.base_rtt_ps(first)
                wanted_bytes = min(rate_bps * rtt_ps / _BIT_PS, piece_bytes * len(group.nodes))
                openings_ps.append(rtt_ps * ceil(log2(max(wanted_bytes / (_INITIAL_SEGMENTS * mtu_bytes), 1))))
            hops_ps.append(hop_ps)
            sending_ps = max(sending_ps, own_ps)
        busy_ps = max(phase.fabric_ps * growth * slowdown, phase.server_ps) * piece_bytes / whole_bytes
        if isinstance(group.layout, Rings):
            queued_ps = busy_ps + max(hops_ps) - sending_ps
            return _Times(
                max(queued_ps, sum(hops_ps) + (chunks - 1) * sending_ps), busy_ps, queued_ps, max(openings_ps)
            )
        alone_ps = busy_ps + sum(hops_ps) - sending_ps
        return _Times(alone_ps, busy_ps, alone_ps, sum(openings_ps))

    def _run_programs(self, times: dict[str, _Times], in_turn: bool) -> float:
        """One rank stands for each pipeline stage, since all of a stage's ranks do the same."""
        job = self._job
        assert job.training is not None
        ranks = list(job.programs)[:: len(job.programs) // job.training.parallel["pipeline"]]
        clocks_ps, positions = dict.fromkeys(ranks, 0.0), dict.fromkeys(ranks, 0)
        ends_ps: dict[int, float] = {}  # by collective, of its latest round
        free_ps: dict[int, float] = {}  # and when that leaves its busiest link
        handed: dict[int, deque[float]] = defaultdict(deque)
        while any(positions[rank] < len(job.programs[rank]) for rank in ranks):
            for rank in ranks:
                program = job.programs[rank]
                while positions[rank] < len(program):
                    action, operand = program[positions[rank]]
                    if action == COMPUTE:
                        clocks_ps[rank] += operand
                    elif job.collectives[operand].op == SEND and job.collectives[operand].ranks[1] == rank:
                        if action != LAUNCH:
                            if not handed[operand]:
                                break
                            clocks_ps[rank] = max(clocks_ps[rank], handed[operand].popleft())
                    elif action == LAUNCH:
                        own, now_ps = times[self._names[operand]], clocks_ps[rank]
                        start_ps = max(now_ps, free_ps.get(operand, now_ps + own.opening_ps))
                        late_ps = own.opening_ps * (operand not in free_ps)
                        after_ps = ends_ps[operand] + own.busy_ps if in_turn and operand in ends_ps else 0
                        ends_ps[operand] = max(now_ps + late_ps + own.alone_ps, start_ps + own.queued_ps, after_ps)
                        free_ps[operand] = start_ps + own.busy_ps
                        handed[operand].append(ends_ps[operand])
                    else:
                        clocks_ps[rank] = max(clocks_ps[rank], ends_ps[operand])
                    positions[rank] += 1
        return max(*clocks_ps.values(), 1.0)


def _chains(group: GroupPlan) -> Iterator[list[Channel]]:
    """The ways of a few pieces, each from where it starts to the farthest node that gets it."""
    layout = group.layout
    starters = [node for node in range(group.ranks) if layout.initial_pieces(node)]
    for start in dict.fromkeys([*starters[:2], *starters[-2:]]):
        pieces = layout.initial_pieces(start)
        for piece in pieces[:: max(len(pieces) // 2, 1)]:
            upward = [start]
            while (parent := layout.reduce_to(piece, upward[-1])) != ROOT:
                upward.append(parent)
            parents, frontier = {}, [upward[-1]]
            for node in frontier:
                children = layout.broadcast_to(piece, node)
                parents.update(dict.fromkeys(children, node))
                frontier += children
            downward = [frontier[-1]]
            while downward[-1] in parents:
                downward.append(parents[downward[-1]])
            nodes = upward + downward[-2::-1]
            yield [(group.nodes[a], group.nodes[b], layout.channel_of(piece)) for a, b in pairwise(nodes)]

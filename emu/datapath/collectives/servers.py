"""What a job's message passes between two GPUs: the link inside their server, or the fabric and for TCP their cores.

Jobs on the same hosts share their links and cores. A switch's reducer costs no time.
"""

from __future__ import annotations

from collections import defaultdict

from mypy_extensions import i64

from emu.core.events import EventQueue
from emu.core.time import NEVER
from emu.datapath.collectives.channel_connection import ChannelConnection, Crossing
from emu.datapath.collectives.chunk import Chunk, ChunkStage, RateServer, Wait
from emu.plan.jobs import Channel, JobPlan, ServerPlan
from emu.plan.model import Plan


class _Host:
    def __init__(self, events: EventQueue, plan: ServerPlan) -> None:
        self.link_out = RateServer(events, float(plan.link_rate_bps), False)
        self.link_in = RateServer(events, float(plan.link_rate_bps), True)
        self.tcp_out = RateServer(events, float(plan.tcp_rate_bps), False)
        self.tcp_in = RateServer(events, float(plan.tcp_rate_bps), False)


class Servers:
    def __init__(self, plan: Plan, events: EventQueue, pipes: list[ChannelConnection]) -> None:
        self.plan = plan.server
        self.reducers = plan.reducers
        self.hosts = {host: _Host(events, plan.server) for host in plan.hosts if plan.jobs}
        self.crossings: dict[tuple[int, Channel], Crossing] = defaultdict(Crossing)  # by traffic entry too
        for pipe in pipes:
            each = pipe.plan
            self.crossings[each.entry, (each.src, each.dst, each.channel or 0)].pipes.append(pipe)


class Courier(ChunkStage):
    """Finds one job's messages their stops. As the last of those, it times the ones that crossed the fabric."""

    def __init__(self, job: JobPlan, events: EventQueue, servers: Servers) -> None:
        self._job = job
        self._events = events
        self._servers = servers
        costs = servers.plan
        self._stack_ps = costs.tcp_latency_ps if job.uses_tcp else 0
        self._before_link = Wait(events, round((costs.step_overhead_ps + costs.link_latency_ps) * job.scale))
        self._before_fabric = Wait(events, round((costs.step_overhead_ps + self._stack_ps) * job.scale))
        self._quickest_ps: i64 = NEVER

    def stops_of(self, lane: Channel) -> list[ChunkStage]:
        src, dst, _ = lane
        servers = self._servers
        if servers.plan.in_same_server(src, dst):
            return [self._before_link, servers.hosts[src].link_out, servers.hosts[dst].link_in]
        crossing = servers.crossings[self._job.entry, lane]
        if src in servers.reducers:
            return [crossing]
        if dst in servers.reducers:
            return [self._before_fabric, crossing]
        if self._job.uses_tcp:
            return [self._before_fabric, servers.hosts[src].tcp_out, crossing, servers.hosts[dst].tcp_in, self]
        return [self._before_fabric, crossing, self]

    def take(self, parcel: Chunk) -> None:
        self._quickest_ps = min(self._quickest_ps, self._events.now_ps - parcel.posted_ps)
        parcel.move_on()

    def min_message_latency_ps(self) -> int | None:
        return None if self._quickest_ps == NEVER else int(self._quickest_ps) + self._stack_ps

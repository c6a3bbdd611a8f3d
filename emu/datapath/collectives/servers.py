"""The stages that a chunk passes through between two GPUs.

Inside a server, that is the link between the GPUs. Between servers it is the fabric, and for TCP also the CPU cores at
both ends. Jobs on the same hosts share these links and cores. Reduction inside a switch takes no time.
"""

from collections import defaultdict

from mypy_extensions import i64

from emu.core.events import EventQueue
from emu.core.time import NEVER
from emu.datapath.collectives.channel_connection import ChannelConnection, FabricStage
from emu.datapath.collectives.chunk import Chunk, ChunkStage, PostingDelay, RateServer
from emu.plan.jobs import Channel, JobPlan, ServerPlan
from emu.plan.model import Plan


class _Host:
    def __init__(self, events: EventQueue, plan: ServerPlan) -> None:
        self.link_out = RateServer(events, float(plan.link_rate_bps), overlaps=False)
        self.link_in = RateServer(events, float(plan.link_rate_bps), overlaps=True)
        self.tcp_out = RateServer(events, float(plan.tcp_rate_bps), overlaps=False)
        self.tcp_in = RateServer(events, float(plan.tcp_rate_bps), overlaps=False)


class Servers:
    def __init__(self, plan: Plan, events: EventQueue, connections: list[ChannelConnection]) -> None:
        self.plan = plan.server
        self.reducers = plan.reducers  # the nodes inside switches that sum chunks, for in-network reduction
        self.hosts = {host: _Host(events, plan.server) for host in plan.hosts if plan.jobs}
        self.fabric_stages: dict[tuple[int, Channel], FabricStage] = defaultdict(FabricStage)  # by job and channel
        for connection in connections:
            channel = (connection.plan.src, connection.plan.dst, connection.plan.channel or 0)
            self.fabric_stages[connection.plan.entry, channel].connections.append(connection)


class ChunkRouter(ChunkStage):
    """Chooses the stages for one job's chunks. As a final stage, it times the chunks that crossed the fabric."""

    def __init__(self, job: JobPlan, events: EventQueue, servers: Servers) -> None:
        self._job = job
        self._events = events
        self._servers = servers
        server = servers.plan
        self._tcp_latency_ps = server.tcp_latency_ps if job.uses_tcp else 0
        self._link_posting = PostingDelay(events, round((server.step_overhead_ps + server.link_latency_ps) * job.scale))
        self._fabric_posting = PostingDelay(events, round((server.step_overhead_ps + self._tcp_latency_ps) * job.scale))
        self._min_latency_ps: i64 = NEVER

    def stages_of(self, channel: Channel) -> list[ChunkStage]:
        src, dst, _ = channel
        servers = self._servers
        if servers.plan.in_same_server(src, dst):
            return [self._link_posting, servers.hosts[src].link_out, servers.hosts[dst].link_in]
        fabric = servers.fabric_stages[self._job.entry, channel]
        if src in servers.reducers:
            return [fabric]
        if dst in servers.reducers:
            return [self._fabric_posting, fabric]
        if self._job.uses_tcp:
            return [self._fabric_posting, servers.hosts[src].tcp_out, fabric, servers.hosts[dst].tcp_in, self]
        return [self._fabric_posting, fabric, self]

    def accept(self, chunk: Chunk) -> None:
        self._min_latency_ps = min(self._min_latency_ps, self._events.now_ps - chunk.posted_ps)
        chunk.advance()

    def min_message_latency_ps(self) -> int | None:
        return None if self._min_latency_ps == NEVER else int(self._min_latency_ps) + self._tcp_latency_ps

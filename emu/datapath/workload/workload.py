"""Every NIC and connection of a Plan, on one event queue. An engine supplies the network between them.

A connection's endpoints exist only from its start to its end. As a timer, the workload starts the next one.
"""

from copy import copy
from math import inf, isfinite

from emu.core.events import EventQueue, Timer
from emu.core.numbering import is_at_destination
from emu.datapath.collectives.channel_connection import ChannelConnection
from emu.datapath.collectives.job import Job
from emu.datapath.collectives.servers import Servers
from emu.datapath.connection import Connection
from emu.datapath.controllers import make_controller
from emu.datapath.nic.nic import Nic
from emu.datapath.nic.rate_limiter import RateLimiter
from emu.datapath.workload.faults import Faults
from emu.datapath.workload.loss_stalls import Stalls
from emu.datapath.workload.network import Network
from emu.datapath.workload.probe import Probe
from emu.datapath.workload.roce_transfer import Transfer
from emu.datapath.workload.storage import StorageSession
from emu.datapath.workload.zero_windows import ClosedWindows
from emu.plan.connections import ConnectionPlan
from emu.plan.controller import ControllerClasses
from emu.plan.enums import Transport
from emu.plan.model import Plan
from emu.recording.traffic_stats import FlowStats


class Workload(Timer):
    def __init__(self, plan: Plan, controllers: ControllerClasses, events: EventQueue, network: Network) -> None:
        super().__init__()
        self._plan = plan
        self._controllers = controllers
        self.events = events
        self._network = network
        self.window_start_ps = plan.window_start_ps
        self.longest_rtt_ps = plan.longest_rtt_ps
        self.nics = {port.index: Nic(events, port) for port in plan.ports if port.switch is None}
        self._waiting = sorted(plan.connections, key=lambda connection: (-connection.start_ps, -connection.index))
        self.running: dict[int, Connection] = {}
        self._tallies = [FlowStats(len(flow)) for flow in plan.flows]
        self._total_bytes = sum(connection.size_bytes or 0 for connection in plan.connections)
        self._ended_bytes = 0
        self._held: set[int] = set()
        self._shared_limiters: dict[tuple[str, str, int, str], RateLimiter] = {}
        Faults(plan, events, network, self.nics, self.running)
        self.stalls = Stalls(events, self.running, plan.longest_rtt_ps) if plan.has_faulty_links else None
        self._closed_windows = ClosedWindows(events, self.running, self._abandon)
        self.pipes = {
            each.index: ChannelConnection(each, self) for each in plan.connections if each.channel is not None
        }
        servers = Servers(plan, events, list(self.pipes.values()))
        self.jobs = {each.entry: Job(each, events, servers, self._halt_if_done) for each in plan.jobs}
        if self._waiting:
            events.schedule(self, self._waiting[-1].start_ps)

    def fire(self) -> None:
        self._start(self._waiting.pop())
        if self._waiting:
            self.events.schedule(self, self._waiting[-1].start_ps)

    def end(self, connection: Connection, failed: bool) -> None:
        tally = self._close(connection)
        if failed:
            tally.failed = True
            self._abandon_job(connection.plan.entry)
        else:
            tally.unfinished_connections -= 1
            tally.last_end_ps = self.events.now_ps
        self._halt_if_done()

    def hold(self, index: int, held: bool) -> None:
        """Stop a connection's data, or let it go on. It need not have started yet."""
        (self._held.add if held else self._held.discard)(index)
        if index in self.running:
            self.running[index].source.limiter.hold(held)

    def cap_rate(self, index: int, rate_bps: float | None) -> None:
        if index in self.running:
            limiter = self.running[index].source.limiter
            limiter.rate_cap_bps = min(rate_bps or inf, limiter.controller.context.line_rate_bps)

    def nic_of(self, endpoint: int) -> Nic:
        return self.nics[self._plan.path_of(endpoint)[0]]

    def limiter_of(self, endpoint: int) -> RateLimiter:
        """One that is shared lasts as long as any of its queue pairs."""
        plan = self._plan.connection_of(endpoint)
        key = (plan.src, plan.dst, plan.nic.dscp, plan.nic.cc.name)
        shared = plan.nic.shares_rate_limiter and not is_at_destination(endpoint)
        if shared and key in self._shared_limiters and self._shared_limiters[key].members:
            return self._shared_limiters[key]
        limiter = RateLimiter(
            self.events, make_controller(self._plan, self._controllers, endpoint), plan.nic.window_bytes
        )
        if shared:
            self._shared_limiters[key] = limiter
        return limiter

    def tally(self, flow: int) -> FlowStats:
        tally = self._tallies[flow]
        for connection in self._running_connections(flow):
            tally = copy(tally)
            connection.add_stats(tally)
        return tally

    def delivered_bytes(self, flow: int) -> int:
        running_bytes = sum(int(each.sink.delivered_bytes) for each in self._running_connections(flow))
        return self._tallies[flow].delivered_bytes + running_bytes

    def controller_series(self, flow: int) -> dict[str, float]:
        """Rate and window are summed over a flow's connections. What a controller logs is the first one's."""
        sources = list(dict.fromkeys([each.source.limiter for each in self._running_connections(flow)]))
        if not sources:
            return {}
        logged = sources[0].controller.series_at(self.events.now_ps)
        series = {name: value for name, value in logged.items() if isfinite(value)}
        series["rate_gbps"] = sum([source.pacing_bps() for source in sources]) / 1e9
        window_bytes = sum([source.window_bytes for source in sources])
        if isfinite(window_bytes):
            series["window_bytes"] = window_bytes
        return series

    def progress(self) -> float:
        """From 0 to 1: of the duration, or without one of the bytes."""
        plan = self._plan
        if plan.duration_ps is not None:
            return max(int(self.events.now_ps) - plan.first_start_ps, 0) / (plan.duration_ps - plan.first_start_ps)
        moving_bytes = sum(int(connection.sink.delivered_bytes) for connection in self.running.values())
        return (self._ended_bytes + moving_bytes) / max(self._total_bytes, 1)

    def _close(self, connection: Connection) -> FlowStats:
        if self.stalls is not None:
            self.stalls.forget(connection)
        connection.source.close()
        connection.sink.close()
        del self.running[connection.plan.index]
        self._ended_bytes += connection.plan.size_bytes or 0
        tally = self._tallies[connection.plan.flow]
        connection.add_stats(tally)
        return tally

    def _abandon(self, connection: Connection) -> None:
        self._close(connection)
        self._abandon_job(connection.plan.entry)
        self._halt_if_done()

    def _abandon_job(self, entry: int) -> None:
        """Without one of its connections, the others would wait for ever."""
        if entry in self.jobs:
            self.jobs[entry].abandon()
            for connection in [each for each in self.running.values() if each.plan.entry == entry]:
                self._close(connection)

    def _halt_if_done(self) -> None:
        if self.running or self._waiting or self._plan.duration_ps is not None:
            return
        if all(job.is_over for job in self.jobs.values()):
            self.events.halted = True

    def _running_connections(self, flow: int) -> list[Connection]:
        return [self.running[each.index] for each in self._plan.flows[flow] if each.index in self.running]

    def _start(self, plan: ConnectionPlan) -> None:
        connection = self.running[plan.index] = self._connect(plan)
        source, sink = connection.source, connection.sink
        source.route = self._network.route(source, sink)
        sink.route = self._network.route(sink, source)
        if plan.rate_bps is not None:
            self.cap_rate(plan.index, float(plan.rate_bps))
        if plan.index in self._held:
            source.limiter.hold(True)
        if plan.index in self.pipes:
            self.pipes[plan.index].attach(connection)
        if self.stalls is not None:
            self.stalls.watch(connection)
        if self._plan.duration_ps is None:
            self._closed_windows.watch()
        connection.start()

    def _connect(self, plan: ConnectionPlan) -> Connection:
        if plan.transport is Transport.TCP:
            return self._network.connect_tcp(plan, self)
        if plan.transport is Transport.RAW:
            return Probe(plan, self)
        return Transfer(plan, self) if plan.storage is None else StorageSession(plan, plan.storage, self)

"""Runs every NIC, connection, job and fault of a Plan on one event queue. An engine supplies the network.

Invariants:
- A connection and its endpoints exist only from its start to its end, while it is in `running`.
- A flow's statistics are those of its ended connections plus those of its running ones.
- A run without a duration halts when no connection is running or waiting, and every job is over.
"""

from copy import copy
from math import inf, isfinite

from emu.core.events import EventQueue, Timer
from emu.core.numbering import is_at_destination
from emu.datapath.collectives.channel_connection import ChannelConnection
from emu.datapath.collectives.job import Job
from emu.datapath.collectives.servers import Servers
from emu.datapath.connection import Connection, ConnectionSetup
from emu.datapath.controllers import make_controller
from emu.datapath.nic.endpoint import EndpointSetup
from emu.datapath.nic.nic import Nic
from emu.datapath.nic.rate_limiter import RateLimiter
from emu.datapath.workload.faults import FaultInjector
from emu.datapath.workload.loss_stalls import LossStallMonitor
from emu.datapath.workload.network import Network
from emu.datapath.workload.probe import ProbeConnection
from emu.datapath.workload.roce_transfer import RoceTransfer
from emu.datapath.workload.storage import StorageSession
from emu.datapath.workload.zero_windows import ZeroWindowMonitor
from emu.plan.connections import ConnectionPlan
from emu.plan.controller import ControllerClasses
from emu.plan.enums import Transport
from emu.plan.model import Plan
from emu.recording.traffic_stats import FlowStats


class Workload(Timer):
    """Fires when the next connection is due to start. Connections, flows and ports go by their index in the Plan."""

    def __init__(self, plan: Plan, controllers: ControllerClasses, events: EventQueue, network: Network) -> None:
        super().__init__()
        self._plan = plan
        self._controllers = controllers
        self.events = events
        self._network = network
        self.nics = {port.index: Nic(events, port) for port in plan.ports if port.switch is None}
        # In reverse order of start, so that `pop` gives the next one.
        self._waiting = sorted(plan.connections, key=lambda connection: (-connection.start_ps, -connection.index))
        self.running: dict[int, Connection] = {}
        self._ended_stats = [FlowStats(len(flow)) for flow in plan.flows]
        self._total_bytes = sum(connection.size_bytes or 0 for connection in plan.connections)
        self._ended_bytes = 0
        self._suspended: set[int] = set()
        self._shared_limiters: dict[tuple[str, str, int, str], RateLimiter] = {}
        FaultInjector(plan, events, network, self.nics, self.running).schedule()
        self.stall_monitor = (
            LossStallMonitor(events, self.running, plan.longest_rtt_ps) if plan.has_faulty_links else None
        )
        self._zero_window_monitor = ZeroWindowMonitor(events, self.running, self._abandon)
        self._channel_connections = {
            connection.index: ChannelConnection(connection)
            for connection in plan.connections
            if connection.channel is not None
        }
        servers = Servers(plan, events, list(self._channel_connections.values()))
        # By `entry`: the job's position in the scenario's `traffic`.
        self.jobs = {job.entry: Job(job, events, servers, self._halt_if_done) for job in plan.jobs}
        if self._waiting:
            events.schedule(self, self._waiting[-1].start_ps)

    def fire(self) -> None:
        self._start(self._waiting.pop())
        if self._waiting:
            self.events.schedule(self, self._waiting[-1].start_ps)

    def set_suspended(self, index: int, suspended: bool) -> None:
        """Stop a connection's data, or let it go on. The connection need not have started yet."""
        if suspended:
            self._suspended.add(index)
        else:
            self._suspended.discard(index)
        if index in self.running:
            self.running[index].source.limiter.set_suspended(suspended)

    def cap_rate(self, index: int, rate_bps: float | None) -> None:
        """Limit a running connection's rate. None removes the limit."""
        if index in self.running:
            limiter = self.running[index].source.limiter
            limiter.rate_cap_bps = min(rate_bps or inf, limiter.controller.context.line_rate_bps)

    def flow_stats(self, flow: int) -> FlowStats:
        stats = self._ended_stats[flow]
        for connection in self._running_connections(flow):
            stats = copy(stats)
            connection.add_stats(stats)
        return stats

    def delivered_bytes(self, flow: int) -> int:
        running_bytes = sum(int(connection.sink.delivered_bytes) for connection in self._running_connections(flow))
        return self._ended_stats[flow].delivered_bytes + running_bytes

    def controller_series(self, flow: int) -> dict[str, float]:
        """The rate and the window, summed over the flow's connections, and whatever its first controller logs."""
        limiters = list(dict.fromkeys([connection.source.limiter for connection in self._running_connections(flow)]))
        if not limiters:
            return {}
        logged = limiters[0].controller.series_at(self.events.now_ps)
        series = {name: value for name, value in logged.items() if isfinite(value)}
        series["rate_gbps"] = sum([limiter.pacing_bps() for limiter in limiters]) / 1e9
        window_bytes = sum([limiter.window_bytes for limiter in limiters])
        if isfinite(window_bytes):
            series["window_bytes"] = window_bytes
        return series

    def progress(self) -> float:
        """The fraction of the duration that has passed or, if there is no duration, of the bytes delivered."""
        plan = self._plan
        if plan.duration_ps is not None:
            return max(int(self.events.now_ps) - plan.first_start_ps, 0) / (plan.duration_ps - plan.first_start_ps)
        running_bytes = sum(int(connection.sink.delivered_bytes) for connection in self.running.values())
        return (self._ended_bytes + running_bytes) / max(self._total_bytes, 1)

    def _running_connections(self, flow: int) -> list[Connection]:
        return [self.running[plan.index] for plan in self._plan.flows[flow] if plan.index in self.running]

    def _start(self, plan: ConnectionPlan) -> None:
        channel_connection = self._channel_connections.get(plan.index)
        source_setup, sink_setup = self._endpoint_setup(plan, plan.src_qp), self._endpoint_setup(plan, plan.dst_qp)
        setup = ConnectionSetup(plan, source_setup, sink_setup, channel_connection, self._on_connection_end)
        connection = self.running[plan.index] = self._connect(setup)
        source, sink = connection.source, connection.sink
        source.route = self._network.route(source, sink)
        sink.route = self._network.route(sink, source)
        if plan.rate_bps is not None:
            self.cap_rate(plan.index, float(plan.rate_bps))
        if plan.index in self._suspended:
            source.limiter.set_suspended(True)
        if channel_connection is not None:
            channel_connection.attach(connection)
        if self.stall_monitor is not None:
            self.stall_monitor.add(connection)
        if self._plan.duration_ps is None:
            self._zero_window_monitor.start()
        connection.start()

    def _endpoint_setup(self, plan: ConnectionPlan, queue_pair: int) -> EndpointSetup:
        nic = self.nics[self._plan.path_of(queue_pair)[0]]
        return EndpointSetup(queue_pair, nic, self._rate_limiter(plan, queue_pair), plan.qp_settings)

    def _rate_limiter(self, plan: ConnectionPlan, queue_pair: int) -> RateLimiter:
        """A new limiter, or a shared one that another queue pair to the same destination is still using."""
        key = (plan.src, plan.dst, plan.qp_settings.dscp, plan.qp_settings.cc.name)
        shared = plan.qp_settings.shares_rate_limiter and not is_at_destination(queue_pair)
        if shared and key in self._shared_limiters and self._shared_limiters[key].members:
            return self._shared_limiters[key]
        controller = make_controller(self._plan, self._controllers, queue_pair)
        limiter = RateLimiter(self.events, controller, plan.qp_settings.window_bytes)
        if shared:
            self._shared_limiters[key] = limiter
        return limiter

    def _connect(self, setup: ConnectionSetup) -> Connection:
        plan = setup.plan
        if plan.transport is Transport.TCP:
            return self._network.connect_tcp(setup)
        if plan.transport is Transport.RAW:
            return ProbeConnection(setup, self._plan.window_start_ps, self._plan.longest_rtt_ps)
        if plan.storage is not None:
            return StorageSession(setup, plan.storage, self._plan.window_start_ps)
        return RoceTransfer(setup)

    def _on_connection_end(self, index: int, failed: bool) -> None:
        connection = self.running[index]
        stats = self._close(connection)
        if failed:
            stats.failed = True
            self._abandon_job(connection.plan.entry)
        else:
            stats.unfinished_connections -= 1
            stats.last_end_ps = self.events.now_ps
        self._halt_if_done()

    def _close(self, connection: Connection) -> FlowStats:
        if self.stall_monitor is not None:
            self.stall_monitor.remove(connection)
        connection.source.close()
        connection.sink.close()
        del self.running[connection.plan.index]
        self._ended_bytes += connection.plan.size_bytes or 0
        stats = self._ended_stats[connection.plan.flow]
        connection.add_stats(stats)
        return stats

    def _abandon(self, connection: Connection) -> None:
        self._close(connection)
        self._abandon_job(connection.plan.entry)
        self._halt_if_done()

    def _abandon_job(self, entry: int) -> None:
        """Once a job has lost one connection, its others would wait for ever, so close them too."""
        if entry in self.jobs:
            self.jobs[entry].abandon()
            for connection in [other for other in self.running.values() if other.plan.entry == entry]:
                self._close(connection)

    def _halt_if_done(self) -> None:
        if self.running or self._waiting or self._plan.duration_ps is not None:
            return
        if all(job.is_over for job in self.jobs.values()):
            self.events.halted = True

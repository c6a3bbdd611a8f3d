"""A Plan's ports and buffers in virtual time, as the network under a Workload."""

from __future__ import annotations

from collections.abc import Callable

from mypy_extensions import i64

from emu.core import roce
from emu.core.events import EventQueue
from emu.core.numbering import peer_port
from emu.core.packet import Packet, Stage
from emu.core.rng import Rng
from emu.core.seeds import derive_seed
from emu.datapath.connection import Connection
from emu.datapath.nic.endpoint import Endpoint
from emu.datapath.switch.buffer import Pool, PriorityGroup
from emu.datapath.switch.hops import Delivery, HostHop, SwitchHop, WholeFrameWait
from emu.datapath.switch.link_timing import Lanes
from emu.datapath.switch.load_balancer import Junctions
from emu.datapath.switch.port import Port
from emu.datapath.switch.queue_monitor import QueueMonitor
from emu.datapath.workload.network import Network
from emu.plan import forwarding
from emu.plan.model import Plan
from emu.plan.queue_pair import QueuePairSettings


class SimFabric(Network):
    def __init__(self, plan: Plan, events: EventQueue, sample_interval_ps: int) -> None:
        self.events = events
        self.lanes = Lanes(events, Rng(derive_seed(plan.seed, "ties")))
        self.delivered_packets: i64 = 0
        self.last_delivery_ps: i64 = 0
        self.switch_cnps = 0
        self.on_frame: Callable[[int, Packet], None] | None = None  # for the ports that are `tapped`
        self.on_drop: Callable[[int, Packet, str], None] | None = None
        self.is_standstill: Callable[[int], bool] | None = None  # given the time of the last delivery
        self.ports: list[Port] = []
        self._plan = plan
        self._period = 0
        self._junctions = Junctions(self, plan)
        self._pools = {
            (switch.name, number): Pool(size_bytes, switch.shared_headroom_bytes)
            for switch in plan.switches
            for number, size_bytes in enumerate(switch.pool_bytes)
        }
        for port_plan in plan.ports:
            gauge = QueueMonitor(plan.window_start_ps, sample_interval_ps)
            port = Port(self, port_plan, plan.ports[port_plan.peer_port], plan.seed, gauge)
            if port_plan.pfc is not None:
                pool = self._pools[port_plan.node, port_plan.slice]
                for priority in port_plan.pfc.priorities:
                    port.ingresses[priority] = PriorityGroup(port, pool, port_plan.pfc, priority)
            self.ports.append(port)

    def route(self, sender: Endpoint, receiver: Endpoint) -> Stage:
        nic = self._plan.connection_of(sender.index).nic
        path = self._plan.path_of(sender.index, self._period)
        stage: Stage = Delivery(self, receiver)
        if forwarding.is_multipath(self._plan, sender.index):
            stage = self._junctions.open(sender.index, nic, path, stage)
            return HostHop(self.ports[path[0]], int(sender.priority), stage)
        for position in range(len(path) - 1, 0, -1):
            hop = self.hop(peer_port(path[position - 1]), path[position], nic, stage)
            if self._plan.ports[path[position]].sends_cnps and sender.controller.wants_cnps:
                hop.notifier = _SwitchNotifier(self, path[:position], sender, receiver)
            stage = self.entrance(peer_port(path[position - 1]), path[position], hop)
        return HostHop(self.ports[path[0]], int(sender.priority), stage)

    def route_back(self, way_there: tuple[int, ...], sender: Endpoint) -> Stage:
        """From the switch that these ports lead to, back the same way."""
        nic = self._plan.connection_of(sender.index).nic
        stage: Stage = Delivery(self, sender)
        for position, index in enumerate(way_there):
            inlet = way_there[position + 1] if position + 1 < len(way_there) else peer_port(index)
            stage = self.entrance(inlet, peer_port(index), self.hop(inlet, peer_port(index), nic, stage))
        return stage

    def reroute(self, period: int, running: list[Connection]) -> None:
        """Packets that are on their way along a fixed path keep to it."""
        self._period = period
        self._junctions.enter(period)
        for each in running:
            each.source.route = self.route(each.source, each.sink)
            each.sink.route = self.route(each.sink, each.source)

    def set_down(self, port: int, down: bool) -> None:
        self.ports[port].down = down

    def send_pause(self, port: int, priority: int, quanta: int) -> None:
        self.ports[port].send_pause(priority, quanta)

    def set_loss(self, port: int, loss: float) -> None:
        self.ports[port].loss = loss

    def tap(self, port: int, packet: Packet) -> None:
        if self.on_frame is not None:
            self.on_frame(port, packet)

    def is_stalled(self) -> bool:
        return self.is_standstill is not None and self.is_standstill(int(self.last_delivery_ps))

    def end_if_stalled(self) -> None:
        if self._plan.duration_ps is None and self.is_stalled():
            self.events.halted = True

    def drain(self) -> int:
        """Empty every queue and cable at the end, and count the packets that were in flight."""
        queued = sum(queue.drain() for port in self.ports for queue in port.scheduler.queues.values())
        return queued + self.lanes.drain()

    def hop(self, inlet_index: int, outlet_index: int, nic: QueuePairSettings, onward: Stage) -> SwitchHop:
        inlet = self.ports[inlet_index]
        pool = self._pools[inlet.plan.node, inlet.plan.slice]
        return SwitchHop(inlet, self.ports[outlet_index], pool, nic, onward)

    def entrance(self, inlet_index: int, outlet_index: int, hop: SwitchHop) -> Stage:
        inlet, outlet = self._plan.ports[inlet_index], self._plan.ports[outlet_index]
        waits = inlet.switch is not None and inlet.switch.cuts_through and outlet.rate_bps > inlet.rate_bps
        return WholeFrameWait(self.ports[inlet_index], hop) if waits else hop


class _SwitchNotifier(Stage):
    """Answers a packet that a switch would have marked with a CNP, at most one per the sender's interval."""

    def __init__(self, fabric: SimFabric, way_there: tuple[int, ...], sender: Endpoint, receiver: Endpoint) -> None:
        self._fabric = fabric
        self._sender = sender
        self._receiver = receiver
        self._way_back = fabric.route_back(way_there, sender)
        self._quiet_until_ps: i64 = 0

    def accept(self, packet: Packet) -> None:
        now_ps = self._fabric.events.now_ps
        if now_ps < self._quiet_until_ps or packet.opcode >= roce.ACKNOWLEDGE:
            return
        self._quiet_until_ps = now_ps + self._sender.controller.cnp_interval_ps
        self._fabric.switch_cnps += 1
        cnp = self._receiver.make_cnp()
        cnp.stage = self._way_back
        self._fabric.lanes.arrival(0).add(cnp)

"""A Plan's ports and buffers in virtual time, as the network under a Workload."""

from collections.abc import Callable

from mypy_extensions import i64

from emu.core.dice import Dice
from emu.core.events import EventQueue
from emu.core.packet import Packet, Stage
from emu.core.seeds import derive
from emu.nic.queue_pair import QueuePair
from emu.scenario.plan import Plan
from emu.sim.buffer import Ingress, Pool
from emu.sim.gauge import Gauge
from emu.sim.hops import Delivery, HostHop, SwitchHop
from emu.sim.lanes import Lanes
from emu.sim.port import Port
from emu.traffic.workload import Network


class Fabric(Network):
    def __init__(self, plan: Plan, events: EventQueue, sample_interval_ps: int) -> None:
        self.events = events
        self.lanes = Lanes(events, Dice(derive(plan.seed, "ties")))
        self.delivered_packets: i64 = 0
        self.last_delivery_ps: i64 = 0
        self.deadlocked = False
        self.on_frame: Callable[[int, Packet], None] | None = None  # for the ports that are `tapped`
        self.ports: list[Port] = []
        self._plan = plan
        self._pools = {
            (switch.name, number): Pool(size_bytes)
            for switch in plan.switches
            for number, size_bytes in enumerate(switch.pool_bytes)
        }
        for port_plan in plan.ports:
            far_switch = plan.ports[port_plan.index ^ 1].switch
            onward_ps = port_plan.delay_ps + (0 if far_switch is None else far_switch.latency_ps)
            port = Port(self, port_plan, onward_ps, plan.seed, Gauge(plan.window_start_ps, sample_interval_ps))
            if port_plan.pfc is not None:
                port.ingress = Ingress(port, self._pools[port_plan.node, port_plan.slice], port_plan.pfc)
            self.ports.append(port)

    def route(self, path: tuple[int, ...], receiver: QueuePair) -> Stage:
        stage: Stage = Delivery(self, receiver)
        for position in range(len(path) - 1, 0, -1):
            inlet = self.ports[path[position - 1] ^ 1]
            stage = SwitchHop(inlet, self.ports[path[position]], self._pools[inlet.plan.node, inlet.plan.slice], stage)
        return HostHop(self.ports[path[0]], stage)

    def tap(self, port: int, packet: Packet) -> None:
        if self.on_frame is not None:
            self.on_frame(port, packet)

    def look_for_deadlock(self) -> None:
        """Called when a pause is renewed. If nothing has arrived anywhere for long, it will be renewed for ever."""
        plan = self._plan
        if self.events.now_ps - max(int(self.last_delivery_ps), plan.last_start_ps) >= plan.deadlock_ps:
            self.deadlocked = True
            if plan.duration_ps is None:
                self.events.halted = True

    def drain(self) -> int:
        """Empty every queue and cable at the end, and count the packets that were in flight."""
        queued = sum(queue.drain() for port in self.ports for queue in [port.strict, *port.queues.values()])
        return queued + self.lanes.drain()

"""Every NIC and flow of a Plan, on one event queue. An engine supplies the cables."""

from collections.abc import Callable

from emu.core.events import EventQueue
from emu.core.packet import Packet
from emu.nic.nic import Nic, Outlet
from emu.scenario.plan import Plan, PortPlan
from emu.traffic.flow import Flow


class Workload:
    def __init__(self, plan: Plan, events: EventQueue, make_outlet: Callable[[PortPlan], Outlet]) -> None:
        self._plan = plan
        self.events = events
        self.nics = {
            port.index: Nic(events, port.rate_bps, make_outlet(port)) for port in plan.ports if port.switch is None
        }
        self.flows = [Flow(flow, self.nics[flow.path[0]], self.nics[flow.return_path[0]], self) for flow in plan.flows]
        self._queue_pairs = [end for flow in self.flows for end in (flow.source, flow.sink)]
        self.running_flows = len(self.flows)
        self.delivered_packets = 0

    def deliver(self, packet: Packet) -> None:
        self.delivered_packets += 1
        self._queue_pairs[packet.sender ^ 1].receive(packet)

    def on_flow_ended(self) -> None:
        self.running_flows -= 1

    def progress(self) -> float:
        """From 0 to 1: of the duration, or without one of the bytes."""
        plan = self._plan
        if plan.duration_ps is not None:
            return max(self.events.now_ps - plan.first_start_ps, 0) / (plan.duration_ps - plan.first_start_ps)
        return sum(flow.sink.delivered_bytes for flow in self.flows) / sum(flow.size_bytes or 0 for flow in plan.flows)

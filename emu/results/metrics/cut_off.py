"""Finds the flows without a size that had no working path when the run ended, although they had retries left.

Whether such a flow runs out of retries before the end depends only on `duration` and `nic.timeout`, and the run's
verdict must not depend on those. A flow that is merely slow, starved or about to be rerouted is not cut off.
"""

from collections.abc import Sequence

from emu.core.numbering import link_of, peer_port
from emu.plan import forwarding
from emu.plan.connections import ConnectionPlan
from emu.plan.enums import FaultKind, Transport
from emu.plan.model import Plan
from emu.plan.pfc_dependencies import Queue
from emu.plan.ports import PortPlan
from emu.recording.model import Recording
from emu.result_schema.flows import FlowResult
from emu.results.metrics.pause_trees import PauseTracer


def mark_cut_off_flows(plan: Plan, recording: Recording, flows: Sequence[FlowResult], tracer: PauseTracer) -> None:
    blockages = _Blockages(plan, recording, tracer)
    if not blockages.exist:
        return
    for connections, flow in zip(plan.flows, flows, strict=True):
        first = connections[0]
        is_endless = flow.size_bytes is None and first.channel is None and first.transport is not Transport.RAW
        if is_endless and flow.fct_us is None and not flow.failed:
            flow.cut_off = any(blockages.cut_off(connection, flow.delivered_bytes > 0) for connection in connections)


class _Blockages:
    """The ports, queues and links that let no packet through, and would stay so after the run's end."""

    def __init__(self, plan: Plan, recording: Recording, tracer: PauseTracer) -> None:
        self._plan = plan
        self._end_ps = end_ps = recording.samples[-1].time_ps
        active_faults = [fault for fault in plan.faults if fault.start_ps < end_ps <= (fault.end_ps or end_ps)]
        self._dead_ports = {port.index for port in plan.ports if port.loss == 1}
        storm_queues: set[Queue] = set()
        for fault in active_faults:
            if fault.kind is FaultKind.LINK_DOWN or fault.loss == 1:
                self._dead_ports.update(fault.ports)
            if fault.kind is FaultKind.PAUSE_STORM:
                ports = [plan.ports[peer_port(index)] for index in fault.ports]
                storm_queues |= {
                    (port.index, priority) for port in ports if port.pfc for priority in port.pfc.priorities
                }
        self._paused_queues = storm_queues | tracer.permanently_paused(storm_queues)
        self._small_mtu_links = {
            link_of(index)
            for index, port in enumerate(recording.ports)
            if any(cause == "mtu_exceeded" for _, cause in port.drops)
        }
        # Judge by the routes that hold once routing has reacted to every failure.
        converged_ps = max([end_ps, *(fault.start_ps + fault.detect_ps for fault in active_faults)])
        self._routing_period = sum(period.start_ps <= converged_ps for period in plan.routing.periods[1:])
        self.exist = bool(self._dead_ports or self._paused_queues or self._small_mtu_links)

    def cut_off(self, connection: ConnectionPlan, has_delivered: bool) -> bool:
        is_overdue = connection.start_ps + 2 * self._plan.base_rtt_ps(connection) < self._end_ps
        if (
            is_overdue
            and not has_delivered
            and any(link_of(index) in self._small_mtu_links for index in connection.path)
        ):
            return True
        has_started = connection.start_ps < self._end_ps
        return has_started and not all(self._has_open_path(connection, for_acks) for for_acks in (False, True))

    def _has_open_path(self, connection: ConnectionPlan, for_acks: bool) -> bool:
        plan, sender = self._plan, connection.queue_pairs[for_acks]
        next_hops, path = forwarding.next_hops_by_switch(plan, sender, self._routing_period), plan.path_of(sender)

        def is_open(port: PortPlan) -> bool:
            priority = plan.ports[port.peer_port].priorities_of(connection.qp_settings)[for_acks]
            return port.index not in self._dead_ports and (port.index, priority) not in self._paused_queues

        reached = [plan.ports[path[0]].peer] if is_open(plan.ports[path[0]]) else []
        for node in reached:
            reached += {port.peer for port in next_hops.get(node, ()) if is_open(port)}.difference(reached)
        return plan.ports[path[-1]].peer in reached

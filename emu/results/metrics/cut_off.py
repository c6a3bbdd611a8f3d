"""Finds the flows without a size that were dead when the run ended, although they had retries left.

Whether such a flow runs out of retries first depends only on `duration` and `nic.timeout`, so the verdict must not.
A flow that is merely slow, starved or waiting for routing to follow a failure is not cut off.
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
from emu.result_schema.result import FlowResult
from emu.results.metrics.pause_causes import PauseTracer


def mark_cut_off(plan: Plan, recording: Recording, flows: Sequence[FlowResult], tracer: PauseTracer) -> None:
    barriers = _Barriers(plan, recording, tracer)
    if not barriers.exist:
        return
    for own, flow in zip(plan.flows, flows, strict=True):
        is_endless = flow.size_bytes is None and own[0].channel is None and own[0].transport is not Transport.RAW
        if is_endless and flow.fct_us is None and not flow.failed:
            flow.cut_off = any(barriers.stop(each, flow.delivered_bytes > 0) for each in own)


class _Barriers:
    """What lets no packet through, and lasts beyond the run's end."""

    def __init__(self, plan: Plan, recording: Recording, tracer: PauseTracer) -> None:
        self._plan = plan
        self._end_ps = end_ps = recording.samples[-1].time_ps
        lasting = [each for each in plan.faults if each.start_ps < end_ps <= (each.end_ps or end_ps)]
        self._dead = {port.index for port in plan.ports if port.loss == 1}
        self._dead.update(*(each.ports for each in lasting if each.kind is FaultKind.LINK_DOWN or each.loss == 1))
        stormed = [
            plan.ports[peer_port(index)]
            for each in lasting
            if each.kind is FaultKind.PAUSE_STORM
            for index in each.ports
        ]
        storms = {(port.index, priority) for port in stormed if port.pfc for priority in port.pfc.priorities}
        self._held: set[Queue] = storms | tracer.held_for_good(storms)
        self._too_small = {
            link_of(index)
            for index, port in enumerate(recording.ports)
            if any(cause == "mtu_exceeded" for _, cause in port.drops)
        }
        known_ps = max([end_ps, *(each.start_ps + each.detect_ps for each in lasting)])
        # Routing as it is once it has followed every failure.
        self._period = sum(period.start_ps <= known_ps for period in plan.routing.periods[1:])
        self.exist = bool(self._dead or self._held or self._too_small)

    def stop(self, connection: ConnectionPlan, has_delivered: bool) -> bool:
        is_overdue = connection.start_ps + 2 * self._plan.base_rtt_ps(connection) < self._end_ps
        if is_overdue and not has_delivered and any(link_of(index) in self._too_small for index in connection.path):
            return True
        return connection.start_ps < self._end_ps and not all(self._has_way(connection, back) for back in (0, 1))

    def _has_way(self, connection: ConnectionPlan, back: int) -> bool:
        """For its data, or for its ACKs."""
        plan, sender = self._plan, connection.queue_pairs[back]
        ways, path = forwarding.next_hops_by_switch(plan, sender, self._period), plan.path_of(sender)

        def is_open(port: PortPlan) -> bool:
            priority = plan.ports[port.peer_port].priorities_of(connection.nic)[back]
            return port.index not in self._dead and (port.index, priority) not in self._held

        reached = [plan.ports[path[0]].peer] if is_open(plan.ports[path[0]]) else []
        for node in reached:
            reached += {port.peer for port in ways.get(node, ()) if is_open(port)}.difference(reached)
        return plan.ports[path[-1]].peer in reached

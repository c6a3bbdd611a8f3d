"""Tells when pauses that never end have stopped all the traffic that is left. Both engines then end the run.

Silence alone proves nothing: a GPU may be computing, a drive or a slow receiver working, or a sender waiting for its
pacing or its timeout. So each connection must also be held by a pause on its own way, or belong to a job that is.
"""

from collections.abc import Sequence

from emu.core import roce
from emu.core.time import NEVER
from emu.datapath.connection import Connection
from emu.datapath.pfc import PfcReceiver
from emu.datapath.workload.workload import Workload
from emu.plan import forwarding
from emu.plan.enums import Transport
from emu.plan.model import Plan


class StandstillDetector:
    def __init__(self, plan: Plan, workload: Workload, ports: Sequence[PfcReceiver]) -> None:
        self._plan = plan
        self._workload = workload
        self._ports = ports
        self._stall_ps = plan.deadlock_timeout_ps

    def is_standstill(self, last_arrival_ps: int) -> bool:
        """`last_arrival_ps` is when a packet last reached any host."""
        workload = self._workload
        quiet_since_ps = workload.events.now_ps - self._stall_ps
        if max(last_arrival_ps, self._plan.last_change_ps) > quiet_since_ps:
            return False
        rx_buffers = [nic.rx_buffer for nic in workload.nics.values() if nic.rx_buffer]
        if any(rx_buffer.due_ps != NEVER or rx_buffer.last_taken_ps > quiet_since_ps for rx_buffer in rx_buffers):
            return False
        stuck = {
            (port.plan.index, priority)
            for port in self._ports
            for priority, hold in port.pause_timers.items()
            if hold.since_ps <= quiet_since_ps
        }
        held = [each for each in workload.running.values() if stuck and self._is_held(each, stuck)]
        entries = {each.plan.entry for each in held}
        return (
            bool(held)
            and all(job.is_over or entry in entries for entry, job in workload.jobs.items())
            and sum(each.plan.channel is None for each in held)
            == sum(each.plan.channel is None for each in workload.running.values())
        )

    def _is_held(self, connection: Connection, stuck: set[tuple[int, int]]) -> bool:
        plan, source, sink = connection.plan, connection.source, connection.sink
        if not (source.listed or sink.listed or connection.awaits_response()):
            return False
        if plan.transport is Transport.RAW:  # probes wait for no answer, so only their own NIC can stop them
            return (plan.path[0], source.priority) in stuck

        def is_shut(sender: int, for_acks: bool) -> bool:
            return any(
                (index, self._plan.ports[index].priorities_of(plan.nic)[for_acks]) in stuck
                for index in self._unavoidable_ports(sender)
            )

        if is_shut(source.index, for_acks=False):
            return True
        if plan.storage:
            return is_shut(source.index, True) or is_shut(sink.index, False) or is_shut(sink.index, True)
        return not source.listed and is_shut(sink.index, for_acks=plan.verb != roce.READ)

    def _unavoidable_ports(self, sender: int) -> Sequence[int]:
        """Where switches choose among paths, a sender that tries again may get through, and else gives up."""
        path = self._plan.path_of(sender, len(self._plan.routing.periods) - 1)
        return (path[0], path[-1]) if forwarding.is_multipath(self._plan, sender) else path

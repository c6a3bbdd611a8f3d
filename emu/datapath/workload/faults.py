"""Starts and ends a Plan's faults, and changes the routing when links fail or return."""

from functools import partial

from emu.core import roce
from emu.core.events import Callback, EventQueue, Timer
from emu.core.numbering import peer_port
from emu.datapath.connection import Connection
from emu.datapath.nic.nic import Nic
from emu.datapath.nic.rx_buffer import RxBuffer
from emu.datapath.workload.network import Network
from emu.plan.enums import FaultKind
from emu.plan.faults import FaultPlan
from emu.plan.model import Plan


class _HostPauseSender(Timer):
    """Pauses all lossless priorities of a faulty host's link. It fires to repeat XOFF before the pause expires."""

    def __init__(self, events: EventQueue, network: Network, nic: Nic, priorities: tuple[int, ...]) -> None:
        super().__init__()
        self._events = events
        self._network = network
        self._nic = nic
        self._priorities = priorities

    def set_pausing(self, pausing: bool) -> None:
        for priority in self._priorities:
            self._network.send_pause(self._nic.port.index, priority, roce.MAX_PAUSE_QUANTA if pausing else 0)
        if pausing:
            self._events.schedule(self, self._events.now_ps + roce.xoff_refresh_ps(self._nic.rate_bps))
        else:
            self._events.cancel(self)

    def fire(self) -> None:
        self.set_pausing(True)
        self._network.on_pause_refresh()


class FaultInjector:
    def __init__(
        self, plan: Plan, events: EventQueue, network: Network, nics: dict[int, Nic], running: dict[int, Connection]
    ) -> None:
        self._running = running
        self._plan = plan
        self._events = events
        self._network = network
        self._nics = nics
        self._pause_senders: dict[tuple[FaultKind, int], _HostPauseSender] = {}

    def schedule(self) -> None:
        plan, events = self._plan, self._events
        for fault in plan.faults:
            events.schedule(Callback(partial(self._set_active, fault, True)), fault.start_ps)
            if fault.end_ps is not None:
                end = Callback(partial(self._set_active, fault, False))
                end.early = True  # so that one fault can start at the instant when another ends
                events.schedule(end, fault.end_ps)
        for period in range(1, len(plan.routing.periods)):
            events.schedule(Callback(partial(self._reroute, period)), plan.routing.periods[period].start_ps)

    def _reroute(self, period: int) -> None:
        self._network.reroute(period, list(self._running.values()))

    def _set_active(self, fault: FaultPlan, active: bool) -> None:
        for port in fault.ports:
            if fault.kind is FaultKind.LOSS:
                self._network.set_loss(port, fault.loss if active else self._plan.ports[port].loss)
            elif fault.kind is FaultKind.LINK_DOWN:
                self._network.set_down(port, active)
            elif fault.kind is FaultKind.PAUSE_STORM:
                self._pause_sender(fault, port).set_pausing(active)
            else:
                self._set_slow_receiver(fault, port, active)

    def _set_slow_receiver(self, fault: FaultPlan, port: int, active: bool) -> None:
        nic = self._nics[port]
        rate_bps = float(fault.rate_bps) if active else 2 * nic.rate_bps  # once healthy, the host catches up
        if nic.rx_buffer is None:
            nic.rx_buffer = RxBuffer(
                self._events, rate_bps, fault.xoff_bytes, self._pause_sender(fault, port).set_pausing
            )
        nic.rx_buffer.rate_bps = rate_bps

    def _pause_sender(self, fault: FaultPlan, port: int) -> _HostPauseSender:
        if (fault.kind, port) not in self._pause_senders:
            pfc = self._plan.ports[peer_port(port)].pfc
            priorities = () if pfc is None else pfc.priorities
            self._pause_senders[fault.kind, port] = _HostPauseSender(
                self._events, self._network, self._nics[port], priorities
            )
        return self._pause_senders[fault.kind, port]

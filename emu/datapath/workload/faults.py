"""Starts and ends a Plan's timed faults."""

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


class _Pauser(Timer):
    """A host that holds its link's lossless priorities. As a timer, it repeats XOFF at half the pause's length."""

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
            refresh_ps = roce.pause_time_ps(roce.MAX_PAUSE_QUANTA, self._nic.rate_bps) // 2
            self._events.schedule(self, self._events.now_ps + refresh_ps)
        else:
            self._events.cancel(self)

    def fire(self) -> None:
        self.set_pausing(True)
        self._network.end_if_stalled()


class Faults:
    def __init__(
        self, plan: Plan, events: EventQueue, network: Network, nics: dict[int, Nic], running: dict[int, Connection]
    ) -> None:
        self._running = running
        self._plan = plan
        self._events = events
        self._network = network
        self._nics = nics
        self._pausers: dict[tuple[str, int], _Pauser] = {}
        for fault in plan.faults:
            events.schedule(Callback(partial(self._switch, fault, True)), fault.start_ps)
            if fault.end_ps is not None:
                end = Callback(partial(self._switch, fault, False))
                end.early = True  # so that a fault may start as the one before it ends
                events.schedule(end, fault.end_ps)
        for period in range(1, len(plan.routing.periods)):
            events.schedule(Callback(partial(self._reroute, period)), plan.routing.periods[period].start_ps)

    def _reroute(self, period: int) -> None:
        self._network.reroute(period, list(self._running.values()))

    def _switch(self, fault: FaultPlan, on: bool) -> None:
        for port in fault.ports:
            if fault.kind is FaultKind.LOSS:
                self._network.set_loss(port, fault.loss if on else self._plan.ports[port].loss)
            elif fault.kind is FaultKind.LINK_DOWN:
                self._network.set_down(port, on)
            elif fault.kind is FaultKind.PAUSE_STORM:
                self._pauser(fault, port).set_pausing(on)
            else:
                self._slow_down(fault, port, on)

    def _slow_down(self, fault: FaultPlan, port: int, on: bool) -> None:
        nic = self._nics[port]
        rate_bps = float(fault.rate_bps) if on else 2 * nic.rate_bps  # a healthy host catches up
        if nic.rx_buffer is None:
            nic.rx_buffer = RxBuffer(self._events, rate_bps, fault.xoff_bytes, self._pauser(fault, port).set_pausing)
        nic.rx_buffer.rate_bps = rate_bps

    def _pauser(self, fault: FaultPlan, port: int) -> _Pauser:
        if (fault.kind, port) not in self._pausers:
            pfc = self._plan.ports[peer_port(port)].pfc
            priorities = () if pfc is None else pfc.priorities
            self._pausers[fault.kind, port] = _Pauser(self._events, self._network, self._nics[port], priorities)
        return self._pausers[fault.kind, port]

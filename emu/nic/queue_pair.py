"""One end of a reliable connection: it joins requester, responder, notifier and controller, and paces their data.

As a timer, it is the controller's.
"""

from __future__ import annotations

from math import inf
from typing import TYPE_CHECKING, Final

from mypy_extensions import i64

from emu.core import roce
from emu.core.events import Timer
from emu.core.packet import NOWHERE, Packet, Stage
from emu.core.time import NEVER, wire_time_ps
from emu.errors import ControllerError
from emu.nic.congestion.base import Controller
from emu.nic.message import MessageSource
from emu.nic.notifier import Notifier
from emu.nic.requester import Requester
from emu.nic.responder import Responder
from emu.nic.settings import QueuePairSettings

if TYPE_CHECKING:
    from emu.nic.nic import Nic


_SLOWEST_BPS: Final = 1000.0  # whatever a controller asks for, the next packet comes within seconds


class QueuePair(Timer):
    def __init__(
        self, nic: Nic, index: i64, settings: QueuePairSettings, controller: Controller, first_psn: i64
    ) -> None:
        super().__init__()
        self.nic = nic
        self.events = nic.events
        self.index = index
        self.settings = settings
        self.controller = controller
        self.route: Stage = NOWHERE
        self.mtu_bytes: i64 = settings.mtu_bytes
        self.priority: i64 = settings.priority_on_wire(settings.dscp)
        self._ack_priority: i64 = settings.priority_on_wire(settings.ack_dscp)
        self._cnp_priority: i64 = settings.priority_on_wire(settings.cnp_dscp)
        self._tunnel_bytes: i64 = settings.tunnel_bytes
        self._first_psn = first_psn
        self.rate_cap_bps = nic.rate_bps
        self._window_cap_bytes = inf if settings.window_bytes is None else float(settings.window_bytes)
        # The controller's, as last read.
        self.rate_bps = controller.rate_bps
        self.window_bytes = min(controller.window_bytes, self._window_cap_bytes)
        self.ready_ps: i64 = 0  # when pacing lets the next packet start
        self._last_start_ps: i64 = 0
        self._last_wire_bytes: i64 = 0
        self.listed = False  # among its NIC's senders
        self._closed = False
        self.delivered_bytes: i64 = 0
        self.retransmits: i64 = 0
        self.cnps_received: i64 = 0
        self.rate_cuts: i64 = 0  # of the rate or the window
        self.requester: Requester | None = None
        self.responder = Responder(self)
        self.notifier = Notifier(self)

    def start(self, verb: i64, source: MessageSource) -> None:
        self.requester = Requester(self, verb, source)
        self.refresh()

    def close(self) -> None:
        """Send no more data and stop all timers."""
        self._closed = True
        self.events.cancel(self)
        self.events.cancel(self.notifier)
        if self.requester is not None:
            self.events.cancel(self.requester)

    def receive(self, packet: Packet) -> None:
        if self._closed:
            return
        opcode = packet.opcode
        if opcode == roce.CNP:
            self.cnps_received += 1
            self.controller.on_cnp(self.events.now_ps)
            self.refresh()
            return
        if packet.ce and opcode != roce.ACKNOWLEDGE:
            self.notifier.on_mark()
        if opcode <= roce.READ_REQUEST:
            self.responder.on_request(packet)
        elif self.requester is not None:
            if opcode == roce.ACKNOWLEDGE:
                self.requester.on_acknowledge(packet)
            else:
                self.requester.on_read_response(packet)

    def has_packet(self) -> bool:
        if self._closed:
            return False
        return (self.requester is not None and self.requester.has_packet()) or self.responder.has_packet()

    def next_packet(self) -> Packet:
        """Take the next data packet, which starts to leave now."""
        if self.requester is None or self.responder.has_packet():
            packet = self.responder.next_packet()
        else:
            packet = self.requester.next_packet()
        self._last_start_ps = self.events.now_ps
        self._last_wire_bytes = packet.wire_bytes
        self.controller.on_sent(self._last_start_ps, packet.wire_bytes)
        self._read_controller()
        self.ready_ps = self._paced_ps()
        return packet

    def refresh(self) -> None:
        """Take up whatever the controller changed, and tell the NIC if there is something to send."""
        self._read_controller()
        if self.has_packet():
            self.nic.wake(self)

    def fire(self) -> None:
        self.controller.timer_ps = NEVER
        self.controller.on_timer(self.events.now_ps)
        if self.controller.timer_ps <= self.events.now_ps:
            raise ControllerError(
                "on_timer set timer_ps to a time that is not in the future, so time would stand still"
            )
        self.refresh()

    def make_packet(self, opcode: i64, seq: i64, payload_bytes: i64) -> Packet:
        packet = Packet(self.index, opcode, (self._first_psn + seq) & roce.PSN_MASK, payload_bytes, self.route)
        packet.wire_bytes = roce.wire_bytes(opcode, payload_bytes, self._tunnel_bytes)
        if opcode < roce.ACKNOWLEDGE:
            packet.priority = self.priority
        else:
            packet.priority = self._cnp_priority if opcode == roce.CNP else self._ack_priority
        return packet

    def sequence_of(self, packet: Packet, near_seq: i64) -> i64:
        return near_seq + roce.psn_distance(packet.psn, self._first_psn + near_seq)

    def pacing_bps(self) -> float:
        return min(self.rate_bps, self.rate_cap_bps) if self.rate_bps > _SLOWEST_BPS else _SLOWEST_BPS

    def _read_controller(self) -> None:
        controller = self.controller
        window_bytes = min(controller.window_bytes, self._window_cap_bytes)
        if controller.rate_bps < self.rate_bps or window_bytes < self.window_bytes:
            self.rate_cuts += 1
        self.window_bytes = window_bytes
        rose = controller.rate_bps > self.rate_bps
        self.rate_bps = controller.rate_bps
        if rose and controller.increase_shortens_wait:
            # Else a flow that touched a 1 Mb/s floor would sleep for 9 ms, whatever its rate became.
            self.ready_ps = min(self.ready_ps, self._paced_ps())
        if controller.timer_ps != self.due_ps and not self._closed:
            if controller.timer_ps == NEVER:
                self.events.cancel(self)
            else:
                self.events.schedule(self, controller.timer_ps)

    def _paced_ps(self) -> i64:
        return self._last_start_ps + wire_time_ps(self._last_wire_bytes, self.pacing_bps())

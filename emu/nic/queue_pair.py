"""One end of a reliable connection: it joins requester, responder, notifier and controller, and paces their data.

As a timer, it is the controller's.
"""

from __future__ import annotations

from math import inf
from typing import TYPE_CHECKING

from emu.core import roce
from emu.core.events import Timer
from emu.core.packet import Packet
from emu.core.time import NEVER, wire_time_ps
from emu.nic.message import MessageSource
from emu.nic.notifier import Notifier
from emu.nic.requester import Requester
from emu.nic.responder import Responder
from emu.nic.settings import QueuePairSettings

if TYPE_CHECKING:
    from emu.nic.nic import Nic


class QueuePair(Timer):
    def __init__(self, nic: Nic, index: int, settings: QueuePairSettings, first_psn: int) -> None:
        super().__init__()
        self.nic = nic
        self.events = nic.events
        self.index = index
        self.settings = settings
        self.controller = settings.make_controller(nic.rate_bps)
        self.requester: Requester | None = None
        self.responder = Responder(self)
        self.notifier = Notifier(self)
        self.priority = roce.priority_of(settings.dscp_on_wire(settings.dscp))
        self._ack_priority = roce.priority_of(settings.dscp_on_wire(settings.ack_dscp))
        self._cnp_priority = roce.priority_of(settings.dscp_on_wire(settings.cnp_dscp))
        self._first_psn = first_psn
        self.rate_cap_bps = inf
        self.rate_bps = self.controller.rate_bps  # the controller's, as last read
        self.ready_ps = 0  # when pacing lets the next packet start
        self._last_start_ps = 0
        self._last_wire_bytes = 0
        self.listed = False  # among its NIC's senders
        self._closed = False
        self.delivered_bytes = 0
        self.retransmits = 0
        self.cnps_received = 0
        self.rate_cuts = 0

    def start(self, verb: int, source: MessageSource) -> None:
        self.requester = Requester(self, verb, source)
        self.refresh()

    def close(self) -> None:
        """Send no more data and stop all timers."""
        self._closed = True
        self.events.cancel(self)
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
        self.refresh()

    def make_packet(self, opcode: int, seq: int, payload_bytes: int) -> Packet:
        packet = Packet(self.index, opcode, (self._first_psn + seq) & roce.PSN_MASK, payload_bytes)
        packet.wire_bytes = roce.wire_bytes(opcode, payload_bytes, self.settings.tunnel_bytes)
        if opcode < roce.ACKNOWLEDGE:
            packet.priority = self.priority
        else:
            packet.priority = self._cnp_priority if opcode == roce.CNP else self._ack_priority
        return packet

    def sequence_of(self, packet: Packet, near_seq: int) -> int:
        return near_seq + roce.psn_distance(packet.psn, self._first_psn + near_seq)

    def _read_controller(self) -> None:
        controller = self.controller
        if controller.rate_bps != self.rate_bps:
            rose = controller.rate_bps > self.rate_bps
            self.rate_bps = controller.rate_bps
            if not rose:
                self.rate_cuts += 1
            elif controller.increase_shortens_wait:
                # Else a flow that touched a 1 Mb/s floor would sleep for 9 ms, whatever its rate became.
                self.ready_ps = min(self.ready_ps, self._paced_ps())
        if controller.timer_ps != self.due_ps and not self._closed:
            if controller.timer_ps == NEVER:
                self.events.cancel(self)
            else:
                self.events.schedule(self, controller.timer_ps)

    def _paced_ps(self) -> int:
        return self._last_start_ps + wire_time_ps(self._last_wire_bytes, min(self.rate_bps, self.rate_cap_bps))

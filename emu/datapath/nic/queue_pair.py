"""One end of a reliable connection: it joins requester, responder, notifier and rate limiter."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mypy_extensions import i64

from emu.core import roce
from emu.core.packet import Packet
from emu.datapath.nic.endpoint import Endpoint
from emu.datapath.nic.message import WorkSource
from emu.datapath.nic.notification_point import NotificationPoint
from emu.datapath.nic.rate_limiter import RateLimiter
from emu.datapath.nic.requester import Requester
from emu.datapath.nic.responder import Responder
from emu.datapath.nic.selective_repeat import OutOfOrderResponder, SelectiveRequester, SelectiveResponder
from emu.plan.queue_pair import QueuePairSettings

if TYPE_CHECKING:
    from emu.datapath.nic.nic import Nic


class QueuePair(Endpoint):
    def __init__(self, nic: Nic, index: i64, settings: QueuePairSettings, limiter: RateLimiter, first_psn: i64) -> None:
        super().__init__(nic, index, limiter, nic.port.priorities_of(settings))
        self.settings = settings
        self.mtu_bytes: i64 = settings.mtu_bytes
        self._tunnel_bytes: i64 = settings.tunnel_bytes
        self._first_psn = first_psn
        self.retransmits: i64 = 0
        self.resent_bytes: i64 = 0
        self.cnps_received: i64 = 0
        self._responded_last = False
        self.requester: Requester | None = None
        self.responder = self._make_responder()
        self.notifier = NotificationPoint(self)

    def start(self, source: WorkSource) -> None:
        selective = self.settings.selective_repeat
        self.requester = SelectiveRequester(self, source) if selective else Requester(self, source)
        self.limiter.refresh()

    def close(self) -> None:
        super().close()
        self.events.cancel(self.notifier)
        self.responder.close()
        if self.requester is not None:
            self.events.cancel(self.requester)

    def receive(self, packet: Packet) -> None:
        if self.closed:
            return
        opcode = packet.opcode
        if opcode == roce.CNP:
            self.cnps_received += 1
            self.controller.on_cnp(self.events.now_ps)
            self.limiter.refresh()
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
        if self.closed or self.limiter.window_bytes <= 0.0:
            return False
        return (self.requester is not None and self.requester.has_packet()) or self.responder.has_packet()

    def next_packet(self) -> Packet:
        requester = self.requester
        if requester is None:
            packet = self.responder.next_packet()
        elif self.responder.has_packet():
            self._responded_last = not (self._responded_last and requester.has_packet())  # they take turns
            packet = self.responder.next_packet() if self._responded_last else requester.next_packet()
        else:
            packet = requester.next_packet()
        self.limiter.on_sent(packet.wire_bytes)
        if self.limiter.window_bytes <= 0.0 and requester is not None and packet.opcode < roce.READ_REQUEST:
            requester.ask_for_ack(packet)  # the controller may be waiting for one to open its window again
        return packet

    def make_packet(self, opcode: i64, seq: i64, payload_bytes: i64) -> Packet:
        packet = Packet(self.index, opcode, (self._first_psn + seq) & roce.PSN_MASK, payload_bytes, self.route)
        packet.wire_bytes = roce.wire_bytes(opcode, payload_bytes, self._tunnel_bytes)
        if opcode < roce.ACKNOWLEDGE:
            packet.priority = self.priority
        else:
            packet.priority = self.cnp_priority if opcode == roce.CNP else self.ack_priority
        return packet

    def make_cnp(self) -> Packet:
        packet = self.make_packet(roce.CNP, 0, 0)
        packet.psn = 0
        packet.becn = True
        return packet

    def sequence_of(self, packet: Packet, near_seq: i64) -> i64:
        return near_seq + roce.psn_distance(packet.psn, self._first_psn + near_seq)

    def _make_responder(self) -> Responder:
        if self.settings.reorder_wait_ps:
            return OutOfOrderResponder(self)
        return SelectiveResponder(self) if self.settings.selective_repeat else Responder(self)

"""The half of a reliable connection that takes requests in order, acknowledges them and serves READs.

It keeps nothing that arrives out of order, and sends one NAK per gap.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from mypy_extensions import i64

from emu.core import roce
from emu.core.packet import HopTelemetry, Packet
from emu.datapath.nic.message import Message, WorkRequest

if TYPE_CHECKING:
    from emu.datapath.nic.queue_pair import QueuePair


class Responder:
    def __init__(self, queue_pair: QueuePair) -> None:
        self.queue_pair = queue_pair
        self._mtu_bytes = queue_pair.mtu_bytes
        self.expected_seq: i64 = 0
        self.messages_received: i64 = 0
        self.out_of_order_packets: i64 = 0  # that came while one before them was missing
        self.naks_sent: i64 = 0
        self._answered_seq: i64 = 0
        self._nak_sent = False
        self._marked_since_ack = False
        self._reads: list[Message] = []  # no more than a requester keeps outstanding
        self._responses_sent: i64 = 0  # of the oldest read
        self._high_response_seq: i64 = 0

    def on_request(self, packet: Packet) -> None:
        seq = self.queue_pair.sequence_of(packet, self.expected_seq)
        if packet.ce != self._marked_since_ack:
            self._note_mark(packet)
        if seq > self.expected_seq:
            self.out_of_order_packets += 1
        self.take(packet, seq)

    def close(self) -> None:
        """Stop any timer."""

    def take(self, packet: Packet, seq: i64) -> None:
        if seq > self.expected_seq:
            if not self._nak_sent:
                self._nak_sent = True
                self.naks_sent += 1
                self.reply(self.expected_seq, roce.SYNDROME_SEQUENCE_NAK, None)
        elif packet.opcode == roce.READ_REQUEST:
            self._serve_read(
                Message(WorkRequest(roce.READ, packet.message_bytes), packet.address, seq, self._mtu_bytes)
            )
        else:
            if seq == self.expected_seq:
                self.deliver(packet)
            if packet.ack_request:
                self.reply(self.expected_seq - 1, roce.SYNDROME_ACK, packet.telemetry)

    def deliver(self, packet: Packet) -> None:
        """The next packet in order."""
        queue_pair = self.queue_pair
        self._accept(self.expected_seq + 1, roce.ends_request(packet.opcode))
        queue_pair.deliver(packet.payload_bytes)
        if packet.opcode in (roce.SEND_LAST, roce.SEND_ONLY) and queue_pair.requester is not None:
            queue_pair.requester.source.on_received()

    def has_packet(self) -> bool:
        return len(self._reads) > 0

    def next_packet(self) -> Packet:
        read = self._reads[0]
        seq = read.first_seq + self._responses_sent
        last = seq + 1 == read.end_seq
        payload_bytes = min(read.size_bytes - self._responses_sent * self._mtu_bytes, self._mtu_bytes)
        opcode = roce.data_opcode(roce.READ, seq == read.first_seq, last)
        packet = self.queue_pair.make_packet(opcode, seq, payload_bytes)
        packet.msn = self.messages_received & roce.PSN_MASK
        self._responses_sent += 1
        if last:
            self._reads.pop(0)
            self._responses_sent = 0
        if seq < self._high_response_seq:
            self.queue_pair.retransmits += 1
            self.queue_pair.resent_bytes += payload_bytes
        else:
            self._high_response_seq = seq + 1
        return packet

    def _note_mark(self, packet: Packet) -> None:
        owes_ack = self._answered_seq < self.expected_seq and packet.opcode != roce.READ_REQUEST
        if owes_ack and self.queue_pair.controller.wants_exact_echo:
            self.reply(self.expected_seq - 1, roce.SYNDROME_ACK, None)
        if packet.ce:
            self._marked_since_ack = True

    def _accept(self, expected_seq: i64, ends_message: bool) -> None:
        self.expected_seq = expected_seq
        self._nak_sent = False
        if ends_message:
            self.messages_received += 1

    def _serve_read(self, read: Message) -> None:
        if read.first_seq == self.expected_seq:
            self._accept(read.end_seq, True)
        else:
            # The requester went back, and will ask again for everything from here on.
            while self._reads and self._reads[-1].end_seq > read.first_seq:
                self._reads.pop()
            if not self._reads:
                self._responses_sent = 0
        self._reads.append(read)
        self.queue_pair.limiter.refresh()

    def reply(self, seq: i64, syndrome: i64, telemetry: list[HopTelemetry] | None) -> None:
        packet = self.queue_pair.make_packet(roce.ACKNOWLEDGE, seq, 0)
        packet.syndrome = syndrome
        packet.msn = self.messages_received & roce.PSN_MASK
        packet.becn = self._marked_since_ack
        packet.telemetry = telemetry
        self._marked_since_ack = False
        self._answered_seq = self.expected_seq
        self.queue_pair.nic.send_control(packet)

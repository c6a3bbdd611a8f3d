"""The responder: the half of a queue pair that receives requests, acknowledges them and serves READs.

Invariants:
- Payload is delivered once and in order: `expected_seq` never goes back.
- This class implements go-back-N: it discards whatever arrives out of order, and sends one NAK per gap.
- An ACK's BECN bit says whether any packet was marked since the ACK before it.
"""

from mypy_extensions import i64

from emu.core import packet_kinds, roce
from emu.core.packet import HopTelemetry, Packet
from emu.datapath.nic.message import Message, WorkRequest
from emu.datapath.nic.qp_context import QpContext


class Responder:
    def __init__(self, qp: QpContext) -> None:
        self.qp = qp
        self._mtu_bytes = qp.mtu_bytes
        self.expected_seq: i64 = 0
        self.messages_received: i64 = 0
        self.out_of_order_packets: i64 = 0  # those that came after a gap
        self.naks_sent: i64 = 0
        self._acked_seq: i64 = 0
        self._nak_sent = False
        self._marked_since_ack = False
        self._reads: list[Message] = []  # no more than a requester keeps outstanding
        self._responses_sent: i64 = 0  # for the oldest READ
        self._high_response_seq: i64 = 0

    def on_request(self, packet: Packet) -> None:
        seq = self.qp.seq_of(packet, self.expected_seq)
        if packet.ce != self._marked_since_ack:
            self._on_ce_change(packet)
        if seq > self.expected_seq:
            self.out_of_order_packets += 1
        self.process(packet, seq)

    def close(self) -> None:
        """Stop any timer."""

    def process(self, packet: Packet, seq: i64) -> None:
        """Deliver, keep or discard the request, and answer it. Each recovery scheme overrides this."""
        if seq > self.expected_seq:
            if not self._nak_sent:
                self._nak_sent = True
                self.naks_sent += 1
                self.send_ack(self.expected_seq, roce.SYNDROME_SEQUENCE_NAK, None)
        elif packet.kind == packet_kinds.READ_REQUEST:
            self._serve_read(
                Message(WorkRequest(roce.READ, packet.message_bytes), packet.address, seq, self._mtu_bytes)
            )
        else:
            if seq == self.expected_seq:
                self.deliver(packet)
            if packet.ack_request:
                self.send_ack(self.expected_seq - 1, roce.SYNDROME_ACK, packet.telemetry)

    def deliver(self, packet: Packet) -> None:
        """Deliver the packet that has the expected sequence number."""
        qp = self.qp
        properties = roce.properties_of(packet.opcode)
        self._advance(self.expected_seq + 1, properties.ends_message)
        qp.deliver(packet.payload_bytes)
        if properties.completes_receive and qp.work_source is not None:
            qp.work_source.on_received()

    def has_packet(self) -> bool:
        return len(self._reads) > 0

    def next_packet(self) -> Packet:
        read = self._reads[0]
        seq = read.first_seq + self._responses_sent
        last = seq + 1 == read.end_seq
        payload_bytes = min(read.size_bytes - self._responses_sent * self._mtu_bytes, self._mtu_bytes)
        opcode = roce.data_opcode(roce.READ, seq == read.first_seq, last)
        packet = self.qp.make_packet(opcode, seq, payload_bytes)
        packet.msn = self.messages_received & roce.PSN_MASK
        self._responses_sent += 1
        if last:
            self._reads.pop(0)
            self._responses_sent = 0
        if seq < self._high_response_seq:
            self.qp.count_retransmit(packet)
        else:
            self._high_response_seq = seq + 1
        return packet

    def _on_ce_change(self, packet: Packet) -> None:
        has_unacked_data = self._acked_seq < self.expected_seq and packet.kind != packet_kinds.READ_REQUEST
        if has_unacked_data and self.qp.controller.wants_exact_echo:
            self.send_ack(self.expected_seq - 1, roce.SYNDROME_ACK, None)
        if packet.ce:
            self._marked_since_ack = True

    def _advance(self, expected_seq: i64, ends_message: bool) -> None:
        self.expected_seq = expected_seq
        self._nak_sent = False
        if ends_message:
            self.messages_received += 1

    def _serve_read(self, read: Message) -> None:
        if read.first_seq == self.expected_seq:
            self._advance(read.end_seq, ends_message=True)
        else:
            # The requester went back, and will ask again for everything from here on.
            while self._reads and self._reads[-1].end_seq > read.first_seq:
                self._reads.pop()
            if not self._reads:
                self._responses_sent = 0
        self._reads.append(read)
        self.qp.limiter.refresh()

    def send_ack(self, seq: i64, syndrome: i64, telemetry: list[HopTelemetry] | None) -> None:
        packet = self.qp.make_packet(roce.ACKNOWLEDGE, seq, 0)
        packet.syndrome = syndrome
        packet.msn = self.messages_received & roce.PSN_MASK
        packet.becn = self._marked_since_ack
        packet.telemetry = telemetry
        self._marked_since_ack = False
        self._acked_seq = self.expected_seq
        self.qp.nic.send_control(packet)

"""The requester: the half of a queue pair that sends messages, and recovers from loss by go-back-N.

Invariants:
- `acked_seq <= next_seq <= high_seq`: the oldest unacknowledged packet, the next to be sent, and the first never sent.
- Only its own responses complete a READ. An ACK for a later request does not.
- The timeout runs only while a response is expected, so a slow sender that has not yet requested an ACK does not time
  out.
"""

from typing import Final

from mypy_extensions import i64

from emu.cc.base import Ack
from emu.core import roce
from emu.core.events import Timer
from emu.core.packet import Packet
from emu.core.time import NEVER
from emu.datapath.nic.message import Message, WorkSource
from emu.datapath.nic.qp_context import QpContext
from emu.datapath.nic.rtt_sampler import RttSampler

MAX_OUTSTANDING_READS: Final = 16


class Requester(Timer):
    """Fires at the retransmission timeout."""

    def __init__(self, qp: QpContext, work_source: WorkSource) -> None:
        super().__init__()
        self.qp = qp
        self._events = qp.events
        self._mtu_bytes = qp.mtu_bytes
        self._ack_every: i64 = qp.settings.ack_every
        self._timeout_ps: i64 = qp.settings.timeout_ps
        self._work_source = work_source
        self._oldest: Message | None = None  # the head of a linked list of the incomplete messages
        self._newest: Message | None = None
        self._sending: Message | None = None  # the message that contains next_seq
        self._incomplete_reads: i64 = 0
        self._posted_bytes: i64 = 0
        self.acked_seq: i64 = 0
        self.next_seq: i64 = 0
        self.high_seq: i64 = 0
        self._acked_bytes: i64 = 0
        self._sent_bytes: i64 = 0  # up to next_seq
        self._response_expected_until_seq: i64 = 0
        self._deadline_ps: i64 = NEVER
        self._consecutive_timeouts: i64 = 0
        self._read_retry_pending = False
        self._overtaking_ack_seq: i64 = 0  # of an ACK that came before the responses to an earlier READ
        self._controller_uses_acks = qp.settings.cc.uses_acks
        self._rtt_sampler = RttSampler()
        self._packets_since_ack_request: i64 = 0
        self._ack = Ack()
        self.timeouts: i64 = 0
        self.out_of_order_responses: i64 = 0  # READ responses that came after a gap
        self.read_retries: i64 = 0  # one per gap, just as a responder sends one NAK per gap

    def has_packet(self) -> bool:
        if self._sending is None and not self._post_next_message():
            return False
        if self._incomplete_reads or self._deadline_ps == NEVER:
            return True  # with no ACK on its way, a full window would never open
        return float(self._sent_bytes - self._acked_bytes) < self.qp.limiter.window_bytes

    def next_packet(self) -> Packet:
        message = self._sending
        assert message is not None
        qp = self.qp
        seq = self.next_seq
        packet = self._make_packet(message, seq)
        if message.verb == roce.READ:
            self.next_seq = message.end_seq
        else:
            self.next_seq = seq + 1
            self._sent_bytes = packet.address + packet.payload_bytes
            self._packets_since_ack_request += 1
            packet.ack_request = packet.ack_request or self._should_request_ack()
        if self.next_seq == message.end_seq:
            self._sending = message.next
        if packet.ack_request:
            self._on_ack_requested()
            if qp.controller.wants_telemetry:
                packet.telemetry = []
        if seq < self.high_seq:
            qp.count_retransmit(packet)
        else:
            self.high_seq = self.next_seq
            if packet.ack_request and self._controller_uses_acks:
                self._rtt_sampler.start(self.next_seq, self._events.now_ps)
        return packet

    def resend(self, seq: i64, ack_request: bool) -> Packet:
        """Make one earlier packet again, without going back."""
        message = self._message_at(seq)
        assert message is not None
        packet = self._make_packet(message, seq)
        packet.ack_request = ack_request
        self.qp.count_retransmit(packet)
        self._response_expected_until_seq = max(self._response_expected_until_seq, seq + 1)
        self._start_timeout()
        return packet

    def request_ack(self, packet: Packet) -> None:
        """Set the ACK request bit of the packet that `next_packet` has just returned."""
        if not packet.ack_request:
            packet.ack_request = True
            self._on_ack_requested()

    def on_acknowledge(self, packet: Packet) -> None:
        seq = self.qp.seq_of(packet, self.acked_seq)
        if seq < self.acked_seq or seq >= self.high_seq:
            return
        is_nak = packet.syndrome == roce.SYNDROME_SEQUENCE_NAK
        covered_seq = self._limit_to_first_read(seq if is_nak else seq + 1)
        if covered_seq > self.acked_seq:
            self._on_ack(covered_seq, packet)
        if is_nak:
            self._go_back(seq, timed_out=False)
        elif covered_seq <= seq:
            self._overtaking_ack_seq = max(self._overtaking_ack_seq, seq + 1)

    def on_read_response(self, packet: Packet) -> None:
        seq = self.qp.seq_of(packet, self.acked_seq)
        if self.acked_seq < seq < self.high_seq and self._limit_to_first_read(seq) == seq:
            self._advance(seq)  # a response acknowledges the requests before its own
        if seq == self.acked_seq and seq < self.high_seq:
            self._read_retry_pending = False
            self.qp.delivered_bytes += packet.payload_bytes
            self._advance(seq + 1)
            if self._overtaking_ack_seq > self.acked_seq:
                self._advance(self._limit_to_first_read(self._overtaking_ack_seq))
            self.qp.limiter.refresh()
        elif seq > self.acked_seq:
            self.out_of_order_responses += 1
            if not self._read_retry_pending:
                self._read_retry_pending = True
                self.read_retries += 1
                self._go_back(self.acked_seq, timed_out=False)

    def fire(self) -> None:
        if self._deadline_ps > self._events.now_ps:
            # Progress moves the deadline but not the timer, which saves an event per ACK.
            if self._deadline_ps != NEVER:
                self._events.schedule(self, self._deadline_ps)
            return
        self.timeouts += 1
        self._consecutive_timeouts += 1
        if self._consecutive_timeouts <= self.qp.settings.retries:
            self.recover_from_timeout()
        else:
            self._work_source.on_failure()

    def recover_from_timeout(self) -> None:
        self._go_back(self.acked_seq, timed_out=True)

    def stop_timeout(self) -> None:
        self._deadline_ps = NEVER

    def report_loss(self, timed_out: bool) -> None:
        self._rtt_sampler.clear()
        self.qp.controller.on_loss(self._events.now_ps, timed_out)
        self.qp.limiter.refresh()

    def _make_packet(self, message: Message, seq: i64) -> Packet:
        offset_bytes = (seq - message.first_seq) * self._mtu_bytes
        remaining_bytes = message.size_bytes - offset_bytes
        last = message.verb == roce.READ or remaining_bytes <= self._mtu_bytes
        if message.verb == roce.READ:
            packet = self.qp.make_packet(roce.READ_REQUEST, seq, 0)
        else:
            opcode = roce.data_opcode(message.verb, offset_bytes == 0, last)
            packet = self.qp.make_packet(opcode, seq, remaining_bytes if last else self._mtu_bytes)
        packet.ack_request = last
        packet.address = message.address + offset_bytes
        packet.message_bytes = remaining_bytes
        return packet

    def _limit_to_first_read(self, seq: i64) -> i64:
        """Limit an acknowledgement up to `seq`, so that it does not cover an incomplete READ."""
        message = self._oldest if self._incomplete_reads else None
        while message is not None and message.first_seq < seq:
            if message.verb == roce.READ:
                return max(message.first_seq, self.acked_seq)
            message = message.next
        return seq

    def _post_next_message(self) -> bool:
        if self._incomplete_reads >= MAX_OUTSTANDING_READS:
            return False
        # With one more message of at most 2^22 packets, the PSNs outstanding stay within half their range.
        if self.high_seq - self.acked_seq >= roce.PSN_HALF_RANGE // 2:
            return False
        request = self._work_source.next_request()
        if request is None:
            return False
        message = Message(request, self._posted_bytes, self.high_seq, self._mtu_bytes)
        self._posted_bytes += request.size_bytes
        self._incomplete_reads += request.verb == roce.READ
        if self._oldest is None or self._newest is None:
            self._oldest = message
        else:
            self._newest.next = message
        self._newest = self._sending = message
        return True

    def _should_request_ack(self) -> bool:
        """Request an ACK every `ack_every` packets, at a full window, and four times per window to keep it moving."""
        window_bytes = self.qp.limiter.window_bytes
        return (
            self._packets_since_ack_request >= self._ack_every
            or float(self._sent_bytes - self._acked_bytes) >= window_bytes
            or float(4 * self._packets_since_ack_request * self._mtu_bytes) >= window_bytes
        )

    def _on_ack_requested(self) -> None:
        self._packets_since_ack_request = 0
        self._response_expected_until_seq = self.next_seq
        self._start_timeout()

    def _start_timeout(self) -> None:
        if self._deadline_ps == NEVER:
            self._deadline_ps = self._events.now_ps + self._timeout_ps
            if self.due_ps == NEVER:
                self._events.schedule(self, self._deadline_ps)

    def _on_ack(self, acked_seq: i64, packet: Packet) -> None:
        bytes_before = self._acked_bytes
        self._advance(acked_seq)
        if self._controller_uses_acks:
            ack = self._ack
            ack.acked_bytes = self._acked_bytes - bytes_before
            ack.in_flight_bytes = self._sent_bytes - self._acked_bytes
            ack.rtt_ps = self._rtt_sampler.stop(acked_seq, self._events.now_ps)
            ack.ecn_echo = packet.becn
            ack.telemetry = packet.telemetry
            self.qp.controller.on_ack(self._events.now_ps, ack)
        self.qp.limiter.refresh()

    def _advance(self, acked_seq: i64) -> None:
        self.acked_seq = acked_seq
        self._consecutive_timeouts = 0
        expects_response = acked_seq < self._response_expected_until_seq
        self._deadline_ps = self._events.now_ps + self._timeout_ps if expects_response else NEVER
        message = self._oldest
        while message is not None and message.end_seq <= acked_seq:
            self._oldest = message.next
            self._incomplete_reads -= message.verb == roce.READ
            self._work_source.on_complete(message.request)
            message = self._oldest
        self._acked_bytes = self._bytes_before(message, acked_seq)
        if self.next_seq < acked_seq:
            self._resume_at(acked_seq)

    def _go_back(self, seq: i64, timed_out: bool) -> None:
        self._resume_at(seq)
        self._response_expected_until_seq = seq
        if seq == self.acked_seq:
            self.stop_timeout()
        self.report_loss(timed_out)

    def _message_at(self, seq: i64) -> Message | None:
        message = self._oldest
        while message is not None and message.end_seq <= seq:
            message = message.next
        return message

    def _resume_at(self, seq: i64) -> None:
        message = self._sending = self._message_at(seq)
        self.next_seq = seq
        self._sent_bytes = self._bytes_before(message, seq)

    def _bytes_before(self, message: Message | None, seq: i64) -> i64:
        if message is None:
            return self._posted_bytes
        return message.address + (seq - message.first_seq) * self._mtu_bytes

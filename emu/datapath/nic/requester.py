"""The half of a reliable connection that issues messages and recovers from loss by going back N.

Sequence numbers count from 0 and never wrap; only the PSN on the wire does. Always `acked_seq <= next_seq <= high_seq`.
The timeout runs only while an answer is owed, so a slow sender that has asked for no ACK yet does not time out.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Final

from mypy_extensions import i64

from emu.cc.base import Ack
from emu.core import roce
from emu.core.events import Timer
from emu.core.packet import Packet
from emu.core.time import NEVER
from emu.datapath.nic.message import Message, WorkSource
from emu.datapath.nic.rtt_sampler import RttSampler

if TYPE_CHECKING:
    from emu.datapath.nic.queue_pair import QueuePair

MAX_OUTSTANDING_READS: Final = 16


class Requester(Timer):
    def __init__(self, queue_pair: QueuePair, source: WorkSource) -> None:
        super().__init__()
        self.queue_pair = queue_pair
        self._events = queue_pair.events
        self._mtu_bytes = queue_pair.mtu_bytes
        self._ack_every: i64 = queue_pair.settings.ack_every
        self._timeout_ps: i64 = queue_pair.settings.timeout_ps
        self.source = source
        self._oldest: Message | None = None  # the list of incomplete messages
        self._newest: Message | None = None
        self._sending: Message | None = None  # the one that holds next_seq
        self._incomplete_reads: i64 = 0
        self._posted_bytes: i64 = 0
        self.acked_seq: i64 = 0
        self.next_seq: i64 = 0
        self.high_seq: i64 = 0
        self._acked_bytes: i64 = 0
        self._sent_bytes: i64 = 0  # up to next_seq
        self._answer_owed_until_seq: i64 = 0
        self._deadline_ps: i64 = NEVER
        self._timeouts_in_a_row: i64 = 0
        self._awaiting_reread = False
        self._overtaking_ack_seq: i64 = 0  # of an ACK that came before the responses to an earlier READ
        self._tells_controller = queue_pair.settings.cc.uses_acks
        self._stopwatch = RttSampler()
        self._unasked_packets: i64 = 0  # sent since the last that asked for an ACK
        self._ack = Ack()
        self.timeouts: i64 = 0
        self.early_responses: i64 = 0  # to READs, that came while one before them was missing
        self.rereads: i64 = 0  # one per gap among those, as a responder sends one NAK
        self.failed = False

    def has_packet(self) -> bool:
        if self._sending is None and not self._draw_message():
            return False
        if self._incomplete_reads or self._deadline_ps == NEVER:
            return True  # with no ACK on its way, a full window would never open
        return float(self._sent_bytes - self._acked_bytes) < self.queue_pair.limiter.window_bytes

    def next_packet(self) -> Packet:
        message = self._sending
        assert message is not None
        queue_pair = self.queue_pair
        seq = self.next_seq
        packet = self._packet_of(message, seq)
        if message.verb == roce.READ:
            self.next_seq = message.end_seq
        else:
            self.next_seq = seq + 1
            self._sent_bytes = packet.address + packet.payload_bytes
            self._unasked_packets += 1
            packet.ack_request = packet.ack_request or self._wants_ack()
        if self.next_seq == message.end_seq:
            self._sending = message.next
        if packet.ack_request:
            self._expect_answer()
            if queue_pair.controller.wants_telemetry:
                packet.telemetry = []
        if seq < self.high_seq:
            queue_pair.retransmits += 1
            queue_pair.resent_bytes += packet.payload_bytes
        else:
            self.high_seq = self.next_seq
            if packet.ack_request and self._tells_controller:
                self._stopwatch.start(self.next_seq, self._events.now_ps)
        return packet

    def resend(self, seq: i64, asks_for_ack: bool) -> Packet:
        """One packet out of turn."""
        message = self._message_at(seq)
        assert message is not None
        packet = self._packet_of(message, seq)
        packet.ack_request = asks_for_ack
        self.queue_pair.retransmits += 1
        self.queue_pair.resent_bytes += packet.payload_bytes
        self._answer_owed_until_seq = max(self._answer_owed_until_seq, seq + 1)
        self._await_answer()
        return packet

    def ask_for_ack(self, packet: Packet) -> None:
        """With the packet that it has just made."""
        if not packet.ack_request:
            packet.ack_request = True
            self._expect_answer()

    def on_acknowledge(self, packet: Packet) -> None:
        seq = self.queue_pair.sequence_of(packet, self.acked_seq)
        if seq < self.acked_seq or seq >= self.high_seq:
            return
        is_nak = packet.syndrome == roce.SYNDROME_SEQUENCE_NAK
        covered_seq = self._before_reads(seq if is_nak else seq + 1)
        if covered_seq > self.acked_seq:
            self._on_ack(covered_seq, packet)
        if is_nak:
            self._go_back(seq, False)
        elif covered_seq <= seq:
            self._overtaking_ack_seq = max(self._overtaking_ack_seq, seq + 1)

    def on_read_response(self, packet: Packet) -> None:
        seq = self.queue_pair.sequence_of(packet, self.acked_seq)
        if self.acked_seq < seq < self.high_seq and self._before_reads(seq) == seq:
            self._advance(seq)  # a response acknowledges the requests before its own
        if seq == self.acked_seq and seq < self.high_seq:
            self._awaiting_reread = False
            self.queue_pair.delivered_bytes += packet.payload_bytes
            self._advance(seq + 1)
            if self._overtaking_ack_seq > self.acked_seq:
                self._advance(self._before_reads(self._overtaking_ack_seq))
            self.queue_pair.limiter.refresh()
        elif seq > self.acked_seq:
            self.early_responses += 1
            if not self._awaiting_reread:
                self._awaiting_reread = True
                self.rereads += 1
                self._go_back(self.acked_seq, False)

    def fire(self) -> None:
        if self._deadline_ps > self._events.now_ps:
            # Progress moves the deadline but not the timer, which saves an event per ACK.
            if self._deadline_ps != NEVER:
                self._events.schedule(self, self._deadline_ps)
            return
        self.timeouts += 1
        self._timeouts_in_a_row += 1
        if self._timeouts_in_a_row <= self.queue_pair.settings.retries:
            self.recover_from_timeout()
        else:
            self.failed = True
            self.source.on_failure()

    def recover_from_timeout(self) -> None:
        self._go_back(self.acked_seq, True)

    def stop_waiting(self) -> None:
        self._deadline_ps = NEVER

    def report_loss(self, timed_out: bool) -> None:
        self._stopwatch.clear()
        self.queue_pair.controller.on_loss(self._events.now_ps, timed_out)
        self.queue_pair.limiter.refresh()

    def _packet_of(self, message: Message, seq: i64) -> Packet:
        offset_bytes = (seq - message.first_seq) * self._mtu_bytes
        left_bytes = message.size_bytes - offset_bytes
        last = message.verb == roce.READ or left_bytes <= self._mtu_bytes
        if message.verb == roce.READ:
            packet = self.queue_pair.make_packet(roce.READ_REQUEST, seq, 0)
        else:
            opcode = roce.data_opcode(message.verb, offset_bytes == 0, last)
            packet = self.queue_pair.make_packet(opcode, seq, left_bytes if last else self._mtu_bytes)
        packet.ack_request = last
        packet.address = message.address + offset_bytes
        packet.message_bytes = left_bytes
        return packet

    def _before_reads(self, seq: i64) -> i64:
        """How far an ACK up to here reaches: only its responses complete a READ."""
        message = self._oldest if self._incomplete_reads else None
        while message is not None and message.first_seq < seq:
            if message.verb == roce.READ:
                return max(message.first_seq, self.acked_seq)
            message = message.next
        return seq

    def _draw_message(self) -> bool:
        if self._incomplete_reads >= MAX_OUTSTANDING_READS:
            return False
        # With one more message of at most 2^22 packets, the PSNs outstanding stay within half their range.
        if self.high_seq - self.acked_seq >= roce.PSN_HALF_RANGE // 2:
            return False
        work = self.source.next_work()
        if work is None:
            return False
        message = Message(work, self._posted_bytes, self.high_seq, self._mtu_bytes)
        self._posted_bytes += work.size_bytes
        self._incomplete_reads += work.verb == roce.READ
        if self._oldest is None or self._newest is None:
            self._oldest = message
        else:
            self._newest.next = message
        self._newest = self._sending = message
        return True

    def _wants_ack(self) -> bool:
        """Besides every so many packets: when the window fills, and four times in one, so that it never drains."""
        window_bytes = self.queue_pair.limiter.window_bytes
        return (
            self._unasked_packets >= self._ack_every
            or float(self._sent_bytes - self._acked_bytes) >= window_bytes
            or float(4 * self._unasked_packets * self._mtu_bytes) >= window_bytes
        )

    def _expect_answer(self) -> None:
        self._unasked_packets = 0
        self._answer_owed_until_seq = self.next_seq
        self._await_answer()

    def _await_answer(self) -> None:
        if self._deadline_ps == NEVER:
            self._deadline_ps = self._events.now_ps + self._timeout_ps
            if self.due_ps == NEVER:
                self._events.schedule(self, self._deadline_ps)

    def _on_ack(self, acked_seq: i64, packet: Packet) -> None:
        bytes_before = self._acked_bytes
        self._advance(acked_seq)
        if self._tells_controller:
            ack = self._ack
            ack.acked_bytes = self._acked_bytes - bytes_before
            ack.in_flight_bytes = self._sent_bytes - self._acked_bytes
            ack.rtt_ps = self._stopwatch.stop(acked_seq, self._events.now_ps)
            ack.ecn_echo = packet.becn
            ack.telemetry = packet.telemetry
            self.queue_pair.controller.on_ack(self._events.now_ps, ack)
        self.queue_pair.limiter.refresh()

    def _advance(self, acked_seq: i64) -> None:
        self.acked_seq = acked_seq
        self._timeouts_in_a_row = 0
        owed = acked_seq < self._answer_owed_until_seq
        self._deadline_ps = self._events.now_ps + self._timeout_ps if owed else NEVER
        message = self._oldest
        while message is not None and message.end_seq <= acked_seq:
            self._oldest = message.next
            self._incomplete_reads -= message.verb == roce.READ
            self.source.on_complete(message.work)
            message = self._oldest
        self._acked_bytes = self._bytes_before(message, acked_seq)
        if self.next_seq < acked_seq:
            self._resume_at(acked_seq)

    def _go_back(self, seq: i64, timed_out: bool) -> None:
        self._resume_at(seq)
        self._answer_owed_until_seq = seq
        if seq == self.acked_seq:
            self.stop_waiting()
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

"""Selective repeat: the responder keeps what arrives out of order, and the requester resends only what is missing.

A NAK gives the first PSN of a gap, carries the gap's length in its message sequence number (MSN) field, and
acknowledges nothing. After a timeout the requester resends its oldest and its newest packet, because a duplicate makes
the responder report every gap again.
"""

from collections import deque

from mypy_extensions import i64

from emu.core import roce
from emu.core.events import Callback
from emu.core.packet import Packet
from emu.core.time import NEVER
from emu.datapath.nic.message import WorkSource
from emu.datapath.nic.qp_context import QpContext
from emu.datapath.nic.requester import Requester
from emu.datapath.nic.responder import Responder


class SelectiveRequester(Requester):
    def __init__(self, qp: QpContext, work_source: WorkSource) -> None:
        super().__init__(qp, work_source)
        self._resend_queue: deque[int] = deque()
        self._queued_seqs: set[int] = set()

    def has_packet(self) -> bool:
        while self._resend_queue and self._resend_queue[0] < self.acked_seq:
            self._queued_seqs.discard(self._resend_queue.popleft())
        return len(self._resend_queue) > 0 or super().has_packet()

    def next_packet(self) -> Packet:
        if not self._resend_queue:
            return super().next_packet()
        seq = self._resend_queue.popleft()
        self._queued_seqs.discard(seq)
        return self.resend(seq, not self._resend_queue)

    def on_acknowledge(self, packet: Packet) -> None:
        if packet.syndrome != roce.SYNDROME_SEQUENCE_NAK:
            super().on_acknowledge(packet)
            return
        first_seq = self.qp.seq_of(packet, self.acked_seq)
        self._queue_resends(
            list(range(max(first_seq, self.acked_seq), min(first_seq + packet.msn, self.high_seq))), timed_out=False
        )

    def recover_from_timeout(self) -> None:
        self.stop_timeout()
        self._queue_resends([self.acked_seq, self.high_seq - 1], timed_out=True)

    def _queue_resends(self, seqs: list[int], timed_out: bool) -> None:
        for seq in seqs:
            if seq not in self._queued_seqs:
                self._queued_seqs.add(seq)
                self._resend_queue.append(seq)
        if seqs:
            self.report_loss(timed_out)


class SelectiveResponder(Responder):
    def __init__(self, qp: QpContext) -> None:
        super().__init__(qp)
        self._out_of_order: dict[int, Packet] = {}
        self._high_seq: i64 = 0  # one past the highest that has arrived
        self._repaired_seq: i64 = 0  # resends come in order, so a gap below this was lost again

    def process(self, packet: Packet, seq: i64) -> None:
        expected_before = self.expected_seq
        is_duplicate = seq < self.expected_seq or int(seq) in self._out_of_order
        if not is_duplicate:
            self._store(packet, seq)
        elif packet.ack_request:
            self._nak_gaps(self.expected_seq, self._high_seq)
        if self.expected_seq > expected_before + 1 or (packet.ack_request and (is_duplicate or seq == expected_before)):
            self.send_ack(self.expected_seq - 1, roce.SYNDROME_ACK, packet.telemetry)

    def _store(self, packet: Packet, seq: i64) -> None:
        if seq >= self._high_seq:
            self._nak_gaps(self._high_seq, seq)
            self._high_seq = seq + 1
        elif seq >= self._repaired_seq:
            self._nak_gaps(max(self._repaired_seq, self.expected_seq), seq)
            self._repaired_seq = seq + 1
        if seq > self.expected_seq:
            self._out_of_order[int(seq)] = packet
            return
        self.deliver(packet)
        while self._out_of_order and int(self.expected_seq) in self._out_of_order:
            self.deliver(self._out_of_order.pop(int(self.expected_seq)))

    def _nak_gaps(self, seq: i64, end_seq: i64) -> None:
        while seq < end_seq:
            first_seq = seq
            while seq < end_seq and int(seq) not in self._out_of_order:
                seq += 1
            if seq > first_seq:
                nak = self.qp.make_packet(roce.ACKNOWLEDGE, first_seq, 0)
                nak.syndrome = roce.SYNDROME_SEQUENCE_NAK
                nak.msn = seq - first_seq
                self.naks_sent += 1
                self.qp.nic.send_control(nak)
            seq += 1


class OutOfOrderResponder(SelectiveResponder):
    """For a fabric that reorders packets, where a gap is not a sign of loss until it has lasted a while.

    A gap is reported after one to two times `reorder_wait_ps`, and again after each further wait.
    """

    def __init__(self, qp: QpContext) -> None:
        super().__init__(qp)
        self._reorder_timer = Callback(self._nak_old_gaps)
        self._high_seq_at_timer_start: i64 = 0

    def process(self, packet: Packet, seq: i64) -> None:
        if seq > self.expected_seq:
            self._out_of_order[int(seq)] = packet
            self._high_seq = max(self._high_seq, seq + 1)
            if self._reorder_timer.due_ps == NEVER:
                self._start_timer()
            return
        packet_to_ack = packet if packet.ack_request else None
        if seq == self.expected_seq:
            self.deliver(packet)
        while self._out_of_order and int(self.expected_seq) in self._out_of_order:
            packet = self._out_of_order.pop(int(self.expected_seq))
            self.deliver(packet)
            if packet.ack_request:
                packet_to_ack = packet
        if packet_to_ack is not None:
            self.send_ack(self.expected_seq - 1, roce.SYNDROME_ACK, packet_to_ack.telemetry)

    def close(self) -> None:
        self.qp.events.cancel(self._reorder_timer)

    def _start_timer(self) -> None:
        self._high_seq_at_timer_start = self._high_seq
        events = self.qp.events
        events.schedule(self._reorder_timer, events.now_ps + self.qp.settings.reorder_wait_ps)

    def _nak_old_gaps(self) -> None:
        self._nak_gaps(self.expected_seq, self._high_seq_at_timer_start)
        if self._out_of_order:
            self._start_timer()

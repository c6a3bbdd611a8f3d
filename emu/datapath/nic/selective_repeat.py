"""Selective repeat: the responder keeps what arrives out of order, and the requester resends only what is missing.

A NAK names the first PSN of a gap, carries the gap's length in its MSN field, and acknowledges nothing. After a timeout
the requester resends its oldest and its newest packet: a duplicate makes the responder name every gap again.

Where packets may overtake each other, a gap is no sign of loss until it has lasted a while.
"""

from __future__ import annotations

from collections import deque
from typing import TYPE_CHECKING

from mypy_extensions import i64

from emu.core import roce
from emu.core.events import Callback
from emu.core.packet import Packet
from emu.core.time import NEVER
from emu.datapath.nic.message import WorkSource
from emu.datapath.nic.requester import Requester
from emu.datapath.nic.responder import Responder

if TYPE_CHECKING:
    from emu.datapath.nic.queue_pair import QueuePair


class SelectiveRequester(Requester):
    def __init__(self, queue_pair: QueuePair, source: WorkSource) -> None:
        super().__init__(queue_pair, source)
        self._missing: deque[int] = deque()
        self._listed: set[int] = set()

    def has_packet(self) -> bool:
        while self._missing and self._missing[0] < self.acked_seq:
            self._listed.discard(self._missing.popleft())
        return len(self._missing) > 0 or super().has_packet()

    def next_packet(self) -> Packet:
        if not self._missing:
            return super().next_packet()
        seq = self._missing.popleft()
        self._listed.discard(seq)
        return self.resend(seq, not self._missing)

    def on_acknowledge(self, packet: Packet) -> None:
        if packet.syndrome != roce.SYNDROME_SEQUENCE_NAK:
            super().on_acknowledge(packet)
            return
        first_seq = self.queue_pair.sequence_of(packet, self.acked_seq)
        self._repeat(list(range(max(first_seq, self.acked_seq), min(first_seq + packet.msn, self.high_seq))), False)

    def recover_from_timeout(self) -> None:
        self.stop_waiting()
        self._repeat([self.acked_seq, self.high_seq - 1], True)

    def _repeat(self, seqs: list[int], timed_out: bool) -> None:
        for seq in seqs:
            if seq not in self._listed:
                self._listed.add(seq)
                self._missing.append(seq)
        if seqs:
            self.report_loss(timed_out)


class SelectiveResponder(Responder):
    def __init__(self, queue_pair: QueuePair) -> None:
        super().__init__(queue_pair)
        self._early: dict[int, Packet] = {}
        self._high_seq: i64 = 0  # one past the highest that has arrived
        self._repaired_seq: i64 = 0  # resends come in order, so a gap below this was lost again

    def take(self, packet: Packet, seq: i64) -> None:
        expected_before = self.expected_seq
        is_duplicate = seq < self.expected_seq or int(seq) in self._early
        if not is_duplicate:
            self._keep(packet, seq)
        elif packet.ack_request:
            self._name_gaps(self.expected_seq, self._high_seq)
        if self.expected_seq > expected_before + 1 or (packet.ack_request and (is_duplicate or seq == expected_before)):
            self.reply(self.expected_seq - 1, roce.SYNDROME_ACK, packet.telemetry)

    def _keep(self, packet: Packet, seq: i64) -> None:
        if seq >= self._high_seq:
            self._name_gaps(self._high_seq, seq)
            self._high_seq = seq + 1
        elif seq >= self._repaired_seq:
            self._name_gaps(max(self._repaired_seq, self.expected_seq), seq)
            self._repaired_seq = seq + 1
        if seq > self.expected_seq:
            self._early[int(seq)] = packet
            return
        self.deliver(packet)
        while self._early and int(self.expected_seq) in self._early:
            self.deliver(self._early.pop(int(self.expected_seq)))

    def _name_gaps(self, seq: i64, end_seq: i64) -> None:
        while seq < end_seq:
            first_seq = seq
            while seq < end_seq and int(seq) not in self._early:
                seq += 1
            if seq > first_seq:
                nak = self.queue_pair.make_packet(roce.ACKNOWLEDGE, first_seq, 0)
                nak.syndrome = roce.SYNDROME_SEQUENCE_NAK
                nak.msn = seq - first_seq
                self.naks_sent += 1
                self.queue_pair.nic.send_control(nak)
            seq += 1


class OutOfOrderResponder(SelectiveResponder):
    """It names a gap once that has lasted for one to two waits, and again after each further wait."""

    def __init__(self, queue_pair: QueuePair) -> None:
        super().__init__(queue_pair)
        self._timer = Callback(self._name_old_gaps)
        self._high_seq_a_wait_ago: i64 = 0

    def take(self, packet: Packet, seq: i64) -> None:
        if seq > self.expected_seq:
            self._early[int(seq)] = packet
            self._high_seq = max(self._high_seq, seq + 1)
            if self._timer.due_ps == NEVER:
                self._wait()
            return
        asking = packet if packet.ack_request else None
        if seq == self.expected_seq:
            self.deliver(packet)
        while self._early and int(self.expected_seq) in self._early:
            packet = self._early.pop(int(self.expected_seq))
            self.deliver(packet)
            if packet.ack_request:
                asking = packet
        if asking is not None:
            self.reply(self.expected_seq - 1, roce.SYNDROME_ACK, asking.telemetry)

    def close(self) -> None:
        self.queue_pair.events.cancel(self._timer)

    def _wait(self) -> None:
        self._high_seq_a_wait_ago = self._high_seq
        events = self.queue_pair.events
        events.schedule(self._timer, events.now_ps + self.queue_pair.settings.reorder_wait_ps)

    def _name_old_gaps(self) -> None:
        self._name_gaps(self.expected_seq, self._high_seq_a_wait_ago)
        if self._early:
            self._wait()

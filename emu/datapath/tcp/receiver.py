"""The receiving end of an open connection: an ACK for every segment, with SACK (RFC 2018) and ECN echo (RFC 3168)."""

from bisect import bisect_left, bisect_right

from mypy_extensions import i64

from emu.core.packet import Packet
from emu.core.tcp import ACK, MAX_SACK_BLOCKS, Segment, wire_bytes
from emu.datapath.nic.endpoint import Endpoint
from emu.datapath.nic.nic import Nic
from emu.datapath.nic.rate_limiter import RateLimiter
from emu.plan.queue_pair import QueuePairSettings


class TcpReceiver(Endpoint):
    def __init__(self, nic: Nic, index: i64, settings: QueuePairSettings, limiter: RateLimiter) -> None:
        super().__init__(nic, index, limiter, nic.port.priorities_of(settings))
        # The blocks held beyond a gap, in order. No two touch.
        self._starts: list[int] = []
        self._ends: list[int] = []
        self._sacks: list[tuple[int, int]] = []
        self._echoing = False
        self._peer_stamp_ps: i64 = 0
        self.ce_received: i64 = 0
        self.out_of_order_packets: i64 = 0

    def has_packet(self) -> bool:
        return False

    def receive(self, packet: Packet) -> None:
        if self.closed:
            return
        assert isinstance(packet, Segment)
        if packet.ce:
            self.ce_received += 1
        self._echoing = packet.ce or (self._echoing and not packet.cwr)
        start, end = packet.offset, packet.offset + packet.payload_bytes
        if start <= self.delivered_bytes:
            self._peer_stamp_ps = packet.stamp_ps
        if start == self.delivered_bytes and not self._starts:
            self.deliver(packet.payload_bytes)
        elif end > self.delivered_bytes:
            self._hold(start, end)
        self._acknowledge()

    def _hold(self, start: int, end: int) -> None:
        first, beyond = bisect_left(self._ends, start), bisect_right(self._starts, end)
        if first < beyond:
            start, end = min(start, self._starts[first]), max(end, self._ends[beyond - 1])
        del self._starts[first:beyond]
        del self._ends[first:beyond]
        # A new list each time: ACKs on their way still hold the old one.
        self._sacks = [block for block in self._sacks if block[1] < start or block[0] > end]
        if start <= self.delivered_bytes:
            self.deliver(end - self.delivered_bytes)
        else:
            self.out_of_order_packets += 1
            self._starts.insert(first, start)
            self._ends.insert(first, end)
            self._sacks = [(start, end), *self._sacks[: MAX_SACK_BLOCKS - 1]]

    def _acknowledge(self) -> None:
        ack = Segment(self.index, ACK, self.delivered_bytes, 0, self.route)
        ack.wire_bytes = wire_bytes(0, len(self._sacks))
        ack.priority = self.ack_priority
        ack.ect = False  # RFC 3168, 6.1.4
        ack.ece = self._echoing
        ack.sacks = self._sacks or None
        ack.stamp_ps = self.events.now_ps
        ack.echoed_stamp_ps = self._peer_stamp_ps
        self.nic.send_control(ack)

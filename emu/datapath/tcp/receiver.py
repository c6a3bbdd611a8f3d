"""The receiving end of an open TCP connection.

It acknowledges every segment, with selective acknowledgements (SACK, RFC 2018) and ECN echo (RFC 3168).
"""

from bisect import bisect_left, bisect_right

from mypy_extensions import i64

from emu.core import packet_kinds
from emu.core.packet import Packet
from emu.core.tcp import MAX_SACK_BLOCKS, Segment, wire_bytes
from emu.datapath.nic.endpoint import Endpoint, EndpointSetup


class TcpReceiver(Endpoint):
    def __init__(self, setup: EndpointSetup) -> None:
        super().__init__(setup)
        # The blocks that have arrived beyond a gap, in order. No two of them touch.
        self._block_starts: list[int] = []
        self._block_ends: list[int] = []
        self._sacks: list[tuple[int, int]] = []
        self._echoes_ce = False
        self._peer_timestamp_ps: i64 = 0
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
        self._echoes_ce = packet.ce or (self._echoes_ce and not packet.cwr)
        start, end = packet.offset, packet.offset + packet.payload_bytes
        if start <= self.delivered_bytes:
            self._peer_timestamp_ps = packet.timestamp_ps
        if start == self.delivered_bytes and not self._block_starts:
            self.deliver(packet.payload_bytes)
        elif end > self.delivered_bytes:
            self._store_block(start, end)
        self._acknowledge()

    def _store_block(self, start: int, end: int) -> None:
        first, beyond = bisect_left(self._block_ends, start), bisect_right(self._block_starts, end)
        if first < beyond:
            start, end = min(start, self._block_starts[first]), max(end, self._block_ends[beyond - 1])
        del self._block_starts[first:beyond]
        del self._block_ends[first:beyond]
        # Make a new list, because ACKs in flight still refer to the old one.
        self._sacks = [block for block in self._sacks if block[1] < start or block[0] > end]
        if start <= self.delivered_bytes:
            self.deliver(end - self.delivered_bytes)
        else:
            self.out_of_order_packets += 1
            self._block_starts.insert(first, start)
            self._block_ends.insert(first, end)
            self._sacks = [(start, end), *self._sacks[: MAX_SACK_BLOCKS - 1]]

    def _acknowledge(self) -> None:
        ack = Segment(packet_kinds.TCP_ACK, self.index, self.delivered_bytes, 0, self.route)
        ack.wire_bytes = wire_bytes(0, len(self._sacks))
        ack.priority = self.ack_priority
        ack.ect = False  # RFC 3168, 6.1.4
        ack.ece = self._echoes_ce
        ack.sacks = self._sacks or None
        ack.timestamp_ps = self.events.now_ps
        ack.echoed_timestamp_ps = self._peer_timestamp_ps
        self.nic.send_control(ack)

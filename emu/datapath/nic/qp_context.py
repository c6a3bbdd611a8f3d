"""The queue pair context: the state that a queue pair's requester and responder share.

Inside the NIC, a packet's sequence number (`seq`) counts from 0 and never wraps. Only this module converts between that
and the 24-bit packet sequence number (PSN) on the wire.
"""

from mypy_extensions import i64

from emu.core import packet_kinds, roce
from emu.core.packet import Packet, roce_packet
from emu.datapath.nic.endpoint import Endpoint, EndpointSetup
from emu.datapath.nic.message import WorkSource


class QpContext(Endpoint):
    def __init__(self, setup: EndpointSetup, first_psn: i64) -> None:
        # Set these before Endpoint.__init__ passes `self` to other code, or mypyc would check each on every read.
        self.settings = setup.settings
        self.mtu_bytes: i64 = setup.settings.mtu_bytes
        self._tunnel_bytes: i64 = setup.settings.tunnel_bytes
        self._first_psn = first_psn
        self.work_source: WorkSource | None = None  # None at an end that only responds
        self.retransmits: i64 = 0
        self.resent_bytes: i64 = 0
        super().__init__(setup)

    def make_packet(self, opcode: i64, seq: i64, payload_bytes: i64) -> Packet:
        psn = (self._first_psn + seq) & roce.PSN_MASK
        packet = roce_packet(self.index, opcode, psn, payload_bytes, self._tunnel_bytes, self.route)
        packet.priority = self.ack_priority if packet.kind == packet_kinds.ACK else self.priority
        return packet

    def make_cnp(self) -> Packet:
        packet = roce_packet(self.index, roce.CNP, 0, 0, self._tunnel_bytes, self.route)
        packet.priority = self.cnp_priority
        packet.becn = True
        return packet

    def seq_of(self, packet: Packet, near_seq: i64) -> i64:
        """The sequence number that has this packet's PSN and is closest to `near_seq`."""
        return near_seq + roce.psn_distance(packet.psn, self._first_psn + near_seq)

    def count_retransmit(self, packet: Packet) -> None:
        self.retransmits += 1
        self.resent_bytes += packet.payload_bytes

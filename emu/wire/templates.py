"""Turns packets into frames quickly: scapy crafts one template per queue pair and opcode, and each packet patches it."""

from emu.core import roce
from emu.core.packet import Packet
from emu.scenario.plan import FlowPlan, Plan
from emu.wire import headers
from emu.wire.layers import REMOTE_KEY, craft_roce


class _Template:
    def __init__(self, frame: bytes, opcode: int, tunnel_bytes: int) -> None:
        self._frame = bytearray(frame)
        self._payload_at = len(frame) - headers.ICRC_BYTES
        self._ip_at = headers.ETHERNET_BYTES + tunnel_bytes
        self._bth_at = self._ip_at + headers.IP_UDP_BYTES
        self._has_reth = roce.has_reth(opcode)
        self._has_aeth = roce.has_aeth(opcode)
        self._payload_bytes = 0
        self._icrc_prefix = headers.icrc_prefix(frame, self._ip_at)

    def stamp(self, packet: Packet) -> bytearray:
        if packet.payload_bytes != self._payload_bytes:
            self._resize(packet.payload_bytes)
        frame, bth_at = self._frame, self._bth_at
        frame[bth_at + 4] = headers.BECN if packet.becn else 0
        sequence = packet.psn | headers.ACK_REQUEST if packet.ack_request else packet.psn
        headers.WORD.pack_into(frame, bth_at + headers.BTH_PSN_OFFSET, sequence)
        if self._has_reth:
            headers.RETH.pack_into(frame, bth_at + headers.BTH_BYTES, packet.address, REMOTE_KEY, packet.message_bytes)
        elif self._has_aeth:
            headers.WORD.pack_into(frame, bth_at + headers.BTH_BYTES, packet.syndrome << 24 | packet.msn)
        frame[-headers.ICRC_BYTES :] = headers.icrc(frame, self._ip_at, self._icrc_prefix)
        return frame

    def _resize(self, payload_bytes: int) -> None:
        frame = self._frame
        pad_bytes = -payload_bytes % 4
        frame[self._payload_at :] = bytes(payload_bytes + pad_bytes + headers.ICRC_BYTES)
        frame[self._bth_at + 1] = pad_bytes << 4
        for ip_at in {headers.ETHERNET_BYTES, self._ip_at}:
            udp_at = ip_at + headers.IP_BYTES
            frame[ip_at + 2 : ip_at + 4] = (len(frame) - ip_at).to_bytes(2, "big")
            frame[udp_at + 4 : udp_at + 6] = (len(frame) - udp_at).to_bytes(2, "big")
            headers.set_ip_checksum(frame, ip_at)
        self._payload_bytes = payload_bytes
        self._icrc_prefix = headers.icrc_prefix(frame, self._ip_at)


class Framer:
    """Holds every template that a Plan's flows can need."""

    def __init__(self, plan: Plan) -> None:
        self._templates: list[dict[int, _Template]] = [
            {
                opcode: _Template(craft_roce(plan, Packet(sender, opcode, 0, 0)), opcode, flow.nic.tunnel_bytes)
                for opcode in opcodes
            }
            for flow in plan.flows
            for sender, opcodes in enumerate(_opcodes(flow), 2 * flow.index)
        ]

    def frame(self, packet: Packet) -> bytearray:
        """The packet's bytes, good until the next call."""
        return self._templates[packet.sender][packet.opcode].stamp(packet)


def _opcodes(flow: FlowPlan) -> tuple[list[int], list[int]]:
    """What the flow's source may send, and what its destination may."""
    data = [roce.data_opcode(flow.verb, first, last) for first in (True, False) for last in (True, False)]
    if flow.verb == roce.READ:
        return [*data, roce.ACKNOWLEDGE, roce.CNP], [roce.READ_REQUEST, roce.CNP]
    return data, [roce.ACKNOWLEDGE, roce.CNP]

"""Turns packets into frames quickly: scapy crafts a template per queue pair and opcode, and each packet patches it."""

from emu.core import roce
from emu.core.numbering import peer_port
from emu.core.packet import Packet
from emu.plan import forwarding
from emu.plan.connections import ConnectionPlan
from emu.plan.model import Plan
from emu.wire import headers
from emu.wire.addresses import port_mac
from emu.wire.crafting import REMOTE_KEY, craft_roce, craft_tunnel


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
            _set_lengths(frame, ip_at)
            headers.set_ip_checksum(frame, ip_at)
        self._payload_bytes = payload_bytes
        self._icrc_prefix = headers.icrc_prefix(frame, self._ip_at)


class FrameBuilder:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._templates: dict[int, _Template] = {}
        self._tunnels: dict[int, bytes] = {}  # the headers that a VTEP adds, by queue pair

    def craft_all(self) -> None:
        """Craft now every template that the Plan can need, for a run that cannot wait for scapy later."""
        for connection in self._plan.connections:
            for sender, opcodes in enumerate(_opcodes(connection), connection.src_qp):
                for opcode in opcodes:
                    self.frame(Packet(sender, opcode, 0, 0))

    def frame(self, packet: Packet) -> bytearray:
        """The packet's bytes as it leaves its host, good until the next call."""
        key = int(packet.sender << 8 | packet.opcode)
        template = self._templates.get(key)
        if template is None:
            blank = craft_roce(self._plan, Packet(packet.sender, packet.opcode, 0, 0))
            tunnel_bytes = self._plan.connection_of(packet.sender).nic.tunnel_bytes
            template = self._templates[key] = _Template(blank, packet.opcode, tunnel_bytes)
        return template.stamp(packet)

    def frame_at_port(self, port: int, packet: Packet) -> bytearray:
        """The packet's bytes further on its way, as the switches before would have changed them."""
        frame = self.frame(packet).copy()
        switches = forwarding.switches_passed(self._plan, packet.sender, port)
        if self._plan.ports[port].tunnel_bytes:
            self._encapsulate(frame, packet.sender)
            _route(frame, port, max(switches - 1, 0))
        elif not self._plan.tenants:  # to a tenant, the whole fabric is one bridge
            _route(frame, port, switches)
        if packet.ce:
            frame[headers.TOS_OFFSET] |= headers.CE
        headers.set_ip_checksum(frame, headers.ETHERNET_BYTES)
        return frame

    def _encapsulate(self, frame: bytearray, sender: int) -> None:
        if sender not in self._tunnels:
            self._tunnels[sender] = craft_tunnel(self._plan, sender)
        inner_tos = frame[headers.TOS_OFFSET]
        frame[:0] = self._tunnels[sender]
        frame[headers.TOS_OFFSET] = inner_tos
        _set_lengths(frame, headers.ETHERNET_BYTES)


def _route(frame: bytearray, port: int, routers: int) -> None:
    frame[:12] = bytes.fromhex((port_mac(peer_port(port)) + port_mac(port)).replace(":", ""))
    frame[headers.TTL_OFFSET] = max(frame[headers.TTL_OFFSET] - routers, 1)


def _set_lengths(frame: bytearray, ip_at: int) -> None:
    udp_at = ip_at + headers.IP_BYTES
    frame[ip_at + 2 : ip_at + 4] = (len(frame) - ip_at).to_bytes(2, "big")
    frame[udp_at + 4 : udp_at + 6] = (len(frame) - udp_at).to_bytes(2, "big")


def _opcodes(connection: ConnectionPlan) -> tuple[list[int], list[int]]:
    """What the source may send, and what the destination may."""
    verb = connection.verb
    ends = [(True, True)]
    if connection.message_bytes > connection.nic.mtu_bytes:
        ends += [(True, False), (False, False), (False, True)]
    data = [int(roce.data_opcode(verb, first, last)) for first, last in ends]
    capsules = [roce.SEND_ONLY, roce.ACKNOWLEDGE, roce.CNP] if connection.storage else []
    if verb == roce.READ:
        return [*data, roce.ACKNOWLEDGE, roce.CNP, *capsules], [roce.READ_REQUEST, roce.CNP, *capsules]
    return [*data, *capsules], [roce.ACKNOWLEDGE, roce.CNP, *capsules]

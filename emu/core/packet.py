"""The packet record, the stages that it passes through, and a queue of packets."""

from __future__ import annotations

from mypy_extensions import i64, mypyc_attr

from emu.core.roce import SYNDROME_ACK


class HopTelemetry:
    """What a switch port wrote into a packet as it left."""

    def __init__(self, time_ps: i64, queue_bytes: i64, sent_bytes: i64, rate_bps: float) -> None:
        self.time_ps = time_ps
        self.queue_bytes = queue_bytes
        self.sent_bytes = sent_bytes  # the port's running total, in wire bytes
        self.rate_bps = rate_bps


class Stage:
    """A step on a packet's way. An engine gives each queue pair its first."""

    def accept(self, packet: Packet) -> None:
        raise NotImplementedError


NOWHERE = Stage()


@mypyc_attr(free_list_len=1)  # an ACK or the next packet is made just as one is freed
class Packet:
    def __init__(self, sender: i64, opcode: i64, psn: i64, payload_bytes: i64, stage: Stage = NOWHERE) -> None:
        # What every hop touches comes first, so that compiled it shares a cache line.
        self.stage = stage  # these three are for whatever holds the packet at the moment
        self.next: Packet | None = None
        self.due_ps: i64 = 0
        self.wire_bytes: i64 = 0
        self.priority: i64 = 0
        self.telemetry: list[HopTelemetry] | None = None
        self.ect = True  # whether a switch may mark it
        self.ce = False
        self.to_be_marked = False
        self.ack_request = False
        self.becn = False  # on an ACK: a packet that it covers was marked
        self.opcode = opcode
        self.payload_bytes = payload_bytes
        self.sender = sender  # index of the sending queue pair; see emu.core.numbering
        self.psn = psn
        self.syndrome: i64 = SYNDROME_ACK
        self.msn: i64 = 0
        self.address: i64 = 0
        self.message_bytes: i64 = 0


class PacketQueue:
    """First in, first out, linked through the packets themselves."""

    def __init__(self) -> None:
        self.head: Packet | None = None
        self.tail: Packet | None = None

    def append(self, packet: Packet) -> None:
        tail = self.tail
        if tail is None:
            self.head = packet
        else:
            tail.next = packet
        self.tail = packet

    def pop(self) -> Packet:
        packet = self.head
        assert packet is not None
        self.head = packet.next
        if packet.next is None:
            self.tail = None
        else:
            packet.next = None
        return packet

    def drain(self) -> int:
        """Empty it, and say how many it held."""
        count = 0
        while self.head is not None:
            self.pop()
            count += 1
        return count

"""The packet record: the header fields that an endpoint or a switch acts on."""

from emu.core.roce import SYNDROME_ACK


class Packet:
    def __init__(self, sender: int, opcode: int, psn: int, payload_bytes: int) -> None:
        self.sender = sender  # index of the sending queue pair; its peer is `sender ^ 1`
        self.opcode = opcode
        self.psn = psn
        self.payload_bytes = payload_bytes
        self.wire_bytes = 0
        self.priority = 0
        self.ce = False
        self.ack_request = False
        self.becn = False  # on an ACK: a packet that it covers was marked
        self.syndrome = SYNDROME_ACK
        self.msn = 0
        self.address = 0
        self.message_bytes = 0

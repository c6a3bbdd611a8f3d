"""What the counters need to know about each opcode of the Base Transport Header (BTH).

An opcode's top three bits name the transport, and the rest name the operation.
"""

from dataclasses import dataclass

from emu.core import roce

# A queue pair receives these separate sequences of PSNs. Responses and ACKs are numbered by its own requests.
REQUESTS, RESPONSES, ACKS, DATAGRAMS = STREAMS = range(4)

_RC, _UC, _UD, _XRC = 0, 1, 3, 5
_ATOMIC_ACKNOWLEDGE = 0x12
_XRC_HEADER_BYTES = 4
_IMMEDIATE_BYTES = 4
_HEADER_BYTES_BEFORE_PAYLOAD = {
    roce.SEND_FIRST: 0,
    roce.SEND_MIDDLE: 0,
    roce.SEND_LAST: 0,
    roce.SEND_LAST + 1: _IMMEDIATE_BYTES,
    roce.SEND_ONLY: 0,
    roce.SEND_ONLY + 1: _IMMEDIATE_BYTES,
    roce.WRITE_FIRST: roce.RETH_BYTES,
    roce.WRITE_MIDDLE: 0,
    roce.WRITE_LAST: 0,
    roce.WRITE_LAST + 1: _IMMEDIATE_BYTES,
    roce.WRITE_ONLY: roce.RETH_BYTES,
    roce.WRITE_ONLY + 1: roce.RETH_BYTES + _IMMEDIATE_BYTES,
    roce.READ_RESPONSE_FIRST: roce.AETH_BYTES,
    roce.READ_RESPONSE_MIDDLE: 0,
    roce.READ_RESPONSE_LAST: roce.AETH_BYTES,
    roce.READ_RESPONSE_ONLY: roce.AETH_BYTES,
    0x16: 4,  # the two SENDs that invalidate a key
    0x17: 4,
}


@dataclass(frozen=True, slots=True)
class OpcodeInfo:
    stream: int
    resendable: bool = False
    payload_offset: int | None = None  # in the body; None if it carries no payload that counts as goodput
    reth_offset: int | None = None  # of a READ request's RDMA Extended Transport Header, in the body
    is_ack: bool = False


def _opcode_info(transport: int, operation: int) -> OpcodeInfo:
    payload_offset = _HEADER_BYTES_BEFORE_PAYLOAD.get(operation)
    if transport == _UD:
        return OpcodeInfo(DATAGRAMS)
    if transport == _UC:
        return OpcodeInfo(REQUESTS, payload_offset=payload_offset)
    if operation in (roce.ACKNOWLEDGE, _ATOMIC_ACKNOWLEDGE):
        return OpcodeInfo(ACKS, is_ack=True)
    if roce.READ_RESPONSE_FIRST <= operation <= roce.READ_RESPONSE_ONLY:
        return OpcodeInfo(RESPONSES, resendable=True, payload_offset=payload_offset)
    start = _XRC_HEADER_BYTES if transport == _XRC else 0
    return OpcodeInfo(
        REQUESTS,
        resendable=True,
        payload_offset=None if payload_offset is None else start + payload_offset,
        reth_offset=start if operation == roce.READ_REQUEST else None,
    )


# Every opcode that has a meaningful PSN, which the CNP's does not.
OPCODE_INFO = {
    transport << 5 | operation: _opcode_info(transport, operation)
    for transport in (_RC, _UC, _UD, _XRC)
    for operation in range(32)
}

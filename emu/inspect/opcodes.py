"""What each BTH opcode means to the counting. Its top three bits name the transport, and the rest the operation."""

from dataclasses import dataclass

from emu.core import roce

# A queue pair receives these runs of PSNs side by side: responses and ACKs are numbered by its own requests.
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
class Meaning:
    stream: int
    resendable: bool = False
    payload_at: int | None = None  # in the body; None if it carries no payload that counts as goodput
    read_at: int | None = None  # where a READ request's RETH lies
    acknowledges: bool = False


def _meaning(transport: int, operation: int) -> Meaning:
    payload_at = _HEADER_BYTES_BEFORE_PAYLOAD.get(operation)
    if transport == _UD:
        return Meaning(DATAGRAMS)
    if transport == _UC:
        return Meaning(REQUESTS, payload_at=payload_at)
    if operation in (roce.ACKNOWLEDGE, _ATOMIC_ACKNOWLEDGE):
        return Meaning(ACKS, acknowledges=True)
    if roce.READ_RESPONSE_FIRST <= operation <= roce.READ_RESPONSE_ONLY:
        return Meaning(RESPONSES, resendable=True, payload_at=payload_at)
    start = _XRC_HEADER_BYTES if transport == _XRC else 0
    return Meaning(
        REQUESTS,
        resendable=True,
        payload_at=None if payload_at is None else start + payload_at,
        read_at=start if operation == roce.READ_REQUEST else None,
    )


# Every opcode whose PSN counts something, so not the CNP's.
MEANINGS = {
    transport << 5 | operation: _meaning(transport, operation)
    for transport in (_RC, _UC, _UD, _XRC)
    for operation in range(32)
}

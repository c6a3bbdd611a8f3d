"""The sampled packet headers in an sFlow version 5 datagram."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

from emu.inspect.encapsulations import BRIDGED, CUT_SHORT, IPV4, IPV6, Unread

_VERSION = 5
_ADDRESS_BYTES = {1: 4, 2: 16}
_FLOW_SAMPLE, _EXPANDED_FLOW_SAMPLE = 1, 3
_PACKET_HEADER = 1
_ETHERTYPES = {1: BRIDGED, 11: IPV4, 12: IPV6}  # by sFlow's header protocol
_TWO_WORDS = struct.Struct(">II")
# Each gives the data source, the sampling rate, the input port and the output port, and ends with a count of records.
_SAMPLE_HEADS = {_FLOW_SAMPLE: struct.Struct(">4xII8xII4x"), _EXPANDED_FLOW_SAMPLE: struct.Struct(">8xII12xI4xI4x")}
_RECORD_HEAD = struct.Struct(">I8xI")  # the header's protocol, and how many of its bytes follow


class Sample(NamedTuple):
    ethertype: int
    header: bytes
    sampling_rate: int
    vantage: tuple[int, ...]


def samples(datagram: bytes) -> Iterator[Sample | Unread]:
    try:
        version, address_type = _TWO_WORDS.unpack_from(datagram)
        if version != _VERSION:
            yield Unread("sFlow of a version other than 5")
            return
        address_end = 8 + _ADDRESS_BYTES.get(address_type, 0)
        agent = int.from_bytes(datagram[8:address_end], "big")
        for kind, body in _counted_items(datagram, address_end + 16):
            if kind in _SAMPLE_HEADS:
                yield _read_sample(agent, _SAMPLE_HEADS[kind], body)
    except struct.error:
        yield CUT_SHORT


def _counted_items(data: bytes, at: int) -> Iterator[tuple[int, bytes]]:
    """Samples and records are each a kind, a length and a body. The word before the first is their number."""
    for _ in range(struct.unpack_from(">I", data, at - 4)[0]):
        kind, size_bytes = _TWO_WORDS.unpack_from(data, at)
        yield kind, data[at + 8 : at + 8 + size_bytes]
        at += 8 + size_bytes + -size_bytes % 4


def _read_sample(agent: int, head: struct.Struct, body: bytes) -> Sample | Unread:
    source, sampling_rate, input_port, output_port = head.unpack_from(body)
    # A packet passes one ingress and one egress port of a switch. So an agent's ports add up, in each direction.
    is_egress = source & 0xFFFFFF == output_port != input_port
    for kind, record in _counted_items(body, head.size):
        if kind == _PACKET_HEADER:
            protocol, header_bytes = _RECORD_HEAD.unpack_from(record)
            if protocol not in _ETHERTYPES:
                break
            header = record[_RECORD_HEAD.size : _RECORD_HEAD.size + header_bytes]
            return Sample(_ETHERTYPES[protocol], header, max(sampling_rate, 1), (agent, is_egress))
    return Unread("sFlow without Ethernet or IP headers")

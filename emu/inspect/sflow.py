"""Reads the sampled packet headers in an sFlow version 5 datagram."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

from emu.inspect.encapsulations import ETHERNET_FRAME, IPV4, IPV6, TRUNCATED, Undecoded

_VERSION = 5
_ADDRESS_BYTES = {1: 4, 2: 16}
_FLOW_SAMPLE, _EXPANDED_FLOW_SAMPLE = 1, 3
_PACKET_HEADER = 1
_ETHERTYPES = {1: ETHERNET_FRAME, 11: IPV4, 12: IPV6}  # by sFlow's header protocol
_TWO_WORDS = struct.Struct(">II")
# Each gives the data source, the sampling rate, the input port and the output port, and ends with a count of records.
_SAMPLE_HEADERS = {_FLOW_SAMPLE: struct.Struct(">4xII8xII4x"), _EXPANDED_FLOW_SAMPLE: struct.Struct(">8xII12xI4xI4x")}
_RECORD_HEADER = struct.Struct(">I8xI")  # the header's protocol, and how many of its bytes follow


class FlowSample(NamedTuple):
    ethertype: int
    header: bytes
    sampling_rate: int
    capture_point: tuple[int, ...]


def read_samples(datagram: bytes) -> Iterator[FlowSample | Undecoded]:
    try:
        version, address_type = _TWO_WORDS.unpack_from(datagram)
        if version != _VERSION:
            yield Undecoded("sFlow of a version other than 5")
            return
        address_end = 8 + _ADDRESS_BYTES.get(address_type, 0)
        agent = int.from_bytes(datagram[8:address_end], "big")
        for kind, body in _read_items(datagram, address_end + 16):
            if kind in _SAMPLE_HEADERS:
                yield _read_sample(agent, _SAMPLE_HEADERS[kind], body)
    except struct.error:
        yield TRUNCATED


def _read_items(data: bytes, offset: int) -> Iterator[tuple[int, bytes]]:
    """Yield samples or records, each as its type and its body. The word before the first one is their count."""
    for _ in range(struct.unpack_from(">I", data, offset - 4)[0]):
        kind, size_bytes = _TWO_WORDS.unpack_from(data, offset)
        yield kind, data[offset + 8 : offset + 8 + size_bytes]
        offset += 8 + size_bytes + -size_bytes % 4


def _read_sample(agent: int, layout: struct.Struct, body: bytes) -> FlowSample | Undecoded:
    source, sampling_rate, input_port, output_port = layout.unpack_from(body)
    # A packet passes one ingress and one egress port, so an agent's ports can be summed in each direction.
    is_egress = source & 0xFFFFFF == output_port != input_port
    for kind, record in _read_items(body, layout.size):
        if kind == _PACKET_HEADER:
            protocol, header_bytes = _RECORD_HEADER.unpack_from(record)
            if protocol not in _ETHERTYPES:
                break
            header = record[_RECORD_HEADER.size : _RECORD_HEADER.size + header_bytes]
            return FlowSample(_ETHERTYPES[protocol], header, max(sampling_rate, 1), (agent, is_egress))
    return Undecoded("sFlow without Ethernet or IP headers")

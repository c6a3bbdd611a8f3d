"""Reads a capture once, and passes each frame to the table that counts it."""

from collections import Counter, defaultdict

from emu.errors import InputError
from emu.inspect import sflow
from emu.inspect.decoder import (
    ETHERNET,
    LINK_TYPES,
    DecodedPause,
    SflowDatagram,
    decode,
    decode_plain_roce,
    decode_sample,
)
from emu.inspect.encapsulations import Undecoded
from emu.inspect.flows import FlowTable
from emu.inspect.pauses import PauseTable
from emu.wire.capture_reader import CaptureReader


class CaptureStats:
    def __init__(self, reader: CaptureReader, rate_bps: int | None) -> None:
        self.reader = reader
        self.rate_bps = rate_bps
        self.flows = FlowTable()
        self.pauses = PauseTable()
        self.frames_by_interface: defaultdict[int, int] = defaultdict(int)
        self.unread_frames: Counter[str] = Counter()  # by the name of the header that could not be decoded
        self.untimed_frames = 0
        self.first_ns: int | None = None
        self.last_ns = 0

    def read_all(self) -> None:
        frames_by_interface, add = self.frames_by_interface, self.flows.add
        for interface, time_ns, data, _ in self.reader.frames():
            frames_by_interface[interface.index] += 1
            if time_ns is None:
                self.untimed_frames += 1
            elif self.first_ns is None:
                self.first_ns = self.last_ns = time_ns
            elif time_ns > self.last_ns:
                self.last_ns = time_ns
            elif time_ns < self.first_ns:
                self.first_ns = time_ns
            decoded = (interface.link_type == ETHERNET and decode_plain_roce(data)) or decode(interface.link_type, data)
            if isinstance(decoded, tuple):
                add(interface.index, time_ns, decoded)
            elif isinstance(decoded, DecodedPause):
                self.pauses.add(interface.index, time_ns, decoded, self.rate_bps or interface.speed_bps)
            elif isinstance(decoded, SflowDatagram):
                self._add_sflow_samples(interface.index, time_ns, decoded.datagram)
            elif isinstance(decoded, Undecoded):
                self.unread_frames[decoded.name] += 1
            elif interface.link_type not in LINK_TYPES and self.reader.file_format == "pcap":
                break  # a pcap file has only this one interface
        interfaces = self.reader.interfaces
        if interfaces and not any(interface.link_type in LINK_TYPES for interface in interfaces):
            raise InputError(
                f"{self.reader.name} has link type {interfaces[0].link_type}, which emu cannot decode: it reads "
                "Ethernet, Linux cooked, loopback and raw IP captures"
            )

    def _add_sflow_samples(self, interface: int, time_ns: int | None, datagram: bytes) -> None:
        for sample in sflow.read_samples(datagram):
            if isinstance(sample, Undecoded):
                self.unread_frames[sample.name] += 1
                continue
            decoded = decode_sample(sample.ethertype, sample.header, sample.capture_point)
            if isinstance(decoded, tuple):
                self.flows.add_sample(interface, time_ns, decoded, sample.sampling_rate)
            elif isinstance(decoded, DecodedPause):
                # Samples leave frames out, so the paused time is unknown.
                self.pauses.add(interface, None, decoded, None)
            elif isinstance(decoded, Undecoded):
                self.unread_frames[decoded.name] += 1

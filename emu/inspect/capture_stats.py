"""One pass over a capture, which hands each frame to the table that counts it."""

from collections import Counter, defaultdict

from emu.errors import InputError
from emu.inspect import sflow
from emu.inspect.decoder import ETHERNET, LINK_TYPES, Pause, Sflow, decode, decode_sample, plain_roce
from emu.inspect.encapsulations import Unread
from emu.inspect.flows import FlowTable
from emu.inspect.pauses import PauseTable
from emu.wire.capture_reader import CaptureReader


class Census:
    def __init__(self, reader: CaptureReader, rate_bps: int | None) -> None:
        self.reader = reader
        self.rate_bps = rate_bps
        self.flows = FlowTable()
        self.pauses = PauseTable()
        self.frames_by_interface: defaultdict[int, int] = defaultdict(int)
        self.unread_frames: Counter[str] = Counter()  # by what stood in the way
        self.untimed_frames = 0
        self.first_ns: int | None = None
        self.last_ns = 0

    def take(self) -> None:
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
            found = (interface.link_type == ETHERNET and plain_roce(data)) or decode(interface.link_type, data)
            if isinstance(found, tuple):
                add(interface.index, time_ns, found)
            elif isinstance(found, Pause):
                self.pauses.add(interface.index, time_ns, found, self.rate_bps or interface.speed_bps)
            elif isinstance(found, Sflow):
                self._take_samples(interface.index, time_ns, found.datagram)
            elif isinstance(found, Unread):
                self.unread_frames[found.name] += 1
            elif interface.link_type not in LINK_TYPES and self.reader.file_format == "pcap":
                break  # a pcap has no other interface to wait for
        interfaces = self.reader.interfaces
        if interfaces and not any(interface.link_type in LINK_TYPES for interface in interfaces):
            raise InputError(
                f"{self.reader.name} has link type {interfaces[0].link_type}, which emu does not know: "
                "it reads Ethernet, Linux cooked, loopback and raw IP captures"
            )

    def _take_samples(self, interface: int, time_ns: int | None, datagram: bytes) -> None:
        for sample in sflow.samples(datagram):
            if isinstance(sample, Unread):
                self.unread_frames[sample.name] += 1
                continue
            found = decode_sample(sample.ethertype, sample.header, sample.vantage)
            if isinstance(found, tuple):
                self.flows.add_sample(interface, time_ns, found, sample.sampling_rate)
            elif isinstance(found, Pause):
                self.pauses.add(interface, None, found, None)  # without the frames between, no timer can be followed
            elif isinstance(found, Unread):
                self.unread_frames[found.name] += 1

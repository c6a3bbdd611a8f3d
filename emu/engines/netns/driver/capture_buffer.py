"""Keeps captured frames in an unnamed file during the run, and writes the pcapng afterwards.

The switches report only headers: handling whole frames would make the driver late. The rest follows from the headers.
"""

import pickle
import tempfile

from emu.core import roce
from emu.engines.netns.bpf import layout, loader
from emu.engines.netns.driver.testbed import Testbed
from emu.recording.model import DROP_CAUSES, CaptureRecord
from emu.wire import headers
from emu.wire.addresses import VXLAN_UDP_PORT
from emu.wire.capture import CaptureRequest, CaptureWriter

_UDP_PORT_AT = headers.ETHERNET_BYTES + headers.IP_BYTES + 2


def _completed(kept: bytes, frame_bytes: int) -> bytes:
    """Every host sends zeros as payload, and a RoCE frame ends in its ICRC."""
    frame = kept.ljust(frame_bytes, b"\0")
    if len(kept) == frame_bytes or headers.is_tcp(kept):
        return frame
    is_tunnelled = int.from_bytes(kept[_UDP_PORT_AT : _UDP_PORT_AT + 2], "big") == VXLAN_UDP_PORT
    ip_at = headers.ETHERNET_BYTES + roce.VXLAN_BYTES * is_tunnelled
    return frame[: -headers.ICRC_BYTES] + headers.icrc(frame, ip_at, headers.icrc_prefix(frame, ip_at))


class CaptureBuffer:
    def __init__(self, testbed: Testbed, request: CaptureRequest) -> None:
        self._testbed = testbed
        self._request = request
        self._file = tempfile.TemporaryFile(dir=request.path.parent)  # noqa: SIM115 (closed by write_capture)
        self._chunks = 0
        self._buffered_bytes = 0
        self._cut_short = False

    def collect(self) -> None:
        bpf = self._testbed.bpf
        data = bpf.captures.drain()
        if self._cut_short or not data:
            return
        pickle.dump(data, self._file)
        self._chunks += 1
        self._buffered_bytes += len(data)
        # A record here is smaller than its pcapng block, so the limit is sure to be reached.
        if self._buffered_bytes > self._request.limit_bytes or bpf.control.missed_captures:
            self._cut_short = True
            bpf.control.captures_drops = False
            for port in bpf.ports:
                port.is_captured = False

    def write_capture(self) -> CaptureRecord:
        self.collect()
        self._file.seek(0)
        with self._file, self._request.path.open("wb") as output:
            capture = CaptureWriter(output, self._request, self._testbed.plan)
            for _ in range(self._chunks):
                if capture.record.cut_short:
                    break
                for record in loader.split_records(pickle.load(self._file)):
                    time_ns, kind, port, frame_bytes = layout.REPORT_HEADER.unpack_from(record)
                    cause = DROP_CAUSES[kind - layout.REPORT_FIRST_DROP] if kind >= layout.REPORT_FIRST_DROP else ""
                    time_ps = self._testbed.dilation.fabric_ps(time_ns)
                    kept = record[layout.REPORT_HEADER.size :]
                    frame = _completed(kept, frame_bytes) if self._request.whole_frames else kept
                    capture.add(port, time_ps, frame, frame_bytes, cause)
        capture.record.cut_short |= self._cut_short
        return capture.record

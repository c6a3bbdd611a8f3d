"""Keeps captured frames in an unnamed file during the run, and writes the pcapng afterwards."""

import pickle
import tempfile
import zlib

from emu.netns import bpf, layout
from emu.netns.rig import Rig
from emu.results.recording import DROP_CAUSES, CaptureRecord
from emu.wire.capture import Capture, CaptureRequest


class Spool:
    def __init__(self, rig: Rig, request: CaptureRequest) -> None:
        self._rig = rig
        self._request = request
        self._file = tempfile.TemporaryFile(dir=request.path.parent)  # noqa: SIM115 (closed by write_capture)
        self._chunks = 0
        self._spooled_bytes = 0
        self._cut_short = False

    def collect(self) -> None:
        dataplane = self._rig.dataplane
        data = dataplane.captures.take()
        if self._cut_short or not data:
            return
        data = zlib.compress(data, 1)  # most of it is payload, which is zeros
        pickle.dump(data, self._file)
        self._chunks += 1
        self._spooled_bytes += len(data)
        # A record here is smaller than what the capture counts for it, so the limit is sure to be reached.
        if self._spooled_bytes > self._request.limit_bytes or dataplane.control.missed_captures:
            self._cut_short = True
            dataplane.control.mirrors_drops = False
            for port in dataplane.ports:
                port.captured = False

    def write_capture(self) -> CaptureRecord:
        self.collect()
        self._file.seek(0)
        with self._file, self._request.path.open("wb") as output:
            capture = Capture(output, self._request, self._rig.plan)
            for _ in range(self._chunks):
                for record in bpf.records(zlib.decompress(pickle.load(self._file))):
                    time_ns, kind, port, frame_bytes = layout.REPORT.unpack_from(record)
                    cause = DROP_CAUSES[kind - layout.FIRST_DROP] if kind >= layout.FIRST_DROP else ""
                    time_ps = self._rig.dilation.fabric_ps(time_ns)
                    capture.add(port, time_ps, record[layout.REPORT.size :], frame_bytes, cause)
            capture.finish()
        capture.record.cut_short |= self._cut_short
        return capture.record

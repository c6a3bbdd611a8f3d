"""Captures a simulation's packets. The simulation has no bytes, so each captured packet is turned into a frame here."""

from collections.abc import Sequence
from functools import cache

from emu.core.packet import Packet, PauseFrame
from emu.core.tcp import Segment
from emu.datapath.switch.port import Port
from emu.plan.model import Plan
from emu.wire import tcp
from emu.wire.capture import CaptureRequest, CaptureWriter
from emu.wire.crafting import craft_pause
from emu.wire.frame_builder import FrameBuilder


class CaptureTap:
    def __init__(self, plan: Plan, ports: Sequence[Port], request: CaptureRequest, writer: CaptureWriter) -> None:
        self._plan = plan
        self._ports = ports
        self._request = request
        self._snap_bytes = request.snap_bytes
        self._writer = writer
        self._frame_builder = FrameBuilder(plan)
        self._pause_frame = cache(craft_pause)

    def attach(self) -> None:
        """Listen on the requested ports, until the capture reaches its size limit."""
        for index in self._request.ports:
            if self._request.drops_only:
                self._ports[index].on_drop = self._write
            else:
                self._ports[index].on_transmit = self._write

    def _write(self, index: int, packet: Packet, drop_cause: str = "") -> None:
        port, frame = self._ports[index], self._frame(index, packet)
        self._writer.add(index, port.events.now_ps, bytes(frame[: self._snap_bytes]), len(frame), drop_cause)
        if self._writer.record.cut_short:
            port.on_transmit = port.on_drop = None

    def _frame(self, port: int, packet: Packet) -> bytes | bytearray:
        if isinstance(packet, PauseFrame):
            return self._pause_frame(port, packet.priority, packet.quanta)
        if isinstance(packet, Segment):
            return tcp.frame_at_port(self._plan, port, packet)
        return self._frame_builder.frame_at_port(port, packet)

"""The CNPs that switches send themselves: the BPF program chooses the packet, and the driver sends the frame."""

from functools import partial
from socket import socket

from emu.core import roce
from emu.core.events import Callback
from emu.core.numbering import connection_index, is_at_destination, peer_port
from emu.datapath.workload.workload import Workload
from emu.plan.model import Plan
from emu.wire import headers
from emu.wire.frame_builder import FrameBuilder

_SWITCH_TTL = 255


def is_from_a_switch(frame: bytes) -> bool:
    return frame[headers.TTL_OFFSET] > headers.HOST_TTL


class SwitchNotifier:
    def __init__(
        self, plan: Plan, workload: Workload, frame_builder: FrameBuilder, macvlan_sockets: dict[int, socket]
    ) -> None:
        self._plan = plan
        self._workload = workload
        self._frame_builder = frame_builder
        self._sockets = macvlan_sockets
        self._quiet_until_ps: dict[tuple[int, int], int] = {}
        self.sent = 0

    def on_chosen(self, port: int, time_ps: int, queue_pair: int) -> None:
        """The kernel spends no time on cables, so the CNP waits here for the way to the switch and back."""
        connection = self._workload.running.get(connection_index(queue_pair))
        if connection is None or is_at_destination(queue_pair) or not connection.source.controller.wants_cnps:
            return
        if time_ps < self._quiet_until_ps.get((port, queue_pair), 0):
            return
        self._quiet_until_ps[port, queue_pair] = time_ps + connection.source.controller.cnp_interval_ps
        plan, nic, path = self._plan, connection.plan.nic, connection.plan.path
        way = path[: path.index(port)]
        switch = plan.ports[port].switch
        assert switch is not None
        delay_ps = plan.transit_ps(way, nic.full_wire_bytes) + switch.latency_ps
        delay_ps += plan.transit_ps(way, roce.wire_bytes(roce.CNP, 0, nic.tunnel_bytes))
        frame = self._frame_builder.frame_at_port(peer_port(way[-1]), connection.sink.make_cnp())
        frame[headers.TTL_OFFSET] = _SWITCH_TTL
        headers.set_ip_checksum(frame, headers.ETHERNET_BYTES)
        self._workload.events.schedule(Callback(partial(self._send, peer_port(way[-1]), frame)), time_ps + delay_ps)

    def _send(self, port: int, frame: bytearray) -> None:
        self.sent += 1
        self._sockets[port].send(frame)

"""The CNPs that switches send themselves. The BPF program picks the congested packet, and the driver sends the CNP."""

from functools import partial
from socket import socket

from emu.core import roce
from emu.core.events import Callback
from emu.core.numbering import connection_index, is_at_destination, peer_port
from emu.datapath.workload.workload import Workload
from emu.plan.model import Plan
from emu.wire import headers
from emu.wire.frame_builder import FrameBuilder

_SWITCH_TTL = 255  # higher than any host's, which tells a switch's CNP from a receiver's


def is_from_switch(frame: bytes) -> bool:
    return frame[headers.TTL_OFFSET] > headers.HOST_TTL


class SwitchCnpSender:
    def __init__(
        self, plan: Plan, workload: Workload, frame_builder: FrameBuilder, macvlan_sockets: dict[int, socket]
    ) -> None:
        self._plan = plan
        self._workload = workload
        self._frame_builder = frame_builder
        self._sockets = macvlan_sockets
        self._next_cnp_ps: dict[tuple[int, int], int] = {}
        self.sent = 0

    def on_congestion(self, port: int, time_ps: int, queue_pair: int) -> None:
        """The kernel adds no link delay, so hold the CNP for the round trip between the sender and the switch."""
        connection = self._workload.running.get(connection_index(queue_pair))
        if connection is None or is_at_destination(queue_pair) or not connection.source.controller.wants_cnps:
            return
        if time_ps < self._next_cnp_ps.get((port, queue_pair), 0):
            return
        self._next_cnp_ps[port, queue_pair] = time_ps + connection.source.controller.cnp_interval_ps
        plan, qp_settings, path = self._plan, connection.plan.qp_settings, connection.plan.path
        path_to_switch = path[: path.index(port)]
        switch = plan.ports[port].switch
        assert switch is not None
        delay_ps = plan.transit_ps(path_to_switch, qp_settings.full_wire_bytes) + switch.latency_ps
        delay_ps += plan.transit_ps(path_to_switch, roce.wire_bytes(roce.CNP, 0, qp_settings.tunnel_bytes))
        frame = self._frame_builder.frame_at_port(peer_port(path_to_switch[-1]), connection.sink.make_cnp())
        frame[headers.TTL_OFFSET] = _SWITCH_TTL
        headers.set_ip_checksum(frame, headers.ETHERNET_BYTES)
        self._workload.events.schedule(
            Callback(partial(self._send, peer_port(path_to_switch[-1]), frame)), time_ps + delay_ps
        )

    def _send(self, port: int, frame: bytearray) -> None:
        self.sent += 1
        self._sockets[port].send(frame)

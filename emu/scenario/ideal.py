"""Closed forms for an empty fabric of store-and-forward switches."""

from collections.abc import Sequence

from emu.core import roce
from emu.core.time import wire_time_ps
from emu.scenario.plan import FlowPlan, Plan, PortPlan


def fixed_delay_ps(ports: Sequence[PortPlan]) -> int:
    """Propagation and hop latency along a path."""
    return sum(port.delay_ps + (port.switch.latency_ps if port.switch else 0) for port in ports)


def transit_ps(ports: Sequence[PortPlan], wire_bytes: int) -> int:
    """From a lone packet's first bit leaving to its last bit arriving."""
    return fixed_delay_ps(ports) + sum(wire_time_ps(wire_bytes, port.rate_bps) for port in ports)


def packet_runs(flow: FlowPlan, size_bytes: int) -> list[tuple[int, int]]:
    """The data packets of one message in order, as (wire bytes, how many)."""
    mtu_bytes = flow.nic.mtu_bytes
    packets = -(-size_bytes // mtu_bytes)

    def wire_bytes(first: bool, last: bool) -> int:
        payload_bytes = size_bytes - (packets - 1) * mtu_bytes if last else mtu_bytes
        return roce.wire_bytes(roce.data_opcode(flow.verb, first, last), payload_bytes, flow.nic.tunnel_bytes)

    if packets == 1:
        return [(wire_bytes(True, True), 1)]
    middle = [(wire_bytes(False, False), packets - 2)] if packets > 2 else []
    return [(wire_bytes(True, False), 1), *middle, (wire_bytes(False, True), 1)]


def ideal_fct_ps(plan: Plan, flow: FlowPlan) -> int | None:
    """How long the flow would take alone: until its last ACK arrives, or for a READ its last response."""
    if flow.size_bytes is None:
        return None
    path = [plan.ports[index] for index in flow.path]
    pacing_bps = min(flow.rate_bps or path[0].rate_bps, path[0].rate_bps)
    pipeline = _Pipeline(pacing_bps, [port.rate_bps for port in path])
    messages, rest_bytes = divmod(flow.size_bytes, flow.message_bytes)
    pipeline.repeat(packet_runs(flow, flow.message_bytes), messages)
    if rest_bytes:
        pipeline.repeat(packet_runs(flow, rest_bytes), 1)
    back_opcode = roce.READ_REQUEST if flow.verb == roce.READ else roce.ACKNOWLEDGE
    back_bytes = roce.wire_bytes(back_opcode, 0, flow.nic.tunnel_bytes)
    back_ps = transit_ps([plan.ports[index] for index in flow.return_path], back_bytes)
    return pipeline.free_ps[-1] + fixed_delay_ps(path) + back_ps


class _Pipeline:
    """When each link of a path is free again, for packets that are paced into it one after another."""

    def __init__(self, pacing_bps: int, rates_bps: list[int]) -> None:
        self._pacing_bps = pacing_bps
        self._rates_bps = rates_bps
        self._next_start_ps = 0
        self.free_ps = [0] * len(rates_bps)

    def repeat(self, runs: list[tuple[int, int]], times: int) -> None:
        """Send a message so many times. After the first few, each adds what the one before did."""
        exact = min(times, 64)
        before = self._state()
        for _ in range(exact):
            before = self._state()
            for wire_bytes, packets in runs:
                self._send(wire_bytes, packets)
        self._next_start_ps, *self.free_ps = (
            now + (now - then) * (times - exact) for now, then in zip(self._state(), before, strict=True)
        )

    def _state(self) -> list[int]:
        return [self._next_start_ps, *self.free_ps]

    def _send(self, wire_bytes: int, packets: int) -> None:
        """Equal packets: the last is through a link when the first was, plus the slowest stage's time for the rest."""
        gap_ps = wire_time_ps(wire_bytes, self._pacing_bps)
        first_ps = self._next_start_ps
        last_ps = first_ps + (packets - 1) * gap_ps
        self._next_start_ps = last_ps + gap_ps
        for link, rate_bps in enumerate(self._rates_bps):
            time_ps = wire_time_ps(wire_bytes, rate_bps)
            first_ps = max(first_ps, self.free_ps[link]) + time_ps
            last_ps = max(last_ps + time_ps, first_ps + (packets - 1) * time_ps)
            self.free_ps[link] = last_ps

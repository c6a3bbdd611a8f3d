"""The Plan: a scenario with every setting resolved per port and per flow. Engines follow it and decide nothing.

A port is one end of a link, and sends toward its peer. The two ends of a link are ports `i` and `i ^ 1`.
A flow's queue pairs are `2 * flow.index` at its source and that plus one at its destination.
"""

from dataclasses import dataclass

from emu.nic.settings import QueuePairSettings


@dataclass(frozen=True)
class EcnPlan:
    kmin_bytes: int
    kmax_bytes: int
    pmax: float
    at_enqueue: bool


@dataclass(frozen=True)
class PfcPlan:
    alpha: float | None  # a dynamic threshold, or else
    xoff_bytes: int | None  # a static one
    resume_gap_bytes: int  # XON lies this far below XOFF
    headroom_bytes: int


@dataclass(frozen=True)
class SwitchPlan:
    name: str
    buffer_bytes: int
    pool_bytes: tuple[int, ...]  # per slice: its part of the buffer, less its ports' headroom
    cell_bytes: int
    latency_ps: int
    lossy_alpha: float


@dataclass(frozen=True)
class PortPlan:
    index: int
    node: str
    peer: str
    rate_bps: int
    delay_ps: int
    switch: SwitchPlan | None = None  # None on a host
    slice: int = 0
    ecn: EcnPlan | None = None
    pfc: PfcPlan | None = None

    @property
    def name(self) -> str:
        return f"{self.node}>{self.peer}"


@dataclass(frozen=True)
class FlowPlan:
    index: int
    name: str
    src: str
    dst: str
    verb: int
    size_bytes: int | None  # None: sends until the end
    message_bytes: int
    start_ps: int
    rate_bps: int | None
    nic: QueuePairSettings
    first_psn: int
    udp_port: int
    path: tuple[int, ...]  # the ports that its data leaves by
    return_path: tuple[int, ...]


@dataclass(frozen=True)
class Plan:
    seed: int
    duration_ps: int | None
    warmup_ps: int
    hosts: tuple[str, ...]
    switches: tuple[SwitchPlan, ...]
    ports: tuple[PortPlan, ...]
    flows: tuple[FlowPlan, ...]
    vni: int | None  # set when NICs encapsulate in VXLAN

    @property
    def first_start_ps(self) -> int:
        return min(flow.start_ps for flow in self.flows)

    @property
    def window_start_ps(self) -> int:
        """Where measurement begins: after the warm-up, and never before the first flow."""
        return max(self.warmup_ps, self.first_start_ps)

    @property
    def largest_frame_bytes(self) -> int:
        return max(flow.nic.largest_frame_bytes for flow in self.flows)

    def path_of(self, queue_pair: int) -> tuple[int, ...]:
        flow = self.flows[queue_pair >> 1]
        return flow.return_path if queue_pair & 1 else flow.path

"""The loaded BPF program: writes a Plan into its maps, and reads its counters."""

import ctypes
import socket
from collections import defaultdict
from pathlib import Path

from emu.core import histogram
from emu.core.seeds import derive
from emu.core.time import NEVER
from emu.netns import bpf, layout
from emu.netns.clock import QDISC_SLACK_NS, Dilation
from emu.netns.routes import pinned_hops, table_of
from emu.results.recording import DROP_CAUSES, PortRecord
from emu.scenario.plan import Plan, PortPlan
from emu.wire.addresses import host_ip
from emu.wire.capture import WHOLE_FRAME_BYTES, CaptureRequest

OBJECT_PATH = Path(__file__).with_name("switch.bpf.o")
_REPORT_RING_BYTES = 1 << 23
_CAPTURE_RING_BYTES = 1 << 25
_UNUSED_RING_BYTES = 1 << 16


class Dataplane:
    def __init__(self, plan: Plan, dilation: Dilation, capture: CaptureRequest | None) -> None:
        self._switch_ids = {switch.name: number for number, switch in enumerate(plan.switches)}
        pool_count = layout.SLICES * len(plan.switches)
        arrays = {
            "controls": bpf.SharedArray(ctypes.sizeof(layout.Control), 1),
            "pools": bpf.SharedArray(ctypes.sizeof(layout.Pool), pool_count),
            "ports": bpf.SharedArray(ctypes.sizeof(layout.Port), len(plan.ports)),
            "histograms": bpf.SharedArray(8, histogram.BUCKETS * len(plan.ports)),
            "scratch": bpf.SharedArray(layout.REPORT.size + WHOLE_FRAME_BYTES, 1),
        }
        self.reports = bpf.Ring(_REPORT_RING_BYTES)
        self.captures = bpf.Ring(_CAPTURE_RING_BYTES if capture else _UNUSED_RING_BYTES)
        self.control = layout.Control.from_buffer(arrays["controls"].memory)
        self.ports = list((layout.Port * len(plan.ports)).from_buffer(arrays["ports"].memory))
        self._pools = (layout.Pool * pool_count).from_buffer(arrays["pools"].memory)
        self._histograms = memoryview(arrays["histograms"].memory).cast("q")
        map_fds = {name: array.fd for name, array in arrays.items()}
        map_fds |= {"reports": self.reports.fd, "captures": self.captures.fd, "pins": self._create_pins(plan)}
        self.programs = bpf.load_programs(OBJECT_PATH, ("enqueue", "dequeue", "arrive"), map_fds)

        self.control.window_ns = dilation.run_ns(plan.window_start_ps)
        self.control.end_ns = NEVER if plan.duration_ps is None else dilation.run_ns(plan.duration_ps)
        self.control.slack_ns = QDISC_SLACK_NS
        for port in plan.ports:
            self._configure(port, plan.seed, dilation)
        self._link_pools(plan)
        if capture:
            self.control.snap_bytes = capture.snap_bytes
            for index in capture.ports:
                self.ports[index].captured = True

    def port_record(self, index: int) -> PortRecord:
        """The port's counters, once `control.end_ns` has passed."""
        port = self.ports[index]
        weights = self._histograms[index * histogram.BUCKETS : (index + 1) * histogram.BUCKETS].tolist()
        last_depth_ns = self.control.end_ns - max(port.changed_ns, self.control.window_ns)
        weights[histogram.bucket_of(port.queued_bytes)] += max(last_depth_ns, 0)
        peak_bytes = max(port.window_peak_bytes, port.queued_bytes)
        return PortRecord(
            queue_p99_bytes=min(histogram.percentile(weights, 0.99), peak_bytes),
            queue_max_bytes=peak_bytes,
            marking_peak_bytes=port.marking_peak_bytes,
            ingress_peak_bytes=port.ingress_peak_bytes,
            xoff_at_peak_bytes=port.xoff_at_peak_bytes,
            ce_marks=port.ce_marks,
            drops={
                (slot // layout.CAUSES, DROP_CAUSES[slot % layout.CAUSES]): count
                for slot, count in enumerate(port.drops)
                if count
            },
        )

    def _create_pins(self, plan: Plan) -> int:
        pins = {}
        for hop in pinned_hops(plan):
            addresses = (socket.inet_aton(host_ip(host)) for host in (hop.src, hop.dst))
            key = layout.PIN.pack(self._switch_ids[hop.port.node], *addresses, hop.udp_port.to_bytes(2, "big"))
            pins[key] = table_of(hop.port)
        return bpf.create_hash(layout.PIN.size, pins)

    def _configure(self, port: PortPlan, seed: int, dilation: Dilation) -> None:
        state = self.ports[port.index]
        state.random = derive(seed, "marking", port.name)
        state.loss = round(port.loss * (1 << layout.LOSS_BITS))
        if port.switch is None:
            state.is_host = True
            return
        state.switch_id = self._switch_ids[port.node]
        state.slice = port.slice
        state.pool = state.switch_id * layout.SLICES + port.slice
        self._pools[state.pool].size_bytes = port.switch.pool_bytes[port.slice]
        state.cell_bytes = port.switch.cell_bytes
        state.ns_per_byte = _fixed_point(1e9 / dilation.bytes_per_second(port.rate_bps))
        state.free_ns = -QDISC_SLACK_NS
        state.lossy_alpha = _fixed_point(port.lossy_alpha)
        if port.ecn:
            state.marks = True
            state.marks_at_enqueue = port.ecn.at_enqueue
            state.kmin_bytes = port.ecn.kmin_bytes
            state.kmax_bytes = port.ecn.kmax_bytes
            state.pmax = round(port.ecn.pmax * (1 << layout.PMAX_BITS))
        if port.pfc:
            state.pauses = True
            state.pfc_alpha = _fixed_point(port.pfc.alpha or 0)
            state.xoff_bytes = port.pfc.xoff_bytes or 0
            state.resume_gap_bytes = port.pfc.resume_gap_bytes
            state.headroom_bytes = port.pfc.headroom_bytes

    def _link_pools(self, plan: Plan) -> None:
        members: dict[int, list[int]] = defaultdict(list)
        for port in plan.ports:
            if port.switch:
                members[self.ports[port.index].pool].append(port.index)
        for pool, indices in members.items():
            self._pools[pool].next_to_check = indices[0]
            for index, following in zip(indices, indices[1:] + indices[:1], strict=True):
                self.ports[index].next_in_pool = following


def _fixed_point(value: float) -> int:
    return round(value * (1 << layout.FIXED_POINT))

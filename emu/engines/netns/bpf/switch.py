"""The loaded BPF program: writes a Plan into its maps, and reads its counters."""

import ctypes
from collections import defaultdict
from itertools import count
from pathlib import Path

from emu.core import histogram
from emu.core.seeds import derive_seed
from emu.core.time import NEVER
from emu.engines.netns.bpf import loader, structs
from emu.engines.netns.bpf.next_hop_groups import NextHopGroups
from emu.engines.netns.dilation import Dilation
from emu.plan.enums import RoutingMode
from emu.plan.model import Plan
from emu.plan.ports import PortPlan
from emu.recording.model import DROP_CAUSES, PortRecord, PriorityRecord, QueueRecord
from emu.wire.capture import WHOLE_FRAME_BYTES, CaptureRequest
from emu.wire.headers import ALL_HEADERS_BYTES

OBJECT_PATH = Path(__file__).with_name("switch.bpf.o")
_REPORT_RING_BYTES = 1 << 23
_CAPTURE_RING_BYTES = 1 << 25
_UNUSED_RING_BYTES = 1 << 16


class BpfSwitch:
    def __init__(self, plan: Plan, dilation: Dilation, capture: CaptureRequest | None) -> None:
        self._switch_ids = {switch.name: number for number, switch in enumerate(plan.switches)}
        pool_count = structs.SLICES * len(plan.switches)
        gauge_count = sum(1 + len(plan.priorities) for port in plan.ports if port.switch)
        self._histogram_numbers = count()
        self._priorities = plan.priorities
        self._dilation = dilation
        arrays = {
            "controls": loader.SharedArray(ctypes.sizeof(structs.Control), 1),
            "pools": loader.SharedArray(ctypes.sizeof(structs.Pool), pool_count),
            "ports": loader.SharedArray(ctypes.sizeof(structs.Port), len(plan.ports)),
            "lanes": loader.SharedArray(ctypes.sizeof(structs.Lane), structs.PRIORITIES * len(plan.ports)),
            "histograms": loader.SharedArray(8, histogram.BUCKETS * gauge_count),
            "scratch": loader.SharedArray(structs.REPORT.size + WHOLE_FRAME_BYTES, 1),
        }
        self.reports = loader.Ring(_REPORT_RING_BYTES)
        self.captures = loader.Ring(_CAPTURE_RING_BYTES if capture else _UNUSED_RING_BYTES)
        self.control = structs.Control.from_buffer(arrays["controls"].memory)
        self.ports = list((structs.Port * len(plan.ports)).from_buffer(arrays["ports"].memory))
        self._lanes = (structs.Lane * (structs.PRIORITIES * len(plan.ports))).from_buffer(arrays["lanes"].memory)
        self._pools = (structs.Pool * pool_count).from_buffer(arrays["pools"].memory)
        self._histograms = memoryview(arrays["histograms"].memory).cast("q")
        self.ways = NextHopGroups(plan, self._switch_ids)
        map_fds = {name: array.fd for name, array in arrays.items()}
        map_fds |= {"reports": self.reports.fd, "captures": self.captures.fd, **self.ways.map_fds}
        self.programs = loader.load_programs(OBJECT_PATH, ("enqueue", "dequeue", "arrive"), map_fds)

        self.control.window_ns = dilation.run_ns(plan.window_start_ps)
        self.control.end_ns = NEVER if plan.duration_ps is None else dilation.run_ns(plan.duration_ps)
        self.control.slack_ns = dilation.qdisc_slack_ns
        self.control.adapts = plan.routing.mode is RoutingMode.ADAPTIVE
        self.control.flowlet_gap_ns = dilation.run_ns(plan.routing.flowlet_gap_ps)
        self.control.random = derive_seed(plan.seed, "routing")
        for port in plan.ports:
            self._configure(port, plan.seed)
            if tenant := plan.tenant_of.get(port.peer):
                self.ports[port.index].vni = tenant.vni
        self._link_pools()
        if capture:
            self.control.snap_bytes = ALL_HEADERS_BYTES
            self.control.mirrors_drops = capture.drops_only
            for index in capture.ports:
                self.ports[index].captured = not capture.drops_only

    def lane(self, port: int, priority: int) -> structs.Lane:
        lane: structs.Lane = self._lanes[port * structs.PRIORITIES + priority]
        return lane

    def set_loss(self, port: int, loss: float) -> None:
        self.ports[port].loss = round(loss * (1 << structs.LOSS_BITS))

    def port_record(self, index: int, now_ns: int) -> PortRecord:
        """The port's counters so far."""
        port = self.ports[index]
        lanes = {priority: self.lane(index, priority) for priority in self._priorities}
        return PortRecord(
            queue=self._queue_record(port.gauge, now_ns),
            priorities={
                priority: PriorityRecord(self._queue_record(lane.gauge, now_ns), lane.ce_marks)
                for priority, lane in lanes.items()
                if lane.gauge.recent_peak_bytes
            },
            over_kmin_ps=NEVER if port.over_kmin_ns == NEVER else self._dilation.fabric_ps(port.over_kmin_ns),
            marking_peak_bytes=port.marking_peak_bytes,
            ingress_peak_bytes=port.ingress_peak_bytes,
            xoff_at_peak_bytes=port.xoff_at_peak_bytes,
            drops={
                (priority, cause): packets
                for priority, lane in lanes.items()
                for cause, packets in zip(DROP_CAUSES, lane.drops, strict=True)
                if packets
            },
        )

    def _queue_record(self, gauge: structs.Gauge, now_ns: int) -> QueueRecord:
        peak_bytes = max(gauge.window_peak_bytes, gauge.depth_bytes)
        if not peak_bytes:
            return QueueRecord()
        first = gauge.histogram * histogram.BUCKETS
        weights = self._histograms[first : first + histogram.BUCKETS].tolist()
        last_depth_ns = now_ns - max(gauge.changed_ns, self.control.window_ns)
        weights[histogram.bucket_of(gauge.depth_bytes)] += max(last_depth_ns, 0)
        return QueueRecord.of(weights, peak_bytes)

    def _configure(self, port: PortPlan, seed: int) -> None:
        state = self.ports[port.index]
        state.random = derive_seed(seed, "marking", port.name)
        state.priority_of_dscp[:] = port.priority_map
        state.over_kmin_ns = NEVER
        self.set_loss(port.index, port.loss)
        if port.switch is None:
            state.is_host = True
            return
        state.switch_id = self._switch_ids[port.node]
        state.slice = port.slice
        state.pool = state.switch_id * structs.SLICES + port.slice
        pool, shared_headroom_bytes = self._pools[state.pool], port.switch.shared_headroom_bytes
        pool.size_bytes = port.switch.pool_bytes[port.slice]
        pool.free_headroom_bytes = NEVER if shared_headroom_bytes is None else shared_headroom_bytes
        state.cell_bytes = port.switch.cell_bytes
        state.ns_per_byte = _fixed_point(1e9 / self._dilation.bytes_per_second(port.rate_bps))
        state.tunnel_bytes = port.tunnel_bytes
        state.mtu_bytes = port.mtu_bytes
        state.free_ns = -self._dilation.qdisc_slack_ns
        state.lossy_alpha = _fixed_point(port.lossy_alpha)
        state.queue_limit_bytes = port.queue_limit_bytes or 0
        state.marks_at_enqueue = port.ecn is not None and port.ecn.at_enqueue
        state.red_marks = port.ecn is not None and port.ecn.red_weight_log is not None
        state.sends_cnps = port.sends_cnps
        state.trigger_bytes = port.microburst_monitor.start_bytes if port.microburst_monitor else NEVER
        state.trigger_end_bytes = port.microburst_monitor.end_bytes if port.microburst_monitor else 0
        state.gauge.histogram = next(self._histogram_numbers)
        for priority in self._priorities:
            self._configure_lane(port, priority)

    def _configure_lane(self, port: PortPlan, priority: int) -> None:
        lane, marker = self.lane(port.index, priority), port.markers[priority]
        lane.gauge.histogram = next(self._histogram_numbers)
        lane.is_strict = not port.quanta_bytes[priority]
        lane.kmin_bytes = marker.kmin_bytes if marker else NEVER
        if marker:
            lane.kmax_bytes = marker.kmax_bytes
            lane.pmax = round(marker.pmax * (1 << structs.PMAX_BITS))
        if port.pfc and priority in port.pfc.priorities:
            lane.pauses = True
            lane.pfc_alpha = _fixed_point(port.pfc.alpha or 0)
            lane.xoff_bytes = port.pfc.xoff_bytes or 0
            lane.resume_gap_bytes = port.pfc.resume_gap_bytes
            lane.headroom_bytes = port.pfc.headroom_bytes

    def _link_pools(self) -> None:
        """Each pool's lossless accounts form a ring. A pool with none points past the last lane."""
        members: dict[int, list[int]] = defaultdict(list)
        for index, lane in enumerate(self._lanes):
            if lane.pauses:
                members[self.ports[index // structs.PRIORITIES].pool].append(index)
        for number, pool in enumerate(self._pools):
            indices = members[number]
            pool.next_to_check = indices[0] if indices else len(self._lanes)
            for index, following in zip(indices, indices[1:] + indices[:1], strict=True):
                self._lanes[index].next_in_pool = following


def _fixed_point(value: float) -> int:
    return round(value * (1 << structs.FIXED_POINT))

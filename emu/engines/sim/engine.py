"""Runs a Plan in virtual time."""

import gc
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache

from emu.core.events import EventQueue
from emu.core.packet import Packet
from emu.core.tcp import Segment
from emu.core.time import NEVER
from emu.datapath.switch.fabric import SimFabric
from emu.datapath.switch.port import Port
from emu.datapath.switch.queue_monitor import QueueMonitor
from emu.datapath.workload.workload import Workload
from emu.engines.base import Diagnosis, Engine, Estimate, Limitation, raise_if_refused
from emu.engines.port_records import add_pause_and_burst_counters
from emu.engines.progress import Progress
from emu.engines.recorder import Recorder
from emu.engines.standstill import StandstillDetector
from emu.plan.controller import ControllerClasses
from emu.plan.model import Plan
from emu.plan.red import uses_red
from emu.planner.build import make_plan
from emu.planner.controllers import find_controller_classes
from emu.planner.estimates.offered_load import busy_time_ps
from emu.planner.estimates.packet_hops import packet_hops
from emu.recording.model import PortRecord, PriorityRecord, PriorityTotals, QueueRecord, Recording, Snapshot
from emu.scenario.plugin_errors import reporting_plugin_errors
from emu.scenario.schema.scenario import Scenario
from emu.wire import tcp
from emu.wire.capture import CaptureRequest, CaptureWriter

_EVENTS_BETWEEN_REPORTS = 200_000
_EVENTS_BETWEEN_GLIMPSES = 500
_OBJECTS_BETWEEN_COLLECTIONS = 100_000
_QUEUE_SAMPLES = 5000
_LONGEST_SAMPLE_INTERVAL_PS = 999_983  # about 1 us, and a prime, so that it keeps step with no packet train


class SimEngine(Engine):
    name = "sim"
    in_virtual_time = True
    libraries: tuple[str, ...] = ()

    def refusal(self, plan: Plan) -> Limitation | None:
        if not uses_red(plan):
            return None
        return Limitation(
            "the sim engine cannot do `switch.ecn.marker: red`, which is the Linux kernel's own qdisc. "
            "Use --engine netns on a kernel that has it, as in the VM that `vagrant up` builds, or `marker: switch`.",
            workaround="sim has no RED, but runs with `switch.ecn.marker: switch`.",
        )

    def inaccuracy(self, plan: Plan) -> Limitation | None:
        return None

    def diagnose(self) -> Diagnosis:
        return Diagnosis()

    def estimate(self, plan: Plan, dilation: int | None = None) -> Estimate:
        raise_if_refused(self, plan)
        return Estimate(packet_hops(plan) / _measure_hops_per_s())

    def run(
        self,
        plan: Plan,
        controllers: ControllerClasses,
        dilation: int | None,
        capture: CaptureRequest | None,
        progress: Progress,
    ) -> Recording:
        raise_if_refused(self, plan)
        with reporting_plugin_errors(controllers.values()):
            return Simulation(plan, controllers).run(progress, capture)


@cache
def _measure_hops_per_s() -> float:
    """Time a small incast on this machine."""
    traffic = {"pattern": "incast", "from": "h1..h3", "to": "h4"}
    document = {"name": "trial", "duration": "2ms", "fabric": {"hosts_per_leaf": 4}, "traffic": traffic}
    plan = make_plan(Scenario.model_validate(document))
    started_s = time.perf_counter()
    Simulation(plan, find_controller_classes(plan)).run(Progress())
    return packet_hops(plan) / (time.perf_counter() - started_s)


class Simulation:
    def __init__(self, plan: Plan, controllers: ControllerClasses) -> None:
        self.plan = plan
        self.events = EventQueue()
        interval_ps = min(busy_time_ps(plan) // _QUEUE_SAMPLES | 1, _LONGEST_SAMPLE_INTERVAL_PS)
        self.fabric = SimFabric(plan, self.events, interval_ps)
        self.workload = Workload(plan, controllers, self.events, self.fabric)
        for index, nic in self.workload.nics.items():
            self.fabric.ports[index].nic = nic
        self.fabric.is_standstill = StandstillDetector(plan, self.workload, self.fabric.ports).is_standstill
        self._recorder = Recorder(plan, self.workload, self)

    def run(self, progress: Progress, request: CaptureRequest | None = None) -> Recording:
        if request is None:
            return self._run(progress)
        with request.path.open("wb") as file:
            capture = CaptureWriter(file, request, self.plan)
            write = _frame_writer(self, capture, request.snap_bytes)
            if request.drops_only:
                self.fabric.on_drop = write
            else:
                self.fabric.on_frame = write
                for index in request.ports:
                    self.fabric.ports[index].tapped = True
            recording = self._run(progress)
            recording.capture = capture.record
        return recording

    def _run(self, progress: Progress) -> Recording:
        events, duration_ps = self.events, self.plan.duration_ps
        end_ps = NEVER - 1 if duration_ps is None else duration_ps
        with _rare_collections():
            while not events.halted and events.next_due_ps() <= end_ps:
                events.run_until(end_ps, _EVENTS_BETWEEN_GLIMPSES if progress.is_live else _EVENTS_BETWEEN_REPORTS)
                progress.advance(self.workload.progress())
                if progress.wants_live_sample():
                    progress.show(self._recorder.live_sample())
        if duration_ps is not None:
            events.now_ps = duration_ps
        ports = self.port_records()
        recording = self._recorder.finish(
            ports, self.fabric.delivered_packets, self.fabric.drain(), self.fabric.switch_cnps
        )
        recording.ended_in_standstill = self.fabric.is_stalled()
        if recording.accounting.lost:
            recording.invalid_reasons.append(f"the emulator itself lost {abs(recording.accounting.lost):,} packets")
        return recording

    def read_ports(self, reset_peaks: bool) -> Snapshot:
        ports = self.fabric.ports
        gauges = [port.gauge for port in ports]
        for gauge in gauges:
            if gauge.depth_bytes:
                gauge.change(self.events.now_ps, 0)
        snapshot = Snapshot(
            time_ps=self.events.now_ps,
            wire_bytes=[port.sent_bytes for port in ports],
            queue_byte_ps=[gauge.byte_ps for gauge in gauges],
            queue_peak_bytes=[gauge.recent_peak_bytes for gauge in gauges],
            paused_ps=[port.paused_ps() for port in ports],
        )
        if reset_peaks:
            for gauge in gauges:
                gauge.recent_peak_bytes = gauge.depth_bytes
        return snapshot

    def port_records(self) -> list[PortRecord]:
        return [_port_record(port) for port in self.fabric.ports]

    def read_priorities(self) -> dict[tuple[int, int], PriorityTotals]:
        totals: dict[tuple[int, int], PriorityTotals] = defaultdict(PriorityTotals)
        for index, port in enumerate(self.fabric.ports):
            for queue in port.scheduler.queues.values():
                if queue.sent_bytes:
                    totals[index, queue.priority].wire_bytes += queue.sent_bytes
            for priority, gauge in port.gauges_by_priority().items():
                gauge.change(self.events.now_ps, 0)
                totals[index, priority].queue_byte_ps = gauge.byte_ps
            for priority, hold in port.pause_timers.items():
                totals[index, priority].paused_ps = hold.paused_ps()
        return dict(totals)


@contextmanager
def _rare_collections() -> Iterator[None]:
    """Each collection walks the packets in flight, and finds only the few connections that have ended."""
    thresholds = gc.get_threshold()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


def _port_record(port: Port) -> PortRecord:
    def queue_record(gauge: QueueMonitor) -> QueueRecord:
        gauge.change(port.events.now_ps, 0)
        return QueueRecord.from_histogram(gauge.weights, gauge.window_peak_bytes)

    ingress = max(port.ingresses.values(), key=lambda each: each.peak_bytes, default=None)
    record = PortRecord(
        queue=queue_record(port.gauge),
        over_kmin_ps=port.over_kmin_ps,
        marking_peak_bytes=port.marking_peak_bytes,
        ingress_peak_bytes=ingress.peak_bytes if ingress else 0,
        xoff_at_peak_bytes=ingress.xoff_at_peak_bytes if ingress else 0,
        pause_frames=port.sent_pause_frames,
        drops=port.drops,
    )
    for priority, gauge in port.gauges_by_priority().items():
        record.priorities[priority] = PriorityRecord(record.queue if gauge is port.gauge else queue_record(gauge))
    for queue in port.scheduler.queues.values():
        if queue.ce_marks:
            record.priorities[queue.priority].ce_marks += queue.ce_marks
    add_pause_and_burst_counters(record, port, port.microburst_monitor)
    return record


def _frame_writer(simulation: Simulation, capture: CaptureWriter, snap_bytes: int) -> Callable[..., None]:
    from emu.wire.crafting import craft_pause
    from emu.wire.frame_builder import FrameBuilder

    frame_builder, pause_frame = FrameBuilder(simulation.plan), cache(craft_pause)

    def write(port: int, packet: Packet, drop_cause: str = "") -> None:
        frame: bytes | bytearray
        if packet.sender < 0:
            frame = pause_frame(port, packet.priority, packet.psn)
        elif isinstance(packet, Segment):
            frame = tcp.frame_at_port(simulation.plan, port, packet)
        else:
            frame = frame_builder.frame_at_port(port, packet)
        capture.add(port, simulation.events.now_ps, bytes(frame[:snap_bytes]), len(frame), drop_cause)
        if capture.record.cut_short:
            simulation.fabric.ports[port].tapped = False
            simulation.fabric.on_drop = None

    return write

"""One run of a Plan in virtual time: the event queue jumps from each event to the next, as fast as it can.

A run depends only on its Plan and its controllers. Capturing frames or showing progress changes no result.
"""

import gc
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from emu.core.events import EventQueue
from emu.core.time import NEVER
from emu.datapath.switch.fabric import SimFabric
from emu.datapath.switch.port import Port
from emu.datapath.switch.queue_monitor import QueueMonitor
from emu.datapath.workload.workload import Workload
from emu.engines.port_records import add_pause_and_burst_counters
from emu.engines.progress import Progress
from emu.engines.recorder import Recorder
from emu.engines.standstill import StandstillDetector
from emu.plan.controller import ControllerClasses
from emu.plan.model import Plan
from emu.planner.estimates.offered_load import busy_time_ps
from emu.recording.model import PortRecord, PriorityRecord, PriorityTotals, QueueRecord, Recording, Snapshot
from emu.wire.capture import CaptureRequest, CaptureWriter

_EVENTS_BETWEEN_REPORTS = 200_000
_EVENTS_BETWEEN_LIVE_SAMPLES = 500
_ALLOCATIONS_BETWEEN_COLLECTIONS = 100_000
_QUEUE_SAMPLES = 5000
_MAX_SAMPLE_INTERVAL_PS = 999_983  # about 1 us, and a prime, so that sampling does not lock on to a packet train


class Simulation:
    """The fabric and the workload of one run. It also serves as its Recorder's PortCounters."""

    def __init__(self, plan: Plan, controllers: ControllerClasses) -> None:
        self.plan = plan
        self.events = EventQueue()
        sample_interval_ps = min(busy_time_ps(plan) // _QUEUE_SAMPLES | 1, _MAX_SAMPLE_INTERVAL_PS)
        self.fabric = SimFabric(plan, self.events, sample_interval_ps)
        self.workload = Workload(plan, controllers, self.events, self.fabric)
        for index, nic in self.workload.nics.items():
            self.fabric.ports[index].nic = nic
        self.fabric.detect_standstill = StandstillDetector(plan, self.workload, self.fabric.ports).is_standstill
        self._recorder = Recorder(plan, self.workload, self)

    def run(self, progress: Progress, capture: CaptureRequest | None = None) -> Recording:
        if capture is None:
            return self._run(progress)
        from emu.engines.sim.capture_tap import CaptureTap  # scapy is slow to import, and only a capture needs it

        with capture.path.open("wb") as file:
            writer = CaptureWriter(file, capture, self.plan)
            CaptureTap(self.plan, self.fabric.ports, capture, writer).attach()
            recording = self._run(progress)
            recording.capture = writer.record
        return recording

    def _run(self, progress: Progress) -> Recording:
        events, duration_ps = self.events, self.plan.duration_ps
        end_ps = NEVER - 1 if duration_ps is None else duration_ps
        with _infrequent_garbage_collection():
            while not events.halted and events.next_due_ps() <= end_ps:
                events.run_until(end_ps, _EVENTS_BETWEEN_LIVE_SAMPLES if progress.is_live else _EVENTS_BETWEEN_REPORTS)
                progress.advance(self.workload.progress())
                if progress.wants_live_sample():
                    progress.show(self._recorder.live_sample())
        if duration_ps is not None:
            events.now_ps = duration_ps
        ports, counters = self.port_records(), self.fabric.counters
        recording = self._recorder.finish(ports, counters.delivered_packets, self.fabric.drain(), counters.switch_cnps)
        recording.ended_in_standstill = self.fabric.is_at_standstill()
        if recording.accounting.lost:
            recording.invalid_reasons.append(f"the emulator itself lost {abs(recording.accounting.lost):,} packets")
        return recording

    def read_ports(self, reset_peaks: bool) -> Snapshot:
        ports = self.fabric.ports
        monitors = [port.monitor for port in ports]
        for monitor in monitors:
            if monitor.depth_bytes:
                monitor.catch_up(self.events.now_ps)
        snapshot = Snapshot(
            time_ps=self.events.now_ps,
            wire_bytes=[port.sent_bytes for port in ports],
            queue_byte_ps=[monitor.byte_ps for monitor in monitors],
            queue_peak_bytes=[monitor.recent_peak_bytes for monitor in monitors],
            paused_ps=[port.paused_ps() for port in ports],
        )
        if reset_peaks:
            for monitor in monitors:
                monitor.recent_peak_bytes = monitor.depth_bytes
        return snapshot

    def read_priorities(self) -> dict[tuple[int, int], PriorityTotals]:
        totals: dict[tuple[int, int], PriorityTotals] = defaultdict(PriorityTotals)
        for index, port in enumerate(self.fabric.ports):
            for queue in port.scheduler.queues.values():
                if queue.sent_bytes:
                    totals[index, queue.priority].wire_bytes += queue.sent_bytes
            for priority, monitor in port.monitors_by_priority().items():
                monitor.catch_up(self.events.now_ps)
                totals[index, priority].queue_byte_ps = monitor.byte_ps
            for priority, pause_timer in port.pause_timers.items():
                totals[index, priority].paused_ps = pause_timer.paused_ps()
        return dict(totals)

    def port_records(self) -> list[PortRecord]:
        return [self._port_record(port) for port in self.fabric.ports]

    def _port_record(self, port: Port) -> PortRecord:
        buffer = self.fabric.buffers.get(port.plan.index)
        fullest = None if buffer is None else buffer.fullest_priority_group()
        record = PortRecord(
            queue=self._queue_record(port.monitor),
            over_kmin_ps=port.over_kmin_ps,
            marking_peak_bytes=port.marking_peak_bytes,
            ingress_peak_bytes=fullest.peak_bytes if fullest else 0,
            xoff_at_peak_bytes=fullest.xoff_at_peak_bytes if fullest else 0,
            pause_frames=port.sent_pause_frames,
            drops=port.drops,
        )
        for priority, monitor in port.monitors_by_priority().items():
            queue_record = record.queue if monitor is port.monitor else self._queue_record(monitor)
            record.priorities[priority] = PriorityRecord(queue_record)
        for queue in port.scheduler.queues.values():
            if queue.ce_marks:
                record.priorities[queue.priority].ce_marks += queue.ce_marks
        add_pause_and_burst_counters(record, port, port.microburst_monitor)
        return record

    def _queue_record(self, monitor: QueueMonitor) -> QueueRecord:
        monitor.catch_up(self.events.now_ps)
        return QueueRecord.from_histogram(monitor.weights, monitor.window_peak_bytes)


@contextmanager
def _infrequent_garbage_collection() -> Iterator[None]:
    """Each collection walks all the packets in flight, and frees only the few connections that have ended."""
    thresholds = gc.get_threshold()
    gc.set_threshold(_ALLOCATIONS_BETWEEN_COLLECTIONS)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)

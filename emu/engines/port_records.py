"""Copies a port's pause and microburst counters, which both engines keep in the same classes, into its record."""

from emu.datapath.microburst import MicroburstMonitor
from emu.datapath.pfc import PfcReceiver
from emu.recording.model import PortRecord, PriorityRecord


def add_pause_and_burst_counters(
    record: PortRecord, port: PfcReceiver, microburst_monitor: MicroburstMonitor | None
) -> None:
    for priority, timer in port.pause_timers.items():
        priority_record = record.priorities.setdefault(priority, PriorityRecord())
        priority_record.pauses = timer.pauses
        priority_record.longest_pause_ps = timer.longest_ps()
        priority_record.paused_since_ps = timer.since_ps
        priority_record.watchdog_trips = timer.watchdog_trips
    if microburst_monitor is not None:
        record.microbursts, record.microburst_count = microburst_monitor.bursts, microburst_monitor.count

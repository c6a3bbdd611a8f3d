"""Copies what both engines count of pauses and triggers into a port's record."""

from emu.datapath.microburst import MicroburstMonitor
from emu.datapath.pfc import PfcReceiver
from emu.recording.model import PortRecord, PriorityRecord


def add_pause_and_burst_counters(
    record: PortRecord, port: PfcReceiver, microburst_monitor: MicroburstMonitor | None
) -> None:
    for priority, hold in port.pause_timers.items():
        own = record.priorities.setdefault(priority, PriorityRecord())
        own.pauses = hold.pauses
        own.longest_pause_ps = hold.longest_ps()
        own.paused_since_ps = hold.since_ps
        own.watchdog_trips = hold.watchdog_trips
    if microburst_monitor is not None:
        record.microbursts, record.microburst_count = microburst_monitor.bursts, microburst_monitor.count

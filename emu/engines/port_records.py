"""Copies what both engines count of pauses and triggers into a port's record."""

from emu.datapath.microburst import Tripwire
from emu.datapath.pfc import Pausable
from emu.recording.model import PortRecord, PriorityRecord


def add_holds(record: PortRecord, port: Pausable, tripwire: Tripwire | None) -> None:
    for priority, hold in port.holds.items():
        own = record.priorities.setdefault(priority, PriorityRecord())
        own.pauses = hold.pauses
        own.longest_pause_ps = hold.longest_ps()
        own.paused_since_ps = hold.since_ps
        own.watchdog_trips = hold.watchdog_trips
    if tripwire is not None:
        record.microbursts, record.microburst_count = tripwire.bursts, tripwire.count

"""How a run reports to its caller. This base class discards every report."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from emu.plan.model import Plan
    from emu.recording.model import LiveSample


class Progress:
    is_live = False  # whether to send it live samples of the fabric

    def note(self, sentence: str) -> None:
        """Tell the user something now."""

    def begin(self, label: str) -> None:
        """Announce the start of a run."""

    def advance(self, fraction: float) -> None:
        """Report how much of the current run is done, from 0 to 1."""

    def watch(self, plan: Plan, in_virtual_time: bool) -> None:
        """Give the Plan that the following live samples describe."""

    def wants_live_sample(self) -> bool:
        return False

    def show(self, sample: LiveSample) -> None:
        """Display the fabric's current counters."""

"""How a run tells its caller what is going on. This base says nothing."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from emu.plan.model import Plan
    from emu.recording.model import LiveSample


class Progress:
    is_live = False  # whether it shows the fabric as it runs

    def note(self, sentence: str) -> None:
        """Something that the user should know now."""

    def begin(self, label: str) -> None:
        """A run starts."""

    def advance(self, fraction: float) -> None:
        """So much of the present run is done."""

    def watch(self, plan: Plan, in_virtual_time: bool) -> None:
        """The glimpses that follow are of this."""

    def wants_live_sample(self) -> bool:
        return False

    def show(self, glimpse: LiveSample) -> None:
        """The fabric's counters at this moment."""

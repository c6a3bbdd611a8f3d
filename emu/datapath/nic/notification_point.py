"""The notification point: turns CE marks into CNPs, at most one per interval."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mypy_extensions import i64

from emu.core.events import Timer
from emu.core.time import NEVER

if TYPE_CHECKING:
    from emu.datapath.nic.queue_pair import QueuePair


class NotificationPoint(Timer):
    def __init__(self, queue_pair: QueuePair) -> None:
        super().__init__()
        self._queue_pair = queue_pair
        self._quiet_until_ps: i64 = 0
        self.ce_received: i64 = 0

    def on_mark(self) -> None:
        self.ce_received += 1
        controller = self._queue_pair.controller
        events = self._queue_pair.events
        if not controller.wants_cnps or self.due_ps != NEVER:
            return
        if events.now_ps >= self._quiet_until_ps:
            self.fire()
        elif controller.defers_cnps:
            events.schedule(self, self._quiet_until_ps)

    def fire(self) -> None:
        queue_pair = self._queue_pair
        self._quiet_until_ps = queue_pair.events.now_ps + queue_pair.controller.cnp_interval_ps
        queue_pair.nic.send_control(queue_pair.make_cnp())

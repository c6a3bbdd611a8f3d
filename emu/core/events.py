"""The event queue. A timer is pending at most once, and timers due together fire in the order they were set."""

from collections.abc import Callable
from heapq import heappop, heappush

from emu.core.time import NEVER


class Timer:
    def __init__(self) -> None:
        self.due_ps = NEVER
        self.ticket = 0

    def fire(self) -> None:
        raise NotImplementedError


class Callback(Timer):
    """A timer for code off the hot path."""

    def __init__(self, action: Callable[[], None]) -> None:
        super().__init__()
        self.action = action

    def fire(self) -> None:
        self.action()


class EventQueue:
    def __init__(self) -> None:
        self.now_ps = 0
        self._heap: list[tuple[int, int, Timer]] = []
        self._tickets = 0

    def schedule(self, timer: Timer, due_ps: int) -> None:
        """Set or move a timer. A time in the past means now."""
        if due_ps < self.now_ps:
            due_ps = self.now_ps
        self._tickets += 1
        timer.due_ps = due_ps
        timer.ticket = self._tickets
        heappush(self._heap, (due_ps, self._tickets, timer))

    def cancel(self, timer: Timer) -> None:
        timer.due_ps = NEVER
        timer.ticket = 0

    def next_due_ps(self) -> int:
        heap = self._heap
        while heap and heap[0][1] != heap[0][2].ticket:
            heappop(heap)
        return heap[0][0] if heap else NEVER

    def run_until(self, limit_ps: int) -> None:
        """Fire every timer due at or before the limit. `now_ps` stays at the last one fired."""
        heap = self._heap
        while heap and heap[0][0] <= limit_ps:
            due_ps, ticket, timer = heappop(heap)
            if ticket == timer.ticket:
                self.now_ps = due_ps
                timer.due_ps = NEVER
                timer.fire()

"""The event queue: a binary heap of timers that know their place in it, so that moving one leaves nothing behind.

Timers due together fire in the order they were set, except that `early` ones go first. A firing timer stays at the
root until it returns, so one that sets itself again costs a single sift.
"""

from __future__ import annotations

from collections.abc import Callable

from mypy_extensions import i64

from emu.core.time import NEVER


class _Entry:
    """A timer's place in the heap. Timers are not kept there themselves: compiled code would check each one's class."""

    def __init__(self) -> None:
        self.timer: Timer | None = None
        self.key_ps: i64 = 0
        self.ticket: i64 = 0
        self.slot: i64 = -1


class Timer:
    def __init__(self) -> None:
        self.due_ps: i64 = NEVER  # NEVER unless pending
        self.early = False  # a firing timer must not set an early one for the present instant
        self.entry = _Entry()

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
        self.now_ps: i64 = 0
        self.halted = False
        self._heap: list[_Entry] = []
        self._size: i64 = 0
        self._tickets: i64 = 0

    def schedule(self, timer: Timer, due_ps: i64) -> None:
        """Set or move a timer. A time in the past means now."""
        if due_ps < self.now_ps:
            due_ps = self.now_ps
        self._tickets += 1
        timer.due_ps = due_ps
        entry = timer.entry
        entry.ticket = self._tickets - NEVER if timer.early else self._tickets
        sooner = due_ps < entry.key_ps
        entry.key_ps = due_ps
        if entry.slot < 0:
            entry.timer = timer
            self._heap.append(entry)
            self._size += 1
            self._sift_up(entry, self._size - 1)
        elif sooner:
            self._sift_up(entry, entry.slot)
        else:
            self._sift_down(entry, entry.slot)

    def cancel(self, timer: Timer) -> None:
        timer.due_ps = NEVER
        entry = timer.entry
        slot = entry.slot
        if slot < 0:
            return
        entry.slot = -1
        entry.timer = None
        self._size -= 1
        last = self._heap.pop()
        if last is not entry:
            self._sift_up(last, slot)
            self._sift_down(last, last.slot)

    def next_due_ps(self) -> i64:
        return self._heap[0].key_ps if self._size else NEVER

    def run_until(self, limit_ps: i64, most_events: i64) -> None:
        """Fire timers due up to the limit, until halted. `now_ps` stays at the last one fired."""
        while most_events and self._size and not self.halted:
            entry = self._heap[0]
            timer = entry.timer
            if timer is None or entry.key_ps > limit_ps:
                return
            most_events -= 1
            self.now_ps = entry.key_ps
            timer.due_ps = NEVER
            timer.fire()
            if timer.due_ps == NEVER:
                self.cancel(timer)

    def _sift_up(self, entry: _Entry, slot: i64) -> None:
        heap = self._heap
        while slot > 0:
            above = (slot - 1) >> 1
            parent = heap[above]
            if parent.key_ps < entry.key_ps or (parent.key_ps == entry.key_ps and parent.ticket < entry.ticket):
                break
            heap[slot] = parent
            parent.slot = slot
            slot = above
        heap[slot] = entry
        entry.slot = slot

    def _sift_down(self, entry: _Entry, slot: i64) -> None:
        heap = self._heap
        size = self._size
        key_ps = entry.key_ps
        while True:
            below = 2 * slot + 1
            if below >= size:
                break
            child = heap[below]
            if below + 1 < size:
                other = heap[below + 1]
                if other.key_ps < child.key_ps or (other.key_ps == child.key_ps and other.ticket < child.ticket):
                    child = other
                    below += 1
            if key_ps < child.key_ps or (key_ps == child.key_ps and entry.ticket < child.ticket):
                break
            heap[slot] = child
            child.slot = slot
            slot = below
        if slot != entry.slot:
            heap[slot] = entry
            entry.slot = slot

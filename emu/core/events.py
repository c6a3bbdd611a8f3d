"""The event queue: a binary heap of timers. Each timer knows its position, so moving one leaves no stale entry.

Invariants:
- `now_ps` never goes back: a timer that is set for the past fires now.
- A timer is in the heap at most once, and its `due_ps` is NEVER unless it is pending.
- Timers that are due together fire in the order in which they were set, except that `early` timers go first. A seeded
  run is repeatable because of this order.
- A firing timer stays at the root until it returns, so a timer that sets itself again costs a single sift. For the
  same reason it must not set an early timer for the present instant.
"""

from __future__ import annotations

from collections.abc import Callable

from mypy_extensions import i64

from emu.core.time import NEVER


class _HeapEntry:
    """A timer's place in the heap. A heap of Timers would be slower: compiled code would check each one's subclass."""

    def __init__(self) -> None:
        self.timer: Timer | None = None
        self.key_ps: i64 = 0
        self.order: i64 = 0
        self.position: i64 = -1


class Timer:
    def __init__(self) -> None:
        self.due_ps: i64 = NEVER
        self.early = False  # if set, it fires before the other timers that are due at the same instant
        self.entry = _HeapEntry()

    def fire(self) -> None:
        raise NotImplementedError


class Callback(Timer):
    """A timer that calls a function. Code that runs for each packet subclasses Timer instead, which is faster."""

    def __init__(self, action: Callable[[], None]) -> None:
        super().__init__()
        self.action = action

    def fire(self) -> None:
        self.action()


class EventQueue:
    def __init__(self) -> None:
        self.now_ps: i64 = 0
        self.halted = False
        self._heap: list[_HeapEntry] = []
        self._size: i64 = 0
        self._scheduled_count: i64 = 0

    def schedule(self, timer: Timer, due_ps: i64) -> None:
        """Set or move a timer. A time in the past means now."""
        if due_ps < self.now_ps:
            due_ps = self.now_ps
        self._scheduled_count += 1
        timer.due_ps = due_ps
        entry = timer.entry
        entry.order = self._scheduled_count - NEVER if timer.early else self._scheduled_count
        sooner = due_ps < entry.key_ps
        entry.key_ps = due_ps
        if entry.position < 0:
            entry.timer = timer
            self._heap.append(entry)
            self._size += 1
            self._sift_up(entry, self._size - 1)
        elif sooner:
            self._sift_up(entry, entry.position)
        else:
            self._sift_down(entry, entry.position)

    def cancel(self, timer: Timer) -> None:
        timer.due_ps = NEVER
        entry = timer.entry
        position = entry.position
        if position < 0:
            return
        entry.position = -1
        entry.timer = None
        self._size -= 1
        last = self._heap.pop()
        if last is not entry:
            self._sift_up(last, position)
            self._sift_down(last, last.position)

    def next_due_ps(self) -> i64:
        return self._heap[0].key_ps if self._size else NEVER

    def run_until(self, limit_ps: i64, max_events: i64) -> None:
        """Fire the timers that are due by `limit_ps`, unless halted. `now_ps` is left at the last one's time."""
        while max_events and self._size and not self.halted:
            entry = self._heap[0]
            timer = entry.timer
            if timer is None or entry.key_ps > limit_ps:
                return
            max_events -= 1
            self.now_ps = entry.key_ps
            timer.due_ps = NEVER
            timer.fire()
            if timer.due_ps == NEVER:
                self.cancel(timer)

    def _sift_up(self, entry: _HeapEntry, position: i64) -> None:
        heap = self._heap
        while position > 0:
            parent_position = (position - 1) >> 1
            parent = heap[parent_position]
            if parent.key_ps < entry.key_ps or (parent.key_ps == entry.key_ps and parent.order < entry.order):
                break
            heap[position] = parent
            parent.position = position
            position = parent_position
        heap[position] = entry
        entry.position = position

    def _sift_down(self, entry: _HeapEntry, position: i64) -> None:
        heap = self._heap
        size = self._size
        key_ps = entry.key_ps
        while True:
            child_position = 2 * position + 1
            if child_position >= size:
                break
            child = heap[child_position]
            if child_position + 1 < size:
                sibling = heap[child_position + 1]
                if sibling.key_ps < child.key_ps or (sibling.key_ps == child.key_ps and sibling.order < child.order):
                    child = sibling
                    child_position += 1
            if key_ps < child.key_ps or (key_ps == child.key_ps and entry.order < child.order):
                break
            heap[position] = child
            child.position = position
            position = child_position
        if position != entry.position:
            heap[position] = entry
            entry.position = position

"""Follows a port's queue depth: its integral, its peaks, and a histogram of samples taken on a fixed grid."""

from __future__ import annotations

from mypy_extensions import i64

from emu.core.histogram import bucket_of


class QueueMonitor:
    def __init__(self, window_start_ps: i64, sample_interval_ps: i64) -> None:
        self.depth_bytes: i64 = 0
        self.recent_peak_bytes: i64 = 0
        self.window_peak_bytes: i64 = 0
        self.byte_ps = 0.0
        self.weights: list[int] = [0]  # grows to the deepest bucket seen, since most ports of a large fabric stay empty
        self._changed_ps: i64 = 0
        self._window_start_ps = window_start_ps
        self._sample_interval_ps = sample_interval_ps
        self._next_sample_ps = window_start_ps

    def change(self, now_ps: i64, by_bytes: i64) -> None:
        depth_bytes = self.depth_bytes
        if now_ps > self._changed_ps:
            self.byte_ps += float(depth_bytes) * float(now_ps - self._changed_ps)
            self._changed_ps = now_ps
            if depth_bytes > self.window_peak_bytes and now_ps > self._window_start_ps:
                self.window_peak_bytes = depth_bytes
            if now_ps > self._next_sample_ps:
                self._take_samples(now_ps)
        self.depth_bytes = depth_bytes + by_bytes
        if self.depth_bytes > self.recent_peak_bytes:
            self.recent_peak_bytes = self.depth_bytes

    def empty_twin(self) -> QueueMonitor:
        return QueueMonitor(self._window_start_ps, self._sample_interval_ps)

    def copy(self) -> QueueMonitor:
        twin = self.empty_twin()
        twin.depth_bytes = self.depth_bytes
        twin.window_peak_bytes = self.window_peak_bytes
        twin.byte_ps = self.byte_ps
        twin.weights = self.weights.copy()
        twin._changed_ps = self._changed_ps
        twin._next_sample_ps = self._next_sample_ps
        return twin

    def _take_samples(self, now_ps: i64) -> None:
        samples = (now_ps - 1 - self._next_sample_ps) // self._sample_interval_ps + 1
        self._next_sample_ps += samples * self._sample_interval_ps
        bucket = bucket_of(self.depth_bytes)
        while len(self.weights) <= bucket:
            self.weights.append(0)
        self.weights[bucket] += int(samples)

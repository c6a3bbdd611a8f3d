"""The two problems that are worth fixing at a cost to other traffic: drops, and pauses that harm a victim flow."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from enum import IntEnum
from statistics import fmean

from emu.studies.workloads.comparison import MIN_GAIN
from emu.studies.workloads.run_cache import RunCache
from emu.studies.workloads.victim import (
    HARMFUL_GOODPUT_LOSS,
    HARMFUL_PAUSE_FRACTION,
    SUSTAINED_PAUSE_FRACTION,
    Victim,
    VictimStats,
)
from emu.studies.workloads.workload import FabricConfig, StudyWorkload

_MAX_REMAINING_DROPS = 0.1  # a partial fix leaves at most this share of the drops
_MAX_FIXED_PAUSE_FRACTION = SUSTAINED_PAUSE_FRACTION / 2  # with a margin for seeds that were not run


class FixLevel(IntEnum):
    """How well a configuration fixes a problem."""

    NONE = 0
    PARTIAL = 1
    FULL = 2


class Problem(ABC):
    """Something that the scenario's own traffic suffers or causes with the current settings."""

    def __init__(self, cache: RunCache, current: FabricConfig, own: StudyWorkload) -> None:
        self._cache = cache
        self._current = current
        self.own = own

    @abstractmethod
    def exists(self, seed_offsets: range) -> bool: ...

    @abstractmethod
    def fix_level(self, config: FabricConfig, seed_offsets: range) -> FixLevel: ...

    @abstractmethod
    def describe(self, config: FabricConfig, seed_offsets: range) -> str:
        """A clause that says how bad the problem is with this configuration."""


class DropProblem(Problem):
    def _mean_drops(self, config: FabricConfig, seed_offsets: range) -> float:
        return fmean(run.drop_count for run in self._cache.runs(config, self.own, seed_offsets))

    def exists(self, seed_offsets: range) -> bool:
        return self._mean_drops(self._current, seed_offsets) > 0

    def fix_level(self, config: FabricConfig, seed_offsets: range) -> FixLevel:
        if not self.exists(seed_offsets):
            return FixLevel.NONE
        remaining = self._mean_drops(config, seed_offsets)
        if not remaining:
            return FixLevel.FULL
        is_partial = remaining <= _MAX_REMAINING_DROPS * self._mean_drops(self._current, seed_offsets)
        return FixLevel.PARTIAL if is_partial else FixLevel.NONE

    def describe(self, config: FabricConfig, seed_offsets: range) -> str:
        drops = self._mean_drops(config, seed_offsets)
        amount = "nothing" if not drops else f"{drops:,.0f} packets per run" if drops > 1.5 else "a packet now and then"
        return f"{self.own.name} drops {amount}"


class PauseProblem(Problem):
    def __init__(self, cache: RunCache, current: FabricConfig, own: StudyWorkload, victim: Victim) -> None:
        super().__init__(cache, current, own)
        self._victim = victim

    def _victim_stats(self, config: FabricConfig, seed_offsets: range) -> VictimStats:
        return self._victim.stats(self._cache.runs(config, self._victim.workload, seed_offsets))

    def _own_pause_fraction(self, config: FabricConfig, seed_offsets: range) -> float:
        """On the worst seed, without the victim."""
        return max(run.pause_fraction for run in self._cache.runs(config, self.own, seed_offsets))

    def exists(self, seed_offsets: range) -> bool:
        return self._victim_stats(self._current, seed_offsets).is_harmed

    def fix_level(self, config: FabricConfig, seed_offsets: range) -> FixLevel:
        before, after = self._victim_stats(self._current, seed_offsets), self._victim_stats(config, seed_offsets)
        gain = fmean(after.goodput_gbps) / max(fmean(before.goodput_gbps), 1e-9) - 1
        paused = max(*after.pause_fraction, self._own_pause_fraction(config, seed_offsets))
        if paused < _MAX_FIXED_PAUSE_FRACTION and gain > MIN_GAIN:
            return FixLevel.FULL
        return FixLevel.PARTIAL if paused < HARMFUL_PAUSE_FRACTION and gain > HARMFUL_GOODPUT_LOSS else FixLevel.NONE

    def describe(self, config: FabricConfig, seed_offsets: range) -> str:
        stats = self._victim_stats(config, seed_offsets)
        own_paused = self._own_pause_fraction(config, seed_offsets)
        # Otherwise the victim's figures alone would look like a full fix.
        is_only_own_paused = max(stats.pause_fraction) < _MAX_FIXED_PAUSE_FRACTION <= own_paused
        return (
            f"beside {self.own.name}, a victim flow from {self._victim.src} to {self._victim.dst} is paused for "
            f"{fmean(stats.pause_fraction):.1%} of the time, and gets {fmean(stats.goodput_gbps):.1f} Gb/s against a "
            f"fair share of {stats.fair_gbps:.1f} Gb/s"
        ) + f", but the traffic itself is paused for up to {own_paused:.1%} of the time" * is_only_own_paused


def find_problems(
    cache: RunCache, current: FabricConfig, own: Sequence[StudyWorkload], victims: Sequence[Victim], seed_offsets: range
) -> list[Problem]:
    """`own` has one workload per scenario, in order."""
    possible: list[Problem] = [DropProblem(cache, current, workload) for workload in own]
    possible += [PauseProblem(cache, current, own[victim.workload.scenario], victim) for victim in victims]
    return [problem for problem in possible if problem.exists(seed_offsets)]

"""The two harms that are worth curing at a cost to other traffic: drops, and pauses that take much from a victim."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from enum import IntEnum
from statistics import fmean

from emu.studies.workloads.comparison import GAIN
from emu.studies.workloads.run_cache import Sampler
from emu.studies.workloads.victim import HARMFUL_PAUSE, LASTING_PAUSE, MUCH, Fate, Victim
from emu.studies.workloads.workload import Setup, Workload

_FEW_DROPS = 0.1  # of those that there were


class Relief(IntEnum):
    NONE = 0
    MOST = 1
    ALL = 2


class Harm(ABC):
    """Something that the user's own traffic suffers, or causes, under the present settings."""

    def __init__(self, sampler: Sampler, present: Setup, own: Workload) -> None:
        self._sampler = sampler
        self._present = present
        self.own = own

    @abstractmethod
    def is_there(self, seeds_on: range) -> bool: ...

    @abstractmethod
    def relief(self, setup: Setup, seeds_on: range) -> Relief: ...

    @abstractmethod
    def told(self, setup: Setup, seeds_on: range) -> str:
        """How it stands under these settings, as a clause."""


class Drops(Harm):
    def _mean(self, setup: Setup, seeds_on: range) -> float:
        return fmean(sample.drop_count for sample in self._sampler.samples(setup, self.own, seeds_on))

    def is_there(self, seeds_on: range) -> bool:
        return self._mean(self._present, seeds_on) > 0

    def relief(self, setup: Setup, seeds_on: range) -> Relief:
        if not self.is_there(seeds_on):
            return Relief.NONE
        left = self._mean(setup, seeds_on)
        return Relief.ALL if not left else Relief(left <= _FEW_DROPS * self._mean(self._present, seeds_on))

    def told(self, setup: Setup, seeds_on: range) -> str:
        drops = self._mean(setup, seeds_on)
        amount = "nothing" if not drops else f"{drops:,.0f} packets a run" if drops > 1.5 else "a packet now and then"
        return f"{self.own.name} drops {amount}"


class Pauses(Harm):
    def __init__(self, sampler: Sampler, present: Setup, own: Workload, victim: Victim) -> None:
        super().__init__(sampler, present, own)
        self._victim = victim

    def _fate(self, setup: Setup, seeds_on: range) -> Fate:
        return self._victim.fate(self._sampler.samples(setup, self._victim.workload, seeds_on))

    def is_there(self, seeds_on: range) -> bool:
        return self._fate(self._present, seeds_on).is_harmed

    def relief(self, setup: Setup, seeds_on: range) -> Relief:
        before, after = self._fate(self._present, seeds_on), self._fate(setup, seeds_on)
        gain = fmean(after.goodput_gbps) / max(fmean(before.goodput_gbps), 1e-9) - 1
        alone = [sample.pause_fraction for sample in self._sampler.samples(setup, self.own, seeds_on)]
        paused = max(*after.pause_fraction, *alone)
        if paused < LASTING_PAUSE / 2 and gain > GAIN:  # with a margin for seeds that were not run
            return Relief.ALL
        return Relief(paused < HARMFUL_PAUSE and gain > MUCH)

    def told(self, setup: Setup, seeds_on: range) -> str:
        fate = self._fate(setup, seeds_on)
        return (
            f"beside {self.own.name}, a victim flow from {self._victim.src} to {self._victim.dst} is paused for "
            f"{fmean(fate.pause_fraction):.1%} of the time, and gets {fmean(fate.goodput_gbps):.1f} Gb/s of a fair "
            f"{fate.fair_gbps:.1f}"
        )


def harms_of(
    sampler: Sampler, present: Setup, own: Sequence[Workload], victims: Sequence[Victim], seeds_on: range
) -> list[Harm]:
    """`own` has one workload per scenario, in order."""
    possible: list[Harm] = [Drops(sampler, present, each) for each in own]
    possible += [Pauses(sampler, present, own[each.workload.scenario], each) for each in victims]
    return [harm for harm in possible if harm.is_there(seeds_on)]

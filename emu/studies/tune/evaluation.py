"""When other values are better than the present ones.

Some completion time, tail latency or throughput must improve by 5%, and none may get worse by more than the tolerance.
Only values that cure a harm are allowed to cost more.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from emu.studies.schema.performance import Difference
from emu.studies.schema.tune import TuneGoal
from emu.studies.tune.problems import Harm
from emu.studies.workloads.comparison import GAIN, Comparison, compare, describe_change, log_loss, margin
from emu.studies.workloads.run_cache import Sampler
from emu.studies.workloads.victim import PAUSE_WORTH_A_RUN
from emu.studies.workloads.workload import Setup, Workload
from emu.wording import listed

_GOAL_METRICS = {"busbw": "collective_time_us", "step-time": "step_time_us"}
_PENALTY = 3  # what the search gives up in benefit, for each unit by which a loss passes the tolerance
_MOST_DOUBT = 0.35  # a tail latency on two seeds can be out by this much
_MOSTLY_PAUSED = 0.5
_WORTH_OF_ECN = 0.02  # in merit: of two points that do as well, the one that still marks is the safer
_SHORTER_QUEUE = 0.8


@dataclass(frozen=True)
class Judgement:
    comparison: Comparison
    seeds_on: range
    gains: list[Difference]  # those that count toward the goal
    cured: list[Harm]
    relief: int  # summed over the harms
    fault: str | None  # why it cannot be recommended, as a clause
    merit: float
    is_hopeful: bool = True  # whether more seeds may yet show it to be sound

    @property
    def rank(self) -> tuple[int, float]:
        """The greater is the better."""
        return self.relief, self.merit


@dataclass(frozen=True)
class Criteria:
    sampler: Sampler
    present: Setup
    workloads: Sequence[Workload]
    harms: Sequence[Harm]
    tolerance: float
    goal: TuneGoal

    def judge(
        self, setup: Setup, seeds_on: range, label: str, most_seeds: int = 0, must_be_sure: bool = False
    ) -> Judgement:
        """If it must be sure, a loss that may be twice the tolerance is a fault too."""
        self.sampler.fetch([self.present, setup], self.workloads, seeds_on, label)
        reliefs = {harm: harm.relief(setup, seeds_on) for harm in self.harms}
        cured = [harm for harm, relief in reliefs.items() if relief]
        comparison = compare(
            self.sampler, self.present, setup, self.workloads, seeds_on, label, self.tolerance, most_seeds * (not cured)
        )
        wanted = _GOAL_METRICS.get(self.goal)
        gains = [each for each in comparison.gains() if not wanted or (each.kind, each.metric) == ("own", wanted)]
        fault = self._breakage(comparison)
        lost_ecn = _WORTH_OF_ECN * len(self.unmarked(setup, seeds_on)) / len(self._lasting)
        if cured and not fault:
            merit = comparison.benefit() / 10 - comparison.cost() - lost_ecn
            return Judgement(comparison, seeds_on, gains, cured, sum(reliefs.values()), None, merit)
        fault = fault or self._side_effect(comparison)
        aimed = [each for each in comparison.judged if not wanted or (each.kind, each.metric) == ("own", wanted)]
        benefit = -fmean(map(log_loss, aimed)) if wanted and aimed else comparison.benefit()
        excesses = (each.loss - min(margin(each), _MOST_DOUBT) - self.tolerance for each in comparison.judged)
        excess = max([0, *excesses])
        is_hopeful = not fault and not excess and any(-each.loss >= GAIN for each in aimed)
        merit = benefit - _PENALTY * excess - bool(fault) - lost_ecn
        fault = self._slowdown(comparison, must_be_sure) or fault or self._no_gain(comparison, gains)
        return Judgement(comparison, seeds_on, gains, [], 0, fault, merit, is_hopeful)

    @property
    def _lasting(self) -> list[Workload]:
        """The workloads whose queues last, or without the suite the user's own."""
        lasting = [each for each in self.workloads if each.kind in ("incast", "two-flows")]
        return lasting or [each for each in self.workloads if each.kind == "own"]

    def unmarked(self, setup: Setup, seeds_on: range) -> list[Workload]:
        """Those of them whose queues are never marked, or only once PFC has taken over."""
        return [
            workload
            for workload in self._lasting
            if all(
                each.congested and (not each.summary.ce_marks or each.pause_fraction > _MOSTLY_PAUSED)
                for each in self.sampler.samples(setup, workload, seeds_on)
            )
        ]

    def turns_ecn_off(self, setup: Setup, seeds_on: range) -> bool:
        return self.unmarked(setup, seeds_on) == self._lasting

    @staticmethod
    def _breakage(comparison: Comparison) -> str | None:
        """What not even a cure may do."""
        if stranded := comparison.stranded():
            return f"{listed(stranded)} would no longer finish"
        if dropping := comparison.new_drops():
            return f"{listed(dropping)} would begin to drop packets"
        return None

    @staticmethod
    def _side_effect(comparison: Comparison) -> str | None:
        for old, new in zip(comparison.before, comparison.after, strict=True):
            if old.kind == "own" and old.pause_fraction <= PAUSE_WORTH_A_RUN < new.pause_fraction:
                return f"{new.scenario} would be paused for {new.pause_fraction:.0%} of the time, and hold up others"
        if starved := comparison.starved():
            return f"the flows of {listed(starved)} would share less evenly"
        return None

    def _slowdown(self, comparison: Comparison, must_be_sure: bool) -> str | None:
        if losses := comparison.losses(self.tolerance):
            return describe_change(losses[0])
        for each in comparison.judged if must_be_sure else ():
            if each.loss + margin(each) > self.tolerance + max(self.tolerance, GAIN):
                return f"{describe_change(each)}, and varies too much over {each.seeds} seeds to rule out a larger loss"
        return None

    def _no_gain(self, comparison: Comparison, gains: Sequence[Difference]) -> str | None:
        if gains:
            return None
        what = {"busbw": "the bus bandwidth does not improve", "step-time": "the step time does not improve"}
        fault = f"{what.get(self.goal, 'no completion time, tail latency or throughput improves')} by {GAIN:.0%}"
        is_shorter = comparison.after[0].queue_p99_bytes < _SHORTER_QUEUE * comparison.before[0].queue_p99_bytes
        return fault + ", and a shorter queue is no gain by itself" * is_shorter

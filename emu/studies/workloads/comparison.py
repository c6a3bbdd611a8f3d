"""Sets two setups side by side on the same seeds, with more seeds wherever noise could decide the verdict."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import log, sqrt
from statistics import fmean, stdev

from emu.studies.schema.performance import Difference, Performance
from emu.studies.workloads.metrics import METRICS
from emu.studies.workloads.run_cache import Sampler
from emu.studies.workloads.workload import Setup, Workload
from emu.wording import counted

GAIN = 0.05  # the least improvement that is worth a change
SLOWDOWN = 0.10  # beyond this, `check` fails a change
_TRUSTED_ERROR = 0.05
# One stray mark can make a burst four times as long, so a few seeds that agree prove little.
_LEAST_SEEDS = {"bursts": 16, "own": 6}
_JAIN_SLACK = 0.05


@dataclass(frozen=True)
class Comparison:
    before: list[Performance]
    after: list[Performance]
    differences: list[Difference]

    @classmethod
    def of(cls, before: list[Performance], after: list[Performance]) -> "Comparison":
        pairs = zip(before, after, strict=True)
        return cls(before, after, [each for pair in pairs for each in _differences(*pair)])

    @property
    def judged(self) -> list[Difference]:
        """From the worst loss to the best gain."""
        judged = (each for each in self.differences if METRICS[each.metric].is_judged)
        return sorted(judged, key=lambda each: -each.loss)

    def losses(self, limit: float) -> list[Difference]:
        return [each for each in self.judged if each.loss > limit]

    def gains(self) -> list[Difference]:
        """The best first. Each is too large to be noise."""
        return [each for each in self.judged[::-1] if -each.loss >= max(GAIN, margin(each))]

    def benefit(self) -> float:
        """The mean improvement, on a log scale. Own traffic counts as much as all the rest, and noise for little."""
        by_kind: dict[str, list[float]] = {}
        for each in self.judged:
            by_kind.setdefault(each.kind, []).append(
                -log_loss(each) / (1 + (each.standard_error / _TRUSTED_ERROR) ** 2)
            )
        own = by_kind.pop("own", [0.0])
        return (fmean(own) + fmean(map(fmean, by_kind.values() or [own]))) / 2

    def cost(self) -> float:
        """The same for the losses alone, which no gain makes up for."""
        by_kind: dict[str, list[float]] = {}
        for each in self.judged:
            by_kind.setdefault(each.kind, []).append(max(log_loss(each), 0))
        return sum(map(fmean, by_kind.values()))

    def stranded(self) -> list[str]:
        """The workloads that get through before, and not after."""
        pairs = zip(self.before, self.after, strict=True)
        return [new.scenario for old, new in pairs if new.unfinished and not old.unfinished and old.kind != "victim"]

    def new_drops(self) -> list[str]:
        return [new.scenario for old, new in zip(self.before, self.after, strict=True) if new.drops and not old.drops]

    def starved(self) -> list[str]:
        """The user's own workloads in which the same throughput is shared much less evenly."""
        return [
            new.scenario
            for old, new in zip(self.before, self.after, strict=True)
            if old.kind == "own" and (old.jain or 0) - (new.jain or 0) > _JAIN_SLACK
        ]


def margin(difference: Difference) -> float:
    """How far the true loss may lie from the measured one: about a 95% interval of Student's t."""
    return 2 * difference.standard_error * (1 + 1.8 / max(difference.seeds - 1, 1))


def log_loss(difference: Difference) -> float:
    """Halving a throughput counts as doubling a time does."""
    ratio = max(difference.after, 1e-9) / difference.before
    return -log(ratio) if METRICS[difference.metric].higher_is_better else log(ratio)


def _differences(before: Performance, after: Performance) -> Iterator[Difference]:
    later = {(each.part, each.metric): each.values for each in after.measurements}
    for old in before.measurements:
        metric, new_values = METRICS[old.metric], later.get((old.part, old.metric))
        old_mean = metric.mean(old.values)
        if new_values is None or not old_mean:
            continue
        ratio = metric.mean(new_values) / old_mean
        pairs = zip(metric.deviations(new_values), metric.deviations(old.values), strict=True)
        residuals = [new - ratio * was for new, was in pairs]
        yield Difference(
            workload=before.scenario,
            kind=before.kind,
            part=old.part,
            metric=old.metric,
            before=old_mean,
            after=metric.mean(new_values),
            loss=1 - ratio if metric.higher_is_better else ratio - 1,
            standard_error=stdev(residuals) / old_mean / sqrt(len(residuals)) if len(residuals) > 1 else 0,
            seeds=len(residuals),
        )


def compare(
    sampler: Sampler,
    before: Setup,
    after: Setup,
    workloads: Sequence[Workload],
    seeds_on: range,
    label: str,
    limit: float = SLOWDOWN,
    most_seeds: int = 0,
) -> Comparison:
    """A workload's seeds are doubled, up to `most_seeds`, while a figure of it may lie on either side of the limit."""
    seeds = dict.fromkeys(workloads, seeds_on)
    pending = list(workloads)
    while True:
        sampler.fetch([before, after], pending, seeds_on, f"{label}, on {counted(len(seeds_on), 'seed')}")
        comparison = Comparison.of(
            *([sampler.performance(setup, [each], seeds[each])[0] for each in workloads] for setup in (before, after))
        )
        judged = comparison.judged
        unsure = {each.workload for each in judged if abs(each.loss - limit) < margin(each)}
        unsure |= {each.workload for each in judged if each.seeds < _LEAST_SEEDS.get(each.kind, 0)}
        is_settled = any(each.loss - limit > margin(each) for each in judged)
        pending = [each for each in pending if each.name in unsure]
        if is_settled or not pending or 2 * len(seeds_on) > most_seeds:
            return comparison
        seeds_on = range(seeds_on.start, seeds_on.start + 2 * len(seeds_on))
        seeds |= dict.fromkeys(pending, seeds_on)


def figure_name(workload: str, part: str, metric: str) -> str:
    """Such as `completion time of the 6-to-1 bursts (64KB)`."""
    return f"{METRICS[metric].title} of {workload}" + f" ({part})" * bool(part)


def describe_change(difference: Difference) -> str:
    """Such as `the completion time of the all-to-all (4MB) rises by 29%, from 510 us to 658 us`."""
    show, change = METRICS[difference.metric].show, difference.after / difference.before - 1
    return (
        f"the {figure_name(difference.workload, difference.part, difference.metric)} "
        f"{'rises' if change > 0 else 'falls'} by {abs(change):.0%}, "
        f"from {show(difference.before)} to {show(difference.after)}"
    )


def worst_per_workload(differences: Sequence[Difference]) -> list[Difference]:
    """The first of each workload, in a list that is sorted."""
    first: dict[str, Difference] = {}
    for each in differences:
        first.setdefault(each.workload, each)
    return list(first.values())

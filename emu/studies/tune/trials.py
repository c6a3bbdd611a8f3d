"""The points of a search as they are stored: each with its figures, and the reason why it was not recommended."""

from collections.abc import Sequence
from statistics import geometric_mean

from emu.studies.schema.performance import Performance
from emu.studies.schema.tune import Trial
from emu.studies.tune.evaluation import Criteria
from emu.studies.tune.search import Candidate
from emu.studies.workloads.comparison import describe_change
from emu.studies.workloads.metrics import METRICS


def recorded(
    found: Sequence[Candidate], recommended: Candidate | None, criteria: Criteria, seeds_on: range
) -> tuple[Trial, list[Trial]]:
    """The present values, and the trials."""
    present = Trial(
        settings={},
        performance=criteria.sampler.performance(criteria.present, criteria.workloads, seeds_on),
        turns_ecn_off=criteria.turns_ecn_off(criteria.present, seeds_on),
    )
    tried = [
        Trial(
            settings=each.settings,
            performance=each.searched.comparison.after,
            thresholds={str(group): values for group, values in each.point.thresholds.items()},
            published_as=each.point.published_as,
            turns_ecn_off=criteria.turns_ecn_off(each.setup, seeds_on),
            rejected_because=None if each is recommended else _reason(each, found, recommended, criteria),
        )
        for each in found
    ]
    _mark_front([present, *tried])
    return present, tried


def _reason(candidate: Candidate, found: Sequence[Candidate], recommended: Candidate | None, criteria: Criteria) -> str:
    own = candidate.latest
    if recommended and own.relief < recommended.latest.relief:
        left = next((harm for harm in recommended.latest.cured if harm not in own.cured), recommended.latest.cured[0])
        return (
            own.fault if own.cured and own.fault else f"it is no full cure: {left.told(candidate.setup, own.seeds_on)}"
        )
    if own.fault:
        return own.fault
    if not recommended or own.rank > recommended.searched.rank:
        failed = [each for each in found if each.retried and each.retried.fault]
        like = min(failed, key=lambda each: abs(each.searched.merit - own.merit), default=None)
        because = f", since a point that did about as well then failed: {like.latest.fault}" if like else ""
        return f"it was not tried on more seeds{because}"
    if own.cured and (losses := own.comparison.losses(criteria.tolerance)):
        return f"it cures too, but costs more over all workloads: {describe_change(losses[0])}"
    return "over all workloads, it gains no more than the recommended point"


def headline_metric(performance: Performance) -> tuple[str, float]:
    """The metric that best sums up a workload, and its geometric mean over the parts."""
    metrics = [each.metric for each in performance.measurements]
    if not metrics:
        return "goodput_gbps", performance.goodput_gbps
    metric = "small_fct_p99_us" if performance.kind == "poisson" and "small_fct_p99_us" in metrics else metrics[0]
    return metric, geometric_mean(
        max(METRICS[metric].mean(each.values), 1e-9) for each in performance.measurements if each.metric == metric
    )


def _mark_front(trials: Sequence[Trial]) -> None:
    """Those that no other beats in own traffic, bursts, the all-to-all, small flows and pause time at once."""

    def costs_of(trial: Trial) -> list[float]:
        shown = [each for each in trial.performance if each.kind in ("own", "bursts", "alltoall", "poisson")]
        costs = [-value if METRICS[metric].higher_is_better else value for metric, value in map(headline_metric, shown)]
        return [*(float(f"{cost:.2g}") for cost in costs), round(shown[0].pause_fraction, 2)]

    costs = list(map(costs_of, trials))
    for trial, own in zip(trials, costs, strict=True):
        trial.on_front = not any(
            other != own and all(a <= b for a, b in zip(other, own, strict=True)) for other in costs
        )

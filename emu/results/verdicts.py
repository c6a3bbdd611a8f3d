"""Judges a run's expectations, and finds our figure for each published one."""

import operator
from collections.abc import Callable, Sequence
from itertools import pairwise, product
from statistics import fmean

from emu.planner.experiment import Variant
from emu.result_schema.result import ExpectationResult, PublishedComparison, Run
from emu.scenario.expectations import Expectation, MetricRef
from emu.scenario.wildcards import matching

_COMPARISONS: dict[str, Callable[[float, float], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "!=": operator.ne,
}
_ROUNDING = 1e-9


def judge(run: Run, variant: Variant, runs: Sequence[Run]) -> None:
    """Set the run's verdicts, and whether it passed. Other variants' figures come from the same engine and seed."""
    # The last of each variant counts, so the closest kin go last.
    kin = sorted(runs, key=lambda other: (other.engine == run.engine, other.seed == run.seed))
    by_variant = {other.variant: other for other in kin}
    expectations = variant.expectations
    run.published = [
        PublishedComparison(**dict(published), ours=quotient_of(figures, run, by_variant))
        for published, figures in zip(variant.scenario.published, variant.quotients, strict=True)
    ]
    run.expectations = [verdict_of(expectation, run, by_variant) for expectation in expectations]
    own = [figure for each in expectations for figure in each.figures if figure.variant in (None, run.variant)]
    dead = {key: [flow.name for flow in run.flows if getattr(flow, key)] for key in ("failed", "cut_off")}
    foreseen = {name for figure in own if figure.key in dead for name in matching(figure.row, dead[figure.key])}
    if variant.plan.faults and any((figure.table, figure.key) == ("flows", "goodput_gbps") for figure in own):
        foreseen |= set(dead["cut_off"])  # its author has staged an outage, and said what the flows must get in it
    met = all(verdict.met is not False for verdict in run.expectations)
    run.passed = met and (run.summary.unfinished == len(foreseen) or any(each.key == "unfinished" for each in own))


def quotient_of(figures: Sequence[MetricRef], run: Run, by_variant: dict[str, Run]) -> float | None:
    """Of a figure that has several rows, the mean."""
    means = []
    for figure in figures:
        source = run if figure.variant is None else by_variant.get(figure.variant)
        known = [value for value in _values(figure, source) if value is not None] if source else []
        if not known:
            return None
        means.append(fmean(known) * figure.factor)
    return means[0] if len(means) == 1 else means[0] / means[1] if means[1] else None


def verdict_of(expectation: Expectation, run: Run, by_variant: dict[str, Run]) -> ExpectationResult:
    sides: list[list[float]] = []
    found, measured = [], []
    for term in expectation.terms:
        if not isinstance(term, MetricRef):
            sides.append([term])
            continue
        source = run if term.variant is None else by_variant.get(term.variant)
        if source is None:
            return ExpectationResult(expect=expectation.text, met=None, found=f"the variant {term.variant} was not run")
        values = _values(term, source)
        known = [value for value in values if value is not None]
        if not known or len(known) < len(values):
            return ExpectationResult(expect=expectation.text, met=False, found=f"{term.key} has no value")
        low, high = min(known), max(known)
        found.append(_show(low) if low == high else f"{_show(low)} to {_show(high)}")
        measured.append(low)
        sides.append([value * term.factor for value in set(known)])
    met = all(
        _holds(left, comparison, right, expectation.tolerance)
        for comparison, pair in zip(expectation.comparisons, pairwise(sides), strict=True)
        for left, right in product(*pair)
    )
    is_ratio = len(found) == len(sides) == 2 and all(len(side) == 1 for side in sides) and measured[1]
    ratio = f", a ratio of {measured[0] / measured[1]:.4g}" if is_ratio else ""
    return ExpectationResult(expect=expectation.text, met=met, found=" and ".join(found) + ratio)


def _values(figure: MetricRef, run: Run) -> list[float | None]:
    if figure.table == "summary":
        return [getattr(run.summary, figure.key)]
    rows = {row.name: row for row in getattr(run, figure.table)}
    return [getattr(rows[name], figure.key) for name in matching(figure.row, rows)]


def _holds(left: float, comparison: str, right: float, tolerance: float) -> bool:
    if comparison == "==":
        return abs(left - right) <= tolerance + _ROUNDING
    return _COMPARISONS[comparison](left, right)


def _show(value: float) -> str:
    return f"{value:,.0f}" if value >= 1000 else f"{value:.4g}"

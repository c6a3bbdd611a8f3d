"""Jain's fairness index, and percentiles by nearest rank."""

from collections.abc import Sequence
from math import ceil, inf


def jain_index(rates: Sequence[float]) -> float | None:
    return sum(rates) ** 2 / (len(rates) * sum(rate * rate for rate in rates)) if any(rates) else None


def nearest_rank(values: Sequence[float], fraction: float) -> float:
    """The smallest value that at least this fraction of the values do not exceed."""
    return sorted(values)[max(ceil(fraction * len(values)) - 1, 0)]


def percentile_with_unfinished(values: Sequence[float | None], fraction: float) -> float | None:
    """None stands for a flow that did not finish. It ranks last, and is returned if the percentile falls on it."""
    value = nearest_rank([inf if value is None else value for value in values], fraction) if values else inf
    return None if value == inf else value

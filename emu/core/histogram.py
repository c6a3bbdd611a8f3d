"""Fixed-size, log-linear histograms. A histogram is a sequence of weights, indexed by bucket.

Values below 128 have a bucket each. Above that there are 64 buckets for each power of two, so a value is known within
0.8%. The last bucket also takes every larger value.
"""

from collections.abc import Sequence

BUCKETS = 2048


def bucket_of(value: int) -> int:
    shift = max(value.bit_length() - 7, 0)
    return min(shift * 64 + (value >> shift), BUCKETS - 1)


def percentile(weights: Sequence[int], fraction: float) -> int:
    """The value below which this fraction of the weight lies, taken as the middle of its bucket."""
    remaining = fraction * sum(weights)
    for bucket, weight in enumerate(weights):
        remaining -= weight
        if weight and remaining <= 0:
            shift = max(bucket // 64 - 1, 0)
            return ((bucket - shift * 64) << shift) + (1 << shift) // 2
    return 0


def power_of_two_bins(weights: Sequence[int]) -> tuple[tuple[int, float], ...]:
    """Coarser bins that end at 1 KiB, 2 KiB, 4 KiB and so on: each bin's upper bound, and its share of the weight."""
    total = sum(weights)
    rows: list[tuple[int, float]] = []
    bound, start = 1024, 0
    while sum(weights[start:]):
        end = bucket_of(bound) if bucket_of(bound) < BUCKETS - 1 else BUCKETS
        rows.append((bound, sum(weights[start:end]) / total))
        bound, start = 2 * bound, end
    return tuple(rows)

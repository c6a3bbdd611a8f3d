"""The log-linear histogram."""

from emu.core import histogram


def test_a_histogram_knows_each_value_within_its_stated_error():
    for value in (0, 1, 127, 128, 129, 1000, 150_000, 6_100_000, 10**10):
        weights = [0] * histogram.BUCKETS
        weights[histogram.bucket_of(value)] = 1
        assert abs(histogram.percentile(weights, 0.99) - value) <= 0.008 * value

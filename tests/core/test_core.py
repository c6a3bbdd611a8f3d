import random
from functools import partial

from emu.core import histogram, roce
from emu.core.events import Callback, EventQueue
from emu.core.time import NEVER


def test_timers_fire_by_time_then_in_the_order_set_whatever_was_moved_or_cancelled():
    draw, events, fired, pending = random.Random(1), EventQueue(), [], {}
    timers = [Callback(partial(fired.append, number)) for number in range(200)]
    for step in range(2000):
        number = draw.randrange(200)
        if draw.random() < 0.3:
            events.cancel(timers[number])
            pending.pop(number, None)
        else:
            pending[number] = (draw.randrange(50), step)
            events.schedule(timers[number], pending[number][0])
    events.run_until(100, NEVER)
    assert fired == sorted(pending, key=pending.get)
    assert events.next_due_ps() == NEVER


def test_a_histogram_knows_each_value_within_its_stated_error():
    for value in (0, 1, 127, 128, 129, 1000, 150_000, 6_100_000, 10**10):
        weights = [0] * histogram.BUCKETS
        weights[histogram.bucket_of(value)] = 1
        assert abs(histogram.percentile(weights, 0.99) - value) <= 0.008 * value


def test_psns_compare_across_the_wrap():
    assert roce.psn_distance(2, 0xFFFFFE) == 4
    assert roce.psn_distance(0xFFFFFE, 2) == -4


def test_link_times_are_the_standards():
    assert roce.wire_bytes(roce.WRITE_MIDDLE, 1024, 0) == 1024 + 82
    assert roce.wire_bytes(roce.ACKNOWLEDGE, 0, 0) == 86
    assert roce.wire_bytes(roce.CNP, 0, 0) == 98
    assert round(roce.pause_time_ps(65535, 100e9) / 1e6, 1) == 335.5

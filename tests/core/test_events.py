"""The event queue."""

import random
from functools import partial

from emu.core.events import Callback, EventQueue
from emu.core.time import NEVER


def test_timers_fire_by_time_then_in_the_order_set_whatever_was_moved_or_cancelled():
    rng, events, fired, pending = random.Random(1), EventQueue(), [], {}
    timers = [Callback(partial(fired.append, number)) for number in range(200)]
    for step in range(2000):
        number = rng.randrange(200)
        if rng.random() < 0.3:
            events.cancel(timers[number])
            pending.pop(number, None)
        else:
            pending[number] = (rng.randrange(50), step)
            events.schedule(timers[number], pending[number][0])
    events.run_until(100, NEVER)
    assert fired == sorted(pending, key=pending.get)
    assert events.next_due_ps() == NEVER

"""CUBIC's window against its formula."""

from pytest import approx

from emu.cc.base import Context
from emu.cc.cubic import Cubic
from emu.core.time import SECOND
from tests.support.tcp import MSS, WIRE_BYTES


def test_cubic_follows_its_curve_over_a_long_round_trip():
    cubic = Cubic(Context(1e9, 0, 0, MSS, WIRE_BYTES, {}))
    cubic.grow(0, 990, 0)
    cubic.cut()
    assert cubic.segments == approx(700, abs=1)
    plateau_s, rtt_ps = (300 / 0.4) ** (1 / 3), SECOND // 10
    for round_trip in range(150):
        cubic.grow(round_trip * rtt_ps, int(cubic.segments), rtt_ps)
        assert cubic.segments == approx(1000 + 0.4 * ((round_trip + 1) / 10 - plateau_s) ** 3, abs=1.5)

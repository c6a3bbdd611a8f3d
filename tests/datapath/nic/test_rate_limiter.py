"""Pacing and windows."""

import pytest

import emu
from tests.datapath.back_to_back import BackToBack
from tests.support.common import US


def test_pacing_spaces_packets_by_their_wire_size():
    starts = [packet.due_ps for packet in BackToBack(verb="send", size=3072, rate="10Gbps").labelled("data")]
    assert starts == [0, 884_800, 1_769_600]


@pytest.mark.parametrize(("shortens", "second_start_ps"), [(True, 10 * US), (False, 8848 * US)])
def test_a_rate_increase_recomputes_the_pending_wait(shortens, second_start_ps):
    class Waking(emu.Controller):
        def __init__(self, context):
            super().__init__(context)
            self.rate_bps, self.timer_ps, self.increase_shortens_wait = 1e6, 10 * US, shortens

        def on_timer(self, now_ps):
            self.rate_bps = 100e9

    link = BackToBack(verb="send", size=2048, cc="waking", plugins=[Waking])
    assert link.labelled("data")[1].due_ps == second_start_ps


def test_a_packet_that_fills_the_window_asks_for_an_ack():
    data = BackToBack(nic={"window": 1500, "ack_every": 100}, size=4096).labelled("data")
    assert data[1].ack_request
    assert data[2].due_ps > 2 * US

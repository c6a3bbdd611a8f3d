"""Each algorithm's steps, worked out from its published rule, and how it shares a 6-to-1 incast."""

import pytest
from pytest import approx

from emu import Ack, Context
from emu.core.packet import HopTelemetry
from emu.core.time import NEVER
from emu.scenario.algorithms import read_algorithm
from tests.support.common import US, incast, run


def make_controller(**settings):
    """On a 100 Gb/s link with a round trip of 8 us and no overhead, so that 100 packets of 1000 bytes fill the pipe."""
    algorithm = read_algorithm(settings, {})
    return algorithm.controller_type(Context(100e9, 8 * US, 8 * US, 1000, 1000, algorithm.parameters))


def run_timers_until(controller, time_us):
    while controller.timer_ps <= time_us * US:
        now_ps, controller.timer_ps = controller.timer_ps, NEVER
        controller.on_timer(now_ps)
    return controller.rate_bps / 1e9


def cnp(controller, time_us):
    run_timers_until(controller, time_us)
    controller.on_cnp(round(time_us * US))
    return controller.rate_bps / 1e9


def ack(controller, time_us, acked=1000, in_flight=0, rtt_us=8, echo=False, telemetry=None):
    report = Ack()
    report.acked_bytes, report.in_flight_bytes, report.rtt_ps = acked, in_flight, round(rtt_us * US)
    report.ecn_echo, report.telemetry = echo, telemetry
    controller.on_ack(round(time_us * US), report)


def test_the_paper_cuts_with_the_old_alpha_and_then_raises_it():
    dcqcn = make_controller(profile="paper", g="1/2")
    assert cnp(dcqcn, 0) == 50
    assert run_timers_until(dcqcn, 110) == 87.5  # two steps of fast recovery toward 100, while alpha decays to 1/4
    assert cnp(dcqcn, 120) == 87.5 * (1 - 1 / 8)
    assert (dcqcn.alpha, dcqcn.target_bps) == (5 / 8, 87.5e9)
    assert run_timers_until(dcqcn, 120 + 4 * 55) == approx(87.5 - 10.9375 / 16)
    assert run_timers_until(dcqcn, 120 + 5 * 55) == approx((87.5 - 10.9375 / 16 + 87.54) / 2)  # the fifth adds 40 Mb/s


def test_the_paper_takes_hyper_steps_only_once_timer_and_byte_counter_have_both_passed_f():
    dcqcn = make_controller(profile="paper", fast_recovery_steps=1, byte_counter="1KB")
    cnp(dcqcn, 0)
    cnp(dcqcn, 1)
    run_timers_until(dcqcn, 1 + 3 * 55)
    dcqcn.on_sent(170 * US, 1000)
    assert dcqcn.target_bps == approx(50e9 + 4 * 40e6)
    dcqcn.on_sent(171 * US, 1000)
    assert dcqcn.target_bps == approx(50e9 + 4 * 40e6 + 200e6)


def test_connectx_cuts_at_once_then_at_most_once_a_period_and_keeps_its_target():
    dcqcn = make_controller(profile="connectx", g="1/2", initial_alpha=1)
    assert cnp(dcqcn, 10) == 50
    assert cnp(dcqcn, 11.5) == 50
    # Alpha over the four periods: 1/2, 3/4 with the CNP, 3/8, 3/16.
    assert run_timers_until(dcqcn, 14) == 50 * (1 - 3 / 32)
    assert run_timers_until(dcqcn, 314) == (45.3125 + 100) / 2
    # Having risen, the rate becomes the target at the next cut. Alpha is nil by then.
    assert cnp(dcqcn, 400) == approx(72.65625)
    run_timers_until(dcqcn, 400 + 3 * 300)
    assert dcqcn.target_bps == approx(72.65625e9 + 5e6 + 50e6)


def test_hpcc_ns3_cuts_only_on_the_ticks_of_its_timer():
    dcqcn = make_controller(profile="hpcc-ns3", g="1/2")
    assert cnp(dcqcn, 10) == 100
    assert run_timers_until(dcqcn, 14) == 100
    assert run_timers_until(dcqcn, 14.001) == 100 * (1 - 1 / 32)  # the first CNP does not count toward alpha
    assert cnp(dcqcn, 21.5) == 96.875
    alpha = 2**-12 + 1 / 2
    assert run_timers_until(dcqcn, 22.001) == approx(96.875 * (1 - alpha / 2))
    assert dcqcn.target_bps == 100e9


def test_hpcc_ns3_halves_every_4_us_under_steady_marking_as_ns3_does():
    """ns-3's trace of two flows under step marking: 50, 25 and 12.5 Gb/s, 4 us apart, with the target at 100."""
    dcqcn = make_controller(profile="hpcc-ns3")
    rates = [cnp(dcqcn, tenth / 10) for tenth in range(120)]
    assert [rates[39], rates[41], rates[81], run_timers_until(dcqcn, 12.1)] == approx([100, 50, 25, 12.5])
    assert run_timers_until(dcqcn, 313) == approx(56.25)


def test_dctcp_shrinks_by_half_the_marked_fraction_once_a_round():
    dctcp = make_controller(name="dctcp", g="1/2")
    ack(dctcp, 8, acked=50_500, in_flight=50_000)
    assert (dctcp.alpha, dctcp.window_bytes) == (1 / 2, 101_500)
    ack(dctcp, 12, acked=20_000, in_flight=60_000, echo=True)
    assert dctcp.window_bytes == 101_500 * 3 / 4
    ack(dctcp, 16, acked=60_000, in_flight=70_000)
    assert (dctcp.alpha, dctcp.window_bytes) == (3 / 8, 76_125)  # a quarter of that round's bytes were marked
    ack(dctcp, 17, in_flight=70_000, echo=True)
    ack(dctcp, 18, in_flight=70_000, echo=True)
    assert dctcp.window_bytes == 76_125 * (1 - 3 / 16)
    dctcp.on_loss(20 * US, True)
    assert dctcp.window_bytes == 1000


def test_timely_follows_thresholds_and_between_them_the_gradient():
    timely = make_controller(name="timely", sample_weight="1/2")
    rates = []
    for rtt_us in (60, 70, 1000, 40, 40, 40, 40, 40, 40):
        ack(timely, 0, rtt_us=rtt_us)
        rates.append(timely.rate_bps / 1e9)
    # A change of 10 us, halved, over 20 us: x (1 - 0.8 / 4). Then twice t_high: x (1 - 0.8 / 2). Then steps.
    assert rates == approx([100, 80, 48, 48.1, 48.2, 48.3, 48.4, 48.5, 49.0])


def test_swift_grows_below_its_target_and_shrinks_once_a_round_trip_above_it():
    swift = make_controller(name="swift", scaling_range="0us")
    ack(swift, 10, acked=101_000, rtt_us=12)
    assert swift.packets == approx(102)
    ack(swift, 20, rtt_us=26)
    assert swift.packets == approx(102 * (1 - 0.8 * 13 / 26))
    ack(swift, 30, rtt_us=26)
    assert swift.packets == approx(61.2)
    for round_trip in range(1, 8):
        ack(swift, 30 + 100 * round_trip, rtt_us=100)
    assert swift.packets == approx(61.2 / 128)
    assert swift.rate_bps == approx(61.2 / 128 * 8000 / 100e-6)


def test_swifts_target_rises_as_its_window_falls():
    swift = make_controller(name="swift")
    swift.packets = 1.0
    assert swift.target_ps() / US == approx(8 + 5 + 25 * 0.9 / (10**0.5 - 0.1))


def test_hpcc_scales_its_reference_by_the_busiest_hop():
    def hops(time_us, queue_bytes, sent_bytes):
        return [
            HopTelemetry(time_us * US, 0, sent_bytes // 2, 100e9),
            HopTelemetry(time_us * US, queue_bytes, sent_bytes, 100e9),
        ]

    hpcc = make_controller(name="hpcc")
    ack(hpcc, 8, telemetry=hops(0, 90_000, 0))
    ack(hpcc, 16, in_flight=50_000, telemetry=hops(8, 100_000, 100_000))
    assert (hpcc.load, hpcc.rate_bps, hpcc.window_bytes) == approx((1.9, 50.04e9, 50_040))
    # Within a round the reference stays, so two ACKs do not cut twice.
    ack(hpcc, 20, telemetry=hops(12, 0, 150_000))
    ack(hpcc, 24, telemetry=hops(16, 0, 200_000))
    assert (hpcc.load, hpcc.rate_bps) == approx((1.225, 50.04e9 * 0.95 / 1.225 + 40e6))


def six_to_one(cc, engine="sim", duration="20ms", warmup="10ms", **switch):
    return run(
        incast(6, duration=duration, warmup=warmup, switch=switch, nic={"cc": cc, "ack_every": 1}), engine
    ).summary


def test_dctcp_shares_evenly_with_the_queue_at_k():
    summary = six_to_one("dctcp", ecn={"kmin": "300KB", "kmax": "300KB"})
    assert summary.jain > 0.98
    assert summary.utilization > 0.99
    assert summary.queue_mean_bytes == approx(300_000, rel=0.1)


def test_timely_keeps_the_delay_far_below_t_high_without_marks_or_pauses():
    """It has no unique fixed point, so its source promises no particular shares."""
    summary = six_to_one("timely", ecn="off")
    assert summary.utilization > 0.8
    assert summary.queue_p99_bytes * 8 / 100e9 < 100e-6
    assert summary.pause_fraction < 0.01


def test_swift_shares_evenly_with_the_delay_at_its_target():
    summary = six_to_one("swift", ecn="off")
    assert summary.jain > 0.98
    assert summary.utilization > 0.99
    assert summary.queue_mean_bytes * 8 / 100e9 == approx(5e-6 + 25e-6 * (20**-0.5 - 0.1) / 3.06, rel=0.1)


def test_hpcc_runs_at_eta_with_almost_no_queue(engine):
    summary = six_to_one("hpcc", engine, duration="600us", warmup="300us", ecn="off")
    assert summary.utilization == approx(0.95, abs=0.025)
    assert summary.queue_mean_bytes < 5000
    assert summary.jain > 0.9


@pytest.mark.parametrize(("profile", "utilization"), [("connectx", 0.99), ("hpcc-ns3", 0.99), ("paper", 0.67)])
def test_dcqcn_shares_evenly_and_the_papers_settings_leave_a_third_of_100g_idle(profile, utilization):
    summary = six_to_one({"profile": profile})
    assert summary.jain > 0.98
    assert summary.utilization == approx(utilization, abs=0.05)

"""DCQCN, in the three forms that differ in the order of their steps.

`paper`     Zhu et al., SIGCOMM 2015. A CNP cuts the rate with the old alpha, then raises alpha and restarts its decay.
            The paper leaves the hyper step to QCN: it is the first author's simulator's 200 Mb/s, and constant.
`connectx`  NVIDIA's documented DCQCN parameters for ConnectX-4 and later. Alpha moves once a period, up if a CNP came
            in it. A CNP cuts at once, or when the period since the last cut has passed. The byte counter is off,
            because its unit is not documented consistently.
`hpcc-ns3`  The ns-3 model of alibaba-edu/High-Precision-Congestion-Control. Alpha as in `connectx`, but cuts come only
            on the ticks of a timer that the first CNP starts, and a rate increase never shortens a pacing wait.

Alpha is brought up to date when it is needed, so its timer costs no events.
"""

from dataclasses import dataclass
from typing import Final

from emu.core.time import MICROSECOND, NANOSECOND, NEVER
from emu.nic.congestion.base import Controller


@dataclass(frozen=True)
class DcqcnSettings:
    profile: str
    g: float
    initial_alpha: float
    alpha_interval_ps: int
    decrease_interval_ps: int
    increase_interval_ps: int
    cnp_interval_ps: int
    byte_counter_bytes: int  # 0: off
    fast_recovery_steps: int
    additive_step_bps: float
    hyper_step_bps: float
    min_rate_bps: float
    clamp_target: bool  # every cut lowers the target, not just the first after an increase


PROFILES: Final = {
    "connectx": DcqcnSettings(
        profile="connectx",
        g=5 / 1024,
        initial_alpha=1023 / 1024,
        alpha_interval_ps=1 * MICROSECOND,
        decrease_interval_ps=4 * MICROSECOND,
        increase_interval_ps=300 * MICROSECOND,
        cnp_interval_ps=4 * MICROSECOND,
        byte_counter_bytes=0,
        fast_recovery_steps=1,
        additive_step_bps=5e6,
        hyper_step_bps=50e6,
        min_rate_bps=1e6,
        clamp_target=False,
    ),
    "paper": DcqcnSettings(
        profile="paper",
        g=1 / 256,
        initial_alpha=1.0,
        alpha_interval_ps=55 * MICROSECOND,
        decrease_interval_ps=0,
        increase_interval_ps=55 * MICROSECOND,
        cnp_interval_ps=50 * MICROSECOND,
        byte_counter_bytes=10_000_000,
        fast_recovery_steps=5,
        additive_step_bps=40e6,
        hyper_step_bps=200e6,
        min_rate_bps=100e6,
        clamp_target=True,
    ),
    "hpcc-ns3": DcqcnSettings(
        profile="hpcc-ns3",
        g=1 / 256,
        initial_alpha=1.0,
        alpha_interval_ps=1 * MICROSECOND,
        decrease_interval_ps=4 * MICROSECOND,
        increase_interval_ps=300 * MICROSECOND,
        cnp_interval_ps=0,
        byte_counter_bytes=0,
        fast_recovery_steps=1,
        additive_step_bps=20e6,
        hyper_step_bps=200e6,
        min_rate_bps=1e9,
        clamp_target=False,
    ),
}


class Dcqcn(Controller):
    def __init__(self, settings: DcqcnSettings, line_rate_bps: float) -> None:
        super().__init__(line_rate_bps)
        self.settings = settings
        self._as_paper = settings.profile == "paper"
        self._cuts_on_ticks = settings.profile == "hpcc-ns3"
        self.wants_cnps = True
        self.cnp_interval_ps = settings.cnp_interval_ps
        self.defers_cnps = self._as_paper
        self.increase_shortens_wait = not self._cuts_on_ticks
        self.target_bps = line_rate_bps
        self.alpha = settings.initial_alpha
        self._first_cnp_ps = NEVER
        self._alpha_period_start_ps = 0
        self._cnp_in_alpha_period = False
        self._next_cut_allowed_ps = 0
        self._cut_due_ps = NEVER
        self._increase_due_ps = NEVER
        self._timer_stage = 0
        self._byte_stage = 0
        self._counted_bytes = 0

    def on_cnp(self, now_ps: int) -> None:
        if self._first_cnp_ps == NEVER:
            self._first_cnp_ps = now_ps
            self._alpha_period_start_ps = now_ps
        else:
            self._update_alpha(now_ps)
            self._cnp_in_alpha_period = not self._as_paper
        if self._cut_due_ps == NEVER:
            self._cut_due_ps = self._next_cut_ps(now_ps)
        self.on_timer(now_ps)

    def on_timer(self, now_ps: int) -> None:
        if self._increase_due_ps <= now_ps:
            self._increase_due_ps = now_ps + self.settings.increase_interval_ps
            self._increase(1, 0)
        if self._cut_due_ps <= now_ps:
            self._cut(now_ps)
        self.timer_ps = min(self._cut_due_ps, self._increase_due_ps)

    def on_sent(self, now_ps: int, wire_bytes: int) -> None:
        limit_bytes = self.settings.byte_counter_bytes
        if limit_bytes and self._increase_due_ps != NEVER:
            self._counted_bytes += wire_bytes
            if self._counted_bytes >= limit_bytes:
                self._counted_bytes = 0
                self._increase(0, 1)

    def _next_cut_ps(self, now_ps: int) -> int:
        interval_ps = self.settings.decrease_interval_ps
        if not self._cuts_on_ticks or not interval_ps:
            return max(now_ps, self._next_cut_allowed_ps)
        # The model's extra nanosecond puts each tick just after alpha's.
        ticks = max(now_ps - self._first_cnp_ps - NANOSECOND, 0) // interval_ps + 1
        return self._first_cnp_ps + NANOSECOND + ticks * interval_ps

    def _update_alpha(self, now_ps: int) -> None:
        settings = self.settings
        periods = (now_ps - self._alpha_period_start_ps) // settings.alpha_interval_ps
        if periods:
            keep = 1.0 - settings.g
            after_first = self.alpha * keep + (settings.g if self._cnp_in_alpha_period else 0.0)
            self.alpha = after_first * keep ** float(periods - 1)
            self._cnp_in_alpha_period = False
            self._alpha_period_start_ps += periods * settings.alpha_interval_ps

    def _cut(self, now_ps: int) -> None:
        settings = self.settings
        self._update_alpha(now_ps)
        if settings.clamp_target or self._timer_stage or self._byte_stage:
            self.target_bps = self.rate_bps
        floor_bps = min(settings.min_rate_bps, self.line_rate_bps)
        self.rate_bps = max(self.rate_bps * (1.0 - self.alpha / 2.0), floor_bps)
        if self._as_paper:
            self.alpha = self.alpha * (1.0 - settings.g) + settings.g
            self._alpha_period_start_ps = now_ps
        self._timer_stage = self._byte_stage = self._counted_bytes = 0
        self._cut_due_ps = NEVER
        self._next_cut_allowed_ps = now_ps + settings.decrease_interval_ps
        self._increase_due_ps = now_ps + settings.increase_interval_ps
        self.log("alpha", self.alpha)

    def _increase(self, timer_events: int, byte_events: int) -> None:
        settings = self.settings
        # The paper counts the event and then picks the step; the NICs pick first.
        timer_stage = self._timer_stage + (timer_events if self._as_paper else 0)
        byte_stage = self._byte_stage + (byte_events if self._as_paper else 0)
        if not settings.byte_counter_bytes:
            byte_stage = timer_stage
        if min(timer_stage, byte_stage) > settings.fast_recovery_steps:
            self.target_bps += settings.hyper_step_bps
        elif max(timer_stage, byte_stage) >= settings.fast_recovery_steps:
            self.target_bps += settings.additive_step_bps
        self.target_bps = min(self.target_bps, self.line_rate_bps)
        self.rate_bps = (self.rate_bps + self.target_bps) / 2.0
        self._timer_stage += timer_events
        self._byte_stage += byte_events

"""The interface between a queue pair and its congestion control.

A controller is told of events, and answers by setting `rate_bps`, `window_bytes` or both. The queue pair reads them,
and `timer_ps`, after every hook.
"""

from math import inf

from emu.core.time import NEVER


class Ack:
    """What one acknowledgement tells the sender. The object is reused: copy what you keep."""

    def __init__(self) -> None:
        self.acked_bytes = 0  # payload newly acknowledged
        self.rtt_ps = 0  # 0 when the ACK times no packet, as after a resend
        self.ecn_echo = False


class Controller:
    def __init__(self, line_rate_bps: float) -> None:
        self.line_rate_bps = line_rate_bps
        self.rate_bps = line_rate_bps
        self.window_bytes = inf
        self.timer_ps = NEVER  # when to call on_timer
        self.increase_shortens_wait = True  # else a pacing wait, once begun, runs to its end
        self.series: dict[str, float] = {}
        # The receiver's half of the algorithm.
        self.wants_cnps = False
        self.cnp_interval_ps = 0
        self.defers_cnps = False  # a mark inside the interval is reported at its end, not ignored

    def on_cnp(self, now_ps: int) -> None:
        """The receiver saw a marked packet."""

    def on_ack(self, now_ps: int, ack: Ack) -> None:
        """More data was acknowledged."""

    def on_loss(self, now_ps: int, timed_out: bool) -> None:
        """The queue pair goes back, after a NAK or a timeout."""

    def on_sent(self, now_ps: int, wire_bytes: int) -> None:
        """A data packet started to leave."""

    def on_timer(self, now_ps: int) -> None:
        """`timer_ps` has come, and was reset to NEVER."""

    def log(self, name: str, value: float) -> None:
        """Set the present value of a series that is sampled into the result."""
        self.series[name] = value

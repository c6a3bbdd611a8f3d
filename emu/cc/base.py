"""The interface between a queue pair and its congestion control.

A controller is told of events, and answers by setting `rate_bps`, `window_bytes` or both. The queue pair reads them,
and `timer_ps`, after every hook.
"""

from collections.abc import Collection
from math import inf
from typing import ClassVar, Final

from mypy_extensions import i64, mypyc_attr

from emu.core.packet import HopTelemetry
from emu.core.time import NEVER

SIGNALS: Final = ("cnp", "ecn_echo", "rtt", "telemetry", "loss")


class Context:
    """What a controller knows of its connection."""

    def __init__(
        self,
        line_rate_bps: float,
        base_rtt_ps: int,
        longest_rtt_ps: int,
        mtu_bytes: int,
        wire_bytes: int,
        parameters: dict[str, float],
    ) -> None:
        self.line_rate_bps = line_rate_bps
        self.base_rtt_ps = base_rtt_ps  # of a full packet and its ACK, in an empty fabric
        self.longest_rtt_ps = longest_rtt_ps  # the longest base RTT of any connection
        self.mtu_bytes = mtu_bytes
        self.wire_bytes = wire_bytes  # the link time of a full packet
        self.parameters = parameters  # in picoseconds, bytes and bits a second

    @property
    def bdp_bytes(self) -> float:
        """The payload in flight at line rate in an empty fabric."""
        return self.line_rate_bps * self.base_rtt_ps / 8e12 * self.mtu_bytes / self.wire_bytes


class Ack:
    """What one acknowledgement tells the sender. The object is reused: copy what you keep."""

    def __init__(self) -> None:
        self.acked_bytes: i64 = 0  # payload newly acknowledged
        self.in_flight_bytes: i64 = 0  # payload still unacknowledged
        self.rtt_ps: i64 = 0  # 0 when the ACK times no packet, as after a resend
        self.ecn_echo = False
        self.telemetry: list[HopTelemetry] | None = None


@mypyc_attr(allow_interpreted_subclasses=True)
class Controller:
    name: ClassVar[str] = ""
    defaults: ClassVar[dict[str, object]] = {}  # each parameter's default, whose unit is then the parameter's
    needs: ClassVar[Collection[str]] = ()  # the SIGNALS by which it learns of congestion

    def __init__(self, context: Context) -> None:
        self.context = context
        self.rate_bps = context.line_rate_bps
        self.window_bytes = inf
        self.timer_ps: i64 = NEVER  # when to call on_timer
        self.increase_shortens_wait = True  # else a pacing wait, once begun, runs to its end
        self.wants_telemetry = "telemetry" in self.needs
        self.series: dict[str, float] = {}
        # The receiver's half of the algorithm.
        self.wants_cnps = "cnp" in self.needs
        self.cnp_interval_ps: i64 = 0
        self.defers_cnps = False  # a mark inside the interval is reported at its end, not ignored
        self.wants_exact_echo = False  # an ACK at each change of CE, so that no ACK covers marked and unmarked bytes

    def on_cnp(self, now_ps: i64) -> None:
        """The receiver saw a marked packet."""

    def on_ack(self, now_ps: i64, ack: Ack) -> None:
        """More data was acknowledged."""

    def on_loss(self, now_ps: i64, timed_out: bool) -> None:
        """The queue pair goes back, after a NAK or a timeout."""

    def on_sent(self, now_ps: i64, wire_bytes: i64) -> None:
        """A data packet started to leave."""

    def on_timer(self, now_ps: i64) -> None:
        """`timer_ps` has come, and was reset to NEVER."""

    def series_at(self, now_ps: i64) -> dict[str, float]:
        """Each series' value when a sample is taken. It must change nothing."""
        return self.series

    def log(self, name: str, value: float) -> None:
        """Set the present value of a series that is sampled into the result."""
        self.series[name] = value

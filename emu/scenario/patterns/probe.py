"""`pattern: probe`"""

from collections.abc import Iterator
from itertools import product
from typing import Annotated

from pydantic import BeforeValidator

from emu.core.roce import PREAMBLE_IFG_BYTES
from emu.core.time import MICROSECOND, SECOND
from emu.scenario import fields
from emu.scenario.fields import Period, as_list
from emu.scenario.patterns.base import FlowPattern, Receivers, Repeats, Senders
from emu.scenario.patterns.context import FlowSpec, TrafficContext


class Probe(FlowPattern):
    """Measures latency with raw Ethernet frames, for each pair of hosts and each frame size. The frames for one pair
    and size are sent before those for the next, so that probes do not delay each other. It runs only on `sim`, and
    without a capture.

    from: The senders, such as `h1` or `h1..h4`
    to: The receivers. Every sender probes every receiver
    every: The time between two frames
    repeat: The number of frames for each pair and size
    frames: The frame sizes in bytes, including the frame check sequence (FCS), such as `[64, 1500]`
    """

    pattern = "probe"
    sends_raw_frames = True
    unused_keys = ("rate", "qps", "cc", "verb", "message_size", "first_psn", "transport")

    senders: Senders
    receivers: Receivers
    every: Period = 10 * MICROSECOND
    repeat: Repeats = 10
    frames: Annotated[list[Annotated[int, fields.size(64, 9600)]], BeforeValidator(as_list)]

    def flows(self, context: TrafficContext) -> Iterator[FlowSpec]:
        pairs = context.all_pairs(self.senders, self.receivers)
        context.check_flow_count(len(pairs) * len(self.frames), "frames")
        for number, ((src, dst), frame_bytes) in enumerate(product(pairs, self.frames)):
            start_ps = self.start + number * self.repeat * self.every
            if context.duration_ps is not None and start_ps >= context.duration_ps:
                raise context.error("the last probes would start after the run's end: lengthen the duration", "frames")
            rate_bps = max((frame_bytes + PREAMBLE_IFG_BYTES) * 8 * SECOND // self.every, 1)
            name = f"{self.name or f'{src}-{dst}'}-{frame_bytes}B"
            yield FlowSpec(src, dst, frame_bytes * self.repeat, start_ps, name, frame_bytes, rate_bps)

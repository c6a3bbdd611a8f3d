"""`pattern: burst`"""

from collections.abc import Iterator

from emu.scenario.fields import Period
from emu.scenario.patterns.base import FlowPattern, FlowSize, Receivers, Repeats, Senders
from emu.scenario.patterns.context import FlowSpec, TrafficContext


class Burst(FlowPattern):
    """An incast that repeats at a fixed interval. Each burst opens new connections.

    from: The senders: a range such as `h1..h6`, a list, or `all` for every host but the receiver
    to: The receiver
    size: How much each sender sends in one burst, such as `64KB`
    every: The time from the start of one burst to the start of the next, such as `500us`
    repeat: The number of bursts. Default: as many as start within the scenario's `duration`
    """

    pattern = "burst"
    arrives_over_time = True

    senders: Senders
    receivers: Receivers
    size: FlowSize
    every: Period
    repeat: Repeats | None = None

    def flows(self, context: TrafficContext) -> Iterator[FlowSpec]:
        max_bursts = None if context.duration_ps is None else self._bursts_before(context.duration_ps)
        bursts = self.repeat or max_bursts
        if bursts is None:
            raise context.error("bursts need an end: give `repeat`, or the scenario a duration")
        if max_bursts is not None and bursts > max_bursts:
            raise context.error(f"only {max_bursts:,} bursts start within the duration: lengthen it", "repeat")
        pairs = context.many_to_one(self.senders, self.receivers)
        context.check_flow_count(bursts * len(pairs), "every")
        for number in range(bursts):
            yield from (FlowSpec(src, dst, self.size, self.start + number * self.every) for src, dst in pairs)

    def keys_to_end_by(self, duration_ps: int) -> dict[str, object]:
        return {"repeat": self._bursts_before(duration_ps)} if self.repeat is None else {}

    def _bursts_before(self, end_ps: int) -> int:
        return -(-(end_ps - self.start) // self.every)

"""`pattern: incast`"""

from emu.scenario.patterns.base import FlowPattern, FlowSize, Receivers, Senders
from emu.scenario.patterns.context import FlowSpec, TrafficContext


class Incast(FlowPattern):
    """One flow from each sender to the same receiver. All of them start at the same time.

    from: The senders: a range such as `h1..h6`, a list, or `all` for every host but the receiver
    to: The receiver
    size: The size of each flow, such as `1MB`. Without a size the flows send until the run ends
    """

    pattern = "incast"

    senders: Senders
    receivers: Receivers
    size: FlowSize | None = None

    def flows(self, context: TrafficContext) -> list[FlowSpec]:
        pairs = context.many_to_one(self.senders, self.receivers)
        return [FlowSpec(src, dst, self.size, self.start) for src, dst in pairs]

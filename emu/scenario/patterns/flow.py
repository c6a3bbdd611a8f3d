"""`pattern: flow`"""

from emu.scenario.patterns.base import FlowPattern, FlowSize, Receivers, Senders
from emu.scenario.patterns.context import FlowSpec, TrafficContext


class SingleFlow(FlowPattern):
    """One flow from one host to another. This is the default pattern.

    from: The sender, such as `h1`
    to: The receiver
    size: How much to send, such as `10MB`. Without a size the flow sends until the run ends, and counts as unfinished
        only if it gives up or is cut off
    """

    pattern = "flow"
    name_is_prefix = False

    senders: Senders
    receivers: Receivers
    size: FlowSize | None = None

    def flows(self, context: TrafficContext) -> list[FlowSpec]:
        pairs = context.many_to_one(self.senders, self.receivers)
        if len(pairs) > 1:
            raise context.error("a flow has one sender: use `pattern: incast` for several", "from")
        return [FlowSpec(src, dst, self.size, self.start) for src, dst in pairs]

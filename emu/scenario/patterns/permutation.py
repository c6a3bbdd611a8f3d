"""`pattern: permutation`"""

from emu.scenario.patterns.base import FlowPattern, FlowSize, Receivers, Senders
from emu.scenario.patterns.context import FlowSpec, TrafficContext


class Permutation(FlowPattern):
    """Each sender sends one flow, and each receiver gets one. The pairs are drawn from the seed.

    from: The senders, such as `h1..h8`. Default: all hosts
    to: The receivers, as many as there are senders. Default: the same hosts as `from`
    size: The size of each flow, such as `1MB`. Without a size the flows send until the run ends
    """

    pattern = "permutation"

    senders: Senders = None
    receivers: Receivers = None
    size: FlowSize | None = None

    def flows(self, context: TrafficContext) -> list[FlowSpec]:
        senders = context.distinct_hosts(self.senders, "from")
        receivers = context.distinct_hosts(self.receivers or senders, "to")
        if len(receivers) != len(senders) or len({*senders, *receivers}) < 2:
            raise context.error("a permutation needs as many receivers as senders, and at least two hosts", "to")
        while True:  # shuffle until no host would send to itself
            for last in range(len(receivers) - 1, 0, -1):
                other = context.random_index(last + 1)
                receivers[last], receivers[other] = receivers[other], receivers[last]
            pairs = list(zip(senders, receivers, strict=True))
            if all(src != dst for src, dst in pairs):
                return [FlowSpec(src, dst, self.size, self.start) for src, dst in pairs]

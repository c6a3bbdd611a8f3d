"""The sentence about microbursts: the times when a port's queues were deeper than `switch.queue_trigger`."""

from collections.abc import Iterator

from emu.core.time import MICROSECOND
from emu.result_schema.run import Run
from emu.scenario.units import format_time
from emu.wording import counted, listed


def explain_microbursts(run: Run) -> Iterator[str]:
    if run.events:
        longest = max(run.events, key=lambda event: event.duration_us)
        total = sum(port.trigger_count for port in run.ports)
        yield (
            f"Queues rose above switch.queue_trigger {counted(total, 'time')}. The longest such microburst was at "
            f"{longest.port}: it began at {format_time(longest.start_us * MICROSECOND)}, lasted "
            f"{format_time(longest.duration_us * MICROSECOND)}, and held packets of {listed(list(longest.flows))}."
        )

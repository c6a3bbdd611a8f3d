"""For flows that arrive over time: which count toward completion times, and when the arrivals end."""

from collections.abc import Sequence

from emu.plan.connections import ArrivalsPlan, ConnectionPlan
from emu.scenario.patterns.poisson import Poisson
from emu.scenario.schema.scenario import Scenario


def plan_arrivals(scenario: Scenario, connections: Sequence[ConnectionPlan]) -> ArrivalsPlan:
    """Flows that start during the warm-up are left out of the completion times.

    The exception is a burst or trace entry whose flows all start then, which would leave nothing to measure.
    """
    poisson = {position: entry for position, entry in enumerate(scenario.traffic) if isinstance(entry, Poisson)}
    past_warmup = {connection.entry for connection in connections if connection.start_ps >= scenario.warmup}
    arriving = {*poisson, *(entry for entry in past_warmup if scenario.traffic[entry].arrives_over_time)}
    return ArrivalsPlan(
        warmup_flows=frozenset(
            connection.flow
            for connection in connections
            if connection.entry in arriving and connection.start_ps < scenario.warmup
        ),
        poisson_entries=frozenset(poisson),
        poisson_end_ps=max((entry.until or scenario.duration or 0 for entry in poisson.values()), default=None),
    )

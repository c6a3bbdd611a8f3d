"""Which flows count toward completion times, and for how long traffic is offered, where flows arrive over time."""

from collections.abc import Sequence

from emu.plan.connections import ArrivalsPlan, ConnectionPlan
from emu.scenario.schema.scenario import Scenario


def plan_arrivals(scenario: Scenario, connections: Sequence[ConnectionPlan]) -> ArrivalsPlan:
    """Bursts or a trace that start wholly within the warmup are all there is to time, so they count."""
    poisson = {position: entry for position, entry in enumerate(scenario.traffic) if entry.pattern == "poisson"}
    going_on = {each.entry for each in connections if each.start_ps >= scenario.warmup}
    arriving = {*poisson, *(entry for entry in going_on if scenario.traffic[entry].pattern in ("burst", "trace"))}
    return ArrivalsPlan(
        warmup_flows=frozenset(
            each.flow for each in connections if each.entry in arriving and each.start_ps < scenario.warmup
        ),
        poisson_entries=frozenset(poisson),
        poisson_end_ps=max((entry.until or scenario.duration or 0 for entry in poisson.values()), default=None),
    )

"""The part of a Plan that describes routing: next-hop tables, and how they change as links fail and are repaired.

The planner computes the tables, and `emu.plan.forwarding` looks things up in them. A table is filled only if the run
needs it. Under ECMP with no link failure all are empty, because each connection carries its own two paths.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

from emu.plan.enums import RoutingMode

# A switch's ports on the shortest paths to a host. The keys are that host's edge switch, and then the switch itself.
NextHopTable = Mapping[str, Mapping[str, tuple[int, ...]]]


@dataclass(frozen=True)
class RoutingPeriod:
    """The routes from `start_ps` until the next period starts, as changes to those of the intact fabric."""

    start_ps: int = 0
    down_ports: frozenset[int] = frozenset()  # the ports that routing knows to be down
    changed_paths: Mapping[int, tuple[int, ...]] = field(default_factory=dict)  # by the queue pair that sends
    changed_next_hops: NextHopTable = field(default_factory=dict)


@dataclass(frozen=True)
class RoutingPlan:
    mode: RoutingMode = RoutingMode.ECMP
    flowlet_gap_ps: int = 0  # 0 if switches choose for each packet
    periods: tuple[RoutingPeriod, ...] = (RoutingPeriod(),)  # in the first, no link is down
    next_hops: NextHopTable = field(default_factory=dict)  # in the intact fabric; empty unless the mode is multipath
    # The hops from an edge switch to each other switch in the intact fabric; empty if routing is static.
    distances: Mapping[str, Mapping[str, int]] = field(default_factory=dict)

    @property
    def is_static(self) -> bool:
        """Whether every connection keeps its planned paths for the whole run."""
        return len(self.periods) == 1 and not self.mode.is_multipath

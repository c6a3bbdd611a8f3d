"""Which ports wait for which under PFC. It follows from the routes alone, and a cycle in it can deadlock."""

from collections import defaultdict
from collections.abc import Container
from graphlib import CycleError, TopologicalSorter

from emu.core import roce
from emu.core.numbering import peer_port
from emu.plan import forwarding
from emu.plan.model import Plan

Queue = tuple[int, int]  # a port and a priority


def pause_dependencies(plan: Plan) -> dict[Queue, set[Queue]]:
    """For each queue that its peer may pause, the peer's queues that its packets go on to, ACKs and CNPs included."""
    onward: dict[Queue, set[Queue]] = defaultdict(set)
    for connection in plan.connections:
        sends_data_back = connection.verb == roce.READ or connection.storage is not None
        for back, kinds in ((False, [0]), (True, [0] * sends_data_back + [1, 2])):
            for port, following in forwarding.consecutive_ports(plan, connection, back):
                inlet = plan.ports[peer_port(port)]
                priorities = inlet.priorities_of(connection.nic)  # of data, ACKs and CNPs
                for priority in (priorities[kind] for kind in kinds):
                    if inlet.pfc and priority in inlet.pfc.priorities:
                        onward[port, priority].add((following, priority))
    return dict(onward)


def find_cycle(waits: dict[Queue, set[Queue]], among: Container[Queue] | None = None) -> list[Queue]:
    """Each waits for the next, and the last for the first. Empty if there is none."""
    graph = {queue: sorted(onward) for queue, onward in waits.items() if among is None or queue in among}
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        cycle: list[Queue] = error.args[1][:0:-1]
        first = cycle.index(min(cycle))
        return cycle[first:] + cycle[:first]
    return []

"""Follows pauses back to where they began: a congested port, a host that paused its link, or a deadlock."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

from emu.core import roce
from emu.core.time import MICROSECOND
from emu.plan import forwarding
from emu.plan.connections import ConnectionPlan
from emu.plan.model import Plan
from emu.plan.pfc_dependencies import Queue, find_cycle, pause_dependencies
from emu.recording.model import Recording
from emu.result_schema.fabric import PausedBranch, PauseTree, PortResult, PriorityResult
from emu.result_schema.result import FlowResult

_FULL_LINK = 0.9
_RELAYED = 0.25  # a port passes pauses on if it was itself held for this much of their time
_HARMFUL_PAUSE = 0.1
_MOST_TREES = 8


class PauseTracer:
    def __init__(
        self, plan: Plan, recording: Recording, ports: Sequence[PortResult], flows: Sequence[FlowResult]
    ) -> None:
        self._plan = plan
        self._recording = recording
        self._ports = ports
        self._flows = flows
        self._queues: dict[Queue, PriorityResult] = {
            (index, row.priority): row for index, port in enumerate(ports) for row in port.priorities
        }
        self._held = {queue: row.pause_fraction for queue, row in self._queues.items() if row.pause_fraction}
        self._waits = pause_dependencies(plan) if any(port.pauses for port in ports) else {}
        self._upstream_pauses: dict[Queue, list[float]] = defaultdict(list)
        for queue, fraction in self._held.items():
            for onward in self._waits.get(queue, ()):
                self._upstream_pauses[onward].append(fraction)
        self._cycle = find_cycle(self._waits, self._stuck())

    @property
    def deadlock(self) -> list[str] | None:
        return [self._ports[index].name for index, _ in self._cycle] or None

    def trees(self) -> list[PauseTree]:
        """Those with the most pause time first."""
        parents = {queue: self._cause_of(queue) for queue in self._held}
        members: dict[Queue, list[Queue]] = defaultdict(list)
        for queue in self._held:
            members[_root_of(queue, parents)].append(queue)
        roots = sorted(members, key=lambda root: -sum(self._held[queue] for queue in members[root]))
        return [self._tree(root, members[root], parents) for root in roots[:_MOST_TREES]]

    def held_for_good(self, storms: set[Queue]) -> set[Queue]:
        """The queues in or behind a deadlock or one of these storms, unless a watchdog is quick enough to free them."""
        end_ps, ports = self._recording.samples[-1].time_ps, self._plan.ports
        stuck = {
            queue
            for queue in self._stuck()
            if (watchdog := ports[queue[0]].watchdog) is None or watchdog.detect_ps >= end_ps
        }
        held = storms & stuck
        while cycle := find_cycle(self._waits, stuck - held):
            held.update(cycle)
        while behind := {queue for queue in stuck - held if not held.isdisjoint(self._waits.get(queue, ()))}:
            held |= behind
        return held

    def _stuck(self) -> set[Queue]:
        """Held at the end, and since longer than one pause lasts."""
        end_ps = self._recording.samples[-1].time_ps
        return {
            (port.index, priority)
            for port, record in zip(self._plan.ports, self._recording.ports, strict=True)
            for priority, own in record.priorities.items()
            if end_ps - own.paused_since_ps >= roce.pause_time_ps(roce.MAX_PAUSE_QUANTA, port.rate_bps)
        }

    def _cause_of(self, queue: Queue) -> Queue | None:
        """The deepest of the queues that it waits for. None if it is a root, though it is held itself."""
        if queue in self._cycle:
            return None if queue == self._cycle[0] else self._cycle[(self._cycle.index(queue) + 1) % len(self._cycle)]
        onward = [each for each in sorted(self._waits.get(queue, ())) if each in self._queues]
        upstream = self._upstream_pauses[queue]
        congested = (self._ports[queue[0]].utilization or 0) >= _FULL_LINK
        if not onward or (upstream and (congested or self._held[queue] < _RELAYED * max(upstream))):
            return None
        return max(onward, key=lambda each: self._queues[each].queue_mean_bytes or 0)

    def _tree(self, root: Queue, members: list[Queue], parents: dict[Queue, Queue | None]) -> PauseTree:
        port = self._plan.ports[root[0]]
        by_host = root in self._held and self._plan.ports[port.peer_port].switch is None
        sources = {index for index, _ in (self._cycle if root in self._cycle else [root])}
        held = {queue[0]: self._held[queue] for queue in members if queue != root}
        connections = [
            each
            for each in self._plan.connections
            if self._plan.ports[each.path[0]].priorities_of(each.nic)[0] == root[1]
        ]
        ports_of = partial(forwarding.possible_ports, self._plan)
        culprits = self._culprits(sources, connections)
        their_ports = {index for each in culprits for index in ports_of(each)}
        harmful = {index: (index in their_ports, part) for index, part in held.items() if part > _HARMFUL_PAUSE}
        culprit_names = dict.fromkeys(each.name for each in culprits)
        victims = {
            each.name: self._ports[max(shared, key=harmful.__getitem__)].name
            for each in connections
            if (shared := [index for index in ports_of(each) if index in harmful])
            and each.name not in culprit_names
            and self._was_there(self._flows[each.flow])
        }
        return PauseTree(
            root=port.name,
            priority=root[1],
            cause="deadlock"
            if root in self._cycle
            else "cycle"
            if parents.get(root)
            else "host"
            if by_host
            else "congestion",
            branches=[
                PausedBranch(
                    port=self._ports[queue[0]].name,
                    waits_for=self._ports[parent[0]].name,
                    pause_fraction=self._held[queue],
                )
                for queue in members
                if (parent := parents[queue]) and queue != root
            ],
            culprits=list(culprit_names),
            victims=victims,
        )

    def _culprits(self, sources: set[int], of_its_priority: list[ConnectionPlan]) -> list[ConnectionPlan]:
        """The flows that tie a cycle together; or those of any priority that cross a root, if only with their ACKs."""
        if len(sources) > 1:
            return [
                each
                for each in of_its_priority
                if any(
                    sources.issuperset(turn)
                    for back in (False, True)
                    for turn in forwarding.consecutive_ports(self._plan, each, back)
                )
            ]
        connections = self._plan.connections
        return [
            each for each in connections if not sources.isdisjoint(forwarding.possible_ports(self._plan, each))
        ] or [
            each
            for each in connections
            if any(not sources.isdisjoint(turn) for turn in forwarding.consecutive_ports(self._plan, each, True))
        ]

    def _was_there(self, flow: FlowResult) -> bool:
        """For at least half of the window. Counters cannot tell whether a shorter flow met the pauses."""
        start_us, end_us = self._plan.window_start_ps / MICROSECOND, self._recording.window_end.time_ps / MICROSECOND
        gone_us = end_us if flow.fct_us is None else min(flow.start_us + flow.fct_us, end_us)
        return gone_us - max(flow.start_us, start_us) >= (end_us - start_us) / 2


def _root_of(queue: Queue, parents: dict[Queue, Queue | None]) -> Queue:
    """Ports that hold each other in a ring without being stuck have the first of them as their root."""
    seen = [queue]
    while (parent := parents.get(seen[-1])) is not None:
        if parent in seen:
            return min(seen[seen.index(parent) :])
        seen.append(parent)
    return seen[-1]

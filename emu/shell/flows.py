"""The shell's `start`, `stop` and `flows` commands."""

from enum import Enum

from emu.datapath.workload.workload import Workload
from emu.errors import InputError
from emu.plan.connections import ConnectionPlan
from emu.report.tables import Table
from emu.scenario import units
from emu.scenario.fields import suggest
from emu.scenario.wildcards import matching
from emu.shell.planning import MAX_HOSTS_WITH_SPARES, ShellPlan
from emu.wording import counted, listed


class _State(Enum):
    WAITING = "waiting"
    RUNNING = "running"
    STOPPED = "stopped"
    FINISHED = "finished"
    FAILED = "gave up"


class Flows:
    """The scenario's flows, and the spare ones that planning.py adds. A spare is hidden until it is started."""

    def __init__(self, shell: ShellPlan, workload: Workload) -> None:
        self._plan = shell.plan
        self._workload = workload
        # The last flow is never started. It exists to give ping a queue.
        self._by_name = {connections[0].name: flow for flow, connections in enumerate(self._plan.flows[:-1])}
        self._visible = set(range(shell.scenario_flow_count))
        self._stopped: set[int] = set()
        for flow in range(shell.scenario_flow_count, len(self._plan.flows)):
            self._set_stopped(flow, True)

    def start(self, words: list[str]) -> str:
        rate_bps = units.parse_rate(words.pop()) if words[1:] and words[-1][0].isdigit() else None
        if self._are_two_hosts(words):
            flows = [first.flow for first in self._between(*words) if first.size_bytes is None]
            if not flows:
                raise InputError(
                    f"there is no flow from {words[0]} to {words[1]}. "
                    f"In a fabric of over {counted(MAX_HOSTS_WITH_SPARES, 'host')}, add the flow to the scenario"
                )
        else:
            flows = self._find_by_name(words, "start FLOW... [RATE], or start FROM TO [RATE]")
        for flow in flows:
            if self._has_ended(flow):
                first = self._plan.flows[flow][0]
                raise InputError(f"{first.name} has ended. For an endless flow: start {first.src} {first.dst}")
        for flow in flows:
            self._visible.add(flow)
            self._set_stopped(flow, False)
            connections = self._plan.flows[flow]
            for connection in connections:
                cap_bps = connection.rate_bps if rate_bps is None else rate_bps / len(connections)
                self._workload.cap_rate(connection.index, cap_bps)
        return f"Started {self._names(flows)}."

    def stop(self, words: list[str]) -> str:
        if self._are_two_hosts(words):
            flows = [first.flow for first in self._between(*words) if first.flow in self._visible]
            if not flows:
                raise InputError(f"no flow runs from {words[0]} to {words[1]}: see `flows`")
        else:
            flows = self._find_by_name(words, "stop FLOW..., or stop FROM TO")
        for flow in flows:
            self._set_stopped(flow, True)
        return f"Stopped {self._names(flows)}."

    def table(self, rates_gbps: dict[int, float], max_rows: int) -> Table:
        """Running flows come first."""
        rows = []
        for flow in sorted(self._visible, key=lambda flow: (self._state(flow) is not _State.RUNNING, flow))[:max_rows]:
            first, stats = self._plan.flows[flow][0], self._workload.flow_stats(flow)
            figures = [f"{rates_gbps.get(flow, 0):.1f} Gb/s", f"{stats.cnps_received:,}", f"{stats.retransmits:,}"]
            rows.append([first.name, self._state(flow).value, first.src, first.dst, *figures])
        return Table(["Flow", "", "From", "To", "Goodput", "CNPs", "Resent"], rows)

    def _state(self, flow: int) -> _State:
        stats = self._workload.flow_stats(flow)
        if stats.failed:
            return _State.FAILED
        if not stats.unfinished_connections:
            return _State.FINISHED
        if flow in self._stopped:
            return _State.STOPPED
        is_running = any(connection.index in self._workload.running for connection in self._plan.flows[flow])
        return _State.RUNNING if is_running else _State.WAITING

    def _has_ended(self, flow: int) -> bool:
        return self._state(flow) in (_State.FINISHED, _State.FAILED)

    def _set_stopped(self, flow: int, is_stopped: bool) -> None:
        (self._stopped.add if is_stopped else self._stopped.discard)(flow)
        for connection in self._plan.flows[flow]:
            self._workload.set_suspended(connection.index, is_stopped)

    def _names(self, flows: list[int]) -> str:
        return listed([self._plan.flows[flow][0].name for flow in flows])

    def _are_two_hosts(self, words: list[str]) -> bool:
        return len(words) == 2 and set(words) <= set(self._plan.hosts)

    def _between(self, src: str, dst: str) -> list[ConnectionPlan]:
        """The first connection of each flow from `src` to `dst`."""
        firsts = [self._plan.flows[flow][0] for flow in self._by_name.values()]
        return [first for first in firsts if (first.src, first.dst) == (src, dst)]

    def _find_by_name(self, patterns: list[str], usage: str) -> list[int]:
        if not patterns:
            raise InputError(f"write {usage}. `all` and patterns with * work too")
        visible_names = [name for name, flow in self._by_name.items() if flow in self._visible]
        active_names = [name for name in visible_names if not self._has_ended(self._by_name[name])]
        flows = []
        for pattern in patterns:
            names = (
                [pattern] if pattern in self._by_name else matching("*" if pattern == "all" else pattern, active_names)
            )
            if not names:
                raise InputError(f"there is no flow '{pattern}' that could run: {suggest(pattern, visible_names)}")
            flows += [self._by_name[name] for name in names]
        return flows

"""Turns traffic entries into named flows, and each flow into connections with their paths."""

from collections import Counter
from functools import cache
from pathlib import Path
from random import Random

from emu.core import roce
from emu.core.seeds import derive_seed
from emu.plan.connections import ConnectionPlan, StoragePlan
from emu.plan.enums import Transport
from emu.plan.ports import PortPlan
from emu.plan.queue_pair import QueuePairSettings
from emu.planner.ecmp import PathFinder
from emu.planner.overrides import Overrides
from emu.planner.queue_pairs import plan_queue_pair
from emu.planner.tenants import TenantIsolation
from emu.planner.topology import is_host
from emu.scenario.limits import MAX_FLOWS, MAX_MESSAGE_BYTES, MAX_WAITING_MESSAGES
from emu.scenario.patterns.base import FlowPattern, TrafficEntry
from emu.scenario.patterns.context import FlowSpec, Subflow, TrafficContext
from emu.scenario.patterns.storage import Storage
from emu.scenario.schema.scenario import Scenario
from emu.scenario.yaml_tree import SettingError

_ENDLESS_MESSAGE_BYTES = 2**20
_FIRST_UDP_PORT = 0xC000
_UDP_PORTS = 0x4000
_PSN_MULTIPLIER = 40_503  # spreads the first PSNs of consecutive connections apart


def _storage_of(entry: TrafficEntry) -> StoragePlan | None:
    return StoragePlan(entry.queue_depth, entry.service_time) if isinstance(entry, Storage) else None


def _initial_commands(entry: TrafficEntry) -> int:
    """The most storage commands that one flow of this entry posts at its start."""
    storage = _storage_of(entry)
    return storage.queue_depth * entry.qps if storage else 0


def _split_flow(entry: TrafficEntry, flow: FlowSpec) -> list[Subflow]:
    """Divide a flow evenly among the entry's `qps` connections."""
    count = min(entry.qps, flow.size_bytes or entry.qps)
    sizes = [flow.size_bytes and (flow.size_bytes + number) // count for number in range(count)]
    wanted_bytes = flow.message_bytes or entry.message_size
    return [
        Subflow(size, min(wanted_bytes or size or _ENDLESS_MESSAGE_BYTES, size or MAX_MESSAGE_BYTES, MAX_MESSAGE_BYTES))
        for size in sizes
    ]


class ConnectionPlanner:
    def __init__(
        self,
        scenario: Scenario,
        ports: list[PortPlan],
        path_finder: PathFinder,
        overrides: Overrides,
        isolation: TenantIsolation,
    ) -> None:
        self._isolation = isolation
        self._scenario = scenario
        self._overrides = overrides
        self._path_finder = path_finder
        host_ports = sorted((port for port in ports if is_host(port.node)), key=lambda port: int(port.node[1:]))
        self._host_rates = {port.node: port.rate_bps for port in host_ports}
        self._connections: list[ConnectionPlan] = []
        self._names: set[str] = set()
        self._name_repeats: Counter[str] = Counter()
        self._connections_between: Counter[tuple[str, str]] = Counter()

    def plan(self, folder: Path, notes: list[str], job_flows: dict[int, list[FlowSpec]]) -> list[ConnectionPlan]:
        """`job_flows` has the flows of the entries that are jobs, by position in `traffic`."""
        settings_of = cache(self._queue_pair_settings)
        # All entries are expanded first, so that a mistake in the last is reported without waiting for any routes.
        for position, flows in enumerate(self._expand_traffic(folder, notes, job_flows)):
            for flow in flows:
                self._add_flow(position, flow, settings_of(position, self._configuring_host(flow)))
        return self._connections

    def _expand_traffic(
        self, folder: Path, notes: list[str], job_flows: dict[int, list[FlowSpec]]
    ) -> list[list[FlowSpec]]:
        """The flows of each entry, checked against the limits on a run's size."""
        scenario = self._scenario
        flows_by_entry = []
        connections = commands = 0
        for position, entry in enumerate(scenario.traffic):
            if isinstance(entry, FlowPattern):
                flows = list(entry.checked_flows(self._context(position, folder, notes)))
            else:
                flows = job_flows[position]
            flows_by_entry.append(flows)
            connections += sum(len(flow.subflows) or entry.qps for flow in flows)
            if connections > MAX_FLOWS:
                message = f"the traffic passes the limit of {MAX_FLOWS:,} flows, each queue pair counted"
                raise SettingError(message, ("traffic", position))
            commands += len(flows) * _initial_commands(entry)
            if commands > MAX_WAITING_MESSAGES:
                message = f"this keeps {commands:,} commands outstanding, and the limit is {MAX_WAITING_MESSAGES:,}"
                raise SettingError(f"{message}: lower it, or use fewer hosts", ("traffic", position, "queue_depth"))
        if not connections and not job_flows:
            hint = "raise its load or lengthen it" if scenario.traffic else "add {pattern: flow, from: h1, to: h2}"
            raise SettingError(f"the traffic makes no flow: {hint}", ("traffic",))
        return flows_by_entry

    def _context(self, position: int, folder: Path, notes: list[str]) -> TrafficContext:
        scenario = self._scenario
        return TrafficContext(
            position=position,
            host_rates_bps=self._host_rates,
            duration_ps=scenario.duration,
            mtu_bytes=scenario.nic.mtu,
            qps=scenario.traffic[position].qps,
            folder=folder,
            notes=notes,
            rng=Random(derive_seed(scenario.seed, "traffic", position)),
        )

    def _configuring_host(self, flow: FlowSpec) -> str:
        """The host whose NIC settings both ends follow: the sender, unless that is a reducer inside a switch."""
        if flow.src in self._host_rates:
            return flow.src
        return flow.dst if flow.dst in self._host_rates else next(iter(self._host_rates))

    def _queue_pair_settings(self, position: int, host: str) -> QueuePairSettings:
        entry = self._scenario.traffic[position]
        return plan_queue_pair(entry, position, self._overrides.nic_of(host), self._scenario.fabric)

    def _add_flow(self, position: int, flow: FlowSpec, qp_settings: QueuePairSettings) -> None:
        entry, seed, src, dst = self._scenario.traffic[position], self._scenario.seed, flow.src, flow.dst
        self._isolation.check(position, src, dst)
        if not self._path_finder.reaches(src, dst):
            message = f"{dst} is unreachable from {src}: add a spine or a link that joins them"
            raise SettingError(message, ("traffic", position, "to"))
        flow_index, name = len(self._names), self._unique_name(position, entry, flow)
        self._names.add(name)
        pair = (min(src, dst), max(src, dst))
        subflows = flow.subflows or _split_flow(entry, flow)
        for subflow in subflows:
            # Counting up from a hashed start gives the connections between two hosts distinct UDP ports.
            self._connections_between[pair] += 1
            number = derive_seed(seed, "connection", *pair) + self._connections_between[pair]
            udp_port = _FIRST_UDP_PORT + number % _UDP_PORTS
            self._connections.append(
                ConnectionPlan(
                    index=len(self._connections),
                    flow=flow_index,
                    entry=position,
                    name=name,
                    src=src,
                    dst=dst,
                    verb=roce.VERBS[entry.data_verb],
                    size_bytes=subflow.size_bytes,
                    message_bytes=subflow.message_bytes,
                    start_ps=flow.start_ps,
                    rate_bps=flow.rate_bps or (entry.rate and entry.rate // len(subflows)),
                    qp_settings=qp_settings,
                    first_psn=number * _PSN_MULTIPLIER & roce.PSN_MASK if entry.first_psn is None else entry.first_psn,
                    udp_port=udp_port,
                    path=self._path(position, flow, udp_port),
                    return_path=self._path_finder.path(dst, src, udp_port),
                    transport=Transport.RAW if entry.sends_raw_frames else Transport(entry.transport),
                    storage=_storage_of(entry),
                    has_explicit_route=entry.route is not None,
                    channel=subflow.channel,
                )
            )

    def _path(self, position: int, flow: FlowSpec, udp_port: int) -> tuple[int, ...]:
        route = self._scenario.traffic[position].route
        if route is None:
            return self._path_finder.path(flow.src, flow.dst, udp_port)
        try:
            return self._path_finder.path_through(flow.src, route, flow.dst, udp_port)
        except ValueError as error:
            raise SettingError(str(error), ("traffic", position, "route")) from None

    def _unique_name(self, position: int, entry: TrafficEntry, flow: FlowSpec) -> str:
        if entry.name is not None and not entry.name_is_prefix:
            if entry.name in self._names:
                raise SettingError(f"another flow is named '{entry.name}': rename one", ("traffic", position, "name"))
            return entry.name
        name = stem = flow.name or (f"{entry.name}-{flow.src}" if entry.name else f"{flow.src}-{flow.dst}")
        while name in self._names:
            self._name_repeats[stem] += 1
            name = f"{stem}-{self._name_repeats[stem] + 1}"
        return name

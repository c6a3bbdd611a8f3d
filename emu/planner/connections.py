"""Gives each flow a name and its connections, each with a path and a queue pair's settings."""

from collections import Counter
from functools import cache
from pathlib import Path

from emu.core import roce
from emu.core.seeds import derive_seed
from emu.plan.connections import ConnectionPlan, StoragePlan
from emu.plan.enums import Transport
from emu.plan.ports import PortPlan
from emu.plan.queue_pair import QueuePairSettings
from emu.planner.overrides import Overrides
from emu.planner.patterns.expansion import Expansion, FlowSpec, Subflow
from emu.planner.router import Router
from emu.planner.tcp import tcp_settings
from emu.planner.tenants import TenantIsolation
from emu.planner.topology import is_host
from emu.scenario.algorithms import read_algorithm
from emu.scenario.limits import MAX_FLOWS, MAX_MESSAGE_BYTES, MAX_WAITING_MESSAGES
from emu.scenario.schema.scenario import Scenario
from emu.scenario.schema.traffic import Traffic
from emu.scenario.yaml_tree import SettingError

_ENDLESS_MESSAGE_BYTES = 2**20
_QUEUE_DEPTH = 8
_ACK_EVERY = 16
_NO_CONTROL = read_algorithm("none", {})
_FIRST_UDP_PORT = 0xC000
_UDP_PORTS = 0x4000


def _verb_of(entry: Traffic) -> int:
    """To serve a write, a storage target reads the initiator's memory."""
    return roce.READ if entry.operation == "write" else roce.VERBS[entry.verb]


def _storage_of(entry: Traffic) -> StoragePlan | None:
    return (
        StoragePlan(entry.queue_depth or _QUEUE_DEPTH, entry.service_time or 0) if entry.pattern == "storage" else None
    )


def _first_commands(entry: Traffic) -> int:
    """The most that one flow of this entry posts at its start."""
    storage = _storage_of(entry)
    return storage.queue_depth * entry.qps if storage else 0


def _strands_of(entry: Traffic, demand: FlowSpec) -> list[Subflow]:
    count = min(entry.qps, demand.size_bytes or entry.qps)
    sizes = [demand.size_bytes and (demand.size_bytes + number) // count for number in range(count)]
    wanted_bytes = demand.message_bytes or entry.message_size
    return [
        Subflow(size, min(wanted_bytes or size or _ENDLESS_MESSAGE_BYTES, size or MAX_MESSAGE_BYTES, MAX_MESSAGE_BYTES))
        for size in sizes
    ]


class ConnectionPlanner:
    def __init__(
        self, scenario: Scenario, ports: list[PortPlan], router: Router, overrides: Overrides, borders: TenantIsolation
    ) -> None:
        self._borders = borders
        self._scenario = scenario
        self._overrides = overrides
        self._router = router
        host_ports = sorted((port for port in ports if is_host(port.node)), key=lambda port: int(port.node[1:]))
        self._host_rates = {port.node: port.rate_bps for port in host_ports}
        self._connections: list[ConnectionPlan] = []
        self._names: set[str] = set()
        self._name_repeats: Counter[str] = Counter()
        self._pair_repeats: Counter[tuple[str, str]] = Counter()

    def plan(self, folder: Path, notes: list[str], of_jobs: dict[int, list[FlowSpec]]) -> list[ConnectionPlan]:
        """`of_jobs` has the flows of the entries that are jobs, by position."""
        scenario = self._scenario
        # All entries are expanded first, so that a mistake in the last does not wait for the first's routes.
        demands = []
        count = commands = 0
        for position, entry in enumerate(scenario.traffic):
            expansion = Expansion(scenario, position, self._host_rates, folder, notes)
            demands.append(of_jobs[position] if position in of_jobs else list(expansion.flows()))
            count += sum(len(demand.subflows) or entry.qps for demand in demands[-1])
            if count > MAX_FLOWS:
                message = f"the traffic passes the limit of {MAX_FLOWS:,} flows, each queue pair counted"
                raise SettingError(message, ("traffic", position))
            if (commands := commands + len(demands[-1]) * _first_commands(entry)) > MAX_WAITING_MESSAGES:
                message = f"this keeps {commands:,} commands outstanding, and the limit is {MAX_WAITING_MESSAGES:,}"
                raise SettingError(f"{message}: lower it, or use fewer hosts", ("traffic", position, "queue_depth"))
        if not count and not of_jobs:
            hint = "raise its load or lengthen it" if scenario.traffic else "add {pattern: flow, from: h1, to: h2}"
            raise SettingError(f"the traffic makes no flow: {hint}", ("traffic",))
        settings_of = cache(self._settings)
        for position, entry_demands in enumerate(demands):
            for demand in entry_demands:
                hosts = [end for end in (demand.src, demand.dst) if end in self._host_rates]  # and not reducers
                self._add_flow(
                    position, demand, settings_of(position, hosts[0] if hosts else next(iter(self._host_rates)))
                )
        return self._connections

    def _settings(self, position: int, host: str) -> QueuePairSettings:
        """Both ends of a connection follow the NIC that sends its data."""
        fabric, entry, nic = self._scenario.fabric, self._scenario.traffic[position], self._overrides.of_host(host)
        if entry.transport == "tcp":
            if fabric.overlay != "none":
                message = f"TCP is not carried under `overlay: {fabric.overlay}`: remove one of the two"
                raise SettingError(message, ("traffic", position, "transport"), ("fabric", "overlay"))
            return tcp_settings(entry.cc, entry.dscp, nic.mtu, nic.timeout, nic.retries)
        tunnelled = fabric.overlay == "vxlan"
        algorithm = _NO_CONTROL if entry.pattern == "probe" else entry.cc or nic.cc
        vlan_priority = nic.vlan_priority if entry.vlan_priority is None else entry.vlan_priority
        dscp = nic.dscp if entry.dscp is None else entry.dscp
        settings = QueuePairSettings(
            mtu_bytes=nic.mtu,
            ack_every=nic.ack_every or (1 if "telemetry" in algorithm.controller_type.needs else _ACK_EVERY),
            dscp=dscp,
            ack_dscp=dscp if nic.ack_dscp is None else nic.ack_dscp,
            cnp_dscp=nic.cnp_dscp,
            timeout_ps=nic.timeout,
            retries=nic.retries,
            algorithm=algorithm.name,
            controller_type=algorithm.controller_type,
            parameters=algorithm.parameters,
            window_bytes=nic.window,
            shares_rate_limiter=nic.rate_limiter == "destination" and entry.pattern != "probe",
            selective_repeat=nic.recovery != "go-back-n",
            reorder_wait_ps=nic.reorder_wait if nic.recovery == "out-of-order" else 0,
            vlan_priorities=None if vlan_priority is None else (vlan_priority, nic.cnp_vlan_priority),
            tunnel_bytes=roce.VXLAN_BYTES * tunnelled + roce.VLAN_TAG_BYTES * (vlan_priority is not None),
            outer_dscp=fabric.vxlan.outer_dscp if tunnelled else None,
        )
        needs_acks = {
            algorithm.name: settings.uses_acks,
            "nic.window": nic.window,
            nic.recovery: settings.selective_repeat,
        }
        if _verb_of(entry) == roce.READ and (
            needy := next((name for name, needs in needs_acks.items() if needs), None)
        ):
            key, remedy = (
                ("operation", "a storage write uses them") if entry.operation else ("verb", "use write or send")
            )
            message = f"READ responses are not acknowledged, and {needy} needs ACKs: {remedy}"
            raise SettingError(message, ("traffic", position, key))
        if settings.shares_rate_limiter and (settings.uses_acks or entry.rate):
            clash = f"{algorithm.name} follows one queue pair's ACKs" if settings.uses_acks else "`rate` caps one flow"
            message = f"{clash}, so it cannot share a rate limiter: use `rate_limiter: qp`"
            raise SettingError(message, ("nic", "rate_limiter"), ("traffic", position))
        return settings

    def _add_flow(self, position: int, demand: FlowSpec, nic: QueuePairSettings) -> None:
        entry, seed, src, dst = self._scenario.traffic[position], self._scenario.seed, demand.src, demand.dst
        self._borders.check(position, src, dst)
        if not self._router.reaches(src, dst):
            message = f"{dst} is unreachable from {src}: add a spine or a link that joins them"
            raise SettingError(message, ("traffic", position, "to"))
        flow, name = len(self._names), self._name(position, entry, demand)
        self._names.add(name)
        pair = (min(src, dst), max(src, dst))
        subflows = demand.subflows or _strands_of(entry, demand)
        for strand in subflows:
            # Counting on from a hashed start keeps one pair's connections on distinct ports.
            self._pair_repeats[pair] += 1
            drawn = derive_seed(seed, "connection", *pair) + self._pair_repeats[pair]
            udp_port = _FIRST_UDP_PORT + drawn % _UDP_PORTS
            self._connections.append(
                ConnectionPlan(
                    index=len(self._connections),
                    flow=flow,
                    entry=position,
                    name=name,
                    src=src,
                    dst=dst,
                    verb=_verb_of(entry),
                    size_bytes=strand.size_bytes,
                    message_bytes=strand.message_bytes,
                    start_ps=demand.start_ps,
                    rate_bps=demand.rate_bps or (entry.rate and entry.rate // len(subflows)),
                    nic=nic,
                    first_psn=drawn * 40_503 & roce.PSN_MASK if entry.first_psn is None else entry.first_psn,
                    udp_port=udp_port,
                    path=self._path(position, demand, udp_port),
                    return_path=self._router.path(dst, src, udp_port),
                    transport=Transport.RAW if entry.pattern == "probe" else Transport(entry.transport),
                    storage=_storage_of(entry),
                    has_explicit_route=entry.route is not None,
                    channel=strand.channel,
                )
            )

    def _path(self, position: int, demand: FlowSpec, udp_port: int) -> tuple[int, ...]:
        route = self._scenario.traffic[position].route
        if route is None:
            return self._router.path(demand.src, demand.dst, udp_port)
        try:
            return self._router.path_through(demand.src, route, demand.dst, udp_port)
        except ValueError as error:
            raise SettingError(str(error), ("traffic", position, "route")) from None

    def _name(self, position: int, entry: Traffic, demand: FlowSpec) -> str:
        if entry.name is not None and entry.pattern == "flow":
            if entry.name in self._names:
                raise SettingError(f"another flow is named '{entry.name}': rename one", ("traffic", position, "name"))
            return entry.name
        name = stem = demand.name or (f"{entry.name}-{demand.src}" if entry.name else f"{demand.src}-{demand.dst}")
        while name in self._names:
            self._name_repeats[stem] += 1
            name = f"{stem}-{self._name_repeats[stem] + 1}"
        return name

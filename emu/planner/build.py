"""Scenario to Plan."""

from pathlib import Path

from emu.core import roce
from emu.plan import forwarding
from emu.plan.model import Plan
from emu.planner.arrivals import plan_arrivals
from emu.planner.collectives.jobs import check_scales, plan_jobs, plan_server
from emu.planner.connections import ConnectionPlanner
from emu.planner.faults import plan_faults, refuse_lasting_cuts, refuse_unguarded_receivers
from emu.planner.overrides import OverrideResolver, Overrides
from emu.planner.ports import PortPlanner
from emu.planner.router import Router
from emu.planner.routing import plan_routing
from emu.planner.tenants import TenantIsolation, plan_tenants, refuse_what_cannot_cross, with_tunnels
from emu.planner.topology import build_topology, with_reducers
from emu.scenario.schema.scenario import Nic, Scenario
from emu.scenario.yaml_tree import SettingError


def make_plan(scenario: Scenario, folder: Path = Path(), resolve: OverrideResolver | None = None) -> Plan:
    """`folder` is where the files that the scenario names are found."""
    notes: list[str] = []
    tunnel_bytes = 0 if scenario.fabric.overlay == "none" else roce.VXLAN_BYTES
    topology = build_topology(scenario.fabric, scenario.server.gpus, folder, notes)
    tenants = plan_tenants(scenario.fabric, topology)
    server = plan_server(scenario, topology)
    jobs, of_jobs = plan_jobs(scenario, topology, server)
    reducers = frozenset(demand.src for demands in of_jobs.values() for demand in demands) - set(topology.hosts)
    overrides = Overrides(scenario, topology, resolve)
    mtu_bytes = max((overrides.of_host(host).mtu for host in topology.hosts), default=scenario.nic.mtu)
    frame_bytes = roce.wire_bytes(roce.WRITE_FIRST, mtu_bytes, tunnel_bytes) - roce.PREAMBLE_IFG_BYTES
    switches, ports = PortPlanner(with_reducers(topology, reducers), overrides, mtu_bytes, frame_bytes).plan()
    if tenants:
        ports = with_tunnels(ports)
    router = Router(ports, scenario.seed)
    connections = ConnectionPlanner(scenario, ports, router, overrides, TenantIsolation(tenants)).plan(
        folder, notes, of_jobs
    )
    if tenants:
        refuse_what_cannot_cross(ports, connections)
    if any("telemetry" in each.nic.controller_type.needs and each.nic.ack_every > 1 for each in connections):
        notes.append("Telemetry comes back only on ACKs, so HPCC shares unevenly with nic.ack_every above 1.")
    if scenario.nic.reorder_wait != Nic().reorder_wait and not any(each.nic.reorder_wait_ps for each in connections):
        notes.append("nic.reorder_wait has no effect unless nic.recovery is out-of-order.")
    faults = plan_faults(scenario, topology, ports)
    plan = Plan(
        seed=scenario.seed,
        duration_ps=scenario.duration,
        warmup_ps=scenario.warmup,
        hosts=tuple(topology.hosts),
        switches=tuple(switches),
        ports=tuple(ports),
        connections=tuple(connections),
        vni=scenario.fabric.vxlan.vni if scenario.fabric.overlay == "vxlan" else None,
        faults=tuple(faults),
        notes=tuple(dict.fromkeys(notes)),
        tenants=tenants,
        routing=plan_routing(scenario, router, ports, connections, faults),
        server=server,
        jobs=tuple(jobs),
        reducers=reducers,
        arrivals=plan_arrivals(scenario, connections),
    )
    refuse_lasting_cuts(plan)
    refuse_unguarded_receivers(plan)
    _refuse_unheard_cnps(plan)
    _refuse_scattered_telemetry(plan)
    return check_scales(scenario, topology, plan)


def _refuse_scattered_telemetry(plan: Plan) -> None:
    """A hop's load is the difference between two readings of its counter, which means nothing across two ports."""
    for each in plan.connections if plan.routing.mode.is_multipath and not plan.routing.flowlet_gap_ps else ():
        if "telemetry" in each.nic.controller_type.needs and len(forwarding.load_shares(plan, each)) > len(each.path):
            message = (
                f"{each.name} runs {each.nic.algorithm}, which follows the counters of one path, and its packets "
                "would take several: use `ecmp` or a `flowlet_gap`, or another algorithm"
            )
            raise SettingError(message, ("fabric", "routing"))


def _refuse_unheard_cnps(plan: Plan) -> None:
    """A switch that sends CNPs marks nothing, which would leave these senders with no signal at all."""
    for each in plan.connections:
        signals = each.nic.signals
        if "ecn_echo" in signals and "cnp" not in signals:
            markers = (plan.ports[index].marker_of(each.nic) for index in each.path[1:])
            if any(marker and marker.sends_cnps for marker in markers):
                message = (
                    "which needs marks and ignores CNPs: use `receiver`"
                    if each.nic.controller_type.needs
                    else "which may read marks from its ACKs, and ignores CNPs: use `receiver`, or if it needs no "
                    'marks, declare its signals, as in `needs = ["rtt"]`'
                )
                raise SettingError(f"{each.name} runs {each.nic.algorithm}, {message}", ("switch", "ecn", "notify"))

"""The planner's steps in order: topology, jobs, ports and buffers, connections, faults, routing, and final checks."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from emu.core import roce
from emu.plan.connections import ConnectionPlan
from emu.plan.model import Plan
from emu.planner.arrivals import plan_arrivals
from emu.planner.checks import check_plan
from emu.planner.collectives.jobs import check_scales, plan_jobs, plan_server
from emu.planner.connections import ConnectionPlanner
from emu.planner.ecmp import PathFinder
from emu.planner.faults import plan_faults
from emu.planner.overrides import OverrideResolver, Overrides
from emu.planner.ports import PortPlanner
from emu.planner.routing import plan_routing
from emu.planner.tenants import TenantIsolation, check_evpn_supports, plan_tenants, with_tunnels
from emu.planner.topology import build_topology, with_reducers
from emu.scenario.schema.nic import Nic
from emu.scenario.schema.scenario import Scenario


def make_plan(scenario: Scenario, folder: Path = Path(), resolve: OverrideResolver | None = None) -> Plan:
    """Raises SettingError if the scenario cannot be run. `folder` holds the data files that the scenario names."""
    notes: list[str] = []
    topology = build_topology(scenario.fabric, scenario.server.gpus, folder, notes)
    tenants = plan_tenants(scenario.fabric, topology)

    server = plan_server(scenario, topology)
    jobs, job_flows = plan_jobs(scenario, topology, server)
    reducers = frozenset(flow.src for flows in job_flows.values() for flow in flows) - set(topology.hosts)

    overrides = Overrides(scenario, topology, resolve)
    mtu_bytes = max((overrides.nic_of(host).mtu for host in topology.hosts), default=scenario.nic.mtu)
    tunnel_bytes = 0 if scenario.fabric.overlay == "none" else roce.VXLAN_BYTES
    frame_bytes = roce.wire_bytes(roce.WRITE_FIRST, mtu_bytes, tunnel_bytes) - roce.PREAMBLE_IFG_BYTES
    switches, ports = PortPlanner(with_reducers(topology, reducers), overrides, mtu_bytes, frame_bytes).plan()
    if tenants:
        ports = with_tunnels(ports)

    path_finder = PathFinder(ports, scenario.seed)
    connection_planner = ConnectionPlanner(scenario, ports, path_finder, overrides, TenantIsolation(tenants))
    connections = connection_planner.plan(folder, notes, job_flows)
    if tenants:
        check_evpn_supports(ports, connections)
    notes += _nic_notes(scenario, connections)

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
        routing=plan_routing(scenario, path_finder, ports, connections, faults),
        server=server,
        jobs=tuple(jobs),
        reducers=reducers,
        arrivals=plan_arrivals(scenario, connections),
    )
    check_plan(plan)
    return check_scales(scenario, topology, plan)


def _nic_notes(scenario: Scenario, connections: Sequence[ConnectionPlan]) -> Iterator[str]:
    distinct_settings = {id(connection.qp_settings): connection.qp_settings for connection in connections}.values()
    if any("telemetry" in qp_settings.cc.needs and qp_settings.ack_every > 1 for qp_settings in distinct_settings):
        yield "Telemetry comes back only on ACKs, so HPCC shares unevenly with nic.ack_every above 1."
    if scenario.nic.reorder_wait != Nic().reorder_wait and not any(
        qp_settings.reorder_wait_ps for qp_settings in distinct_settings
    ):
        yield "nic.reorder_wait has no effect unless nic.recovery is out-of-order."

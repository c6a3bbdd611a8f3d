"""Scenario to Plan."""

from emu.core import roce
from emu.nic.settings import QueuePairSettings
from emu.scenario.buffers import plan_ports
from emu.scenario.flows import plan_flows
from emu.scenario.plan import Plan
from emu.scenario.routing import Router
from emu.scenario.schema import Scenario
from emu.scenario.topology import build_topology


def make_plan(scenario: Scenario) -> Plan:
    fabric, nic = scenario.fabric, scenario.nic
    tunnelled = fabric.overlay == "vxlan"
    settings = QueuePairSettings(
        mtu_bytes=nic.mtu,
        ack_every=nic.ack_every,
        dscp=nic.dscp,
        ack_dscp=nic.dscp if nic.ack_dscp is None else nic.ack_dscp,
        cnp_dscp=nic.cnp_dscp,
        timeout_ps=nic.timeout,
        retries=nic.retries,
        make_controller=nic.cc.controller_factory(),
        tunnel_bytes=roce.VXLAN_BYTES if tunnelled else 0,
        outer_dscp=fabric.vxlan.outer_dscp if tunnelled else None,
    )
    topology = build_topology(fabric)
    switches, ports = plan_ports(topology, scenario.switch, settings.largest_frame_bytes)
    flows = plan_flows(scenario, topology.hosts, Router(ports, scenario.seed), settings)
    return Plan(
        seed=scenario.seed,
        duration_ps=scenario.duration,
        warmup_ps=scenario.warmup,
        hosts=tuple(topology.hosts),
        switches=tuple(switches),
        ports=tuple(ports),
        flows=tuple(flows),
        vni=fabric.vxlan.vni if tunnelled else None,
    )

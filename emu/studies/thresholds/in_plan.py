"""Reads from a Plan the ECN thresholds that apply to RoCE traffic."""

from emu.plan.model import Plan
from emu.studies.connections import typical_connection
from emu.studies.schema.study import Thresholds


def thresholds_by_port(plan: Plan) -> dict[str, Thresholds | None]:
    """Those that mark RoCE's class at each switch port, by the port's name, such as leaf1>h3."""
    nic = typical_connection(plan).nic
    markers = {port.name: port.marker_of(nic) for port in plan.ports if port.switch}
    return {
        name: Thresholds(kmin_bytes=each.kmin_bytes, kmax_bytes=each.kmax_bytes, pmax=each.pmax) if each else None
        for name, each in markers.items()
    }


def thresholds_by_switch(plan: Plan) -> dict[str, Thresholds | None]:
    """Those of each switch's first port."""
    by_port = thresholds_by_port(plan)
    return {port.node: by_port[port.name] for port in reversed(plan.ports) if port.switch}

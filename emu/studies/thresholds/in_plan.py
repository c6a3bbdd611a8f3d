"""Reads from a Plan the ECN thresholds that apply to RoCE traffic."""

from emu.plan.model import Plan
from emu.studies.connections import typical_connection
from emu.studies.schema.study import Thresholds


def thresholds_by_port(plan: Plan) -> dict[str, Thresholds | None]:
    """The thresholds for RoCE's priority at each switch port, by the port's name, such as leaf1>h3."""
    qp_settings = typical_connection(plan).qp_settings
    markers = {port.name: port.marker_of(qp_settings) for port in plan.ports if port.switch}
    return {
        name: Thresholds(kmin_bytes=marker.kmin_bytes, kmax_bytes=marker.kmax_bytes, pmax=marker.pmax)
        if marker
        else None
        for name, marker in markers.items()
    }


def thresholds_by_switch(plan: Plan) -> dict[str, Thresholds | None]:
    """The thresholds of each switch's first port."""
    by_port = thresholds_by_port(plan)
    return {port.node: by_port[port.name] for port in reversed(plan.ports) if port.switch}

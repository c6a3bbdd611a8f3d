"""Creates the congestion controller of a queue pair."""

from emu.cc.base import Context, Controller
from emu.plan.controller import ControllerClasses
from emu.plan.model import Plan


def make_controller(plan: Plan, controllers: ControllerClasses, queue_pair: int) -> Controller:
    connection, path = plan.connection_of(queue_pair), plan.path_of(queue_pair)
    qp_settings, first_port = connection.qp_settings, plan.ports[path[0]]
    if first_port.node in plan.reducers:  # a reducer's link is inside its switch, and sets no limit
        first_port = plan.ports[path[1]]
    context = Context(
        float(first_port.rate_bps),
        plan.base_rtt_ps(connection),
        plan.longest_rtt_ps,
        qp_settings.mtu_bytes,
        qp_settings.full_wire_bytes,
        dict(qp_settings.cc.parameters),
    )
    return controllers[qp_settings.cc.key](context)

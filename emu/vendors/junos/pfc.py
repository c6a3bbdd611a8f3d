"""Reads PFC and its watchdog from a Junos congestion-notification-profile."""

from emu.vendors.base.model import ConfigValue, Watchdog
from emu.vendors.base.watchdog import as_float_ms, make_watchdog, polling_time_ms, watchdog_action_warning
from emu.vendors.junos.class_of_service import DSCP_FIELD, JUNOS_DEFAULT, PCP_FIELD, ClassOfService, ForwardingClass
from emu.vendors.junos.node import JunosNode


def read_watchdog(cos: ClassOfService, node: JunosNode) -> Watchdog | None:
    if not node:
        return None

    def number(keyword: str, default: int) -> ConfigValue[int]:
        given = node.int_at(keyword, maximum=60_000)
        return given if given and given.value else ConfigValue(default, default=JUNOS_DEFAULT)

    if (action := node.value_at("watchdog-action")) and action.value != "drop":
        cos.warnings.add(watchdog_action_warning(action.line))
    return make_watchdog(
        polling_time_ms(number("poll-interval", 100), number("detection", 2)), as_float_ms(number("recovery", 200))
    )


def _paused_code_points(cos: ClassOfService, pfc: JunosNode, field: str) -> dict[int, int | None]:
    """The code points with PFC on, and the line of each."""
    points = pfc.children_at("input", field, "code-point").items()
    return {
        cos.code_point(field, ConfigValue(bits, node.line)): node.at("pfc").line
        for bits, node in points
        if node.at("pfc")
    }


def lossless_by_dscp(
    cos: ClassOfService, pfc: JunosNode, classes: list[ForwardingClass]
) -> dict[int, ConfigValue[int]]:
    lossless = {}
    for dscp, line in _paused_code_points(cos, pfc, DSCP_FIELD).items():
        cos_class = classes[dscp]
        if not cos_class.no_loss:
            cos.warnings.add(f"PFC is on for DSCP {dscp} (line {line}), but on some port its class is not no-loss")
            continue
        if cos_class.pfc_priority is None:
            cos.warnings.add(
                f"the class of DSCP {dscp} has no pfc-priority, so emu uses its queue's number as the priority"
            )
        lossless[(cos_class.pfc_priority or cos_class.queue).value] = ConfigValue(cos_class.queue.value, line)
    return lossless


def lossless_by_priority(
    cos: ClassOfService, pfc: JunosNode, classifier: ConfigValue[str] | None
) -> dict[int, ConfigValue[int]]:
    lossless = {}
    listed = cos.classifier(PCP_FIELD, classifier) if classifier else {}
    for priority, line in _paused_code_points(cos, pfc, PCP_FIELD).items():
        stated = [cos_class for cos_class in cos.classes.values() if cos_class.pfc_priority == ConfigValue(priority)]
        cos_class = cos.find_class(listed[priority]) if priority in listed else next(iter(stated), None)
        output = pfc.int_at("output", PCP_FIELD, "code-point", f"{priority:03b}", "flow-control-queue", maximum=15)
        queue = (cos_class.queue if cos_class else output or ConfigValue(priority)).value
        if (
            cos_class.no_loss
            if cos_class
            else any(other.no_loss and other.queue.value == queue for other in cos.classes.values())
        ):
            lossless[priority] = ConfigValue(queue, line)
        else:
            cos.warnings.add(f"PFC is on for priority {priority} (line {line}), but its class is not no-loss")
    return lossless

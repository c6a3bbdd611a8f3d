"""Finds the markings of a Junos switch: a drop profile gives the ramp, and a scheduler the ECN flag."""

from dataclasses import replace

from emu.vendors.base.model import ConfigValue, Marking, encode_rows
from emu.vendors.junos.class_of_service import ClassOfService
from emu.vendors.junos.drop_profiles import read_profile
from emu.vendors.junos.node import JunosNode


def read_markings(cos: ClassOfService) -> tuple[list[Marking], dict[str, Marking]]:
    """All markings, and that of each scheduler.

    A drop profile gives one marking, or two if the schedulers that use it disagree on ECN.
    """
    declared: list[Marking] = []
    marking_of_scheduler: dict[str, Marking] = {}
    schedulers = cos.node.children_at("schedulers")
    chosen = {name: use for name, node in schedulers.items() if (use := _drop_profile(cos, name, node))}
    uses = [
        (name, *use)
        for name, node in cos.node.children_at("scheduler-maps").items()
        for use in cos.scheduled_classes(node)
    ]
    for name, profile in cos.node.children_at("drop-profiles").items():
        by_flag: dict[ConfigValue[bool], list[str]] = {}
        off = ConfigValue(False, default="Junos's default without explicit-congestion-notification")
        for scheduler in (scheduler for scheduler, use in chosen.items() if use[2] == name):
            flag = schedulers[scheduler].at("explicit-congestion-notification")
            by_flag.setdefault(ConfigValue(True, flag.line) if flag else off, []).append(scheduler)
        for marks, users in (by_flag or {off: []}).items():
            class_uses = [use for use in uses if use[3] in users]
            # WRED never drops from a no-loss class.
            drops = not marks.value and not (class_uses and all(cos_class.no_loss for _, _, cos_class, _ in class_uses))
            marking = read_profile(name, profile, marks, replace(marks, value=drops), cos.warnings)
            if marking is None:
                continue
            marking = replace(
                marking, queues=tuple(sorted({cos_class.queue.value for _, _, cos_class, _ in class_uses}))
            )
            marking.vendor_data["schedulers"] = encode_rows([user, *chosen[user][:2]] for user in users)
            marking.vendor_data["classes"] = encode_rows(
                (map_name, class_name, user, cos_class.queue.value if cos_class.queue.line else "")
                for map_name, class_name, cos_class, user in class_uses
            )
            declared.append(marking)
            marking_of_scheduler |= dict.fromkeys(users, marking)
    return declared, marking_of_scheduler


def _drop_profile(cos: ClassOfService, name: str, scheduler: JunosNode) -> tuple[str, str, str] | None:
    """The loss priority, protocol and name of a scheduler's drop profile for RoCE, whose loss priority is low."""
    for loss in ("low", "any"):
        protocols = scheduler.children_at("drop-profile-map", "loss-priority", loss, "protocol")
        for protocol in ("non-tcp", "any"):
            profile = protocols.get(protocol, JunosNode()).value_at("drop-profile")
            if profile:
                return (loss, protocol, profile.value) if cos.find("drop-profile", profile, "drop-profiles") else None
    if scheduler.at("explicit-congestion-notification"):
        cos.warnings.add(f"scheduler {name} has ECN on, but no drop profile for low loss priority, so it does not mark")
    return None

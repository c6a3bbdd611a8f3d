"""Writes the NX-OS commands that set ECN thresholds."""

from emu.vendors.base.model import Marking, decode_rows
from emu.vendors.base.queuing import PolicyClass, PolicyCopy, QueuingPolicies
from emu.vendors.base.ramp import whole_percent
from emu.vendors.base.units import UnitSizes
from emu.vendors.base.writer import Writer
from emu.vendors.ios_like import queuing
from emu.vendors.ios_like.wred import write_ramp
from emu.vendors.nxos.grammar import BUILT_IN_CLASS, PORT_NAMES, UNITS

_PROFILE_NAME = "ROCE_ECN"
_ATTACH = "service-policy type queuing output"


class NxosWriter(Writer):
    profile_name = _PROFILE_NAME
    port_name = "Ethernet1/{}"
    comment_prefix = "!"

    def write_marking(self, marking: Marking, unit_sizes: UnitSizes) -> list[str]:
        classes = [
            row for row in decode_rows(marking, "classes") if not row[1:] or {*map(int, row[1:])} & {*marking.queues}
        ]
        classes = classes or [[_new_class(queue)] for queue in marking.queues]
        lines = []
        for name, *groups in classes:
            if groups and not BUILT_IN_CLASS.fullmatch(name):
                lines += [f"class-map type queuing {name}", *(f"  match qos-group {group}" for group in groups)]
        lines.append(f"policy-map type queuing {_policy_name(marking)}")
        for name, *_ in classes:
            lines += [f"  class type queuing {name}", *(f"    {line}" for line in _write_wred(marking, unit_sizes))]
        if marking.vendor_data:
            return lines if marking.ports else ["! Nothing in the imported file attaches this policy.", *lines]
        return [
            "! A port has one egress queuing policy. If it has one already, add the random-detect line to that "
            "instead.",
            "! In four-queue mode, leave 8q- out of the class's name.",
            *lines,
            *PORT_NAMES.configure(marking.ports, [f"  {_ATTACH} {_policy_name(marking)}"], "system qos"),
        ]

    def remove_marking(self, marking: Marking) -> list[str]:
        detach = [f"  no {_ATTACH} {_policy_name(marking)}"]
        return [
            "! Where this policy replaced another, attach that one again.",
            *PORT_NAMES.configure(marking.ports, detach, "system qos"),
            f"no policy-map type queuing {_policy_name(marking)}",
        ]

    def attach_copy(self, copy: PolicyCopy, unit_sizes: UnitSizes) -> list[str]:
        names = [copy.policy or "", *(existing.name for existing in copy.classes)]
        mode = "" if "default-out-policy" in names or any(name.startswith("c-out-q") for name in names) else "8q-"
        added = [PolicyClass(_new_class(queue, mode), [queue]) for queue in copy.queues_without_class]
        lines = [] if copy.policy else ["! In four-queue mode, leave 8q- out of the class's name."]
        lines.append(f"policy-map type queuing {copy.name}")
        for policy_class in (*copy.classes, *added):
            body = [" ".join(words) for words in policy_class.body.copy_statements()]
            if copy.is_changed(policy_class):
                kept = [line for line in body if "non-ecn" in line or not line.startswith(("random-detect", "afd"))]
                body = [*kept, _write_wred(copy.marking, unit_sizes)[-1]]
            lines += [f"  class type queuing {policy_class.name}", *(f"    {line}" for line in body)]
        return lines + queuing.write_attach(copy, PORT_NAMES, _ATTACH)

    def detach_copy(self, copy: PolicyCopy, unit_sizes: UnitSizes) -> list[str]:
        return queuing.write_detach(copy, PORT_NAMES, _ATTACH)

    def read_queuing(self, files: list[list[str]]) -> QueuingPolicies:
        return queuing.read_queuing(files[0], PORT_NAMES, _built_in_queues, on_channels=True)


def _built_in_queues(name: str) -> list[int]:
    match = BUILT_IN_CLASS.fullmatch(name)
    return [int(match[1] or 0)] if match else []


def _policy_name(marking: Marking) -> str:
    return marking.profile or _PROFILE_NAME


def _new_class(queue: int, mode: str = "8q-") -> str:
    return f"c-out-{mode}q{queue or '-default'}"


def _write_wred(marking: Marking, unit_sizes: UnitSizes) -> list[str]:
    """A class holds either WRED or AFD, so one is removed before the other is added."""
    afd = marking.vendor_data.get("afd")
    ecn = " ecn" * marking.marks.value
    depth = marking.kmin.value
    if marking.pmax.value is None and depth == marking.kmax.value and afd == f"{depth.amount} {depth.unit}{ecn}":
        return ["no random-detect", f"afd queue-desired {afd}"]
    lines = [f"no afd queue-desired {afd}"] if afd else []
    if not (marking.marks.value or marking.drops.value):
        return [*lines, "no random-detect"]
    tail = write_ramp(marking, UNITS, unit_sizes)
    as_imported = bool(marking.vendor_data) and not afd
    if marking.pmax.value is not None or not as_imported:
        tail += f" drop-probability {whole_percent(marking.pmax)}"
    if marking.weight or not (as_imported and ecn):
        tail += f" weight {marking.weight.value if marking.weight else 0}"
    return [*lines, f"random-detect {tail}{ecn}"]

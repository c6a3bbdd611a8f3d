"""Writes the NX-OS commands that put a marking in force. The reader fills the `address` that they go by."""

from emu.vendors.base.model import Marking, decode_rows
from emu.vendors.base.queuing import PolicyClass, PolicyCopy, QueuingPolicies
from emu.vendors.base.ramp import whole_percent
from emu.vendors.base.units import UnitSizes
from emu.vendors.base.writer import Writer
from emu.vendors.ios import policies, queuing
from emu.vendors.nxos.reader import BUILT_IN_CLASS, NAMES, UNITS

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
            lines += [f"  class type queuing {name}", *(f"    {line}" for line in _curve(marking, unit_sizes))]
        if marking.vendor_data:
            return lines if marking.ports else ["! Nothing in the imported file attaches this policy.", *lines]
        return [
            "! A port has one egress queuing policy. If it has one already, add the random-detect line to that "
            "instead.",
            "! In four-queue mode, leave 8q- out of the class's name.",
            *lines,
            *NAMES.configure(marking.ports, [f"  {_ATTACH} {_policy_name(marking)}"], "system qos"),
        ]

    def remove_marking(self, marking: Marking) -> list[str]:
        detach = [f"  no {_ATTACH} {_policy_name(marking)}"]
        return [
            "! Where this policy replaced another, attach that one again.",
            *NAMES.configure(marking.ports, detach, "system qos"),
            f"no policy-map type queuing {_policy_name(marking)}",
        ]

    def attach_copy(self, copy: PolicyCopy, unit_sizes: UnitSizes) -> list[str]:
        names = [copy.policy or "", *(each.name for each in copy.classes)]
        mode = "" if "default-out-policy" in names or any(name.startswith("c-out-q") for name in names) else "8q-"
        added = [PolicyClass(_new_class(queue, mode), [queue]) for queue in copy.queues_without_class]
        lines = [] if copy.policy else ["! In four-queue mode, leave 8q- out of the class's name."]
        lines.append(f"policy-map type queuing {copy.name}")
        for member in (*copy.classes, *added):
            body = [" ".join(words) for words in member.body.copy_statements()]
            if copy.is_changed(member):
                kept = [line for line in body if "non-ecn" in line or not line.startswith(("random-detect", "afd"))]
                body = [*kept, _curve(copy.marking, unit_sizes)[-1]]
            lines += [f"  class type queuing {member.name}", *(f"    {line}" for line in body)]
        return lines + queuing.attach(copy, NAMES, _ATTACH)

    def detach_copy(self, copy: PolicyCopy, unit_sizes: UnitSizes) -> list[str]:
        return queuing.detach(copy, NAMES, _ATTACH)

    def read_queuing(self, files: list[list[str]]) -> QueuingPolicies:
        return queuing.read_queuing(files[0], NAMES, _built_in_queues, on_channels=True)


def _built_in_queues(name: str) -> list[int]:
    match = BUILT_IN_CLASS.fullmatch(name)
    return [int(match[1] or 0)] if match else []


def _policy_name(marking: Marking) -> str:
    return marking.profile or _PROFILE_NAME


def _new_class(queue: int, mode: str = "8q-") -> str:
    return f"c-out-{mode}q{queue or '-default'}"


def _curve(wanted: Marking, unit_sizes: UnitSizes) -> list[str]:
    """A class holds either WRED or AFD, so the one must go before the other comes."""
    afd = wanted.vendor_data.get("afd")
    ecn = " ecn" * wanted.marks.value
    depth = wanted.kmin.value
    if wanted.pmax.value is None and depth == wanted.kmax.value and afd == f"{depth.amount} {depth.unit}{ecn}":
        return ["no random-detect", f"afd queue-desired {afd}"]
    lines = [f"no afd queue-desired {afd}"] if afd else []
    if not (wanted.marks.value or wanted.drops.value):
        return [*lines, "no random-detect"]
    tail = policies.write_ramp(wanted, UNITS, unit_sizes)
    as_imported = bool(wanted.vendor_data) and not afd
    if wanted.pmax.value is not None or not as_imported:
        tail += f" drop-probability {whole_percent(wanted.pmax)}"
    if wanted.weight or not (as_imported and ecn):
        tail += f" weight {wanted.weight.value if wanted.weight else 0}"
    return [*lines, f"random-detect {tail}{ecn}"]

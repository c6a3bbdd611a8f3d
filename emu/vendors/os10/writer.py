"""Writes the OS10 commands that put a marking in force. The reader fills the `address` that they go by."""

from emu.vendors.base.model import Marking, decode_rows
from emu.vendors.base.queuing import PolicyClass, PolicyCopy, QueuingPolicies, StatementBlock
from emu.vendors.base.ramp import whole_percent
from emu.vendors.base.units import UnitSizes
from emu.vendors.base.writer import Writer
from emu.vendors.ios import policies, queuing
from emu.vendors.os10.reader import NAMES

_PROFILE_NAME = "ROCE_ECN"
_ATTACH = "service-policy output type queuing"
_DOCUMENTED_MAX_KBYTES = 12480


class Os10Writer(Writer):
    profile_name = _PROFILE_NAME
    port_name = "ethernet1/1/{}"
    comment_prefix = "!"
    one_ramp_per_profile = True

    def write_marking(self, marking: Marking, unit_sizes: UnitSizes) -> list[str]:
        """A profile always acts: without `random-detect ecn` it drops. To do neither, it is taken off its queues."""
        name = marking.profile or _PROFILE_NAME
        lines = _profile(name, marking, unit_sizes)
        uses = (
            decode_rows(marking, "uses")
            if marking.vendor_data
            else [[name, _new_class(name, q), str(q)] for q in marking.queues]
        )
        use = f"{'' if marking.marks.value or marking.drops.value else 'no '}random-detect {name}"
        for policy, member, queue in uses:
            lines += [f"class-map type queuing {member}", f"  match queue {queue}"]
            lines += [f"policy-map type queuing {policy}", f"  class {member}", f"    {use}"]
        if marking.vendor_data:
            return lines if marking.ports else ["! Nothing in the imported file attaches this profile.", *lines]
        return [
            "! A port has one queuing policy. If it has one already, name the profile in that policy's class instead.",
            *lines,
            *NAMES.configure(marking.ports, [f"  {_ATTACH} {name}"], "system qos"),
        ]

    def remove_marking(self, marking: Marking) -> list[str]:
        name = marking.profile or _PROFILE_NAME
        return [
            "! Where this policy replaced another, attach that one again.",
            *NAMES.configure(marking.ports, [f"  no {_ATTACH} {name}"], "system qos"),
            f"no policy-map type queuing {name}",
            *(f"no class-map type queuing {_new_class(name, queue)}" for queue in marking.queues),
            f"no wred {name}",
        ]

    def attach_copy(self, copy: PolicyCopy, unit_sizes: UnitSizes) -> list[str]:
        source = (
            copy.queuing.profiles.get(copy.original.profile or "", StatementBlock())
            if copy.original
            else StatementBlock()
        )
        lines = _profile(copy.name, copy.marking, unit_sizes)
        lines += [f"  {' '.join(words)}" for words in source.copy_statements() if {"yellow", "red"} & set(words)]
        added = [PolicyClass(_new_class(copy.name, queue), [queue]) for queue in copy.queues_without_class]
        for member in added:
            lines += [f"class-map type queuing {member.name}", f"  match queue {member.queues[0]}"]
        lines.append(f"policy-map type queuing {copy.name}")
        for member in (*copy.classes, *added):
            body = member.body.copy_statements()
            if copy.is_changed(member):
                body = [*(words for words in body if words[0] != "random-detect"), ["random-detect", copy.name]]
            lines += [f"  class {member.name}", *(f"    {' '.join(words)}" for words in body)]
        return lines + queuing.attach(copy, NAMES, _ATTACH)

    def detach_copy(self, copy: PolicyCopy, unit_sizes: UnitSizes) -> list[str]:
        classes = [f"no class-map type queuing {_new_class(copy.name, queue)}" for queue in copy.queues_without_class]
        return [*queuing.detach(copy, NAMES, _ATTACH), *classes, f"no wred {copy.name}"]

    def read_queuing(self, files: list[list[str]]) -> QueuingPolicies:
        return queuing.read_queuing(files[0], NAMES, lambda name: [], on_channels=False)


def _profile(name: str, wanted: Marking, unit_sizes: UnitSizes) -> list[str]:
    kmin, kmax = _kbytes(wanted, unit_sizes)
    lines = [
        f"wred {name}",
        f"  random-detect {wanted.vendor_data.get('color', 'color green ')}minimum-threshold {kmin} "
        f"maximum-threshold {kmax} drop-probability {whole_percent(wanted.pmax)}",
        f"  {'' if wanted.marks.value else 'no '}random-detect ecn",
    ]
    if wanted.weight and (wanted.weight.value or wanted.vendor_data):
        lines.append(f"  random-detect weight {wanted.weight.value}")
    if kmax > _DOCUMENTED_MAX_KBYTES:
        lines.insert(0, f"! Some platforms accept no threshold above {_DOCUMENTED_MAX_KBYTES}.")
    return lines


def _kbytes(wanted: Marking, unit_sizes: UnitSizes) -> tuple[int, int]:
    low, high = wanted.kmin.value, wanted.kmax.value
    if wanted.vendor_data and low.unit == high.unit == "kbytes":
        return round(low.amount), round(high.amount)
    kmin, kmax = (max(round(policies.size_bytes(end, unit_sizes) / unit_sizes.kbyte_bytes), 1) for end in (low, high))
    return kmin, max(kmax, kmin + 1)


def _new_class(policy: str, queue: int) -> str:
    return f"{policy.replace('_ECN', '')}_QUEUE{queue}"

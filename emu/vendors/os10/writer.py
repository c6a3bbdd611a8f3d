"""Writes the OS10 commands that set ECN thresholds."""

from emu.vendors.base.model import Marking, decode_rows
from emu.vendors.base.queuing import PolicyClass, PolicyCopy, QueuingPolicies, StatementBlock
from emu.vendors.base.ramp import whole_percent
from emu.vendors.base.units import UnitSizes
from emu.vendors.base.writer import Writer
from emu.vendors.ios_like import queuing
from emu.vendors.ios_like.wred import size_bytes
from emu.vendors.os10.grammar import PORT_NAMES

_PROFILE_NAME = "ROCE_ECN"
_ATTACH = "service-policy output type queuing"
_DOCUMENTED_MAX_KBYTES = 12480


class Os10Writer(Writer):
    profile_name = _PROFILE_NAME
    port_name = "ethernet1/1/{}"
    comment_prefix = "!"
    one_ramp_per_profile = True

    def write_marking(self, marking: Marking, unit_sizes: UnitSizes) -> list[str]:
        """Without `random-detect ecn` a profile drops. To neither mark nor drop, it is taken off its queues."""
        name = marking.profile or _PROFILE_NAME
        lines = _profile(name, marking, unit_sizes)
        uses = (
            decode_rows(marking, "uses")
            if marking.vendor_data
            else [[name, _new_class(name, queue), str(queue)] for queue in marking.queues]
        )
        use = f"{'' if marking.marks.value or marking.drops.value else 'no '}random-detect {name}"
        for policy, policy_class, queue in uses:
            lines += [f"class-map type queuing {policy_class}", f"  match queue {queue}"]
            lines += [f"policy-map type queuing {policy}", f"  class {policy_class}", f"    {use}"]
        if marking.vendor_data:
            return lines if marking.ports else ["! Nothing in the imported file attaches this profile.", *lines]
        return [
            "! A port has one queuing policy. If it has one already, name the profile in that policy's class instead.",
            *lines,
            *PORT_NAMES.configure(marking.ports, [f"  {_ATTACH} {name}"], "system qos"),
        ]

    def remove_marking(self, marking: Marking) -> list[str]:
        name = marking.profile or _PROFILE_NAME
        return [
            "! Where this policy replaced another, attach that one again.",
            *PORT_NAMES.configure(marking.ports, [f"  no {_ATTACH} {name}"], "system qos"),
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
        for policy_class in added:
            lines += [f"class-map type queuing {policy_class.name}", f"  match queue {policy_class.queues[0]}"]
        lines.append(f"policy-map type queuing {copy.name}")
        for policy_class in (*copy.classes, *added):
            body = policy_class.body.copy_statements()
            if copy.is_changed(policy_class):
                body = [*(words for words in body if words[0] != "random-detect"), ["random-detect", copy.name]]
            lines += [f"  class {policy_class.name}", *(f"    {' '.join(words)}" for words in body)]
        return lines + queuing.write_attach(copy, PORT_NAMES, _ATTACH)

    def detach_copy(self, copy: PolicyCopy, unit_sizes: UnitSizes) -> list[str]:
        classes = [f"no class-map type queuing {_new_class(copy.name, queue)}" for queue in copy.queues_without_class]
        return [*queuing.write_detach(copy, PORT_NAMES, _ATTACH), *classes, f"no wred {copy.name}"]

    def read_queuing(self, files: list[list[str]]) -> QueuingPolicies:
        return queuing.read_queuing(files[0], PORT_NAMES, lambda name: [], on_channels=False)


def _profile(name: str, marking: Marking, unit_sizes: UnitSizes) -> list[str]:
    kmin, kmax = _kbytes(marking, unit_sizes)
    lines = [
        f"wred {name}",
        f"  random-detect {marking.vendor_data.get('color', 'color green ')}minimum-threshold {kmin} "
        f"maximum-threshold {kmax} drop-probability {whole_percent(marking.pmax)}",
        f"  {'' if marking.marks.value else 'no '}random-detect ecn",
    ]
    if marking.weight and (marking.weight.value or marking.vendor_data):
        lines.append(f"  random-detect weight {marking.weight.value}")
    if kmax > _DOCUMENTED_MAX_KBYTES:
        lines.insert(0, f"! Some platforms accept no threshold above {_DOCUMENTED_MAX_KBYTES}.")
    return lines


def _kbytes(marking: Marking, unit_sizes: UnitSizes) -> tuple[int, int]:
    low, high = marking.kmin.value, marking.kmax.value
    if marking.vendor_data and low.unit == high.unit == "kbytes":
        return round(low.amount), round(high.amount)
    kmin, kmax = (max(round(size_bytes(end, unit_sizes) / unit_sizes.kbyte_bytes), 1) for end in (low, high))
    return kmin, max(kmax, kmin + 1)


def _new_class(policy: str, queue: int) -> str:
    return f"{policy.replace('_ECN', '')}_QUEUE{queue}"

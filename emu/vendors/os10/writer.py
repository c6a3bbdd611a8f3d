"""Writes the OS10 commands that put a marking in force. The reader fills the `address` that they go by."""

from emu.vendors.base.model import Marking
from emu.vendors.base.profiles import unpack, whole_percent
from emu.vendors.base.queuing import Body, Egress, Move, PolicyClass
from emu.vendors.base.units import UnitSizes
from emu.vendors.ios import policies, queuing
from emu.vendors.os10.reader import NAMES

NEW_NAME = "ROCE_ECN"
PORT_NAME = "ethernet1/1/{}"
COMMENT = "!"
_ATTACH = "service-policy output type queuing"
_DOCUMENTED_MAX_KBYTES = 12480


def read_egress(lines: list[str]) -> Egress:
    return queuing.read_egress(lines, NAMES, lambda name: [], on_channels=False)


def export(wanted: Marking, unit_sizes: UnitSizes) -> list[str]:
    """A profile always acts: without `random-detect ecn` it drops. To do neither, it is taken off its queues."""
    name = wanted.profile or NEW_NAME
    lines = _profile(name, wanted, unit_sizes)
    uses = unpack(wanted, "uses") if wanted.address else [[name, _new_class(name, q), str(q)] for q in wanted.queues]
    use = f"{'' if wanted.marks.value or wanted.drops.value else 'no '}random-detect {name}"
    for policy, member, queue in uses:
        lines += [f"class-map type queuing {member}", f"  match queue {queue}"]
        lines += [f"policy-map type queuing {policy}", f"  class {member}", f"    {use}"]
    if wanted.address:
        return lines if wanted.ports else ["! Nothing in the imported file attaches this profile.", *lines]
    return [
        "! A port has one queuing policy. If it has one already, name the profile in that policy's class instead.",
        *lines,
        *NAMES.configure(wanted.ports, [f"  {_ATTACH} {name}"], "system qos"),
    ]


def _profile(name: str, wanted: Marking, unit_sizes: UnitSizes) -> list[str]:
    kmin, kmax = _kbytes(wanted, unit_sizes)
    lines = [
        f"wred {name}",
        f"  random-detect {wanted.address.get('color', 'color green ')}minimum-threshold {kmin} "
        f"maximum-threshold {kmax} drop-probability {whole_percent(wanted.pmax)}",
        f"  {'' if wanted.marks.value else 'no '}random-detect ecn",
    ]
    if wanted.weight and (wanted.weight.value or wanted.address):
        lines.append(f"  random-detect weight {wanted.weight.value}")
    if kmax > _DOCUMENTED_MAX_KBYTES:
        lines.insert(0, f"! Some platforms accept no threshold above {_DOCUMENTED_MAX_KBYTES}.")
    return lines


def _kbytes(wanted: Marking, unit_sizes: UnitSizes) -> tuple[int, int]:
    low, high = wanted.kmin.value, wanted.kmax.value
    if wanted.address and low.unit == high.unit == "kbytes":
        return round(low.amount), round(high.amount)
    kmin, kmax = (max(round(policies.size_bytes(end, unit_sizes) / unit_sizes.kbyte_bytes), 1) for end in (low, high))
    return kmin, max(kmax, kmin + 1)


def _new_class(policy: str, queue: int) -> str:
    return f"{policy.replace('_ECN', '')}_QUEUE{queue}"


def withdraw(added: Marking) -> list[str]:
    name = added.profile or NEW_NAME
    return [
        "! Where this policy replaced another, attach that one again.",
        *NAMES.configure(added.ports, [f"  no {_ATTACH} {name}"], "system qos"),
        f"no policy-map type queuing {name}",
        *(f"no class-map type queuing {_new_class(name, queue)}" for queue in added.queues),
        f"no wred {name}",
    ]


def attach_copy(move: Move, unit_sizes: UnitSizes) -> list[str]:
    source = move.egress.profiles.get(move.original.profile or "", Body()) if move.original else Body()
    lines = _profile(move.name, move.wanted, unit_sizes)
    lines += [f"  {' '.join(words)}" for words in source.copied() if {"yellow", "red"} & set(words)]
    added = [PolicyClass(_new_class(move.name, queue), [queue]) for queue in move.queues_without_class]
    for member in added:
        lines += [f"class-map type queuing {member.name}", f"  match queue {member.queues[0]}"]
    lines.append(f"policy-map type queuing {move.name}")
    for member in (*move.classes, *added):
        body = member.body.copied()
        if move.is_changed(member):
            body = [*(words for words in body if words[0] != "random-detect"), ["random-detect", move.name]]
        lines += [f"  class {member.name}", *(f"    {' '.join(words)}" for words in body)]
    return lines + queuing.attach(move, NAMES, _ATTACH)


def detach_copy(move: Move, unit_sizes: UnitSizes) -> list[str]:
    classes = [f"no class-map type queuing {_new_class(move.name, queue)}" for queue in move.queues_without_class]
    return [*queuing.detach(move, NAMES, _ATTACH), *classes, f"no wred {move.name}"]


def join(blocks: list[list[str]]) -> list[str]:
    return [line for block in blocks for line in block]

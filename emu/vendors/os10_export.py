"""Writes the OS10 commands that put a marking in force. The reader fills the `address` that they go by."""

from emu.vendors import ios_policies as policies
from emu.vendors.attachment import unpack, whole_percent
from emu.vendors.model import Marking
from emu.vendors.os10 import NAMES
from emu.vendors.units import Scales

_NEW_NAME = "ROCE_ECN"
_DOCUMENTED_MAX_KBYTES = 12480


def export(wanted: Marking, scales: Scales) -> list[str]:
    """A profile always acts: without `random-detect ecn` it drops. To do neither, it is taken off its queues."""
    name = wanted.profile if wanted.address else _NEW_NAME
    kmin, kmax = _kbytes(wanted, scales)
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
    uses = unpack(wanted, "uses") if wanted.address else [[name, _new_class(q), str(q)] for q in wanted.queues]
    use = f"{'' if wanted.marks.value or wanted.drops.value else 'no '}random-detect {name}"
    for policy, member, queue in uses:
        lines += [f"class-map type queuing {member}", f"  match queue {queue}"]
        lines += [f"policy-map type queuing {policy}", f"  class {member}", f"    {use}"]
    if wanted.address:
        return lines if wanted.ports else ["! Nothing in the imported file attaches this profile.", *lines]
    return [
        "! A port has one queuing policy. If it has one already, name the profile in that policy's class instead.",
        *lines,
        *NAMES.configure(wanted.ports, [f"  service-policy output type queuing {name}"], "system qos"),
    ]


def _kbytes(wanted: Marking, scales: Scales) -> tuple[int, int]:
    low, high = wanted.kmin.value, wanted.kmax.value
    if wanted.address and low.unit == high.unit == "kbytes":
        return round(low.amount), round(high.amount)
    kmin, kmax = (max(round(policies.size_bytes(end, scales) / scales.kbyte_bytes), 1) for end in (low, high))
    return kmin, max(kmax, kmin + 1)


def _new_class(queue: int) -> str:
    return f"ROCE_QUEUE{queue}"


def withdraw(added: Marking) -> list[str]:
    return [
        "! Where this policy replaced another, attach that one again.",
        *NAMES.configure(added.ports, [f"  no service-policy output type queuing {_NEW_NAME}"], "system qos"),
        f"no policy-map type queuing {_NEW_NAME}",
        *(f"no class-map type queuing {_new_class(queue)}" for queue in added.queues),
        f"no wred {_NEW_NAME}",
    ]

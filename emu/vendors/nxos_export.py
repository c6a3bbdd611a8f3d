"""Writes the NX-OS commands that put a marking in force. The reader fills the `address` that they go by."""

from emu.vendors import ios_policies as policies
from emu.vendors.attachment import unpack, whole_percent
from emu.vendors.model import Marking
from emu.vendors.nxos import BUILT_IN_CLASS, NAMES, UNITS
from emu.vendors.units import Scales

_NEW_POLICY = "ROCE_ECN"


def export(wanted: Marking, scales: Scales) -> list[str]:
    classes = unpack(wanted, "classes") or [[f"c-out-8q-q{queue or '-default'}"] for queue in wanted.queues]
    lines = []
    for name, *groups in classes:
        if groups and not BUILT_IN_CLASS.fullmatch(name):
            lines += [f"class-map type queuing {name}", *(f"  match qos-group {group}" for group in groups)]
    lines.append(f"policy-map type queuing {_policy_name(wanted)}")
    for name, *_ in classes:
        lines += [f"  class type queuing {name}", *(f"    {line}" for line in _curve(wanted, scales))]
    if wanted.address:
        return lines if wanted.ports else ["! Nothing in the imported file attaches this policy.", *lines]
    return [
        "! A port has one egress queuing policy. If it has one already, add the random-detect line to that instead.",
        "! In four-queue mode, leave 8q- out of the class's name.",
        *lines,
        *NAMES.configure(wanted.ports, [f"  service-policy type queuing output {_NEW_POLICY}"], "system qos"),
    ]


def _policy_name(marking: Marking) -> str:
    return marking.profile if marking.address and marking.profile else _NEW_POLICY


def _curve(wanted: Marking, scales: Scales) -> list[str]:
    """A class holds either WRED or AFD, so the one must go before the other comes."""
    afd = wanted.address.get("afd")
    ecn = " ecn" * wanted.marks.value
    depth = wanted.kmin.value
    if wanted.pmax.value is None and depth == wanted.kmax.value and afd == f"{depth.amount} {depth.unit}{ecn}":
        return ["no random-detect", f"afd queue-desired {afd}"]
    lines = [f"no afd queue-desired {afd}"] if afd else []
    if not (wanted.marks.value or wanted.drops.value):
        return [*lines, "no random-detect"]
    tail = policies.write_ramp(wanted, UNITS, scales)
    as_imported = bool(wanted.address) and not afd
    if wanted.pmax.value is not None or not as_imported:
        tail += f" drop-probability {whole_percent(wanted.pmax)}"
    if wanted.weight or not (as_imported and ecn):
        tail += f" weight {wanted.weight.value if wanted.weight else 0}"
    return [*lines, f"random-detect {tail}{ecn}"]


def withdraw(added: Marking) -> list[str]:
    detach = [f"  no service-policy type queuing output {_NEW_POLICY}"]
    return [
        "! Where this policy replaced another, attach that one again.",
        *NAMES.configure(added.ports, detach, "system qos"),
        f"no policy-map type queuing {_NEW_POLICY}",
    ]

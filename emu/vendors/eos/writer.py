"""Writes the EOS commands that put a marking in force. The reader fills the `address` that they go by."""

from dataclasses import replace

from emu.vendors.base.model import Marking
from emu.vendors.base.profiles import whole_percent
from emu.vendors.base.queuing import Binding, Egress, Move
from emu.vendors.base.units import UnitSizes
from emu.vendors.eos.reader import NAMES, UNITS
from emu.vendors.ios import ports
from emu.vendors.ios.policies import write_ramp
from emu.vendors.ios.sections import Grammar, interface_grammar, parse
from emu.vendors.ios.statements import statements

NEW_NAME = "ROCE_ECN"
PORT_NAME = "Ethernet{}"
COMMENT = "!"
_QOS = {"qos": r"service-profile |(uc-)?tx-queue "}


def read_egress(lines: list[str]) -> Egress:
    """A member of a port-channel is configured there, unless only the member has QoS settings."""
    grammar = Grammar("", "", inner=(interface_grammar(_QOS), Grammar("profile", r"qos profile (\S+)$", _QOS)))
    layers = ports.port_layers(parse(statements(lines), grammar, NAMES), NAMES)
    holders = {port: next((each for each in stack if each.get("qos")), stack[0]) for port, stack in layers.items()}
    return Egress({port: Binding(holder.name) for port, holder in holders.items()})


def export(wanted: Marking, unit_sizes: UnitSizes) -> list[str]:
    """EOS has no flag: the statement itself either marks or drops."""
    marks = wanted.marks.value
    tail = write_ramp(wanted, UNITS, unit_sizes)
    if wanted.pmax.value is not None:
        tail += f" {'max-mark' if marks else 'drop'}-probability {whole_percent(wanted.pmax)}"
    if wanted.weight:
        tail += f" weight {wanted.weight.value}"
    drop = f"random-detect drop{wanted.address.get('precedence', '')}"
    body = [f"no {drop}"] if wanted.address.get("action") == "drop" and (marks or not wanted.drops.value) else []
    body.append(f"random-detect ecn {tail}" if marks else "no random-detect ecn")
    if wanted.drops.value and not marks:
        body.append(f"{drop} {tail}")
    return _under_queues(wanted, body)


def withdraw(added: Marking) -> list[str]:
    return _under_queues(added, [f"no random-detect {'ecn' if added.marks.value else 'drop'}"])


def attach_copy(move: Move, unit_sizes: UnitSizes) -> list[str]:
    """A port's own statement overrides that of its profile, so nothing needs copying."""
    return export(_on_ports(move.wanted, move), unit_sizes)


def detach_copy(move: Move, unit_sizes: UnitSizes) -> list[str]:
    if move.original and move.original.address["holder"] == "interface":
        return export(_on_ports(move.original, move), unit_sizes)
    return withdraw(_on_ports(move.wanted, move))


def _on_ports(marking: Marking, move: Move) -> Marking:
    like = move.original or next(iter(move.egress.markings), None)
    address = {"holder": "interface", "queue": like.address["queue"]} if like else {}
    if marking.address.get("holder") == "interface":
        address = {key: value for key, value in marking.address.items() if key != "interfaces"}
    return replace(marking, queues=move.wanted.queues, ports=move.places, address=address)


def _under_queues(marking: Marking, body: list[str]) -> list[str]:
    """A new marking goes under the port itself, which leaves the port's profile, and so its PFC, as it is."""
    keyword = marking.address.get("queue", "tx-queue")
    queues = [line for queue in marking.queues for line in (f"   {keyword} {queue}", *(f"      {s}" for s in body))]
    holder = marking.address.get("holder")
    if holder == "qos profile":
        return [f"qos profile {marking.profile}", *queues]
    if holder == "interface profile":
        return [f"interface profile {marking.profile}", *(f"   command {line.strip()}" for line in queues)]
    note = [] if holder else ["! Where a platform has separate unicast queues, write uc-tx-queue for tx-queue."]
    return note + NAMES.configure(marking.address.get("interfaces", "").split() or marking.ports, queues)


def join(blocks: list[list[str]]) -> list[str]:
    return [line for block in blocks for line in block]

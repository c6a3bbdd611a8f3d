"""Writes the EOS commands that set ECN thresholds."""

from dataclasses import replace

from emu.vendors.base.model import Marking
from emu.vendors.base.queuing import PolicyBinding, PolicyCopy, QueuingPolicies
from emu.vendors.base.ramp import whole_percent
from emu.vendors.base.units import UnitSizes
from emu.vendors.base.writer import Writer
from emu.vendors.eos.grammar import PORT_NAMES, UNITS
from emu.vendors.ios_like.ports import port_layers
from emu.vendors.ios_like.sections import Grammar, interface_grammar, parse_sections
from emu.vendors.ios_like.statements import split_statements
from emu.vendors.ios_like.wred import write_ramp

_QOS = {"qos": r"service-profile |(uc-)?tx-queue "}


class EosWriter(Writer):
    profile_name = "ROCE_ECN"
    port_name = "Ethernet{}"
    comment_prefix = "!"

    def write_marking(self, marking: Marking, unit_sizes: UnitSizes) -> list[str]:
        """EOS has no separate ECN flag: `random-detect ecn` marks, and `random-detect drop` drops."""
        marks = marking.marks.value
        tail = write_ramp(marking, UNITS, unit_sizes)
        if marking.pmax.value is not None:
            tail += f" {'max-mark' if marks else 'drop'}-probability {whole_percent(marking.pmax)}"
        if marking.weight:
            tail += f" weight {marking.weight.value}"
        drop = f"random-detect drop{marking.vendor_data.get('precedence', '')}"
        body = (
            [f"no {drop}"] if marking.vendor_data.get("action") == "drop" and (marks or not marking.drops.value) else []
        )
        body.append(f"random-detect ecn {tail}" if marks else "no random-detect ecn")
        if marking.drops.value and not marks:
            body.append(f"{drop} {tail}")
        return _under_queues(marking, body)

    def remove_marking(self, marking: Marking) -> list[str]:
        return _under_queues(marking, [f"no random-detect {'ecn' if marking.marks.value else 'drop'}"])

    def attach_copy(self, copy: PolicyCopy, unit_sizes: UnitSizes) -> list[str]:
        """A port's own statement overrides that of its profile, so nothing needs copying."""
        return self.write_marking(_on_ports(copy.marking, copy), unit_sizes)

    def detach_copy(self, copy: PolicyCopy, unit_sizes: UnitSizes) -> list[str]:
        if copy.original and copy.original.vendor_data["holder"] == "interface":
            return self.write_marking(_on_ports(copy.original, copy), unit_sizes)
        return self.remove_marking(_on_ports(copy.marking, copy))

    def read_queuing(self, files: list[list[str]]) -> QueuingPolicies:
        """A member of a port-channel is configured on the port-channel, unless only the member has QoS settings."""
        grammar = Grammar("", "", inner=(interface_grammar(_QOS), Grammar("profile", r"qos profile (\S+)$", _QOS)))
        layers = port_layers(parse_sections(split_statements(files[0]), grammar, PORT_NAMES), PORT_NAMES)
        holders = {
            port: next((layer for layer in stack if layer.get("qos")), stack[0]) for port, stack in layers.items()
        }
        return QueuingPolicies({port: PolicyBinding(holder.name) for port, holder in holders.items()})


def _on_ports(marking: Marking, copy: PolicyCopy) -> Marking:
    example = copy.original or next(iter(copy.queuing.markings), None)
    vendor_data = {"holder": "interface", "queue": example.vendor_data["queue"]} if example else {}
    if marking.vendor_data.get("holder") == "interface":
        vendor_data = {key: value for key, value in marking.vendor_data.items() if key != "interfaces"}
    return replace(marking, queues=copy.marking.queues, ports=copy.interfaces, vendor_data=vendor_data)


def _under_queues(marking: Marking, body: list[str]) -> list[str]:
    """A new marking goes under the port itself, so that the port's profile and its PFC do not change."""
    keyword = marking.vendor_data.get("queue", "tx-queue")
    queues = [
        line
        for queue in marking.queues
        for line in (f"   {keyword} {queue}", *(f"      {command}" for command in body))
    ]
    holder = marking.vendor_data.get("holder")
    if holder == "qos profile":
        return [f"qos profile {marking.profile}", *queues]
    if holder == "interface profile":
        return [f"interface profile {marking.profile}", *(f"   command {line.strip()}" for line in queues)]
    note = [] if holder else ["! On a platform with separate unicast queues, write uc-tx-queue in place of tx-queue."]
    return note + PORT_NAMES.configure(marking.vendor_data.get("interfaces", "").split() or marking.ports, queues)

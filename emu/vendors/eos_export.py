"""Writes the EOS commands that put a marking in force. The reader fills the `address` that they go by."""

from emu.vendors.attachment import whole_percent
from emu.vendors.eos import NAMES, UNITS
from emu.vendors.ios_policies import (
    write_ramp,
)
from emu.vendors.model import Marking
from emu.vendors.units import Scales


def export(wanted: Marking, scales: Scales) -> list[str]:
    """EOS has no flag: the statement itself either marks or drops."""
    marks = wanted.marks.value
    tail = write_ramp(wanted, UNITS, scales)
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

"""Writes the `tc` commands that put a marking in force. `tc.py` fills the `address` that they go by."""

import math
import shlex
from dataclasses import replace

from emu.vendors.base.model import ALL_PORTS, Marking
from emu.vendors.base.queuing import Binding, Egress, Move
from emu.vendors.base.units import SPECTRUM_STEP_CELLS, UnitSizes
from emu.vendors.linux.commands import CLASSES, play
from emu.vendors.parsing.tree import MAX_BYTES

NEW_NAME = "red"
PORT_NAME = "swp{}"
COMMENT = "#"
MOST_PROBABILITY = 0.9999  # tc scales it by 2^32 into 32 bits, so 1.0 becomes 0, and the kernel then picks its own
_AVERAGE_PACKET_BYTES = 1000
_PLACEHOLDER_PORT = "swp1"


def read_egress(lines: list[str]) -> Egress:
    """A port's policy is the handle of the qdisc whose bands are its traffic classes."""
    return Egress(
        {
            port: Binding(port, f"{qdisc.handle:x}")
            for port, device in play(lines).devices.items()
            for qdisc in device.qdiscs.values()
            if qdisc.kind in ("ets", "prio") and qdisc.handle
        }
    )


def export(wanted: Marking, unit_sizes: UnitSizes) -> list[str]:
    if not wanted.marks.value and not wanted.drops.value:
        return withdraw(wanted)  # a RED qdisc does one or the other
    ports, lines = _ports(wanted)
    options = _written_options(wanted, unit_sizes)
    if wanted.pmax.value is None:
        lines.append("# The probability is not known. Add it, or tc sets 0.02.")
    if not wanted.address:
        lines.append("# A port that has a root qdisc refuses the new one. Adapt the parent of red to that qdisc.")
    for port in ports:
        if not wanted.address:
            lines.append(f"tc qdisc add dev {port} root handle 1: ets bands 8 strict 8 priomap 7 6 5 4 3 2 1 0")
        for queue in wanted.queues:
            lines.append(f"tc qdisc replace dev {port} {_parent(wanted, queue)} red {options}  # traffic class {queue}")
    return lines


def withdraw(added: Marking) -> list[str]:
    ports, lines = _ports(added)
    lines += [f"tc qdisc del dev {port} {_parent(added, queue)}" for port in ports for queue in added.queues]
    if not added.address:
        lines += ["# Only where the root qdisc was new too:", *(f"# tc qdisc del dev {port} root" for port in ports)]
    return lines


def attach_copy(move: Move, unit_sizes: UnitSizes) -> list[str]:
    """Each port has a qdisc of its own already."""
    return export(_under_bands(move), unit_sizes)


def detach_copy(move: Move, unit_sizes: UnitSizes) -> list[str]:
    if move.original is None:
        return withdraw(_under_bands(move))
    return export(replace(move.original, ports=move.wanted.ports, queues=move.wanted.queues), unit_sizes)


def _under_bands(move: Move) -> Marking:
    if move.original or move.policy is None:
        return move.wanted
    parents = {f"parent_{queue}": f"parent {move.policy}:{CLASSES - queue}" for queue in move.wanted.queues}
    return replace(move.wanted, address=parents)


def _ports(marking: Marking) -> tuple[list[str], list[str]]:
    """The ports, and any comment on them."""
    ports = [shlex.quote(port) for port in marking.ports if port != ALL_PORTS]
    return ports or [_PLACEHOLDER_PORT], [] if ports else [f"# Repeat for each port in place of {_PLACEHOLDER_PORT}."]


def _parent(marking: Marking, queue: int) -> str:
    return marking.address.get(f"parent_{queue}", f"parent 1:{CLASSES - queue}")


def _written_options(wanted: Marking, unit_sizes: UnitSizes) -> str:
    """What is new is rounded up as mlxsw would. The file's own values stay, so that a rollback is exact."""
    old = wanted.address
    low, high = round(wanted.kmin.value.amount), round(wanted.kmax.value.amount)
    limit, packet, burst = int(old.get("limit", 0)), int(old.get("avpkt", 0)), old.get("burst")
    unchanged = (str(low), str(high)) == (old.get("min"), old.get("max"))
    if not unchanged:
        step_bytes = SPECTRUM_STEP_CELLS * unit_sizes.cell_bytes if unit_sizes.cell_bytes else 1
        low, high = (max(math.ceil(each / step_bytes), 1) * step_bytes for each in (low, max(low, high)))
    if not limit or (limit <= high and not unchanged):
        limit = min(4 * high, MAX_BYTES)
    if not packet or not unchanged:
        # The least burst that tc accepts gives the least averaging, where RED runs in software.
        packet = max(min(packet or _AVERAGE_PACKET_BYTES, low), 1)
        burst = str(math.ceil(low / packet))
    words = ["limit", limit, "min", low, "max", high, "avpkt", packet, *(["burst", burst] if burst else [])]
    pmax = wanted.pmax.value
    if pmax is not None:
        rounded = min(max(math.ceil(round(pmax * 100, 6)), 1) / 100, MOST_PROBABILITY)
        words += ["probability", pmax if wanted.pmax.line or wanted.pmax.default else rounded]
    words += ["bandwidth", old["bandwidth"]] if "bandwidth" in old else []
    words += ["ecn", *["harddrop"] * wanted.drops.value] if wanted.marks.value else []
    words += [flag for flag in old.get("flags", "").split() if flag != "nodrop" or wanted.marks.value]
    return shlex.join(map(str, words))


def join(blocks: list[list[str]]) -> list[str]:
    return [line for block in blocks for line in block]

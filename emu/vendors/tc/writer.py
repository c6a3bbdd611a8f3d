"""Writes the `tc` commands that set ECN thresholds."""

import math
import shlex
from dataclasses import replace

from emu.vendors.base.model import ALL_PORTS, Marking
from emu.vendors.base.queuing import PolicyBinding, PolicyCopy, QueuingPolicies
from emu.vendors.base.units import SPECTRUM_STEP_CELLS, UnitSizes
from emu.vendors.base.writer import Writer
from emu.vendors.linux.commands import interpret_script
from emu.vendors.linux.devices import TRAFFIC_CLASSES
from emu.vendors.parsing.values import MAX_BYTES

MAX_PROBABILITY = 0.9999  # tc scales it by 2^32 into 32 bits, so 1.0 becomes 0, and the kernel then picks its own
_AVERAGE_PACKET_BYTES = 1000
_PLACEHOLDER_PORT = "swp1"


class TcWriter(Writer):
    profile_name = "red"
    port_name = "swp{}"
    comment_prefix = "#"

    def write_marking(self, marking: Marking, unit_sizes: UnitSizes) -> list[str]:
        if not marking.marks.value and not marking.drops.value:
            return self.remove_marking(marking)  # a RED qdisc always marks or drops, so it has to go
        ports, lines = _ports(marking)
        options = _red_arguments(marking, unit_sizes)
        if marking.pmax.value is None:
            lines.append("# The probability is not known. Add it, or tc sets 0.02.")
        if not marking.vendor_data:
            lines.append(
                "# A port that already has a root qdisc refuses a new one. In that case, make that qdisc the parent "
                "of red."
            )
        for port in ports:
            if not marking.vendor_data:
                lines.append(f"tc qdisc add dev {port} root handle 1: ets bands 8 strict 8 priomap 7 6 5 4 3 2 1 0")
            for queue in marking.queues:
                lines.append(
                    f"tc qdisc replace dev {port} {_parent(marking, queue)} red {options}  # traffic class {queue}"
                )
        return lines

    def remove_marking(self, marking: Marking) -> list[str]:
        ports, lines = _ports(marking)
        lines += [f"tc qdisc del dev {port} {_parent(marking, queue)}" for port in ports for queue in marking.queues]
        if not marking.vendor_data:
            lines += [
                "# If the export added the root qdisc too, also run:",
                *(f"# tc qdisc del dev {port} root" for port in ports),
            ]
        return lines

    def attach_copy(self, copy: PolicyCopy, unit_sizes: UnitSizes) -> list[str]:
        """Each port has its own qdisc already, so nothing needs copying."""
        return self.write_marking(_under_port_bands(copy), unit_sizes)

    def detach_copy(self, copy: PolicyCopy, unit_sizes: UnitSizes) -> list[str]:
        if copy.original is None:
            return self.remove_marking(_under_port_bands(copy))
        return self.write_marking(
            replace(copy.original, ports=copy.marking.ports, queues=copy.marking.queues), unit_sizes
        )

    def read_queuing(self, files: list[list[str]]) -> QueuingPolicies:
        """A port's policy is the handle of the qdisc whose bands are its traffic classes."""
        return QueuingPolicies(
            {
                port: PolicyBinding(port, f"{qdisc.handle:x}")
                for port, device in interpret_script(files[0]).devices.items()
                for qdisc in device.qdiscs.values()
                if qdisc.kind in ("ets", "prio") and qdisc.handle
            }
        )


def _under_port_bands(copy: PolicyCopy) -> Marking:
    if copy.original or copy.policy is None:
        return copy.marking
    parents = {f"parent_{queue}": f"parent {copy.policy}:{TRAFFIC_CLASSES - queue}" for queue in copy.marking.queues}
    return replace(copy.marking, vendor_data=parents)


def _ports(marking: Marking) -> tuple[list[str], list[str]]:
    """The ports, and any comment on them."""
    ports = [shlex.quote(port) for port in marking.ports if port != ALL_PORTS]
    return ports or [_PLACEHOLDER_PORT], [] if ports else [f"# Repeat for each port in place of {_PLACEHOLDER_PORT}."]


def _parent(marking: Marking, queue: int) -> str:
    return marking.vendor_data.get(f"parent_{queue}", f"parent 1:{TRAFFIC_CLASSES - queue}")


def _red_arguments(marking: Marking, unit_sizes: UnitSizes) -> str:
    """New values are rounded up as mlxsw would. The file's own values stay, so that a rollback is exact."""
    old = marking.vendor_data
    low, high = round(marking.kmin.value.amount), round(marking.kmax.value.amount)
    limit, packet, burst = int(old.get("limit", 0)), int(old.get("avpkt", 0)), old.get("burst")
    unchanged = (str(low), str(high)) == (old.get("min"), old.get("max"))
    if not unchanged:
        step_bytes = SPECTRUM_STEP_CELLS * unit_sizes.cell_bytes if unit_sizes.cell_bytes else 1
        low, high = (max(math.ceil(size_bytes / step_bytes), 1) * step_bytes for size_bytes in (low, max(low, high)))
    if not limit or (limit <= high and not unchanged):
        limit = min(4 * high, MAX_BYTES)
    if not packet or not unchanged:
        # The least burst that tc accepts gives the least averaging, where RED runs in software.
        packet = max(min(packet or _AVERAGE_PACKET_BYTES, low), 1)
        burst = str(math.ceil(low / packet))
    words = ["limit", limit, "min", low, "max", high, "avpkt", packet, *(["burst", burst] if burst else [])]
    pmax = marking.pmax.value
    if pmax is not None:
        rounded = min(max(math.ceil(round(pmax * 100, 6)), 1) / 100, MAX_PROBABILITY)
        words += ["probability", pmax if marking.pmax.line or marking.pmax.default else rounded]
    words += ["bandwidth", old["bandwidth"]] if "bandwidth" in old else []
    words += ["ecn", *["harddrop"] * marking.drops.value] if marking.marks.value else []
    words += [flag for flag in old.get("flags", "").split() if flag != "nodrop" or marking.marks.value]
    return shlex.join(map(str, words))

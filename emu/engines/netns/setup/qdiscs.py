"""A switch port's queues: HTB at the link's rate, with a class per slice for each priority that is in use.

Under each class sits a TBF that serves as the PFC gate, and under that the kernel's RED if it is the marker.
No qdisc ever drops: the BPF program admits or refuses.
"""

import socket
import struct
from collections.abc import Sequence
from typing import Any

from emu.core import roce
from emu.engines.netns.bpf import layout, numbering
from emu.engines.netns.dilation import Dilation
from emu.engines.netns.setup.red import add_red
from emu.plan.ports import QUANTUM_BYTES, PortPlan

OVERHEAD_BYTES = roce.FCS_BYTES + roce.PREAMBLE_IFG_BYTES
_ROOT = 0x10000
_LINK_CLASS = 0x10001
_NO_LIMIT = 1 << 30
_TOKEN_RATE = 100  # bytes a second: a class must have a rate of its own, but all it sends is borrowed from the link
_FLUSH_RATE = 2_000_000_000
_WEIGHTED_LEVEL = 7  # HTB serves its levels in order, from 0
_RED_HANDLES = 0x100 << 16  # above those of the gates
_INGRESS_HOOK, _EGRESS_HOOK = "ffff:fff2", "ffff:fff3"


def attach_hooks(routing: Any, ifindex: int, *, ingress: int | None = None, egress: int | None = None) -> None:
    routing.tc("add", "clsact", ifindex)
    for parent, program in ((_INGRESS_HOOK, ingress), (_EGRESS_HOOK, egress)):
        if program is not None:
            routing.tc("add-filter", "bpf", ifindex, ":1", fd=program, name="emu", parent=parent, direct_action=True)


def _classes(port: PortPlan, priority: int) -> list[int]:
    """A strict priority has one class for all slices."""
    assert port.switch is not None
    slices = len(port.switch.pool_bytes) if port.quanta_bytes[priority] else 1
    return [numbering.htb_class_id(priority, number) for number in range(slices)]


def _leaf_handle(class_id: int) -> int:
    return (class_id & 0xFFFF) << 16


def add_queues(routing: Any, port: PortPlan, priorities: Sequence[int], dilation: Dilation) -> None:
    ifindex = numbering.macvlan_ifindex(port.index)
    rate = dilation.bytes_per_second(port.rate_bps)
    routing.tc("add", "htb", ifindex, _ROOT, default=layout.CONTROL_CLASS & 0xFFFF)
    _shape(routing, "add-class", port, priorities, rate, rate * dilation.qdisc_slack_ns / 1e9)
    routing.tc(
        "add", "pfifo", ifindex, _leaf_handle(layout.CONTROL_CLASS), parent=layout.CONTROL_CLASS, limit=_NO_LIMIT
    )
    link = next(found for found in routing.get_classes(ifindex) if found["handle"] == _LINK_CLASS)
    shaping = link.get_nested("TCA_OPTIONS", "TCA_HTB_PARMS")
    if (shaping["rate"], shaping["rate_overhead"]) != (min(rate, 0xFFFFFFFF), OVERHEAD_BYTES):
        raise OSError(f"HTB on {port.name} took the rate {shaping['rate']} B/s, not {rate}")


def add_red_markers(routing: Any, port: PortPlan, priority: int) -> None:
    """Under the priority's gates, which must be there already. A gate that shuts or opens keeps its child."""
    marker = port.markers[priority]
    if marker and marker.red_weight_log:
        for gate in map(_leaf_handle, _classes(port, priority)):
            add_red(routing, numbering.macvlan_ifindex(port.index), _RED_HANDLES + gate, gate + 1, marker)


def flush_queues(routing: Any, port: PortPlan, priorities: Sequence[int]) -> None:
    """Let all that is queued out at once."""
    _shape(routing, "change-class", port, priorities, _FLUSH_RATE, _FLUSH_RATE / 100)


def _shape(
    routing: Any, command: str, port: PortPlan, priorities: Sequence[int], rate: int, burst_bytes: float
) -> None:
    ifindex = numbering.macvlan_ifindex(port.index)
    shared = {"ceil": rate, "cburst": burst_bytes, "overhead": OVERHEAD_BYTES}

    def leaf(class_id: int, level: int, quantum_bytes: int) -> None:
        own = {"rate": _TOKEN_RATE, "burst": 1, "prio": level, "quantum": quantum_bytes or QUANTUM_BYTES}
        routing.tc(command, "htb", ifindex, class_id, parent=_LINK_CLASS, **own, **shared)

    link = {"rate": rate, "burst": burst_bytes, "quantum": QUANTUM_BYTES}
    routing.tc(command, "htb", ifindex, _LINK_CLASS, parent=_ROOT, **link, **shared)
    leaf(layout.CONTROL_CLASS, 0, 0)
    strict = sorted((priority for priority in priorities if not port.quanta_bytes[priority]), reverse=True)
    for priority in priorities:
        level = strict.index(priority) if priority in strict else _WEIGHTED_LEVEL
        for class_id in _classes(port, priority):
            leaf(class_id, level, port.quanta_bytes[priority])


class PauseQdisc:
    """Holds or releases one priority of a port. Its messages are encoded once: pyroute2 is too slow for each pause."""

    def __init__(self, port: PortPlan, priority: int, netlink: socket.socket) -> None:
        self._netlink = netlink
        ifindex = numbering.macvlan_ifindex(port.index)
        classes = _classes(port, priority)
        self._messages = {
            shut: b"".join(_tbf_message(ifindex, class_id, shut) for class_id in classes) for shut in (False, True)
        }
        self.set(shut=False)
        raise_netlink_error(netlink)

    def set(self, shut: bool) -> None:
        self._netlink.send(self._messages[shut])


def raise_netlink_error(netlink: socket.socket) -> None:
    """The kernel answers these messages only when one fails."""
    try:
        reply = netlink.recv(4096, socket.MSG_DONTWAIT)
    except BlockingIOError:
        return
    raise OSError(-struct.unpack_from("i", reply, 16)[0], "the kernel refused a TBF qdisc")


def _tbf_message(ifindex: int, class_id: int, shut: bool) -> bytes:
    new_qdisc, request_and_create = 36, 0x401
    kind_attribute, options_attribute, parameters_attribute, burst_attribute = 1, 2, 1, 6

    def attribute(code: int, value: bytes) -> bytes:
        return struct.pack("HH", 4 + len(value), code) + value

    def parameters(rate: int, least_frame_bytes: int, bucket_ticks: int) -> bytes:
        rate_spec = struct.Struct("BBHhHI")
        rates = rate_spec.pack(0, 1, 0, -1, least_frame_bytes, rate) + rate_spec.pack(0, 1, 0, -1, 0, 0)
        return attribute(parameters_attribute, rates + struct.pack("III", _NO_LIMIT, bucket_ticks, 0))

    if shut:
        # Any frame costs 6.5 s of tokens and the bucket holds 1 s, so nothing leaks; yet a frame fits, so none drops.
        options = parameters(10_000, 0xFFFF, 10**9 // 64)
    else:
        options = parameters(4_000_000_000, 0, 0) + attribute(burst_attribute, struct.pack("I", 1 << 20))
    body = struct.pack("BxxxiIII", 0, ifindex, _leaf_handle(class_id), class_id, 0)
    body += attribute(kind_attribute, b"tbf\0") + attribute(options_attribute, options)
    return struct.pack("IHHII", 16 + len(body), new_qdisc, request_and_create, 0, 0) + body

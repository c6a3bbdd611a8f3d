"""A switch port's queues: HTB at the link's rate, with a class for each buffer slice of each priority in use.

Under each class is a token bucket filter (TBF) that holds frames while PFC pauses the priority. Under that is the
kernel's RED, if the scenario marks with it. No qdisc ever drops a frame: the BPF program decides on admission.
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
_LEAF_RATE = 100  # bytes a second. A leaf class must have a rate, but it borrows all it sends from the link class
_FLUSH_RATE = 2_000_000_000
_WEIGHTED_LEVEL = 7  # HTB serves its levels in order, from 0
_FIRST_RED_HANDLE = 0x100 << 16  # above the handles of the TBF qdiscs
_INGRESS_HOOK, _EGRESS_HOOK = "ffff:fff2", "ffff:fff3"


def attach_hooks(ipr: Any, ifindex: int, *, ingress: int | None = None, egress: int | None = None) -> None:
    ipr.tc("add", "clsact", ifindex)
    for parent, program in ((_INGRESS_HOOK, ingress), (_EGRESS_HOOK, egress)):
        if program is not None:
            ipr.tc("add-filter", "bpf", ifindex, ":1", fd=program, name="emu", parent=parent, direct_action=True)


def _htb_class_ids(port: PortPlan, priority: int) -> list[int]:
    """A strict priority has one class for all slices."""
    assert port.switch is not None
    slices = 1 if port.is_strict(priority) else len(port.switch.pool_bytes)
    return [numbering.htb_class_id(priority, number) for number in range(slices)]


def _leaf_handle(class_id: int) -> int:
    return (class_id & 0xFFFF) << 16


def add_queues(ipr: Any, port: PortPlan, priorities: Sequence[int], dilation: Dilation) -> None:
    ifindex = numbering.macvlan_ifindex(port.index)
    rate = dilation.bytes_per_second(port.rate_bps)
    ipr.tc("add", "htb", ifindex, _ROOT, default=layout.CONTROL_CLASS & 0xFFFF)
    _configure_htb(ipr, "add-class", port, priorities, rate, rate * dilation.qdisc_slack_ns / 1e9)
    ipr.tc("add", "pfifo", ifindex, _leaf_handle(layout.CONTROL_CLASS), parent=layout.CONTROL_CLASS, limit=_NO_LIMIT)
    link = next(htb_class for htb_class in ipr.get_classes(ifindex) if htb_class["handle"] == _LINK_CLASS)
    shaping = link.get_nested("TCA_OPTIONS", "TCA_HTB_PARMS")
    if (shaping["rate"], shaping["rate_overhead"]) != (min(rate, 0xFFFFFFFF), OVERHEAD_BYTES):
        raise OSError(f"HTB on {port.name} took the rate {shaping['rate']} B/s, not {rate}")


def add_red_markers(ipr: Any, port: PortPlan, priority: int) -> None:
    """Add RED under the priority's TBF qdiscs, which must exist already. A TBF keeps its child when it is paused."""
    ifindex, marker = numbering.macvlan_ifindex(port.index), port.markers[priority]
    if marker and marker.red_weight_log:
        for pause_handle in map(_leaf_handle, _htb_class_ids(port, priority)):
            add_red(ipr, ifindex, _FIRST_RED_HANDLE + pause_handle, pause_handle + 1, marker)


def flush_queues(ipr: Any, port: PortPlan, priorities: Sequence[int]) -> None:
    """Raise the port's rate so far that its queues empty at once."""
    _configure_htb(ipr, "change-class", port, priorities, _FLUSH_RATE, _FLUSH_RATE / 100)


def _configure_htb(
    ipr: Any, command: str, port: PortPlan, priorities: Sequence[int], rate: int, burst_bytes: float
) -> None:
    ifindex = numbering.macvlan_ifindex(port.index)
    common_options = {"ceil": rate, "cburst": burst_bytes, "overhead": OVERHEAD_BYTES}

    def configure_leaf(class_id: int, level: int, quantum_bytes: int) -> None:
        leaf_options = {"rate": _LEAF_RATE, "burst": 1, "prio": level, "quantum": quantum_bytes or QUANTUM_BYTES}
        ipr.tc(command, "htb", ifindex, class_id, parent=_LINK_CLASS, **leaf_options, **common_options)

    link = {"rate": rate, "burst": burst_bytes, "quantum": QUANTUM_BYTES}
    ipr.tc(command, "htb", ifindex, _LINK_CLASS, parent=_ROOT, **link, **common_options)
    configure_leaf(layout.CONTROL_CLASS, 0, 0)
    strict = sorted((priority for priority in priorities if port.is_strict(priority)), reverse=True)
    for priority in priorities:
        level = strict.index(priority) if priority in strict else _WEIGHTED_LEVEL
        for class_id in _htb_class_ids(port, priority):
            configure_leaf(class_id, level, port.quanta_bytes[priority])


class PauseQdisc:
    """Pauses and resumes one priority of a port, by changing its TBF qdiscs.

    The netlink messages are encoded in advance, because pyroute2 is too slow to use for every pause.
    """

    def __init__(self, port: PortPlan, priority: int, netlink: socket.socket) -> None:
        self._netlink = netlink
        ifindex = numbering.macvlan_ifindex(port.index)
        classes = _htb_class_ids(port, priority)
        self._messages = {
            paused: b"".join(_tbf_message(ifindex, class_id, paused) for class_id in classes)
            for paused in (False, True)
        }
        self.set_paused(False)
        raise_netlink_error(netlink)

    def set_paused(self, paused: bool) -> None:
        self._netlink.send(self._messages[paused])


def raise_netlink_error(netlink: socket.socket) -> None:
    """Raise if a TBF message failed. The kernel replies to these messages only on failure."""
    try:
        reply = netlink.recv(4096, socket.MSG_DONTWAIT)
    except BlockingIOError:
        return
    raise OSError(-struct.unpack_from("i", reply, 16)[0], "the kernel refused a TBF qdisc")


def _tbf_message(ifindex: int, class_id: int, paused: bool) -> bytes:
    new_qdisc, request_and_create = 36, 0x401
    kind_attribute, options_attribute, parameters_attribute, burst_attribute = 1, 2, 1, 6

    def attribute(code: int, value: bytes) -> bytes:
        return struct.pack("HH", 4 + len(value), code) + value

    def parameters(rate: int, min_frame_bytes: int, bucket_ticks: int) -> bytes:
        rate_spec = struct.Struct("BBHhHI")
        rates = rate_spec.pack(0, 1, 0, -1, min_frame_bytes, rate) + rate_spec.pack(0, 1, 0, -1, 0, 0)
        return attribute(parameters_attribute, rates + struct.pack("III", _NO_LIMIT, bucket_ticks, 0))

    if paused:
        # Every frame is charged 6.5 s of tokens and the bucket holds 1 s, so none leaves. TBF drops only frames whose
        # real size exceeds the bucket, so none is dropped.
        options = parameters(10_000, 0xFFFF, 10**9 // 64)
    else:
        options = parameters(4_000_000_000, 0, 0) + attribute(burst_attribute, struct.pack("I", 1 << 20))
    body = struct.pack("BxxxiIII", 0, ifindex, _leaf_handle(class_id), class_id, 0)
    body += attribute(kind_attribute, b"tbf\0") + attribute(options_attribute, options)
    return struct.pack("IHHII", 16 + len(body), new_qdisc, request_and_create, 0, 0) + body

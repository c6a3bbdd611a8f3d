"""Tries each kernel feature that the engine needs, and names any that is missing. Run it only in new namespaces."""

import errno
import socket
import time
from collections.abc import Callable
from typing import Any

from pyroute2 import IPRoute, NetlinkError

from emu.engines.base import Requirement
from emu.engines.netns.bpf import layout, numbering
from emu.engines.netns.bpf.switch import BpfSwitch
from emu.engines.netns.dilation import Dilation
from emu.engines.netns.setup import qdiscs
from emu.engines.netns.setup.evpn import add_segment
from emu.engines.netns.setup.fabric import WAKEUP_HEADER, packet_socket
from emu.engines.netns.setup.red import add_red
from emu.plan.model import Plan
from emu.plan.ports import EcnPlan

_PRIORITY = 3
_LOOPBACK, _ROOT_PARENT = 1, 0xFFFFFFFF
_OTHER_KERNEL = "use a distribution's stock kernel, 5.15 or later, or the VM that `vagrant up` builds"


def probe_switch_port(plan: Plan) -> list[Requirement]:
    """Build one switch port step by step. Each step needs the earlier ones, so stop at the first failure."""
    port = next(port for port in plan.ports if port.switch)
    veth, macvlan = numbering.veth_ifindex(port.index), numbering.macvlan_ifindex(port.index)
    dilation = Dilation(1000)
    programs: dict[str, int] = {}
    with IPRoute() as ipr:

        def add_macvlan() -> None:
            ipr.link("add", ifname="macvlan", index=macvlan, kind="macvlan", link=veth, macvlan_mode="passthru")
            for name in ("peer", "veth", "macvlan"):
                ipr.link("set", ifname=name, state="up")

        steps: list[tuple[str, str, Callable[[], object]]] = [
            ("veth links", "veth", lambda: ipr.link("add", ifname="veth", index=veth, kind="veth", peer="peer")),
            ("macvlan links", "macvlan", add_macvlan),
            ("policy routing", "", lambda: ipr.rule("add", fwmark=1, table=1, priority=1)),
            ("the HTB qdisc", "sch_htb", lambda: qdiscs.add_queues(ipr, port, [_PRIORITY], dilation)),
            (
                "a TBF qdisc that holds frames",
                "sch_tbf",
                lambda: _check_pause_holds_frames(ipr, qdiscs.PauseQdisc(port, _PRIORITY, _netlink_socket())),
            ),
            ("the BPF program", "", lambda: programs.update(BpfSwitch(plan, dilation, None).programs)),
            (
                "tc-BPF filters",
                "sch_ingress cls_bpf",
                lambda: qdiscs.attach_hooks(ipr, veth, egress=programs["dequeue"]),
            ),
        ]
        requirements: list[Requirement] = []
        for name, modules, step in steps:
            try:
                step()
            except (OSError, NetlinkError) as error:
                remedy = f"try `sudo modprobe -a {modules}`, or {_OTHER_KERNEL}" if modules else _OTHER_KERNEL
                return [*requirements, Requirement(name, f"this kernel refused it ({error})", remedy)]
            requirements.append(Requirement(name))
    return requirements


def probe_vtep() -> Requirement:
    name = "VXLAN devices and bridges, for `overlay: evpn`"
    try:
        add_segment(1, "198.19.128.1", 1500, {})
    except OSError as error:
        return Requirement(
            name, f"this kernel refused them ({error})", f"try `sudo modprobe -a vxlan bridge`, or {_OTHER_KERNEL}"
        )
    return Requirement(name)


def probe_red() -> Requirement:
    name = "the RED qdisc, for `switch.ecn.marker: red`"
    marker = EcnPlan(100_000, 400_000, 0.2, at_enqueue=True, sends_cnps=False, red_weight_log=1)
    try:
        with IPRoute() as ipr:
            ipr.link("set", index=_LOOPBACK, state="up")
            add_red(ipr, _LOOPBACK, 0x10000, _ROOT_PARENT, marker)
    except (OSError, NetlinkError) as error:
        problem = "has none" if error.args[0] == errno.ENOENT else f"refused it ({error})"
        return Requirement(name, f"this kernel {problem}", f"try `sudo modprobe sch_red`, or {_OTHER_KERNEL}")
    return Requirement(name)


def _netlink_socket() -> socket.socket:
    return socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE)


def _check_pause_holds_frames(ipr: Any, pause_qdisc: qdiscs.PauseQdisc) -> None:
    """Some kernels accept TBF's `mpu` and ignore it, which would let paused traffic through."""
    for name in ("peer", "veth", "macvlan"):
        ipr.link("get", ifname=name)
    with packet_socket("macvlan") as sender, socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0) as receiver:
        receiver.bind(("peer", layout.WAKEUP_ETHERTYPE))
        sender.setsockopt(socket.SOL_SOCKET, socket.SO_PRIORITY, numbering.htb_class_id(_PRIORITY, 0))
        pause_qdisc.set_paused(True)
        sender.send(WAKEUP_HEADER + bytes(46))
        time.sleep(0.005)
        try:
            receiver.recv(64, socket.MSG_DONTWAIT)
        except BlockingIOError:
            return
    raise OSError("a frame passed through a paused TBF qdisc")

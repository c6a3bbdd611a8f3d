"""Makes the leaves VTEPs: a bridge and a VXLAN device per tenant, whose remote entries come from BGP alone.

Nothing learns from frames and nothing floods. A leaf is told only the MACs of its own hosts. FRR advertises those, and
installs the other leaves' in the kernel. It is then killed, before any queue or BPF program is attached: the kernel
keeps the entries, and no packet of BGP's can disturb the run.
"""

import json
import subprocess
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from pyroute2 import IPRoute

from emu.engines.netns.bpf import numbering
from emu.engines.netns.routes import vtep_paths
from emu.engines.netns.setup import frr
from emu.engines.netns.setup.namespace import in_namespace
from emu.errors import CannotRunError
from emu.plan.model import Plan
from emu.recording.model import LearntRoute
from emu.wire.addresses import VXLAN_UDP_PORT, tenant_mac, vtep_ip
from emu.wording import listed

TIMEOUT_S = 20.0
_TIMEOUT_PER_VTEP_S = 1.0
_POLL_S = 0.05
_LOOPBACK = 1
_ANY_MAC = "00:00:00:00:00:00"


def add_segment(vni: int, address: str, mtu_bytes: int, hosts: dict[str, str]) -> None:
    """One tenant on the present namespace's leaf. `hosts` has the MAC behind each of its ports."""
    bridge, tunnel = f"br{vni}", f"vni{vni}"
    vxlan = f"id {vni} local {address} dstport {VXLAN_UDP_PORT} srcport 49152 65535 tos inherit df set noudpcsum"
    commands = [
        f"link add {bridge} type bridge mcast_snooping 0",
        f"link add {tunnel} mtu {mtu_bytes} type vxlan {vxlan} nolearning",
    ]
    for device in (tunnel, *hosts):
        commands += [
            f"link set {device} master {bridge} up",
            f"link set {device} type bridge_slave learning off flood off",
        ]
    _batch("ip", [*commands, f"link set {bridge} up", f"link show {bridge}"])
    _batch("bridge", [f"fdb add {mac} dev {device} master static" for device, mac in hosts.items()])


def _batch(program: str, commands: list[str]) -> str:
    """pyroute2 would drop in silence those options that it does not know."""
    arguments = [program, "-json", "-batch", "-"]
    done = subprocess.run(arguments, input="\n".join(commands), capture_output=True, text=True, check=False)
    if done.returncode:
        raise OSError(f"`{program}` could not set up a VTEP: {' '.join(done.stderr.split())}")
    return done.stdout


class EvpnOverlay:
    def __init__(self, plan: Plan, node_pids: dict[str, int]) -> None:
        self._plan = plan
        self._host_ports = {port.peer: port for port in plan.ports if port.peer in plan.tenant_of}
        self._pids = {port.node: node_pids[port.node] for port in self._host_ports.values()}
        self._addresses = {leaf: vtep_ip(plan, leaf) for leaf in self._pids}
        self._sessions = set(vtep_paths(plan))
        self._daemons: list[frr.Daemon] = []

    def bring_up(self, mtu_bytes: int) -> list[LearntRoute]:
        """What BGP put into the leaves' kernels, read after FRR has gone."""
        for leaf, pid in self._pids.items():
            with in_namespace(pid), IPRoute() as routing:
                self._add_devices(routing, leaf, mtu_bytes)
            frr.make_private_folders(pid)
        with ExitStack() as bgpds, ExitStack() as zebras:  # zebra goes first, or it would remove a dead bgpd's routes
            for leaf in self._pids:
                zebras.callback(self._start(leaf, "zebra", "").kill)
            self._wait(self._silent_zebras, "FRR's zebra did not start")
            for leaf, address in self._addresses.items():
                neighbours = [self._addresses[other] for other in self._pids if (leaf, other) in self._sessions]
                bgpds.callback(self._start(leaf, "bgpd", frr.bgp_configuration(address, neighbours)).kill)
            self._wait(self._missing_routes, "BGP EVPN did not converge")
        return [route for leaf in self._pids for route in self._read_routes(leaf)]

    def _add_devices(self, routing: Any, leaf: str, mtu_bytes: int) -> None:
        routing.link("set", index=_LOOPBACK, state="up")
        routing.addr("add", index=_LOOPBACK, address=self._addresses[leaf], prefixlen=32)
        for tenant in self._plan.tenants:
            ports = [self._host_ports[host] for host in tenant.hosts if self._host_ports[host].node == leaf]
            if hosts := {numbering.macvlan_name(port.index): tenant_mac(self._plan, port.peer) for port in ports}:
                add_segment(tenant.vni, self._addresses[leaf], mtu_bytes, hosts)

    def _start(self, leaf: str, name: str, configuration: str) -> frr.Daemon:
        self._daemons.append(frr.Daemon(leaf, self._pids[leaf], name, configuration))
        return self._daemons[-1]

    def _wait(self, complaints: Callable[[], list[str]], failure: str) -> None:
        timeout_s = TIMEOUT_S + _TIMEOUT_PER_VTEP_S * len(self._pids)
        deadline_s = time.monotonic() + timeout_s
        while pending := complaints():
            for daemon in self._daemons:
                daemon.raise_if_ended()
            if time.monotonic() > deadline_s:
                raise CannotRunError(f"{failure} within {timeout_s:.0f} s: {listed(pending)}. Or use --engine sim.")
            time.sleep(_POLL_S)

    def _silent_zebras(self) -> list[str]:
        return [f"{leaf} has no socket" for leaf, pid in self._pids.items() if not frr.zebra_listens(pid)]

    def _missing_routes(self) -> list[str]:
        """Those of the first leaf that lacks any."""
        for leaf in self._pids:
            if missing := self._wanted_routes(leaf) - set(self._read_routes(leaf)):
                silent = {route.vtep for route in missing}
                return [f"{leaf} lacks routes from {other}" for other, at in self._addresses.items() if at in silent]
        return []

    def _wanted_routes(self, leaf: str) -> set[LearntRoute]:
        return {
            LearntRoute(leaf, tenant.vni, mac, self._addresses[home])
            for tenant in self._plan.tenants
            if any(self._host_ports[host].node == leaf for host in tenant.hosts)
            for host in tenant.hosts
            if (leaf, home := self._host_ports[host].node) in self._sessions
            for mac in (None, tenant_mac(self._plan, host))
        }

    def _read_routes(self, leaf: str) -> list[LearntRoute]:
        """A MAC counts once the bridge sends it to the VXLAN device, and that knows its VTEP."""
        with in_namespace(self._pids[leaf]):
            entries = json.loads(_batch("bridge", ["fdb show"]))
        bridged = {(entry["ifname"], entry["mac"]) for entry in entries if "master" in entry}
        routes = []
        for entry in entries:
            mac = None if entry["mac"] == _ANY_MAC else entry["mac"]
            if "dst" in entry and (mac is None or (entry["ifname"], mac) in bridged):
                routes.append(LearntRoute(leaf, int(entry["ifname"].removeprefix("vni")), mac, entry["dst"]))
        return sorted(routes, key=lambda route: (route.vni, route.mac or "", route.vtep))

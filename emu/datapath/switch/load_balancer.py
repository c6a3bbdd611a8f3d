"""Switches that choose among equal paths for each packet or flowlet: at random, or by the shortest queue.

A fixed path is a chain of stages of its own. These stages are shared instead, and look up each packet's journey.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from mypy_extensions import i64

from emu.core.numbering import peer_port
from emu.core.packet import Packet, Stage
from emu.core.rng import Rng
from emu.core.seeds import derive_seed
from emu.core.time import NEVER
from emu.datapath.switch.port import Port
from emu.plan import forwarding
from emu.plan.enums import RoutingMode
from emu.plan.model import Plan
from emu.plan.queue_pair import QueuePairSettings

if TYPE_CHECKING:
    from emu.datapath.switch.fabric import SimFabric


class _Flowlet:
    def __init__(self, port: Port) -> None:
        self.port = port
        self.last_ps: i64 = -NEVER


class _Journey:
    """One sender's."""

    def __init__(self, dst: str, delivery: Stage) -> None:
        self.dst = dst
        self.delivery = delivery
        self.flowlets: dict[str, _Flowlet] = {}  # by switch


class Junctions(Stage):
    """As a stage, it is the end of every journey."""

    def __init__(self, fabric: SimFabric, plan: Plan) -> None:
        self.fabric = fabric
        self.plan = plan
        self.journeys: dict[int, _Journey] = {}  # by sender
        self.period = 0
        self._dice = Rng(derive_seed(plan.seed, "routing"))
        self._adapts = plan.routing.mode is RoutingMode.ADAPTIVE
        self._flowlet_gap_ps: i64 = plan.routing.flowlet_gap_ps
        self._junctions: dict[tuple[int, tuple[object, ...]], _Junction] = {}
        self._tables: dict[str, dict[str, list[Port]]] = {switch.name: {} for switch in plan.switches}

    def open(self, sender: int, nic: QueuePairSettings, path: tuple[int, ...], delivery: Stage) -> Stage:
        """The sender's stage at its first switch."""
        self.journeys[sender] = _Journey(self.plan.ports[path[-1]].peer, delivery)
        return self.beyond(path[0], nic)

    def enter(self, period: int) -> None:
        self.period = period
        for table in self._tables.values():
            table.clear()

    def beyond(self, port: int, nic: QueuePairSettings) -> Stage:
        inlet = self.plan.ports[peer_port(port)]
        if inlet.switch is None:
            return self
        key = (inlet.index, nic.qos_markings)
        if key not in self._junctions:
            self._junctions[key] = _Junction(self, inlet.index, nic, self._tables[inlet.node])
        return self._junctions[key]

    def accept(self, packet: Packet) -> None:
        self.journeys[int(packet.sender)].delivery.accept(packet)

    def choose(self, switch: str, ports: list[Port], journey: _Journey) -> Port:
        if not self._flowlet_gap_ps:
            return self._best(ports)
        flowlet = journey.flowlets.get(switch)
        if flowlet is None:
            flowlet = journey.flowlets[switch] = _Flowlet(ports[0])
        now_ps = self.fabric.events.now_ps
        if flowlet.last_ps <= now_ps - self._flowlet_gap_ps:
            flowlet.port = self._best(ports)
        flowlet.last_ps = now_ps
        return flowlet.port

    def _best(self, ports: list[Port]) -> Port:
        if not self._adapts:
            return ports[self._dice.below(len(ports))]
        best = ports[0]
        least: i64 = NEVER
        ties: i64 = 0
        for port in ports:
            load: i64 = port.gauge.depth_bytes + (1 if port.busy else 0)
            if load < least:
                best, least, ties = port, load, 1
            elif load == least:
                ties += 1
                if not self._dice.below(ties):
                    best = port
        return best


class _Junction(Stage):
    """Packets of one class that came into a switch by one port."""

    def __init__(self, junctions: Junctions, inlet: int, nic: QueuePairSettings, table: dict[str, list[Port]]) -> None:
        self._junctions = junctions
        self._inlet = inlet
        self._switch = junctions.plan.ports[inlet].node
        self._nic = nic
        self._table = table  # the switch's, by destination
        self._exits: dict[Port, Stage] = {}

    def accept(self, packet: Packet) -> None:
        journey = self._junctions.journeys[int(packet.sender)]
        ports = self._table.get(journey.dst)
        if ports is None:
            ports = self._look_up(journey.dst)
        port = ports[0] if len(ports) == 1 else self._junctions.choose(self._switch, ports, journey)
        stage = self._exits.get(port)
        if stage is None:
            stage = self._make_exit(port)
        packet.stage = stage
        stage.accept(packet)

    def _look_up(self, dst: str) -> list[Port]:
        junctions = self._junctions
        choices = forwarding.next_hops(junctions.plan, self._switch, dst, junctions.period)
        ports = self._table[dst] = [junctions.fabric.ports[each.index] for each in choices]
        return ports

    def _make_exit(self, port: Port) -> Stage:
        fabric, outlet = self._junctions.fabric, port.plan.index
        hop = fabric.hop(self._inlet, outlet, self._nic, self._junctions.beyond(outlet, self._nic))
        stage = self._exits[port] = fabric.entrance(self._inlet, outlet, hop)
        return stage

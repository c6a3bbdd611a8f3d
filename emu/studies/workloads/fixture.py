"""A scenario's fabric as a test bench: its own switches and NICs, under other traffic."""

from collections import Counter, defaultdict
from itertools import cycle, islice
from typing import Any

from emu.core.time import MILLISECOND, SECOND
from emu.plan.enums import Transport
from emu.plan.ports import PortPlan
from emu.planner.experiment import Variant
from emu.planner.router import Router
from emu.planner.topology import tier_of
from emu.scenario.limits import MAX_HOST_NUMBER
from emu.scenario.schema.traffic import Traffic
from emu.scenario.units import exact_rate, exact_time
from emu.studies.connections import between_hosts, roce_between_hosts, typical_connection

LEAST_FAN_IN_TRIED = 64
MOST_FAN_IN_TRIED = 512
Changes = dict[str, object]


def class_and_controller(entry: Traffic) -> dict[str, Any]:
    """The keys that make another traffic entry be treated as this one is."""
    return {"dscp": entry.dscp, "vlan_priority": entry.vlan_priority, "cc": entry.cc and entry.cc.document}


def bench_of(variant: Variant) -> "Bench | None":
    """None if no two hosts are joined by a switch. Any fabric can be tried with RoCE, whatever its scenario sends."""
    plan = variant.plan
    pairs = [(each.src, each.dst) for each in roce_between_hosts(plan) or between_hosts(plan)]
    if not pairs and plan.switches:
        router, first = Router(plan.ports, plan.seed), plan.connections[0]
        receiver = first.dst if first.src in plan.reducers else first.src
        pairs = [(host, receiver) for host in plan.hosts if host != receiver and router.reaches(host, receiver)]
    return Bench(variant, list(dict.fromkeys(pairs))) if pairs and plan.switches else None


class Bench:
    """Where the fabric has too few hosts for an incast, more are added beside the scenario's senders."""

    def __init__(self, variant: Variant, pairs: list[tuple[str, str]]) -> None:
        """`pairs` are the scenario's senders and receivers."""
        self._scenario = variant.scenario
        plan = self._plan = variant.plan
        self._ports = {port.node: port for port in plan.ports if port.switch is None}
        self.receiver = Counter(dst for _, dst in pairs).most_common(1)[0][0]
        self._own_senders = [src for src, dst in pairs if dst == self.receiver]
        router = Router(plan.ports, plan.seed)
        others = [host for host in plan.hosts if host != self.receiver and router.reaches(host, self.receiver)]
        self._senders = list(dict.fromkeys(self._own_senders + others))
        self.own_fan_in = max(len(self._own_senders), 2)
        self.fabric_fan_in = len(self._senders)
        self.most_fan_in = min(max(self.fabric_fan_in, LEAST_FAN_IN_TRIED), MOST_FAN_IN_TRIED)
        model = typical_connection(plan)
        entry = self._scenario.traffic[model.entry]
        self.qps = entry.qps if model.transport is Transport.ROCE else 1
        self.mtu_bytes = model.nic.mtu_bytes if model.transport is Transport.ROCE else self._scenario.nic.mtu
        self.entry = {"qps": self.qps} | (class_and_controller(entry) if model.transport is Transport.ROCE else {})
        self.receiver_can_pause = plan.ports[self._ports[self.receiver].peer_port].pfc is not None

    @property
    def burst_ps(self) -> int:
        """Long enough for two senders to fill the deepest buffer twice, and for DCQCN's timers to act."""
        pool_bytes = max(max(switch.pool_bytes) for switch in self._plan.switches)
        filling_ps = 2 * pool_bytes * 8 * SECOND // self.rate_bps(self.receiver)
        return min(max(round(filling_ps / MILLISECOND), 2), 20) * MILLISECOND

    def rate_bps(self, host: str) -> int:
        return self._ports[host].rate_bps

    def receivers(self) -> list[str]:
        """The scenario's busiest, and then a host behind each other tier and port speed."""
        first: dict[tuple[str, int], str] = {}
        for host in [self.receiver, *self._senders[::-1]]:
            first.setdefault((tier_of(self._ports[host].peer), self.rate_bps(host)), host)
        return list(first.values())

    def senders_to(self, receiver: str) -> list[str]:
        """The scenario's own come first."""
        return [host for host in [*self._senders, self.receiver] if host != receiver]

    def spread_hosts(self, most: int) -> list[str]:
        """Hosts of the receiver's switch and of those numbered furthest from it, so that uplinks are loaded too."""
        by_switch = defaultdict(list)
        for host in dict.fromkeys([*self.receivers(), *self._senders]):
            by_switch[self._ports[host].peer].append(host)
        near, *far = by_switch
        far.sort(key=[switch.name for switch in self._plan.switches].index, reverse=True)
        per_switch = most if self.fabric_fan_in < most or not far else most // 2
        chosen = [*self.receivers(), *(host for switch in (near, *far) for host in by_switch[switch][:per_switch])]
        kept = set(list(dict.fromkeys(chosen))[:most])
        return [host for host in self._plan.hosts if host in kept]

    def carrying(self, traffic: list[dict[str, Any]], duration_ps: int | None = None) -> Changes:
        """This traffic in place of the scenario's. With a duration, the first half of the run is its warmup."""
        changes: Changes = {
            "traffic": [self.entry | entry for entry in traffic],
            "duration": duration_ps and exact_time(duration_ps),
            "warmup": exact_time((duration_ps or 0) // 2),
            "expect": [],
            "faults": [],
            "published": [],
            "fabric.tenants": None,  # an experiment picks its hosts from the whole fabric
            "server.gpus": 1,  # so that all of it crosses the fabric
        }
        return changes | self._as_links({}) if self._scenario.fabric.cabling == "rail" else changes

    def incast(self, fan_in: int, duration_ps: int, receiver: str | None = None) -> Changes:
        """All start together at line rate."""
        receiver = receiver or self.receiver
        first_free = int(self._plan.hosts[-1][1:]) + 1
        beside = islice(cycle(self._own_senders), max(fan_in - len(self._senders), 0))
        twins = {f"h{first_free + number}": twin for number, twin in enumerate(beside)}
        senders = [*self.senders_to(receiver)[:fan_in], *twins]
        changes = self.carrying([{"pattern": "incast", "from": senders, "to": receiver}], duration_ps)
        return changes | self._as_links(twins) if twins and first_free + len(twins) <= MAX_HOST_NUMBER else changes

    def _as_links(self, twins: dict[str, str]) -> Changes:
        """The fabric as a list of links, with each new host cabled as its twin is."""

        def link(node: str, port: PortPlan) -> list[object]:
            own = {"rate": exact_rate(port.rate_bps), "delay": exact_time(port.delay_ps), "loss": port.loss}
            return [node, port.peer, own]

        links = [link(port.node, port) for port in self._plan.links if port.node not in self._plan.reducers]
        links += [link(host, self._ports[twin]) for host, twin in twins.items()]
        plain = {"per_link": [], "parallel_links": 1, "uplink_rate": None, "cabling": "in-order"}
        return {"fabric.links": links} | {f"fabric.{key}": value for key, value in plain.items()}

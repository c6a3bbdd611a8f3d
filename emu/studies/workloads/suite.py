"""The standard suite: five kinds of ordinary traffic, sized to a fabric.

Thresholds that suit one kind can slow another several times over, and a fabric seldom carries only what its scenario
says. Sizes follow from the links alone, so that all settings that are compared meet the same traffic.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from emu.core.numbering import peer_port
from emu.core.time import MICROSECOND, MILLISECOND, SECOND
from emu.errors import BufferBudgetError
from emu.scenario.files.cdf import BUILT_IN_DISTRIBUTIONS, SizeDistribution
from emu.scenario.units import exact_size, exact_time, format_rate
from emu.studies.workloads.fixture import Bench
from emu.studies.workloads.workload import Setup, Workload

SETTLING_PS = 10 * MILLISECOND  # DCQCN's timers do not scale with the link's rate
_MOST_RECEIVERS = 3
_MOST_HOSTS = 32
_LARGE_FAN_IN, _SMALL_FAN_IN = 8, 3
# A burst is hurt most if it outlasts the first marks by a little, so each size probes other thresholds.
_BURSTS_US = {_LARGE_FAN_IN: (5, 10, 20, 40, 80, 160), _SMALL_FAN_IN: (10, 30, 90, 270)}  # per sender, at line rate
_FURTHER_BURSTS_US = {2: (20, 60, 180), 5: (7, 14, 28, 56, 112), 16: (3, 7, 20)}
_ALLTOALLS_US = (100, 250, 700)  # that the busiest link needs
_MOST_ALLTOALL_PACKETS = 250_000
_MOST_ALLTOALL_CONNECTIONS = 2000
_REST_PS = 20 * MILLISECOND  # between two sizes, so that each finds the fabric idle
# Flow sizes, and the load on the busiest link. At much more load, a few chance collisions decide the tail.
_POISSON = ("mixed", 0.3)
_FURTHER_POISSON = ("storage", 0.4)
_POISSON_FLOWS = (800, 2400)
_LEAST_POISSON_PS = 2 * MILLISECOND


def standard_suite(bench: Bench, setup: Setup, scenario: int = 0) -> list[Workload]:
    """`setup` is any under which the fabric can be built."""
    suite = []
    for receiver in bench.receivers()[:_MOST_RECEIVERS]:
        for workload in _toward(bench, receiver):
            workload = replace(workload, name=workload.name + _told_toward(bench, receiver), scenario=scenario)
            with suppress(BufferBudgetError):  # the buffer may have no headroom for a host that had to be added
                if bench.fabric_fan_in < 2:
                    setup.job(workload).load()
                suite.append(workload)
    hosts = bench.spread_hosts(_MOST_HOSTS)
    if len(hosts) > 2:
        capacity_bps = _uniform_capacity_bps(bench, hosts, setup, scenario)
        among_all = _alltoall(bench, hosts, capacity_bps), _poisson(bench, hosts, capacity_bps, *_POISSON)
        suite += [replace(workload, scenario=scenario) for workload in among_all]
    return suite


def further_workloads(bench: Bench, setup: Setup, scenario: int = 0) -> list[Workload]:
    """Other bursts and a busier Poisson mix than the suite's, to catch values that a search fitted to the suite."""
    found: dict[str, Workload] = {}
    for receiver in bench.receivers()[:_MOST_RECEIVERS]:
        senders = bench.senders_to(receiver)
        for fan_in, times_us in _FURTHER_BURSTS_US.items() if len(senders) > 1 else ():
            bursts = _bursts(bench, senders[:fan_in], receiver, times_us)
            name = bursts.name.replace("the ", "the further ") + _told_toward(bench, receiver)
            found.setdefault(name, replace(bursts, name=name, scenario=scenario))
    hosts = bench.spread_hosts(_MOST_HOSTS)
    if len(hosts) > 2:
        busier = _poisson(bench, hosts, _uniform_capacity_bps(bench, hosts, setup, scenario), *_FURTHER_POISSON)
        found[busier.name] = replace(busier, name="the busier Poisson mix", scenario=scenario)
    return list(found.values())


def _told_toward(bench: Bench, receiver: str) -> str:
    return f" toward {receiver} at {format_rate(bench.rate_bps(receiver))}" * (len(bench.receivers()) > 1)


def _bursts(bench: Bench, senders: list[str], receiver: str, times_us: Sequence[int]) -> Workload:
    sizes = [bench.rate_bps(receiver) / 8 * time_us * MICROSECOND / SECOND for time_us in times_us]
    traffic = _one_after_another(sizes, {"pattern": "incast", "from": senders, "to": receiver})
    return Workload(
        f"the {len(senders)}-to-1 bursts", "bursts", changes=bench.carrying(traffic), metrics=("fct_p99_us",)
    )


def _toward(bench: Bench, receiver: str) -> Iterator[Workload]:
    senders = bench.senders_to(receiver)
    large, small = senders[:_LARGE_FAN_IN], senders[-_SMALL_FAN_IN:]
    if len(large) > 2:
        changes = bench.incast(len(large), SETTLING_PS, receiver)
        yield Workload(f"the sustained {len(large)}-to-1 incast", "incast", changes=changes)
    for group, times_us in ((large, _BURSTS_US[_LARGE_FAN_IN]), (small, _BURSTS_US[_SMALL_FAN_IN])):
        if len(group) > 1 and (group is large or len(small) < len(large)):
            yield _bursts(bench, group, receiver, times_us)
    yield Workload("the two flows", "two-flows", changes=bench.incast(2, SETTLING_PS, receiver))


def _one_after_another(sizes_bytes: Sequence[float], entry: dict[str, Any]) -> list[dict[str, Any]]:
    sizes = dict.fromkeys(exact_size(max(round(float(f"{size:.2g}")), 1000)) for size in sizes_bytes)
    return [entry | {"name": size, "size": size, "start": exact_time(n * _REST_PS)} for n, size in enumerate(sizes)]


def _uniform_capacity_bps(bench: Bench, hosts: list[str], setup: Setup, scenario: int) -> float:
    """What the hosts send in all when each sends equally to every other, and the busiest link is just full."""
    changes = bench.carrying([{"pattern": "alltoall", "ranks": hosts, "size": "1MB", "qps": 1}])
    plan = setup.job(Workload("", "alltoall", scenario, changes)).load().plan
    shares: dict[tuple[str, str], float] = defaultdict(float)
    rates_bps: dict[tuple[str, str], int] = defaultdict(int)

    def group_of(index: int) -> tuple[str, str]:
        """A switch's links to one tier count as one, since another seed hashes flows to others among them."""
        port = plan.ports[index]
        return port.node, port.peer.rstrip("0123456789") if plan.ports[peer_port(index)].switch else port.peer

    for port in plan.ports:
        rates_bps[group_of(port.index)] += port.rate_bps
    for connection in plan.connections:
        for index in connection.path:
            shares[group_of(index)] += 1 / len(plan.connections)
    return min(rates_bps[group] / share for group, share in shares.items())


def _alltoall(bench: Bench, hosts: list[str], capacity_bps: float) -> Workload:
    count = len(hosts)
    sent_bytes = [capacity_bps / 8 * time_us * MICROSECOND / SECOND for time_us in _ALLTOALLS_US]
    shrink = min(_MOST_ALLTOALL_PACKETS * bench.mtu_bytes / sum(sent_bytes), 1)
    qps = min(bench.qps, max(_MOST_ALLTOALL_CONNECTIONS // (count * (count - 1)), 1))
    sizes = [total * shrink / (count - 1) for total in sent_bytes]
    traffic = _one_after_another(sizes, {"pattern": "alltoall", "ranks": hosts, "qps": qps})
    return Workload(f"the {count}-host all-to-all", "alltoall", changes=bench.carrying(traffic))


def _poisson(bench: Bench, hosts: list[str], capacity_bps: float, sizes: str, load: float) -> Workload:
    offered_bps = load * capacity_bps
    flow_ps = SizeDistribution(BUILT_IN_DISTRIBUTIONS[sizes]).mean_bytes * 8 * SECOND / offered_bps
    fewest, most = _POISSON_FLOWS
    until_ps = min(max(fewest * flow_ps, _LEAST_POISSON_PS), most * flow_ps)
    entry = {
        "pattern": "poisson",
        "from": hosts,
        "to": hosts,
        "sizes": sizes,
        "load": f"{100 * offered_bps / sum(map(bench.rate_bps, hosts)):.4f}%",
        "until": exact_time(round(until_ps / MICROSECOND) * MICROSECOND),
        "qps": 1,
    }
    metrics = ("fct_mean_us", "small_fct_p99_us")
    return Workload("the Poisson mix", "poisson", changes=bench.carrying([entry]), metrics=metrics)

"""What the pauses of a user's own traffic take from a victim: a flow that is added to it, toward an idle host."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import ceil
from statistics import fmean

from emu.core.time import MICROSECOND
from emu.plan.connections import ConnectionPlan
from emu.plan.model import Plan
from emu.planner.estimates.offered_load import fair_rates_bps, peak_connections
from emu.planner.experiment import Variant
from emu.planner.router import Router
from emu.result_schema.result import Run
from emu.scenario.units import exact_time
from emu.studies.connections import roce_between_hosts
from emu.studies.workloads.fixture import class_and_controller
from emu.studies.workloads.run_cache import Sample, link_loads
from emu.studies.workloads.workload import Setup, Workload

NAME = "added-victim"
PAUSE_WORTH_A_RUN = 0.05  # pauses can take little more from a victim than the time that they last
LASTING_PAUSE, HARMFUL_PAUSE = 0.01, 0.1
MUCH = 0.25  # of a fair share


@dataclass(frozen=True)
class Fate:
    """The victim's, per seed."""

    goodput_gbps: list[float]
    fair_gbps: float
    pause_fraction: list[float]

    @property
    def losses(self) -> list[float]:
        return [max(1 - got_gbps / self.fair_gbps, 0) for got_gbps in self.goodput_gbps]

    @property
    def is_harmed(self) -> bool:
        return fmean(self.pause_fraction) > HARMFUL_PAUSE and fmean(self.losses) > MUCH


@dataclass(frozen=True)
class Victim:
    workload: Workload
    src: str
    dst: str
    fair_gbps: float

    def fate(self, samples: Sequence[Sample]) -> Fate:
        flows = [next(flow for flow in sample.long_flows if flow.name == NAME) for sample in samples]
        return Fate([flow.goodput_gbps for flow in flows], self.fair_gbps, [flow.pause_fraction for flow in flows])


def place_victim(setup: Setup, own: Workload, run: Run) -> Victim | None:
    """It starts at the sender whose path was paused most in this run of `own`. None if no other host can receive."""
    job = setup.job(own)
    variant = job.load()
    loads = link_loads(run)

    def paused(connection: ConnectionPlan) -> list[float]:
        return [loads[port.node, port.peer][0] for port in map(variant.plan.ports.__getitem__, connection.path)]

    model = max(roce_between_hosts(variant.plan), key=lambda each: (max(paused(each)), paused(each)[0]), default=None)
    if model is None:
        return None
    is_held_at_its_nic = paused(model)[0] > 0.8 * max(paused(model))
    dst = _idlest_host(variant.plan, model, model.src if is_held_at_its_nic else model.dst, loads)
    if dst is None:
        return None
    entry = variant.scenario.traffic[model.entry]
    flow = {"name": NAME, "from": model.src, "to": dst, "start": exact_time(variant.plan.first_start_ps)}
    changes = {
        "traffic": [
            *(node.to_python() for node in job.tree().nearest(("traffic",)).as_list()),
            flow | class_and_controller(entry),
        ],
        "duration": exact_time(_duration_ps(variant, run)),
        "expect": [],
        "published": [],
        "fabric.tenants": None,  # pauses hold up every tenant
    }
    workload = replace(own, name=f"a victim beside {own.name}", kind="victim", changes=changes, part=NAME)
    plan = setup.job(workload).load().plan
    return Victim(workload, model.src, dst, fair_goodputs_gbps(plan)[NAME])


def _idlest_host(
    plan: Plan, model: ConnectionPlan, beside: str, loads: dict[tuple[str, str], tuple[float, float]]
) -> str | None:
    switch_of = {port.node: port.peer for port in plan.ports if port.switch is None}
    router = Router(plan.ports, plan.seed)
    hosts = [host for host in plan.hosts if host not in (model.src, model.dst) and router.reaches(host, model.src)]

    def busyness(host: str) -> tuple[float, bool]:
        return round(loads[switch_of[host], host][1], 1), switch_of[host] != switch_of[beside]

    return min(hosts, key=busyness, default=None)


def _duration_ps(variant: Variant, run: Run) -> int:
    last_arrival_ps = max(entry.until or 0 for entry in variant.scenario.traffic)
    return variant.plan.duration_ps or max(ceil(run.end_us) * MICROSECOND, last_arrival_ps)


def fair_goodputs_gbps(plan: Plan) -> dict[str, float]:
    """By flow, if every link were shared evenly among the queue pairs that are active at the busiest time."""
    active = {each.index: each for each in peak_connections(plan)}
    active |= {each.index: each for each in plan.connections if each.size_bytes is None}
    fair_gbps: dict[str, float] = {}
    for each, rate_bps in zip(active.values(), fair_rates_bps(plan, list(active.values())), strict=True):
        payload_gbps = rate_bps * each.nic.mtu_bytes / each.nic.full_wire_bytes / 1e9
        fair_gbps[each.name] = fair_gbps.get(each.name, 0) + payload_gbps
    return fair_gbps

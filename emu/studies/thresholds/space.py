"""The values that may be tried: round ones that the switches can hold, for each tier and port speed."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import exp, log
from random import Random
from typing import NamedTuple

from emu.core.time import SECOND
from emu.plan.model import Plan
from emu.planner.experiment import Variant
from emu.planner.topology import tier_of
from emu.results.metrics.measure import xoff_level_bytes
from emu.scenario.units import exact_rate, exact_size, exact_time
from emu.studies.schema.study import Thresholds
from emu.studies.thresholds.in_plan import thresholds_by_port
from emu.studies.thresholds.published import PUBLISHED
from emu.studies.thresholds.rounding import round_for_switch
from emu.studies.workloads.workload import Setup

_TWO_JUMBO_FRAMES_BYTES = 18_000
_HIGHEST_KMIN_BYTES = 8_000_000
_KMAX_OVER_KMIN = (1.0, 60.0)
_PMAX = (0.01, 1.0)
_DCQCN_RANGES = {
    "additive_step": (10**6, 10**9, exact_rate),
    "hyper_step": (10**7, 5 * 10**9, exact_rate),
    "increase_interval": (20 * 10**6, 900 * 10**6, exact_time),
    "decrease_interval": (10**6, 100 * 10**6, exact_time),
    "cnp_interval": (10**6, 50 * 10**6, exact_time),
}
_PROBE = Thresholds(kmin_bytes=1, kmax_bytes=2, pmax=0.5)


class PortGroup(NamedTuple):
    tier: str
    rate_bps: int

    def __str__(self) -> str:
        return f"{self.tier}@{exact_rate(self.rate_bps)}"


@dataclass(frozen=True)
class Point:
    thresholds: Mapping[PortGroup, Thresholds] = field(default_factory=dict)  # other groups stay as they are
    dcqcn: Mapping[str, int] = field(default_factory=dict)
    published_as: str | None = None


def _rounded(amount: float, step: int) -> int:
    """To two digits, and to whole steps."""
    return max(round(float(f"{amount:.2g}") / step), 1) * step


def _lowest_kmin_bytes(rate_bps: int, rtt_ps: int) -> int:
    """A seventh of the bandwidth-delay product, which is DCTCP's rule, and at least two jumbo frames.

    Modelled NICs pace perfectly, so thresholds of a few frames would look good here and fail on real, burstier ones.
    """
    return max(rate_bps * rtt_ps // (8 * SECOND * 7), _TWO_JUMBO_FRAMES_BYTES)


def _keys_of(thresholds: Thresholds, where: str = "") -> dict[str, str]:
    return {
        f"{where}switch.ecn.kmin": exact_size(thresholds.kmin_bytes),
        f"{where}switch.ecn.kmax": exact_size(thresholds.kmax_bytes),
        f"{where}switch.ecn.pmax": f"{thresholds.pmax * 100:g}%",
    }


class Space:
    def __init__(self, present: Setup, variants: Sequence[Variant], with_dcqcn: bool = False) -> None:
        self._present = present
        plans = [variant.plan for variant in variants]
        parameters = variants[0].scenario.nic.cc.parameters
        self._dcqcn = {key: round(parameters[key]) for key in _DCQCN_RANGES if with_dcqcn}
        self._groups_of = [list(dict.fromkeys(_groups_by_port(plan).values())) for plan in plans]
        found: dict[PortGroup, list[Thresholds | None]] = defaultdict(list)
        self._files: dict[PortGroup, tuple[list[dict[str, object]], str]] = {}
        for job, plan in zip(present.jobs, plans, strict=True):
            imports, by_port = job.source.imports.documents(plan), thresholds_by_port(plan)
            for name, group in _groups_by_port(plan).items():
                found[group].append(by_port[name])
                self._files.setdefault(group, (imports, name.partition(">")[0]))
        self.groups = list(found)
        self._usual = {group: _most_usual(values) for group, values in found.items()}
        values = [each for own in found.values() for each in own]
        self._is_uniform = len({group.rate_bps for group in found}) == 1 and all(each == values[0] for each in values)
        ports = [port for plan in plans for port in plan.ports if port.switch]
        limits = [xoff_level_bytes(port) or port.switch.pool_bytes[port.slice] // 2 for port in ports if port.switch]
        self._highest_bytes = min(2 * min(limits), _HIGHEST_KMIN_BYTES)
        self._rtt_ps = max(plan.longest_rtt_ps for plan in plans)
        self._plain_keys_reach_all = all(
            all(each == _PROBE for each in thresholds_by_port(job.load().plan).values())
            for job in present.changed(*[_keys_of(_PROBE)] * len(plans)).jobs
        )
        self.congested = self.groups

    def narrow_to(self, congested: set[tuple[str, int]]) -> None:
        """No run can tell what would suit ports at which no queue forms, so they keep their values."""
        self.congested = [group for group in self.groups if group in congested] or self.groups

    @property
    def _changing(self) -> list[PortGroup]:
        """A fabric that has one profile for one speed is first tried with one profile."""
        return self.groups if self._is_uniform else self.congested

    def settings(self, point: Point, scenario: int | None = None) -> dict[str, str]:
        """As --set takes them: for all the scenarios, or only those that apply to one."""
        values = [point.thresholds.get(group) for group in self.groups]
        settings: dict[str, str] = {}
        if self._plain_keys_reach_all and values[0] and all(each == values[0] for each in values):
            settings = _keys_of(values[0])
        else:
            for group in self.groups if scenario is None else self._groups_of[scenario]:
                settings |= _keys_of(point.thresholds[group], f"{group}/") if group in point.thresholds else {}
        return settings | {f"nic.cc.{key}": _DCQCN_RANGES[key][2](value) for key, value in point.dcqcn.items()}

    def setup(self, point: Point) -> Setup:
        return self._present.changed(*(self.settings(point, number) for number in range(len(self._groups_of))))

    def probe(self) -> Setup:
        """Marks from the first byte, wherever thresholds can be set."""
        return self.setup(Point(dict.fromkeys(self.groups, _PROBE)))

    def published(self) -> list[Point]:
        """Rounded to what the switches can hold. Where that changes them much, they lose the vendor's name.

        The present values are left out.
        """
        points = []
        for name, values in PUBLISHED.items():
            held = {group: round_for_switch(values, *self._files[group]) for group in self._changing}
            is_near = all(abs(each.kmin_bytes / values.kmin_bytes - 1) < 0.1 for each in held.values())
            if not (self._is_uniform and all(each == self._usual[group] for group, each in held.items())):
                points.append(Point(held, published_as=name if is_near else None))
        return points

    def scaled(self, kmin: float, kmax: float, pmax: float, *, only: PortGroup | None = None) -> Point:
        """The present values, times these."""
        return self._moved(Point(), [only] if only else self._changing, kmin, kmax, pmax)

    def anywhere(self, rng: Random) -> Point:
        """Faster ports get the same values, or values in proportion to their speed."""
        slowest_bps = min(group.rate_bps for group in self._changing)
        lowest_bytes = _lowest_kmin_bytes(slowest_bps, self._rtt_ps)
        kmin_bytes = _log_uniform(rng, lowest_bytes, max(self._highest_bytes, 2 * lowest_bytes))
        ratio, pmax, power = _log_uniform(rng, *_KMAX_OVER_KMIN), _log_uniform(rng, *_PMAX), round(rng.random())
        factors = {group: (group.rate_bps / slowest_bps) ** power for group in self._changing}
        dcqcn = {key: _rounded(_log_uniform(rng, low, high), 10**6) for key, (low, high, _) in _DCQCN_RANGES.items()}
        return Point(
            {group: self._held(group, kmin_bytes * f, kmin_bytes * f * ratio, pmax) for group, f in factors.items()},
            dcqcn if self._dcqcn else {},
        )

    def near(self, point: Point, rng: Random, reach: float, only: PortGroup | None) -> Point:
        """Each value moves by a factor of about `reach`. A group that moves alone may go back to its present values."""
        groups = [only] if only else self._changing
        if only and rng.random() < 0.2:
            return Point({group: values for group, values in point.thresholds.items() if group != only}, point.dcqcn)
        both, kmin, kmax, pmax = (_log_uniform(rng, 1 / reach, reach) for _ in range(4))
        moved = self._moved(point, groups, both * kmin**0.5, both * kmax**0.5, pmax**2)
        dcqcn = {}
        for key, value in (point.dcqcn or self._dcqcn).items():
            low, high, _ = _DCQCN_RANGES[key]
            dcqcn[key] = _rounded(min(max(value * _log_uniform(rng, 1 / reach, reach), low), high), 10**6)
        return replace(moved, dcqcn=dcqcn)

    def _moved(self, point: Point, groups: Sequence[PortGroup], kmin: float, kmax: float, pmax: float) -> Point:
        thresholds = dict(point.thresholds)
        for group in groups:
            was = thresholds.get(group) or self._usual[group] or next(iter(PUBLISHED.values()))
            thresholds[group] = self._held(
                group, max(was.kmin_bytes, 1000) * kmin, max(was.kmax_bytes, 2000) * kmax, was.pmax * pmax
            )
        return Point(thresholds, point.dcqcn)

    def _held(self, group: PortGroup, kmin_bytes: float, kmax_bytes: float, pmax: float) -> Thresholds:
        floor_bytes = _lowest_kmin_bytes(group.rate_bps, self._rtt_ps)
        if usual := self._usual[group]:
            floor_bytes = min(floor_bytes, usual.kmin_bytes)  # so that a Kmin below it can be raised by a little
        low_bytes = _rounded(max(kmin_bytes, floor_bytes), 1000)
        wanted = Thresholds(
            kmin_bytes=low_bytes,
            kmax_bytes=max(_rounded(kmax_bytes, 1000), _rounded(low_bytes * 1.1, 1000)),
            pmax=min(_rounded(pmax * 100, 1), 100) / 100,
        )
        return round_for_switch(wanted, *self._files[group])


def _groups_by_port(plan: Plan) -> dict[str, PortGroup]:
    ports = (port for port in plan.ports if port.switch and port.peer not in plan.reducers)
    return {port.name: PortGroup(tier_of(port.node), port.rate_bps) for port in ports}


def _most_usual(values: Sequence[Thresholds | None]) -> Thresholds | None:
    counts = Counter(each.model_dump_json() for each in values if each)
    return Thresholds.model_validate_json(counts.most_common(1)[0][0]) if counts else None


def _log_uniform(rng: Random, low: float, high: float) -> float:
    return exp(log(low) + rng.random() * log(high / low))

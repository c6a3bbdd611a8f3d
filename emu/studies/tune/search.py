"""Looks for good points: first widely and around the present values, and then ever closer to the best so far."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle, groupby
from random import Random

from emu.studies.thresholds.space import Point, Space
from emu.studies.tune.evaluation import Criteria, Judgement
from emu.studies.workloads.workload import Setup

_ROUND = 8  # fixed, so that the result does not depend on the number of cores
_PARENTS = 4
_WIDEST_REACH, _NARROWEST_REACH = 2.0, 1.3
# Kmin, Kmax and Pmax, as multiples of the present values.
_LADDER = (
    *((2, 2, 1), (0.5, 0.5, 1), (1, 3, 1), (0.25, 0.25, 2), (4, 4, 1), (1.4, 1.4, 1), (0.1, 0.1, 4), (1, 8, 1)),
    *((1, 1.5, 1), (0.7, 0.7, 1), (0.5, 0.3, 5), (8, 8, 1), (1, 1, 0.25), (1, 2, 0.5), (3, 3, 1), (0.5, 4, 2)),
)
_ALONE = ((2, 4, 0.5), (0.3, 0.3, 2))  # the same, for one tier and speed alone
_DRAWS_FOR_A_NEW_POINT = 20


@dataclass
class Candidate:
    point: Point
    settings: dict[str, str]
    setup: Setup
    searched: Judgement
    retried: Judgement | None = None  # on further seeds, if it got that far

    @property
    def latest(self) -> Judgement:
        return self.retried or self.searched


def _ranked(found: Sequence[Candidate]) -> list[Candidate]:
    return sorted(found, key=lambda each: each.searched.rank, reverse=True)


def shortlist(found: Sequence[Candidate], count: int) -> list[Candidate]:
    """The best hopeful point, and others at even steps down to the most modest.

    The best lie at the edge of what is allowed, or of what cures, where more seeds often rule them out.
    """
    hopeful = [each for each in _ranked(found) if each.searched.is_hopeful]
    chosen: list[Candidate] = []
    for _, alike in groupby(hopeful, lambda each: each.searched.relief):
        left = list(alike)
        best, least = left[0].searched.merit, left[-1].searched.merit
        for step in range(min(count - len(chosen), len(left))):
            aim = best + (least - best) * step / (count - 1)
            chosen.append(min(left, key=lambda each: abs(each.searched.merit - aim)))
            left = [each for each in left if each is not chosen[-1]]
    return _ranked(chosen)


class Search:
    def __init__(self, space: Space, criteria: Criteria, seeds_on: range) -> None:
        self._space = space
        self._criteria = criteria
        self._seeds_on = seeds_on
        self._rng = Random(criteria.present.first_seeds[0])
        self._groups = cycle(space.congested)
        self._found: list[Candidate] = []
        self._seen: list[dict[str, str]] = [{}]

    def run(self, trials: int) -> list[Candidate]:
        """The vendors' published values come on top of these trials."""
        space = self._space
        self._try([point for point in space.published() if self._is_new(point)], "the vendors' published values")
        published = len(self._found)
        ladder = [space.scaled(*factors) for factors in _LADDER[: -(-trials // 3)]]
        alone = [space.scaled(*factors, only=group) for factors in _ALONE for group in space.congested]
        alone = alone[: trials // 6] if len(space.congested) > 1 else []
        anywhere = [space.anywhere(self._rng) for _ in range(trials // 5 - len(alone) // 3)]
        points = list(filter(self._is_new, ladder + alone + anywhere))
        while points:
            done = len(self._found) - published
            self._try(points, f"trials {done + 1} to {done + len(points)} of {trials}")
            done += len(points)
            points = self._next_round(min(_ROUND, trials - done), done / trials)
        return self._found

    def _next_round(self, count: int, progress: float) -> list[Point]:
        """Once the whole fabric's values are about right, half of the points move one tier and speed alone."""
        parents = shortlist(self._found, 2 * _PARENTS)[:_PARENTS] or _ranked(self._found)[:_PARENTS]
        reach = _WIDEST_REACH + (_NARROWEST_REACH - _WIDEST_REACH) * progress
        splits = len(self._space.congested) > 1 and progress > 0.6
        points = []
        for number in range(count):
            parent = parents[number // 2 % len(parents)].point
            only = next(self._groups) if splits and number % 2 else None
            drawn = (
                self._space.near(parent, self._rng, _WIDEST_REACH if only else reach, only)
                for _ in range(_DRAWS_FOR_A_NEW_POINT)
            )
            if point := next(filter(self._is_new, drawn), None):
                points.append(point)
        return points

    def _is_new(self, point: Point) -> bool:
        settings = self._space.settings(point)
        is_new = settings not in self._seen
        self._seen.append(settings)
        return is_new

    def _try(self, points: list[Point], label: str) -> None:
        criteria, setups = self._criteria, list(map(self._space.setup, points))
        criteria.sampler.fetch([criteria.present, *setups], criteria.workloads, self._seeds_on, label)
        for point, setup in zip(points, setups, strict=True):
            judgement = criteria.judge(setup, self._seeds_on, label)
            self._found.append(Candidate(point, self._space.settings(point), setup, judgement))

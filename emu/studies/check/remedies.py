"""Tries a few plain changes on a finding that did not pass, and suggests one only if runs show that it helps."""

import shlex
from collections.abc import Iterator, Sequence

from emu.errors import InputError
from emu.plan.enums import Transport
from emu.planner.experiment import Variant
from emu.studies.check.experiments import Experiment
from emu.studies.schema.check import Finding
from emu.studies.thresholds.space import Space
from emu.studies.workloads.comparison import GAIN, SLOWDOWN, compare, describe_change
from emu.studies.workloads.run_cache import Sampler
from emu.studies.workloads.workload import Setup, Workload
from emu.wording import counted

# Kmin, Kmax and Pmax as multiples of the present values: marking sooner and later, by a little and then by much.
_STEPS = ((0.5, 0.5, 1), (2, 2, 1), (0.25, 0.25, 2), (4, 8, 0.25), (0.1, 0.1, 4))
_MOST_COSTED = 2
# Anything else is traffic that the design may never carry, for which no other traffic should pay.
_WORTH_A_COST = ("own-traffic", "victim")


class Remedies:
    def __init__(
        self, sampler: Sampler, setup: Setup, variant: Variant, workloads: Sequence[Workload], seeds_on: range
    ) -> None:
        self._sampler = sampler
        self._setup = setup
        self._workloads = workloads
        self._seeds_on = seeds_on
        self._changes = []
        for settings in _changes(setup, variant):
            try:
                (changed := setup.changed(settings)).jobs[0].load()
            except InputError:  # such as more headroom than the buffer has
                continue
            self._changes.append((settings, changed))

    def for_finding(self, experiment: Experiment, finding: Finding) -> str:
        too_costly: list[str] = []
        for settings, setup in self._changes:
            if len(too_costly) < _MOST_COSTED and self._clears(experiment, setup):
                comparison = compare(self._sampler, self._setup, setup, self._workloads, self._seeds_on, "a remedy")
                worst = next(iter(comparison.losses(GAIN)), None)
                if comparison.stranded() or comparison.new_drops():
                    continue
                if worst and worst.loss > SLOWDOWN and finding.name not in _WORTH_A_COST:
                    too_costly.append(describe_change(worst))
                    continue
                change = " ".join(f"--set {shlex.quote(f'{key}={value}')}" for key, value in settings.items())
                if worst is None:
                    return f"Runs with {change} pass this check, and no workload gets more than {GAIN:.0%} worse."
                needed = "".join(f" --set {key}={value}" for key, value in settings.items() if "switch.ecn" not in key)
                return (
                    f"Runs with {change} pass this check, but {describe_change(worst)}. "
                    f"`emu tune{needed}` searches for thresholds that cost less."
                )
        if too_costly:
            return f"None is suggested. A change that passes this check harms other traffic: {too_costly[0]}."
        tried = counted(len(self._changes), "plain change")
        return f"None is suggested: of {tried} that were run, none passes this check."

    def _clears(self, experiment: Experiment, setup: Setup) -> bool:
        """One seed is enough to rule most out."""
        try:
            return all(experiment.passes(self._sampler, setup, each) for each in (self._seeds_on[:1], self._seeds_on))
        except InputError:
            return False


def _changes(setup: Setup, variant: Variant) -> Iterator[dict[str, str]]:
    plan = variant.plan
    pfcs = [port.pfc for port in plan.ports if port.pfc]
    if not pfcs:
        yield {"switch.pfc": "on"}
    elif any(pfc.headroom_bytes < pfc.headroom_model.safe_bytes for pfc in pfcs):
        yield {"switch.pfc.headroom": "auto"}
    if any(switch.shared_headroom_bytes is not None for switch in plan.switches):
        yield {"switch.pfc.headroom_pool": "null"}
    lacks_control = any(each.transport is Transport.ROCE and each.nic.algorithm == "none" for each in plan.connections)
    of_nics = {"nic.cc": "dcqcn"} if lacks_control else {}
    space = Space(setup, [variant])
    points = [*(space.scaled(*factors) for factors in _STEPS), *space.published()[:1]]
    if of_nics:
        yield of_nics
    yield from (space.settings(point) | of_nics for point in points)

"""What `emu tune` tells the operator."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from emu.engines.registry import NETNS
from emu.scenario.units import format_size
from emu.studies.schema.performance import Difference
from emu.studies.schema.study import Thresholds
from emu.studies.tune.evaluation import Criteria
from emu.studies.tune.problems import Harm
from emu.studies.tune.search import Candidate
from emu.studies.workloads.comparison import GAIN, describe_change, worst_per_workload
from emu.studies.workloads.workload import Setup
from emu.wording import counted, listed

_MOST_GAINS_TOLD = 3
_MUCH_MORE = 0.03  # of the mean gain over all workloads
_NEAR = 0.25


def describe_thresholds(by_place: Mapping[str, Thresholds | None], names_places: bool = False) -> str:
    """Such as `100 KB / 400 KB / 20% at leaf1; no marking at spine1`."""
    places = defaultdict(list)
    for name, each in by_place.items():
        told = each and f"{format_size(each.kmin_bytes)} / {format_size(each.kmax_bytes)} / {each.pmax * 100:g}%"
        places[told or "no marking"].append(name)
    return "; ".join(
        told + f" at {listed(names)}" * (names_places or len(places) > 1) for told, names in places.items()
    )


def describe_settings(thresholds: Mapping[str, Thresholds], settings: Mapping[str, str]) -> str:
    of_nics = [f"{key.rpartition('.')[2]} {value}" for key, value in settings.items() if key.startswith("nic.")]
    return ", ".join([describe_thresholds(thresholds, "switch.ecn.kmin" not in settings), *of_nics])


def _values_of(candidate: Candidate) -> str:
    by_group = {str(group): values for group, values in candidate.point.thresholds.items()}
    return f"Kmin / Kmax / Pmax {describe_settings(by_group, candidate.settings)}"


def harms_told(harms: Sequence[Harm], setup: Setup, seeds_on: range) -> str:
    return "; ".join(harm.told(setup, seeds_on) for harm in harms)


def _changes_told(differences: Sequence[Difference]) -> str:
    return "; ".join(map(describe_change, differences))


def recommending(chosen: Candidate, criteria: Criteria, engines: Sequence[str]) -> list[str]:
    judgement = chosen.latest
    seeds_on, losses = judgement.seeds_on, judgement.comparison.losses(criteria.tolerance)
    sentences = []
    if losses:
        sentences.append(f"This change is a cure that has a cost: {_changes_told(worst_per_workload(losses))}.")
    sentences.append(f"Recommended: {_values_of(chosen)}.")
    if "switch.ecn.kmin" not in chosen.settings:
        sentences[-1] += " Any other ports keep their values."
    if judgement.cured:
        sentences.append(f"Today, {harms_told(judgement.cured, criteria.present, seeds_on)}.")
        sentences.append(f"With these values, {harms_told(judgement.cured, chosen.setup, seeds_on)}.")
        sentences += ["Of the cures that were tried, this one costs the other workloads least."] * bool(losses)
    if left := [harm for harm in criteria.harms if harm not in judgement.cured]:
        sentences.append(f"No thresholds that were tried cure this: {harms_told(left, chosen.setup, seeds_on)}.")
    if gains := worst_per_workload(
        [each for each in judgement.gains if not (judgement.cured and each.kind == "victim")]
    ):
        sentences.append(f"Gains: {_changes_told(gains[:_MOST_GAINS_TOLD])}.")
    if not losses:
        sentences.append(f"No workload that was run gets more than {criteria.tolerance * 100:g}% worse.")
    sentences += _if_ecn_is_off("These values", chosen.setup, criteria, seeds_on)
    on_netns = ", and your own traffic on netns" * (NETNS.name in engines)
    return [*sentences, f"These figures were confirmed on seeds that the search never used{on_netns}."]


def keeping(
    found: Sequence[Candidate], unconfirmed: Candidate | None, criteria: Criteria, seeds_on: range
) -> list[str]:
    if unconfirmed:
        fault = unconfirmed.latest.fault
        sentences = [f"Keep your values. The best point, {_values_of(unconfirmed)}, was not confirmed: {fault}."]
    else:
        aim = {"busbw": "the bus bandwidth", "step-time": "the step time"}
        sentences = [
            f"Keep your values. Of {counted(len(found), 'point')}, none improved "
            f"{aim.get(criteria.goal, 'a completion time, tail latency or throughput')} by {GAIN:.0%} without making "
            f"a workload more than {criteria.tolerance * 100:g}% worse."
        ]
    if criteria.harms:
        sentences.append(
            f"Your values do harm all the same: {harms_told(criteria.harms, criteria.present, seeds_on)}. "
            "No cure was found among thresholds: `emu check` looks at PFC, headroom and buffers too."
        )
    return sentences + _if_ecn_is_off("Your values", criteria.present, criteria, seeds_on)


def near_miss(found: Sequence[Candidate], recommended: Candidate | None, criteria: Criteria) -> list[str]:
    """A point that gains much more, at a cost that its owner may well accept."""
    floor = _MUCH_MORE + (recommended.searched.comparison.benefit() if recommended else 0)
    near = [
        each
        for each in found
        if each.searched.comparison.benefit() > floor
        and (losses := each.latest.comparison.losses(criteria.tolerance))
        and losses[0].loss < _NEAR
        and each.latest.gains
    ]
    if not near or criteria.harms:
        return []
    best = max(near, key=lambda each: each.searched.comparison.benefit())
    return [
        f"With {_values_of(best)}, {describe_change(best.latest.gains[0])}, but "
        f"{describe_change(best.latest.comparison.judged[0])}. To search among such trades, give --tolerance {_NEAR:.0%}."
    ]


def _if_ecn_is_off(subject: str, setup: Setup, criteria: Criteria, seeds_on: range) -> list[str]:
    names = [workload.name for workload in criteria.unmarked(setup, seeds_on)]
    if not names:
        return []
    return [f"{subject} amount to turning ECN off for {listed(names)}, whose queue is marked too late or never."]

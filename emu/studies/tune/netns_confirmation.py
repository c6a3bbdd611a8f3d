"""Runs the scenarios' own traffic on `netns`, to confirm a candidate that was chosen on `sim`."""

from collections.abc import Sequence
from dataclasses import replace

from emu.engines.registry import AUTO, NETNS, select_engines
from emu.errors import CannotRunError
from emu.planner.experiment import Variant
from emu.studies.tune.evaluation import Evaluation
from emu.studies.tune.search import Candidate
from emu.studies.workloads.comparison import MAX_SLOWDOWN, Comparison, describe_change
from emu.studies.workloads.run_cache import RunCache
from emu.studies.workloads.victim import HARMFUL_PAUSE_FRACTION
from emu.studies.workloads.workload import FabricConfig, StudyWorkload
from emu.wording import wall_time

_MAX_AUTO_WALL_S = 600  # --engine auto skips a confirmation that would take longer


class NetnsConfirmation:
    """With --engine sim it is skipped, and with auto it is skipped if it cannot run. Otherwise it must run."""

    def __init__(self, engine_choice: str, current: FabricConfig, variants: Sequence[Variant]) -> None:
        self._is_optional = engine_choice == AUTO
        self._current = current
        self.notes: list[str] = []  # why it was skipped
        self.wall_s: float | None = None  # the expected time; None if it will be skipped
        if NETNS not in select_engines(engine_choice, auto=NETNS):
            self.notes.append("The change was not confirmed on netns, because of --engine sim.")
            return
        try:
            self.wall_s = self._estimate_wall_s(variants)
        except CannotRunError as error:
            self._skip_or_raise(error)

    def run(self, candidate: Candidate, cache: RunCache, workloads: Sequence[StudyWorkload]) -> Comparison | None:
        """Gives the candidate an objection if netns disagrees with sim. None if the confirmation was skipped."""
        if self.wall_s is None:
            return None
        on_sim = candidate.latest
        configs = (self._current.on_engine(NETNS.name), candidate.config.on_engine(NETNS.name))
        seed_offsets = on_sim.seed_offsets[:1]
        try:
            cache.run_missing(configs, workloads, seed_offsets, "the confirmation on netns")
        except CannotRunError as error:
            self._skip_or_raise(error)
            return None
        on_netns = Comparison.of(*(cache.performance(config, workloads, seed_offsets) for config in configs))
        if objection := _disagreement(on_netns, on_sim):
            candidate.in_selection = replace(on_sim, objection=f"on netns, {objection}")
        return on_netns

    def _estimate_wall_s(self, variants: Sequence[Variant]) -> float:
        wall_s = 2 * sum(  # once with the current values, and once with the candidate's
            NETNS.estimate(variant.plan, spec.dilation).wall_s
            for spec, variant in zip(self._current.specs, variants, strict=True)
        )
        if wall_s > _MAX_AUTO_WALL_S and self._is_optional:
            raise CannotRunError(f"it would take about {wall_time(wall_s)}. Ask for it with --engine netns")
        return wall_s

    def _skip_or_raise(self, error: CannotRunError) -> None:
        if not self._is_optional:
            raise error
        self.notes.append(f"The change was not confirmed on netns: {' '.join(str(error).split()).rstrip('.')}.")


def _disagreement(on_netns: Comparison, on_sim: Evaluation) -> str | None:
    """netns runs only one seed, so a loss counts only if it is beyond the spread of sim's seeds."""
    sim_differences = {
        (difference.workload, difference.part, difference.metric): difference for difference in on_sim.comparison.ranked
    }
    for difference in on_netns.ranked:
        if expected := sim_differences.get((difference.workload, difference.part, difference.metric)):
            spread = expected.standard_error * expected.seeds**0.5
            if difference.loss > max(expected.loss, 0) + MAX_SLOWDOWN + 2 * spread:
                return describe_change(difference)
    if broken := on_netns.newly_unfinished() + on_netns.newly_dropping():
        return f"{broken[0]} drops packets or does not finish"
    sim_after = {performance.scenario: performance for performance in on_sim.comparison.after}
    for before, after in zip(on_netns.before, on_netns.after, strict=True):
        if after.pause_fraction > sim_after[after.scenario].pause_fraction + HARMFUL_PAUSE_FRACTION:
            return f"{after.scenario} is paused for {after.pause_fraction:.0%} of the time"
        if on_sim.fixed and after.drops > max(before.drops / 2, 2 * sim_after[after.scenario].drops):
            return f"{after.scenario} still drops {after.drops:,.0f} packets"
    return None

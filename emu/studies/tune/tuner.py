"""Searches for better thresholds on `sim`, picks one point on further seeds, and confirms it on fresh ones.

Three sets of seeds that share none keep a lucky draw from being recommended.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from emu.engines.progress import Progress
from emu.engines.registry import AUTO, NETNS, SIM, select_engines
from emu.errors import CannotRunError, InputError
from emu.plan.model import Plan
from emu.planner.experiment import Variant
from emu.runner.pool import WorkerPool
from emu.runner.runner import timestamp, versions
from emu.runner.spec import RunSpec
from emu.studies.connections import heeds_marks, tcp_priorities, typical_connection
from emu.studies.schema.study import Thresholds
from emu.studies.schema.tune import Confirmation, TuneGoal, TuneResult
from emu.studies.thresholds.in_plan import thresholds_by_port, thresholds_by_switch
from emu.studies.thresholds.space import Space
from emu.studies.tune import conclusions, trials
from emu.studies.tune.evaluation import Criteria, Judgement
from emu.studies.tune.problems import harms_of
from emu.studies.tune.search import Candidate, Search, shortlist
from emu.studies.workloads.comparison import SLOWDOWN, Comparison, describe_change
from emu.studies.workloads.fixture import bench_of
from emu.studies.workloads.run_cache import Sampler
from emu.studies.workloads.suite import further_workloads, standard_suite
from emu.studies.workloads.victim import HARMFUL_PAUSE, PAUSE_WORTH_A_RUN, Victim, place_victim
from emu.studies.workloads.workload import OWN_TRAFFIC, Setup, Workload
from emu.wording import wall_time

_FINALISTS = 10
_MOST_CONFIRMED = 4
_SELECTING_SEEDS, _MOST_SELECTING_SEEDS = 4, 32
_FRESH_SEEDS, _MOST_FRESH_SEEDS = 5, 80
_LONGEST_NETNS_S = 600


@dataclass(frozen=True)
class TuneOptions:
    trials: int
    seeds: int
    tolerance: float  # how much worse any workload may get
    with_dcqcn: bool
    goal: TuneGoal
    engine: str  # auto: confirm on netns where it runs; sim: never; else it must
    own_traffic_only: bool


class Tuner:
    def __init__(self, jobs: Sequence[RunSpec], options: TuneOptions) -> None:
        """Refuses at once what cannot be tuned."""
        self._options = options
        self._variants = [job.load() for job in jobs]
        self.names = [variant.scenario.name for variant in self._variants]
        self.name = " and ".join(self.names)
        self._notes: list[str] = []
        self._present = Setup(tuple(jobs), tuple(variant.plan.seed for variant in self._variants)).on(SIM.name)
        for name, variant in zip(self.names, self._variants, strict=True):
            _refuse_goal_without_job(variant.plan, name, options.goal)
            _refuse_if_deaf(variant, options.with_dcqcn)
        self._space = Space(self._present, self._variants, options.with_dcqcn)
        for job, name in zip(self._space.probe().jobs, self.names, strict=True):
            _refuse_if_out_of_reach(job.load().plan, name)
        own_names = _distinct(self.names) if len(jobs) > 1 else [OWN_TRAFFIC]
        self._own = [
            Workload(name, "own", number, tcp_priorities=tcp_priorities(self._variants[number].plan))
            for number, name in enumerate(own_names)
        ]
        self._suite: list[Workload] = []
        self._further: list[Workload] = []  # which the search never sees
        if not options.own_traffic_only:
            self._add_suites()
        self._netns_s = self._netns_wall_s()

    def _add_suites(self) -> None:
        """One for each different fabric."""
        fabrics: list[object] = []
        for number, variant in enumerate(self._variants):
            document = variant.scenario.as_document()
            fabric = [document.get(key) for key in ("fabric", "switch", "nic", "overrides")]
            if fabric not in fabrics and (bench := bench_of(variant)):
                where = f" on the fabric of {self._own[number].name}" * bool(fabrics)
                for workloads, own in (
                    (self._suite, standard_suite(bench, self._present, number)),
                    (self._further, further_workloads(bench, self._present, number)),
                ):
                    workloads += [replace(each, name=each.name + where) for each in own]
                fabrics.append(fabric)

    def run(self, workers: WorkerPool, progress: Progress, captured: Sequence[RunSpec]) -> TuneResult:
        """`captured` are the scenarios' jobs, with whatever capture is wanted of the recommended values."""
        self._announce(workers, progress)
        searching = range(self._options.seeds)
        self._criteria = criteria = self._survey(Sampler(workers, progress), searching)
        found = Search(self._space, criteria, searching).run(self._options.trials)
        self._confirmations: list[Comparison] = []
        self._finals = replace(criteria, workloads=[*criteria.workloads, *self._further])
        chosen = self._choose(found, searching.stop)
        if chosen and not chosen.latest.fault:
            self._confirm_on_netns(chosen)
        for own, job in zip(self._own, captured, strict=True):
            if chosen and job.capture:
                criteria.sampler.whole_run(chosen.setup, own, chosen.latest.seeds_on.start, job)
        return self._record(found, chosen, searching)

    def _announce(self, workers: WorkerPool, progress: Progress) -> None:
        for note in dict.fromkeys(note for variant in self._variants for note in variant.plan.notes):
            progress.note(note)
        rounds = (self._options.trials + 6) * self._options.seeds + _FINALISTS * _SELECTING_SEEDS + 4 * _FRESH_SEEDS
        each_s = sum(SIM.estimate(self._present.job(each).load().plan).wall_s for each in [*self._own, *self._suite])
        more = f", and {wall_time(self._netns_s)} more to confirm a change on netns" if self._netns_s else ""
        progress.note(f"Expected time: about {wall_time(rounds * each_s / workers.size)}{more}.")

    def _survey(self, sampler: Sampler, seeds_on: range) -> Criteria:
        """Runs the present values, to find where queues form and what harm there is."""
        present, options = self._present, self._options
        workloads = [*self._own, *self._suite]
        sampler.fetch([present], workloads, seeds_on, "the present values")
        samples = {each: sampler.samples(present, each, seeds_on) for each in workloads}
        self._space.narrow_to({group for own in samples.values() for sample in own for group in sample.congested})
        victims: list[Victim] = []
        for own, name in zip(self._own, self.names, strict=True):
            if options.goal != "any" and any(sample.unfinished for sample in samples[own]):
                raise InputError(f"{name}: its job does not finish, so it has no pace to beat: see `emu run`")
            if ports := [port for cause, port in samples[own][0].drops if cause == "mtu_exceeded"]:
                raise InputError(f"{name}: its packets exceed the MTU of {ports[0]}, which no threshold can mend")
            most_paused = max(seeds_on, key=lambda step: samples[own][step].pause_fraction)
            if samples[own][most_paused].pause_fraction > PAUSE_WORTH_A_RUN:
                victim = place_victim(present, own, sampler.whole_run(present, own, most_paused))
                victims += [victim] if victim else []
        harms = harms_of(sampler, present, self._own, victims, seeds_on)
        workloads = [*self._own, *(victim.workload for victim in victims), *self._suite]
        return Criteria(sampler, present, workloads, harms, options.tolerance, options.goal)

    def _choose(self, found: Sequence[Candidate], first_seed: int) -> Candidate | None:
        """The best that holds up on more seeds and then on fresh ones, or else the last that failed on those."""
        retrying, chosen = range(first_seed, first_seed + _SELECTING_SEEDS), None
        firsts_of_fresh = [first_seed + _MOST_SELECTING_SEEDS + n * _MOST_FRESH_SEEDS for n in range(_MOST_CONFIRMED)]
        for number, each in enumerate(shortlist(found, _FINALISTS), 1):
            each.retried = self._finals.judge(each.setup, retrying, f"finalist {number}", _MOST_SELECTING_SEEDS)
            if not each.retried.fault and each.retried.relief < each.searched.relief:
                each.retried = replace(each.retried, fault=self._cure_fails(each, retrying))
            if not each.retried.fault:
                chosen, first = each, firsts_of_fresh.pop(0)
                if self._confirm(each, range(first, first + _FRESH_SEEDS)) or not firsts_of_fresh:
                    break
        return chosen

    @staticmethod
    def _cure_fails(candidate: Candidate, seeds_on: range) -> str:
        return f"the cure does not hold: {conclusions.harms_told(candidate.searched.cured, candidate.setup, seeds_on)}"

    def _confirm(self, candidate: Candidate, seeds_on: range) -> bool:
        expected = candidate.latest
        found = self._finals.judge(candidate.setup, seeds_on, "the confirmation", _MOST_FRESH_SEEDS, must_be_sure=True)
        if found.relief < expected.relief:
            found = replace(found, fault=self._cure_fails(candidate, seeds_on))
        candidate.retried = replace(found, fault=found.fault and f"on fresh seeds, {found.fault}")
        self._confirmations = [found.comparison]
        return not found.fault

    def _confirm_on_netns(self, candidate: Candidate) -> None:
        """The user's own traffic runs once, so only a loss that is beyond the spread of sim's seeds counts."""
        if self._netns_s is None:
            return
        sampler, on_sim = self._criteria.sampler, candidate.latest
        setups, seeds_on = (self._present.on(NETNS.name), candidate.setup.on(NETNS.name)), on_sim.seeds_on[:1]
        try:
            sampler.fetch(setups, self._own, seeds_on, "on netns")
        except CannotRunError as error:
            self._without_netns(error)
            return
        comparison = Comparison.of(*(sampler.performance(setup, self._own, seeds_on) for setup in setups))
        self._confirmations.append(comparison)
        if fault := _disagreement(comparison, on_sim):
            candidate.retried = replace(on_sim, fault=f"on netns, {fault}")

    def _netns_wall_s(self) -> float | None:
        """None if there is to be no confirmation there."""
        if NETNS not in select_engines(self._options.engine, auto=NETNS):
            self._notes.append("It was not confirmed on netns, because of --engine sim.")
            return None
        try:
            wall_s = 2 * sum(
                NETNS.estimate(variant.plan, job.dilation).wall_s
                for job, variant in zip(self._present.jobs, self._variants, strict=True)
            )
            if wall_s > _LONGEST_NETNS_S and self._options.engine == AUTO:
                raise CannotRunError(f"it would take about {wall_time(wall_s)}. Ask for it with --engine netns")
        except CannotRunError as error:
            self._without_netns(error)
            return None
        return wall_s

    def _without_netns(self, error: CannotRunError) -> None:
        if self._options.engine != AUTO:
            raise error
        self._notes.append(f"It was not confirmed on netns: {' '.join(str(error).split()).rstrip('.')}.")

    def _record(self, found: list[Candidate], chosen: Candidate | None, searching: range) -> TuneResult:
        plan, criteria = self._variants[0].plan, self._criteria
        fault = chosen and chosen.latest.fault
        recommended = None if fault else chosen
        by_port: dict[str, Thresholds | None] = {}
        if recommended:
            by_port = thresholds_by_port(recommended.setup.jobs[0].load().plan)
            engines = [comparison.after[0].engine for comparison in self._confirmations]
            conclusion = conclusions.recommending(recommended, criteria, engines) + self._notes
        else:
            conclusion = conclusions.keeping(found, chosen, criteria, searching)
        conclusion += conclusions.near_miss(found, recommended, criteria)
        values = list(by_port.values())
        present, tried = trials.recorded(found, recommended, criteria, searching)
        model = typical_connection(plan)
        return TuneResult(
            name=self.name,
            created=timestamp(),
            versions=versions(),
            imports=self._present.jobs[0].source.imports.documents(plan),
            goal=self._options.goal,
            own_traffic_only=not self._suite,
            outcome="better" if recommended else "not-confirmed" if chosen else "nothing-better",
            conclusion=conclusion,
            thresholds=thresholds_by_switch(plan),
            port_thresholds=thresholds_by_port(plan),
            recommended=values[0] if values and all(each == values[0] for each in values) else None,
            recommended_by_port=by_port,
            settings=recommended.settings if recommended else {},
            present=present,
            trials=tried,
            confirmations=[
                Confirmation(
                    present=before,
                    candidate=after,
                    faults=[fault]
                    if fault and comparison is self._confirmations[-1] and before.scenario in fault
                    else [],
                )
                for comparison in self._confirmations
                for before, after in zip(comparison.before, comparison.after, strict=True)
            ],
            differences=chosen.latest.comparison.differences if chosen else [],
            cures=conclusions.harms_told(recommended.latest.cured, criteria.present, recommended.latest.seeds_on)
            if recommended and recommended.latest.cured
            else None,
            pool_bytes=min(min(switch.pool_bytes) for switch in plan.switches),
            priority=plan.ports[model.path[-1]].priorities_of(model.nic)[0],
        )


def _disagreement(on_netns: Comparison, on_sim: Judgement) -> str | None:
    expected = {(each.workload, each.part, each.metric): each for each in on_sim.comparison.judged}
    for each in on_netns.judged:
        if like := expected.get((each.workload, each.part, each.metric)):
            spread = like.standard_error * like.seeds**0.5
            if each.loss > max(like.loss, 0) + SLOWDOWN + 2 * spread:
                return describe_change(each)
    if broken := on_netns.stranded() + on_netns.new_drops():
        return f"{broken[0]} drops packets or does not finish"
    on_sim_after = {each.scenario: each for each in on_sim.comparison.after}
    for before, after in zip(on_netns.before, on_netns.after, strict=True):
        if after.pause_fraction > on_sim_after[after.scenario].pause_fraction + HARMFUL_PAUSE:
            return f"{after.scenario} is paused for {after.pause_fraction:.0%} of the time"
        if on_sim.cured and after.drops > max(before.drops / 2, 2 * on_sim_after[after.scenario].drops):
            return f"{after.scenario} still drops {after.drops:,.0f} packets"
    return None


def _distinct(names: Sequence[str]) -> list[str]:
    return [name + f" ({number})" * (names.count(name) > 1) for number, name in enumerate(names, 1)]


def _refuse_goal_without_job(plan: Plan, name: str, goal: TuneGoal) -> None:
    trains = any(job.training for job in plan.jobs)
    if goal == "step-time" and not trains:
        raise InputError(f"{name}: --goal step-time needs traffic with `pattern: training`")
    if goal == "busbw" and (trains or not plan.jobs):
        remedy = "use --goal step-time" if trains else "give it one, such as `pattern: all_reduce`"
        raise InputError(f"{name}: --goal busbw is for traffic that is a collective: {remedy}")


def _refuse_if_deaf(variant: Variant, with_dcqcn: bool) -> None:
    """A search over settings that reach no packet would only find noise."""
    name = variant.scenario.name
    if not any(map(heeds_marks, variant.plan.connections)):
        raise InputError(f"{name}: no flow heeds ECN marks, so thresholds change nothing: set nic.cc to dcqcn or dctcp")
    if with_dcqcn and variant.scenario.nic.cc.name != "dcqcn":
        raise InputError(f"{name}: --dcqcn tunes nic.cc's parameters, and nic.cc is not dcqcn")


def _refuse_if_out_of_reach(probed: Plan, name: str) -> None:
    markers = (probed.ports[index].marker_of(each.nic) for each in probed.connections for index in each.path[1:])
    if not any(marker and marker.kmin_bytes == 1 for marker in markers):
        raise InputError(
            f"{name}: switch.ecn's thresholds reach none of its flows: see that switch.ecn.priorities holds their "
            "priority, and that per_priority does not take their place"
        )

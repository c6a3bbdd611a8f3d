"""Runs an experiment's variants and seeds on the engines, and keeps each result as soon as it exists."""

import platform
import time
from contextlib import nullcontext, suppress
from datetime import datetime, timezone
from importlib import metadata
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

from emu.compiled import interpreted_reason
from emu.engines.base import Engine
from emu.engines.progress import Progress
from emu.engines.registry import AUTO, ENGINES, NETNS, SIM, select_engines
from emu.errors import CannotRunError, InputError
from emu.plan.enums import Transport
from emu.plan.model import Plan
from emu.planner.experiment import Experiment, Variant
from emu.result_schema.result import RoceMarking, StoredResult
from emu.result_schema.run import Run
from emu.results import verdicts
from emu.results.explain.explanation import explain
from emu.results.folders import CAPTURES_FOLDER, ResultFolder, unique_slugs
from emu.results.metrics.measure import measure
from emu.version import __version__
from emu.wire.capture import CaptureOptions
from emu.wording import wall_time

MAX_SEEDS = 1000
_MAX_AUTO_WALL_S = 600  # --engine auto uses sim if netns would take longer


class CaptureTarget(NamedTuple):
    """What to capture of one run, and where to store it."""

    options: CaptureOptions
    folder: Path  # the result's folder
    file_name: str  # relative to that folder


def run_variant(
    variant: Variant,
    engine: str,
    dilation: int | None,
    capture: CaptureTarget | None,
    progress: Progress,
) -> Run:
    """Run one variant on the named engine, and measure and explain it. Its expectations are not judged yet."""
    plan = variant.plan
    progress.watch(plan, in_virtual_time=ENGINES[engine].in_virtual_time)
    with ResultFolder(capture.folder).writing(capture.file_name) if capture else nullcontext() as path:
        request = capture.options.request(plan, path.absolute()) if capture and path else None
        recording = ENGINES[engine].run(plan, variant.controllers, dilation, request, progress)
    progress.advance(1.0)
    run = measure(variant, engine, recording, capture.file_name if capture else "")
    run.explanation = explain(plan, recording, run)
    return run


def _empty_result(experiment: Experiment, variants: list[Variant]) -> StoredResult:
    used_algorithms = {
        connection.qp_settings.cc.name for variant in variants for connection in variant.plan.connections
    }
    return StoredResult(
        name=experiment.name,
        description=variants[0].scenario.description,
        created=timestamp(),
        versions=versions(),
        plugins={name: source for name, source in experiment.source.plugins.sources.items() if name in used_algorithms},
        imports=experiment.source.imports.documents(variants[0].plan),
        variants=[variant.name for variant in variants],
        roce_marking={
            variant.name: _roce_marking(variant.plan, experiment.source.switch_keys(variant.name, experiment.settings))
            for variant in variants
            if variant.plan.connections
        },
        runs=[],
    )


def _roce_marking(plan: Plan, changed_keys: list[str]) -> RoceMarking:
    roce_connections = (connection for connection in plan.connections if connection.transport is Transport.ROCE)
    qp_settings = next(roce_connections, plan.connections[0]).qp_settings
    ports = [port for port in plan.ports if port.switch]
    markers = {port.name: port.marker_of(qp_settings) for port in ports}
    return RoceMarking(
        priority=(ports or plan.ports)[0].priorities_of(qp_settings)[0],
        ports={name: (ecn.kmin_bytes, ecn.kmax_bytes, ecn.pmax) if ecn else None for name, ecn in markers.items()},
        changed_keys=changed_keys,
    )


def versions() -> dict[str, str]:
    return {"emu": __version__, "python": platform.python_version(), "kernel": platform.release()}


def timestamp() -> str:
    return datetime.now(timezone.utc).isoformat(timespec="seconds")


def check_options(engine: str, seeds: int, dilation: int | None) -> None:
    select_engines(engine, auto=NETNS)
    if not 1 <= seeds <= MAX_SEEDS:
        raise InputError(f"--seeds {seeds}: use 1 to {MAX_SEEDS:,}")
    if dilation is not None and dilation < 1:
        raise InputError(f"--dilation {dilation}: use 1 or more, or leave it out to have one chosen")


class Lookahead:
    """Runs the next variant on `sim` while the Runner does the current one. This base class declines every offer."""

    def offer(self, variant: Variant) -> bool:
        """Start running the variant if that is worth it, and return whether it was started."""
        return False

    def take(self, variant: Variant) -> Run | None:
        """Wait for the variant's run and return it, or return None if it was not started."""
        return None

    def ready(self) -> list[Run]:
        """The runs that have finished and have not been taken."""
        return []


class Runner:
    def __init__(
        self, experiment: Experiment, engine: str, seeds: int, dilation: int | None, capture: CaptureOptions | None
    ) -> None:
        """Raises at once if an option is wrong, so that no result folder is made for it."""
        check_options(engine, seeds, dilation)
        self._experiment = experiment
        self._variants = experiment.planned_variants()
        self.plans = [variant.plan for variant in self._variants]
        self._engines = select_engines(engine, auto=NETNS)
        self._compares_engines = len(self._engines) > 1
        self._sim_refusal = next(filter(None, map(SIM.refusal, self.plans)), None)
        if self._sim_refusal and SIM in self._engines:
            raise CannotRunError(self._sim_refusal.reason)
        self._may_fall_back = engine == AUTO and not self._sim_refusal
        self._seeds = seeds
        self._dilation = dilation
        self._capture = capture
        self._next_save_s = 0.0
        self._finished: list[tuple[Run, Variant]] = []  # for the current seed
        self.lookahead = Lookahead()
        if capture:
            for plan in self.plans:
                capture.request(plan, Path())  # raises if the options do not fit the Plan
        self.result = _empty_result(experiment, self._variants)

    def run(self, folder: ResultFolder | None, progress: Progress) -> None:
        """Fill in `result`. It holds the finished runs even if this is interrupted."""
        for note in dict.fromkeys(note for variant in self._variants for note in variant.plan.notes):
            progress.note(note)
        real_time_engines = [engine for engine in self._engines if not engine.in_virtual_time]
        for engine in real_time_engines:
            self._announce_or_fall_back(engine, progress)
        if self._dilation is not None and not real_time_engines:
            progress.note("--dilation has no effect on sim, which runs in virtual time.")
        if reason := interpreted_reason():
            progress.note(f"emu's per-packet code is not compiled, so runs are much slower: {reason}.")
        stems = unique_slugs([variant.name for variant in self._variants])
        for seed_offset in range(self._seeds):
            self._finished = []
            variants = self._experiment.planned_variants(seed_offset)
            for variant, stem, next_variant in zip_longest(variants, stems, variants[1:]):
                may_look_ahead = self._engines == [SIM] and not (self._capture or progress.is_live)
                if next_variant and may_look_ahead and self.lookahead.offer(next_variant):
                    progress.note(f"{next_variant.name} runs on a second core meanwhile, and shows no progress.")
                for engine in self._engines:
                    self._add_run(self._run_or_fall_back(variant, stem, engine, folder, progress), variant)
                    self._save_if_due(folder)
        self.result.complete = True

    def keep_finished(self) -> None:
        """After an interruption, add the runs that the lookahead had finished."""
        for run in self.lookahead.ready():
            self._add_run(run, next(variant for variant in self._variants if variant.name == run.variant))

    def _add_run(self, run: Run, variant: Variant) -> None:
        """Earlier runs are judged again, because their expectations may refer to this variant."""
        self._finished.append((run, variant))
        for finished_run, finished_variant in self._finished:
            verdicts.judge(finished_run, finished_variant, [sibling for sibling, _ in self._finished])
        self.result.runs.append(run)

    def _announce_or_fall_back(self, engine: Engine, progress: Progress) -> None:
        """Say how long a real-time engine will take. Under --engine auto, use sim instead if it is a poor choice."""
        how_to_insist = f"Ask for it with --engine {engine.name}."
        if inaccuracy := next(filter(None, map(engine.inaccuracy, self.plans)), None):
            if self._may_fall_back:
                self._fall_back(f"{inaccuracy.reason} {how_to_insist}", progress)
                return
            progress.note(f"{inaccuracy.workaround}, because {inaccuracy.reason}")
        try:
            estimates = [engine.estimate(plan, self._dilation) for plan in self.plans]
        except CannotRunError as error:
            if self._sim_refusal:
                raise CannotRunError(f"{error}\n{self._sim_refusal.workaround}") from None
            if not self._may_fall_back:
                raise CannotRunError(f"{error}\nOr use --engine sim, which needs nothing of the machine.") from None
            self._fall_back(str(error), progress)
            return
        wall_s = self._seeds * sum(estimate.wall_s for estimate in estimates)
        if self._may_fall_back and self._dilation is None and wall_s > _MAX_AUTO_WALL_S:
            self._fall_back(f"{engine.name} would take about {wall_time(wall_s)}. {how_to_insist}", progress)
            return
        dilations = {estimate.dilation or 1 for estimate in estimates}
        slowdown = f"{min(dilations):,}" + (f" to {max(dilations):,}" if len(dilations) > 1 else "")
        progress.note(
            f"Running on {engine.name}, {slowdown} times slower than the fabric. "
            f"Expected wall time: {wall_time(wall_s)}."
        )
        for library in engine.libraries:
            with suppress(metadata.PackageNotFoundError):
                self.result.versions[library] = metadata.version(library)

    def _fall_back(self, reason: str, progress: Progress) -> None:
        self._engines = [SIM]
        progress.note(f"Using the sim engine, because {reason}")

    def _run_or_fall_back(
        self, variant: Variant, stem: str, engine: Engine, folder: ResultFolder | None, progress: Progress
    ) -> Run:
        run = self._run_one(variant, stem, engine, folder, progress)
        if run.valid or engine.in_virtual_time or not self._may_fall_back:
            return run
        self._fall_back(f"{engine.name} cannot keep up on this machine: {run.faults[0]}.", progress)
        return self._run_one(variant, stem, SIM, folder, progress)

    def _run_one(
        self, variant: Variant, stem: str, engine: Engine, folder: ResultFolder | None, progress: Progress
    ) -> Run:
        plan = variant.plan
        tags = [engine.name] * self._compares_engines + [f"seed{plan.seed}"] * (self._seeds > 1)
        progress.begin(" ".join([variant.name, *tags]))
        capture_file = f"{CAPTURES_FOLDER}/{'-'.join([stem, *tags])}.pcapng"
        capture = CaptureTarget(self._capture, folder.path, capture_file) if folder and self._capture else None
        return self.lookahead.take(variant) or run_variant(variant, engine.name, self._dilation, capture, progress)

    def _save_if_due(self, folder: ResultFolder | None) -> None:
        """Save after every run, unless runs are so short that saving would take more than a tenth of the time."""
        started_s = time.monotonic()
        if folder and started_s >= self._next_save_s:
            folder.save(self.result.settled())
            self._next_save_s = started_s + 10 * (time.monotonic() - started_s)

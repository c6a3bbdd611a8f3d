"""Runs the points of a grid that its folder does not hold yet."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from emu.engines.progress import Progress
from emu.errors import InputError
from emu.result_schema.result import Summary
from emu.results.metrics.completion import without_speed_if_unfinished
from emu.results.storage import CAPTURES_FOLDER, ResultFolder, load_record, refuse_if_taken, shared_folder, slug
from emu.runner.pool import WorkerPool
from emu.runner.runner import timestamp, versions
from emu.runner.spec import RunFailure, RunOutcome
from emu.studies.schema.sweep import SweepResult
from emu.studies.sweep.grid import Grid, Point, PointStore, Row
from emu.wire.capture import CaptureOptions
from emu.wording import counted

_MOST_POINTS_TRIED = 200
_MOST_FAILURES_TOLD = 10


class Sweeper:
    def __init__(self, grid: Grid, shard: tuple[int, int]) -> None:
        """Refuses a grid of which no point can be loaded, as with a misspelt key."""
        self._grid = grid
        self._own = grid.points[shard[0] :: shard[1]]
        self._rows: dict[str, Row] = {}
        self.ran = self.kept = 0
        errors = []
        for point in grid.points[:: len(grid.points) // _MOST_POINTS_TRIED + 1]:
            try:
                variant = point.job.load()
                break
            except InputError as error:
                errors.append(error)
        else:
            raise errors[0]
        self.plan = variant.plan
        self._record = SweepResult(
            name=variant.scenario.name,
            created=timestamp(),
            versions=versions(),
            imports=point.job.source.imports.documents(variant.plan),
            fingerprint=grid.fingerprint,
            variant=variant.name,
            keys=grid.keys,
            rows=[],
            points=len(grid.points),
        )

    @contextmanager
    def folder(self, out: Path | None) -> Iterator[ResultFolder]:
        """Without `out` it is named for the fingerprint, so that the same command finds it again."""
        path = out or Path("results", f"{slug(self._record.name)}-sweep-{self._grid.fingerprint[:8]}")
        with shared_folder(path) as folder:
            if not (path / SweepResult.file).exists():
                self._claim(folder)
            if load_record(SweepResult, path / SweepResult.file).fingerprint != self._grid.fingerprint:
                raise InputError(
                    f"--out {path}: its points are of another scenario, or this one with other settings, files, "
                    "plugins or another emu. They are never mixed: name a new folder"
                )
            yield folder

    def _claim(self, folder: ResultFolder) -> None:
        try:
            refuse_if_taken(folder.path)
        except InputError:
            if not (folder.path / SweepResult.file).exists():  # else another shard was quicker
                raise
        else:
            folder.write(SweepResult.file, self._record.model_dump_json().encode())

    def run(
        self, workers: WorkerPool, folder: ResultFolder | None, capture: CaptureOptions | None, progress: Progress
    ) -> None:
        store = PointStore(folder)
        self._take_stored(store)
        missing = [point for point in self._own if point.name not in self._rows]
        self.kept = len(self._own) - len(missing)
        earlier = f", of which {self.kept:,} had finished" * bool(self.kept)
        progress.note(
            f"{counted(len(self._own), 'point')}{earlier}. Running {len(missing):,}, {workers.size} at a time."
        )
        jobs = [
            replace(point.job, capture=(capture, folder.path, f"{CAPTURES_FOLDER}/{point.name}.pcapng"))
            if capture and folder
            else point.job
            for point in missing
        ]
        progress.begin("the sweep")
        try:
            for position, outcome in workers.outcomes(jobs):
                point = missing[position]
                row = self._rows[point.name] = _row(point, outcome)
                self.ran += 1
                if row["error"] is None:
                    store.keep(point, row)
                elif len(self.failures) <= _MOST_FAILURES_TOLD:
                    progress.note(f"Failed: {point.label}: {row['error']}")
                progress.advance(self.ran / len(missing))
        finally:
            self._take_stored(store)  # what other shards have added meanwhile

    @property
    def failures(self) -> list[Row]:
        return [row for row in self._rows.values() if row["error"] is not None]

    def record(self) -> SweepResult:
        """With a row for each point of the whole grid that has one by now."""
        rows = [self._rows[point.name] for point in self._grid.points if point.name in self._rows]
        return self._record.model_copy(update={"rows": rows})

    def _take_stored(self, store: PointStore) -> None:
        for point in self._grid.points:
            if point.name not in self._rows and (row := store.find(point)):
                self._rows[point.name] = point.identity | without_speed_if_unfinished(row)


def _row(point: Point, outcome: RunOutcome) -> Row:
    if isinstance(outcome, RunFailure) or not outcome.valid:
        error = outcome.message if isinstance(outcome, RunFailure) else f"the run is invalid: {outcome.faults[0]}"
        return point.identity | dict.fromkeys([*Summary.model_fields, "passed"]) | {"error": error}
    row = point.identity | outcome.summary.model_dump() | {"passed": outcome.passed, "error": None}
    row = without_speed_if_unfinished(row)
    return row | {"capture": outcome.capture.file} if outcome.capture else row

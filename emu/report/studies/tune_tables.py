"""The parts of a tuning's report, as plain text for the terminal, HTML and CSV."""

import shlex
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import fmean
from typing import Any

from emu.report.studies.check_tables import marking_told
from emu.report.studies.workload_tables import OWN_TRAFFIC_ONLY, difference_table
from emu.report.tables import ABSENT, Table
from emu.scenario.units import format_size
from emu.studies.schema.tune import Trial, TuneResult
from emu.studies.tune.conclusions import describe_settings
from emu.studies.tune.trials import headline_metric
from emu.studies.workloads.metrics import METRICS
from emu.studies.workloads.workload import OWN_TRAFFIC

MEANS_TOLD = "A figure is the mean over the search's seeds, and the geometric mean over sizes or traffic entries."
_MOST_ON_THE_FRONT = 6
_TITLES = {"bursts": "Burst time", "alltoall": "All-to-all time", "poisson": "Small-flow tail"}
_BY_AN_OLDER_RULE = (
    "An earlier release made this tuning. It ran no other traffic than the scenario's, and its values can slow other "
    "traffic a great deal: run `emu tune` again before you apply them."
)


@dataclass(frozen=True)
class Column:
    kind: str
    title: str
    unit: str
    show: Callable[[float], str]
    of: Callable[[Trial], float | None]


def cautions_of(tuning: TuneResult) -> list[str]:
    """What stands at the top of the report."""
    return [_BY_AN_OLDER_RULE] if tuning.ran_no_workloads else [OWN_TRAFFIC_ONLY] * tuning.own_traffic_only


def columns_of(tuning: TuneResult) -> list[Column]:
    """A figure for each scenario's own traffic, and those of the suite that lower and higher thresholds hurt most."""
    columns: list[Column] = []
    for position, workload in enumerate(tuning.present.performance):
        is_first = all(column.kind != workload.kind for column in columns)
        if workload.kind == "own" or (is_first and workload.kind in _TITLES):
            key, _ = headline_metric(workload)
            own = "Own" if workload.scenario == OWN_TRAFFIC else f"{workload.scenario}:"
            title = _TITLES.get(workload.kind)
            metric, of = METRICS[key], partial(_headline_of, position, key)
            columns.append(Column(workload.kind, title or f"{own} {metric.title}", metric.unit, metric.show, of))
    return columns


def _headline_of(position: int, key: str, trial: Trial) -> float | None:
    own_key, value = headline_metric(trial.performance[position])
    return value if own_key == key else None


def _values_told(trial: Trial, tuning: TuneResult) -> str:
    if trial is tuning.present:
        return marking_told(tuning.thresholds, tuning.port_thresholds)
    return (
        describe_settings(trial.thresholds, trial.settings) if trial.thresholds else " / ".join(trial.settings.values())
    )


def _label(trial: Trial, tuning: TuneResult) -> str:
    is_present = trial is tuning.present
    remarks = [
        *["present"] * is_present,
        *["recommended"] * (trial.settings == tuning.settings and not is_present),
        *filter(None, [trial.published_as]),
        *["as good as ECN off"] * trial.turns_ecn_off,
    ]
    return _values_told(trial, tuning) + f" ({', '.join(remarks)})" * bool(remarks)


def _by_queue(trials: Sequence[Trial]) -> list[Trial]:
    return sorted(trials, key=lambda trial: trial.performance[0].queue_p99_bytes)


def shown_points(tuning: TuneResult, all_of_them: bool = False) -> list[Trial]:
    """The present and recommended values, the vendors', and a spread of those that no other point beats."""
    if all_of_them:
        return _by_queue([tuning.present, *tuning.trials])
    front = _by_queue([trial for trial in tuning.trials if trial.on_front and not trial.published_as])
    picks = [front[round(n * (len(front) - 1) / (_MOST_ON_THE_FRONT - 1))] for n in range(_MOST_ON_THE_FRONT) if front]
    shown = [t for t in tuning.trials if t.published_as or t.settings == tuning.settings or t in picks]
    return _by_queue([tuning.present, *shown])


def trade_table(tuning: TuneResult, points: Sequence[Trial]) -> Table:
    columns = columns_of(tuning)
    rows = [
        [
            str(number),
            _label(trial, tuning),
            *(column.show(value) if (value := column.of(trial)) else ABSENT for column in columns),
            format_size(trial.performance[0].queue_p99_bytes),
            f"{trial.performance[0].pause_fraction:.1%}",
        ]
        for number, trial in enumerate(points, 1)
    ]
    return Table(["", "Kmin / Kmax / Pmax", *(column.title for column in columns), "Own queue", "Own pause"], rows)


def rejections(points: Sequence[Trial]) -> dict[int, str]:
    """By a point's number in the table."""
    reasons = {number: trial.rejected_because for number, trial in enumerate(points, 1)}
    return {number: f"{reason[0].upper()}{reason[1:]}." for number, reason in reasons.items() if reason}


def confirmation_table(tuning: TuneResult) -> Table:
    titles = ("Present", "Recommended" if tuning.outcome == "better" else "Best point")
    before, after = zip(*((each.present, each.candidate) for each in tuning.confirmations), strict=True)
    return difference_table(before, after, titles)


def set_options(tuning: TuneResult) -> str:
    return " ".join(f"--set {shlex.quote(f'{key}={value}')}" for key, value in tuning.settings.items())


def csv_rows(tuning: TuneResult) -> Iterator[dict[str, Any]]:
    """One per trial and workload."""
    for trial in tuning.trials:
        of_trial = trial.model_dump(include={"on_front", "published_as", "turns_ecn_off", "rejected_because"})
        for each in trial.performance:
            by_metric: dict[str, list[float]] = {}
            for measurement in each.measurements:
                by_metric.setdefault(measurement.metric, []).append(
                    METRICS[measurement.metric].mean(measurement.values)
                )
            totals = each.model_dump(exclude={"seeds", "measurements", "utilization_range", "queue_p99_range_bytes"})
            yield trial.settings | of_trial | {key: fmean(means) for key, means in by_metric.items()} | totals

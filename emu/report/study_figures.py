"""The tables of a check, a sweep and a tuning, as plain text for the terminal and for HTML."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from emu.report.figures import ABSENT, SUMMARY_COLUMNS, UNFINISHED, Table, spread_cell
from emu.results.completion import SPEED_FIGURES
from emu.results.spread import spread_of
from emu.scenario.units import format_size
from emu.tuning.goals import PACES, QUEUE
from emu.tuning.records import Assessment, Check, Finding, Performance, Sweep, Thresholds, Trial, Tuning
from emu.wording import listed

JOB_FIGURES = ("step_time_us", "samples_per_s", "gpu_utilization", "busbw_gbytes_s", "collective_time_us")
SWEPT_FIGURES = ("utilization", "queue_p99_bytes", "pause_fraction", "jain", "drops", "fct_p99_us")
LATENCY_FIGURES = ("iops", "latency_p50_us", "latency_p99_us")
NOT_MODELLED = (
    "A vendor's own buffer accounting, cell metadata and scheduling, beyond the settings that are shown.",
    "Marking on an averaged queue, and WRED's drops.",
    "A NIC's firmware beyond its documented DCQCN parameters, its PCIe link, and the host's memory.",
    "Traffic other than that of the scenario and of these experiments.",
)
_MOST_ON_THE_FRONT = 8


def sides_of(check: Check) -> dict[str, Assessment]:
    return {"Today": check, "Proposed": check.proposed} if check.proposed else {"Verdict": check}


def questions_of(check: Check) -> dict[str, dict[str, Finding]]:
    """By question, each side's finding."""
    questions: dict[str, dict[str, Finding]] = defaultdict(dict)
    for title, side in sides_of(check).items():
        for finding in side.checks:
            questions[finding.question][title] = finding
    return questions


def verdict_table(check: Check) -> Table:
    sides = sides_of(check)
    rows = [
        [question, *(found[title].verdict.upper() if title in found else ABSENT for title in sides)]
        for question, found in questions_of(check).items()
    ]
    return Table(["", *sides], [*rows, ["Overall", *(side.verdict.upper() for side in sides.values())]])


def thresholds_told(by_switch: dict[str, Thresholds | None]) -> str:
    switches = defaultdict(list)
    for name, each in sorted(by_switch.items()):
        told = each and f"{format_size(each.kmin_bytes)} / {format_size(each.kmax_bytes)} / {each.pmax * 100:g}%"
        switches[told or "no marking"].append(name)
    return "; ".join(told + f" at {listed(names)}" * (len(switches) > 1) for told, names in switches.items()) or ABSENT


def cells_of(sweep: Sweep, keys: Sequence[str]) -> dict[tuple[str, ...], list[dict[str, Any]]]:
    """The rows that share their values of these keys."""
    cells = defaultdict(list)
    for row in sweep.rows:
        cells[tuple(str(row[key]) for key in keys)].append(row)
    return cells


def swept_keys(sweep: Sweep) -> list[str]:
    return [*sweep.keys, *["engine"] * (len({row["engine"] for row in sweep.rows}) > 1)] or ["seed"]


def swept_columns(sweep: Sweep) -> list[tuple[str, str, Any]]:
    shown = {key: (title, key, show) for title, key, show in SUMMARY_COLUMNS}
    known = {key for row in sweep.rows for key, value in row.items() if value is not None}
    of_jobs = [key for key in (*JOB_FIGURES, *LATENCY_FIGURES) if key in known]
    others = [key for key in SWEPT_FIGURES if key in known and not (of_jobs and key in ("jain", "fct_p99_us"))]
    unfinished = ["unfinished"] * any(row.get("unfinished") for row in sweep.rows)
    return [shown[key] for key in of_jobs + others + unfinished]


def is_unfinished(rows: Sequence[dict[str, Any]], key: str) -> bool:
    """Whether a cell's figure is one of speed, and any of its points left flows unfinished."""
    return key in SPEED_FIGURES and any(row.get("unfinished") for row in rows)


def _sweep_cell(rows: Sequence[dict[str, Any]], key: str, show: Any) -> str:
    return UNFINISHED if is_unfinished(rows, key) else spread_cell(spread_of(row.get(key) for row in rows), show)


def sweep_table(sweep: Sweep, most: int) -> Table:
    keys, columns = swept_keys(sweep), swept_columns(sweep)
    cells = cells_of(sweep, keys)
    rows = [
        [*values, "FAILED"]
        if all(row["error"] for row in own)
        else [*values, *(_sweep_cell(own, key, show) for _, key, show in columns)]
        for values, own in list(cells.items())[:most]
    ]
    more = [[f"and {len(cells) - most:,} more: see sweep.csv"]] * (len(cells) > most)
    return Table([*keys, *([title for title, _, _ in columns] or [""])], rows + more)


def _values(trial: Trial) -> str:
    return " / ".join(trial.settings.values())


def front_table(tuning: Tuning) -> Table:
    """Points along the trade, from the shortest queue up."""

    pace = PACES[tuning.goal]

    def mean(trial: Trial, key: str) -> float:
        return fmean(getattr(each, key) or 0 for each in trial.performance)

    def row(label: str, trial: Trial) -> list[str]:
        figures = pace.show(mean(trial, pace.key)), f"{mean(trial, 'utilization'):.1%}"
        return [label, *figures, format_size(mean(trial, "queue_p99_bytes")), f"{mean(trial, 'pause_fraction'):.1%}"]

    front = sorted((trial for trial in tuning.trials if trial.on_front), key=lambda t: mean(t, "queue_p99_bytes"))
    picks = {round(n * (len(front) - 1) / (_MOST_ON_THE_FRONT - 1)) for n in range(_MOST_ON_THE_FRONT)} if front else ()
    shown = [front[n] for n in picks] + [trial for trial in tuning.trials if trial.settings == tuning.settings][:1]
    rows = {
        _values(trial): row(_values(trial) + " (recommended)" * (trial.settings == tuning.settings), trial)
        for trial in sorted(shown, key=lambda trial: mean(trial, "queue_p99_bytes"))
    }
    keys = " / ".join(key.rpartition(".")[2] for key in tuning.trials[0].settings)
    header = [keys, pace.title, "Utilisation", "Queue, p99", "Pause time"]
    return Table(header, [*rows.values(), row(f"{thresholds_told(tuning.thresholds)} (present)", tuning.present)])


def confirmation_table(tuning: Tuning) -> Table:
    paces = [PACES[tuning.goal]] * (tuning.goal != QUEUE)

    def row(label: str, each: Performance) -> list[str]:
        busy, queues = each.utilization_range, each.queue_p99_range_bytes
        several = len(each.seeds) > 1
        return [
            f"{each.scenario} on {each.engine}, seed{'s' * several} {each.seeds[0]}"
            + f" to {each.seeds[-1]}" * several,
            label,
            *(pace.show(pace.of(each)) for pace in paces),
            f"{busy[0]:.1%}" + f" to {busy[1]:.1%}" * several,
            format_size(queues[0]) + f" to {format_size(queues[1])}" * several,
            f"{each.pause_fraction:.1%}",
            f"{each.drops:,.0f}",
        ]

    label = "recommended" if tuning.recommended else "best trial"
    rows = [
        line for each in tuning.confirmations for line in (row("present", each.present), row(label, each.candidate))
    ]
    return Table(
        ["Confirmation", "Values", *(pace.title for pace in paces), "Utilisation", "Queue, p99", "Pause time", "Drops"],
        rows,
    )

"""A check, a sweep or a tuning in the terminal."""

from rich.console import Console

from emu.report.studies import check_tables, sweep_tables, tune_tables
from emu.report.studies.workload_tables import OWN_TRAFFIC_ONLY, workload_table
from emu.report.terminal import VERDICT_STYLES, print_bullets, print_line, print_table, safe_text
from emu.scenario.source import DEFAULT_VARIANT
from emu.studies.schema.check import CheckResult
from emu.studies.schema.sweep import SweepResult
from emu.studies.schema.tune import TuneResult
from emu.wording import counted

_MOST_SWEEP_ROWS = 40


def print_study(console: Console, study: CheckResult | SweepResult | TuneResult) -> None:
    console.print(safe_text(study.name, "bold"))
    if isinstance(study, CheckResult):
        _print_check(console, study)
    elif isinstance(study, SweepResult):
        _print_sweep(console, study)
    else:
        _print_tuning(console, study)


def _print_check(console: Console, check: CheckResult) -> None:
    sides = check_tables.sides_of(check)
    if check.own_traffic_only:
        print_bullets(console, [OWN_TRAFFIC_ONLY], "yellow", bullet="")
    if check.variant != DEFAULT_VARIANT:
        print_line(console, f"Variant {check.variant}")
    for title, side in sides.items():
        marking = check_tables.marking_told(side.thresholds, side.port_thresholds)
        print_bullets(console, [f"{title + ': ' if check.proposed else ''}Kmin / Kmax / Pmax {marking}"], bullet="")
    if table := check_tables.figure_table(check):
        console.print()
        print_table(console, table, left_columns=2)
    if notes := check_tables.notes_of(check):
        console.print()
        print_bullets(console, notes)
    told: set[str] = set()
    for question, found in check_tables.questions_of(check).items():
        console.print(safe_text(f"\n{question}", "bold"))
        for title, finding in found.items():
            bullet = f" {title:9}" * bool(check.proposed) + f" {finding.verdict.upper()}  "
            print_bullets(console, [finding.finding], VERDICT_STYLES[finding.verdict.upper()], bullet)
            if finding.rests_on_assumed_buffer and finding.remedy in told:
                print_bullets(console, ["This too rests on the assumed buffer."], bullet=" " * len(bullet))
            elif finding.remedy:
                print_bullets(console, [f"Remedy: {finding.remedy}"], bullet=" " * len(bullet))
                told.add(finding.remedy)
    console.print()
    for title, side in sides.items():
        print_line(console, f"{title}: {side.verdict.upper()}", VERDICT_STYLES[side.verdict.upper()])
    ran = f"Experiments ran on {check.engine}, on {counted(len(check.seeds), 'seed')}. " * bool(check.seeds)
    print_line(console, f"{ran}Nothing was compared with hardware.")


def _print_sweep(console: Console, sweep: SweepResult) -> None:
    if sweep.incomplete_notice:
        print_line(console, sweep.incomplete_notice, "bold red")
    console.print()
    print_table(
        console, sweep_tables.sweep_table(sweep, _MOST_SWEEP_ROWS), left_columns=len(sweep_tables.swept_keys(sweep))
    )
    if len(sweep_tables.group_rows(sweep, sweep_tables.swept_keys(sweep))) < len(sweep.rows):
        print_line(console, "\nMean \N{PLUS-MINUS SIGN} standard deviation over the seeds.")
    if late := sum(bool(row.get("unfinished")) for row in sweep.rows):
        told = f"{counted(late, 'point')} of {len(sweep.rows):,} left flows unfinished, so they have no times"
        print_line(console, f"\n{told}. To see why, run one with `emu run --set`.", "red")
    if failed := sum(row["error"] is not None for row in sweep.rows):
        print_line(
            console, f"\n{counted(failed, 'point')} of {len(sweep.rows):,} failed: the column `error` says why.", "red"
        )


def _print_tuning(console: Console, tuning: TuneResult) -> None:
    print_bullets(console, tune_tables.cautions_of(tuning), "yellow", bullet="")
    points = tune_tables.shown_points(tuning)
    console.print(safe_text("\nThe trade-off", "bold"))
    print_table(console, tune_tables.trade_table(tuning, points), left_columns=2)
    shown = f"This shows {len(points) - 1} of {counted(len(tuning.trials), 'point')}, and the present one."
    print_bullets(console, [f"{shown} {tune_tables.MEANS_TOLD}"], bullet="")
    if reasons := tune_tables.rejections(points):
        console.print(safe_text("\nWhy each point was rejected", "bold"))
        for number, reason in reasons.items():
            print_bullets(console, [reason], bullet=f"{number:>2}  ")
    console.print(safe_text("\nOn fresh seeds" if tuning.confirmations else "\nYour values", "bold"))
    table = (
        tune_tables.confirmation_table(tuning) if tuning.confirmations else workload_table(tuning.present.performance)
    )
    print_table(console, table, left_columns=2)
    console.print()
    print_bullets(console, tuning.conclusion, bullet="")
    if tuning.settings:
        print_line(console, f"To run with them: {tune_tables.set_options(tuning)}")

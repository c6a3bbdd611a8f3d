"""A check, a sweep or a tuning in the terminal."""

from rich.console import Console

from emu.report import study_figures as figures
from emu.report.terminal import VERDICT_STYLES, plain, print_line, print_points, print_table
from emu.scenario.loading import DEFAULT_VARIANT
from emu.tuning.records import Check, Sweep, Tuning
from emu.wording import counted

_MOST_SWEEP_ROWS = 40


def print_study(console: Console, study: Check | Sweep | Tuning) -> None:
    console.print(plain(study.name, "bold"))
    if isinstance(study, Check):
        _print_check(console, study)
    elif isinstance(study, Sweep):
        _print_sweep(console, study)
    else:
        _print_tuning(console, study)


def _print_check(console: Console, check: Check) -> None:
    sides = figures.sides_of(check)
    if check.variant != DEFAULT_VARIANT:
        print_line(console, f"Variant {check.variant}")
    for title, side in sides.items():
        print_line(
            console,
            f"{title + ': ' if check.proposed else ''}Kmin / Kmax / Pmax {figures.thresholds_told(side.thresholds)}",
        )
        print_points(console, side.notes)
    for question, found in figures.questions_of(check).items():
        console.print(plain(f"\n{question}", "bold"))
        for title, finding in found.items():
            bullet = f" {title:9}" * bool(check.proposed) + f" {finding.verdict.upper()}  "
            print_points(console, [finding.finding], VERDICT_STYLES[finding.verdict.upper()], bullet)
            if finding.remedy:
                print_points(console, [f"Remedy: {finding.remedy}"], bullet=" " * len(bullet))
    console.print()
    for title, side in sides.items():
        print_line(console, f"{title}: {side.verdict.upper()}", VERDICT_STYLES[side.verdict.upper()])
    ran = f"Experiments ran on {check.engine}, on {counted(len(check.seeds), 'seed')}. " * bool(check.seeds)
    print_line(console, f"{ran}Nothing was compared with hardware.")


def _print_sweep(console: Console, sweep: Sweep) -> None:
    if sweep.incomplete_notice:
        print_line(console, sweep.incomplete_notice, "bold red")
    console.print()
    print_table(console, figures.sweep_table(sweep, _MOST_SWEEP_ROWS), left_columns=len(figures.swept_keys(sweep)))
    if len(figures.cells_of(sweep, figures.swept_keys(sweep))) < len(sweep.rows):
        print_line(console, "\nMean \N{PLUS-MINUS SIGN} standard deviation over the seeds.")
    if late := sum(bool(row.get("unfinished")) for row in sweep.rows):
        told = f"{counted(late, 'point')} of {len(sweep.rows):,} left flows unfinished, so they have no times"
        print_line(console, f"\n{told}. To see why, run one with `emu run --set`.", "red")
    if failed := sum(row["error"] is not None for row in sweep.rows):
        print_line(
            console, f"\n{counted(failed, 'point')} of {len(sweep.rows):,} failed: the column `error` says why.", "red"
        )


def _print_tuning(console: Console, tuning: Tuning) -> None:
    console.print()
    print_table(console, figures.front_table(tuning))
    if tuning.confirmations:
        console.print()
        print_table(console, figures.confirmation_table(tuning), left_columns=2)
    console.print()
    print_points(console, tuning.conclusion, bullet="")
    if tuning.settings:
        print_line(
            console, "To run with them: " + " ".join(f"--set {key}={value}" for key, value in tuning.settings.items())
        )

"""Prints a student's report, and a summary of a class's grades."""

from collections import Counter
from pathlib import Path

from rich.console import Console

from emu.labs.definition import Lab
from emu.labs.grading import GradeRow
from emu.labs.schema import LabReport
from emu.report.terminal import print_bullets, print_line, safe_text
from emu.wording import counted, listed

_HEADINGS = {"prediction": "Predictions (any choice counts)", "question": "Answers", "goal": "Goals"}


def print_report(console: Console, lab: Lab, report: LabReport, hand_in: Path) -> None:
    console.print(safe_text(f"{lab.settings.title}, for {lab.student}", "bold"))
    printed_reasons: set[str] = set()  # a run that failed gives every goal the same reason
    for kind in dict.fromkeys(item.kind for item in report.marks):
        console.print(safe_text(f"\n{_HEADINGS[kind]}", "bold"))
        for item in (item for item in report.marks if item.kind == kind):
            reason = "" if kind == "goal" and item.why in printed_reasons else f": {item.why}"
            printed_reasons.add(item.why)
            style, bullet = ("green", " met      ") if item.met else ("red", " not met  ")
            print_bullets(console, [item.name + reason], style, bullet)
    if report.ignored_edits:
        allowed = f"only {', '.join(lab.settings.allowed)}" if lab.settings.allowed else "no key of the scenario"
        sentence = f"Your edits of {listed(report.ignored_edits)} were ignored: this lab lets you change {allowed}."
        console.print()
        print_bullets(console, [sentence], "yellow", "")
    met = sum(bool(item.met) for item in report.marks)
    hint = "" if report.passed or "hints.md" not in lab.files else " If you are stuck, see hints.md."
    print_line(console, f"\n{met} of {len(report.marks)} met.{hint}\nHand in: {hand_in}")


def print_grades(console: Console, rows: list[GradeRow], grades_file: Path | None) -> None:
    print_bullets(console, [f"{row['file']}: {row['note']}" for row in rows if row["note"]])
    statuses = [f"{count} {status}" for status, count in Counter(row["status"] for row in rows).most_common()]
    print_line(console, f"{counted(len(rows), 'hand-in')}: {listed(statuses)}.\nGrades: {grades_file}")

"""`emu lab`."""

import os
from collections import Counter
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from emu.cli.shared.output import FAILED, JsonFlag, print_json
from emu.cli.shared.progress import TerminalProgress
from emu.errors import CannotRunError, InputError
from emu.report.tables import Table
from emu.report.terminal import make_console, print_bullets, print_line, print_table, safe_text
from emu.wording import counted, listed

if TYPE_CHECKING:
    from emu.labs.definition import Lab
    from emu.labs.schema import Report

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Exercises for a class: start, check and grade.")
LabFolders = Annotated[
    list[Path] | None, typer.Option("--labs", metavar="DIR", help="A teacher's own lab, or a folder of them.")
]
_HEADINGS = {"prediction": "Predictions (any choice counts)", "question": "Answers", "goal": "Goals"}


@app.command("list")
def list_labs(folders: LabFolders = None, as_json: JsonFlag = False) -> None:
    """List the labs."""
    from emu.labs.definition import find_labs, load_lab

    found = find_labs(folders or ())
    labs = sorted((load_lab(name, "", found) for name in found), key=lambda lab: lab.settings.number)
    rows = [{"name": lab.name, "title": lab.settings.title, "minutes": lab.settings.minutes} for lab in labs]
    if as_json:
        print_json({"format": 1, "labs": rows})
        return
    console = make_console()
    print_table(console, Table(["Lab", "", "Minutes"], [[*map(str, row.values())] for row in rows]), left_columns=2)
    print_line(console, "\nBegin one with: emu lab start NAME --student ID")


@app.command()
def start(
    name: Annotated[str, typer.Argument(help="A name from `emu lab list`.", show_default=False)],
    student: Annotated[str, typer.Option(metavar="ID", help="Your ID, which decides your numbers.")],
    folders: LabFolders = None,
    as_json: JsonFlag = False,
) -> None:
    """Write a lab's folder. It adds only the files that are missing, and never overwrites work."""
    from emu.labs import workspace
    from emu.labs.definition import PAGES, find_labs, load_lab, read_student

    lab = load_lab(name, read_student(student), find_labs(folders or ()))
    folder = workspace.folder_for(lab)
    written = workspace.start(lab, folder)
    if as_json:
        print_json({"format": 1, "folder": str(folder), "student": lab.student, "written": written})
    elif workspace.TICKET_FILE in written:
        print_line(make_console(), f"Wrote {name}/ for {lab.student}. Next: cd {name}, and read {PAGES[0]}")
    else:
        restored = f"Put back {listed(written)}." if written else "Nothing was changed."
        print_line(make_console(), f"{name}/ is there already, and your work in it is kept. {restored}")


@app.command()
def check(
    folder: Annotated[Path, typer.Argument(help="The lab's folder.")] = Path(),
    folders: LabFolders = None,
    as_json: JsonFlag = False,
) -> None:
    """Run your files, say which goals they meet, and write the file to hand in."""
    from emu.labs import workspace
    from emu.labs.evaluation import Rules, judge

    lab, folder = workspace.open_folder(folder, folders or ())
    try:
        work = workspace.read_work(lab, folder)
        report = judge(lab, work, Rules())
    except InputError as error:
        raise InputError(f"{error}\nNo hand-in was written. An earlier one lacks your latest work.") from None
    for name in workspace.edited_starters(lab, folder):
        warning = (
            f"starter/{name} was edited, but only {name} beside it is judged. Move your work there, and delete the "
        )
        print_line(make_console(stderr=True), warning + "edited file: `emu lab start` puts it back.")
    hand_in = workspace.write_hand_in(lab, work, report, folder)
    if as_json:
        print_json(report.model_dump(mode="json") | {"passed": report.passed, "hand_in": str(hand_in)})
    else:
        _print_report(lab, report, hand_in)
    if not report.passed:
        raise typer.Exit(FAILED)


def _print_report(lab: "Lab", report: "Report", hand_in: Path) -> None:
    console = make_console()
    console.print(safe_text(f"{lab.settings.title}, for {lab.student}", "bold"))
    told: set[str] = set()
    for kind in dict.fromkeys(mark.kind for mark in report.marks):
        console.print(safe_text(f"\n{_HEADINGS[kind]}", "bold"))
        for mark in (each for each in report.marks if each.kind == kind):
            why = "" if kind == "goal" and mark.why in told else f": {mark.why}"
            told.add(mark.why)
            style, bullet = ("green", " met      ") if mark.met else ("red", " not met  ")
            print_bullets(console, [mark.name + why], style, bullet)
    if report.ignored_edits:
        allowed = f"only {', '.join(lab.settings.allowed)}" if lab.settings.allowed else "no key of the scenario"
        sentence = f"Your edits of {listed(report.ignored_edits)} were ignored: this lab lets you change {allowed}."
        console.print()
        print_bullets(console, [sentence], "yellow", "")
    met = sum(bool(mark.met) for mark in report.marks)
    more = "" if report.passed or "hints.md" not in lab.files else " If you are stuck, see hints.md."
    print_line(console, f"\n{met} of {len(report.marks)} met.{more}\nHand in: {hand_in}")


@app.command()
def grade(
    folder: Annotated[Path, typer.Argument(help="The folder that holds the hand-ins.", show_default=False)],
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Instead of grades.csv.")] = None,
    run_python: Annotated[bool, typer.Option("--run-python", help="Run students' controllers, confined.")] = False,
    time_limit: Annotated[int, typer.Option(metavar="SECONDS", min=1, max=86_400, help="For each hand-in.")] = 60,
    folders: LabFolders = None,
    as_json: JsonFlag = False,
) -> None:
    """Run a folder of hand-ins again, and write a CSV of their grades."""
    from emu.labs import grading
    from emu.labs.definition import find_labs
    from emu.labs.evaluation import Rules
    from emu.labs.sandbox import seccomp
    from emu.report.csv import as_csv
    from emu.results.storage import shared_folder

    if run_python and not seccomp.is_possible():
        raise CannotRunError("--run-python needs Linux on x86-64 or Arm to confine it: use the VM of `vagrant up`")
    if out is not None and os.path.lexists(out):
        raise InputError(f"--out {out}: it exists, and is never overwritten: name a new file")
    (files, others), labs = grading.find_hand_ins(folder), find_labs(folders or ())
    unused = (Path("grades.csv" if n == 1 else f"grades-{n}.csv") for n in count(1))
    target = out or (None if as_json else next(path for path in unused if not os.path.lexists(path)))
    with TerminalProgress() as progress:
        if others:
            progress.note(f"Passed over, as no hand-ins: {listed([str(path.relative_to(folder)) for path in others])}.")
        rows = grading.grade(files, folder, labs, Rules(time_limit, run_python, quiet=True), progress)
    if target:
        with shared_folder(target.parent) as writable:
            writable.write(target.name, b"\xef\xbb\xbf" + as_csv(rows))  # without that mark, Excel garbles names
    if as_json:
        print_json({"format": 1, "rows": rows})
        return
    console = make_console()
    print_bullets(console, [f"{row['file']}: {row['note']}" for row in rows if row["note"]])
    statuses = [f"{number} {status}" for status, number in Counter(row["status"] for row in rows).most_common()]
    print_line(console, f"{counted(len(rows), 'hand-in')}: {listed(statuses)}.\nGrades: {target}")

"""`emu lab`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from emu.cli.shared.output import JsonFlag, print_json
from emu.errors import EXIT_FAILED, CannotRunError, InputError
from emu.report.terminal import make_console, print_line, print_table
from emu.wording import listed

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None)
LabFoldersOption = Annotated[
    list[Path] | None,
    typer.Option(
        "--labs",
        metavar="DIR",
        help="Also use a teacher's own labs: the folder of one lab, or a folder that holds several. Repeatable.",
    ),
]


@app.callback()
def _lab() -> None:
    """Start, check and grade lab exercises for a class.

    A student starts a lab, works in its folder, and checks the work, which writes a hand-in file. A teacher grades a
    folder of hand-in files.

    \b
    Example:
      emu lab list
      emu lab start read-a-frame --student ada
    """


@app.command("list")
def list_labs(lab_folders: LabFoldersOption = None, as_json: JsonFlag = False) -> None:
    """List the labs, and how many minutes each takes.

    \b
    Example:
      emu lab list
    """
    from emu.labs.definition import find_labs, load_lab
    from emu.report.tables import Table

    available = find_labs(lab_folders or ())
    labs = sorted((load_lab(name, "", available) for name in available), key=lambda lab: lab.settings.number)
    rows = [{"name": lab.name, "title": lab.settings.title, "minutes": lab.settings.minutes} for lab in labs]
    if as_json:
        print_json({"format": 1, "labs": rows})
        return
    console = make_console()
    print_table(console, Table(["Lab", "", "Minutes"], [[*map(str, row.values())] for row in rows]), left_columns=2)
    print_line(console, "\nStart one with: emu lab start NAME --student ID")


@app.command()
def start(
    name: Annotated[str, typer.Argument(help="The lab's name, from `emu lab list`.", show_default=False)],
    student: Annotated[
        str, typer.Option(metavar="ID", help="Your student ID. Each ID gets its own values for the lab's parameters.")
    ],
    lab_folders: LabFoldersOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Create a lab's folder, with its handout and starter files.

    If the folder exists already, this only restores missing files. It never overwrites your work.

    \b
    Example:
      emu lab start read-a-frame --student ada
    """
    from emu.labs import workspace
    from emu.labs.definition import PAGES, find_labs, load_lab, parse_student_id

    lab = load_lab(name, parse_student_id(student), find_labs(lab_folders or ()))
    folder = workspace.folder_for(lab)
    written = workspace.start(lab, folder)
    if as_json:
        print_json({"format": 1, "folder": str(folder), "student": lab.student, "written": written})
    elif workspace.WORKSPACE_FILE in written:
        print_line(make_console(), f"Wrote {name}/ for {lab.student}. Next: cd {name}, and read {PAGES[0]}")
    else:
        restored = f"Restored {listed(written)}." if written else "Nothing was changed."
        print_line(make_console(), f"{name}/ exists already, and your work in it was kept. {restored}")


@app.command()
def check(
    folder: Annotated[
        Path, typer.Argument(help="The folder that `emu lab start` created. The default is the current folder.")
    ] = Path(),
    lab_folders: LabFoldersOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Check your work, and write the file to hand in.

    Runs your files, and says which answers are right and which goals are met. Exits with 1 if any is not.

    \b
    Example:
      emu lab check read-a-frame
    """
    from emu.labs import workspace
    from emu.labs.evaluation import RunPolicy, evaluate
    from emu.labs.terminal import print_report

    lab, folder = workspace.open_folder(folder, lab_folders or ())
    try:
        submission = workspace.read_submission(lab, folder)
        report = evaluate(lab, submission, RunPolicy())
    except InputError as error:
        raise InputError(
            f"{error}\nNo hand-in was written. Any earlier hand-in does not include your latest work."
        ) from None
    for name in workspace.edited_starters(lab, folder):
        warning = (
            f"starter/{name} was edited, but emu checks only the {name} in the lab's folder. Move your work there. "
            f"Then delete starter/{name}, and `emu lab start` will restore it."
        )
        print_line(make_console(stderr=True), warning)
    hand_in = workspace.write_hand_in(lab, submission, report, folder)
    if as_json:
        print_json(report.model_dump(mode="json") | {"passed": report.passed, "hand_in": str(hand_in)})
    else:
        print_report(make_console(), lab, report, hand_in)
    if not report.passed:
        raise typer.Exit(EXIT_FAILED)


@app.command()
def grade(
    folder: Annotated[
        Path, typer.Argument(help="The folder that holds the students' hand-in files.", show_default=False)
    ],
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the grades to this new file instead of grades.csv.")
    ] = None,
    run_python: Annotated[
        bool,
        typer.Option(
            "--run-python", help="Also run the Python controllers that students wrote, each in a sandbox. Needs Linux."
        ),
    ] = False,
    time_limit: Annotated[
        int, typer.Option(metavar="SECONDS", min=1, max=86_400, help="The longest time that one hand-in may run.")
    ] = 60,
    lab_folders: LabFoldersOption = None,
    as_json: JsonFlag = False,
) -> None:
    """Grade a folder of hand-ins, and write a CSV file.

    Runs each student's files again, and ignores the results stored in the hand-in.

    \b
    Example:
      emu lab grade hand-ins --run-python
    """
    from emu.cli.shared.progress import TerminalProgress
    from emu.labs import grading
    from emu.labs.definition import find_labs
    from emu.labs.evaluation import RunPolicy
    from emu.labs.sandbox import seccomp
    from emu.labs.terminal import print_grades

    if run_python and not seccomp.is_supported():
        raise CannotRunError(
            "--run-python needs Linux on x86-64 or Arm for its sandbox: use the VM that `vagrant up` starts"
        )
    if out is not None and os.path.lexists(out):
        raise InputError(f"--out {out}: this file exists, and is never overwritten: name a new file")
    (files, other_files), labs = grading.find_hand_ins(folder), find_labs(lab_folders or ())
    grades_file = out or (None if as_json else grading.unused_grades_file())
    with TerminalProgress() as progress:
        if other_files:
            progress.note(
                "Skipped these files, which are not hand-ins: "
                f"{listed([str(path.relative_to(folder)) for path in other_files])}."
            )
        rows = grading.grade(files, folder, labs, RunPolicy(time_limit, run_python, quiet=True), progress)
    if grades_file:
        grading.write_grades(rows, grades_file)
    if as_json:
        print_json({"format": 1, "rows": rows})
    else:
        print_grades(make_console(), rows, grades_file)

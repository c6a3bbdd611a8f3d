"""Grades a folder of hand-ins by running each one again. A broken hand-in affects only its own row."""

import codecs
import itertools
import os
from collections import Counter
from pathlib import Path
from typing import Any

from emu.engines.progress import Progress
from emu.errors import CannotRunError, InputError
from emu.labs.definition import Lab, load_lab, parse_student_id
from emu.labs.evaluation import RUN_FAILED, RunPolicy, Submission, evaluate
from emu.labs.schema import HandIn, LabReport
from emu.report.csv import as_csv
from emu.results.folders import load_model, shared_folder
from emu.scenario.limits import MAX_FILE_BYTES
from emu.sudo import as_caller

GradeRow = dict[str, Any]
_COLUMNS = (
    *("student", "lab", "status", "points", "out_of", "goals_met", "answers_right", "predictions_made"),
    *("predictions_right", "not_met", "ignored_edits", "note", "checked", "file"),
)
_ARCHIVES = (".zip", ".7z", ".rar", ".tar", ".gz", ".tgz")
_HEAD_BYTES = 1000
_MAX_HAND_IN_BYTES = 4 * MAX_FILE_BYTES


@as_caller()
def find_hand_ins(folder: Path) -> tuple[list[Path], list[Path]]:
    """Returns the hand-ins, however a learning platform named and nested them, and then the other files."""
    if not os.path.isdir(folder):
        raise InputError(f"{folder}: this is not a folder. Unpack the hand-ins into a folder, and name that folder")
    visible = sorted(
        path
        for path in folder.rglob("*")
        if not any(part.startswith((".", "__MACOSX")) for part in path.relative_to(folder).parts)
        and not os.path.isdir(path)
    )
    files = list(filter(_looks_like_hand_in, visible))
    if not files:
        raise InputError(f"{folder} holds no hand-in: hand-ins are the .json files that `emu lab check` writes")
    return files, sorted(set(visible) - set(files))


def _looks_like_hand_in(path: Path) -> bool:
    if path.suffix.lower() in (".json", *_ARCHIVES) or "hand-in" in path.name.lower():
        return path.name != "result.json"
    if os.path.islink(path) or not os.path.isfile(path):
        return False
    try:
        with path.open("rb") as file:
            head = file.read(_HEAD_BYTES).replace(b"\0", b"")
    except OSError:
        return False
    return b'"student"' in head and b'"fingerprint"' in head


def grade(
    files: list[Path], folder: Path, labs: dict[str, Path], policy: RunPolicy, progress: Progress
) -> list[GradeRow]:
    progress.begin("the hand-ins")
    rows = []
    for count, path in enumerate(files, 1):
        row: GradeRow = dict.fromkeys(_COLUMNS) | {"file": str(path.relative_to(folder))}
        try:
            _grade_hand_in(row, path, labs, policy)
        except CannotRunError:
            raise
        except Exception as error:  # whatever one student's file does, the others get their grades
            row |= {"status": "broken", "note": str(error) if isinstance(error, InputError) else repr(error)}
        rows.append(row)
        progress.advance(count / len(files))
    hand_ins = Counter((row["student"], row["lab"]) for row in rows)
    for row in rows:
        if row["student"] and (count := hand_ins[row["student"], row["lab"]]) > 1:
            row["note"] = " ".join(filter(None, [row["note"], f"This ID has {count} hand-ins of this lab."]))
    return sorted(rows, key=lambda row: (row["student"] is None, row["student"] or "", row["lab"] or ""))


def _grade_hand_in(row: GradeRow, path: Path, labs: dict[str, Path], policy: RunPolicy) -> None:
    if path.suffix.lower() in _ARCHIVES:
        raise InputError("this is an archive: unpack it")
    if path.is_symlink() or not path.is_file() or path.stat().st_size > _MAX_HAND_IN_BYTES:
        raise InputError("this is not a hand-in: it is a link, a special file or far too large")
    hand_in = load_model(HandIn, path, "a hand-in")
    row |= {"student": parse_student_id(hand_in.student), "lab": hand_in.lab[:100], "checked": hand_in.created[:40]}
    lab = load_lab(hand_in.lab, row["student"], labs)
    report = evaluate(lab, Submission(hand_in.predictions, hand_in.answers, hand_in.files), policy)
    row |= _scores(report) | {"note": " ".join(_notes(lab, hand_in, report)) or None}


def _scores(report: LabReport) -> GradeRow:
    met = Counter(item.kind for item in report.marks if item.met)
    is_fully_evaluated = all(item.met is not None for item in report.marks)
    return {
        "status": "not-run" if not is_fully_evaluated else "passed" if report.passed else "failed",
        "points": met.total(),
        "out_of": len(report.marks),
        "goals_met": met["goal"] if is_fully_evaluated else None,
        "answers_right": met["question"],
        "predictions_made": met["prediction"],
        "predictions_right": sum(bool(item.right) for item in report.marks),
        "not_met": "; ".join(item.name for item in report.marks if item.met is False),
        "ignored_edits": " ".join(report.ignored_edits)[:500],
    }


def _notes(lab: Lab, hand_in: HandIn, report: LabReport) -> list[str]:
    run_errors = [item.why for item in report.marks if item.why.startswith(RUN_FAILED)]
    return [
        *["The student's Python was not run: add --run-python."] * any(item.met is None for item in report.marks),
        *(f"{why[0].upper()}{why[1:]}." for why in run_errors[:1]),
        *["This hand-in was made with another version of this lab."] * (hand_in.fingerprint != lab.fingerprint),
    ]


def unused_grades_file() -> Path:
    """grades.csv, or the first of grades-2.csv, grades-3.csv and so on that does not exist."""
    paths = (Path("grades.csv" if number == 1 else f"grades-{number}.csv") for number in itertools.count(1))
    return next(path for path in paths if not os.path.lexists(path))


def write_grades(rows: list[GradeRow], path: Path) -> None:
    with shared_folder(path.parent) as folder:
        folder.write(path.name, codecs.BOM_UTF8 + as_csv(rows))  # without a byte order mark, Excel garbles names

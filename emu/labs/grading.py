"""Runs a folder of hand-ins again, and makes a row of each. One that is broken costs only its own row."""

import codecs
import itertools
import os
from collections import Counter
from pathlib import Path
from typing import Any

from emu.engines.progress import Progress
from emu.errors import CannotRunError, InputError
from emu.labs.definition import Lab, load_lab, read_student
from emu.labs.evaluation import Rules, Work, judge
from emu.labs.schema import HandIn, Report
from emu.report.csv import as_csv
from emu.results.storage import load_model, shared_folder
from emu.scenario.limits import MAX_FILE_BYTES
from emu.sudo import as_caller

Row = dict[str, Any]
_COLUMNS = (
    *("student", "lab", "status", "points", "out_of", "goals_met", "answers_right", "predictions_made"),
    *("predictions_right", "not_met", "ignored_edits", "note", "checked", "file"),
)
_ARCHIVES = (".zip", ".7z", ".rar", ".tar", ".gz", ".tgz")
_HEAD_BYTES = 1000
_LARGEST_BYTES = 4 * MAX_FILE_BYTES


@as_caller()
def find_hand_ins(folder: Path) -> tuple[list[Path], list[Path]]:
    """Whatever a learning platform named them, and in whichever folders it put them. Then the other files."""
    if not os.path.isdir(folder):
        raise InputError(f"{folder}: this is no folder. Unpack the hand-ins into one, and name that")
    visible = sorted(
        path
        for path in folder.rglob("*")
        if not any(part.startswith((".", "__MACOSX")) for part in path.relative_to(folder).parts)
        and not os.path.isdir(path)
    )
    files = list(filter(_is_handed_in, visible))
    if not files:
        raise InputError(f"{folder} holds no hand-in: those are the .json files that `emu lab check` writes")
    return files, sorted(set(visible) - set(files))


def _is_handed_in(path: Path) -> bool:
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


def grade(files: list[Path], folder: Path, labs: dict[str, Path], rules: Rules, progress: Progress) -> list[Row]:
    progress.begin("the hand-ins")
    rows = []
    for count, path in enumerate(files, 1):
        row: Row = dict.fromkeys(_COLUMNS) | {"file": str(path.relative_to(folder))}
        try:
            _fill(row, path, labs, rules)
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


def _fill(row: Row, path: Path, labs: dict[str, Path], rules: Rules) -> None:
    if path.suffix.lower() in _ARCHIVES:
        raise InputError("this is an archive: unpack it")
    if path.is_symlink() or not path.is_file() or path.stat().st_size > _LARGEST_BYTES:
        raise InputError("this is no hand-in: it is a link, a special file or far too large")
    hand_in = load_model(HandIn, path, "a hand-in")
    row |= {"student": read_student(hand_in.student), "lab": hand_in.lab[:100], "checked": hand_in.created[:40]}
    lab = load_lab(hand_in.lab, row["student"], labs)
    report = judge(lab, Work(hand_in.predictions, hand_in.answers, hand_in.files), rules)
    row |= _figures(report) | {"note": " ".join(_notes(lab, hand_in, report)) or None}


def _figures(report: Report) -> Row:
    met = Counter(mark.kind for mark in report.marks if mark.met)
    is_whole = all(mark.met is not None for mark in report.marks)
    return {
        "status": "not-run" if not is_whole else "passed" if report.passed else "failed",
        "points": met.total(),
        "out_of": len(report.marks),
        "goals_met": met["goal"] if is_whole else None,
        "answers_right": met["question"],
        "predictions_made": met["prediction"],
        "predictions_right": sum(bool(mark.right) for mark in report.marks),
        "not_met": "; ".join(mark.name for mark in report.marks if mark.met is False),
        "ignored_edits": " ".join(report.ignored_edits)[:500],
    }


def _notes(lab: Lab, hand_in: HandIn, report: Report) -> list[str]:
    stopped = [mark.why for mark in report.marks if mark.why.startswith("it did not run")]
    return [
        *["Its Python was not run: add --run-python."] * any(mark.met is None for mark in report.marks),
        *(f"{why[0].upper()}{why[1:]}." for why in stopped[:1]),
        *["It was made with another version of this lab."] * (hand_in.fingerprint != lab.fingerprint),
    ]


def unused_grades_file() -> Path:
    """grades.csv, or the first of grades-2.csv, grades-3.csv and so on that does not exist."""
    paths = (Path("grades.csv" if number == 1 else f"grades-{number}.csv") for number in itertools.count(1))
    return next(path for path in paths if not os.path.lexists(path))


def write_grades(rows: list[Row], path: Path) -> None:
    with shared_folder(path.parent) as folder:
        folder.write(path.name, codecs.BOM_UTF8 + as_csv(rows))  # without a byte order mark, Excel garbles names

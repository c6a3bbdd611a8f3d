"""Solves labs, and edits and grades their hand-ins."""

import json
import runpy
import shutil
from pathlib import Path

from emu.labs.definition import find_labs, load_lab
from tests.support.common import ROOT, printed

solve = runpy.run_path(str(ROOT / "teaching" / "solve.py"))["solve"]


def lab_of(name, student="ada"):
    return load_lab(name, student, find_labs())


def edit(path, old, new):
    text = Path(path).read_text()
    assert old in text
    Path(path).write_text(text.replace(old, new))


def met(report, kind):
    return [item["met"] for item in report["marks"] if item["kind"] == kind]


def hand_in_model_answer(name, student, folder="in", status=0):
    """The model answer's hand-in."""
    work = Path(f"{name}-{student}")
    solve(name, student, work)
    Path(folder).mkdir(exist_ok=True)
    return Path(shutil.copy(printed("lab", "check", work, status=status)["hand_in"], folder))


def write_changed_copy(path, name, **changes):
    path.with_name(name).write_text(json.dumps(json.loads(path.read_text()) | changes))


def grades(*options):
    return {row["file"]: row for row in printed("lab", "grade", "in", *options)["rows"]}

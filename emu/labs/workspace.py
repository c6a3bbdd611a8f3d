"""A student's folder: writing it, reading their work from it, and the file that they hand in."""

import os
import re
from collections.abc import Iterator, Sequence
from hashlib import blake2b
from pathlib import Path

from emu.errors import InputError
from emu.labs.answer_sheet import ANSWERS_FILE, blank_sheet, read_sheet
from emu.labs.definition import LAB_FILE, Lab, find_labs, load_lab, read_student
from emu.labs.evaluation import Work
from emu.labs.schema import HandIn, Report, Ticket
from emu.results.storage import RESULT_FILE, load_model, shared_folder, slug
from emu.runner.runner import timestamp
from emu.scenario.files.text import read_text
from emu.scenario.limits import MAX_FILE_BYTES
from emu.sudo import read_input
from emu.version import __version__

TICKET_FILE = ".lab.json"
STARTER_FOLDER = "starter"
_LEFT_OUT = ("__pycache__", "results", STARTER_FOLDER, LAB_FILE, ANSWERS_FILE)


def folder_for(lab: Lab) -> Path:
    """The present one, if the student is in the lab's already."""
    here = load_model(Ticket, Path(TICKET_FILE)) if os.path.exists(TICKET_FILE) else None
    return Path() if here and here.lab == lab.name else Path(lab.name)


def start(lab: Lab, folder: Path) -> list[str]:
    """Writes only the files that are missing, and returns their names."""
    is_own = find_labs().get(lab.name) != lab.folder
    ticket = Ticket(lab=lab.name, student=lab.student, labs=str(lab.folder) if is_own else None)
    if (folder / TICKET_FILE).exists():
        earlier = load_model(Ticket, folder / TICKET_FILE)
        if (earlier.lab, earlier.student) != (lab.name, lab.student):
            raise InputError(f"{folder} holds {earlier.student}'s work on {earlier.lab}: start in another folder")
    elif os.path.lexists(folder) and not (folder.is_dir() and not any(folder.iterdir())):
        raise InputError(f"{folder} exists already, and is never overwritten: move it, or start in another folder")
    files = {TICKET_FILE: ticket.model_dump_json(), **lab.files, ANSWERS_FILE: blank_sheet(lab)}
    files |= {f"{STARTER_FOLDER}/{name}": text for name, text in lab.starter.items()}
    copied = {path.relative_to(lab.folder).as_posix(): path for path in _other_files(lab.folder)}
    # The starter's scenario finds its data files beside itself.
    copied |= {
        f"{STARTER_FOLDER}/{name}": path
        for name, path in copied.items()
        if any(path.name in text for text in lab.starter.values())
    }
    missing = [name for name in files | copied if not os.path.lexists(folder / name)]
    with shared_folder(folder) as writable:
        for name in missing:
            writable.write(name, files[name].encode() if name in files else _content_of(copied[name]))
    return missing


def _other_files(folder: Path) -> Iterator[Path]:
    """Such as a teacher's images and data files, but not what trying the lab out has left there."""
    for path in sorted(folder.iterdir()):
        if path.name in _LEFT_OUT or path.name.startswith((".", "hand-in-", "grades")) or path.is_symlink():
            continue
        if path.is_file():
            yield path
        elif path.is_dir() and not (path / TICKET_FILE).exists() and not (path / RESULT_FILE).exists():
            yield from _other_files(path)


def _content_of(path: Path) -> bytes:
    try:
        return read_input(path)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def open_folder(place: Path, lab_folders: Sequence[Path]) -> tuple[Lab, Path]:
    """The lab in this folder, or in one that it lies in, or in the only one that lies in it."""
    around = [each for each in (place, *place.resolve().parents) if (each / TICKET_FILE).exists()]
    found = around[:1] or [each.parent for each in place.glob(f"*/{TICKET_FILE}")]
    if len(found) != 1:
        how = "name one of them" if found else "make one with `emu lab start NAME --student ID`, or name it"
        raise InputError(f"{place.resolve()} {'holds several labs' if found else 'is no folder of a lab'}: {how}")
    ticket = load_model(Ticket, found[0] / TICKET_FILE)
    remembered = [Path(ticket.labs)] if ticket.labs and os.path.isdir(ticket.labs) else []
    if ticket.labs and not remembered and not lab_folders:
        raise InputError(f"this lab came from {ticket.labs}, which is not there: name its folder with --labs DIR")
    return load_lab(ticket.lab, read_student(ticket.student), find_labs([*remembered, *lab_folders])), found[0]


def read_work(lab: Lab, folder: Path) -> Work:
    for name in (ANSWERS_FILE, *lab.starter):
        if not (folder / name).exists():
            raise InputError(f"{folder / name} is missing: the `emu lab start` that made the folder puts it back")
    predictions, answers = read_sheet(lab, read_text(folder / ANSWERS_FILE, MAX_FILE_BYTES))
    files = {name: read_text(folder / name, MAX_FILE_BYTES) for name in lab.starter}
    return Work(predictions, answers, files)


def edited_starters(lab: Lab, folder: Path) -> list[str]:
    copies = {name: folder / STARTER_FOLDER / name for name in lab.starter}
    present = {name: read_text(path, MAX_FILE_BYTES) for name, path in copies.items() if path.is_file()}
    return [name for name, text in present.items() if text.split() != lab.starter[name].split()]


def _file_stem(student: str) -> str:
    """An ID that a file name cannot spell in plain letters gets a digest, so that no two share a name."""
    if len(student) <= 60 and re.fullmatch(r"[a-z0-9]+([-_.@ ][a-z0-9]+)*", student):
        return slug(student)
    letters = "-".join(re.findall(r"\w+", student))[:30]
    return f"{letters}-{blake2b(student.encode(), digest_size=4).hexdigest()}".lstrip("-")


def write_hand_in(lab: Lab, work: Work, report: Report, folder: Path) -> Path:
    hand_in = HandIn(
        lab=lab.name,
        student=lab.student,
        fingerprint=lab.fingerprint,
        created=timestamp(),
        versions={"emu": __version__},
        predictions=dict(work.predictions),
        answers=dict(work.answers),
        files=dict(work.files),
        marks=report.marks,
    )
    name = f"hand-in-{slug(lab.name)}-{_file_stem(lab.student)}.json"
    with shared_folder(folder) as writable:
        writable.write(name, hand_in.model_dump_json(indent=1).encode())
    return folder / name

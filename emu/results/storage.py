"""The result folder. No earlier result is ever overwritten, and no file is ever left half written."""

import json
import os
import re
import secrets
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from emu.errors import InputError
from emu.result_schema.result import StoredResult
from emu.result_schema.stored_model import StoredModel
from emu.sudo import read_input

RESULT_FILE = "result.json"
REPORT_FILE = "report.html"
PLOTS_FOLDER = "plots"
PLUGINS_FOLDER = "plugins"
CAPTURES_FOLDER = "captures"
_TABLES = ("summary", "flows", "ports", "priorities", "events", "collectives", "slowdown", "series")
_OUR_NAMES = (
    *(RESULT_FILE, REPORT_FILE, PLOTS_FOLDER, PLUGINS_FOLDER),
    *(f"{name}.csv" for name in (*_TABLES, "sweep", "trials")),
    *(f"{study}.{kind}" for study in ("check", "sweep", "tune") for kind in ("json", "html")),
)
_Record = TypeVar("_Record", bound=StoredModel)


def slug(name: str) -> str:
    """A file name that stays inside its folder, on any file system."""
    return re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")[:60] or "run"


def unique_slugs(names: list[str]) -> list[str]:
    slugs: list[str] = []
    for stem in map(slug, names):
        slugs.append(next(name for name in _numbered(stem) if name not in slugs))
    return slugs


def _numbered(stem: str) -> Iterator[str]:
    return (stem if number == 1 else f"{stem}-{number}" for number in count(1))


def _hand_to_caller(path: Path) -> None:
    """Under sudo, what we make belongs to the user who asked for it."""
    uid, gid = os.environ.get("SUDO_UID", ""), os.environ.get("SUDO_GID", "")
    if uid.isdigit() and os.geteuid() == 0:
        with suppress(OSError):  # a VM's shared folder has no owners to change
            os.chown(path, int(uid), int(gid) if gid.isdigit() else -1, follow_symlinks=False)


def _make_folders(path: Path) -> list[Path]:
    """Returns the folders that were missing, outermost first."""
    missing = [folder for folder in (*reversed(path.parents), path) if not folder.is_dir()]
    for folder in missing:
        folder.mkdir(exist_ok=True)
        _hand_to_caller(folder)
    return missing


class ResultFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    @contextmanager
    def writing(self, name: str) -> Iterator[Path]:
        """A new path to write to, which takes the name only once it is whole."""
        target = self.path / name
        partial = target.with_name(f".{target.name}.{secrets.token_hex(4)}.partial")
        try:
            _make_folders(target.parent)
            yield partial
            _hand_to_caller(partial)
            partial.replace(target)
        except OSError as error:
            raise InputError(f"{target}: cannot write it: {error.strerror}") from None
        finally:
            with suppress(OSError):
                partial.unlink()

    def write(self, name: str, content: bytes) -> None:
        with self.writing(name) as path:
            path.write_bytes(content)

    def save(self, result: StoredResult) -> None:
        self.write(RESULT_FILE, result.model_dump_json().encode())


@contextmanager
def new_result_folder(out: Path | None, name: str) -> Iterator[ResultFolder]:
    """`out`, or a new folder under results/, for this process alone."""
    with _writable(lambda: _timestamped(name) if out is None else (out, _make_folders(out))) as path:
        refuse_if_taken(path)
        with _locked(path):
            yield ResultFolder(path)


@contextmanager
def shared_folder(path: Path) -> Iterator[ResultFolder]:
    """One that several processes may write to at once."""
    with _writable(lambda: (path, _make_folders(path))):
        yield ResultFolder(path)


def refuse_if_taken(path: Path) -> None:
    taken = [ours for ours in _OUR_NAMES if os.path.lexists(path / ours)]
    taken += [f"{CAPTURES_FOLDER}/{capture.name}" for capture in (path / CAPTURES_FOLDER).glob("*.pcapng")]
    if taken:
        raise InputError(f"--out {path}: it already holds {taken[0]}, which is never overwritten: name a new folder")


@contextmanager
def _writable(make: Callable[[], tuple[Path, list[Path]]]) -> Iterator[Path]:
    """`make` returns a folder, and those that it had to make. They are removed again if nothing was put in them."""
    try:
        path, made = make()
    except OSError as error:
        problem = "it is not a folder" if isinstance(error, FileExistsError) else error.strerror
        raise InputError(f"{error.filename}: cannot write results there: {problem}. Name a folder with --out") from None
    if not os.access(path, os.W_OK | os.X_OK):
        raise InputError(f"{path}: cannot write results there: permission denied. Name another folder with --out")
    try:
        yield path
    finally:
        for folder in (path / CAPTURES_FOLDER, *reversed(made)):
            with suppress(OSError):
                folder.rmdir()


def _timestamped(name: str) -> tuple[Path, list[Path]]:
    parent = Path("results")
    made = _make_folders(parent)
    candidates = _numbered(f"{slug(name)}-{time.strftime('%Y%m%d-%H%M%S')}")
    while True:
        path = parent / next(candidates)
        with suppress(FileExistsError):
            path.mkdir()
            _hand_to_caller(path)
            return path, [*made, path]


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    """The lock dies with its process, so a killed run does not block the next."""
    if sys.platform == "win32":
        yield
        return
    import fcntl

    folder_fd = os.open(path, os.O_RDONLY)
    try:
        try:
            fcntl.flock(folder_fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"--out {path}: another run is writing there: name a new folder") from None
        except OSError:
            pass  # a file system without locks
        yield
    finally:
        os.close(folder_fd)


def load_result(path: Path) -> StoredResult:
    """From a result folder, or from its result.json."""
    return load_record(StoredResult, path / RESULT_FILE if path.is_dir() else path).settled()


def load_record(kind: type[_Record], file: Path, noun: str = "a result") -> _Record:
    try:
        stored = json.loads(read_input(file))
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}: name a folder that emu wrote") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{file}: this is not {noun}, or it is cut short: {error}") from None
    version = stored.get("format") if isinstance(stored, dict) else None
    newest = kind.model_fields["format"].default
    if isinstance(version, int) and version > newest:
        raise InputError(f"{file}: its format is {version}, and this release reads up to {newest}: upgrade emu")
    try:
        return kind.model_validate(stored)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"]))
        raise InputError(f"{file}: this is not {noun}: {key}: {first['msg']}") from None

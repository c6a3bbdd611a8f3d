"""Under sudo, emu reads input files with the permissions of the user who ran sudo.

Users share scenarios and labs, and `netns` needs root. Without this rule, a shared scenario could read any file on the
machine.
"""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from io import BufferedReader
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
# These are read as root, which may have installed emu in a folder that the calling user cannot read.
_SHIPPED_FOLDERS = (
    _PACKAGE / "shipped",
    _PACKAGE / "shipped_labs",
    _PACKAGE.parent / "scenarios",
    _PACKAGE.parent / "labs",
)
_IDENTITY_LOCK = threading.RLock()  # all threads share one effective user ID


@contextmanager
def as_caller() -> Iterator[None]:
    """Act as the user who ran sudo. Import nothing in the block: that user may be unable to read Python's files."""
    uid, gid = os.environ.get("SUDO_UID", ""), os.environ.get("SUDO_GID", "")
    with _IDENTITY_LOCK, ExitStack() as restore:
        if sys.platform != "win32" and uid.isdecimal() and int(uid) and os.geteuid() == 0:
            groups = _groups_of(int(uid), int(gid if gid.isdecimal() else uid))
            restore.callback(os.setgroups, os.getgroups())
            os.setgroups(groups)
            restore.callback(os.setegid, os.getegid())
            os.setegid(groups[0])
            restore.callback(os.seteuid, 0)
            os.seteuid(int(uid))
        yield


def _groups_of(uid: int, gid: int) -> list[int]:
    import pwd  # Unix only

    try:
        return list(dict.fromkeys([gid, *os.getgrouplist(pwd.getpwuid(uid).pw_name, gid)]))
    except KeyError:
        return [gid]


def open_input(path: str | Path) -> BufferedReader:
    """Open a file that the user, a scenario or a lab named."""
    real = Path(os.path.realpath(path))
    if any(real.is_relative_to(folder) for folder in _SHIPPED_FOLDERS):
        return real.open("rb")
    try:
        with as_caller():
            return open(path, "rb")
    except PermissionError as error:
        if "SUDO_UID" in os.environ:
            error.strerror = f"{error.strerror} (under sudo, emu reads files with your own permissions)"
        raise


def read_input(path: Path) -> bytes:
    with open_input(path) as file:
        return file.read()


def is_input_file(path: Path) -> bool:
    """Whether the path is a regular file that the calling user can see. A pipe or a device could hang a run."""
    with as_caller():
        return os.path.isfile(path)

"""Calls a function in a child that is process 1 of new network, PID and mount namespaces.

When that child ends, for whatever reason, the kernel removes every process, namespace and link that it made. The child
ends when its caller does, even by `kill -9`, and no packet that it sends can reach a real network.

The function travels by cloudpickle. It should import Mininet, pyroute2 and scapy in its body, so that only the child
pays for them.
"""

import ctypes
import os
import pickle
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any, TypeVar

from emu.engines.netns import isolation_child
from emu.errors import CannotRunError

Result = TypeVar("Result")
Report = Callable[[Any], None]

_UNSHARE = ["unshare", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
# -I is Python's isolated mode: root must not import whatever happens to lie in the current folder.
_PYTHON = [sys.executable, "-I", "-B", isolation_child.__file__]
_PR_SET_PDEATHSIG = 1


class _ChildEndedError(Exception):
    pass


def program_search_path() -> str:
    """PATH, plus the folders that hold `ip`. An ordinary user's PATH lacks them, and sometimes root's does."""
    return os.pathsep.join([os.environ.get("PATH", os.defpath), "/usr/sbin", "/sbin"])


def run_isolated(task: Callable[[], Result]) -> Result:
    """Call `task` in new namespaces, and return what it returns."""
    return run_isolated_with_reports(lambda _: task(), lambda _: None)


def run_isolated_with_reports(task: Callable[[Report], Result], on_report: Report) -> Result:
    """As `run_isolated`, but `task` is given a function, and whatever it passes to that reaches `on_report` here."""
    with tempfile.TemporaryFile() as output:
        try:
            return _run_child(task, on_report, output)
        except _ChildEndedError as error:
            output.seek(0)
            detail = output.read()[-2000:].decode(errors="replace").strip() or error
            raise CannotRunError(f"the emulator's process failed: {detail}") from None


def run_at_terminal(task: Callable[[Callable[[], None]], None]) -> None:
    """Call `task` in new namespaces, with this process's standard streams.

    `task` is given a function. Once it has called that, this process ignores Ctrl-C and leaves it to the task.
    """
    import termios  # Unix only

    terminal_modes = termios.tcgetattr(0) if os.isatty(0) else None
    interrupt_handler = signal.getsignal(signal.SIGINT)

    def ignore_interrupts(_: None) -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)

    try:
        _run_child(lambda report: task(lambda: report(None)), ignore_interrupts, output=None)
    except _ChildEndedError as error:
        raise CannotRunError(f"the emulator's process failed: {error}") from None
    finally:
        signal.signal(signal.SIGINT, interrupt_handler)
        with suppress(termios.error):
            if terminal_modes:
                termios.tcsetattr(0, termios.TCSANOW, terminal_modes)


def _run_child(task: Callable[[Report], Result], on_report: Report, output: IO[bytes] | None) -> Result:
    """With an `output` file, the child gets a session of its own, so that Ctrl-C reaches only the caller."""
    import cloudpickle  # installed on Linux only

    libc = ctypes.CDLL(None)
    read_fd, write_fd = os.pipe()
    with tempfile.TemporaryFile() as request, open(read_fd, "rb") as replies:
        cloudpickle.dump(task, request)  # plain pickle fails on a user's controller that belongs to no module
        request.seek(0)
        with open(write_fd, "wb"):
            child = subprocess.Popen(
                [*_UNSHARE, *_PYTHON, str(request.fileno()), str(write_fd), *map(os.path.abspath, sys.path)],
                stdin=subprocess.DEVNULL if output else None,
                stdout=output,
                stderr=output,
                start_new_session=output is not None,
                pass_fds=(request.fileno(), write_fd),
                env=os.environ | {"PATH": program_search_path()},
                preexec_fn=lambda: libc.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL),
            )
        try:
            result: Result = _read_replies(replies, on_report)
            return result
        except (EOFError, pickle.UnpicklingError):
            raise _ChildEndedError(f"it ended with status {child.wait()}") from None
        finally:
            if child.returncode is None and output:
                with suppress(ProcessLookupError):
                    os.killpg(child.pid, signal.SIGKILL)
            child.kill()  # this is `unshare`, which takes process 1 with it
            child.wait()


def _read_replies(replies: IO[bytes], on_report: Report) -> Any:
    while True:
        kind, value = pickle.load(replies)
        if kind == isolation_child.REPORT:
            on_report(value)
        elif kind == isolation_child.ERROR:
            raise value
        elif kind == isolation_child.RESULT:
            return value

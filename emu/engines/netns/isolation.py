"""Calls a function as process 1 of new network, PID and mount namespaces.

When that process ends, for whatever reason, the kernel ends every process, namespace and link that it made. It ends
when the caller does, even by `kill -9`, and no packet that it sends can reach a real network.
"""

import ctypes
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import traceback
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import Any

from emu.engines.netns.preflight.requirements import search_path
from emu.errors import CannotRunError, EmuError

_UNSHARE = ["unshare", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
# Isolated mode: root must not import whatever happens to lie in the current folder.
_PYTHON = [
    "-I",
    "-B",
    "-c",
    f"import sys; sys.path[:] = sys.argv[1:]; import {__name__} as i; i._serve()",
]
_CHANNELS = "EMU_CHANNELS"  # the descriptors of the request and of the replies
_PR_SET_PDEATHSIG = 1
_OPEN_FILES = 16_384


def run_isolated(job: str, *arguments: Any, on_progress: Callable[[Any], None] = lambda _: None) -> Any:
    """Call `module:function` with a progress callback and these arguments, and return what it returns."""
    with tempfile.TemporaryFile() as errors:
        # In a session of its own, because Ctrl-C is the caller's to handle.
        streams = {"stdin": subprocess.DEVNULL, "stdout": errors, "stderr": errors, "start_new_session": True}
        try:
            return _call(job, arguments, on_progress, streams)
        except _EndedError as ended:
            errors.seek(0)
            detail = errors.read()[-2000:].decode(errors="replace").strip() or ended
            raise CannotRunError(f"the emulator's process failed: {detail}") from None


def run_at_terminal(job: str, *arguments: Any) -> None:
    """The same, with our standard streams. From its first report of progress on, Ctrl-C is the function's."""
    import termios  # Unix only

    modes = termios.tcgetattr(0) if os.isatty(0) else None
    on_interrupt = signal.getsignal(signal.SIGINT)

    def hand_over(fraction: float) -> None:
        if fraction:
            signal.signal(signal.SIGINT, signal.SIG_IGN)

    try:
        _call(job, arguments, hand_over, {})
    except _EndedError as ended:
        raise CannotRunError(f"the emulator's process failed: {ended}") from None
    finally:
        signal.signal(signal.SIGINT, on_interrupt)
        with suppress(termios.error):
            if modes:
                termios.tcsetattr(0, termios.TCSANOW, modes)


class _EndedError(Exception):
    pass


def _call(job: str, arguments: object, on_progress: Callable[[Any], None], streams: dict[str, Any]) -> Any:
    import cloudpickle  # installed on Linux only

    libc = ctypes.CDLL(None)
    reading, writing = os.pipe()
    with tempfile.TemporaryFile() as request, open(reading, "rb") as replies:
        cloudpickle.dump((job, arguments), request)  # a user's controller may have no module to be imported from
        request.seek(0)
        with open(writing, "wb"):
            worker = subprocess.Popen(
                [*_UNSHARE, sys.executable, *_PYTHON, *map(os.path.abspath, sys.path)],
                pass_fds=(request.fileno(), writing),
                env=os.environ | {"PATH": search_path(), _CHANNELS: f"{request.fileno()} {writing}"},
                preexec_fn=lambda: libc.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL),
                **streams,
            )
        try:
            while True:
                kind, value = pickle.load(replies)
                if kind == "progress":
                    on_progress(value)
                elif kind == "error":
                    raise value
                else:
                    return value
        except (EOFError, pickle.UnpicklingError):
            raise _EndedError(f"it ended with status {worker.wait()}") from None
        finally:
            if worker.returncode is None and streams:
                with suppress(ProcessLookupError):
                    os.killpg(worker.pid, signal.SIGKILL)
            worker.kill()  # which takes its child with it
            worker.wait()


def _serve() -> None:
    import resource  # Unix only, and the module is imported everywhere

    request_fd, reply_fd = map(int, os.environ.pop(_CHANNELS).split())
    os.set_inheritable(reply_fd, False)
    channel = os.fdopen(reply_fd, "wb")

    def send(kind: str, value: object) -> None:
        pickle.dump((kind, value), channel)
        channel.flush()  # fails, and so ends this process, if the caller died before it could be tied to it

    try:
        send("progress", 0.0)
        _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(_OPEN_FILES, most_files), most_files))
        with suppress(ValueError, OSError):  # kernels before 5.11 charge BPF maps to this limit
            resource.setrlimit(resource.RLIMIT_MEMLOCK, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))
        with os.fdopen(request_fd, "rb") as request:
            job, arguments = pickle.load(request)
        module, _, function = job.partition(":")
        send("result", getattr(import_module(module), function)(lambda done: send("progress", done), *arguments))
    except EmuError as error:
        send("error", error)
    except OSError as error:
        send("error", CannotRunError(f"the netns engine failed: {error}"))
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(0)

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

from emu.errors import CannotRunError, EmuError
from emu.netns.requirements import search_path

_UNSHARE = ["unshare", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
# Isolated mode: root must not import whatever happens to lie in the current folder.
_PYTHON = ["-I", "-B", "-c", "import sys; sys.path[:] = sys.argv[1:]; import emu.netns.isolation as i; i._serve()"]
_PR_SET_PDEATHSIG = 1
_OPEN_FILES = 16_384


def run_isolated(job: str, *arguments: Any, on_progress: Callable[[float], None] = lambda _: None) -> Any:
    """Call `module:function` with a progress callback and these arguments, and return what it returns."""
    import cloudpickle  # installed on Linux only

    libc = ctypes.CDLL(None)
    with tempfile.TemporaryFile() as request, tempfile.TemporaryFile() as errors:
        cloudpickle.dump((job, arguments), request)  # a user's controller may have no module to be imported from
        request.seek(0)
        worker = subprocess.Popen(
            [*_UNSHARE, sys.executable, *_PYTHON, *map(os.path.abspath, sys.path)],
            stdin=request,
            stdout=subprocess.PIPE,
            stderr=errors,
            env=os.environ | {"PATH": search_path()},
            start_new_session=True,  # Ctrl-C is the caller's to handle
            preexec_fn=lambda: libc.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL),
        )
        assert worker.stdout is not None
        try:
            while True:
                kind, value = pickle.load(worker.stdout)
                if kind == "progress":
                    on_progress(value)
                elif kind == "error":
                    raise value
                else:
                    return value
        except (EOFError, pickle.UnpicklingError):
            status = worker.wait()
            errors.seek(0)
            detail = errors.read()[-2000:].decode(errors="replace").strip() or f"it ended with status {status}"
            raise CannotRunError(f"the emulator's process failed: {detail}") from None
        finally:
            with suppress(ProcessLookupError):
                if worker.returncode is None:
                    os.killpg(worker.pid, signal.SIGKILL)
            worker.stdout.close()
            worker.wait()


def _serve() -> None:
    import resource  # Unix only, and the module is imported everywhere

    channel = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())

    def send(kind: str, value: object) -> None:
        pickle.dump((kind, value), channel)
        channel.flush()  # fails, and so ends this process, if the caller died before it could be tied to it

    try:
        send("progress", 0.0)
        _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(_OPEN_FILES, most_files), most_files))
        with suppress(ValueError, OSError):  # kernels before 5.11 charge BPF maps to this limit
            resource.setrlimit(resource.RLIMIT_MEMLOCK, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))
        job, arguments = pickle.load(sys.stdin.buffer)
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

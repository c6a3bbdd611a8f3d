"""Runs a student's controllers in a process of their own, behind stand-ins that pass each hook on.

That process sees only what a controller is told, and returns only what a controller may set. So it cannot reach the
fabric or its figures.
"""

import json
import os
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from emu.cc.base import Ack, Context, Controller
from emu.core.time import NEVER
from emu.errors import CannotRunError, ControllerError
from emu.labs.sandbox.worker import ACK_FIELDS, ATTRIBUTES, HOOKS

_PYTHON = ["-s", "-B", "-c", "import sys; sys.path[:] = sys.argv[1:]; import emu.labs.sandbox.worker as w; w.serve()"]
_LONGEST_REPLY_BYTES = 100_000


class _Guest:
    def __init__(self, process: subprocess.Popen[bytes], file: str, limit_s: int) -> None:
        self._process = process
        self._file = file
        self._limit_s = limit_s
        self.is_late = False
        self.controllers = 0

    def end_for_lateness(self) -> None:
        self.is_late = True
        self._process.kill()

    def ask(self, request: object) -> Any:
        assert self._process.stdin is not None
        with suppress(OSError):  # it has ended, which reading will show
            self._process.stdin.write(json.dumps(request).encode() + b"\n")
            self._process.stdin.flush()
        return self.hear()

    def hear(self) -> Any:
        assert self._process.stdout is not None
        try:
            reply = json.loads(self._process.stdout.readline(_LONGEST_REPLY_BYTES))
        except (ValueError, RecursionError):
            how = f"ran for over {self._limit_s} s" if self.is_late else "ended before the run did"
            raise ControllerError(f"{self._file} {how}") from None
        if isinstance(reply, dict) and isinstance(reply.get("error"), str):
            raise ControllerError(reply["error"][:500])
        return reply

    def adopt(self, controller: Controller, state: Any) -> None:
        try:
            for (name, kind), value in zip(ATTRIBUTES.items(), state, strict=True):
                setattr(controller, name, min(int(value), NEVER) if kind is int else kind(value))
        except (TypeError, ValueError, OverflowError) as error:
            raise ControllerError(f"{self._file} set an attribute to what is no number: {error}") from None


@contextmanager
def remote_controllers(
    file: str, source: str, limit_s: int, confined: bool, quiet: bool
) -> Iterator[list[type[Controller]]]:
    """Stand-ins for the controllers that this source defines. They work until the block ends, or the time."""
    command = [sys.executable, *_PYTHON, *map(os.path.abspath, sys.path)]
    environment = {name: os.environ[name] for name in ("EMU_INTERPRET", "SYSTEMROOT") if name in os.environ}
    environment["PYTHONHASHSEED"] = "0"
    pipe, printed = subprocess.PIPE, subprocess.DEVNULL if quiet else None
    process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=printed, env=environment)
    guest = _Guest(process, file, limit_s)
    alarm = threading.Timer(limit_s, guest.end_for_lateness)
    alarm.start()
    try:
        greeting = guest.ask({"file": file, "source": source, "confined": confined, "cpu_s": limit_s + 1})
        if "unconfined" in greeting:
            raise CannotRunError(f"this machine cannot confine a student's Python: {greeting['unconfined']}")
        try:
            types = [_stand_in(guest, name, **described) for name, described in guest.hear().items()]
        except (AttributeError, TypeError, ValueError):
            raise ControllerError(f"{file} did not describe its controllers") from None
        yield types
    finally:
        alarm.cancel()
        process.kill()
        with suppress(OSError):
            process.communicate()


def _stand_in(
    guest: _Guest, name: str, defaults: dict[str, object], needs: list[str], hooks: list[str]
) -> type[Controller]:
    def start(self: Any, context: Context) -> None:
        Controller.__init__(self, context)
        self.number = guest.controllers
        guest.controllers += 1
        sizes = (context.base_rtt_ps, context.longest_rtt_ps, context.mtu_bytes, context.wire_bytes)
        guest.adopt(self, guest.ask([self.number, name, 0, [context.line_rate_bps, *sizes, context.parameters]]))

    def passing_on(hook: str) -> Callable[..., None]:
        def call(self: Any, *arguments: object) -> None:
            plain = [_plain(each) if isinstance(each, Ack) else each for each in arguments]
            guest.adopt(self, guest.ask([self.number, hook, self.timer_ps, plain]))

        return call

    methods = {hook: passing_on(hook) for hook in HOOKS if hook in hooks}
    declared = {"name": name, "defaults": dict(defaults), "needs": tuple(needs)}
    return type("StandIn", (Controller,), {**declared, "__init__": start, **methods})


def _plain(ack: Ack) -> list[object]:
    hops = [[hop.time_ps, hop.queue_bytes, hop.sent_bytes, hop.rate_bps] for hop in ack.telemetry or ()]
    return [*(getattr(ack, name) for name in ACK_FIELDS), None if ack.telemetry is None else hops]

"""The sandboxed process in which a student's controller runs. It answers each JSON line from proxy.py with one."""

import json
import os
import random
import sys
from collections.abc import Iterator
from importlib import import_module
from typing import Any

from emu.cc.base import Ack, Context, Controller
from emu.core.packet import HopTelemetry
from emu.errors import InputError
from emu.labs.sandbox import seccomp
from emu.scenario.plugin_errors import as_controller_error
from emu.scenario.plugins import Plugins

HOOKS = tuple(
    hook.__name__
    for hook in (Controller.on_cnp, Controller.on_ack, Controller.on_loss, Controller.on_sent, Controller.on_timer)
)
ACK_FIELDS = ("acked_bytes", "in_flight_bytes", "rtt_ps", "ecn_echo")
ATTRIBUTES = {
    **dict.fromkeys(("rate_bps", "window_bytes"), float),
    **dict.fromkeys(("timer_ps", "cnp_interval_ps"), int),
    **dict.fromkeys(
        ("increase_shortens_wait", "wants_telemetry", "wants_cnps", "defers_cnps", "wants_exact_echo"), bool
    ),
}
# The confined process can open no file, so a student's code can import only these.
_PRELOADED_MODULES = (
    *("__future__", "bisect", "collections", "dataclasses", "enum", "functools", "heapq", "itertools", "math"),
    *("random", "statistics", "typing"),
)


def serve() -> None:
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # for what the student prints
    sys.stdout = sys.stderr
    requests = map(json.loads, sys.stdin)
    start = next(requests)

    def reply(answer: object) -> None:
        print(json.dumps(answer, default=str), file=replies, flush=True)

    for module in _PRELOADED_MODULES:
        import_module(module)
    random.seed(0)  # so that the grade matches what the student saw
    try:
        if start["confined"]:
            seccomp.confine(start["cpu_s"])
    except OSError as error:
        reply({"unconfined": str(error)})
        return
    reply({})
    try:
        for answer in _handle_requests(start["file"], start["source"], requests):
            reply(answer)
    except Exception as error:
        message = str(
            error if isinstance(error, InputError) else as_controller_error(error, [start["file"]]) or repr(error)
        )
        hint = f". A lab's code can import emu, {', '.join(_PRELOADED_MODULES[1:])}" * ("No module named" in message)
        reply({"error": message + hint})


def _handle_requests(file: str, source: str, requests: Iterator[Any]) -> Iterator[object]:
    plugins = Plugins()
    plugins.add_source(file, source)
    types = {name: plugins[name] for name in plugins.sources}
    yield {
        name: {
            "defaults": controller_type.defaults,
            "needs": list(controller_type.needs),
            "hooks": [hook for hook in HOOKS if getattr(controller_type, hook) is not getattr(Controller, hook)],
        }
        for name, controller_type in types.items()
    }
    controllers: list[Controller] = []
    for index, method, timer_ps, arguments in requests:
        if index == len(controllers):
            controllers.append(types[method](Context(*arguments)))
        else:
            controllers[index].timer_ps = timer_ps
            getattr(controllers[index], method)(
                *(_decode_ack(argument) if isinstance(argument, list) else argument for argument in arguments)
            )
        yield [getattr(controllers[index], name) for name in ATTRIBUTES]


def _decode_ack(values: list[Any]) -> Ack:
    ack = Ack()
    for name, value in zip(ACK_FIELDS, values, strict=False):
        setattr(ack, name, value)
    ack.telemetry = None if values[-1] is None else [HopTelemetry(*hop) for hop in values[-1]]
    return ack

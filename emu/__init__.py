"""A packet-level RoCEv2 congestion-control emulator.

Only the names in `__all__` are public. Every submodule is private and may change in any release.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from emu import compiled

if TYPE_CHECKING:
    from emu._api import load, load_result, run
    from emu.cc.base import Ack, Context, Controller
    from emu.errors import CannotRunError, InputError
    from emu.planner.experiment import Experiment
    from emu.results.schema.fabric import PortResult
    from emu.results.schema.result import FlowResult, Result, Run, Summary

__version__ = "0.2.0"
__all__ = [
    "Ack",
    "CannotRunError",
    "Context",
    "Controller",
    "Experiment",
    "FlowResult",
    "InputError",
    "PortResult",
    "Result",
    "Run",
    "Summary",
    "__version__",
    "load",
    "load_result",
    "run",
]

# Imported on first use, so that the command line starts quickly. The lightest homes come first.
_HOMES = ("errors", "cc.base", "results.schema.result", "_api")

compiled.activate()


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'emu' has no attribute '{name}'")
    return next(
        getattr(home, name) for home in (import_module(f"emu.{each}") for each in _HOMES) if hasattr(home, name)
    )


def __dir__() -> list[str]:
    return __all__

"""A packet-level RoCEv2 congestion-control emulator.

Only the names in `__all__` are public. Every submodule is private and may change in any release.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from emu import compiled

if TYPE_CHECKING:
    from emu._api import load, load_result, run
    from emu.errors import CannotRunError, InputError
    from emu.nic.congestion.base import Ack, Context, Controller
    from emu.results.fabric_rows import PortResult
    from emu.results.model import FlowResult, Result, Run, Summary
    from emu.scenario.loading import Experiment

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
_HOMES = ("errors", "nic.congestion.base", "results.model", "_api")

compiled.activate()


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'emu' has no attribute '{name}'")
    return next(
        getattr(home, name) for home in (import_module(f"emu.{each}") for each in _HOMES) if hasattr(home, name)
    )


def __dir__() -> list[str]:
    return __all__

"""The engines by name, and what each value of --engine selects."""

from emu.engines.base import Engine
from emu.engines.netns.engine import NetnsEngine
from emu.engines.sim.engine import SimEngine
from emu.errors import InputError

NETNS: Engine = NetnsEngine()
SIM: Engine = SimEngine()
ENGINES = {engine.name: engine for engine in (NETNS, SIM)}

AUTO = "auto"  # the command chooses
BOTH = "both"
ENGINE_CHOICES = (AUTO, *ENGINES, BOTH)


def select_engines(choice: str, auto: Engine) -> list[Engine]:
    """The engines that a value of --engine stands for. `auto` is the one that the command prefers."""
    selections = {AUTO: [auto], BOTH: list(ENGINES.values())} | {name: [engine] for name, engine in ENGINES.items()}
    if choice not in selections:
        raise InputError(f"there is no engine '{choice}': choose from {', '.join(ENGINE_CHOICES)}")
    return selections[choice]

"""A run's pause trees: where PFC pauses began, and which ports they reached."""

from typing import Annotated

from emu.result_schema.keys import Key, Unit
from emu.result_schema.stored_model import StoredModel


class PausedBranch(StoredModel):
    """A paused port in the tree."""

    port: Annotated[str, Key("The port's name")]
    waits_for: Annotated[str, Key("The downstream port whose queue caused this port's pauses")]
    pause_fraction: Annotated[float, Key("The fraction of the time for which the port was paused", Unit.FRACTION)]


class PauseTree(StoredModel):
    """The pauses in the measurement window, traced to their origin. From each paused port, the trace continues to the
    deepest queue that the port feeds in the next switch.
    """

    root: Annotated[str, Key("The port at which the pauses began")]
    priority: Annotated[int, Key("The priority that was paused")]
    cause: Annotated[
        str,
        Key(
            "Why the pauses began: `congestion` at the root, a `host` that paused its link, a `cycle` of ports that "
            "pause each other, or a `deadlock`"
        ),
    ]
    branches: Annotated[list[PausedBranch], Key("The ports that the pauses reached")]
    culprits: Annotated[
        list[str], Key("The flows that cross the root. For a cycle, the flows that cross two consecutive ports of it")
    ]
    victims: Annotated[
        dict[str, str],
        Key(
            "Other flows that the pauses blocked, each with the paused port that it crosses. A flow counts if it ran "
            "for at least half of the measurement window, and that port was paused for more than 10% of the time"
        ),
    ]

"""No congestion control: line rate whatever happens, and no CNPs."""

from typing import ClassVar

from emu.cc.base import Controller


class NoControl(Controller):
    name: ClassVar[str] = "none"

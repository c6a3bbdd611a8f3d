"""No congestion control: the sender stays at line rate, and the receiver sends no CNPs."""

from typing import ClassVar

from emu.cc.base import Controller


class NoControl(Controller):
    name: ClassVar[str] = "none"
    controls_congestion: ClassVar[bool] = False

"""No congestion control: line rate whatever happens, and no CNPs."""

from emu.nic.congestion.base import Controller


class NoControl(Controller):
    pass

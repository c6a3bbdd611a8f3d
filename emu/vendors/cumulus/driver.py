"""The driver for Cumulus Linux."""

from emu.vendors.base.driver import SwitchDriver
from emu.vendors.base.ramp import round_for_spectrum
from emu.vendors.cumulus.reader import detect, read
from emu.vendors.cumulus.writer import CumulusWriter

DRIVER = SwitchDriver(detect=detect, read=read, writer=CumulusWriter(), round_ramp=round_for_spectrum)

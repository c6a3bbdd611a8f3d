"""The driver for SONiC."""

from emu.vendors.base.driver import SwitchDriver
from emu.vendors.sonic.reader import detect, read, read_merged
from emu.vendors.sonic.writer import SonicWriter

DRIVER = SwitchDriver(detect=detect, read=read, writer=SonicWriter(), read_merged=read_merged, is_line_based=False)

"""The driver for ConnectX NICs."""

from emu.vendors.base.driver import NicDriver
from emu.vendors.connectx.dcqcn import DCQCN_KEYS
from emu.vendors.connectx.reader import detect, read

DRIVER = NicDriver(detect=detect, read=read, dcqcn_keys=DCQCN_KEYS)

"""The driver for ConnectX NICs."""

from emu.vendors.base.driver import NicDriver
from emu.vendors.connectx.reader import DCQCN_KEYS, detect, read

DRIVER = NicDriver(detect=detect, read=read, dcqcn_keys=DCQCN_KEYS)

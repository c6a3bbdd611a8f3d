"""The driver for Arista EOS."""

from emu.vendors.base.driver import ETHERNET_MTU_BYTES, DefaultMtu, SwitchDriver
from emu.vendors.eos.grammar import detect
from emu.vendors.eos.reader import read
from emu.vendors.eos.writer import EosWriter

DRIVER = SwitchDriver(
    detect=detect,
    read=read,
    writer=EosWriter(),
    interface_prefix="interface ",
    default_mtu=DefaultMtu(routed_bytes=ETHERNET_MTU_BYTES),
)

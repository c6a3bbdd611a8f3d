"""The driver for Cisco NX-OS."""

from emu.vendors.base.driver import ETHERNET_MTU_BYTES, DefaultMtu, SwitchDriver
from emu.vendors.nxos.grammar import detect
from emu.vendors.nxos.reader import read
from emu.vendors.nxos.writer import NxosWriter

DRIVER = SwitchDriver(
    detect=detect,
    read=read,
    writer=NxosWriter(),
    interface_prefix="interface ",
    default_mtu=DefaultMtu(ETHERNET_MTU_BYTES, ETHERNET_MTU_BYTES, class_may_override=True),
)

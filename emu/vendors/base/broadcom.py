"""What the systems that run on Broadcom's chips share."""

from emu.vendors.base.model import ConfigValue


def broadcom_alpha(index: ConfigValue[int]) -> ConfigValue[float]:
    """Junos and OS10 give the dynamic threshold as an index from 0 to 10. emu assumes that it is Broadcom's."""
    return ConfigValue(2.0 ** (index.value - 7), default=f"line {index.line}, read on Broadcom's scale of 1/128 to 8")

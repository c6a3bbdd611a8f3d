"""The settings that follow from a NIC's file once RoCE's DSCP is known. The scenario or a switch may decide that."""

from collections.abc import Iterator

from emu.vendors.base.config import NicConfig
from emu.vendors.base.model import ConfigValue
from emu.wording import ranges


def configured_dscp(config: NicConfig) -> int | None:
    setting = config.settings.get("nic.dscp")
    return int(setting.value) if setting else None


def priority_for_dscp(config: NicConfig, dscp: int, switch_priority: int | None = None) -> ConfigValue[int]:
    """If the file gives no DSCP map, the NIC is assumed to agree with the switch."""
    if config.priority_of_dscp:
        return config.priority_of_dscp[dscp]
    if switch_priority is not None:
        return ConfigValue(switch_priority, default="the switch's priority for that DSCP")
    return ConfigValue(dscp >> 3, default="the DSCP's top three bits")


def settings_for_dscp(
    config: NicConfig, dscp: int | None, switch_priority: int | None = None
) -> dict[str, ConfigValue[str]]:
    settings = dict(config.settings)
    if dscp is None:
        return settings
    if config.cnp_copies_dscp:
        settings["nic.cnp_dscp"] = ConfigValue(str(dscp), config.cnp_copies_dscp.line)
    if (priority := priority_for_dscp(config, dscp, switch_priority).value) in config.dcqcn_off_lines:
        settings = {key: value for key, value in settings.items() if not key.startswith("nic.cc.")}
        settings["nic.cc.name"] = ConfigValue("none", config.dcqcn_off_lines[priority])
    return settings


def obeys_pauses(config: NicConfig, dscp: int, switch_priority: int) -> bool:
    """A pause frame names a priority, so the NIC must send RoCE in that priority and have PFC on for it."""
    has_pfc = config.pfc_priorities is None or switch_priority in config.pfc_priorities.value
    return has_pfc and priority_for_dscp(config, dscp, switch_priority).value == switch_priority


def warnings_for_dscp(config: NicConfig, dscp: int | None) -> Iterator[str]:
    yield from config.warnings
    pfc = config.pfc_priorities
    if dscp is not None and pfc and (priority := priority_for_dscp(config, dscp).value) not in pfc.value:
        pfc_state = f"PFC on priority {ranges(pfc.value)} only" if pfc.value else "no PFC"
        yield (
            f"Line {pfc.line}: the NIC has {pfc_state}, but DSCP {dscp} is its priority {priority}. The NIC therefore "
            "ignores pause frames for RoCE."
        )

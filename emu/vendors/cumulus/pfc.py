"""Reads NVUE's PFC profiles and the PFC watchdog."""

from dataclasses import replace
from fractions import Fraction

from emu.vendors.base.model import ConfigError, ConfigValue, PortQos, Watchdog
from emu.vendors.base.watchdog import as_float_ms, make_watchdog, polling_time_ms
from emu.vendors.cumulus.modes import WITHOUT_ROCE
from emu.vendors.cumulus.switch import DEFAULT_GLOBAL, NvueSwitch, is_on
from emu.vendors.parsing.tree import ConfigNode


def lossless_priorities(switch: NvueSwitch, pfc: ConfigNode) -> list[ConfigValue[int]]:
    for key, effect in (
        ("tx", "sends no pauses and is not lossless"),
        ("rx", "ignores pauses, but emu's switch obeys them"),
    ):
        if not pfc[key].as_flag(True, "").value:
            switch.warnings.append(f"line {pfc[key].line}: PFC's {key} is off, so the switch {effect}")
            if key == "tx":
                return []
    mode = switch.defaults_for(pfc)
    given = [ConfigValue(int(entry.name), entry.line) for entry in pfc["switch-priority"]]
    return given or [ConfigValue(priority, default=mode.default_source) for priority in mode.lossless_priorities]


def with_pause_levels(switch: NvueSwitch, port: PortQos, pfc: ConfigNode) -> PortQos:
    # xon-threshold is the distance below xoff-threshold. port-buffer is xoff-threshold plus the headroom.
    xoff, gap, size = (pfc[key].as_optional_int() for key in ("xoff-threshold", "xon-threshold", "port-buffer"))
    if xoff and size:
        if xoff.value > size.value:
            raise ConfigError(f"xoff-threshold ({xoff.value}) is above port-buffer ({size.value})", xoff.line)
        port = replace(port, headroom_bytes=replace(size, value=size.value - xoff.value))
    alpha = _alpha(switch.qos["advance-buffer-config"][DEFAULT_GLOBAL]["ingress-lossless-buffer"]["shared-alpha"])
    if alpha or not xoff:
        return replace(port, alpha=alpha, resume_gap_bytes=gap)
    switch.warnings.append(
        f"line {xoff.line}: emu uses xoff-threshold as a static pause threshold. On the switch it counts only the "
        "reserved buffer, so the shared pool may let the switch pause later"
    )
    return replace(port, xoff_bytes=xoff, xon_bytes=gap and replace(gap, value=max(xoff.value - gap.value, 0)))


def read_watchdog(switch: NvueSwitch, name: str) -> Watchdog | None:
    """The watchdog restores a queue after one poll that sees no pause."""
    if not is_on(switch.interfaces[name]["qos"]["pfc-watchdog"]):
        return None
    settings, default_source = switch.qos["pfc-watchdog"], WITHOUT_ROCE.default_source
    interval_ms = settings["polling-interval"].as_optional_int(1, 60_000) or ConfigValue(100, default=default_source)
    polls = settings["robustness"].as_optional_int(1, 1000) or ConfigValue(3, default=default_source)
    return make_watchdog(polling_time_ms(interval_ms, polls), as_float_ms(interval_ms))


def _alpha(setting: ConfigNode) -> ConfigValue[float] | None:
    """alpha_1_4 is a quarter. alpha_0 and alpha_infinity are taken as the ends of the hardware's scale."""
    if not setting:
        return None
    alphas = {f"alpha_{Fraction(2) ** power}".replace("/", "_"): 2.0**power for power in range(-7, 7)}
    alphas |= {"alpha_0": 2.0**-8, "alpha_infinity": 2.0**7}
    return ConfigValue(alphas[setting.as_choice(alphas)], setting.line)

"""Reads SONiC's buffer pools, and the PFC thresholds of each port's priority groups."""

from dataclasses import replace

from emu.vendors.base.model import Buffers, ConfigValue, Marking, PortQos
from emu.vendors.base.units import WHOLE_BUFFER
from emu.vendors.parsing.tree import ConfigNode
from emu.vendors.sonic.tables import Asic, referred_name


class BufferReader:
    def __init__(self, asic: Asic) -> None:
        self._asic = asic
        self._tables = asic.tables
        self._lossless_pool = asic.tables["BUFFER_POOL"]["ingress_lossless_pool"]  # until a profile names another

    def with_pause_levels(self, port: PortQos, groups: dict[int, ConfigNode]) -> PortQos:
        profiles = {
            index: self._asic.follow(entry["profile"], "BUFFER_PROFILE") for index, entry in sorted(groups.items())
        }
        candidates = [
            candidate
            for index, candidate in profiles.items()
            if candidate and (index in port.lossless or candidate["xoff"])
        ]
        if not candidates:
            is_computed = any(not referred_name(entry["profile"]) for entry in groups.values())
            return replace(port, alpha=self._default_alpha()) if is_computed else port
        profile = next((candidate for candidate in candidates if candidate["xoff"]), candidates[0])
        self._lossless_pool = self._asic.follow(profile["pool"], "BUFFER_POOL") or self._lossless_pool
        port = replace(port, headroom_bytes=profile["xoff"].as_optional_int())
        gap = profile["xon_offset"].as_optional_int()
        if exponent := profile["dynamic_th"].as_optional_int(-8, 8):
            return replace(port, alpha=ConfigValue(2.0**exponent.value, exponent.line), resume_gap_bytes=gap)
        level = profile["static_th"].as_optional_int()
        if level is None:
            return replace(port, alpha=self._default_alpha())
        xon = profile["xon"].as_optional_int()
        if gap and (xon is None or level.value - gap.value > xon.value):
            xon = replace(gap, value=max(level.value - gap.value, 0))
        return replace(port, xoff_bytes=level, xon_bytes=xon and replace(xon, value=min(xon.value, level.value)))

    def read_pools(self, markings: list[Marking]) -> Buffers:
        needs_whole = any(marking.kmax.value.unit == WHOLE_BUFFER for marking in markings)
        pool = self._lossless_pool
        size, headroom = pool["size"].as_optional_int(0, 2**40), pool["xoff"].as_optional_int()
        return Buffers(
            pool_bytes=size if size and size.value else None,
            pool_share=pool["percentage"].as_share() if pool["percentage"] else None,
            headroom_pool_bytes=headroom if headroom and headroom.value else None,  # 0 turns sharing off
            queue_bytes=self._whole_buffer() if needs_whole else None,
        )

    def _default_alpha(self) -> ConfigValue[float] | None:
        """The alpha of a priority group whose profile the switch computes. The file gives such a profile as NULL."""
        given = (entry["default_dynamic_th"] for entry in self._tables["DEFAULT_LOSSLESS_BUFFER_PARAMETER"])
        exponent = next(filter(None, given), ConfigNode("")).as_optional_int(-8, 8)
        return ConfigValue(2.0**exponent.value, exponent.line) if exponent else None

    def _whole_buffer(self) -> ConfigValue[int] | None:
        sizes = (pool["size"].as_optional_int(0, 2**40) for pool in self._tables["BUFFER_POOL"])
        return max((size for size in sizes if size and size.value), key=lambda size: size.value, default=None)

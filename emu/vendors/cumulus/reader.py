"""NVIDIA Cumulus Linux, configured through NVUE.

A port uses the profile that it names, or else `default-global`, which starts from the RoCE mode's values.
"""

import re
from dataclasses import replace
from fractions import Fraction

from emu.vendors.base.config import SwitchConfig
from emu.vendors.base.model import (
    ALL_PORTS,
    DSCPS,
    Buffers,
    ConfigError,
    ConfigValue,
    Interface,
    LoadBalancing,
    Marking,
    PortQos,
    Watchdog,
    frame_bytes,
)
from emu.vendors.base.ramp import check_order
from emu.vendors.base.units import SPECTRUM_STEP_CELLS, Threshold
from emu.vendors.base.warnings import sentences, shown, undefined
from emu.vendors.base.watchdog import in_ms, polls_ms, watchdog_of
from emu.vendors.cumulus.modes import ROCE_MODES, WITHOUT_ROCE, Mode, cell_bytes_of
from emu.vendors.cumulus.nvue_settings import PROFILE_KINDS, play, unread_settings
from emu.vendors.cumulus.nvue_syntax import count_telling, mistyped, read_statements
from emu.vendors.parsing.tree import ConfigNode
from emu.vendors.parsing.truncation import last_line, suspecting_the_end
from emu.vendors.parsing.values import MAX_BYTES

GLOBAL = "default-global"
_FRONT_PANEL = re.compile(r"swp[0-9]+(s[0-9]+)?")


def detect(lines: list[str]) -> int:
    return count_telling(lines)


def read(lines: list[str]) -> SwitchConfig:
    with suspecting_the_end(lines):
        syntax, statements = read_statements(lines)
        settings, unknown = play(statements, last_line(lines) if syntax == "nvue-set" else None)
        warnings = []
        sections = {statement.words[0] for statement in statements}
        # NVUE prints its sections in alphabetical order, and a whole switch has a system section.
        if sections & {"header", "bridge", "evpn", "nve", "router"} and max(sections) < "system":
            warnings.append("the file ends before the system section, so it may be cut short")
        config = _Switch(settings, warnings).read(syntax)
    unread = [*unknown, *unread_settings(settings), *(mistyped(lines) if syntax == "nvue-set" else ())]
    return replace(config, load_balancing=_load_balancing(settings), unread=unread)


def _is_on(feature: ConfigNode) -> bool:
    """To name a feature turns it on, unless its state says otherwise."""
    return bool(feature) and (feature["state"] or feature["enable"]).as_flag(True, "").value


def _load_balancing(settings: ConfigNode) -> LoadBalancing | None:
    """Adaptive routing needs to be on for the switch, and for its ports if the file has any."""
    own = settings["router"]["adaptive-routing"]
    on_ports = [_is_on(each["router"]["adaptive-routing"]) for each in settings["interface"]]
    state = own["state"] or own["enable"]
    return (
        LoadBalancing(ConfigValue("adaptive", state.line))
        if state and _is_on(own) and any(on_ports or [True])
        else None
    )


def _mode(roce: ConfigNode) -> Mode:
    if not _is_on(roce):
        return WITHOUT_ROCE
    return ROCE_MODES[roce["mode"].as_choice(ROCE_MODES) if roce["mode"] else "lossless"]


class _Switch:
    def __init__(self, settings: ConfigNode, warnings: list[str]) -> None:
        self._qos = settings["qos"]
        self._interfaces = settings["interface"]
        self._hostname = settings["system"]["hostname"].text
        self._model = settings["header"]["model"]
        self._warnings = warnings
        self._mode = _mode(self._qos["roce"])
        self._bond_of = {member.name: bond for bond in self._interfaces for member in bond["bond"]["member"]}
        self._unattached: dict[str, ConfigNode] = {}  # by kind, a profile that stands in for default-global

    def read(self, syntax: str) -> SwitchConfig:
        names = [name for name in dict.fromkeys([*self._interfaces.children, *self._bond_of]) if self._is_port(name)]
        names.sort(key=lambda name: [(len(number), number) for number in re.findall(r"\d+", name)])
        is_alike = not any(self._reference(name, kind) for name in names for kind in PROFILE_KINDS)
        if is_alike and self._mode is WITHOUT_ROCE and not any(k.children for k in self._qos if k.name != "roce"):
            return SwitchConfig(syntax, [], {}, warnings=sentences(self._warnings))
        for kind in ("congestion-control", "pfc"):
            self._adopt_unattached(kind, names)
        markings = self._markings([ALL_PORTS] if is_alike else names)
        ports = {name: self._port(name, markings) for name in names or [ALL_PORTS]}
        interfaces = {name: self._interface(name) for name in names}
        unnamed = self._port(ALL_PORTS, markings) if names else None
        buffers, warnings = self._buffers(), sentences(self._warnings)
        config = SwitchConfig(syntax, markings, ports, buffers, warnings, interfaces, self._hostname)
        return replace(config, unnamed=unnamed if unnamed and (unnamed.markings or unnamed.lossless) else None)

    def _is_port(self, name: str) -> bool:
        is_split = any(each.name != "1x" for each in self._interfaces[name]["link"]["breakout"])
        return bool(_FRONT_PANEL.fullmatch(name)) and not is_split

    def _interface(self, name: str) -> Interface:
        own, bond = self._interfaces[name], self._bond_of.get(name, ConfigNode(""))
        is_down = any(each["link"]["state"].text == "down" for each in (own, bond))
        return Interface(own.line or bond.line, (own["description"] or bond["description"]).text, is_shut_down=is_down)

    def _rate_bps(self, name: str) -> ConfigValue[int] | None:
        """Its own speed, or that of a breakout such as 4x25G."""
        speed, breakouts = self._interfaces[name]["link"]["speed"], self._interfaces[re.sub(r"s\d+$", "", name)]
        for text, line in [
            (speed.text, speed.line),
            *((each.name, each.line) for each in breakouts["link"]["breakout"]),
        ]:
            if match := re.fullmatch(r"(?:\dx)?([1-9][0-9]{0,5})([MG])", text or ""):
                return ConfigValue(int(match[1]) * (10**9 if match[2] == "G" else 10**6), line)
        return None

    def _reference(self, port: str, kind: str) -> ConfigNode:
        own = self._interfaces[port]["qos"][kind]["profile"]
        return own or self._bond_of.get(port, ConfigNode(""))["qos"][kind]["profile"]

    def _profile(self, port: str, kind: str) -> ConfigNode:
        reference = self._reference(port, kind)
        if not reference:
            return self._unattached.get(kind) or self._qos[kind][GLOBAL]
        profile = self._qos[kind][reference.text or ""]
        if not profile and profile.name != GLOBAL:
            self._warnings.append(undefined(f"{kind} profile", profile.name, reference.line))
        return profile

    def _defaults(self, profile: ConfigNode) -> Mode:
        return self._mode if profile.name == GLOBAL else WITHOUT_ROCE

    def _adopt_unattached(self, kind: str, ports: list[str]) -> None:
        declared = [profile for profile in self._qos[kind] if profile.name != GLOBAL]
        if not declared or any(self._reference(port, kind) for port in ports):
            return
        warning = f"line {declared[0].line}: nothing attaches the {kind} profile {shown(declared[0].name)} to a port"
        from_mode = self._mode.lossless_priorities if kind == "pfc" else self._mode is not WITHOUT_ROCE
        if not from_mode and not self._qos[kind][GLOBAL]:
            self._unattached[kind] = declared[0]
            warning += ": it is taken to apply to all"
        self._warnings.append(warning)

    def _markings(self, ports: list[str]) -> list[Marking]:
        declared = self._qos["congestion-control"]
        chosen = {port: self._profile(port, declared.name).name for port in ports}
        uses_global = GLOBAL in chosen.values() or self._mode is not WITHOUT_ROCE or bool(declared[GLOBAL])
        markings: list[Marking] = []
        for name in dict.fromkeys([*[GLOBAL] * uses_global, *declared.children]):
            classes = declared[name]["traffic-class"]
            queues = {int(each.name) for each in classes}
            # The guide's example shows that naming classes displaces class 0, when RoCE is off.
            if name == GLOBAL and (not queues or self._mode is not WITHOUT_ROCE):
                queues.update(self._mode.marked_queues)
            users = tuple(port for port in ports if chosen[port] == name and declared.name not in self._unattached)
            for queue in sorted(queues):
                new = replace(self._marking(declared[name], queue), ports=users or (ALL_PORTS,) * (name == GLOBAL))
                twin = next((old for old in markings if replace(old, queues=new.queues) == new), None)
                if twin is None:
                    markings.append(new)
                else:
                    # Show the lines of the class that has some.
                    kept = twin if twin.kmin.line or twin.kmax.line else new
                    markings[markings.index(twin)] = replace(kept, queues=(*twin.queues, queue))
        return markings

    def _marking(self, profile: ConfigNode, queue: int) -> Marking:
        entry, mode = profile["traffic-class"][str(queue)], self._defaults(profile)
        kmin, kmax = self._thresholds(entry, mode)
        ecn, red = entry["ecn"].as_flag(True, mode.whose), entry["red"].as_flag(False, mode.whose)
        vendor_data = {"mode": "relative"} if kmin.value.unit == "percent" else {}
        if ecn.value and red.value:
            vendor_data["red"] = "beside ecn"
            self._warnings.append(
                f"line {red.line}: RED is on beside ECN in profile {shown(profile.name)}: "
                "it drops the packets that are not ECN-capable"
            )
        flags = [each[key].text or "" for each in profile["traffic-class"] for key in ("ecn", "red")]
        if any(flag.endswith("abled") for flag in flags):
            vendor_data["flag_suffix"] = "d"  # a file that says enabled for enable is answered in kind
        pmax = entry["probability"].as_probability(mode.pmax, mode.whose)
        drops = replace(red, value=red.value and not ecn.value)
        return Marking(profile.name, (queue,), kmin, kmax, pmax, ecn, drops, vendor_data=vendor_data)

    def _thresholds(self, entry: ConfigNode, mode: Mode) -> tuple[ConfigValue[Threshold], ConfigValue[Threshold]]:
        """In relative mode the chip ignores those in bytes, and otherwise those in percent."""
        if entry["mode"] and entry["mode"].as_choice(("absolute", "relative")) == "relative":
            self._warnings.append(
                f"line {entry['mode'].line}: in `mode relative` the thresholds are percentages of what a queue may "
                "take from the shared buffer, which shrinks as that fills. emu holds them fixed"
            )
            suffix, unit, most, step_cells, defaults = "-percent", "percent", 100, 0, (0, 100)
        else:
            suffix, unit, most, step_cells = "", "bytes", MAX_BYTES, SPECTRUM_STEP_CELLS
            defaults = mode.kmin_bytes, mode.kmax_bytes
        amounts = (
            entry[f"{end}-threshold{suffix}"].as_optional_int(0, most) or ConfigValue(default, default=mode.whose)
            for end, default in zip(("min", "max"), defaults, strict=True)
        )
        kmin, kmax = (ConfigValue(Threshold(each.value, unit, step_cells), each.line, each.default) for each in amounts)
        check_order(kmin, kmax)
        return kmin, kmax

    def _watchdog(self, name: str) -> Watchdog | None:
        """It lets go after one poll that sees no pause."""
        if not _is_on(self._interfaces[name]["qos"]["pfc-watchdog"]):
            return None
        settings, whose = self._qos["pfc-watchdog"], WITHOUT_ROCE.whose
        interval_ms = settings["polling-interval"].as_optional_int(1, 60_000) or ConfigValue(100, default=whose)
        polls = settings["robustness"].as_optional_int(1, 1000) or ConfigValue(3, default=whose)
        return watchdog_of(polls_ms(interval_ms, polls), in_ms(interval_ms))

    def _port(self, name: str, markings: list[Marking]) -> PortQos:
        profile = self._profile(name, "congestion-control").name
        priorities, trusts_vlan_priority = self._priorities(self._profile(name, "mapping"))
        pfc = self._profile(name, "pfc")
        cable_m = (pfc["cable-length"] or self._qos["roce"]["cable-length"]).as_optional_int()
        links = (self._bond_of.get(name, ConfigNode(""))["link"], self._interfaces[name]["link"])
        mtu_bytes = (links[0]["mtu"] or links[1]["mtu"]).as_optional_int()
        port = PortQos(
            {dscp: self._queue(priority) for dscp, priority in priorities.items()},
            {priority.value: self._queue(priority) for priority in self._lossless_priorities(pfc)},
            {queue: each for each in markings if each.profile == profile for queue in each.queues},
            trusts_vlan_priority,
            rate_bps=self._rate_bps(name),
            cable_m=ConfigValue(float(cable_m.value), cable_m.line) if cable_m else None,
            mtu_bytes=mtu_bytes,
            max_frame_bytes=frame_bytes(mtu_bytes),
            watchdog=self._watchdog(name),
        )
        self._schedule(port, self._profile(name, "egress-scheduler"))
        return self._with_pause_levels(port, pfc) if port.lossless else port

    def _priorities(self, mapping: ConfigNode) -> tuple[dict[int, ConfigValue[int]], bool]:
        """Each DSCP's switch priority, and whether that comes from the VLAN priority."""
        mode = self._defaults(mapping)
        trust = mapping["trust"].as_choice(("l2", "l3", "both", "port")) if mapping["trust"] else mode.trust
        priorities = {}
        for dscp in DSCPS:
            if trust == "port":
                given, otherwise = mapping["port-default-sp"], 0
            elif trust == "l2":
                given, otherwise = mapping["pcp"][str(dscp >> 3)]["switch-priority"], dscp >> 3
            else:
                given, otherwise = mapping["dscp"][str(dscp)]["switch-priority"], mode.priority_of_dscp[dscp]
            priorities[dscp] = given.as_optional_int(0, 7) or ConfigValue(otherwise, default=mode.whose)
        return priorities, trust == "l2"

    def _queue(self, priority: ConfigValue[int]) -> ConfigValue[int]:
        given = self._qos["egress-queue-mapping"][GLOBAL]["switch-priority"][str(priority.value)]["traffic-class"]
        return given.as_optional_int(0, 7) or replace(priority, value=self._mode.queue_of_priority[priority.value])

    def _lossless_priorities(self, pfc: ConfigNode) -> list[ConfigValue[int]]:
        for key, effect in (("tx", "sends no pauses and is not lossless"), ("rx", "ignores pauses, unlike the model")):
            if not pfc[key].as_flag(True, "").value:
                self._warnings.append(f"line {pfc[key].line}: PFC's {key} is off, so the switch {effect}")
                if key == "tx":
                    return []
        mode = self._defaults(pfc)
        given = [ConfigValue(int(each.name), each.line) for each in pfc["switch-priority"]]
        return given or [ConfigValue(priority, default=mode.whose) for priority in mode.lossless_priorities]

    def _schedule(self, port: PortQos, scheduler: ConfigNode) -> None:
        if scheduler.name == GLOBAL:
            whose = self._mode.whose
            port.strict_queues.update(dict.fromkeys(self._mode.strict_queues, ConfigValue(True, default=whose)))
            port.weights.update({queue: ConfigValue(each, default=whose) for queue, each in self._mode.weights.items()})
        for entry in scheduler["traffic-class"]:
            queue = int(entry.name)
            if entry["mode"] and entry["mode"].as_choice(("dwrr", "strict")) == "strict":
                port.strict_queues[queue] = ConfigValue(True, entry["mode"].line)
                port.weights.pop(queue, None)
                continue
            port.strict_queues.pop(queue, None)
            if weight := entry["bw-percent"].as_optional_int(0, 100):
                port.weights[queue] = weight

    def _with_pause_levels(self, port: PortQos, pfc: ConfigNode) -> PortQos:
        # xon-threshold is the distance below xoff-threshold, and port-buffer holds that and the headroom.
        xoff, gap, size = (pfc[key].as_optional_int() for key in ("xoff-threshold", "xon-threshold", "port-buffer"))
        if xoff and size:
            if xoff.value > size.value:
                raise ConfigError(f"xoff-threshold ({xoff.value}) is above port-buffer ({size.value})", xoff.line)
            port = replace(port, headroom_bytes=replace(size, value=size.value - xoff.value))
        alpha = _alpha(self._qos["advance-buffer-config"][GLOBAL]["ingress-lossless-buffer"]["shared-alpha"])
        if alpha or not xoff:
            return replace(port, alpha=alpha, resume_gap_bytes=gap)
        self._warnings.append(
            f"line {xoff.line}: xoff-threshold is taken as a fixed pause level. It counts the reserved buffer only, "
            "so the shared pool may let the switch pause later"
        )
        return replace(port, xoff_bytes=xoff, xon_bytes=gap and replace(gap, value=max(xoff.value - gap.value, 0)))

    def _buffers(self) -> Buffers:
        cell_bytes = cell_bytes_of(self._model.text or "")
        cell = ConfigValue(cell_bytes, self._model.line) if cell_bytes else None
        return Buffers(pool_share=self._pool_share(), cell_bytes=cell)

    def _pool_share(self) -> ConfigValue[float] | None:
        for name in ("roce-lossless", "default-lossless", "roce-lossy"):
            if percent := self._qos["traffic-pool"][name]["memory-percent"]:
                return percent.as_share()
        share = self._mode.pool_share
        return None if share is None else ConfigValue(share, default=self._mode.whose)


def _alpha(setting: ConfigNode) -> ConfigValue[float] | None:
    """alpha_1_4 is a quarter. alpha_0 and alpha_infinity are taken as the ends of the hardware's scale."""
    if not setting:
        return None
    alphas = {f"alpha_{Fraction(2) ** power}".replace("/", "_"): 2.0**power for power in range(-7, 7)}
    alphas |= {"alpha_0": 2.0**-8, "alpha_infinity": 2.0**7}
    return ConfigValue(alphas[setting.as_choice(alphas)], setting.line)

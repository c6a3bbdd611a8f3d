"""A ConnectX NIC: its DCQCN parameters, from `mlxconfig` and the driver's files, and its class for RoCE.

The firmware's values hold from boot until the driver's are written, so the driver's win.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

from emu.vendors.base.config import NicConfig
from emu.vendors.base.model import ConfigError, ConfigValue
from emu.vendors.base.warnings import sentences, shown
from emu.vendors.connectx import traffic_class
from emu.vendors.linux import commands
from emu.vendors.parsing.shell_script import with_variables
from emu.vendors.parsing.truncation import suspecting_the_end
from emu.vendors.parsing.unread import unread_lines

_ALPHA_SCALE = 1024
_PRIORITIES = range(8)
_MOST = 2**32 - 1
# Each with its scenario key, unit, and least and greatest value.
_MODELLED = {
    "dce_tcp_g": ("nic.cc.g", "%", 0, _ALPHA_SCALE),
    "initial_alpha_value": ("nic.cc.initial_alpha", "%", 0, _ALPHA_SCALE),
    "dce_tcp_rtt": ("nic.cc.alpha_interval", "us", 1, _MOST),
    "rate_reduce_monitor_period": ("nic.cc.decrease_interval", "us", 0, _MOST),
    "rpg_time_reset": ("nic.cc.increase_interval", "us", 1, _MOST),
    "min_time_between_cnps": ("nic.cc.cnp_interval", "us", 0, _MOST),
    "rpg_threshold": ("nic.cc.fast_recovery_steps", "", 0, _MOST),
    "rpg_ai_rate": ("nic.cc.additive_step", "Mbps", 0, _MOST),
    "rpg_hai_rate": ("nic.cc.hyper_step", "Mbps", 0, _MOST),
    "rpg_min_rate": ("nic.cc.min_rate", "Mbps", 1, _MOST),
    "clamp_tgt_rate": ("nic.cc.clamp_target", "flag", 0, 1),
    "cnp_dscp": ("nic.cnp_dscp", "", 0, 63),
}
DCQCN_KEYS = [key for key, *_ in _MODELLED.values()]
# Each with the values at which the model is right, the NIC's default first.
_UNMODELLED = {
    "clamp_tgt_rate_after_time_inc": (1,),
    "rpg_byte_reset": (32767, 0),
    "rpg_max_rate": (0,),
    "rpg_gd": (11,),
    "rpg_min_dec_fac": (50,),
    "rate_to_set_on_first_cnp": (0,),
    "cnp_802p_prio": (6,),
    "roce_cc_cnp_moderation": (0,),
}
# Each with the value at which DCQCN runs.
_ALGORITHM_SWITCHES = {"roce_cc_legacy_dcqcn": 1, "user_programmable_cc": 0, "roce_cc_algorithm": 0}
_PARAMETERS = {*_MODELLED, *_UNMODELLED, *_ALGORITHM_SWITCHES, "roce_cc_prio_mask", "cnp_dscp_mode"}
_NAMED_VALUES = {"false": 0, "true": 1, "device_default": 0, "fixed_value": 1, "rx_packet": 2, "ecn": 0, "qcn": 1}
_DEBUGFS_NAMES = {"rp_clamp_tgt_rate_ati": "clamp_tgt_rate_after_time_inc", "np_cnp_prio": "cnp_802p_prio"} | {
    prefix + name.removeprefix("rpg_"): name for name in (*_MODELLED, *_UNMODELLED) for prefix in ("rp_", "np_")
}
_INFINIBAND = 1  # as a LINK_TYPE

_DEVICE = re.compile(r"\s*Device #(\d+):")
_HEADING = re.compile(r"\s*(?:Device type:\s+(?:ConnectX|BlueField)|Configurations:\s+(?:Default|Next Boot|Current))")
_FIRMWARE_ROW = re.compile(r"[\s*>]*(?:RO\s+)?([A-Z][A-Z0-9_]+?)(?:_P(\d))?(?:(?:\s*[:=]\s*|\s+)(.*))?")
_FIRMWARE_SET = re.compile(r"\b([A-Z][A-Z0-9_]+?)(?:_P(\d))?=(\S*)")
_WRITE = re.compile(r"""\becho\s+["']?([^\s"'>|]+)["']?\s*(?:>|\|\s*(?:sudo\s+)?tee\s)\s*([^\s;]+)""")
_CAT = re.compile(r"\s*(?:sudo +)?cat +(/sys/\S+)\s*")
_DRIVER_ROW = re.compile(r"\s*(\S*/)?([a-z][a-z0-9_]*|(?<=enable/)[0-7])(?:\s*[:=]\s*|\s+(?=\d)|$)(\S*).*")
_OWNER = re.compile(r"(?:/net|/mlx5|/infiniband)/([^/]+)/")
_ENABLE = re.compile(r"(?:roce_([rn]p)/)?enable/$")
_CLASS_SIGN = re.compile(
    r"mlnx_qos\s|Priority trust state:|^\s*prio:\d dscp:|PFC configuration:|/tc/\d/traffic_class|tclass[= ]|_roce_tos\b"
    r"|NCCL_IB_(TC|SL)\b|_TRAFFIC_CLASS\b|^\s*traffic_class\s*[:=]|\bib_\w+_(bw|lat)\b.* (-T|--tos)"
)
_OTHER_FIRMWARE_ROW = r"(?-i:^[\s*]*(RO\s+)?(?!ROCE_CC|RPG_|CNP_|DCE_|NCCL|UCX)[A-Z][A-Z0-9_]+\s)"
_MINOR = re.compile(f"{_OTHER_FIRMWARE_ROW}|{commands.MINOR.pattern}", re.I)

_Values = dict[str, ConfigValue[int]]


@dataclass(frozen=True)
class _Entry:
    line: int
    name: str
    texts: list[str]  # one, or mlxconfig's columns
    in_firmware: bool
    owner: str  # a device or interface, where the file says
    port: str | None = None


def detect(lines: list[str]) -> int:
    """`mlnx_qos` and `dcb` lines are a NIC's, unless they stand beside the RED qdisc of a switch."""
    filled = with_variables(lines)
    own = sum(bool(_HEADING.match(line)) for line in lines) + sum(1 for _ in _entries(filled))
    own += sum(bool(_CLASS_SIGN.search(line.partition("#")[0]) or traffic_class.ASKS.fullmatch(line)) for line in lines)
    if commands.has_red_qdisc(lines):
        return min(own, commands.count_qos_commands(lines))
    return own and own + commands.count_qos_commands(lines)


def read(lines: list[str]) -> NicConfig:
    warnings: list[str] = []
    with suspecting_the_end(lines):
        filled = with_variables(lines)
        entries, choices, played = list(_entries(filled)), list(traffic_class.choices(filled)), commands.play(lines)
        device, odd_interfaces = traffic_class.first_device(played.devices, warnings)
        has_dcqcn = any(entry.name != "link_type" for entry in entries)
        if not (has_dcqcn or choices or device):
            raise ConfigError(
                "the file has no DCQCN parameters, traffic class or PFC: it may be cut short, or from another NIC"
            )
        config = _with_dcqcn(entries, lines, warnings) if has_dcqcn else NicConfig("mlx5", {})
    if dscp := traffic_class.dscp_of(choices, warnings):
        config.settings["nic.dscp"] = ConfigValue(str(dscp.value), dscp.line)
    used = played.used_lines | {each.line for each in entries} | {line for each in choices for line in each.lines}
    return replace(
        config,
        priority_of_dscp=traffic_class.priority_of_dscp(device, choices, warnings) if device else None,
        pfc_priorities=traffic_class.pfc_priorities(device) if device else None,
        warnings=sentences(warnings),
        other_dscps=traffic_class.other_dscps(choices),
        odd_interfaces=odd_interfaces,
        unread=[*played.unread, *unread_lines(lines, used, _MINOR)],
    )


def _with_dcqcn(entries: list[_Entry], lines: list[str], warnings: list[str]) -> NicConfig:
    firmware, driver = (_by_port([e for e in entries if e.in_firmware is kind], warnings) for kind in (True, False))
    values = _first(firmware, warnings) | _first(driver, warnings)
    settings = _settings(values, warnings)
    other_algorithms = [warning for port in firmware.values() for warning in _algorithm_warnings(port)]
    warnings += other_algorithms
    if any(_HEADING.match(line) for line in lines) and "rpg_time_reset" in values and "cnp_dscp" not in values:
        warnings.append("CNP_DSCP is missing, so the file may be cut short")
    mode = values.get("cnp_dscp_mode")
    copies_dscp = ConfigValue(True, mode.line) if mode and mode.value == _NAMED_VALUES["rx_packet"] else None
    if copies_dscp:
        settings.pop("nic.cnp_dscp", None)
        warnings.append(
            f"line {copies_dscp.line}: CNP_DSCP_MODE is RX_PACKET, so CNP_DSCP is not in force. CNPs take the data's "
            "DSCP, and wait in its queue"
        )
    off = _priorities_without_dcqcn(values)
    name = _algorithm(off, values.get("roce_cc_prio_mask"), warnings)
    if name.value == "none":
        settings = {key: value for key, value in settings.items() if not key.startswith("nic.cc.")}
    else:
        settings["nic.cc.profile"] = ConfigValue("connectx", default="the form of DCQCN in these NICs")
    return NicConfig(
        "mlxconfig" if firmware else "mlx5",
        {"nic.cc.name": name} | settings,
        is_programmable=bool(other_algorithms),
        dcqcn_off=off,
        cnp_copies_dscp=copies_dscp,
    )


def _entries(lines: list[str]) -> Iterator[_Entry]:
    device = "1"
    for number, (before, line) in enumerate(pairwise(["", *lines]), 1):
        if (asked := _CAT.fullmatch(before)) and line.strip().isdigit():
            line = f"{asked[1]}: {line.strip()}"
        line = line.partition(" #")[0] if "Device #" not in line else line
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        if heading := _DEVICE.match(line):
            device = heading[1]
        if re.search(r"\b(mlx|mst)config\b", line):
            rows = _FIRMWARE_SET.findall(line)
        else:
            row = _FIRMWARE_ROW.fullmatch(line.rstrip())
            rows = [row.groups("")] if row else []
        for name, port, text in rows:
            if name.lower() in _PARAMETERS or name == "LINK_TYPE":
                yield _Entry(number, name.lower(), text.split(), True, f"device {device}", port or None)
        for row_text in [f"{path}={value}" for value, path in _WRITE.findall(line)] or [line]:
            yield from _driver_entries(number, re.sub("[\"']", "", row_text))


def _driver_entries(line: int, text: str) -> Iterator[_Entry]:
    # A loop's variable or a wildcard stands for every priority.
    every = re.fullmatch(r"(.*enable/)[$*][^=:]*(=.*)", text)
    for row_text in [f"{every[1]}{each}{every[2]}" for each in _PRIORITIES] if every else [text]:
        row = _DRIVER_ROW.fullmatch(row_text)
        if row is None:
            continue
        folder, name = row[1] or "", _DEBUGFS_NAMES.get(row[2], row[2])
        if (enable := _ENABLE.search(folder)) and name.isdigit():
            name = f"{enable[1] or 'rp'}_enable_{name}"
        elif name not in _PARAMETERS:
            continue
        if row[3] or row_text.rstrip().endswith((":", "=")):  # a bare name is a folder's listing
            owner = _OWNER.search(folder)
            yield _Entry(line, name, row[3].split(), False, shown(owner[1]) if owner else "")


def _number(text: str, entry: _Entry) -> int:
    if (name := re.sub(r"\(\d+\)$", "", text.lower())) in _NAMED_VALUES:
        return _NAMED_VALUES[name]
    match = re.fullmatch(r"\w+\(([0-9]{1,18})\)|([0-9]{1,18})|(0x[0-9a-f]{1,16})", text, re.I)
    if match is None:
        raise ConfigError(f"{entry.name} must be a whole number", entry.line)
    return int(match[3], 16) if match[3] else int(match[1] or match[2])


def _value(entry: _Entry, warnings: list[str]) -> ConfigValue[int]:
    if not entry.texts:
        raise ConfigError(f"{entry.name} has no value: the line is cut short", entry.line)
    *earlier, latest = (_number(text, entry) for text in entry.texts)
    if len(earlier) != 2:
        return ConfigValue(latest, entry.line)
    current = earlier[1]  # of Default, Current and Next Boot
    if current != latest:
        warnings.append(f"line {entry.line}: {entry.name} is {current} now, which is used, and {latest} after a reboot")
    return ConfigValue(current, entry.line)


def _by_port(entries: list[_Entry], warnings: list[str]) -> dict[str, _Values]:
    """Each Ethernet port's values, with those of its device."""
    own: dict[tuple[str, str | None], _Values] = defaultdict(dict)
    for entry in entries:
        if entry.name != "link_type" or re.fullmatch(r"\w+\(\d\)", "".join(entry.texts[:1])):
            own[entry.owner, entry.port][entry.name] = _value(entry, warnings)
    with_ports = {owner for owner, port in own if port}
    unowned = own.pop(("", None), {}) if len(own) > 1 else {}
    ports = {
        f"{owner} port {port}" if port else owner: unowned | own.get((owner, None), {}) | values
        for (owner, port), values in own.items()
        if port or owner not in with_ports
    }
    return {
        name: values for name, values in ports.items() if values.get("link_type") != ConfigValue(_INFINIBAND)
    } or ports


def _first(ports: dict[str, _Values], warnings: list[str]) -> _Values:
    if not ports:
        return {}
    (first_name, first), *others = ports.items()
    differing = {
        name: keys
        for name, values in others
        if (keys := [key for key, value in values.items() if key != "link_type" and first.get(key, value) != value])
    }
    for name, keys in differing.items():
        warnings.append(f"{name} differs from {first_name} in {', '.join(keys)}: the values of {first_name} are used")
    return first


def _settings(values: _Values, warnings: list[str]) -> dict[str, ConfigValue[str]]:
    settings = {}
    for name, (key, unit, least, most) in _MODELLED.items():
        if name not in values:
            continue
        amount, line = values[name].value, values[name].line
        if amount > most:
            raise ConfigError(f"{name} must be at most {most}", line)
        if amount < least:
            warnings.append(f"line {line}: the model cannot run with {name} at {amount}, so it keeps its own value")
        elif unit == "%":
            # The NIC's g is the weight of the old alpha, and the paper's that of the new sample.
            share = (_ALPHA_SCALE - amount if name == "dce_tcp_g" else amount) / _ALPHA_SCALE
            settings[key] = ConfigValue(f"{share * 100:.12g}%", line)
        else:
            settings[key] = ConfigValue(str(bool(amount)).lower() if unit == "flag" else f"{amount}{unit}", line)
    for name, harmless in _UNMODELLED.items():
        if name in values and values[name].value not in harmless:
            warnings.append(
                f"line {values[name].line}: {name} is {values[name].value}, not the default {harmless[0]}, "
                "and the model has no such parameter"
            )
    return settings


def _algorithm_warnings(values: _Values) -> Iterator[str]:
    for name, for_dcqcn in _ALGORITHM_SWITCHES.items():
        if name in values and values[name].value != for_dcqcn:
            state = "not ECN" if name == "roce_cc_algorithm" else str(not for_dcqcn).lower()
            yield (
                f"line {values[name].line}: {name.upper()} is {state}, so the NIC may run another algorithm "
                "than DCQCN, on which these parameters have no effect"
            )


def _priorities_without_dcqcn(values: _Values) -> dict[int, int | None]:
    """DCQCN needs both the sender's reaction (rp) and the receiver's CNPs (np)."""
    mask = values.get("roce_cc_prio_mask", ConfigValue(0xFF))
    off: dict[int, int | None] = {}  # by priority, the line that turns it off
    for priority in _PRIORITIES:
        from_mask = ConfigValue(mask.value >> priority & 1, mask.line)
        for flag in (values.get(f"{role}_enable_{priority}", from_mask) for role in ("rp", "np")):
            if not flag.value:
                off.setdefault(priority, flag.line)
    return off


def _algorithm(off: dict[int, int | None], mask: ConfigValue[int] | None, warnings: list[str]) -> ConfigValue[str]:
    line = next(iter(off.values()), mask.line if mask else None)
    if len(off) == len(_PRIORITIES):
        warnings.append(f"line {line}: DCQCN is disabled for every priority, so the NIC runs no congestion control")
        return ConfigValue("none", line)
    if off:
        listed = ", ".join(map(str, off))
        warnings.append(
            f"line {line}: DCQCN is disabled for priority {listed}, so RoCE there has no congestion control"
        )
    return ConfigValue("dcqcn", line, None if line else "the NIC's default")

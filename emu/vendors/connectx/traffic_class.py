"""Which DSCP and priority a ConnectX NIC gives RoCE, and for which priorities it has PFC.

The driver's `traffic_class` overrules what any program asks for. Without it, a program's own traffic class counts,
such as NCCL_IB_TC. `default_roce_tos` reaches only connections that RDMA CM makes, which NCCL's are not.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from emu.vendors.base.model import ALL_PORTS, DSCPS, ConfigError, ConfigValue
from emu.vendors.base.warnings import shown
from emu.vendors.linux.commands import Device
from emu.vendors.parsing.shell_script import without_comment

FORCED, ASKED, RDMA_CM, SERVICE_LEVEL = (
    "traffic_class",
    "a program's traffic class",
    "default_roce_tos",
    "service level",
)
_VALUE = r"""["']?(?P<value>-?(?:0x[0-9a-f]{1,8}|[0-9]{1,9})|auto)(?![\w,])["']?"""
_SET_TO = r"""["']?(?:\s*[:=]\s*|\s+set by environment to\s+|\s+value:\s*)"""
_WRITE = rf"""\b(?:echo|printf)\s+(?:-n\s+)?["']?(?:tclass=)?{_VALUE}\s*(?:>|\|\s*(?:sudo\s+)?tee\s)\s*\S*/"""
_FORMS = (
    (FORCED, rf"{_WRITE}traffic_class\b"),
    (FORCED, rf"Global tclass={_VALUE}"),
    (FORCED, rf"(?:^\s*|/)traffic_class\s*[:=]\s*{_VALUE}"),
    (ASKED, rf"\b(?:NCCL_IB_TC|UCX_\w*TRAFFIC_CLASS|NVSHMEM_IB_TRAFFIC_CLASS){_SET_TO}{_VALUE}"),
    (ASKED, rf"\s--tclass[ =]{_VALUE}"),
    (RDMA_CM, rf"{_WRITE}default_roce_tos\b"),
    (RDMA_CM, rf"default_roce_tos\s*[:=]\s*{_VALUE}"),
    (RDMA_CM, rf"\bcma_roce_tos\b[^;]*?(?:\s-t\s*|: ){_VALUE}"),
    (RDMA_CM, rf"\bib_\w+_(?:bw|lat)\b.*\s(?:-T\s*|--tos[ =]){_VALUE}"),
    (SERVICE_LEVEL, rf"\b(?:NCCL|UCX|NVSHMEM)_IB_SL{_SET_TO}{_VALUE}"),
)
_PATTERNS = [(source, re.compile(form, re.I)) for source, form in _FORMS]
# The line after one of these holds its value.
ASKS = re.compile(r".*\bcat\s+\S*/(traffic_class|default_roce_tos)\s*|.*\bcma_roce_tos(\s+-[dp]\s*\S+)*\s*")
_NAMES_A_VARIABLE = re.compile(r"\s*-?\s*name:\s*\S*_IB_\w+\W*")  # in a container's manifest
_DEVICE = re.compile(r"/(?:infiniband|rdma_cm)/([\w.-]+)/|\s-d\s*([\w.-]+)")
_UCX_AUTO_TOS = 106


@dataclass(frozen=True)
class Choice:
    """One setting of the TOS byte, or of the service level."""

    source: str
    device: str
    value: ConfigValue[int]
    lines: tuple[int, ...]


def choices(lines: list[str]) -> Iterator[Choice]:
    for number, (before, line) in enumerate(zip(["", *lines], lines, strict=False), 1):
        text, own_lines = without_comment(line), (number,)
        is_answer = ASKS.fullmatch(before) and re.fullmatch(r"\s*(Global tclass=)?-?\d+\s*", line)
        if is_answer or _NAMES_A_VARIABLE.fullmatch(before):
            text = f"{before.rstrip()}{':' * bool(is_answer)} {text.strip()}"
        named = _DEVICE.search(text)
        for source, pattern in _PATTERNS:
            for match in pattern.finditer(text):
                if (value := _number(match["value"].lower(), source, number)) is not None:
                    device = (named[1] or named[2]) if named and source in (FORCED, RDMA_CM) else ""
                    joined = (number - 1,) * text.startswith(before.rstrip() or "\n")
                    yield Choice(source, device, ConfigValue(value, number), own_lines + joined)


def _number(text: str, source: str, line: int) -> int | None:
    if text == "auto":
        return _UCX_AUTO_TOS if source == ASKED else None
    value, most = int(text, 16 if "x" in text else 10), 15 if source == SERVICE_LEVEL else 255
    if value > most:
        raise ConfigError(f"{source} must be at most {most}", line)
    return value


def _by_device(found: list[Choice], source: str) -> list[tuple[str, ConfigValue[int]]]:
    """Each device's last value. A negative one clears it."""
    latest = {each.device: each.value for each in found if each.source == source}
    return [(device, value) for device, value in latest.items() if value.value >= 0]


def other_dscps(found: list[Choice]) -> dict[str, int]:
    """By device, where it is not that of the first, which a run gives to every NIC."""
    values = next(filter(None, (_by_device(found, source) for source in (FORCED, ASKED, RDMA_CM))), [])
    dscps = [(shown(device) if device else f"line {tos.line}", tos.value >> 2) for device, tos in values]
    return {device: dscp for device, dscp in dscps if dscp != dscps[0][1]}


def _in_force(found: list[Choice], source: str, warnings: list[str]) -> ConfigValue[int] | None:
    """The first device's."""
    values = _by_device(found, source)
    for device, value in values[1:]:
        if value != values[0][1]:
            warnings.append(
                f"line {value.line}: {source} is {value.value} on {shown(device)}, but {values[0][1].value} on line "
                f"{values[0][1].line}, which is used for all NICs"
            )
    return values[0][1] if values else None


def dscp_of(found: list[Choice], warnings: list[str]) -> ConfigValue[int] | None:
    """The TOS byte's top six bits. Its last two are for ECN."""
    given = [(source, tos) for source in (FORCED, ASKED, RDMA_CM) if (tos := _in_force(found, source, warnings))]
    if not given:
        return None
    source, tos = given[0]
    for other_source, other in given[1:]:
        if other.value >> 2 != tos.value >> 2:
            fate = "overrules it" if source == FORCED else "is used, though connections that RDMA CM makes keep theirs"
            warnings.append(
                f"line {other.line}: {other_source} gives DSCP {other.value >> 2}, but {source} (line {tos.line}, "
                f"DSCP {tos.value >> 2}) {fate}"
            )
    if source == RDMA_CM:
        warnings.append(
            f"line {tos.line}: DSCP {tos.value >> 2} holds only for connections that RDMA CM makes. NCCL does not use "
            "it, and needs NCCL_IB_TC or the driver's traffic_class"
        )
    return ConfigValue(tos.value >> 2, tos.line)


def first_device(devices: dict[str, Device], warnings: list[str]) -> tuple[Device | None, list[str]]:
    """Also the names of those that differ from it. What names no interface holds for all."""
    common = devices.get(ALL_PORTS, Device())
    own = {name: device for name, device in devices.items() if name != ALL_PORTS} or {ALL_PORTS: common}
    states = {}
    for name, device in own.items():
        tables = {key: common.tables[key] | device.tables[key] for key in ("dscp-prio", "prio-pfc")}
        if (trust := device.nic_trust or common.nic_trust) or any(tables.values()):
            states[name] = Device(tables=tables, nic_trust=trust)
    first = next(iter(states), "")
    odd = [shown(name) for name, state in states.items() if state != states[first]]
    for name in odd:
        warnings.append(f"{name} differs from {shown(first)} in trust, PFC or DSCP map: the latter's are used")
    return states.get(first), odd


def priority_of_dscp(device: Device, found: list[Choice], warnings: list[str]) -> dict[int, ConfigValue[int]]:
    trust, mapped = device.nic_trust, device.tables["dscp-prio"]
    if trust and trust.value == "pcp":
        level = _in_force(found, SERVICE_LEVEL, warnings)
        priority = (
            ConfigValue(level.value & 7, level.line) if level else ConfigValue(0, default="the default service level")
        )
        warnings.append(
            f"line {trust.line}: the NIC trusts PCP, so the service level decides RoCE's priority, here "
            f"{priority.value}, and the DSCP does not. To go by the DSCP, run `mlnx_qos --trust dscp`"
        )
        return dict.fromkeys(DSCPS, priority)
    if not trust and not mapped:
        warnings.append("the file does not say what the NIC trusts. It is taken to be the DSCP, but the default is PCP")
    return {dscp: mapped.get(dscp, ConfigValue(dscp >> 3, default="the DSCP's top three bits")) for dscp in DSCPS}


def pfc_priorities(device: Device) -> ConfigValue[tuple[int, ...]] | None:
    flags = device.tables["prio-pfc"]
    enabled = tuple(priority for priority, flag in sorted(flags.items()) if flag.value)
    return ConfigValue(enabled, max(flag.line or 0 for flag in flags.values())) if flags else None

"""Reads a ConnectX NIC's DCQCN parameters, and the DSCP and priority that it gives RoCE.

The firmware's values (`mlxconfig`) hold from boot until the driver's files are written, so the driver's values win.
"""

import re
from dataclasses import replace

from emu.vendors.base.config import NicConfig
from emu.vendors.base.model import ConfigError, ConfigValue
from emu.vendors.base.warnings import as_sentences
from emu.vendors.connectx import traffic_class
from emu.vendors.connectx.dcqcn import read_dcqcn
from emu.vendors.connectx.parameters import MLXCONFIG_HEADING, find_parameters
from emu.vendors.linux.commands import MINOR_SETTING, count_qos_commands, has_red_qdisc, interpret_script
from emu.vendors.parsing.shell_script import expand_variables
from emu.vendors.parsing.truncation import suspect_truncation
from emu.vendors.parsing.unread import unread_lines

_CLASS_SIGNATURE = re.compile(
    r"mlnx_qos\s|Priority trust state:|^\s*prio:\d dscp:|PFC configuration:|/tc/\d/traffic_class|tclass[= ]|_roce_tos\b"
    r"|NCCL_IB_(TC|SL)\b|_TRAFFIC_CLASS\b|^\s*traffic_class\s*[:=]|\bib_\w+_(bw|lat)\b.* (-T|--tos)"
)
_OTHER_FIRMWARE_ROW = r"(?-i:^[\s*]*(RO\s+)?(?!ROCE_CC|RPG_|CNP_|DCE_|NCCL|UCX)[A-Z][A-Z0-9_]+\s)"
_MINOR = re.compile(f"{_OTHER_FIRMWARE_ROW}|{MINOR_SETTING.pattern}", re.I)


def detect(lines: list[str]) -> int:
    """`mlnx_qos` and `dcb` lines are a NIC's, unless they stand beside the RED qdisc of a switch."""
    expanded = expand_variables(lines)
    count = sum(bool(MLXCONFIG_HEADING.match(line)) for line in lines) + sum(1 for _ in find_parameters(expanded))
    count += sum(
        bool(_CLASS_SIGNATURE.search(line.partition("#")[0]) or traffic_class.QUERY_COMMAND.fullmatch(line))
        for line in lines
    )
    if has_red_qdisc(lines):
        return min(count, count_qos_commands(lines))
    return count and count + count_qos_commands(lines)


def read(lines: list[str]) -> NicConfig:
    warnings: list[str] = []
    with suspect_truncation(lines):
        expanded = expand_variables(lines)
        parameters, find_tos_settings, script = (
            list(find_parameters(expanded)),
            list(traffic_class.find_tos_settings(expanded)),
            interpret_script(lines),
        )
        device, differing_interfaces = traffic_class.first_device(script.devices, warnings)
        has_dcqcn = any(parameter.name != "link_type" for parameter in parameters)
        if not (has_dcqcn or find_tos_settings or device):
            raise ConfigError(
                "the file has no DCQCN parameters, traffic class or PFC: it may be cut short, or from another NIC"
            )
        config = read_dcqcn(parameters, lines, warnings) if has_dcqcn else NicConfig("mlx5", {})
    if dscp := traffic_class.dscp_of(find_tos_settings, warnings):
        config.settings["nic.dscp"] = ConfigValue(str(dscp.value), dscp.line)
    used = (
        script.used_lines
        | {parameter.line for parameter in parameters}
        | {line for tos in find_tos_settings for line in tos.lines}
    )
    return replace(
        config,
        priority_of_dscp=traffic_class.priority_of_dscp(device, find_tos_settings, warnings) if device else None,
        pfc_priorities=traffic_class.pfc_priorities(device) if device else None,
        warnings=as_sentences(warnings),
        other_dscps=traffic_class.other_dscps(find_tos_settings),
        differing_interfaces=differing_interfaces,
        unread=[*script.unread, *unread_lines(lines, used, _MINOR)],
    )

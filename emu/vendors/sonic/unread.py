"""Finds the fields of SONiC's QoS tables that the reader did not ask for."""

import re
from collections.abc import Iterator

from emu.vendors.base.model import UnreadStatement
from emu.vendors.parsing.tree import ConfigNode
from emu.vendors.parsing.unread import is_about_qos, looks_like_keyword, qos_keywords

_QOS_TABLE = re.compile(r"\w*(?:_TO_\w+_MAP|LOSSLESS\w*|ASIC_TABLE)|ARS_\w+|MAP_PFC\w+")
_NOT_QOS_TABLE = re.compile(r"COPP_\w+|FLEX_COUNTER_TABLE|MIRROR_SESSION|LOGGER|FEATURE|SNMP\w*|\w+_SERVER")
# Fields of SONiC's YANG models that are minor, or that count only where a port refers to their entry.
_KNOWN = {
    "WRED_PROFILE": r"ecn|wred_(green|yellow|red)_enable|(green|yellow|red)_(m(in|ax)_threshold|drop_probability)"
    r"|(yellow|red)_ect_\w+|ecn_(yellow|red)_\w+",
    "QUEUE": "scheduler|wred_profile",
    "SCHEDULER": "type|weight|meter_type|priority",
    "PORT_QOS_MAP": r"pfc_enable|pfcwd_sw_enable|\w+_to_\w+_map",
    "BUFFER_POOL": "type|mode|size|xoff|percentage",
    "BUFFER_PROFILE": "pool|size|xon|xon_offset|xoff|dynamic_th|static_th|headroom_type",
    "BUFFER_PG": "profile",
    "BUFFER_QUEUE": "profile",
    "BUFFER_PORT_INGRESS_PROFILE_LIST": "profile_list",
    "BUFFER_PORT_EGRESS_PROFILE_LIST": "profile_list",
    "DEFAULT_LOSSLESS_BUFFER_PARAMETER": "default_dynamic_th|over_subscribe_ratio",
    "LOSSLESS_TRAFFIC_PATTERN": "mtu|small_packet_percentage",
    "ASIC_TABLE": "cell_size|pipeline_latency|mac_phy_delay|peer_response_time",
    "PFC_WD": "POLL_INTERVAL|action|detection_time|restoration_time|pfc_stat_history",
    "DEVICE_METADATA": "buffer_model|default_pfcwd_status|create_only_config_db_buffers",
    "TUNNEL": r"\w+",  # of a pair of top-of-rack switches
}
_OFF = ("off", "false", "disable", "disabled")


def unread_fields(tables: ConfigNode) -> Iterator[UnreadStatement]:
    for table in tables:
        is_qos = is_about_qos([table.name]) or _QOS_TABLE.fullmatch(table.name)
        if _NOT_QOS_TABLE.fullmatch(table.name):
            continue
        title = table.name if re.fullmatch(r"[A-Z][A-Z1_]{0,50}", table.name) else " ".join(qos_keywords([table.name]))
        for entry in table:
            for field in entry if entry.children or entry.text is None else [entry]:
                if not field.is_read and (is_qos or is_about_qos([field.name])):
                    yield from _unread(title, entry, field)


def _unread(table: str, entry: ConfigNode, field: ConfigNode) -> Iterator[UnreadStatement]:
    line = field.line or 0
    if "_TO_" in table and field.name.isdigit():
        if not entry.is_read or int(field.name[:9]) > 63:  # a map in use has rows for classes that no packet gets
            yield UnreadStatement(line, table, is_minor=not entry.is_read)
    elif re.fullmatch(_KNOWN.get(table, ""), field.name):
        colour = re.search("yellow|red(?=_)", field.name.removeprefix("wred_"))
        name = f"{colour[0]}_*" if colour and table == "WRED_PROFILE" else field.name * looks_like_keyword(field.name)
        yield UnreadStatement(line, f"{table} {name}".strip(), is_minor=True)
    elif field.name != "NULL":  # which stands for an entry without fields
        yield UnreadStatement(
            line, f"{table} {field.name * looks_like_keyword(field.name)}".strip(), is_minor=field.text in _OFF
        )

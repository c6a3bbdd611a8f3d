"""An imported file as plain data: what `emu import --json` prints, and what a result keeps of the file."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from typing import Any

from emu.scenario.units import format_rate, format_time
from emu.vendors.apply.nic import own_dscp, priority_at, settings_at, warnings_at
from emu.vendors.apply.switch import ImportedSwitch
from emu.vendors.apply.switch_warnings import name_of, not_given, warnings_of
from emu.vendors.base.config import NicConfig
from emu.vendors.base.model import ALL_PORTS, ConfigValue, Marking, PortQos, UnreadStatement
from emu.vendors.base.units import WHOLE_BUFFER, Threshold, UnitSizes, is_kilobytes, option_for
from emu.vendors.base.warnings import by_keyword
from emu.vendors.registry import nic_vendor_of
from emu.wording import counted, ranges

Document = dict[str, Any]
_bytes = "{:,} bytes".format


def nic_document(file: str, config: NicConfig, dscp: int | None = None, switch_priority: int | None = None) -> Document:
    """`dscp` is the one that RoCE has in a run. Without it, the file's own counts."""
    dscp = own_dscp(config) if dscp is None else dscp
    settings, pfc = settings_at(config, dscp, switch_priority), config.pfc_priorities
    rows = [_row(key, setting) for key, setting in settings.items()]
    if dscp is not None:
        rows.append(_row(f"Priority of DSCP {dscp}", priority_at(config, dscp, switch_priority)))
    if pfc:
        rows.append(_row("Priorities with PFC", pfc, lambda priorities: ranges(priorities) or "none"))
    absent = [key for key in nic_vendor_of(config.format).driver.dcqcn_keys if key not in settings]
    if settings.get("nic.cc.name") == ConfigValue("dcqcn") and absent:
        rows.append(
            _row(", ".join(absent), ConfigValue("not given", default="the scenario's, or else the NIC's default"))
        )
    priorities = config.priority_of_dscp
    return {
        "file": file,
        "format": config.format,
        "settings": {key: setting.value for key, setting in settings.items()},
        "is_programmable": config.is_programmable,
        "dscp": dscp,
        "other_dscps": config.other_dscps,
        "odd_interfaces": config.odd_interfaces,
        "priority_of_dscp": [each.value for each in priorities.values()] if priorities else None,
        "pfc_priorities": list(pfc.value) if pfc else None,
        "priorities_without_dcqcn": sorted(config.dcqcn_off),
        "values": rows,
        "unread": _unread_rows(config.unread),
        "warnings": list(warnings_at(config, dscp)),
    }


def switch_document(switch: ImportedSwitch) -> Document:
    config, unit_sizes = switch.config, switch.unit_sizes
    pool, share = config.buffers.pool_bytes, config.buffers.pool_share
    pausing = Counter(",".join(map(str, sorted(port.lossless))) for port in config.ports.values() if port.lossless)
    return {
        "file": switch.file,
        "format": config.format,
        "ecn": [_marking_document(each, unit_sizes) for each in config.markings if each.marks.value],
        "lossless_priorities": switch.lossless_priorities,
        "unit_assumed": any(is_kilobytes(each.kmin.value.unit) for each in config.markings if each.marks.value),
        "ports_by_pfc_enable": None if ALL_PORTS in config.ports else dict(pausing),
        "queue_of_dscp": [queue.value for _, queue in sorted(switch.typical.queue_of_dscp.items())],
        "ingress_lossless_pool_bytes": pool and pool.value,
        "lossless_pool_percent": share and round(share.value * 100, 6),
        "values": list(_rows(switch)),
        "unread": _unread_rows(config.unread),
        "warnings": warnings_of(switch),
        "doubts": config.doubts,
    }


def _unread_rows(unread: list[UnreadStatement]) -> list[Document]:
    found = by_keyword(unread).items()
    return [{"keyword": keyword, "lines": lines, "is_minor": is_minor} for (keyword, is_minor), lines in found]


def _marking_document(marking: Marking, unit_sizes: UnitSizes) -> Document:
    kmin, kmax = marking.kmin.value, marking.kmax.value
    document = {
        "profile": marking.profile,
        "queues": list(marking.queues),
        "kmin_bytes": unit_sizes.in_bytes(kmin),
        "kmax_bytes": unit_sizes.in_bytes(kmax),
        "pmax": marking.pmax.value,
        "raw": [_whole(kmin.amount), _whole(kmax.amount), kmin.unit],
        "weight": marking.weight and marking.weight.value,
        "applied_to": list(marking.ports),
        "lines": {"kmin": marking.kmin.line, "kmax": marking.kmax.line, "pmax": marking.pmax.line},
    }
    if kmin.unit == "percent":
        document |= {"kmin_percent": _whole(kmin.amount), "kmax_percent": _whole(kmax.amount)}
    return document


def _whole(amount: float) -> float:
    return int(amount) if amount == int(amount) else amount


def _row(setting: str, sourced: ConfigValue[Any], show: Callable[[Any], str] = str) -> Document:
    return {"setting": setting, "value": show(sourced.value), "line": sourced.line, "default": sourced.default}


def _rows(switch: ImportedSwitch) -> Iterator[Document]:
    """Each value with its line or default. Of the ports, those of the most usual kind are shown."""
    for marking in switch.config.markings:
        yield from _marking_rows(marking, switch.unit_sizes)
    port = switch.typical
    for priority, queue in sorted(port.lossless.items()):
        yield _row(f"PFC on priority {priority}", queue, "queue {}".format)
    if switch.config.ports:
        yield from _map_rows(port)
    for number, strict in sorted(port.strict_queues.items()):
        yield _row(f"Scheduling of queue {number}", strict, lambda _: "strict")
    for number, weight in sorted(port.weights.items()):
        yield _row(f"Scheduling of queue {number}", weight, "weight {}".format)
    yield from _buffer_rows(switch)
    if watchdog := port.watchdog:
        yield _row("PFC watchdog: detect", watchdog.detect_ps, format_time)
        yield _row("PFC watchdog: restore", watchdog.restore_ps, format_time)
    if balancing := switch.config.load_balancing:
        yield _row("Load balancing", balancing.mode)
        if balancing.flowlet_gap_ps:
            yield _row("  Flowlet gap", balancing.flowlet_gap_ps, format_time)
    for setting, default in not_given(switch).items():
        yield _row(
            setting[0].upper() + setting[1:], ConfigValue("not given", default=f"the scenario's, or else {default}")
        )


def _marking_rows(marking: Marking, unit_sizes: UnitSizes) -> Iterator[Document]:
    def size(threshold: Threshold) -> str:
        written, size_bytes = f"{_whole(threshold.amount):,} {threshold.unit}", unit_sizes.in_bytes(threshold)
        if size_bytes is None:
            return f"{written} (needs {option_for(threshold.unit)})"
        if threshold.unit == WHOLE_BUFFER:
            return f"the whole buffer = {_bytes(size_bytes)}"
        if threshold.unit == "bytes" and size_bytes != threshold.amount:
            return f"{written}, held as {_bytes(size_bytes)}"
        return written if threshold.unit == "bytes" else f"{written} = {_bytes(size_bytes)}"

    ports = "all ports" if ALL_PORTS in marking.ports else counted(len(marking.ports), "port")
    action = "marks" if marking.marks.value else "drops" if marking.drops.value else "is off"
    title = name_of(marking)
    yield _row(title[0].upper() + title[1:], marking.marks, lambda _: f"{action}, on {ports}")
    yield _row("  Kmin", marking.kmin, size)
    yield _row("  Kmax", marking.kmax, size)
    yield _row("  Pmax", marking.pmax, lambda pmax: "not given" if pmax is None else f"{pmax * 100:g}%")
    if marking.weight:
        yield _row("  Weight of the average", marking.weight)


def _map_rows(port: PortQos) -> Iterator[Document]:
    by_queue: dict[tuple[int, str | None], list[int]] = defaultdict(list)
    for dscp, queue in sorted(port.queue_of_dscp.items()):
        by_queue[queue.value, queue.default].append(dscp)
    for dscps in sorted(by_queue.values(), key=lambda dscps: port.queue_of_dscp[dscps[0]].value):
        subject = f"VLAN priority {ranges({d >> 3 for d in dscps})}" if port.trusts_vlan_priority else None
        yield _row(subject or f"DSCP {ranges(dscps)}", port.queue_of_dscp[dscps[0]], "queue {}".format)


def _buffer_rows(switch: ImportedSwitch) -> Iterator[Document]:
    buffers, percent = switch.config.buffers, "{:.0%} of the buffer".format
    found: list[tuple[str, ConfigValue[Any] | None, Callable[[Any], str]]] = [
        ("Lossless pool", buffers.pool_bytes, _bytes),
        ("Lossless pool", buffers.pool_share, percent),
        ("Shared headroom", buffers.headroom_pool_bytes, _bytes),
        ("Shared headroom", buffers.headroom_pool_share, percent),
        ("A queue's buffer", buffers.queue_bytes, _bytes),
        ("Cell", buffers.cell_bytes, _bytes),
    ]
    for port in switch.typical_ports:
        link = [format_rate(port.rate_bps.value)] if port.rate_bps else []
        link += [f"{port.cable_m.value:g} m"] if port.cable_m else []
        found += [
            ("Dynamic pause threshold (alpha)", port.alpha, "{:g}".format),
            ("Pause level (XOFF)", port.xoff_bytes, _bytes),
            ("Resume level (XON)", port.xon_bytes, _bytes),
            ("Resume, below the pause level", port.resume_gap_bytes, _bytes),
            ("MTU", port.mtu_bytes, _bytes),
            ("Headroom" + f" at {' over '.join(link)}" * bool(link), port.headroom_bytes, _bytes),
        ]
    rows = {(title, sourced): _row(title, sourced, show) for title, sourced, show in found if sourced}
    return iter(rows.values())

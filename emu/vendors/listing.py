"""An imported file as plain data: what `emu import --json` prints, and what a result keeps of the file."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from typing import Any

from emu.scenario.units import format_rate
from emu.vendors.model import ALL_PORTS, Marking, NicConfig, PortQos, Sourced, Threshold
from emu.vendors.review import name_of, warnings_of
from emu.vendors.switch import ImportedSwitch
from emu.vendors.units import Scales, is_kilobytes, option_for
from emu.wording import counted, ranges

Document = dict[str, Any]
_bytes = "{:,} bytes".format


def nic_document(file: str, config: NicConfig) -> Document:
    return {
        "file": file,
        "format": config.format,
        "settings": {key: setting.value for key, setting in config.settings.items()},
        "is_programmable": config.is_programmable,
        "values": [_row(key, setting) for key, setting in config.settings.items()],
        "warnings": config.warnings,
    }


def switch_document(switch: ImportedSwitch) -> Document:
    config, scales = switch.config, switch.scales
    pool, share = config.buffers.pool_bytes, config.buffers.pool_share
    pausing = Counter(",".join(map(str, sorted(port.lossless))) for port in config.ports.values() if port.lossless)
    return {
        "file": switch.file,
        "format": config.format,
        "ecn": [_marking_document(each, scales) for each in config.markings if each.marks.value],
        "lossless_priorities": switch.lossless_priorities,
        "unit_assumed": any(is_kilobytes(each.kmin.value.unit) for each in config.markings if each.marks.value),
        "ports_by_pfc_enable": None if ALL_PORTS in config.ports else dict(pausing),
        "queue_of_dscp": [queue.value for _, queue in sorted(switch.typical.queue_of_dscp.items())],
        "ingress_lossless_pool_bytes": pool and pool.value,
        "lossless_pool_percent": share and round(share.value * 100, 6),
        "values": list(_rows(switch)),
        "warnings": warnings_of(switch),
    }


def _marking_document(marking: Marking, scales: Scales) -> Document:
    kmin, kmax = marking.kmin.value, marking.kmax.value
    document = {
        "profile": marking.profile,
        "queues": list(marking.queues),
        "kmin_bytes": scales.in_bytes(kmin),
        "kmax_bytes": scales.in_bytes(kmax),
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


def _row(setting: str, sourced: Sourced[Any], show: Callable[[Any], str] = str) -> Document:
    return {"setting": setting, "value": show(sourced.value), "line": sourced.line, "default": sourced.default}


def _rows(switch: ImportedSwitch) -> Iterator[Document]:
    """Each value with its line or default. Of the ports, those of the most usual kind are shown."""
    for marking in switch.config.markings:
        yield from _marking_rows(marking, switch.scales)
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


def _marking_rows(marking: Marking, scales: Scales) -> Iterator[Document]:
    def size(threshold: Threshold) -> str:
        written, size_bytes = f"{_whole(threshold.amount):,} {threshold.unit}", scales.in_bytes(threshold)
        if size_bytes is None:
            return f"{written} (needs {option_for(threshold.unit)})"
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
    found: list[tuple[str, Sourced[Any] | None, Callable[[Any], str]]] = [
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
            ("Headroom" + f" at {' over '.join(link)}" * bool(link), port.headroom_bytes, _bytes),
        ]
    rows = {(title, sourced): _row(title, sourced, show) for title, sourced, show in found if sourced}
    return iter(rows.values())

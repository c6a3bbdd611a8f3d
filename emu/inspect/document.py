"""A census as plain data: what `--json` prints, and what the view is drawn from. Add keys, and rename none."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import fields
from ipaddress import ip_address
from operator import attrgetter
from typing import Any

from emu.inspect.capture_stats import Census
from emu.inspect.decoder import LINK_TYPES
from emu.inspect.encapsulations import CUT_SHORT
from emu.inspect.flows import MOST_FLOWS, MOST_TAPS, Flow
from emu.inspect.observations import Counts, Tap, rate_gbps, span_ns
from emu.inspect.pauses import MOST_SENDERS
from emu.wire.capture_reader import open_capture

Row = dict[str, Any]
_FORMAT = 1
_MOST_NAMED_ENCAPSULATIONS = 5
_NOTABLE_LOSS = 0.02
_DISTINCT_KEYS = {  # and the count of frames that each stands beside
    "roce_packets": "roce_frames",
    "roce_bytes": "roce_bytes",
    "ce_packets": "ce_frames",
    "cnps": "cnps",
    "naks": "naks",
    "rnr_naks": "rnr_naks",
    "resent_packets": "resent_frames",
    "overtaken_packets": "overtaken_frames",
}


def inspect_capture(path: str, rate_bps: int | None = None) -> Row:
    with open_capture(path) as reader:
        census = Census(reader, rate_bps)
        census.take()
    duration_ns = None if census.first_ns is None else census.last_ns - census.first_ns
    flows = _by_conversation([_flow_row(census, flow) for flow in census.flows.flows])
    return {
        "format": _FORMAT,
        "file": reader.name,
        "file_format": reader.file_format,
        "complete": reader.fault is None,
        "summary": {
            "frames": sum(census.frames_by_interface.values()),
            **_total([tap.counts for tap in census.flows.taps()]),
            "pause_frames": census.pauses.frames_by_interface.total(),
            "flows": len(flows),
            "unread_frames": census.unread_frames.total(),
            "untracked_frames": census.flows.untracked_frames() + census.pauses.untracked_frames,
            "duration_us": None if duration_ns is None else duration_ns / 1000,
        },
        "distinct": {key: sum(flow[key] for flow in flows) for key in _DISTINCT_KEYS}
        | {"pause_frames": census.pauses.distinct_frames()},
        "interfaces": list(_interface_rows(census, duration_ns)),
        "flows": flows,
        "pauses": list(_pause_rows(census, duration_ns)),
        "warnings": list(_warnings(census)),
    }


def _total(parts: Sequence[Counts]) -> dict[str, int]:
    return {key.name: sum(map(attrgetter(key.name), parts)) for key in fields(Counts)}


def _interface_gbps(census: Census, taps: list[Tap], duration_ns: int | None) -> float | None:
    if census.untimed_frames or not duration_ns:
        return None
    if span_ns(taps) == (census.first_ns, census.last_ns):
        return rate_gbps(taps)
    return 8 * sum(tap.link_bytes for tap in taps) / duration_ns


def _interface_rows(census: Census, duration_ns: int | None) -> Iterator[Row]:
    seen = defaultdict(list)
    for tap in census.flows.taps():
        seen[tap.interface].append(tap)
    for interface in census.reader.interfaces:
        counts = _total([tap.counts for tap in seen[interface.index]])
        speed_bps = census.rate_bps or interface.speed_bps
        yield {
            "index": interface.index,
            "name": interface.name,
            "link_type": interface.link_type,
            "speed_gbps": speed_bps / 1e9 if speed_bps else None,
            "frames": census.frames_by_interface.get(interface.index, 0),
            **counts,
            "pause_frames": census.pauses.frames_by_interface[interface.index],
            "rate_gbps": _interface_gbps(census, seen[interface.index], duration_ns),
        }


def _flow_row(census: Census, flow: Flow) -> Row:
    distinct = flow.distinct()
    start_us = duration_ns = gbps = None
    if (span := span_ns(flow.taps)) and census.first_ns is not None and not census.untimed_frames:
        start_us, duration_ns = (span[0] - census.first_ns) / 1000, span[1] - span[0]
        gbps = flow.rate_gbps() if duration_ns else None
    samples = [(tap.sampled.frames, tap.counts.roce_frames) for tap in flow.taps if tap.sampled]
    half = len(flow.addresses) // 2
    return {
        "src": str(ip_address(flow.addresses[:half])),
        "dst": str(ip_address(flow.addresses[half:])),
        "qp": flow.qp,
        "vni": flow.vni,
        "dscp": flow.dscp,
        "interfaces": sorted({tap.interface for tap in flow.taps}),
        "frames": sum(tap.counts.roce_frames for tap in flow.taps),
        "bad_icrcs": sum(tap.counts.bad_icrcs for tap in flow.taps),
        **{key: getattr(distinct, count) for key, count in _DISTINCT_KEYS.items()},
        "payload_bytes": flow.payload_bytes,
        "start_us": start_us,
        "duration_us": None if duration_ns is None else duration_ns / 1000,
        "rate_gbps": gbps,
        "goodput_gbps": gbps and gbps * flow.payload_bytes / distinct.roce_bytes if flow.payload_bytes else None,
        "sampling_rate": sum(each[0] for each in samples) / sum(each[1] for each in samples) if samples else None,
    }


def _by_conversation(flows: list[Row]) -> list[Row]:
    """The busiest pair of hosts first, so that data lies next to the CNPs and NAKs that answer it."""

    def pair(flow: Row) -> tuple[str, ...]:
        return tuple(sorted((flow["src"], flow["dst"])))

    sizes_bytes: Counter[tuple[str, ...]] = Counter()
    for flow in flows:
        sizes_bytes[pair(flow)] += flow["roce_bytes"]
    return sorted(flows, key=lambda flow: (-sizes_bytes[pair(flow)], pair(flow), -flow["roce_bytes"]))


def _pause_rows(census: Census, duration_ns: int | None) -> Iterator[Row]:
    for sender in sorted(census.pauses.senders.values(), key=lambda sender: (sender.interface, sender.address)):
        for priority, timer in sender.timers.items():
            paused_ns = timer.paused_ns(census.last_ns) if timer.rate_bps else None
            yield {
                "interface": sender.interface,
                "sender": sender.address.hex(":"),
                "priority": priority,
                "xoff_frames": timer.xoff_frames,
                "xon_frames": timer.xon_frames,
                "quanta": timer.quanta,
                "paused_us": None if paused_ns is None else paused_ns / 1000,
                "pause_fraction": paused_ns / duration_ns if paused_ns is not None and duration_ns else None,
                "left_at_end_us": None if paused_ns is None else timer.left_ns(census.last_ns) / 1000,
            }


def _warnings(census: Census) -> Iterator[str]:
    reader, flows, pauses = census.reader, census.flows, census.pauses
    if reader.fault:
        yield f"{reader.fault}: these are the figures so far."
    unread: Counter[int] = Counter()
    for index, frames in census.frames_by_interface.items():
        if (link_type := reader.interfaces[index].link_type) not in LINK_TYPES:
            unread[link_type] += frames
    for link_type, frames in unread.items():
        yield f"Link type {link_type} is unknown, so {counted(frames, 'frame')} went unread."
    for name, frames in census.unread_frames.most_common(_MOST_NAMED_ENCAPSULATIONS):
        if name == CUT_SHORT.name:
            yield f"The headers of {counted(frames, 'frame')} are cut off before they show whether it is RoCE."
        else:
            yield f"emu cannot read {name}, so any RoCE in {counted(frames, 'frame')} of it is not counted."
    if any(tap.sampled for tap in flows.taps()):
        yield (
            "This is sFlow. Counts are those of the samples, and rates are estimated from them and the sampling rate. "
            "Samples do not show resends or how long a pause lasted."
        )
    thinned = [flow for flow in flows.flows if flow.missing_requests() > _NOTABLE_LOSS * flow.request_psns]
    if missing := sum(flow.missing_requests() for flow in thinned):
        sent = missing + sum(flow.request_psns for flow in thinned)
        yield (
            f"By their PSNs, the capture lacks {missing:,} of the {sent:,} "
            f"packets of {counted(len(thinned), 'flow')}. They were dropped, by a switch or a mirror, "
            "or took another path. Counts and rates are those of the rest."
        )
    if flows.cut_headers:
        yield (
            f"The snap length cut the RoCE headers of {counted(flows.cut_headers, 'frame')}, "
            "so CNPs, NAKs and resends may be missing. Capture 128 bytes or more."
        )
    if untracked := flows.untracked_frames():
        yield (
            f"The flow table is full ({MOST_FLOWS:,} flows, or {MOST_TAPS:,} counted once for each place that saw "
            f"them). Flows, resends and distinct counts leave out {counted(untracked, 'frame')}."
        )
    if pauses.untracked_frames:
        yield (
            f"The pause table is full ({MOST_SENDERS:,} senders). "
            f"Pause times and distinct counts leave out {counted(pauses.untracked_frames, 'frame')}."
        )
    if census.untimed_frames:
        yield f"Rates are unknown: the file has no time stamp for {counted(census.untimed_frames, 'frame')}."
    if not census.rate_bps and not all(reader.interfaces[index].speed_bps for index in pauses.frames_by_interface):
        yield "The file gives no link speed, so pauses are in quanta. For their time, add one: --rate 100Gbps."


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"

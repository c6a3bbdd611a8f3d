"""The tables that the terminal and the HTML report both show, as plain text."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from emu.core.time import MICROSECOND
from emu.result_schema.result import Run
from emu.results.aggregate import RunGroup, SampleStats, engine_differences, sample_stats
from emu.results.metrics.completion import SPEED_FIGURES
from emu.scenario.units import format_size, format_time
from emu.wording import listed

ABSENT = "-"
UNFINISHED = "unfinished"
MOST_LISTED_FLOWS = 24
_MOST_JOB_FLOWS = 8


@dataclass(frozen=True)
class Table:
    header: list[str]
    rows: list[list[str]]


def _percent(fraction: float) -> str:
    return f"{fraction:.1%}"


def _time(time_us: float) -> str:
    return format_time(time_us * MICROSECOND)


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 1000 else f"{value:.3g}"


_count = "{:,.0f}".format
_gbps = "{:.1f} Gb/s".format
_Columns = list[tuple[str, str, Callable[[Any], str]]]
_gbytes = "{:.1f} GB/s".format
SUMMARY_COLUMNS: _Columns = [
    ("Step time", "step_time_us", _time),
    ("GPU utilisation", "gpu_utilization", _percent),
    ("Samples a second", "samples_per_s", _number),
    ("Job time, hours", "job_hours", _number),
    ("Collective time", "collective_time_us", _time),
    ("Bus bandwidth", "busbw_gbytes_s", _gbytes),
    ("Fairness (Jain)", "jain", "{:.3f}".format),
    ("Goodput", "goodput_gbps", _gbps),
    ("Utilisation", "utilization", _percent),
    ("Queue, mean", "queue_mean_bytes", format_size),
    ("Queue, p99", "queue_p99_bytes", format_size),
    ("Pause time", "pause_fraction", _percent),
    ("CE marks", "ce_marks", _count),
    ("CNPs", "cnps", _count),
    ("Drops", "drops", _count),
    ("Resent packets", "retransmits", _count),
    ("Resent data", "resent_bytes", format_size),
    ("Out of order", "out_of_order", _count),
    ("Time to recover", "recovery_us", _time),
    ("Time stalled", "stalled_us", _time),
    ("Watchdog trips", "watchdog_trips", _count),
    ("IOPS", "iops", _count),
    ("Latency, median", "latency_p50_us", _time),
    ("Latency, p99", "latency_p99_us", _time),
    ("Kmin to first cut", "notification_us", _time),
    ("Unfinished flows", "unfinished", _count),
    ("Completion, mean", "fct_mean_us", _time),
    ("Completion, p99", "fct_p99_us", _time),
    ("Slowdown, median", "slowdown_p50", "{:.2f}".format),
    ("Slowdown, p99", "slowdown_p99", "{:.2f}".format),
]
_HIDDEN_IF_ZERO = ("retransmits", "resent_bytes", "out_of_order", "watchdog_trips", "unfinished")
_FLOWS: _Columns = [
    ("Flow", "name", str),
    ("Path", "path", " > ".join),
    ("Goodput", "goodput_gbps", _gbps),
    ("Share", "share", _percent),
    ("Completion", "fct_us", _time),
    ("Slowdown", "slowdown", "{:.2f}".format),
    ("IOPS", "iops", _count),
    ("Latency, mean", "latency_us", _time),
    ("CE received", "ce_received", _count),
    ("CNPs", "cnps_received", _count),
    ("Resent packets", "retransmits", _count),
]
_PORTS: _Columns = [
    ("Port", "name", str),
    ("Sent", "sent_bytes", format_size),
    ("Utilisation", "utilization", _percent),
    ("Queue, mean", "queue_mean_bytes", format_size),
    ("Queue, p99", "queue_p99_bytes", format_size),
    ("Queue, max", "queue_max_bytes", format_size),
    ("Pause time", "pause_fraction", _percent),
    ("CE marks", "ce_marks", _count),
    (
        "Drops",
        "drop_causes",
        lambda drops: "; ".join(f"{d.packets:,} {d.cause} (priority {d.priority})" for d in drops) or "0",
    ),
]


_PAUSES: _Columns = [
    ("Pause time", "pause_fraction", _percent),
    ("Pauses", "pauses", _count),
    ("Longest pause", "longest_pause_us", _time),
]
_PRIORITIES: _Columns = [
    ("Rate", "rate_gbps", _gbps),
    ("Queue, p99", "queue_p99_bytes", format_size),
    ("Queue, max", "queue_max_bytes", format_size),
    *_PAUSES,
    ("Drops", "drops", lambda drops: "; ".join(f"{count:,} {cause}" for cause, count in drops.items()) or "0"),
]
_LINK_GROUPS: _Columns = [
    ("Group", "name", str),
    ("Links", "links", _count),
    ("Utilisation", "utilization", _percent),
    ("Queue, max", "queue_max_bytes", format_size),
    *_PAUSES,
    _PORTS[-1],
]
_COLLECTIVES: _Columns = [
    ("Collective", "name", str),
    ("Operation", "op", str),
    ("Algorithm", "algorithm", str),
    ("Ranks", "ranks", _count),
    ("Rounds", "rounds", _count),
    ("Size", "size_bytes", format_size),
    ("Time", "time_us", _time),
    ("Algorithm bandwidth", "algbw_gbytes_s", _gbytes),
    ("Bus bandwidth", "busbw_gbytes_s", _gbytes),
]
_EVENTS: _Columns = [
    ("Port", "port", str),
    ("Flows", "flows", lambda flows: listed(list(flows))),
    ("Start", "start_us", _time),
    ("Duration", "duration_us", _time),
    ("Peak", "peak_bytes", format_size),
]


def _cell(record: object, key: str, show: Callable[[Any], str]) -> str:
    value = getattr(record, key)
    return ABSENT if value is None else show(value)


def mean_cell(spread: SampleStats | None, show: Callable[[Any], str]) -> str:
    if spread is None:
        return ABSENT
    return (
        show(spread.mean) if spread.stdev is None else f"{show(spread.mean)} \N{PLUS-MINUS SIGN} {show(spread.stdev)}"
    )


def summary_table(groups: Sequence[RunGroup]) -> Table:
    rows = []
    for title, key, show in SUMMARY_COLUMNS:
        spreads = [sample_stats(getattr(run.summary, key) for run in group.runs) for group in groups]
        if any(spread and (spread.max or key not in _HIDDEN_IF_ZERO) for spread in spreads):
            cells = [
                UNFINISHED if group.unfinished and key in SPEED_FIGURES else mean_cell(spread, show)
                for group, spread in zip(groups, spreads, strict=True)
            ]
            rows.append([title, *cells])
    rows.append(["Verdict", *(verdict(group) for group in groups)])
    return Table(["", *(group.label for group in groups)], rows)


def verdict(group: RunGroup) -> str:
    runs = group.runs
    if not all(run.valid for run in runs):
        return "INVALID"
    if not group.is_complete:
        return "INCOMPLETE"
    if not all(run.passed for run in runs):
        return "FAILED"
    met = [each.met for run in runs for each in run.expectations]
    return "as expected" if met and all(met) else "valid"


def complaints(group: RunGroup) -> list[str]:
    """Every expectation that a run of the group did not meet."""
    return [
        f"{'Not met' if each.met is False else 'Not checked'}{f' with seed {run.seed}' * (len(group.runs) > 1)}: "
        f"{each.expect} (found: {each.found})"
        for run in group.runs
        for each in run.expectations
        if not each.met
    ]


def share_table(groups: Sequence[RunGroup]) -> Table:
    """Each flow's share and goodput, groups side by side. Among very many flows no single one is worth a row.

    Where all flows are probes, their latency instead.
    """
    shares, rates = ([group.flow_stats(key) for group in groups] for key in ("share", "goodput_gbps"))
    names = list(dict.fromkeys(name for spreads in shares for name in spreads))
    if all(group.runs[0].collectives or group.runs[0].training for group in groups) and len(names) > _MOST_JOB_FLOWS:
        return Table(["", *(group.label for group in groups)], [])
    if names and all(flow.frame_bytes for group in groups for flow in group.runs[0].flows):
        times = [group.flow_stats("latency_us") for group in groups]
        cells = [[name, *(mean_cell(each.get(name), _time) for each in times)] for name in names]
        return Table(["Latency", *(group.label for group in groups)], cells)
    rows = [
        [name, *(_share(share.get(name), rate.get(name)) for share, rate in zip(shares, rates, strict=True))]
        for name in names
        if len(names) <= MOST_LISTED_FLOWS
    ]
    return Table(["Flow" if rows else "", *(group.label for group in groups)], rows)


def _share(share: SampleStats | None, goodput: SampleStats | None) -> str:
    if share is None or goodput is None or share.stdev is not None:
        return mean_cell(share, _percent)
    return f"{_percent(share.mean)} {goodput.mean:5.1f} Gb/s"


def slowdown_table(groups: Sequence[RunGroup]) -> Table:
    """Empty unless there are flows of several sizes."""
    sizes = sorted({each.up_to_bytes for group in groups for run in group.runs for each in run.slowdown_by_size})

    def cell(group: RunGroup, up_to_bytes: int) -> str:
        found = [each for run in group.runs for each in run.slowdown_by_size if each.up_to_bytes == up_to_bytes]
        columns = [[getattr(each, key) for each in found] for key in ("p50", "p95", "p99")]
        known = [f"{fmean(values):.1f}" for values in columns if values and None not in values]
        return " / ".join(known + [UNFINISHED] * (len(known) < len(columns))) if found else ABSENT

    rows = [
        [f"up to {format_size(size)}", *(cell(group, size) for group in groups)] for size in sizes if len(sizes) > 1
    ]
    return Table(["Slowdown p50 / p95 / p99", *(group.label for group in groups)], rows)


def published_table(groups: Sequence[RunGroup]) -> Table:
    rows = [
        [group.label, each.what, each.source, each.theirs, mean_cell(_ours(group, number), _number)]
        for group in groups
        for number, each in enumerate(group.runs[0].published)
    ]
    return Table(["Beside published figures", "What", "Source", "Theirs", "Ours"], rows)


def _ours(group: RunGroup, number: int) -> SampleStats | None:
    return sample_stats(run.published[number].ours for run in group.runs)


def collective_table(run: Run) -> Table:
    return _records_table(run.collectives, _COLLECTIVES)


def engine_table(runs: Sequence[Run]) -> Table:
    """Empty unless a variant ran on both engines."""
    rows = [
        [
            each.variant,
            ABSENT if each.share is None else f"{each.share * 100:.1f} points",
            ABSENT if each.pause_fraction is None else f"{each.pause_fraction * 100:.1f} points",
            ABSENT
            if each.queue_mean_bytes is None
            else f"{format_size(each.queue_mean_bytes)} of {format_size(each.of_queue_bytes or 0)}",
        ]
        for each in engine_differences(runs)
    ]
    return Table(["netns against sim, at most", "Share", "Pause time", "Mean queue"], rows)


def _records_table(records: Sequence[object], columns: _Columns) -> Table:
    shown = [column for column in columns if any(getattr(record, column[1]) is not None for record in records)]
    return Table([column[0] for column in shown], [[_cell(r, key, show) for _, key, show in shown] for r in records])


def flow_table(run: Run, most: int) -> Table:
    return _records_table(run.flows[:most], _FLOWS)


def port_table(run: Run, most: int) -> Table:
    return _records_table(sorted(run.ports, key=lambda port: -port.sent_bytes)[:most], _PORTS)


def import_table(document: dict[str, Any]) -> Table:
    def origin(row: dict[str, Any]) -> str:
        places = [f"line {row['line']}"] * bool(row["line"]) + [f"assumed: {row['default']}"] * bool(row["default"])
        return "; ".join(places) or ABSENT

    return Table(["Setting", "Value", "From"], [[r["setting"], r["value"], origin(r)] for r in document["values"]])


def priority_table(run: Run, most: int) -> Table:
    """The ports' priorities that queued, were paused or dropped."""
    rows: list[tuple[str, Any]] = [
        (f"{port.name}, priority {row.priority}", row)
        for port in run.ports
        for row in port.priorities
        if row.queue_max_bytes or row.pauses or row.drops
    ]
    rows.sort(key=lambda row: -(row[1].queue_max_bytes or 0))
    cells = [[name, *(_cell(row, key, show) for _, key, show in _PRIORITIES)] for name, row in rows[:most]]
    return Table(["Queue", *(title for title, _, _ in _PRIORITIES)], cells)


def link_group_table(run: Run, most: int) -> Table:
    return _records_table(sorted(run.link_groups, key=lambda group: -group.sent_bytes)[:most], _LINK_GROUPS)


def event_table(run: Run, most: int) -> Table:
    return _records_table(run.events[:most], _EVENTS)


def fidelity_sentence(run: Run) -> str:
    packets = run.packets
    sentence = (
        f"Of {packets.sent:,} packets sent, {packets.delivered:,} were delivered, {packets.dropped:,} dropped and "
        f"{packets.in_flight:,} in flight at the end."
    )
    if run.fidelity is None:
        return sentence
    return (
        f"{sentence} At dilation {run.fidelity['dilation']:,.0f}, 99% of timers fired within "
        f"{_time(run.fidelity['lag_p99_us'])} of fabric time."
    )


def capture_table(run: Run) -> Table:
    assert run.capture is not None
    landmarks = [
        ("A packet marked CE", "ip.dsfield.ecn == 3", run.capture.ce_frame),
        ("Its CNP", "infiniband.bth.opcode == 129", run.capture.cnp_frame),
        ("A pause (XOFF)", f"macc.cbfc.pause_time.c{run.capture.pause_priority} > 0", run.capture.pause_frame),
    ]
    rows = [[what, display_filter, str(frame or "none captured")] for what, display_filter, frame in landmarks]
    return Table(["To see", "Wireshark filter", "Frame"], rows)


def capture_sentence(run: Run) -> str:
    assert run.capture is not None
    sentence = f"{run.capture.file} holds {run.capture.frames:,} frames."
    if run.capture.drops_only:
        sentence += " They are those that were dropped, each with its cause as a comment."
    if run.capture.cut_short_at_us is None:
        return sentence
    stop = _time(run.capture.cut_short_at_us)
    return f"{sentence} It stops at {stop}: raise --pcap-limit, or choose fewer --pcap-ports."

"""The tables that the terminal and the HTML report both show, as plain text."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from emu.core.time import MICROSECOND
from emu.results.model import FlowResult, Run
from emu.scenario.units import format_size, format_time

ABSENT = "-"


@dataclass(frozen=True)
class Table:
    header: list[str]
    rows: list[list[str]]


def _percent(fraction: float) -> str:
    return f"{fraction:.1%}"


def _time(time_us: float) -> str:
    return format_time(time_us * MICROSECOND)


_count = "{:,}".format
_gbps = "{:.1f} Gb/s".format
_Columns = list[tuple[str, str, Callable[[Any], str]]]
_SUMMARY: _Columns = [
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
    ("Unfinished flows", "unfinished", _count),
    ("Completion, mean", "fct_mean_us", _time),
    ("Completion, p99", "fct_p99_us", _time),
]
_HIDDEN_IF_ZERO = ("retransmits", "unfinished")
_FLOWS: _Columns = [
    ("Flow", "name", str),
    ("Path", "path", " > ".join),
    ("Goodput", "goodput_gbps", _gbps),
    ("Share", "share", _percent),
    ("Completion", "fct_us", _time),
    ("Slowdown", "slowdown", "{:.2f}".format),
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


def _cell(record: object, key: str, show: Callable[[Any], str]) -> str:
    value = getattr(record, key)
    return ABSENT if value is None else show(value)


def summary_table(runs: Sequence[Run], labels: Sequence[str]) -> Table:
    rows = []
    for title, key, show in _SUMMARY:
        cells = [_cell(run.summary, key, show) for run in runs]
        if set(cells) - {ABSENT, *["0"] * (key in _HIDDEN_IF_ZERO)}:
            rows.append([title, *cells])
    rows.append(["Verdict", *map(verdict, runs)])
    return Table(["", *labels], rows)


def verdict(run: Run) -> str:
    if not run.valid:
        return "INVALID"
    if not run.passed:
        return "FAILED"
    return "as expected" if any(each.met for each in run.expectations) else "valid"


def share_table(runs: Sequence[Run], labels: Sequence[str], most: int) -> Table:
    """Each flow's share and goodput, runs side by side."""
    by_run = [{flow.name: flow for flow in run.flows} for run in runs]
    names = list(dict.fromkeys(name for flows in by_run for name in flows))
    rows = [[name, *(_share(flows.get(name)) for flows in by_run)] for name in names[:most]]
    if len(names) > most:
        rows.append([f"and {len(names) - most:,} more", *[""] * len(runs)])
    return Table(["Flow", *labels], rows)


def _share(flow: FlowResult | None) -> str:
    if flow is None or flow.share is None:
        return ABSENT
    return f"{_percent(flow.share)} {flow.goodput_gbps:5.1f} Gb/s"


def _records_table(records: Sequence[object], columns: _Columns) -> Table:
    shown = [column for column in columns if any(getattr(record, column[1]) is not None for record in records)]
    return Table([column[0] for column in shown], [[_cell(r, key, show) for _, key, show in shown] for r in records])


def flow_table(run: Run, most: int) -> Table:
    return _records_table(run.flows[:most], _FLOWS)


def port_table(run: Run, most: int) -> Table:
    return _records_table(sorted(run.ports, key=lambda port: -port.sent_bytes)[:most], _PORTS)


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
        ("A pause (XOFF)", "macc.cbfc.pause_time.c3 > 0", run.capture.pause_frame),
    ]
    rows = [[what, display_filter, str(frame or "none captured")] for what, display_filter, frame in landmarks]
    return Table(["To see", "Wireshark filter", "Frame"], rows)


def capture_sentence(run: Run) -> str:
    assert run.capture is not None
    sentence = f"{run.capture.file} holds {run.capture.frames:,} frames."
    if run.capture.cut_short_at_us is None:
        return sentence
    return f"{sentence} It stops at {_time(run.capture.cut_short_at_us)}: raise --pcap-limit, or choose fewer --pcap-ports."

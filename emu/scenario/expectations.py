"""Expectations such as `jain >= 0.98` or `flows.*.share == 16.7% +- 3%`: parsed here, and judged in `results`."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from emu.core.time import MICROSECOND
from emu.scenario import units
from emu.scenario.fields import suggest

_LATENCY = ("iops", "latency_us", "latency_p50_us", "latency_p99_us", "latency_p999_us")
_TRAINING = ("step_time_us", "gpu_utilization", "samples_per_s", "job_hours")
FIGURES = {
    "summary": (
        *("jain", "goodput_gbps", "utilization", "queue_mean_bytes", "queue_p99_bytes", "pause_fraction", "drops"),
        *("ce_marks", "cnps", "retransmits", "unfinished", "fct_mean_us", "fct_p99_us", "pause_frames"),
        *("slowdown_mean", "slowdown_p50", "slowdown_p99", "resent_bytes", "watchdog_trips", "notification_us"),
        *("out_of_order", "stalled_us", "recovery_us", "collective_time_us", "busbw_gbytes_s", "message_latency_us"),
        *_TRAINING,
        *_LATENCY,
    ),
    "flows": (
        *("goodput_gbps", "share", "fct_us", "slowdown", "ideal_fct_us", "delivered_bytes", "retransmits"),
        *(
            "timeouts",
            "ce_received",
            "cnps_received",
            "rate_cuts",
            "resent_bytes",
            "failed",
            "cut_off",
            "out_of_order",
            "stalled_us",
        ),
        *_LATENCY,
    ),
    "ports": (
        *("utilization", "queue_mean_bytes", "queue_p99_bytes", "queue_max_bytes", "pause_fraction", "drops"),
        *("ce_marks", "sent_bytes", "pause_frames", "ingress_peak_bytes", "pauses", "longest_pause_us"),
    ),
    "collectives": ("time_us", "algbw_gbytes_s", "busbw_gbytes_s"),
}
# A port's name holds a `>`, so its figure is taken whole before the text is split at comparisons.
_TOKEN = re.compile(r"(ports\.[\w.*-]+>[\w.*:-]+)|(<=|>=|==|!=|<|>)")
_NUMBER = re.compile(r"[\d.+-]")


@dataclass(frozen=True)
class MetricRef:
    """A value in a result, or with `*` in its row every value that matches."""

    table: str
    row: str
    key: str
    variant: str | None = None
    factor: float = 1.0


@dataclass(frozen=True)
class Expectation:
    text: str
    terms: tuple[MetricRef | float, ...]
    comparisons: tuple[str, ...]  # one between each two terms
    tolerance: float = 0.0

    @property
    def figures(self) -> list[MetricRef]:
        return [term for term in self.terms if isinstance(term, MetricRef)]


def parse_expectation(text: str, variants: Iterable[str]) -> Expectation:
    claim, _, tolerance = (part.strip() for part in text.replace("±", "+-").replace("+/-", "+-").partition("+-"))
    comparisons = [match for match in _TOKEN.finditer(claim) if match[2]]
    if not comparisons:
        raise ValueError(f"'{text}' compares nothing: write it like `jain >= 0.98` or `drops == 0`")
    edges = [0, *(edge for match in comparisons for edge in match.span()), len(claim)]
    words = [claim[start:end].strip() for start, end in zip(edges[::2], edges[1::2], strict=True)]
    figures = [_figure(word, list(variants)) for word in words]
    key = next((figure.key for figure in figures if figure), None)
    if key is None:
        raise ValueError(f"'{text}' names no figure of the result")
    if tolerance and [match[2] for match in comparisons] != ["=="]:
        raise ValueError("a tolerance goes with ==, as in `flows.*.share == 25% +- 3%`")
    return Expectation(
        text=text,
        terms=tuple(figure or read_amount(word, key) for word, figure in zip(words, figures, strict=True)),
        comparisons=tuple(match[2] for match in comparisons),
        tolerance=read_amount(tolerance, key) if tolerance else 0.0,
    )


def parse_quotient(text: str, variants: Iterable[str]) -> tuple[MetricRef, ...]:
    """One figure, or one over another."""
    figures = [_figure(word.strip(), list(variants)) for word in text.split("/")]
    if len(figures) > 2 or not all(figures):
        raise ValueError(f"expected a figure, or one over another as in `drops / variants.NAME.drops`, not '{text}'")
    return tuple(filter(None, figures))


def _figure(word: str, variants: list[str]) -> MetricRef | None:
    factor = 1.0
    if scaled := re.fullmatch(r"([\d.]+%?)\s*\*\s*(.+)", word):
        factor, word = units.parse_ratio(scaled[1]), scaled[2]
    elif not word or _NUMBER.match(word):
        return None
    variant = None
    if word.startswith("variants."):
        word = word.removeprefix("variants.")
        variant = max((name for name in variants if word.startswith(f"{name}.")), key=len, default=None)
        if variant is None:
            name = word.partition(".")[0]
            raise ValueError(f"unknown variant '{name}': {suggest(name, variants)}")
        word = word.removeprefix(f"{variant}.")
    word = word.removeprefix("training.") if word.removeprefix("training.") in _TRAINING else word
    table, _, rest = word.partition(".") if "." in word else ("summary", "", word)
    if table not in FIGURES:
        raise ValueError(f"unknown table '{table}': {suggest(table, [*FIGURES, 'variants'])}")
    row, _, key = rest.rpartition(".")
    if key not in FIGURES[table]:
        raise ValueError(f"unknown figure '{key}': {suggest(key, FIGURES[table])}")
    if bool(row) == (table == "summary"):
        raise ValueError(
            f"write {key} alone, flows.NAME.KEY, collectives.NAME.KEY or ports.NODE>PEER.KEY, not '{word}'"
        )
    return MetricRef(table, row, key, variant, factor)


def read_amount(word: str, key: str) -> float:
    """A number in the unit that the key's name carries; it may bring a unit of its own."""
    parsers: dict[str, tuple[Callable[[str], int], float]] = {
        "gbps": (units.parse_rate, 1e9),
        "bytes": (units.parse_size, 1),
        "us": (units.parse_time, MICROSECOND),
    }
    unit = key.rpartition("_")[2]
    if unit in parsers and not word[-1:].isdigit():
        parse, scale = parsers[unit]
        return parse(word) / scale
    return units.parse_ratio(word)

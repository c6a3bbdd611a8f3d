"""Traffic patterns: each turns one entry into flows. Random ones draw from the seed and the entry's position alone."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from math import log
from pathlib import Path
from random import Random

from emu.core.roce import PREAMBLE_IFG_BYTES
from emu.core.seeds import derive_seed
from emu.core.time import MICROSECOND, SECOND
from emu.scenario.fields import parse_node_names
from emu.scenario.files.cdf import SizeDistribution, load_distribution
from emu.scenario.files.trace import Trace
from emu.scenario.files.trace_formats import load_trace
from emu.scenario.limits import MAX_FLOWS
from emu.scenario.schema.scenario import Scenario
from emu.scenario.units import exact_size, exact_time
from emu.scenario.yaml_tree import SettingError

_PROBE_INTERVAL_PS = 10 * MICROSECOND
_PROBES = 10
_BLOCK_BYTES = 128 * 1024


@dataclass(frozen=True, slots=True)
class Subflow:
    """One connection's part of a flow."""

    size_bytes: int | None
    message_bytes: int
    channel: int | None = None  # of a job


@dataclass(frozen=True, slots=True)
class FlowSpec:
    src: str
    dst: str
    size_bytes: int | None
    start_ps: int
    name: str | None = None
    message_bytes: int | None = None  # these three where the pattern sets them
    rate_bps: int | None = None
    subflows: tuple[Subflow, ...] = ()


class Expansion:
    """One traffic entry, on hosts with these link rates."""

    def __init__(
        self, scenario: Scenario, position: int, hosts: dict[str, int], folder: Path, notes: list[str]
    ) -> None:
        self._entry = scenario.traffic[position]
        self._duration_ps = scenario.duration
        self._mtu_bytes = scenario.nic.mtu
        self._position = position
        self._hosts = hosts
        self._folder = folder
        self._notes = notes
        # Only `random()` is promised to give the same numbers in every Python version.
        self._draw = Random(derive_seed(scenario.seed, "traffic", position)).random

    def flows(self) -> Iterator[FlowSpec]:
        entry = self._entry
        if self._duration_ps is not None and entry.start >= self._duration_ps:
            message = (
                f"a flow starts at {exact_time(entry.start)}, but the run ends at {exact_time(self._duration_ps)}: "
                "start it sooner or lengthen the duration"
            )
            raise SettingError(message, ("traffic", self._position, "start"), ("duration",))
        patterns: dict[str, Callable[[], Iterator[FlowSpec]]] = {
            "flow": self._incast,
            "incast": self._incast,
            "permutation": self._permutation,
            "burst": self._burst,
            "poisson": self._poisson,
            "trace": self._trace,
            "probe": self._probe,
            "storage": self._storage,
        }
        for demand in patterns[entry.pattern]():
            if demand.size_bytes is None and self._duration_ps is None:
                raise self._error("without a size this never ends: give it a size, or the scenario a duration")
            yield demand

    def _error(self, message: object, *keys: str) -> SettingError:
        return SettingError(str(message), ("traffic", self._position, *keys))

    def _named_hosts(self, value: object, key: str) -> list[str]:
        if value is None or value == "all":
            return list(self._hosts)
        try:
            names = parse_node_names(value)
        except ValueError as error:
            raise self._error(f"expected hosts such as h1, h1..h6 or [h1, h3]: {error}", key) from None
        for name in names:
            if name not in self._hosts:
                raise self._error(self._unknown_host(name), key)
        return names

    def _unknown_host(self, name: str) -> str:
        known = list(self._hosts)
        listed = ", ".join(known) if len(known) <= 12 else f"{known[0]} to {known[-1]}"
        hint = "write a range as h1..h6" if "-" in name or ".." in name else f"the hosts are {listed or 'none'}"
        return f"unknown host {name[:40]}: {hint}"

    def _check_count(self, flows: float, key: str) -> None:
        if flows * self._entry.qps > MAX_FLOWS:
            each = f" of {self._entry.qps:,} queue pairs" * (self._entry.qps > 1)
            raise self._error(f"this makes about {flows:,.0f} flows{each}, and the limit is {MAX_FLOWS:,}", key)

    def _pick(self, count: int) -> int:
        return int(self._draw() * count)

    def _incast(self) -> Iterator[FlowSpec]:
        entry = self._entry
        receivers = self._named_hosts(entry.receivers, "to")
        if len(receivers) != 1:
            raise self._error("this pattern has one receiver: write an entry for each", "to")
        senders = self._named_hosts(entry.senders, "from")
        if entry.senders == "all":
            senders.remove(receivers[0])
        if len(senders) > 1 and entry.pattern == "flow":
            raise self._error("a flow has one sender: use `pattern: incast` for several", "from")
        if receivers[0] in senders:
            raise self._error(f"{receivers[0]} would send to itself: take it out of `from`", "from")
        return (FlowSpec(sender, receivers[0], entry.size, entry.start) for sender in senders)

    def _burst(self) -> Iterator[FlowSpec]:
        entry = self._entry
        assert entry.every is not None
        fitting = None if self._duration_ps is None else -(-(self._duration_ps - entry.start) // entry.every)
        bursts = entry.repeat or fitting
        if bursts is None:
            raise self._error("bursts need an end: give `repeat`, or the scenario a duration")
        if fitting is not None and bursts > fitting:
            raise self._error(f"only {fitting:,} bursts start within the duration: lengthen it", "repeat")
        first = list(self._incast())
        self._check_count(bursts * len(first), "every")
        for number in range(bursts):
            yield from (FlowSpec(each.src, each.dst, entry.size, entry.start + number * entry.every) for each in first)

    def _pairs(self) -> list[tuple[str, str]]:
        senders, receivers = (
            self._named_hosts(self._entry.senders, "from"),
            self._named_hosts(self._entry.receivers, "to"),
        )
        self._check_count(len(senders) * len(receivers), "from")
        pairs = [(src, dst) for src in senders for dst in receivers if src != dst]
        if not pairs:
            raise self._error(f"{senders[0]} would send to itself: name another host", "to")
        return pairs

    def _probe(self) -> Iterator[FlowSpec]:
        """One after another, so that no probe meets another."""
        entry = self._entry
        every_ps, repeat = entry.every or _PROBE_INTERVAL_PS, entry.repeat or _PROBES
        pairs = self._pairs()
        self._check_count(len(pairs) * len(entry.frames or ()), "frames")
        probes = [(pair, frame_bytes) for pair in pairs for frame_bytes in entry.frames or ()]
        for number, ((src, dst), frame_bytes) in enumerate(probes):
            start_ps = entry.start + number * repeat * every_ps
            if self._duration_ps is not None and start_ps >= self._duration_ps:
                raise self._error("the last probes would start after the run's end: lengthen the duration", "frames")
            rate_bps = max((frame_bytes + PREAMBLE_IFG_BYTES) * 8 * SECOND // every_ps, 1)
            name = f"{entry.name or f'{src}-{dst}'}-{frame_bytes}B"
            yield FlowSpec(src, dst, frame_bytes * repeat, start_ps, name, frame_bytes, rate_bps)

    def _storage(self) -> Iterator[FlowSpec]:
        entry = self._entry
        block_bytes = entry.block or _BLOCK_BYTES
        if entry.size is not None and entry.size % (block_bytes * entry.qps):
            whole = exact_size(-(-entry.size // (block_bytes * entry.qps)) * block_bytes * entry.qps)
            raise self._error(f"each queue pair moves whole blocks of {exact_size(block_bytes)}: use {whole}", "size")
        return (FlowSpec(src, dst, entry.size, entry.start, message_bytes=block_bytes) for src, dst in self._pairs())

    def _permutation(self) -> Iterator[FlowSpec]:
        senders = list(dict.fromkeys(self._named_hosts(self._entry.senders, "from")))
        receivers = list(dict.fromkeys(self._named_hosts(self._entry.receivers or senders, "to")))
        if len(receivers) != len(senders) or len({*senders, *receivers}) < 2:
            raise self._error("a permutation needs as many receivers as senders, and at least two hosts", "to")
        while True:
            for last in range(len(receivers) - 1, 0, -1):
                pick = self._pick(last + 1)
                receivers[last], receivers[pick] = receivers[pick], receivers[last]
            pairs = list(zip(senders, receivers, strict=True))
            if all(src != dst for src, dst in pairs):
                return (FlowSpec(src, dst, self._entry.size, self._entry.start) for src, dst in pairs)

    def _poisson(self) -> Iterator[FlowSpec]:
        entry = self._entry
        senders = list(dict.fromkeys(self._named_hosts(entry.senders, "from")))
        receivers = list(dict.fromkeys(self._named_hosts(entry.receivers, "to")))
        fan_in = entry.fan_in or 1
        if fan_in > len(senders) - (not set(senders).isdisjoint(receivers)):
            raise self._error(
                f"each receiver needs {fan_in} or more senders other than itself", "fan_in" if entry.fan_in else "from"
            )
        until_ps = entry.until or self._duration_ps
        if until_ps is None:
            raise self._error("arrivals need an end: give `until`, or the scenario a duration")
        if not entry.start < until_ps <= (self._duration_ps or until_ps):
            raise self._error("this must lie after `start`, and within the duration", "until")
        sizes = self._sizes()
        capacity_bps = min(sum(self._hosts[host] for host in side) for side in (senders, receivers))
        mean_gap_ps = 8 * sizes.mean_bytes * fan_in * SECOND / (capacity_bps * (entry.load or 0))
        self._check_count(fan_in * (until_ps - entry.start) / mean_gap_ps, "load")
        time_ps = float(entry.start)
        while (time_ps := time_ps - mean_gap_ps * log(1 - self._draw())) < until_ps:
            dst, size_bytes = receivers[self._pick(len(receivers))], sizes.size_at(self._draw())
            chosen = {dst: None}
            while len(chosen) <= fan_in:
                chosen[senders[self._pick(len(senders))]] = None
            yield from (FlowSpec(src, dst, size_bytes, int(time_ps)) for src in chosen if src != dst)

    def _sizes(self) -> SizeDistribution:
        entry = self._entry
        if (entry.size is None) == (entry.sizes is None):
            raise self._error("give either one `size`, or `sizes`: a built-in distribution or a CDF file", "sizes")
        if entry.size is not None:
            return SizeDistribution([(entry.size, 1.0)])
        try:
            return load_distribution(self._folder, entry.sizes or "", self._notes)
        except ValueError as error:
            raise self._error(error, "sizes") from None

    def _trace(self) -> Iterator[FlowSpec]:
        try:
            trace = load_trace(self._folder, self._entry.file or "", MAX_FLOWS // self._entry.qps)
        except ValueError as error:
            raise self._error(error, "file") from None
        by_number = {host[1:]: host for host in self._hosts}
        if trace.counts_from_zero or ("0" not in by_number and any("0" in (row.src, row.dst) for row in trace.rows)):
            by_number = {str(number): host for number, host in enumerate(self._hosts)}
            trace.note(f"counts hosts from 0, so its 0 is {by_number.get('0')}.")
        unit_bytes = self._mtu_bytes if trace.counts_packets else 1
        if trace.counts_packets:
            self._refuse_early_stops(trace)
            trace.note(f"counts packets, as the DCQCN authors' simulator does. Each has nic.mtu: {unit_bytes:,} bytes.")
        self._notes += trace.notes
        for row in trace.rows:
            src, dst = by_number.get(row.src, row.src), by_number.get(row.dst, row.dst)
            start_ps = self._entry.start + row.start_ps
            if unknown := [host for host in (src, dst) if host not in self._hosts]:
                cause = self._unknown_host(unknown[0]) if trace.file.may_quote else "this row names an unknown host"
                raise trace.file.error(row.line, cause)
            if src == dst:
                raise trace.file.error(row.line, f"{src} would send to itself")
            if start_ps >= (self._duration_ps or 3600 * SECOND):
                when = f" at {exact_time(start_ps)}," * trace.file.may_quote
                raise trace.file.error(row.line, f"this flow starts{when} after the run's end: lengthen the duration")
            yield FlowSpec(src, dst, row.size and row.size * unit_bytes, start_ps, row.name)

    def _refuse_early_stops(self, trace: Trace) -> None:
        """No flow stops at a time of its own. That is harmless if the run ends first, or all data is long delivered."""
        total_bits = 8 * self._mtu_bytes * sum(row.size or 0 for row in trace.rows)
        ample_ps = 2 * total_bits * SECOND // min(self._hosts.values(), default=1)
        for row in trace.rows:
            end_ps = min(row.start_ps + ample_ps, (self._duration_ps or 3600 * SECOND) - self._entry.start)
            if row.stop_ps is not None and row.stop_ps < end_ps:
                cause = "this flow's stop time may come before its last packet, and emu stops no single flow"
                raise trace.file.error(row.line, f"{cause}: give it fewer packets, or end the run by then")

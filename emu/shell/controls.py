"""Carries out the shell's own commands in the driver's process, between two passes of its loop."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from emu.engines.netns.bpf import layout
from emu.engines.netns.driver.testbed import Testbed
from emu.engines.recorder import take_snapshot
from emu.errors import InputError
from emu.plan.ports import PortPlan
from emu.planner.topology import nodes_matching
from emu.recording.model import LiveSample
from emu.report import live
from emu.report.tables import Table
from emu.results.metrics import intervals
from emu.scenario import units
from emu.scenario.fields import suggest
from emu.scenario.wildcards import matching
from emu.shell import thresholds
from emu.shell.flows import Flows
from emu.shell.planning import ShellPlan

Reply = list[str | Table]  # what the prompt prints
_SAMPLE_INTERVAL_NS = 250_000_000
_SAMPLES_KEPT = 5  # about the last second
_MAX_SAMPLED_FLOWS = 1000
_MAX_ROWS = 40
_MAX_STOPPED_FRACTION = 0.1


@dataclass(frozen=True)
class _TimedSample:
    sample: LiveSample
    wall_ns: int
    stopped_ns: int  # how long the run's clock had stood still by then


class Controls:
    def __init__(self, testbed: Testbed, shell: ShellPlan) -> None:
        self._testbed = testbed
        self._plan = testbed.plan
        self._flows = Flows(shell, testbed.workload)
        self._thresholds = thresholds.LiveThresholds(testbed.bpf, self._plan.priorities)
        self._samples: deque[_TimedSample] = deque(maxlen=_SAMPLES_KEPT)
        self.commands: dict[str, Callable[[list[str]], Reply]] = {
            "flows": self._show_flows,
            "start": lambda words: [self._flows.start(words)],
            "stop": lambda words: [self._flows.stop(words)],
            "counters": self._show_counters,
            "set": self._set_thresholds,
        }

    def sample_if_due(self, wall_ns: int) -> None:
        if not self._samples or wall_ns - self._samples[-1].wall_ns >= _SAMPLE_INTERVAL_NS:
            flows = list(range(min(len(self._plan.flows), _MAX_SAMPLED_FLOWS)))
            snapshot = take_snapshot(self._testbed, self._testbed.workload, flows, reset_peaks=False)
            self._samples.append(_TimedSample(LiveSample(flows, snapshot), wall_ns, self._testbed.clock.stopped_ns))

    def execute(self, command: str, words: list[str]) -> Reply:
        try:
            return self.commands[command](words)
        except (InputError, ValueError) as error:
            return [f"{command}: {error}"]

    def _show_flows(self, _: list[str]) -> Reply:
        before, after, notes = self._last_second()
        return [self._flows.table(live.flow_rates_gbps(before, after), _MAX_ROWS), *notes]

    def _show_counters(self, words: list[str]) -> Reply:
        before, after, notes = self._last_second()
        ports = self._find_ports(words) if words else live.busiest_ports(self._plan, after.snapshot, _MAX_ROWS)
        span, rows = (before.snapshot, after.snapshot), []
        for port in ports:
            classes = [self._testbed.bpf.traffic_class(port.index, priority) for priority in range(layout.PRIORITIES)]
            marks = sum(traffic_class.ce_marks for traffic_class in classes)
            drops = sum(sum(traffic_class.drops) for traffic_class in classes)
            busy, paused = intervals.utilization(*span, port), intervals.pause_fraction(*span, port.index)
            queue = units.format_size(intervals.queue_mean_bytes(*span, port.index)) if port.switch else "-"
            rows.append([port.name, f"{busy:.0%}", queue, f"{paused:.0%}", f"{marks:,}", f"{drops:,}"])
        return [Table(["Port", "Busy", "Queue", "Paused", "CE marks", "Drops"], rows), *notes]

    def _set_thresholds(self, words: list[str]) -> Reply:
        changes, places = thresholds.parse_arguments(words)
        ports = [port for port in (self._find_ports(places) if places else self._plan.ports) if port.switch]
        if changes:
            self._thresholds.change(ports, changes)
        return [self._thresholds.table(ports)]

    def _last_second(self) -> tuple[LiveSample, LiveSample, list[str]]:
        """The oldest and newest samples, and the notes to print under figures that come from them."""
        before, after = self._samples[0], self._samples[-1]
        now_ps = after.sample.snapshot.time_ps
        span_ps = now_ps - before.sample.snapshot.time_ps
        if not span_ps:
            raise InputError("the fabric has only just started: ask again in a moment")
        notes = [
            f"Rates, queues and pauses cover the last {units.format_time(span_ps)} of fabric time. "
            f"Counts cover all {units.format_time(now_ps)}."
        ]
        stopped_fraction = (after.stopped_ns - before.stopped_ns) / (after.wall_ns - before.wall_ns)
        if stopped_fraction > _MAX_STOPPED_FRACTION:
            notes.append(
                f"This machine was behind for {stopped_fraction:.0%} of that time, so the figures are unreliable: "
                "raise --dilation."
            )
        return before.sample, after.sample, notes

    def _find_ports(self, patterns: list[str]) -> list[PortPlan]:
        """A pattern matches ports if it has a `>`, and otherwise nodes."""
        names = [port.name for port in self._plan.ports]
        nodes = list(dict.fromkeys(port.node for port in self._plan.ports))
        chosen: set[str] = set()
        for pattern in patterns:
            matches = matching(pattern, names) if ">" in pattern else nodes_matching(pattern, nodes)
            if not matches:
                raise InputError(f"the fabric has no node or port '{pattern}': {suggest(pattern, nodes + names)}")
            chosen.update(matches)
        return [port for port in self._plan.ports if port.name in chosen or port.node in chosen]

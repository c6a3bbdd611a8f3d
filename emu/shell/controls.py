"""The shell's own commands, carried out by the driver between two of its turns. Each returns what to show."""

from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

from emu.engines.netns.bpf import layout
from emu.engines.netns.driver.testbed import Testbed
from emu.engines.recorder import take_snapshot
from emu.errors import InputError
from emu.plan.ports import PortPlan
from emu.planner.topology import nodes_matching
from emu.recording.model import LiveSample
from emu.report import live
from emu.report.tables import Table
from emu.results.metrics import series
from emu.scenario import units
from emu.scenario.fields import suggest
from emu.scenario.wildcards import matching
from emu.shell.planning import MOST_HOSTS_WITH_SPARES, ShellPlan
from emu.wording import counted, listed

Reply = list[str | Table]
_GLIMPSE_NS = 250_000_000
_GLIMPSES_KEPT = 5
_MOST_ROWS = 40
_BEHIND = 0.1
_PMAX_SCALE, _ALPHA_SCALE = 1 << layout.PMAX_BITS, 1 << layout.FIXED_POINT_BITS
_LARGEST_BYTES = 10**10
# Each setting's field in a lane, how it is read, and its least and greatest value there.
_SETTINGS: dict[str, tuple[str, Callable[[str], int], int, int]] = {
    "kmin": ("kmin_bytes", units.parse_size, 0, _LARGEST_BYTES),
    "kmax": ("kmax_bytes", units.parse_size, 0, _LARGEST_BYTES),
    "pmax": ("pmax", lambda text: round(units.parse_probability(text) * _PMAX_SCALE), 0, _PMAX_SCALE),
    "xoff": ("xoff_bytes", units.parse_size, 0, _LARGEST_BYTES),
    "alpha": ("pfc_alpha", lambda text: round(units.parse_ratio(text) * _ALPHA_SCALE), 64, 1024 * _ALPHA_SCALE),
}


class Controls:
    def __init__(self, testbed: Testbed, shell: ShellPlan) -> None:
        self._testbed = testbed
        self._plan = testbed.plan
        self._flows = {flow[0].name: number for number, flow in enumerate(self._plan.flows[:-1])}
        self._listed = set(range(shell.own_flows))
        self._stopped: set[int] = set()
        self._glimpses: deque[tuple[LiveSample, int, int]] = deque(maxlen=_GLIMPSES_KEPT)
        for flow in range(shell.own_flows, len(self._plan.flows)):
            self._hold(flow, True)

    def glimpse(self, wall_ns: int) -> None:
        """Call it often. It keeps about the last second, each with the wall time and how long the clock had stood."""
        if not self._glimpses or wall_ns - self._glimpses[-1][1] >= _GLIMPSE_NS:
            flows = list(range(min(len(self._plan.flows), 1000)))
            now = LiveSample(flows, take_snapshot(self._testbed, self._testbed.workload, flows, reset_peaks=False))
            self._glimpses.append((now, wall_ns, self._testbed.clock.stopped_ns))

    def perform(self, command: str, words: list[str]) -> Reply:
        try:
            reply: Reply = getattr(self, f"do_{command}")(words)
        except (InputError, ValueError) as error:
            return [f"{command}: {error}"]
        return reply

    def do_flows(self, _: list[str]) -> Reply:
        before, after, sentences = self._last_second()
        rates = live.flow_rates_gbps(before, after)
        rows = []
        for flow in sorted(self._listed, key=lambda flow: (self._state(flow) != "running", flow))[:_MOST_ROWS]:
            first, tally = self._plan.flows[flow][0], self._testbed.workload.tally(flow)
            counts = (f"{count:,}" for count in (tally.cnps_received, tally.retransmits))
            rows.append(
                [first.name, self._state(flow), first.src, first.dst, f"{rates.get(flow, 0):.1f} Gb/s", *counts]
            )
        return [Table(["Flow", "", "From", "To", "Goodput", "CNPs", "Resent"], rows), *sentences]

    def do_counters(self, words: list[str]) -> Reply:
        before, after, sentences = self._last_second()
        ports = self._ports(words) if words else live.busiest_ports(self._plan, after.snapshot, _MOST_ROWS)
        span, rows = (before.snapshot, after.snapshot), []
        for port in ports:
            lanes = [self._testbed.bpf.traffic_class(port.index, priority) for priority in range(layout.PRIORITIES)]
            marks, drops = sum(lane.ce_marks for lane in lanes), sum(sum(lane.drops) for lane in lanes)
            busy, paused = series.utilization(*span, port), series.pause_fraction(*span, port.index)
            queue = units.format_size(series.queue_mean_bytes(*span, port.index)) if port.switch else "-"
            rows.append([port.name, f"{busy:.0%}", queue, f"{paused:.0%}", f"{marks:,}", f"{drops:,}"])
        return [Table(["Port", "Busy", "Queue", "Paused", "CE marks", "Drops"], rows), *sentences]

    def do_start(self, words: list[str]) -> Reply:
        rate_bps = units.parse_rate(words.pop()) if words[1:] and words[-1][0].isdigit() else None
        flows = self._named(words, "start FLOW..., or start FROM TO, with a rate after it if you like")
        for flow in flows:
            if self._state(flow) in ("finished", "gave up"):
                first = self._plan.flows[flow][0]
                raise InputError(f"{first.name} is over. For an endless flow: start {first.src} {first.dst}")
        for flow in flows:
            self._listed.add(flow)
            self._hold(flow, False)
            for each in self._plan.flows[flow]:
                cap_bps = each.rate_bps if rate_bps is None else rate_bps / len(self._plan.flows[flow])
                self._testbed.workload.cap_rate(each.index, cap_bps)
        return [f"Started {self._names(flows)}."]

    def do_stop(self, words: list[str]) -> Reply:
        flows = self._named(words, "stop FLOW..., or stop FROM TO", endless_only=False)
        for flow in flows:
            self._hold(flow, True)
        return [f"Stopped {self._names(flows)}."]

    def do_set(self, words: list[str]) -> Reply:
        changes: dict[str, int] = {}
        for key, _, text in (word.partition("=") for word in words if "=" in word):
            name = key.rpartition(".")[2]
            if name not in _SETTINGS:
                raise InputError(f"{key} cannot be changed here: {suggest(name, _SETTINGS)}")
            field, read, least, most = _SETTINGS[name]
            changes[field] = read(text)
            if not least <= changes[field] <= most:
                raise InputError(f"{key}: {text} is out of range")
        places = [word for word in words if "=" not in word and word != "on"]
        if places and not changes and places[0].rpartition(".")[2] in _SETTINGS:
            raise InputError("write it as in: set kmin=50KB kmax=200KB pmax=10% on leaf2")
        ports = [port for port in (self._ports(places) if places else self._plan.ports) if port.switch]
        if changes:
            self._change(ports, changes | ({"pfc_alpha": 0} if "xoff_bytes" in changes else {}))
        return [self._thresholds(ports)]

    def _change(self, ports: list[PortPlan], changes: dict[str, int]) -> None:
        """All or nothing."""
        of_marking = {field: value for field, value in changes.items() if field in ("kmin_bytes", "kmax_bytes", "pmax")}
        of_pausing = {field: value for field, value in changes.items() if field not in of_marking}
        marking, pausing = self._marking_lanes(ports), self._pausing_lanes(ports)
        if (of_marking and not marking) or (of_pausing and not pausing):
            what = "a switch's own marking" if of_marking and not marking else "PFC"
            raise InputError(f"none of these ports has {what}: start the shell with it, by --set or --variant")
        for _, lane in marking:
            if of_marking.get("kmin_bytes", lane.kmin_bytes) > of_marking.get("kmax_bytes", lane.kmax_bytes):
                raise InputError("kmin would be above kmax: set both at once")
        for lanes, own in ((marking, of_marking), (pausing, of_pausing)):
            for _, lane in lanes:
                for field, value in own.items():
                    setattr(lane, field, value)

    def _lanes(self, ports: list[PortPlan]) -> Iterator[tuple[PortPlan, int, Any]]:
        lane = self._testbed.bpf.traffic_class
        return ((port, each, lane(port.index, each)) for port in ports for each in self._plan.priorities)

    def _marking_lanes(self, ports: list[PortPlan]) -> list[tuple[PortPlan, Any]]:
        own = [port for port in ports if port.ecn and port.ecn.red_weight_log is None]  # RED keeps its own thresholds
        return [(port, lane) for port, _, lane in self._lanes(own) if lane.kmin_bytes <= _LARGEST_BYTES]

    def _pausing_lanes(self, ports: list[PortPlan]) -> list[tuple[PortPlan, Any]]:
        return [(port, lane) for port, _, lane in self._lanes(ports) if lane.is_lossless]

    def _thresholds(self, ports: list[PortPlan]) -> Table:
        alike: dict[tuple[str, ...], list[str]] = {}
        for port, priority, lane in self._lanes(ports):
            marks = lane.kmin_bytes <= _LARGEST_BYTES
            ramp = [
                *map(units.format_size, (lane.kmin_bytes, lane.kmax_bytes)),
                f"{100 * lane.pmax / _PMAX_SCALE:.3g}%",
            ]
            level = (
                f"alpha {lane.pfc_alpha / _ALPHA_SCALE:.3g}" if lane.pfc_alpha else units.format_size(lane.xoff_bytes)
            )
            if marks or lane.is_lossless:
                cells = (str(priority), *(ramp if marks else "---"), level if lane.is_lossless else "-")
                alike.setdefault(cells, []).append(port.name)
        rows = [[listed(names), *cells] for cells, names in alike.items()]
        return Table(["Ports", "Priority", "Kmin", "Kmax", "Pmax", "XOFF"], rows)

    def _last_second(self) -> tuple[LiveSample, LiveSample, list[str]]:
        (before, then_ns, stood_ns), (after, now_ns, has_stood_ns) = self._glimpses[0], self._glimpses[-1]
        span_ps = after.snapshot.time_ps - before.snapshot.time_ps
        if not span_ps:
            raise InputError("the fabric has only just started: ask again in a moment")
        sentences = [
            f"Rates, queues and pauses are over the last {units.format_time(span_ps)} of fabric time, and counts over "
            f"all {units.format_time(after.snapshot.time_ps)}."
        ]
        if (behind := (has_stood_ns - stood_ns) / (now_ns - then_ns)) > _BEHIND:
            sentences.append(
                f"This machine was behind for {behind:.0%} of that time, so do not rely on them: raise --dilation."
            )
        return before, after, sentences

    def _state(self, flow: int) -> str:
        tally = self._testbed.workload.tally(flow)
        if tally.failed or not tally.unfinished_connections:
            return "gave up" if tally.failed else "finished"
        is_running = any(each.index in self._testbed.workload.running for each in self._plan.flows[flow])
        return "stopped" if flow in self._stopped else "running" if is_running else "waiting"

    def _hold(self, flow: int, held: bool) -> None:
        (self._stopped.add if held else self._stopped.discard)(flow)
        for each in self._plan.flows[flow]:
            self._testbed.workload.hold(each.index, held)

    def _names(self, flows: list[int]) -> str:
        return listed([self._plan.flows[flow][0].name for flow in flows])

    def _named(self, words: list[str], usage: str, endless_only: bool = True) -> list[int]:
        if not words:
            raise InputError(f"write {usage}. `all` and patterns with * work too")
        if len(words) == 2 and set(words) <= set(self._plan.hosts):
            firsts = [self._plan.flows[flow][0] for flow in self._flows.values()]
            pair = [each for each in firsts if [each.src, each.dst] == words]
            if not endless_only:
                if found := [each.flow for each in pair if each.flow in self._listed]:
                    return found
                raise InputError(f"no flow runs from {words[0]} to {words[1]}: see `flows`")
            if found := [each.flow for each in pair if each.size_bytes is None]:
                return found
            limit = counted(MOST_HOSTS_WITH_SPARES, "host")
            raise InputError(f"no flow leads from {words[0]} to {words[1]}. With over {limit}, add it to the scenario")
        known = [name for name, flow in self._flows.items() if flow in self._listed]
        live_names = [name for name in known if self._state(self._flows[name]) not in ("finished", "gave up")]
        flows = []
        for word in words:
            names = [word] if word in self._flows else matching("*" if word == "all" else word, live_names)
            if not names:
                raise InputError(f"there is no flow '{word}' that could run: {suggest(word, known)}")
            flows += [self._flows[name] for name in names]
        return flows

    def _ports(self, words: list[str]) -> list[PortPlan]:
        """By their own names, or by their nodes'."""
        names, nodes = [port.name for port in self._plan.ports], list({port.node: 0 for port in self._plan.ports})
        chosen: set[str] = set()
        for word in words:
            found = matching(word, names) if ">" in word else nodes_matching(word, nodes)
            if not found:
                raise InputError(f"the fabric has no node or port '{word}': {suggest(word, nodes + names)}")
            chosen.update(found)
        return [port for port in self._plan.ports if port.name in chosen or port.node in chosen]

"""Says why a run came out as it did. Every sentence follows from counters and settings, never from a name."""

from collections import Counter
from collections.abc import Iterator, Sequence

from emu.core import roce
from emu.core.time import MICROSECOND
from emu.results.metrics import feeding_ports, jain_index
from emu.results.model import FlowResult, PortResult, Run
from emu.results.recording import Recording
from emu.scenario.buffers import needed_headroom_bytes
from emu.scenario.demand import top_rates_bps
from emu.scenario.plan import Plan
from emu.scenario.units import format_rate, format_size, format_time

_FAIR_JAIN = 0.95
_FULL_LINK = 0.95
_NOTICEABLE_PAUSE = 0.01
_HARMFUL_PAUSE = 0.1
_MOST_LISTED = 4


def explain(plan: Plan, recording: Recording, run: Run) -> list[str]:
    story = _Story(plan, recording, run)
    parts = (story.validity, story.endings, story.sharing, story.victims, story.marking, story.pauses, story.drops)
    return [sentence for part in (*parts, story.uplinks) for sentence in part()]


def _listed(names: Sequence[str]) -> str:
    if len(names) > _MOST_LISTED:
        return f"{', '.join(names[: _MOST_LISTED - 1])} and {len(names) - _MOST_LISTED + 1} more"
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + "s" * (count != 1)


class _Story:
    def __init__(self, plan: Plan, recording: Recording, run: Run) -> None:
        self._plan = plan
        self._recording = recording
        self._run = run
        self._summary = run.summary
        self._nic = plan.flows[0].nic
        self._cuts = sum(flow.rate_cuts for flow in run.flows)
        self._flows_by_port: dict[int, list[FlowResult]] = {}
        self._offered_bps: dict[int, float] = {}
        for flow, rate_bps in zip(plan.flows, top_rates_bps(plan), strict=True):
            for index in flow.path:
                self._flows_by_port.setdefault(index, []).append(run.flows[flow.index])
                self._offered_bps[index] = self._offered_bps.get(index, 0) + rate_bps
        # The port that is asked for most, and among equals the one whose queue grew deepest.
        self._bottleneck = max(
            self._flows_by_port, key=lambda i: (round(self._demand(i), 3), recording.ports[i].marking_peak_bytes)
        )

    def _demand(self, port: int) -> float:
        return self._offered_bps[port] / self._plan.ports[port].rate_bps

    def validity(self) -> Iterator[str]:
        if self._run.faults:
            yield f"This run is invalid, so do not rely on its figures: {'; '.join(self._run.faults)}."
        if self._recording.window_start is None:
            yield "The run ended before its warmup did, so rates, queues and pause time were not measured."

    def endings(self) -> Iterator[str]:
        if self._recording.deadlocked:
            yield "Traffic stopped with frames still queued: switches paused each other in a cycle, a PFC deadlock."
        if failed := [flow.name for flow in self._run.flows if flow.failed]:
            yield (
                f"{_listed(failed)} gave up: no answer came within nic.timeout ({format_time(self._nic.timeout_ps)}), "
                f"{_counted(self._nic.retries + 1, 'time')} in a row."
            )
        if late := [f.name for f in self._run.flows if f.size_bytes and f.fct_us is None and not f.failed]:
            yield f"{_listed(late)} had not finished when the run ended, at {format_time(self._run.window_us[1] * MICROSECOND)}."
        timeouts = sum(flow.timeouts for flow in self._run.flows)
        if timeouts and not self._summary.drops:
            yield (
                f"Nothing was dropped, yet senders timed out {_counted(timeouts, 'time')}: queues or pauses delayed "
                f"an answer beyond nic.timeout ({format_time(self._nic.timeout_ps)})."
            )

    def sharing(self) -> Iterator[str]:
        port, flows = self._run.ports[self._bottleneck], self._flows_by_port[self._bottleneck]
        if port.utilization is None:
            return
        rates = [flow.goodput_gbps or 0 for flow in flows]
        if self._demand(self._bottleneck) <= 1.001:
            yield f"No link was asked for more than it carries. The most loaded, {port.name}, was {port.utilization:.0%} busy."
            return
        yield (
            f"{_counted(len(flows), 'flow')} met at {port.name}, which was {port.utilization:.1%} busy. "
            f"They got {min(rates):.3g} to {max(rates):.3g} Gb/s each."
        )
        endless = all(flow.size_bytes is None for flow in flows)
        if endless and (jain_index(rates) or 1) < _FAIR_JAIN:
            yield from self._unfairness(port)
        if endless and self._cuts and port.utilization < _FULL_LINK and not self._summary.drops:
            yield f"Senders cut their rates faster than they regained them, which left the link {1 - port.utilization:.0%} idle."
            if self._run.scenario["nic"]["cc"].get("profile") == "paper" and port.rate_gbps > 40:
                yield "DCQCN's `paper` profile was set for 40 Gb/s links, and its steps are too small for faster ones."

    def _unfairness(self, port: PortResult) -> Iterator[str]:
        feeders = feeding_ports(self._plan)[self._bottleneck]
        per_slice: Counter[int] = Counter()
        for feeder, flows in feeders.items():
            per_slice[feeder.slice] += flows
        held = [
            feeder for feeder in feeders if (self._run.ports[feeder.index ^ 1].pause_fraction or 0) > _NOTICEABLE_PAUSE
        ]
        if len(set(per_slice.values())) > 1:
            parts = [
                f"slice {number + 1} holds {_counted(flows, 'flow')}" for number, flows in sorted(per_slice.items())
            ]
            yield (
                f"{port.name} serves its buffer slices in turn and marks each on its own depth, so it is shared per "
                f"slice and not per flow: {_listed(parts)}."
            )
        elif held and len(set(feeders.values())) > 1:
            parts = [f"{_counted(flows, 'flow')} from {feeder.peer}" for feeder, flows in feeders.items()]
            yield f"PFC pauses ports and not flows, so each ingress port of {port.node} gets an equal part: {_listed(parts)}."

    def victims(self) -> Iterator[str]:
        victims: dict[int, list[str]] = {}
        culprits = [flow for flow in self._plan.flows if self._bottleneck in flow.path]
        paused = {i: self._run.ports[i].pause_fraction or 0 for flow in culprits for i in flow.path}
        for flow in self._plan.flows:
            held = max(flow.path, key=lambda index: paused.get(index, 0))
            if self._bottleneck not in flow.path and paused.get(held, 0) > _HARMFUL_PAUSE:
                victims.setdefault(held, []).append(flow.name)
        for index, names in list(victims.items())[:_MOST_LISTED]:
            port = self._run.ports[index]
            yield (
                f"{_listed(names)} never crossed {self._run.ports[self._bottleneck].name}, but shared {port.name} with "
                f"flows that did, and so suffered its pauses ({port.pause_fraction:.0%} of the time)."
            )

    def marking(self) -> Iterator[str]:
        summary = self._summary
        if self._cuts:
            port = max(self._run.ports, key=lambda port: port.ce_marks)
            queue = (
                "" if port.queue_mean_bytes is None else f", whose queue averaged {format_size(port.queue_mean_bytes)}"
            )
            yield (
                f"Switches marked {_counted(summary.ce_marks, 'packet')}, most at {port.name}{queue}. Receivers sent "
                f"{_counted(summary.cnps, 'CNP')}, and senders cut their rates {_counted(self._cuts, 'time')}."
            )
        else:
            yield f"No rate was ever cut: {self._why_no_cut()}."

    def _why_no_cut(self) -> str:
        marks = self._summary.ce_marks
        if self._run.scenario["nic"]["cc"]["name"] == "none":
            return "congestion control is off" + (f", so {_counted(marks, 'CE mark')} went unheeded" if marks else "")
        marking = [port for port in self._plan.ports if port.ecn]
        if not marking:
            return "no switch marks (ECN is off)"
        if not self._nic.is_lossless:
            return f"switches mark only priority {roce.LOSSLESS_PRIORITY}, and {self._lost_class()}"
        if marks:
            return f"{_counted(marks, 'packet')} were marked, but their flows ended before a CNP could act"
        port = max(marking, key=lambda port: self._recording.ports[port.index].marking_peak_bytes)
        assert port.ecn is not None
        peak_bytes = self._recording.ports[port.index].marking_peak_bytes
        reached = f"the deepest queue, at {port.name}, reached {format_size(peak_bytes)}"
        if peak_bytes > port.ecn.kmin_bytes:
            return f"{reached}, where the chance of a mark is so small that none was drawn"
        cause = ", because PFC paused the senders first" if self._summary.pause_frames else ""
        return f"{reached}, and marking starts above Kmin, {format_size(port.ecn.kmin_bytes)}{cause}"

    def _lost_class(self) -> str:
        dscp = self._nic.dscp_on_wire(self._nic.dscp)
        lossy = f"which is priority {roce.priority_of(dscp)}, a lossy class"
        if dscp == self._nic.dscp:
            return f"RoCE carries DSCP {dscp}, {lossy}"
        return f"the VXLAN tunnel hides RoCE's DSCP {self._nic.dscp} behind an outer DSCP of {dscp}, {lossy}"

    def pauses(self) -> Iterator[str]:
        pausing = [port for port in self._plan.ports if port.pfc]
        held = [port for port in self._run.ports if port.pause_fraction]
        if not pausing:
            yield "PFC is off, so nothing was paused."
        elif not self._nic.is_lossless and not self._summary.pause_frames:
            yield f"Nothing was paused: PFC guards priority {roce.LOSSLESS_PRIORITY} only."
        elif not self._summary.pause_frames:
            port = max(pausing, key=lambda port: self._recording.ports[port.index].ingress_peak_bytes)
            record = self._recording.ports[port.index]
            yield (
                f"Nothing was paused: {port.node} held at most {format_size(record.ingress_peak_bytes)} that had come "
                f"from {port.peer}, against an XOFF level of {format_size(record.xoff_at_peak_bytes)}. {self._what_held_it_down()}."
            )
        elif not held:
            yield f"Switches sent {_counted(self._summary.pause_frames, 'pause frame')}, but no port was paused after the warmup."
        else:
            worst = max(held, key=lambda port: port.pause_fraction or 0)
            switches = {switch.name for switch in self._plan.switches}
            spread = [port.name for port in held if port.node in switches]
            yield (
                f"PFC held {_counted(len(held), 'port')}. {worst.peer} paused {worst.node} longest, for "
                f"{worst.pause_fraction:.1%} of the time."
                + (f" Pauses spread back through {_listed(spread)}." if spread else "")
            )

    def _what_held_it_down(self) -> str:
        if self._cuts:
            return "Congestion control slowed the senders before it got there"
        if self._demand(self._bottleneck) <= 1.001:
            return "No link was oversubscribed"
        ended = "traffic" if all(flow.fct_us for flow in self._run.flows) else "run"
        return f"The {ended} ended before the buffer filled that far"

    def drops(self) -> Iterator[str]:
        found = [(drop.packets, index, drop) for index, port in enumerate(self._run.ports) for drop in port.drop_causes]
        for _, index, drop in sorted(found, key=lambda entry: -entry[0])[:_MOST_LISTED]:
            port = self._plan.ports[index]
            lead = f"{port.node} dropped {_counted(drop.packets, 'packet')} of priority {drop.priority}"
            if drop.cause == "headroom_full":
                assert port.pfc is not None
                assert port.switch is not None
                sizes = (self._plan.largest_frame_bytes, port.switch.cell_bytes)
                needed_bytes = needed_headroom_bytes(port.rate_bps, port.delay_ps, *sizes, response_bytes=0)
                yield (
                    f"{lead} from {port.peer}: its headroom of {format_size(port.pfc.headroom_bytes)} overflowed. On this "
                    f"{format_rate(port.rate_bps)} link up to {format_size(needed_bytes)} arrive after a pause is sent."
                )
            elif drop.cause == "queue_limit":
                yield f"{lead} for {port.peer}: no pause guards that queue, and it reached its limit (switch.lossy_alpha)."
            else:
                yield f"{lead} for {port.peer}: the buffer was full."
        if found and not self._nic.is_lossless:
            key = "nic.dscp to 26" if self._nic.outer_dscp is None else "fabric.vxlan.outer_dscp to inherit"
            yield f"The cause of the drops: {self._lost_class()}. Set {key}."
        if found:
            yield f"Going back N after each loss, senders resent {_counted(self._summary.retransmits, 'packet')}."

    def uplinks(self) -> Iterator[str]:
        """ECMP hashes whole connections, so with few of them some uplinks carry several and others none."""
        hosts = set(self._plan.hosts)
        edges = {port.node for port in self._plan.ports if port.peer in hosts}
        loads: dict[str, list[int]] = {}
        for port in self._plan.ports:
            if port.node in edges and port.peer not in hosts and port.peer not in edges:
                loads.setdefault(port.node, []).append(len(self._flows_by_port.get(port.index, [])))
        uneven = [(max(counts) - min(counts), node) for node, counts in loads.items() if max(counts) - min(counts) > 1]
        if uneven:
            node = max(uneven)[1]
            yield (
                f"ECMP spread {node}'s flows unevenly over its {len(loads[node])} uplinks: from {min(loads[node])} to "
                f"{max(loads[node])} each. Another seed hashes them otherwise."
            )

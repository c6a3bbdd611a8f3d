"""Says why a run came out as it did. Every sentence follows from counters and settings, never from a name."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import islice

from emu.cc.dcqcn import PaperDcqcn
from emu.core.numbering import peer_port
from emu.core.time import MICROSECOND
from emu.plan import forwarding
from emu.plan.connections import ConnectionPlan
from emu.plan.enums import Transport
from emu.plan.model import Plan
from emu.plan.ports import PortPlan
from emu.plan.queue_pair import QueuePairSettings
from emu.planner.estimates.offered_load import top_rates_bps
from emu.recording.model import Recording
from emu.result_schema.fabric import DropCount, PortResult
from emu.result_schema.result import Run
from emu.results.explain import tcp
from emu.results.explain.jobs import job_sentences
from emu.results.explain.pauses import pause_origins
from emu.results.explain.red import red_sentences
from emu.results.explain.routing import routing_sentences
from emu.results.explain.sentences import Cause, Rank, Sentence, cause_if, in_order
from emu.results.explain.slow_flows import pace_sentences
from emu.results.explain.unfinished import ending_sentences, troubled_ports
from emu.results.metrics.measure import feeding_ports, jain_index
from emu.results.metrics.tenants import tenant_sentences
from emu.scenario.units import format_rate, format_size, format_time
from emu.wording import MAX_LISTED, counted, listed, ranges

_FAIR_JAIN = 0.95
_FULL_LINK = 0.95
_NOTICEABLE_PAUSE = 0.01
_HARMFUL_RESENDING = 0.01  # of the data delivered
_MARKS = {"cnp", "ecn_echo"}


def explain(plan: Plan, recording: Recording, run: Run) -> list[str]:
    jobs = job_sentences(plan, recording, run)
    if not plan.connections:
        return in_order([*jobs, *plan.notes], set())
    story = _Story(plan, recording, run)
    sentences = [
        *story.validity(),
        *ending_sentences(plan, recording, run),
        *jobs,
        *story.sharing(),
        *story.marking(),
        *pace_sentences(plan, run),
        *story.pauses(),
        *pause_origins(plan, run),
        *story.drops(),
        *story.events(),
        *red_sentences(plan, run),
        *routing_sentences(plan, run, story.concurrent, story.contended_port),
        *tenant_sentences(run),
        *plan.notes,
    ]
    return in_order(sentences, troubled_ports(plan, run))


def _lost_class(port: PortPlan, nic: QueuePairSettings) -> str:
    dscp = nic.dscp_on_wire(nic.dscp)
    lossy = f"which is priority {port.priorities_of(nic)[0]}, " + (
        "a class that is not marked" if port.is_lossless_for(nic) else "a lossy class"
    )
    if port.vlan_priority_map is not None:
        tag = f"VLAN priority {nic.vlan_priorities[0]}" if nic.vlan_priorities else "no VLAN tag"
        return f"the switch trusts the tag and not the DSCP, and RoCE carries {tag}, {lossy}"
    if dscp == nic.dscp:
        return f"RoCE carries DSCP {dscp}, {lossy}"
    return f"the VXLAN tunnel hides RoCE's DSCP {nic.dscp} behind an outer DSCP of {dscp}, {lossy}"


class _Story:
    def __init__(self, plan: Plan, recording: Recording, run: Run) -> None:
        self._plan = plan
        self._recording = recording
        self._run = run
        self._summary = run.summary
        self._cuts = sum(flow.rate_cuts for flow in run.flows)
        self._algorithms = {flow.cc for flow in run.flows} - {"none"}
        self._nics = list({id(each.nic): each.nic for each in plan.connections}.values())
        self._users: dict[int, list[ConnectionPlan]] = defaultdict(list)
        demand: dict[int, float] = defaultdict(float)
        for connection, rate_bps in zip(plan.connections, top_rates_bps(plan, plan.connections), strict=True):
            parts = forwarding.load_shares(plan, connection)
            for index in forwarding.possible_ports(plan, connection):
                self._users[index].append(connection)
                demand[index] += parts.get(index, 0) * rate_bps / plan.ports[index].rate_bps
        # Offered rates add up only for flows that run together, steadily, on one path. Otherwise queues must tell.
        self.concurrent = plan.first_start_ps == plan.last_start_ps or not any(f.size_bytes for f in run.flows)
        peaks = [port.marking_peak_bytes for port in run.ports]
        if self.concurrent and not plan.jobs and len(plan.routing.periods) == 1:
            self._bottleneck = max(demand, key=lambda i: (round(demand[i], 3), peaks[i]))
            self._oversubscribed = demand[self._bottleneck] > 1.001
        else:
            self._oversubscribed = max(peaks) > 2 * plan.largest_frame_bytes
            loads = [port.sent_bytes / port.rate_gbps for port in run.ports]
            self._bottleneck = max(demand, key=lambda i: (peaks[i] * self._oversubscribed, loads[i]))
        self.contended_port = self._bottleneck if self._oversubscribed else None

    def validity(self) -> Iterator[Sentence]:
        if self._run.faults:
            faults = "; ".join(self._run.faults)
            yield Cause(Rank.INVALID_RUN, f"This run is invalid, so do not rely on its figures: {faults}.")
        if self._recording.window_start is None:
            what = (
                "The run ended before its"
                if self._run.window_us[1] == self._run.end_us
                else "Arrivals ended before the"
            )
            yield Cause(Rank.NOT_MEASURED, f"{what} warmup did, so rates, queues and pause time were not measured.")

    def sharing(self) -> Iterator[Sentence]:
        port, users = self._run.ports[self._bottleneck], self._users[self._bottleneck]
        flows = [self._run.flows[number] for number in dict.fromkeys(each.flow for each in users)]
        if port.utilization is None:
            return
        busy = f"{port.utilization:.1%} busy"
        if not self._oversubscribed:
            yield f"No link was asked for more than it carries. The most loaded, {port.name}, was {busy}."
        elif any(flow.size_bytes for flow in flows):
            yield f"The most contended link, {port.name}, carried {counted(len(flows), 'flow')} and was {busy}."
        else:
            rates = [flow.goodput_gbps or 0 for flow in flows]
            got = f"{min(rates):.3g}" + f" to {max(rates):.3g}" * (f"{min(rates):.3g}" != f"{max(rates):.3g}")
            yield f"The bottleneck, {port.name}, was {busy}, and gave {counted(len(flows), 'flow')} {got} Gb/s each."
            if (jain_index(rates) or 1) < _FAIR_JAIN:
                for number, text in enumerate(self._unfairness(port)):
                    yield cause_if(not number, Rank.UNFAIR_RULE, text)
            unhindered = not self._summary.drops and (self._summary.pause_fraction or 0) < _NOTICEABLE_PAUSE
            if self._cuts and port.utilization < _FULL_LINK and unhindered:
                idle = f"{port.name} was {1 - port.utilization:.0%} idle"
                yield Cause(Rank.HELD_BACK, f"Congestion control held senders back so far that {idle}.")
                if users[0].nic.controller_type is PaperDcqcn and port.rate_gbps > 40:
                    yield "DCQCN's `paper` profile was set for 40 Gb/s: its steps are too small for faster links."

    def _unfairness(self, port: PortResult) -> Iterator[str]:
        feeders = feeding_ports(self._plan)[self._bottleneck]
        per_slice: Counter[int] = Counter()
        for feeder, flows in feeders.items():
            per_slice[self._plan.ports[feeder].slice] += flows
        held = all((self._run.ports[peer_port(feeder)].pause_fraction or 0) > _NOTICEABLE_PAUSE for feeder in feeders)
        planned = self._plan.ports[self._bottleneck]
        priorities = sorted({planned.priorities_of(each.nic)[0] for each in self._users[self._bottleneck]})
        noun = "flow" if len(self._plan.flows) == len(self._plan.connections) else "queue pair"
        if len(priorities) > 1:
            quanta = {priority: planned.quanta_bytes[priority] for priority in priorities}
            if strict := [priority for priority in priorities if not quanta[priority]]:
                rule = f"priority {strict[-1]} is served before all others"
            else:
                parts = [f"{size / sum(quanta.values()):.0%} to priority {each}" for each, size in quanta.items()]
                rule = f"their weights give {listed(parts)}"
            yield f"The flows through {port.name} travel in different priorities, and {rule}."
        elif starved := list(tcp.starvation(self._plan, self._run, planned.index, self._users[planned.index])):
            yield from starved
        elif len(set(per_slice.values())) > 1:
            parts = [f"slice {n + 1} holds {counted(flows, noun)}" for n, flows in sorted(per_slice.items())]
            yield (
                f"{port.name} serves its buffer slices in turn and marks each on its own depth, so it is shared per "
                f"slice and not per flow: {listed(parts)}."
            )
        elif held and len(set(feeders.values())) > 1:
            parts = [f"{counted(flows, noun)} from {self._plan.ports[i].peer}" for i, flows in feeders.items()]
            yield (
                f"PFC pauses ports and not flows, so {port.name} is shared equally among the ports that feed it: "
                f"{listed(parts)}."
            )

    def events(self) -> Iterator[str]:
        if self._run.events:
            longest = max(self._run.events, key=lambda event: event.duration_us)
            total = sum(port.trigger_count for port in self._run.ports)
            yield (
                f"Queues passed their trigger {counted(total, 'time')}. The longest was {longest.port}, from "
                f"{format_time(longest.start_us * MICROSECOND)} for {format_time(longest.duration_us * MICROSECOND)}, "
                f"filled by {listed(list(longest.flows))}."
            )

    def marking(self) -> Iterator[Sentence]:
        summary = self._summary
        if not self._cuts:
            queued = self._oversubscribed and any(port.marking_peak_bytes for port in self._run.ports)
            was_needed = queued and self._algorithms and (summary.pause_frames or summary.drops)
            yield cause_if(was_needed, Rank.NO_CONTROL, f"No rate was ever cut: {self._why_no_cut()}.")
            return
        if summary.ce_marks:
            port = max(self._run.ports, key=lambda port: port.ce_marks)
            cnps = f", and receivers sent {counted(summary.cnps, 'CNP')}" if summary.cnps else ""
            yield f"Switches marked {counted(summary.ce_marks, 'packet')}, most at {port.name}{cnps}."
        elif summary.cnps:
            yield f"Switches sent {counted(summary.cnps, 'CNP')} themselves, instead of marking."
        deepest = ""
        if round(summary.queue_mean_bytes or 0):
            port = max(self._run.ports, key=lambda port: port.queue_mean_bytes or 0)
            deepest = f" The deepest queue, at {port.name}, averaged {format_size(port.queue_mean_bytes or 0)}."
        yield f"Under {listed(sorted(self._algorithms))}, senders slowed down {counted(self._cuts, 'time')}.{deepest}"

    def _why_no_cut(self) -> str:
        marks = self._summary.ce_marks
        if not self._algorithms:
            return "congestion control is off" + (f", so {counted(marks, 'CE mark')} went unheeded" if marks else "")
        if not self._plan.switches:
            return "there is no switch, and so no queue"
        marking = [port for port in self._plan.ports if port.ecn]
        port = max(marking or self._plan.ports, key=lambda port: self._run.ports[port.index].marking_peak_bytes)
        peak_bytes = self._run.ports[port.index].marking_peak_bytes
        deepest_bytes = max(each.queue_max_bytes or 0 for each in self._run.ports)
        if peak_bytes:
            reached = f"the deepest queue, at {port.name}, reached {format_size(peak_bytes)}"
        else:
            reached = "no packet was sent with another queued behind it" if deepest_bytes else "no queue formed"
        if not all(set(nic.signals) <= _MARKS for nic in self._nics):
            return f"{reached}, and {listed(sorted(self._algorithms))} found no reason to"
        if port.ecn is None:
            return "no switch marks (ECN is off)"
        marker = next(filter(None, map(port.marker_of, self._nics)), None)
        if marker is None:
            marked = ranges(priority for priority, each in enumerate(port.markers) if each)
            which = f"only priority {marked}" if marked else "no priority"
            return f"switches mark {which}, and {_lost_class(port, self._nics[0])}"
        if marks:
            return f"switches marked {counted(marks, 'packet')}, but no running sender that heeds marks was told"
        if peak_bytes > marker.kmin_bytes and marker.red_weight_log:
            return f"{reached}, but the kernel's RED goes by an average, which stayed too low for a mark"
        if peak_bytes > marker.kmin_bytes:
            return f"{reached}, where the chance of a mark is so small that none was drawn"
        stuck = any((each.pause_fraction or 0) > _FULL_LINK for each in self._run.ports if each.queue_max_bytes)
        if stuck or (self._summary.pause_frames and deepest_bytes > peak_bytes + 2 * self._plan.largest_frame_bytes):
            return "packets are marked as they leave a queue, and pauses kept them from leaving"
        cause = "PFC paused the senders first, so " if self._summary.pause_frames and peak_bytes else ""
        return f"{cause}{reached}, and marking starts above Kmin, {format_size(marker.kmin_bytes)}"

    def pauses(self) -> Iterator[str]:
        pausing = [port for port in self._plan.ports if port.pfc]
        held = [port for port in self._run.ports if port.pause_fraction]
        frames = self._summary.pause_frames
        if not pausing:
            yield "No switch has PFC on, so nothing was paused."
        elif not frames and not any(port.is_lossless_for(nic) for port in pausing for nic in self._nics):
            guarded = {priority for port in pausing if port.pfc for priority in port.pfc.priorities}
            yield f"Nothing was paused: PFC guards priority {ranges(guarded)} only."
        elif not frames and not any(port.ingress_peak_bytes for port in self._run.ports):
            yield "Nothing was paused: no packet of a lossless class had to wait in a switch."
        elif not frames:
            port = max(self._run.ports, key=lambda port: port.ingress_peak_bytes or 0)
            yield (
                f"Nothing was paused: {port.node} held at most {format_size(port.ingress_peak_bytes or 0)} that had "
                f"come from {port.peer}, against an XOFF level of {format_size(port.xoff_at_peak_bytes or 0)}. "
                f"{self._what_held_it_down()}."
            )
        elif not held:
            yield f"No port was paused in the measured time, though the whole run had {counted(frames, 'pause frame')}."
        else:
            worst = max(held, key=lambda port: port.pause_fraction or 0)
            yield (
                f"PFC held {counted(len(held), 'port')}. {worst.peer} paused {worst.node} longest, for "
                f"{worst.pause_fraction:.1%} of the time."
            )

    def _what_held_it_down(self) -> str:
        if not self._oversubscribed:
            return "No link was oversubscribed"
        if self._cuts:
            return "Congestion control slowed the senders before it got there"
        if any(each.nic.window_bytes for each in self._plan.connections):
            return "nic.window kept the senders from sending more"
        if self._summary.drops:
            return "Packets were dropped before it got there"
        ended = "traffic" if all(flow.fct_us for flow in self._run.flows) else "run"
        return f"The {ended} ended before the buffer filled that far"

    def drops(self) -> Iterator[Sentence]:
        found = [(drop, self._plan.ports[i]) for i, port in enumerate(self._run.ports) for drop in port.drop_causes]
        flows, troubled = self._run.flows, troubled_ports(self._plan, self._run)
        resent = (self._summary.resent_bytes or 0) / (sum(flow.delivered_bytes for flow in flows) or 1)
        harmful = resent > _HARMFUL_RESENDING or any(
            flow.timeouts or flow.failed or flow.cut_off or flow.frame_bytes for flow in flows
        )
        found.sort(key=lambda each: (troubled.isdisjoint((each[1].index, each[1].peer_port)), -each[0].packets))
        for drop, port in found[:MAX_LISTED]:
            yield cause_if(harmful, Rank.HARMFUL_DROPS, _drop_sentence(drop, port), [port.index])
        strays = (
            (port, each.nic)
            for drop, port in found
            if port.pfc and drop.cause in ("queue_limit", "buffer_full")
            for each in self._users.get(port.index, ())
            if each.transport is Transport.ROCE
            and not port.is_lossless_for(each.nic)
            and port.priorities_of(each.nic)[0] == drop.priority
        )
        for port, nic in islice(strays, 1):
            lossless = [dscp for dscp in range(64) if port.pfc and port.priority_map[dscp] in port.pfc.priorities]
            key = f"its dscp to one of {ranges(lossless)}"
            key = key if nic.outer_dscp is None else "fabric.vxlan.outer_dscp to inherit"
            if port.pfc and port.vlan_priority_map is not None:
                tags = [tag for tag, priority in enumerate(port.vlan_priority_map) if priority in port.pfc.priorities]
                key = f"its vlan_priority to one of {ranges(tags)}"
            text = f"Packets were dropped because {_lost_class(port, nic)}. Set {key}."
            yield Cause(Rank.WRONG_CLASS, text, [port.index])
        if found:
            yield from tcp.resending(self._plan, self._run)


def _drop_sentence(drop: DropCount, port: PortPlan) -> str:
    packets = f"{counted(drop.packets, 'packet')} of priority {drop.priority}"
    if drop.cause == "link_loss":
        return f"The link {port.name} lost {packets}: " + (
            f"its loss rate is {port.loss:g}." if port.loss else "a fault made it lossy."
        )
    if drop.cause == "link_down":
        return f"The link {port.name} lost {packets} while it was down."
    if drop.cause == "headroom_full" and port.pfc:
        return (
            f"{port.node} dropped {packets} from {port.peer}: its headroom of {format_size(port.pfc.headroom_bytes)} "
            f"overflowed. On this {format_rate(port.rate_bps)} link up to "
            f"{format_size(port.pfc.needed_headroom_bytes)} arrive after a pause is sent."
        )
    if drop.cause == "headroom_pool_full" and port.switch:
        return (
            f"{port.node} dropped {packets} from {port.peer}: the headroom that its ports share, "
            f"{format_size(port.switch.shared_headroom_bytes or 0)}, ran out."
        )
    if drop.cause == "mtu_exceeded":
        return (
            f"{port.node} dropped {packets} that exceeded the MTU of its port to {port.peer}, "
            f"{port.mtu_bytes:,} bytes. Raise that MTU (switch.port_mtu), or lower nic.mtu."
        )
    if drop.cause == "watchdog":
        return f"{port.node} dropped {packets} for {port.peer}, while its watchdog was tripped."
    if drop.cause == "queue_limit":
        return f"{port.node} dropped {packets} for {port.peer}: no pause guards that queue, and it reached its limit."
    return f"{port.node} dropped {packets} for {port.peer}: the buffer was full."

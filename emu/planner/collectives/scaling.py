"""Refuses a `scale` at which a training step could be more than a tenth off the whole one.

Scaling shrinks data and computing. It leaves the fabric's delays, packets, thresholds and timers as they are. What the
delays and packets add can be estimated. What congestion control does cannot, so where links are contended it is only
bracketed, and the step must come out nearly the same at both ends of the bracket.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from math import inf

from emu.core.numbering import peer_port
from emu.core.time import SECOND
from emu.plan import forwarding
from emu.plan.collectives import Trees
from emu.plan.connections import ConnectionPlan
from emu.plan.enums import RoutingMode, Transport
from emu.plan.jobs import JobPlan
from emu.plan.model import Plan
from emu.planner.collectives.step_model import BACKWARD, FORWARD, Phase, StepModel
from emu.scenario.yaml_tree import SettingError

_MOST_ERROR = 0.055  # as estimated: the rest of the tenth is for the estimate's own error
_OVERLOAD = 1.02
_SPRAYED_OVERLOAD = 0.9
# How many times slower than its links allow a contended collective may go.
_UNDER_RESENDING = 100.0
_UNDER_CONTROL = 10.0
_UNDER_PAUSES = 1.04
_UNDER_ACK_CLOCK = 1.025  # even alone, since short messages get their ACKs late
_SMALL_NUMBERS = 20  # up to here, every whole divisor is tried


class ScaleChecker:
    def __init__(self, plan: Plan, whole: JobPlan, chunk_bytes: int, overlaps: bool) -> None:
        self._plan = plan
        self._entry = whole.entry
        self._model = StepModel(plan, whole, chunk_bytes)
        self._connections = [each for own in self._model.connections.values() for each in own]
        self._slowdowns: dict[str, float] = {}
        self._doubt = ""  # why there is a bracket
        self._find_contention(overlaps)
        self._whole_ps = self._model.step_ps(1, {})
        self._whole_in_turn_ps = self._model.step_ps(1, {}, in_turn=True)
        self._slowest_whole_ps = self._model.step_ps(1, self._slowdowns) + self._loss_ps(whole)

    def error(self, scale: float) -> float:
        """The most by which a step at this scale may differ from the whole one, as a part of that."""
        too_slow = self._model.step_ps(scale, self._slowdowns) / self._whole_ps - 1
        in_turn = self._model.step_ps(scale, self._slowdowns, in_turn=True) / self._whole_in_turn_ps - 1
        too_fast = 1 - min(self._model.step_ps(scale, {}), self._whole_ps) / self._slowest_whole_ps
        return max(too_slow, in_turn, too_fast)

    def refuse(self, scale: float) -> None:
        doubt = self._disturbance()
        if not doubt and self.error(scale) <= _MOST_ERROR:
            return
        divisor = 1 if doubt else self._largest_divisor(1 / scale)
        delays_matter = divisor > 1 and self._model.step_ps(scale, {}) > (1 + _MOST_ERROR) * self._whole_ps
        doubt = doubt or ("" if delays_matter else self._doubt)
        reason = doubt or "the fabric's delays and packets do not shrink with it, and would count for too much"
        smallest = "1: run the step whole, with a smaller model if need be" if divisor == 1 else f"1/{divisor}"
        raise SettingError(
            f"at this scale the step's time could be off by more than 10%, because {reason}. The smallest scale that "
            f"is safe here is {smallest}",
            ("traffic", self._entry, "scale"),
        )

    def distorted(self, scale: float) -> frozenset[str]:
        """The collectives whose own time could be more than a tenth off, though computing hides that from the step."""
        whole, scaled = self._model.rounds_ps(1, {}), self._model.rounds_ps(scale, self._slowdowns)
        return frozenset(
            name
            for name in whole
            if any(abs(ours - true) > _MOST_ERROR * true for ours, true in zip(scaled[name], whole[name], strict=True))
        )

    def _largest_divisor(self, refused: float) -> int:
        """By bisection among round numbers."""
        rounded = {int(float(f"{_SMALL_NUMBERS * 1.05**power:.2g}")) for power in range(250)}
        divisors = [each for each in sorted({*range(1, _SMALL_NUMBERS), *rounded}) if each < refused]
        safe, unsafe = 0, len(divisors)
        while unsafe - safe > 1:
            middle = (safe + unsafe) // 2
            safe, unsafe = (middle, unsafe) if self.error(1 / divisors[middle]) <= _MOST_ERROR else (safe, middle)
        return divisors[safe]

    def _disturbance(self) -> str:
        """What strikes the job at times and in amounts of its own, which no scale follows."""
        plan = self._plan
        if not plan.faults and len(self._connections) == len(plan.connections) and len(plan.jobs) == 1:
            return ""
        ports = {
            index for each in self._connections for index in (*forwarding.possible_ports(plan, each), *each.return_path)
        }
        if any(index in ports or peer_port(index) in ports for fault in plan.faults for index in fault.ports):
            return "a fault strikes the job's links, and faults and timeouts are not scaled"
        for each in plan.connections:
            is_other = each.entry != self._entry and each.transport is not Transport.RAW
            if is_other and not ports.isdisjoint(forwarding.possible_ports(plan, each)):
                return f"{each.name} shares the job's links, and is not scaled"
        ranks = [set(job.programs) for job in plan.jobs]
        own = next(set(job.programs) for job in plan.jobs if job.entry == self._entry)
        if sum(not own.isdisjoint(others) for others in ranks) > 1:
            return "another job shares its GPUs' links, and is not scaled"
        return ""

    def _loss_ps(self, whole: JobPlan) -> float:
        """If each packet that a link loses of the whole step cost a timeout."""
        ports, total_ps = self._plan.ports, 0.0
        if not any(port.loss for port in ports):
            return total_ps
        for collective in whole.collectives:
            for lane, messages in (each for group in collective.groups for each in group.channel_messages()):
                size_bytes = messages * collective.rounds * max(group.message_bytes for group in collective.groups)
                for each in self._model.connections.get(lane, ()):
                    loss = sum(
                        ports[index].loss * part for index, part in forwarding.load_shares(self._plan, each).items()
                    )
                    total_ps += loss * size_bytes / each.nic.mtu_bytes * each.nic.timeout_ps
        if total_ps > _MOST_ERROR * self._whole_ps / 2:
            self._doubt = "the job's links lose packets, and timeouts are not scaled"
        return total_ps

    def _find_contention(self, overlaps: bool) -> None:
        phases = self._model.phases
        gradients = [name for name in phases if name.endswith("gradients")]
        handovers = [name for name in phases if name in (FORWARD, BACKWARD)]
        exchanges = [name for name in phases if name not in gradients + handovers]
        for names in (gradients + exchanges * overlaps, exchanges, *([*exchanges, each] for each in handovers)):
            overloaded = self._overloaded(phase for name in names for phase in phases[name])
            for name in names:
                used = {index for phase in phases[name] for ports in phase.port_bytes.values() for index in ports}
                if contended := sorted(used & overloaded):
                    port = self._plan.ports[contended[0]]
                    doubt = (
                        f"its flows contend for {port.name}, and a scaled step meets less congestion than a whole one"
                    )
                    self._note(name, self._slowdown_at(contended), doubt)
        for each in self._connections:
            if limit := self._limit_of(each):
                for name in phases:
                    self._note(name, *limit)

    def _note(self, name: str, slowdown: float, doubt: str) -> None:
        if slowdown > max(self._slowdowns.values(), default=1):
            self._doubt = doubt
        self._slowdowns[name] = max(self._slowdowns.get(name, 1), slowdown)

    def _overloaded(self, phases: Iterable[Phase]) -> set[int]:
        """The ports that are offered more than they carry, if each host divides its NIC among its messages."""
        plan = self._plan
        offered_bps: dict[int, dict[str, float]] = defaultdict(dict)  # by port and host
        # A reducer's link is fast enough for each of its connections to send at line rate at once.
        bursts = Counter(
            (each.src, i) for each in self._connections if each.src in plan.reducers for i in each.path[1:]
        )
        overloaded = {index for (_, index), count in bursts.items() if count > 1}
        nics = {each.src: plan.ports[each.path[0]] for each in self._connections}
        top_bps = (
            plan.server.tcp_rate_bps if any(each.transport is Transport.TCP for each in self._connections) else inf
        )
        for phase in phases:
            seconds = {
                host: 8 * ports[nics[host].index] / min(nics[host].rate_bps, top_bps)
                for host, ports in phase.port_bytes.items()
                if host not in plan.reducers
            }
            for host, ports in phase.port_bytes.items():
                own_s = seconds.get(host) or min(seconds.values())  # a reducer sends as fast as it is sent to
                for index, size_bytes in ports.items():
                    offered_bps[index][host] = max(offered_bps[index].get(host, 0), 8 * size_bytes / own_s)
            if isinstance(phase.group.layout, Trees) and len(seconds) == len(phase.port_bytes):
                # A tree's leaves all start at full rate, whatever the average.
                senders = Counter(index for ports in phase.port_bytes.values() for index in ports)
                overloaded |= {index for index, count in senders.items() if count > 1}
        return overloaded | {index for index, rates in offered_bps.items() if self._queues_up(index, rates.values())}

    def _queues_up(self, index: int, rates_bps: Collection[float]) -> bool:
        """By its load; by chance, where spraying fills it; or by a packet or two from each sender at once."""
        plan, port = self._plan, self._plan.ports[index]
        is_sprayed = plan.routing.mode is RoutingMode.SPRAY and port.switch and plan.ports[peer_port(index)].switch
        if sum(rates_bps) > (_SPRAYED_OVERLOAD if is_sprayed else _OVERLOAD) * port.rate_bps:
            return True
        marker = port.marker_of(self._connections[0].nic)
        return marker is not None and 2 * (len(rates_bps) - 1) * plan.largest_frame_bytes > marker.kmin_bytes

    def _slowdown_at(self, contended: list[int]) -> float:
        plan = self._plan
        kinds = list({id(each.nic): each for each in self._connections}.values())
        switches = {plan.ports[index].node for index in contended}
        inlets = [port for port in plan.ports if port.switch and port.node in switches]
        for each in kinds:
            nic = each.nic
            if not all(
                p.is_lossless_for(nic) and p.pfc and p.pfc.headroom_bytes >= p.pfc.needed_headroom_bytes for p in inlets
            ):
                return _UNDER_CONTROL if each.transport is Transport.TCP else _UNDER_RESENDING
            is_marked = any(plan.ports[index].marker_of(nic) for index in contended)
            if any(is_marked or signal not in ("cnp", "ecn_echo") for signal in nic.signals):
                return _UNDER_CONTROL
        return _UNDER_PAUSES

    def _limit_of(self, connection: ConnectionPlan) -> tuple[float, str] | None:
        """What slows a long transfer more than a short one, even with the links to itself."""
        plan, nic = self._plan, connection.nic
        if forwarding.is_multipath(plan, connection.src_qp) and not nic.reorder_wait_ps:
            return _UNDER_RESENDING, "its packets are reordered and then resent, which costs a whole step more"
        if "telemetry" in nic.signals:
            slowdown = _UNDER_RESENDING if forwarding.is_multipath(plan, connection.src_qp) else _UNDER_CONTROL
            return slowdown, f"{nic.algorithm} slows even a lone sender, at a pace that is not scaled"
        if nic.window_bytes:
            bdp_bytes = plan.ports[connection.path[0]].rate_bps * plan.base_rtt_ps(connection) / (8 * SECOND)
            if nic.window_bytes < 2 * bdp_bytes:
                return 2 * bdp_bytes / nic.window_bytes, "nic.window holds a whole step back, and is not scaled"
        if nic.uses_acks:
            return _UNDER_ACK_CLOCK, f"{nic.algorithm} follows the round trip, which is not scaled"
        return None

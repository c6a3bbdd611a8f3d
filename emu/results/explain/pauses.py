"""The explanation's sentences about where pauses began, and whom they reached."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from emu.plan.enums import FaultKind
from emu.plan.model import Plan
from emu.plan.ports import PortPlan
from emu.planner.topology import is_host
from emu.result_schema.fabric import PauseTree
from emu.result_schema.result import Run
from emu.results.explain.sentences import Cause, Rank, Sentence, cause_if
from emu.scenario.units import format_rate
from emu.wording import MAX_LISTED, counted, listed

_MOST_ROOTS = 2
_NOTICEABLE_SLOWDOWN = 1.1


def pause_origins(plan: Plan, run: Run) -> Iterator[Sentence]:
    """A port that is the root in several priorities is told of once."""
    by_root: dict[str, list[PauseTree]] = defaultdict(list)
    for tree in run.pause_trees:
        by_root[tree.root].append(tree)
    yield from _faulty_hosts(plan, run, by_root)
    others = [trees for trees in by_root.values() if trees[0].cause in ("congestion", "cycle")]
    for trees in others[:_MOST_ROOTS]:
        root = trees[0].root
        if trees[0].cause == "cycle":
            yield Cause(Rank.PAUSE_CYCLE, f"Ports paused each other in a cycle, through {root}.{_onward(trees)}")
            continue
        culprits = list(dict.fromkeys(name for tree in trees for name in tree.culprits))
        text = f"The pauses began at {root}, congested by {listed(culprits or ['ACKs'])}.{_onward(trees)}"
        yield cause_if(any(tree.victims for tree in trees), Rank.VICTIMS, text)
        yield from _victims(run, trees)
    tripped = [port for port in plan.ports if any(row.watchdog_trips for row in run.ports[port.index].priorities)]
    if tripped:
        yield cause_if(
            any(drop.cause == "watchdog" for port in run.ports for drop in port.drop_causes),
            Rank.WATCHDOG,
            f"The PFC watchdog tripped {counted(run.summary.watchdog_trips, 'time')}, at "
            f"{listed([port.name for port in tripped])}, and dropped what was stuck there.",
            [port.index for port in tripped],
        )


def _faulty_hosts(plan: Plan, run: Run, by_root: dict[str, list[PauseTree]]) -> Iterator[Sentence]:
    """A healthy host sends no pause."""
    in_use = {host for flow in run.flows for host in (flow.src, flow.dst)}
    held = [port for port in plan.ports if plan.ports[port.peer_port].switch is None and run.ports[port.index].pauses]
    held.sort(key=lambda port: (port.peer not in in_use, -(run.ports[port.index].pause_fraction or 0)))
    for port in held[:MAX_LISTED]:
        row, trees = run.ports[port.index], by_root.get(port.name, [])
        if row.pause_fraction:
            paused = f"paused {port.name} for {_percent(row.pause_fraction)} of the time"
        else:
            paused = f"paused {port.name} {counted(row.pauses, 'time')}, outside the measured time"
        if port.peer not in in_use:
            yield f"The host {port.peer} {paused}, but no traffic goes there."
            continue
        rate_bps = _slow_rate_bps(plan, port)
        slow = f"took data at only {format_rate(rate_bps)}, and " if rate_bps else ""
        text = f"The pauses began at the host {port.peer}, which is at fault: it {slow}{paused}.{_onward(trees)}"
        victims = {name for tree in trees for name in tree.victims}
        reached = [each.path[0] for each in plan.connections if each.name in victims]
        yield Cause(Rank.FAULTY_HOST, text, [port.index, *reached])
        yield from _victims(run, trees)
    slowed = {flow.dst for flow in run.flows if (flow.slowdown or 0) > _NOTICEABLE_SLOWDOWN or flow.failed}
    for port in plan.ports:
        row, rate_bps = run.ports[port.index], _slow_rate_bps(plan, port)
        # Jobs and flows without a size have no slowdown, but their link brings more than the host takes.
        if rate_bps and not row.pauses and (port.peer in slowed or _is_outpaced(run, port, rate_bps)):
            text = f"The host {port.peer} took data at only {format_rate(rate_bps)}, and buffered the rest itself."
            yield cause_if(rate_bps < port.rate_bps and not run.summary.drops, Rank.FAULTY_HOST, text, [port.index])


def _is_outpaced(run: Run, toward_host: PortPlan, rate_bps: int) -> bool:
    busiest = max(run.series.ports.get(toward_host.name, {}).get("utilization", ()), default=0)
    is_untimed = any(flow.dst == toward_host.peer and flow.slowdown is None for flow in run.flows)
    return is_untimed and busiest * toward_host.rate_bps > rate_bps


def _slow_rate_bps(plan: Plan, toward_host: PortPlan) -> int | None:
    faults = [
        each for each in plan.faults if each.kind is FaultKind.SLOW_RECEIVER and toward_host.peer_port in each.ports
    ]
    return min((fault.rate_bps for fault in faults), default=None)


def _percent(fraction: float) -> str:
    return f"{fraction:.0%}" if fraction >= 0.01 else f"{fraction:.2%}"


def _onward(trees: Sequence[PauseTree]) -> str:
    ports = dict.fromkeys(branch.port for tree in trees for branch in tree.branches)
    spread = [port for port in ports if not is_host(port.partition(">")[0])]
    return f" They spread back through {listed(spread)}." if spread else ""


def _victims(run: Run, trees: Sequence[PauseTree]) -> Iterator[str]:
    victims = {name: port for tree in trees for name, port in tree.victims.items()}
    for shared in list(dict.fromkeys(victims.values()))[:2]:
        fraction = next(port.pause_fraction or 0 for port in run.ports if port.name == shared)
        yield (
            f"{listed([name for name, port in victims.items() if port == shared])} never crossed {trees[0].root}, but "
            f"crossed {shared}, which was paused for {_percent(fraction)} of the time."
        )

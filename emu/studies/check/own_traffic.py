"""The checks of a scenario's own traffic, which alone can fail a design. Each is judged on its worst seed."""

from collections.abc import Iterator, Sequence

from emu.plan.model import Plan
from emu.scenario.units import format_size
from emu.studies.check.findings import Columns, by_experiment, count, per_seed, percent, span
from emu.studies.schema.check import CheckVerdict, Finding
from emu.studies.workloads.run_cache import LongFlow, Sample
from emu.studies.workloads.victim import HARMFUL_PAUSE, MUCH, PAUSE_WORTH_A_RUN, Victim, fair_goodputs_gbps
from emu.wording import counted, listed

_HALF = 0.5
_POOR_THROUGHPUT = 0.85  # of what the links could carry
_FULL_LINK = 0.9


def own_traffic(samples: Sequence[Sample], plans: Sequence[Plan]) -> Finding:
    """`plans` are those of the samples' seeds, or none if no flow runs until the end. Pauses alone are no fault."""
    drops, paused = [each.drop_count for each in samples], [each.whole_pause_fraction for each in samples]
    lasting, peaks = [each.pause_fraction for each in samples], [each.peak_queue_bytes for each in samples]
    utilization = [each.summary.utilization or 0 for each in samples]
    queues = [each.summary.queue_p99_bytes or 0 for each in samples]
    faults = [*_losses(samples), *(fault for pair in zip(samples, plans, strict=False) for fault in _starvation(*pair))]
    verdict, told = min(
        faults, key=lambda fault: fault[0] != "fail", default=("pass", "No switch dropped a RoCE packet.")
    )
    sentences = [
        told,
        f"Utilisation was {span(utilization, percent)}, the 99th-percentile queue {span(queues, format_size)}, "
        f"and the peak {span(peaks, format_size)}.",
    ]
    if any(each.summary.pause_frames for each in samples):
        after = f", and {span(lasting, percent)} after the warmup" * (span(lasting, percent) != span(paused, percent))
        sentences.append(f"A port was paused for {span(paused, percent)} of the run{after}.")
    else:
        sentences.append("Nothing was paused.")
    if any(lost := [each.summary.drops - each.drop_count for each in samples]):
        sentences.append(
            f"{span(lost, count)} packets of TCP's class or on faulty links were lost, which does not count here."
        )
    columns: Columns = {
        "Utilisation": (utilization, percent),
        "Queue, p99": (queues, format_size),
        "Queue, peak": (peaks, format_size),
        "Paused, whole run": (paused, percent),
        "Drops": (drops, count),
    }
    figures = {"utilization": utilization, "queue_p99_bytes": queues, "pause_fraction": paused, "drops": drops}
    return by_experiment("own-traffic", verdict, " ".join(sentences), per_seed(samples, columns), **figures)


def _losses(samples: Sequence[Sample]) -> Iterator[tuple[CheckVerdict, str]]:
    if stuck := next((each for each in samples if each.unfinished), None):
        yield "fail", f"With seed {stuck.seed}, traffic did not get through. {stuck.stuck_because or ''}".strip()
    if any(drops := [each.drop_count for each in samples]):
        causes = sorted({f"{cause} at {port}" for each in samples for cause, port in each.drops})
        yield "fail", f"{span(drops, count)} packets were dropped: {listed(causes)}."


def _starvation(sample: Sample, plan: Plan) -> Iterator[tuple[CheckVerdict, str]]:
    """Of the flows that run until the end, against even shares of every link."""
    fair_gbps = fair_goodputs_gbps(plan)
    flows = [flow for flow in sample.long_flows if fair_gbps.get(flow.name)]

    def told(flow: LongFlow) -> str:
        return (
            f"With seed {sample.seed}, the flow {flow.name} got {flow.goodput_gbps:.1f} Gb/s of a fair "
            f"{fair_gbps[flow.name]:.1f}"
        )

    for flow in sorted(flows, key=lambda flow: flow.goodput_gbps / fair_gbps[flow.name]):
        if flow.goodput_gbps >= _HALF * fair_gbps[flow.name]:
            break
        if flow.pause_fraction > HARMFUL_PAUSE and flow.utilization < _FULL_LINK:
            yield "fail", f"{told(flow)}: pauses held it, though no link on its path was full."
        elif len({plan.ports[each.path[-1]].priorities_of(each.nic)[0] for each in plan.connections}) == 1:
            yield "warn", f"{told(flow)}."  # among classes, the scheduler's weights decide the shares
    got, fair = sum(flow.goodput_gbps for flow in flows), sum(fair_gbps[flow.name] for flow in flows)
    if plan.warmup_ps and got < _POOR_THROUGHPUT * fair:
        yield (
            "warn",
            f"With seed {sample.seed}, the flows got {got:.1f} Gb/s in all, where links have room for {fair:.1f}.",
        )


def expectations(samples: Sequence[Sample], is_shipped: bool) -> Finding:
    unmet = [(sample.seed, each) for sample in samples for each in sample.expectations if each.met is False]
    if not unmet:
        return by_experiment("expectations", "pass", f"All are, with each of {counted(len(samples), 'seed')}.")
    told = listed([f"`{each.expect}` with seed {seed} (found: {each.found})" for seed, each in unmet])
    # A shipped scenario's expectations describe its own switches, and are nobody's requirements.
    return by_experiment("expectations", "warn" if is_shipped else "fail", f"Not met: {told}. `emu run` explains why.")


def unpaused_victim(samples: Sequence[Sample]) -> Finding:
    """Where there are too few pauses to be worth a run with a victim, or no place for one."""
    paused = [each.pause_fraction for each in samples]
    if max(paused) > PAUSE_WORTH_A_RUN:
        finding = (
            f"That is not known. A port was paused for {span(paused, percent)} of the time, "
            "but the scenario has no RoCE sender with a third host to send to."
        )
        return by_experiment("victim", "warn", finding, pause_fraction=paused)
    finding = f"Little: no port was paused for more than {percent(max(paused))} of the time that was measured."
    if not any(paused):
        finding = "Nothing: no port was paused in the time that was measured."
    return by_experiment("victim", "pass", finding, pause_fraction=paused)


def victim(flow: Victim, samples: Sequence[Sample]) -> Finding:
    fate = flow.fate(samples)
    held = fate.pause_fraction
    finding = (
        f"A flow that was added from {flow.src} to {flow.dst} got {span(fate.goodput_gbps, '{:.1f}'.format)} Gb/s, "
        f"against a fair {fate.fair_gbps:.1f} at the busiest time: it lost {span(fate.losses, '{:.0%}'.format)}. "
    )
    finding += f"Pauses held it for {span(held, percent)} of the time." if any(held) else "No pause held it."
    is_harmed = any(loss > MUCH and part > HARMFUL_PAUSE for loss, part in zip(fate.losses, held, strict=True))
    evidence = per_seed(samples, {"Goodput": (fate.goodput_gbps, "{:.1f} Gb/s".format), "Paused": (held, percent)})
    figures = {"goodput_gbps": fate.goodput_gbps, "fair_gbps": [fate.fair_gbps] * len(held), "loss": fate.losses}
    return by_experiment("victim", "warn" if is_harmed else "pass", finding, evidence, pause_fraction=held, **figures)

"""The explanation's sentences about collectives and training: what they achieved, and on which assumptions."""

from collections.abc import Iterator

from emu.core.time import MICROSECOND
from emu.plan.model import Plan
from emu.recording.model import Recording
from emu.result_schema.jobs import CollectiveResult, TrainingResult
from emu.result_schema.result import Run
from emu.scenario.units import format_rate, format_size, format_time
from emu.wording import MAX_LISTED, counted, listed


def job_sentences(plan: Plan, recording: Recording, run: Run) -> Iterator[str]:
    if not plan.jobs:
        return
    if any(job.end_ps is None for job in recording.jobs):
        failed = {each.entry for each in plan.connections if run.flows[each.flow].failed}
        given_up = not failed.isdisjoint(job.entry for job in plan.jobs)
        yield "A job did not finish" + (": it was given up with one of its connections." if given_up else ".")
    if run.training:
        yield from _training(run.training)
    yield from (_collective(row) for row in run.collectives[:MAX_LISTED] if row.time_us)
    distorted = {name for job in plan.jobs for name in job.distorted_collectives}
    if names := [row.name for row in run.collectives if row.name in distorted]:
        yield (
            f"The step's time holds, but this scale could distort the time of the {listed(names)} traffic, so that is "
            "not given. A larger `scale` gives it."
        )
    if not plan.connections:
        yield "All ranks are in one server, so nothing crossed the fabric."
    yield f"Assumed of the servers: {'; '.join(_assumptions(plan))}."


def _time(time_us: float) -> str:
    return format_time(time_us * MICROSECOND)


def _figure(value: float) -> str:
    """With one decimal, unless that would leave a single digit or none."""
    return f"{value:,.1f}" if value >= 1 else f"{value:.2g}"


def _collective(row: CollectiveResult) -> str:
    what = f"{row.algorithm} {row.op}" + f" ({row.name})" * (row.name != row.op)
    return (
        f"The {what} of {format_size(row.size_bytes)} among {counted(row.ranks, 'rank')} took "
        f"{_time(row.time_us or 0)}{' on average' * (row.rounds * row.groups > 1)}: a bus bandwidth of "
        f"{_figure(row.busbw_gbytes_s or 0)} GB/s."
    )


def _training(training: TrainingResult) -> Iterator[str]:
    split = [f"{ways}-way {kind}" for kind, ways in training.parallel.items() if ways > 1]
    if training.step_time_us is not None:
        yield (
            f"On {counted(training.gpus, 'GPU')}{f', with {listed(split)} parallelism,' if split else ''} a step of "
            f"{counted(training.samples_per_step, 'sample')} took {_time(training.step_time_us)}. Each GPU computed "
            f"for {_time(training.compute_us)} of that, and waited for the rest. At this pace "
            f"{counted(training.job_samples, 'sample')} take {_figure(training.job_hours or 0)} hours."
        )
    if training.scale < 1:
        yield (
            f"Data, computing and the hosts' delays were scaled down {1 / training.scale:,.4g} times, so that each "
            f"GPU's {format_size(training.gradient_bytes)} of gradients became "
            f"{format_size(training.gradient_bytes * training.scale)}. The figures of training and of its collectives "
            "are scaled back up, and those of flows and ports are not."
        )


def _assumptions(plan: Plan) -> Iterator[str]:
    server = plan.server
    gpus = len(plan.hosts) // len(set(server.server_of.values()))
    if gpus > 1:
        link = f"{format_rate(server.link_rate_bps)} and {format_time(server.link_latency_ps)}"
        yield f"{gpus} GPUs each, joined by links of {link}"
    overhead_ps = server.step_overhead_ps
    yield f"{format_time(overhead_ps) if overhead_ps else 'no time'} passes before a rank sends a chunk on"
    if any(job.uses_tcp for job in plan.jobs):
        yield (
            f"a GPU's cores send {format_rate(server.tcp_rate_bps)} of TCP and receive as much, and the kernel adds "
            f"{format_time(server.tcp_latency_ps)} to each message"
        )
    if plan.reducers:
        yield "a switch sums each chunk at once, and has room for all that waits"

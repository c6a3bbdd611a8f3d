"""Sentences about collectives and training: what they achieved, and what the model assumes of the servers."""

from collections.abc import Iterator

from emu.core.time import MICROSECOND
from emu.plan.model import Plan
from emu.recording.model import Recording
from emu.result_schema.jobs import CollectiveResult, TrainingResult
from emu.result_schema.run import Run
from emu.scenario.units import format_rate, format_size, format_time
from emu.wording import MAX_LISTED, counted, listed


def explain_jobs(plan: Plan, recording: Recording, run: Run) -> Iterator[str]:
    if not plan.jobs:
        return
    if any(job.end_ps is None for job in recording.jobs):
        failed_entries = {connection.entry for connection in plan.connections if run.flows[connection.flow].failed}
        gave_up = not failed_entries.isdisjoint(job.entry for job in plan.jobs)
        yield "A job did not finish" + (", because one of its connections gave up." if gave_up else ".")
    if run.training:
        yield from _explain_training(run.training)
    yield from (_describe_collective(row) for row in run.collectives[:MAX_LISTED] if row.time_us)
    distorted = {name for job in plan.jobs for name in job.distorted_collectives}
    if names := [row.name for row in run.collectives if row.name in distorted]:
        yield (
            f"No time is given for the {listed(names)} traffic, because scaling the job down this far could distort "
            "it. The time of the whole step is still valid. Use a larger `scale` to get both."
        )
    if not plan.connections:
        yield "All ranks are in one server, so nothing crossed the fabric."
    yield f"The model assumes the following about the servers: {'; '.join(_server_assumptions(plan))}."


def _format_time_us(time_us: float) -> str:
    return format_time(time_us * MICROSECOND)


def _format_number(value: float) -> str:
    """One decimal, or two significant digits for a value below 1."""
    return f"{value:,.1f}" if value >= 1 else f"{value:.2g}"


def _describe_collective(row: CollectiveResult) -> str:
    name = f"{row.algorithm} {row.op}" + f" ({row.name})" * (row.name != row.op)
    return (
        f"The {name} of {format_size(row.size_bytes)} among {counted(row.ranks, 'rank')} took "
        f"{_format_time_us(row.time_us or 0)}{' on average' * (row.rounds * row.groups > 1)}, which is a bus bandwidth "
        f"of {_format_number(row.busbw_gbytes_s or 0)} GB/s."
    )


def _explain_training(training: TrainingResult) -> Iterator[str]:
    degrees = [f"{degree}-way {kind}" for kind, degree in training.parallel.items() if degree > 1]
    if training.step_time_us is not None:
        yield (
            f"On {counted(training.gpus, 'GPU')}{f' with {listed(degrees)} parallelism' if degrees else ''}, a "
            f"training step of {counted(training.samples_per_step, 'sample')} took "
            f"{_format_time_us(training.step_time_us)}. Each GPU computed for {_format_time_us(training.compute_us)} "
            f"of that time, and waited for the rest of it. At this pace, a job of "
            f"{counted(training.job_samples, 'sample')} takes {_format_number(training.job_hours or 0)} hours."
        )
    if training.scale < 1:
        yield (
            f"To shorten the run, data sizes, compute times and host delays were scaled down {1 / training.scale:,.4g} "
            f"times, so that each GPU's {format_size(training.gradient_bytes)} of gradients became "
            f"{format_size(training.gradient_bytes * training.scale)}. The results for training and its collectives "
            "are scaled back up. The results for flows and ports are not."
        )


def _server_assumptions(plan: Plan) -> Iterator[str]:
    server = plan.server
    gpus = len(plan.hosts) // len(set(server.server_of.values()))
    if gpus > 1:
        yield (
            f"each has {gpus} GPUs, joined by {format_rate(server.link_rate_bps)} links with a latency of "
            f"{format_time(server.link_latency_ps)}"
        )
    overhead = format_time(server.step_overhead_ps) if server.step_overhead_ps else "no time"
    yield f"a rank takes {overhead} to forward a chunk of data"
    if any(job.uses_tcp for job in plan.jobs):
        yield (
            f"the CPU cores that serve a GPU can send {format_rate(server.tcp_rate_bps)} of TCP and receive as much, "
            f"and the kernel adds {format_time(server.tcp_latency_ps)} to each message"
        )
    if plan.reducers:
        yield "a switch that reduces data sums each chunk instantly, and has memory for all waiting chunks"

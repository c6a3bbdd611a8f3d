"""`emu nccl`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Console

from emu.cli.run import carry_out
from emu.cli.shared.options import Engine, RunOptions, read_amount, with_options
from emu.cli.shared.progress import TerminalProgress
from emu.engines.registry import SIM, select_engines
from emu.errors import InputError
from emu.planner.experiment import Experiment
from emu.report.terminal import print_line
from emu.result_schema.jobs import NcclLog
from emu.result_schema.result import StoredResult
from emu.runner.runner import Runner
from emu.scenario.limits import MAX_VARIANTS
from emu.wording import counted, wall_time

if TYPE_CHECKING:
    from emu.nccl.size_sweep import Series

_LONGEST_UNASKED_S = 30


@with_options
def nccl(
    options: RunOptions,
    op: Annotated[str, typer.Argument(help="all_reduce, all_gather, reduce_scatter or alltoall.", show_default=False)],
    first: Annotated[str | None, typer.Option("-b", "--minbytes", metavar="SIZE", help="The first size.")] = None,
    last: Annotated[str | None, typer.Option("-e", "--maxbytes", metavar="SIZE", help="The last size.")] = None,
    factor: Annotated[
        int | None, typer.Option("-f", "--stepfactor", metavar="N", min=2, help="Multiply the size by this (2).")
    ] = None,
    step: Annotated[str | None, typer.Option("-i", "--stepbytes", metavar="SIZE", help="Or add this to it.")] = None,
    ranks: Annotated[str | None, typer.Option(metavar="N|HOSTS", help="The first N hosts, or these.")] = None,
    scenario: Annotated[str, typer.Option(metavar="NAME", help="Its fabric and servers.")] = "collectives-64gpu",
    against: Annotated[Path | None, typer.Option(metavar="LOG", help="Plot this nccl-tests log beside ours.")] = None,
) -> None:
    """Run a collective at a range of sizes, and print the table of nccl-tests."""
    from emu.nccl.log import read_log
    from emu.nccl.size_sweep import DEFAULT_BYTES, Series, read_op, read_size, sizes_between

    if len(options.variant or ()) > 1 or options.engine is Engine.BOTH:
        raise InputError("this command takes one variant and one engine at a time")
    op, notes = read_op(op), list[str]()
    first_bytes, last_bytes, step_bytes = (
        read_amount(flag, text, read_size) for flag, text in (("-b", first), ("-e", last), ("-i", step))
    )
    reading = read_log(against, op, notes) if against else None
    log = reading.log if reading else None
    series = Series(options.source(scenario), (options.variant and options.variant[0]) or None, op, options.changes())
    if ranks is not None:
        series.use_ranks(ranks)
    elif reading:
        series.place_like(reading, notes)
    if log and not (first or last or factor or step):
        sizes = _affordable(series, log, notes)
    else:
        first_bytes = first_bytes or min(last_bytes or DEFAULT_BYTES, DEFAULT_BYTES)
        sizes = series.rounded(sizes_between(first_bytes, last_bytes or first_bytes, factor, step_bytes))
    experiment = Experiment(series.source_for(sizes), (), series.settings, None)
    (engine,) = select_engines(options.engine.value, auto=SIM)
    seeds = 1 if options.seeds is None else options.seeds
    runner = Runner(experiment, engine.name, seeds, options.dilation, options.capture())
    runner.result.nccl_log = log
    if engine.in_virtual_time:  # the runner announces the time of any other
        wall_s = seeds * sum(engine.estimate(plan).wall_s for plan in runner.plans)
        notes.append(f"Expected time: about {wall_time(wall_s)}.")
    with TerminalProgress() as progress:
        for note in notes:
            progress.note(note)
    carry_out(runner, options, _print_table)


def _affordable(series: "Series", log: NcclLog, notes: list[str]) -> list[int]:
    """The log's own sizes, from the smallest, for as long as they are quick."""

    sizes, total_s = series.rounded([row.size_bytes for row in log.rows]), 0.0
    for count, size_bytes in enumerate(sizes):
        try:
            total_s += SIM.estimate(series.load(size_bytes).plan).wall_s
        except InputError:
            if not count:
                raise
            total_s = float("inf")
        if count and (total_s > _LONGEST_UNASKED_S or count == MAX_VARIANTS):
            notes.append(f"The log's last {counted(len(sizes) - count, 'size')} would take long: ask with -b and -e.")
            return sizes[:count]
    return sizes


def _print_table(console: Console, result: StoredResult) -> None:
    from emu.nccl.table import table_lines

    for line in table_lines(result):
        print_line(console, line)
    if result.incomplete_notice:
        print_line(console, f"# {result.incomplete_notice}")

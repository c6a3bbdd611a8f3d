"""`emu sweep`."""

from contextlib import nullcontext
from typing import Annotated

import typer

from emu.cli.main import INTERRUPTED
from emu.cli.shared.options import Jobs, RunOptions, ScenarioName, with_options
from emu.cli.shared.output import FAILED
from emu.cli.shared.progress import TerminalProgress
from emu.engines.registry import SIM, select_engines
from emu.errors import InputError


@with_options
def sweep(
    options: RunOptions,
    scenario: ScenarioName,
    over: Annotated[
        list[str] | None, typer.Option(metavar="KEY=V1,V2,...", help="A key and its values; repeatable.")
    ] = None,
    jobs: Jobs = None,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")] = None,
    shard: Annotated[str, typer.Option(metavar="I/N", help="Run only the Ith of N parts of the grid.")] = "1/1",
) -> None:
    """Run every combination of some settings. Started again, it goes on where it stopped."""
    from emu.cli.shared import studies
    from emu.runner.dask_pool import DaskPool
    from emu.studies.sweep.grid import Grid, read_axes, read_shard
    from emu.studies.sweep.sweeper import Sweeper

    if not over and not options.seeds:
        raise InputError("there is nothing to sweep: give --over KEY=V1,V2,..., or --seeds N")
    job = studies.job_of(options, scenario)
    engines = select_engines(options.engine.value, auto=SIM)
    real_time_engines = [engine for engine in engines if not engine.in_virtual_time]
    if scheduler and (real_time_engines or options.capture() or jobs):
        raise InputError("--scheduler runs on sim, on all its workers, with no capture: leave out what says otherwise")
    names = [engine.name for engine in engines]
    sweeper = Sweeper(Grid(job, read_axes(over or []), names, options.seeds or 1), read_shard(shard))
    for engine in real_time_engines:
        engine.estimate(sweeper.plan, options.dilation)  # refuses now what this machine cannot run
    with sweeper.folder(options.out) if options.writes_files else nullcontext() as folder:
        try:
            with TerminalProgress() as progress:
                for note in sweeper.plan.notes:
                    progress.note(note)
                local = None if scheduler else studies.workers_for(bool(real_time_engines), jobs, progress)
                with local or DaskPool(scheduler or "", progress) as workers:
                    sweeper.run(workers, folder, options.capture(), progress)
        except KeyboardInterrupt:
            progress.note("Interrupted." + " The same command goes on from here." * bool(folder))
            studies.present(sweeper.record(), folder, options.as_json)
            raise typer.Exit(INTERRUPTED) from None
        studies.present(sweeper.record(), folder, options.as_json)
    if sweeper.failures:
        raise typer.Exit(FAILED)

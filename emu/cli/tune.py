"""`emu tune`."""

from contextlib import nullcontext
from enum import Enum
from typing import Annotated

import typer

from emu.cli.shared.options import Jobs, OwnTrafficOnly, RunOptions, with_options
from emu.cli.shared.output import FAILED
from emu.cli.shared.progress import TerminalProgress
from emu.errors import InputError
from emu.results.storage import new_result_folder, unique_slugs
from emu.scenario.units import parse_probability

_SEEDS = 2


class Aim(str, Enum):
    ANY = "any"
    BUSBW = "busbw"
    STEP_TIME = "step-time"


@with_options
def tune(
    options: RunOptions,
    scenarios: Annotated[
        list[str], typer.Argument(metavar="SCENARIO...", help="Files or shipped names: one set of values for all.")
    ],
    trials: Annotated[int, typer.Option(metavar="N", min=1, max=10_000, help="How many points to try.")] = 48,
    tolerance: Annotated[str, typer.Option(metavar="P", help="How much worse any workload may get.")] = "5%",
    goal: Annotated[Aim, typer.Option(help="What must improve: any workload, or your own job.")] = Aim.ANY,
    dcqcn: Annotated[bool, typer.Option("--dcqcn", help="Search the NICs' steps and timers too.")] = False,
    own_traffic_only: OwnTrafficOnly = False,
    jobs: Jobs = None,
) -> None:
    """Search for ECN thresholds that speed up some traffic and slow none, or that cure drops or harmful pauses."""
    from emu.cli.shared import studies
    from emu.studies.tune.tuner import TuneOptions, Tuner

    try:
        given_up = parse_probability(tolerance)
    except ValueError as error:
        raise InputError(f"--tolerance: {error}") from None
    if not 0 < given_up <= 0.5:
        raise InputError(f"--tolerance {tolerance}: use a percentage above 0, and at most 50%")
    bases = [studies.job_of(options, scenario) for scenario in scenarios]
    seeds = options.seeds or _SEEDS
    tuner = Tuner(
        bases, TuneOptions(trials, seeds, given_up, dcqcn, goal.value, options.engine.value, own_traffic_only)
    )
    with new_result_folder(options.out, f"{tuner.name} tune") if options.writes_files else nullcontext() as folder:
        stems = unique_slugs(tuner.names)
        captures = [studies.captured(job, options, folder, stem) for job, stem in zip(bases, stems, strict=True)]
        with TerminalProgress() as progress, studies.workers_for(False, jobs, progress) as workers:
            record = tuner.run(workers, progress, captures)
        studies.present(record, folder, options.as_json)
    if record.outcome == "not-confirmed":
        raise typer.Exit(FAILED)

"""`emu check`."""

from contextlib import nullcontext
from typing import Annotated

import typer

from emu.cli.shared.options import Engine, Jobs, OwnTrafficOnly, RunOptions, ScenarioName, with_options
from emu.cli.shared.output import FAILED
from emu.cli.shared.progress import TerminalProgress
from emu.engines.registry import ENGINES
from emu.errors import InputError
from emu.results.storage import new_result_folder

_SEEDS = 3


@with_options
def check(
    options: RunOptions,
    scenario: ScenarioName,
    proposed: Annotated[
        list[str] | None,
        typer.Option(metavar="[TIER=]FILE", help="Tomorrow's configuration, to set beside today's; repeatable."),
    ] = None,
    formulas_only: Annotated[bool, typer.Option("--formulas-only", help="Run no experiment.")] = False,
    own_traffic_only: OwnTrafficOnly = False,
    jobs: Jobs = None,
) -> None:
    """Judge ECN thresholds, headroom and buffers, by formula and by experiment. Exits 1 on a failure."""
    from emu.cli.shared import studies
    from emu.studies.check.checker import Checker
    from emu.vendors.apply.config_files import ConfigFiles

    if options.engine is Engine.BOTH:
        raise InputError("--engine both: a check runs on one engine: choose sim or netns")
    files = tomorrow = None
    if proposed:
        files = ConfigFiles(options.switch_config or [], options.nic_config, options.unit_sizes())
        tomorrow = studies.job_of(options, scenario, files.with_proposal(proposed))
    today = studies.job_of(options, scenario, files)
    in_real_time = not ENGINES[today.engine].in_virtual_time
    checker = Checker(today, tomorrow, options.seeds or _SEEDS, not formulas_only, own_traffic_only)
    with new_result_folder(options.out, f"{checker.name} check") if options.writes_files else nullcontext() as folder:
        with TerminalProgress() as progress, studies.workers_for(in_real_time, jobs, progress) as workers:
            checker.announce(workers, progress)
            checker.run(workers, progress, lambda job, stem: studies.captured(job, options, folder, stem))
        record = checker.record()
        studies.present(record, folder, options.as_json)
    if record.deciding.verdict == "fail":
        raise typer.Exit(FAILED)

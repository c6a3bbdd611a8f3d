"""`emu run`."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import Annotated

import typer
from rich.console import Console

from emu.cli.main import INTERRUPTED
from emu.cli.shared.live import LiveProgress
from emu.cli.shared.options import RunOptions, ScenarioName, with_options
from emu.cli.shared.output import FAILED, print_json
from emu.cli.shared.progress import TerminalProgress
from emu.errors import CannotRunError, EmuError
from emu.planner.experiment import Experiment
from emu.report.terminal import make_console, print_line, print_result
from emu.result_schema.result import StoredResult
from emu.results.aggregate import json_document
from emu.results.storage import ResultFolder, new_result_folder
from emu.runner.background import BackgroundWorker
from emu.runner.runner import Runner
from emu.runner.spec import RunSpec

Show = Callable[[Console, StoredResult], None]


@with_options
def run(
    options: RunOptions,
    scenario: ScenarioName,
    live: Annotated[bool, typer.Option("--live", help="Show rates, queues and pauses as they move.")] = False,
) -> None:
    """Run a scenario, and report who got how much bandwidth, who was paused, and why."""
    source, changes = options.source(scenario), options.changes()
    experiment = Experiment(source, options.variant or (), changes, None)
    seeds = 1 if options.seeds is None else options.seeds
    runner = Runner(experiment, options.engine.value, seeds, options.dilation, options.capture())
    runner.lookahead = second_core = BackgroundWorker(RunSpec(source, source.variant_names[0], tuple(changes)))
    with second_core:
        carry_out(runner, options, print_result, live)


def carry_out(runner: Runner, options: RunOptions, show: Show, live: bool = False) -> None:
    """Run, store and present, and end with the exit status that the runs deserve."""
    as_json, dilation = options.as_json, options.dilation
    with new_result_folder(options.out, runner.result.name) if options.writes_files else nullcontext() as folder:
        try:
            with _live_progress() if live else TerminalProgress() as progress:
                runner.run(folder, progress)
        except KeyboardInterrupt:
            runner.keep_finished()
            print_line(make_console(stderr=True), f"Interrupted. Finished runs kept: {len(runner.result.runs)}.")
            _present(runner.result, folder, as_json, show)
            raise typer.Exit(INTERRUPTED) from None
        except EmuError:
            if runner.result.runs:
                _present(runner.result, folder, as_json, show)
            raise
        _present(runner.result, folder, as_json, show)
    invalid = next((each for each in runner.result.runs if not each.valid), None)
    if invalid:
        advice = "give the machine less else to do, or " + ("raise" if dilation else "set a higher") + " --dilation"
        raise CannotRunError(f"the run of {invalid.variant} is invalid: {invalid.faults[0]}. To mend that, {advice}")
    if not all(each.passed for each in runner.result.runs):
        raise typer.Exit(FAILED)


def _live_progress() -> LiveProgress | TerminalProgress:
    if make_console(stderr=True).is_terminal:
        return LiveProgress()
    print_line(make_console(stderr=True), "--live needs a terminal, so this runs without it.")
    return TerminalProgress()


def _present(result: StoredResult, folder: ResultFolder | None, as_json: bool, show: Show) -> None:
    console = make_console(stderr=as_json)
    result, report = result.settled(), None
    try:
        if folder and result.runs:
            folder.save(result)
            from emu.report.files import write_reports  # matplotlib takes a second to import

            report = write_reports(result, folder)
    finally:
        if as_json:
            print_json(json_document(result))
        elif result.runs:
            show(console, result)
    if report:
        print_line(console, f"\nReport: {report}")

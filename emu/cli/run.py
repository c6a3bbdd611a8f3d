"""`emu run`."""

from contextlib import closing
from typing import Annotated

import typer

from emu.cli.shared.options import RunOptions, ScenarioArgument, expand_options
from emu.report.terminal import print_result


@expand_options
def run(
    options: RunOptions,
    scenario: ScenarioArgument,
    live: Annotated[
        bool, typer.Option("--live", help="Show rates, queues and pauses in the terminal while the run goes on.")
    ] = False,
) -> None:
    """Run a scenario, and explain the result.

    Reports each flow's bandwidth and each port's queue, ECN marks, PFC pauses and drops, and says what caused them.
    Saves the result, its plots and an HTML report under results/. Exits with 1 if an expectation is not met or traffic
    is left unfinished.

    \b
    Examples:
      emu run incast-6to1
      emu run mine.yaml --engine sim --set switch.ecn.kmin=50KB --pcap
    """
    from emu.cli.shared.runs import run_and_report
    from emu.planner.experiment import Experiment
    from emu.runner.lookahead import WorkerLookahead
    from emu.runner.runner import Runner
    from emu.runner.spec import RunSpec

    source, changes = options.source(scenario), options.setting_changes()
    experiment = Experiment(source, options.variant or (), changes, None)
    seeds = 1 if options.seeds is None else options.seeds
    runner = Runner(experiment, options.engine.value, seeds, options.dilation, options.capture())
    runner.lookahead = lookahead = WorkerLookahead(RunSpec(source, source.variant_names[0], tuple(changes)))
    with closing(lookahead):
        run_and_report(runner, options, print_result, live)

"""Starts `emu shell`: plans an endless run, picks its dilation, and opens the session in new namespaces."""

from collections.abc import Callable, Sequence

from emu.engines.base import raise_if_refused
from emu.engines.netns.cpus import claim_cpu
from emu.engines.netns.engine import NetnsEngine
from emu.engines.netns.isolation import run_at_terminal
from emu.engines.netns.limits import max_dilation
from emu.engines.netns.preflight.sizing import estimate_setup_s
from emu.planner.experiment import plan_variants
from emu.report.terminal import make_console, print_line
from emu.scenario.source import ScenarioSource, Setting
from emu.shell.planning import plan_shell
from emu.wording import wall_time

_DILATION_MARGIN = 1.5  # leaves CPU time for flows that the user starts later


def launch_shell(source: ScenarioSource, variant: str, settings: Sequence[Setting], dilation: int | None) -> None:
    engine = NetnsEngine()
    scenario_plan = plan_variants(source, [variant], settings)[0].plan
    raise_if_refused(engine, scenario_plan)
    shell = plan_shell(source, variant, settings)
    raise_if_refused(engine, shell.plan)
    factor = engine.choose_dilation(scenario_plan, dilation, is_endless=True)
    if dilation is None:
        factor = min(round(factor * _DILATION_MARGIN), max_dilation(scenario_plan))
    print_line(make_console(stderr=True), f"Building the fabric, in about {wall_time(estimate_setup_s(shell.plan))}.")

    def open_session(take_over_interrupts: Callable[[], None]) -> None:
        from emu.shell.session import run_session  # imports Mininet, which only the child needs

        run_session(shell, factor, cpu, take_over_interrupts)

    with claim_cpu() as cpu:
        run_at_terminal(open_session)

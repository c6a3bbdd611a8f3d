"""`emu shell`."""

from emu.cli.shared.options import EngineChoice, RunOptions, ScenarioArgument, expand_options
from emu.errors import InputError
from emu.planner.experiment import plan_variants
from emu.report.terminal import make_console, print_line
from emu.runner.runner import check_options
from emu.wording import wall_time

_ROOM_FOR_MORE_FLOWS = 1.5


@expand_options
def shell(options: RunOptions, scenario: ScenarioArgument) -> None:
    """Explore a running fabric from Mininet's prompt.

    Builds the scenario's fabric in Linux network namespaces, which needs root. At the prompt you can ping, capture
    packets, start flows and change ECN thresholds.

    \b
    Example:
      sudo emu shell incast-6to1
    """
    from emu.engines.netns import engine
    from emu.engines.netns.cpus import claim_cpu
    from emu.engines.netns.isolation import run_at_terminal
    from emu.engines.netns.preflight import sizing
    from emu.shell.planning import plan_shell

    check_options(options.engine.value, 1, options.dilation)
    if options.engine in (EngineChoice.SIM, EngineChoice.BOTH):
        raise InputError("the shell needs real nodes, and so the netns engine. On sim, try: emu run --live")
    if options.as_json or options.out or options.seeds or options.capture() or len(options.variant or ()) > 1:
        raise InputError("the shell runs one variant on one seed, and stores nothing. To capture, use tcpdump in it")
    source = options.source(scenario)
    variant = (options.variant or source.variant_names)[0]
    own = plan_variants(source, [variant], options.setting_changes())[0].plan
    sizing.check_fits(own)
    planned = plan_shell(source, variant, options.setting_changes())
    sizing.check_fits(planned.plan)
    factor = engine.prepare(own, options.dilation, is_endless=True)
    if options.dilation is None:
        factor = min(round(factor * _ROOM_FOR_MORE_FLOWS), sizing.highest_dilation(own))
    print_line(make_console(stderr=True), f"Building the fabric, in about {wall_time(sizing.set_up_s(planned.plan))}.")
    with claim_cpu() as cpu:
        run_at_terminal("emu.shell.session:explore", planned, factor, cpu)

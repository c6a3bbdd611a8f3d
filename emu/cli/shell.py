"""`emu shell`."""

from emu.cli.shared.options import RunOptions, ScenarioArgument, expand_options
from emu.errors import InputError


@expand_options
def shell(options: RunOptions, scenario: ScenarioArgument) -> None:
    """Explore a running fabric from a prompt.

    Builds the scenario's fabric in Linux network namespaces, which needs root. The prompt is that of the Mininet
    emulator. There you can ping, capture packets, start flows and change ECN thresholds. The shell runs one variant on
    netns and saves no result, so it refuses --engine sim, --seeds, --out, --json and the --pcap options.

    \b
    Example:
      sudo emu shell incast-6to1
    """
    from emu.engines.registry import NETNS, select_engines
    from emu.runner.runner import check_options
    from emu.shell.launch import launch_shell

    check_options(options.engine.value, 1, options.dilation)
    if any(engine.in_virtual_time for engine in select_engines(options.engine.value, auto=NETNS)):
        raise InputError(
            "the shell needs real nodes, so it runs only on the netns engine. To watch a run on sim, use: emu run "
            "--live"
        )
    if options.as_json or options.out or options.seeds or options.capture() or len(options.variant or ()) > 1:
        raise InputError(
            "the shell runs one variant with one seed, and saves no result. To capture packets, run tcpdump at its "
            "prompt"
        )
    source = options.source(scenario)
    variant = (options.variant or source.variant_names)[0]
    launch_shell(source, variant, options.setting_changes(), options.dilation)

"""`emu list`."""

from rich.padding import Padding

from emu.cli.shared.output import JsonFlag, print_json
from emu.report.terminal import make_console, safe_text


def list_scenarios(as_json: JsonFlag = False) -> None:
    """List the scenarios that come with emu.

    Shows each scenario's name, variants and description. Give a name to `emu run` to run it.

    \b
    Example:
      emu list
    """
    from emu.scenario.fields import parse_text
    from emu.scenario.shipped import shipped_scenarios
    from emu.scenario.source import ScenarioSource

    scenarios = []
    for name, path in shipped_scenarios().items():
        source = ScenarioSource.from_file(str(path))
        description = source.tree(source.variant_names[0], ()).nearest(("description",)).to_python()
        scenarios.append((name, parse_text(description), source.variant_names, str(path)))
    if as_json:
        keys = ("name", "description", "variants", "path")
        print_json({"format": 1, "scenarios": [dict(zip(keys, scenario, strict=True)) for scenario in scenarios]})
        return
    console = make_console()
    for name, description, variant_names, _ in scenarios:
        console.print(safe_text(name, "bold"), safe_text(f"({', '.join(variant_names)})"))
        console.print(Padding(safe_text(description), (0, 0, 1, 2), expand=False))

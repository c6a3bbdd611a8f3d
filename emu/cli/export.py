"""`emu export`."""

from pathlib import Path
from typing import Annotated

import typer

from emu.cli.shared.options import UnitOptions, WritableSystem, expand_options
from emu.cli.shared.output import JsonFlag, print_json
from emu.report.terminal import make_console, print_line
from emu.vendors.registry import SWITCH_VENDORS


@expand_options
def export(
    options: UnitOptions,
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="A folder that `emu tune`, `emu check` or `emu run` wrote.")
    ],
    system: Annotated[
        WritableSystem, typer.Option("--to", help="The switch's operating system.", case_sensitive=False)
    ],
    rollback: Annotated[
        bool, typer.Option("--rollback", help="Print the configuration that undoes the change.")
    ] = False,
    port: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[PEER=]NAME",
            help="A port to configure, if no imported file names it. PEER says what the port is connected to. "
            "Repeatable.",
        ),
    ] = None,
    tier: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="Export the thresholds of this tier of switches only, such as leaf or spine."
        ),
    ] = None,
    variant: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="The variant to export from a result of `emu run`. The default is the first."
        ),
    ] = None,
    asic: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="For SONiC with several chips: print only this chip's file, such as asic0."),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Print a result's ECN thresholds as switch configuration.

    Prints the lines that give a switch's ports the thresholds in a stored result, in the syntax of the switch's
    operating system. It does not connect to the switch.

    \b
    Examples:
      emu export tuned --to sonic > change.json
      emu export tuned --to sonic --rollback > rollback.json
    """
    from emu.studies.export.change import change_in
    from emu.studies.export.exporter import Exporter, check_asic_option, select_asic
    from emu.studies.loading import load_study_or_result

    vendor = SWITCH_VENDORS[system.value]
    if asic:
        check_asic_option(vendor)
    exporter = Exporter(
        change_in(load_study_or_result(folder), variant), vendor, tier, port or [], options.unit_sizes()
    )
    exported = exporter.rollback() if rollback else exporter.forward()
    exported = select_asic(exported, vendor, asic) if asic else exported
    if as_json:
        groups = [{"ports": ports, "ecn": ramp and ramp._asdict()} for ports, ramp in exported.groups]
        ecn = groups[0]["ecn"] if len({ramp for _, ramp in exported.groups}) == 1 else None
        print_json(
            {
                "format": 1,
                "system": system.value,
                "lines": exported.lines,
                "ecn": ecn,
                "groups": groups,
                "notes": exported.notes,
            }
        )
        return
    print("\n".join(exported.lines))
    for note in exported.notes:
        print_line(make_console(stderr=True), note)

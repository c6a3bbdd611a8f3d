"""`emu export`."""

from pathlib import Path
from typing import Annotated

import typer

from emu.cli.shared.options import ScaleOptions, System, with_options
from emu.cli.shared.output import JsonFlag, print_json
from emu.errors import InputError
from emu.report.terminal import make_console, print_line


@with_options
def export(
    options: ScaleOptions,
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A folder that tune, check or run wrote.")],
    system: Annotated[System, typer.Option("--to", help="The switch's operating system.", case_sensitive=False)],
    rollback: Annotated[bool, typer.Option("--rollback", help="Print the lines that undo the change.")] = False,
    port: Annotated[
        list[str] | None,
        typer.Option(metavar="[PEER=]NAME", help="A port that no file names, and what it faces; repeatable."),
    ] = None,
    tier: Annotated[str | None, typer.Option(metavar="NAME", help="Only for these switches.")] = None,
    variant: Annotated[str | None, typer.Option(metavar="NAME", help="Of a run, instead of its first.")] = None,
    asic: Annotated[
        str | None, typer.Option(metavar="NAME", help="SONiC: only this ASIC's file, such as asic0.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Print the lines that give a switch's ports a result's ECN thresholds."""
    from emu.studies.export.change import change_in
    from emu.studies.export.exporter import Exporter, of_asic
    from emu.studies.storage import load_study_or_result

    if asic and system.value != "sonic":
        raise InputError("--asic is for --to sonic: leave it out")
    exporter = Exporter(
        change_in(load_study_or_result(folder), variant), system.value, tier, port or [], options.unit_sizes()
    )
    made = exporter.rollback() if rollback else exporter.forward()
    made = of_asic(made, asic) if asic else made
    if as_json:
        groups = [{"ports": ports, "ecn": ramp and ramp._asdict()} for ports, ramp in made.groups]
        ecn = groups[0]["ecn"] if len({ramp for _, ramp in made.groups}) == 1 else None
        print_json(
            {
                "format": 1,
                "system": system.value,
                "lines": made.lines,
                "ecn": ecn,
                "groups": groups,
                "notes": made.notes,
            }
        )
        return
    print("\n".join(made.lines))
    for note in made.notes:
        print_line(make_console(stderr=True), note)

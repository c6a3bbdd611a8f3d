"""`emu import`."""

from pathlib import Path
from typing import Annotated

import typer

from emu.cli.shared.options import ScaleOptions, System, with_options
from emu.cli.shared.output import JsonFlag, print_json
from emu.report.tables import import_table
from emu.report.terminal import make_console, print_bullets, print_table, safe_text


@with_options
def import_config(
    options: ScaleOptions,
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="A configuration. SONiC's may lie in several files.")
    ],
    system: Annotated[System | None, typer.Option("--from", help="Whose it is, if it is not to be detected.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Read ECN, PFC, DSCP maps and buffers from a switch's configuration, or DCQCN and the DSCP from a NIC's."""
    from emu.vendors.apply import documents
    from emu.vendors.apply.switch import ImportedSwitch
    from emu.vendors.base.model import NicConfig
    from emu.vendors.loading import read_config

    unit_sizes = options.unit_sizes()
    config, name = read_config(files, system and system.value), " + ".join(file.name for file in files)
    if isinstance(config, NicConfig):
        document = documents.nic_document(name, config)
    else:
        document = documents.switch_document(ImportedSwitch(name, config, unit_sizes))
    if as_json:
        print_json(document)
        return
    console = make_console()
    console.print(safe_text(name, "bold"), safe_text(f"({config.format})\n"))
    print_table(console, import_table(document), left_columns=3)
    if document["warnings"]:
        console.print(safe_text("\nWarnings", "bold"))
        print_bullets(console, document["warnings"], "yellow")

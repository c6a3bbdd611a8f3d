"""`emu import`."""

from pathlib import Path
from typing import Annotated

import typer

from emu.cli.shared.options import ReadableSystem, UnitOptions, expand_options
from emu.cli.shared.output import JsonFlag, print_json
from emu.report.terminal import make_console, print_bullets, print_table, safe_text
from emu.vendors.registry import SWITCH_VENDORS


@expand_options
def import_config(
    options: UnitOptions,
    files: Annotated[
        list[Path],
        typer.Argument(
            metavar="FILE...",
            help="A switch's or a NIC's configuration file. A SONiC configuration may be split over several files.",
        ),
    ],
    system: Annotated[
        ReadableSystem | None,
        typer.Option("--from", help="The switch's operating system. By default emu detects it from the file."),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Show what emu reads from a switch or NIC configuration.

    From a switch's configuration, emu reads the ECN thresholds, PFC settings, DSCP maps and buffers. From a NIC's, it
    reads the DCQCN parameters and the DSCP. It warns about lines that it does not understand. To use the file in a run,
    give it to --switch-config or --nic-config.

    \b
    Examples:
      emu import config_db.json
      emu import leaf.conf --from junos --queue-buffer 2MB
    """
    from emu.report.import_tables import import_table
    from emu.vendors.apply import documents
    from emu.vendors.apply.switch import ImportedSwitch
    from emu.vendors.base.config import NicConfig
    from emu.vendors.loading import read_config

    unit_sizes = options.unit_sizes()
    config, name = (
        read_config(files, SWITCH_VENDORS[system.value] if system else None),
        " + ".join(file.name for file in files),
    )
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

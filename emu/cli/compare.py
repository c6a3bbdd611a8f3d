"""`emu compare`."""

from pathlib import Path
from typing import Annotated

import typer

from emu.cli.shared.output import JsonFlag, print_json
from emu.report.terminal import make_console


def compare(
    folders: Annotated[list[Path], typer.Argument(metavar="DIR...", help="Folders that `emu run` wrote.")],
    as_json: JsonFlag = False,
) -> None:
    """Show stored results side by side.

    Prints the main figures of each result, and the settings in which the results differ.

    \b
    Example:
      emu run incast-6to1 --out before
      emu run incast-6to1 --set switch.ecn.kmin=50KB --out after
      emu compare before after
    """
    from emu.report.compare import comparison_document, print_comparison
    from emu.results.folders import load_result

    results = [load_result(folder) for folder in folders]
    if as_json:
        print_json(comparison_document(folders, results))
    else:
        print_comparison(make_console(), folders, results)

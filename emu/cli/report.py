"""`emu report`."""

from pathlib import Path
from typing import Annotated

import typer

from emu.cli.shared.output import JsonFlag, print_json
from emu.report.terminal import make_console, print_line, print_result


def report(
    folder: Annotated[
        Path,
        typer.Argument(metavar="DIR", help="A folder that `emu run`, `emu check`, `emu sweep` or `emu tune` wrote."),
    ],
    as_json: JsonFlag = False,
) -> None:
    """Show a stored result, and rebuild its report.

    Prints the result, and writes its plots, CSV files and HTML report again. Nothing is run.

    \b
    Example:
      emu run incast-6to1 --out first
      emu report first
    """
    from emu.cli.shared.studies import save_and_report
    from emu.report.json_output import json_document
    from emu.result_schema.result import StoredResult
    from emu.results.folders import ResultFolder
    from emu.studies.loading import load_study_or_result

    result, result_folder = load_study_or_result(folder), ResultFolder(folder if folder.is_dir() else folder.parent)
    if not isinstance(result, StoredResult):
        save_and_report(result, None if as_json else result_folder, as_json, is_stored=True)
        return
    if as_json:
        print_json(json_document(result))
        return
    from emu.report.files import write_reports  # matplotlib takes a second to import

    console = make_console()
    print_result(console, result)
    print_line(console, f"\nReport: {write_reports(result, result_folder)}")

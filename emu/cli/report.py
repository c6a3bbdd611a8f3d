"""`emu report`."""

from pathlib import Path
from typing import Annotated

import typer

from emu.cli.shared.output import JsonFlag, print_json
from emu.report.terminal import make_console, print_line, print_result
from emu.result_schema.result import StoredResult
from emu.results.aggregate import json_document
from emu.results.storage import ResultFolder


def report(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A folder that run, check, sweep or tune wrote.")],
    as_json: JsonFlag = False,
) -> None:
    """Show a stored result, and draw its plots, CSV and HTML again."""
    from emu.cli.shared.studies import present
    from emu.studies.storage import load_study_or_result

    result, home = load_study_or_result(folder), ResultFolder(folder if folder.is_dir() else folder.parent)
    if not isinstance(result, StoredResult):
        present(result, None if as_json else home, as_json, is_stored=True)
        return
    if as_json:
        print_json(json_document(result))
        return
    from emu.report.files import write_reports  # matplotlib takes a second to import

    console = make_console()
    print_result(console, result)
    print_line(console, f"\nReport: {write_reports(result, home)}")

"""`emu compare`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from emu.cli.shared.output import JsonFlag, print_json
from emu.report.tables import ABSENT, Table
from emu.report.terminal import make_console, print_bullets, print_side_by_side, print_table
from emu.results.aggregate import RunGroup, group_runs, json_document
from emu.results.differences import differing_settings
from emu.results.storage import load_result

_MOST_SETTINGS = 30


def compare(
    folders: Annotated[list[Path], typer.Argument(metavar="DIR...", help="Folders that `emu run` wrote.")],
    as_json: JsonFlag = False,
) -> None:
    """Set stored results side by side, with the settings in which they differ."""
    results = [load_result(folder) for folder in folders]
    if as_json:
        briefs: list[dict[str, Any]] = [
            {"folder": str(folder), "complete": result.complete} | run
            for folder, result in zip(folders, results, strict=True)
            for run in json_document(result)["runs"]
        ]
        print_json(
            {
                "format": 1,
                "runs": briefs,
                "differences": differing_settings([run for result in results for run in result.runs]),
            }
        )
        return
    console = make_console()
    numbered = [[f"{number}:", str(folder)] for number, folder in enumerate(folders, 1)]
    print_table(console, Table(["", "Folder"], numbered), left_columns=2)
    for number, result in enumerate(results, 1):
        if result.incomplete_notice:
            print_bullets(console, [result.incomplete_notice], "bold red", f"{number}: ")
    groups = [
        RunGroup(f"{number}: {group.label}", group.runs, result.complete)
        for number, result in enumerate(results, 1)
        for group in group_runs(result.runs)
    ]
    print_side_by_side(console, groups)
    differences = differing_settings([group.runs[0] for group in groups])
    rows = [
        [key, *(ABSENT if value is None else str(value) for value in values)] for key, values in differences.items()
    ]
    if len(rows) > _MOST_SETTINGS:
        rows[_MOST_SETTINGS:] = [[f"and {len(rows) - _MOST_SETTINGS} more: see --json"]]
    if rows:
        console.print()
        print_table(console, Table(["Setting", *(group.label for group in groups)], rows))

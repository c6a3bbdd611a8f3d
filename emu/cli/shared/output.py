"""The --json option, and printing a JSON document."""

import json
import re
from typing import Annotated, Any

import typer
from pydantic_core import to_json

JsonFlag = Annotated[
    bool, typer.Option("--json", help="Print one JSON document instead of tables. Progress goes to standard error.")
]


def print_json(document: Any) -> None:
    """Print ASCII only, which every console accepts. pydantic indents a large result four times as fast as `json`."""
    try:
        text = to_json(document, indent=1).decode()
    except ValueError:  # a file name that is not valid Unicode
        text = json.dumps(document, indent=1)
    print(re.sub(r"[^\0-\x7f]", lambda character: json.dumps(character[0])[1:-1], text))

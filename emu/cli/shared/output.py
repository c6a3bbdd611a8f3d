"""What several commands share."""

import json
import re
from typing import Annotated, Any

import typer
from pydantic_core import to_json

FAILED = 1
JsonFlag = Annotated[bool, typer.Option("--json", help="Print one JSON document instead of tables.")]


def print_json(document: Any) -> None:
    """In ASCII, which every console takes. The json module indents a large result four times as slowly."""
    try:
        text = to_json(document, indent=1).decode()
    except ValueError:  # a file's name that is no valid Unicode
        text = json.dumps(document, indent=1)
    print(re.sub(r"[^\0-\x7f]", lambda letter: json.dumps(letter[0])[1:-1], text))

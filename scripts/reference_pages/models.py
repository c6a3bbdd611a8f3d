"""Reads the keys of a pydantic model, and lays them out as Markdown tables.

A model's docstring is an introduction, and then for its keys lines such as `key, other_key: what they mean`.
"""

import inspect
import re
import sys
from typing import Annotated, get_args, get_origin

from pydantic import BaseModel

from emu.scenario.schema.scenario import ListedLink

MADE = "`scripts/reference` makes this page from the code."


def described(model):
    """Its introduction, and each group of keys with its meaning."""
    introduction, _, rest = inspect.getdoc(model).partition("\n\n")
    rows = [line.split(": ", 1) for line in re.sub(r"\n +", " ", rest).splitlines()]
    meanings = {tuple(keys.split(", ")): meaning for keys, meaning in rows}
    if odd := {key for keys in meanings for key in keys} ^ set(keys_of(model)):
        sys.exit(f"The docstring and the fields of {model.__name__} differ in {', '.join(sorted(odd))}")
    return " ".join(introduction.split()), meanings


def keys_of(model):
    return {field.alias or name: field for name, field in model.model_fields.items()}


def parts_of(field):
    """Every type, container and validator in its annotation."""
    parts = [field.annotation, *field.metadata]
    for part in parts:
        parts += get_args(part)
    return [getattr(part, "func", part) for part in parts if get_origin(part) is not Annotated]


def inner_model(field):
    return next((part for part in parts_of(field) if type(part) is type(BaseModel) and part is not ListedLink), None)


def container_of(field):
    return next((get_origin(part) for part in parts_of(field) if get_origin(part) in (list, dict, tuple)), None)


def sections(model, path):
    yield path, model
    for key, field in keys_of(model).items():
        if inner := inner_model(field):
            yield from sections(
                inner, f"{path}.{key}".lstrip(".") + {list: "[]", dict: ".*"}.get(container_of(field), "")
            )


def page(title, opening, root, header, row):
    lines, seen = [f"# {title}", "", f"{opening} {MADE}"], {}
    for path, model in sections(root, ""):
        lines += ["", f"## `{path}`" if path else "## The top level", ""]
        if model in seen:
            lines.append(f"As `{seen[model]}`.")
            continue
        seen[model] = path
        introduction, meanings = described(model)
        lines += [introduction, "", f"| {' | '.join(header)} |", "|---" * len(header) + "|"]
        for keys, meaning in meanings.items():
            lines.append(
                "| " + " | ".join([", ".join(f"`{key}`" for key in keys), *row(model, keys[0]), meaning]) + " |"
            )
    return "\n".join([*lines, ""])

"""docs/scenario.schema.json"""

import json
from typing import Any

from emu.scenario import fields
from emu.scenario.schema.scenario import Scenario
from reference_pages.models import container_of, described, inner_model, keys_of, parts_of

SCALAR = {"type": ["string", "number", "boolean", "null"]}


def schema_of(model):
    meanings = {key: meaning for keys, meaning in described(model)[1].items() for key in keys}
    properties = {key: {"description": meanings[key]} | value_schema(field) for key, field in keys_of(model).items()}
    return {"type": ["object", "null"], "properties": properties, "additionalProperties": False}


def value_schema(field):
    """Keys and choices are checked. Units and ranges are left to emu, as are the dotted keys of variants."""
    parts, inner, container = parts_of(field), inner_model(field), container_of(field)
    if inner and container:
        own = schema_of(inner)
        several = {"type": "array", "items": own} if container is list else {"additionalProperties": own}
        return {"anyOf": [several, own]} if container is list else several
    if inner:
        return schema_of(inner) | {"type": ["object", "null", *["string", "boolean"] * (type(None) in parts)]}
    if choices := next((part for part in parts if isinstance(part, fields.Choices)), None):
        return {"enum": [*choices.names, None]}
    return SCALAR if not container and Any not in parts and {int, float, bool, str} & set(parts[:8]) else {}


def render():
    schema = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "An emu scenario"}
    return json.dumps(schema | schema_of(Scenario) | {"required": ["fabric", "traffic"]}) + "\n"

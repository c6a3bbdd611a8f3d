"""Writes docs/scenario.schema.json, which gives an editor completion and checks.

The schema checks keys and choices. Units, ranges and the dotted keys of variants are left to emu.
"""

import json
from typing import Any

from emu.scenario import fields
from emu.scenario.schema.scenario import Scenario
from reference_pages.scenario_models import descriptions_of, introduction_of, keys_of, specific_keys_of

SCALAR = {"type": ["string", "number", "boolean", "null"]}


def render():
    schema = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "An emu scenario"}
    schema |= _map_schema(keys_of(Scenario)) | {"required": ["fabric", "traffic"]}
    schema["definitions"] = {key.name: _union_schema(key.union) for key in keys_of(Scenario) if key.union}
    return json.dumps(schema) + "\n"


def _map_schema(keys):
    return {"type": ["object", "null"], "properties": _properties(keys), "additionalProperties": False}


def _properties(keys):
    return {key.name: {"description": key.description} | _value_schema(key) for key in keys}


def _value_schema(key):
    if key.model and key.container:
        entry = {"$ref": f"#/definitions/{key.name}"} if key.union else _map_schema(keys_of(key.model))
        if key.container is list:
            return {"anyOf": [{"type": "array", "items": entry}, entry]}
        return {"additionalProperties": entry}
    if key.model:
        takes_on_and_off = fields.ON_OFF_OR_MAP.func in key.parts
        types = ["object", "null", *["string", "boolean"] * takes_on_and_off]
        return _map_schema(keys_of(key.model)) | {"type": types}
    if choices := key.part(fields.Choices):
        return {"enum": [*choices.names, None]}
    is_scalar = not key.container and Any not in key.parts and any(cls in key.parts for cls in (int, float, bool, str))
    return SCALAR if is_scalar else {}


def _union_schema(union):
    """The common keys, and for each value of the tag the keys that it adds."""
    tag = {
        "description": descriptions_of(union.base)[union.tag_key],
        "enum": list(union.classes),
        "enumDescriptions": [introduction_of(model) for model in union.classes.values()],
    }
    common = {union.tag_key: tag} | _properties(keys_of(union.base, union))
    specific = {name: _properties(specific_keys_of(model, union)) for name, model in union.classes.items()}
    any_specific = {key: {} for properties in specific.values() for key in properties}
    cases = []
    for name, properties in specific.items():
        condition = {"properties": {union.tag_key: {"const": name}}}
        if union.classes[name] is not union.default:
            condition["required"] = [union.tag_key]
        # Another class's key may be null. Under `patternProperties`, an editor does not offer it for completion.
        foreign = "|".join(key for key in any_specific if key not in properties)
        then = {
            "properties": {key: {} for key in common} | properties,
            "patternProperties": {f"^({foreign})$": {"type": "null", "errorMessage": f"{name} does not take this key"}},
            "additionalProperties": False,
        }
        cases.append({"if": condition, "then": then})
    required = {} if union.default else {"required": [union.tag_key]}
    return {"type": ["object", "null"], "properties": common, "allOf": cases} | required

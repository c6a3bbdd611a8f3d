"""docs/reference/scenario-keys.md"""

import inspect

from emu.scenario import fields, units
from emu.scenario.schema.scenario import Scenario
from reference_pages.models import container_of, inner_model, keys_of, page, parts_of

KINDS = {units.parse_probability: "0 to 100%", fields.parse_flag: "`true`, `false`"}


def takes(field):
    for part in parts_of(field) if not inner_model(field) and container_of(field) is not dict else ():
        if isinstance(part, fields.Choices):
            return ", ".join(f"`{name}`" for name in part.names)
        if isinstance(part, fields.Bounds):
            return " to ".join(
                f"{end:.3g}" if isinstance(end, float) else part.show(end) for end in (part.low, part.high)
            )
        if inspect.isfunction(part) and part in KINDS:
            return KINDS[part]
    return ""


def default_of(model, key):
    field = keys_of(model)[key]
    if field.is_required():
        return "required" if (model, key) != (Scenario, "name") else ""
    name = next(name for name, each in model.model_fields.items() if each is field)
    value = model.model_construct().model_dump(mode="json", include={name})[name]
    value = value.get("name") if isinstance(value, dict) else value
    return "" if value in (None, "", []) else f"`{value:g}`" if isinstance(value, float) else f"`{value}`"


def render():
    return page(
        "Scenario keys",
        "[Scenarios](../guides/scenarios.md) has the file's rules. A default that depends on the pattern is in brackets.",
        Scenario,
        ["Key", "Takes", "Default", "Meaning"],
        lambda model, key: [takes(keys_of(model)[key]), default_of(model, key)],
    )

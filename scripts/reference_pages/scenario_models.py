"""Reads the keys of a scenario from the schema's classes.

A class's docstring is an introduction, a blank line, and then a line `key: what it sets` for each key. A subclass
inherits the descriptions of its base classes, and may replace them.
"""

import inspect
import re
import sys
from dataclasses import dataclass
from typing import Annotated, get_args, get_origin

from emu.scenario.fields import SchemaModel
from emu.scenario.schema.fabric import ListedLink
from emu.scenario.tagged_union import TaggedUnion


@dataclass(frozen=True)
class Key:
    name: str
    description: str
    is_required: bool
    default: object  # as a scenario file would write it
    parts: list  # every type, container and validator in the field's annotation

    def part(self, cls):
        return next((part for part in self.parts if isinstance(part, cls)), None)

    @property
    def container(self):
        return next((get_origin(part) for part in self.parts if get_origin(part) in (list, dict, tuple)), None)

    @property
    def union(self):
        """For `traffic` and `faults`, the classes that an entry may have."""
        return self.part(TaggedUnion)

    @property
    def model(self):
        """The class of the map that the key holds. A listed link is written as a list, and so does not count."""
        models = (part for part in self.parts if type(part) is type(SchemaModel) and part is not ListedLink)
        return next(models, None)


def introduction_of(model):
    if not model.__doc__:
        sys.exit(f"{model.__name__} needs a docstring")
    return " ".join(inspect.cleandoc(model.__doc__).partition("\n\n")[0].split())


def descriptions_of(model):
    descriptions = {}
    for cls in reversed(model.__mro__):
        if issubclass(cls, SchemaModel) and cls.model_fields and cls.__doc__:
            lines = re.sub(r"\n +", " ", inspect.cleandoc(cls.__doc__).partition("\n\n")[2]).splitlines()
            descriptions |= dict(line.split(": ", 1) for line in lines)
    return descriptions


def keys_of(model, union=None):
    """A class's keys. Give `union` for a class that belongs to one, whose docstrings also describe the tag."""
    descriptions, fields = descriptions_of(model), model.fields_by_key()
    if mismatched := (descriptions.keys() - {union and union.tag_key}) ^ fields.keys():
        sys.exit(f"The docstring and the fields of {model.__name__} differ in {', '.join(sorted(mismatched))}")
    defaults = model.model_construct().model_dump(mode="json", by_alias=True, warnings=False)
    return [
        Key(name, descriptions[name], field.is_required(), defaults.get(name), _parts_of(field))
        for name, field in fields.items()
    ]


def specific_keys_of(model, union):
    """The keys that one pattern or kind of fault has beyond the common ones."""
    keys = {key.name: key for key in keys_of(model, union) if key.name not in union.base.fields_by_key()}
    return [keys[name] for name in union.in_stored_order(list(keys))]


def _parts_of(field):
    parts = [field.annotation, *field.metadata]
    for part in parts:
        parts += get_args(part)
    return [getattr(part, "func", part) for part in parts if get_origin(part) is not Annotated]

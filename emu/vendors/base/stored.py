"""Converts markings and queuing policies to and from the plain data that a result stores for `emu export`."""

from dataclasses import asdict
from functools import cache
from typing import Any

from pydantic import ConfigDict, TypeAdapter

from emu.vendors.base.model import Marking
from emu.vendors.base.queuing import QueuingPolicies

# The fields whose key in the stored format is not their name.
_STORED_KEYS = {"vendor_data": "address", "interface": "place", "is_explicit": "is_own", "is_replaceable": "is_movable"}


def to_stored(value: Marking | QueuingPolicies | None) -> dict[str, Any] | None:
    if value is None:
        return None
    return asdict(value, dict_factory=lambda fields: {_stored_key(name): content for name, content in fields})


def load_marking(stored: dict[str, Any] | None) -> Marking | None:
    marking: Marking | None = _adapter(Marking).validate_python(stored)
    return marking


def load_queuing(stored: dict[str, Any] | None) -> QueuingPolicies:
    return _adapter(QueuingPolicies).validate_python(stored) or QueuingPolicies()


def _stored_key(field_name: str) -> str:
    return _STORED_KEYS.get(field_name, field_name)


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind | None, config=ConfigDict(alias_generator=_stored_key))

"""Writes the Python form of the enums and structures in an object's DWARF. scripts/build-bpf runs it on switch.h.

Usage: bpf_layout.py OBJECT OUTPUT
"""

import ctypes
import struct
import sys
from pathlib import Path
from typing import Any

from elftools.dwarf.die import DIE
from elftools.elf.elffile import ELFFile

HEADING = '''"""The constants and structures that Python shares with the BPF program. switch.h explains each one.

Generated from switch.h by scripts/build-bpf: do not edit.
"""

import ctypes
import struct
'''
# Reports are unpacked for every packet, and struct.Struct is much faster at that than ctypes.
PACKED_SUFFIXES = ("_header", "_body", "_key")
INTEGERS = {"__s64": ("c_int64", "q"), "__u32": ("c_uint32", "I"), "__u16": ("c_uint16", "H"), "__u8": ("c_uint8", "B")}


def attribute(entry: DIE, name: str) -> Any:
    return entry.attributes[f"DW_AT_{name}"].value


def name_of(entry: DIE) -> str:
    return attribute(entry, "name").decode()


def type_of(entry: DIE) -> DIE:
    return entry.get_DIE_from_attribute("DW_AT_type")


def class_name(structure: DIE) -> str:
    return name_of(structure).title().replace("_", "")


def array_length(array: DIE) -> int:
    (dimension,) = array.iter_children()
    return attribute(dimension, "count")


def ctypes_type(c_type: DIE) -> str:
    if c_type.tag == "DW_TAG_array_type":
        return f"{ctypes_type(type_of(c_type))} * {array_length(c_type)}"
    return class_name(c_type) if c_type.tag == "DW_TAG_structure_type" else f"ctypes.{INTEGERS[name_of(c_type)][0]}"


def struct_format(member: DIE) -> str:
    """An array is unpacked as bytes, and a member named `padding` is skipped."""
    c_type, is_padding = type_of(member), name_of(member) == "padding"
    is_array = c_type.tag == "DW_TAG_array_type"
    code = INTEGERS[name_of(type_of(c_type) if is_array else c_type)][1]
    if not is_array and not is_padding:
        return code
    size_bytes = struct.calcsize(code) * (array_length(c_type) if is_array else 1)
    return f"{size_bytes}{'x' if is_padding else 's'}"


def write_enum(enum: DIE) -> str:
    values = [(name_of(entry), attribute(entry, "const_value")) for entry in enum.iter_children()]
    return "".join(f"{name} = {value if value < 0x8000 else f'0x{value:X}'}\n" for name, value in values)


def write_packed(structure: DIE) -> str:
    members = list(structure.iter_children())
    layout = "".join(map(struct_format, members))
    return f'{name_of(structure).upper()} = struct.Struct("{layout}")  # {", ".join(map(name_of, members))}\n'


def write_class(structure: DIE) -> str:
    """Empty `__slots__` make assigning to a misspelt field an error, where ctypes would add an attribute."""
    members = structure.iter_children()
    fields = "".join(f'        ("{name_of(member)}", {ctypes_type(type_of(member))}),\n' for member in members)
    return f"\nclass {class_name(structure)}(ctypes.Structure):\n    __slots__ = ()\n    _fields_ = (\n{fields}    )\n"


def check_sizes(source: str, packed: list[DIE], classes: list[DIE]) -> None:
    """Fail if Python lays out any structure differently from the compiler."""
    module: dict[str, Any] = {}
    exec(source, module)
    for structure in packed:
        assert module[name_of(structure).upper()].size == attribute(structure, "byte_size"), name_of(structure)
    for structure in classes:
        generated = module[class_name(structure)]
        assert ctypes.sizeof(generated) == attribute(structure, "byte_size"), name_of(structure)
        for member in structure.iter_children():
            offset = getattr(generated, name_of(member)).offset
            assert offset == attribute(member, "data_member_location"), name_of(member)


def main(object_path: str, output_path: str) -> None:
    with open(object_path, "rb") as file:
        (unit,) = ELFFile(file).get_dwarf_info(relocate_dwarf_sections=False).iter_CUs()
        declared = [entry for entry in unit.get_top_DIE().iter_children() if "DW_AT_decl_line" in entry.attributes]
    declared.sort(key=lambda entry: attribute(entry, "decl_line"))
    enums = [entry for entry in declared if entry.tag == "DW_TAG_enumeration_type"]
    structures = [
        entry for entry in declared if entry.tag == "DW_TAG_structure_type" and "DW_AT_name" in entry.attributes
    ]
    packed = [entry for entry in structures if name_of(entry).endswith(PACKED_SUFFIXES)]
    classes = [entry for entry in structures if entry not in packed]
    parts = [HEADING, *map(write_enum, enums), "".join(map(write_packed, packed)), *map(write_class, classes)]
    source = "\n".join(parts)
    check_sizes(source, packed, classes)
    Path(output_path).write_text(source)


if __name__ == "__main__":
    main(*sys.argv[1:])

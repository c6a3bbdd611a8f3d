"""Reads a text file as any editor may have saved it."""

import codecs
import re
from pathlib import Path

from emu.errors import InputError
from emu.scenario.units import format_size
from emu.sudo import open_input

_ODD_SPACES = re.compile("[\u00a0\u2000-\u200a\u202f\u205f\u3000]")
_INVISIBLE = re.compile("[\u200b\u2060\ufeff]")
_BOMS = [
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
]


def read_text(path: Path, max_bytes: int) -> str:
    return normalize_text(read_raw_text(path, max_bytes))


def read_raw_text(path: Path, max_bytes: int) -> str:
    try:
        with open_input(path) as file:
            data = file.read(max_bytes + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if len(data) > max_bytes:
        raise InputError(f"{path}: the file is larger than the limit of {format_size(max_bytes)}")
    text = _decode(data)
    if text is None or "\0" in text:
        raise InputError(f"{path}: this is not a text file")
    return text


def normalize_text(text: str) -> str:
    """Undo what copying from a web page or saving on another system adds."""
    text = text.replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a")
    return _INVISIBLE.sub("", _ODD_SPACES.sub(" ", text))


def _decode(data: bytes) -> str | None:
    encodings = [encoding for bom, encoding in _BOMS if data.startswith(bom)]
    if not encodings and b"\0" in data[:2]:
        encodings = ["utf-16-be" if data[0] == 0 else "utf-16-le"]
    for encoding in encodings[:1] or ["utf-8", "cp1252"]:
        try:
            return data.decode(encoding)
        except UnicodeDecodeError:
            continue
    return None


def line_error(path: Path, number: int, message: object) -> InputError:
    return InputError(f"{path}, line {number}: {message}")

import codecs
from pathlib import Path

import pytest

from emu.errors import InputError
from emu.scenario.files.text import read_raw_text

ENCODERS = {
    "utf-8": lambda text: text.encode(),
    "utf-8 with a byte order mark": lambda text: text.encode("utf-8-sig"),
    "utf-16-le": lambda text: codecs.BOM_UTF16_LE + text.encode("utf-16-le"),
    "utf-16-be": lambda text: codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
    "utf-32": lambda text: text.encode("utf-32"),
    "windows-1252": lambda text: text.encode("cp1252"),
}
# Short or odd enough to mislead a guess from statistics.
WESTERN = ["", "a", "5\n", "start_µs", "name: é", "# “x” €5\n", "½ ± °", "1\u00a0000;0,5\r\n", "# coding: cp1252\né"]
OTHER = ["name: 实验", "a\u200bb", "┌─┬─┐\n│a│b│", "\x1b[32m交换机#\x1b[0m\x08\x08", "😀"]


def read_back(data):
    Path("file").write_bytes(data)
    return read_raw_text(Path("file"), 10**8)


@pytest.mark.parametrize("encoding", ENCODERS)
def test_short_files_read_back_exactly(encoding):
    for text in WESTERN if encoding == "windows-1252" else WESTERN + OTHER:
        assert read_back(ENCODERS[encoding](text)) == text


@pytest.mark.parametrize("encoding", ["utf-8", "windows-1252"])
def test_the_only_accent_may_be_at_the_end_of_a_large_file(encoding):
    text = "1,2\n" * 3_000_000 + "é"
    assert read_back(ENCODERS[encoding](text)) == text


@pytest.mark.parametrize(
    "data",
    [b"\x89PNG\r\n\x1a\n\0\0", b"\x81\xff", "name: a".encode("utf-16")[:-1], "name: a".encode("utf-16-le")],
    ids=["binary", "no known encoding", "cut utf-16", "utf-16 without a byte order mark"],
)
def test_what_is_not_text_is_refused_with_the_fix(data):
    with pytest.raises(InputError, match=r"file: this is not a text file.*save it as UTF-8"):
        read_back(data)

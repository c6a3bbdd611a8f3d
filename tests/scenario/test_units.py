import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from emu.scenario import units


@pytest.mark.parametrize(
    ("parse", "texts", "expected"),
    [
        (units.parse_rate, ["100G", "100 Gb/s", "100gbit", "100Gbps", "100GBPS", "0.1 Tbps", "100GbE"], 10**11),
        (units.parse_size, ["150KB", "150 kb", "150000", "0.15MB", "150 kbytes", "1.5e5", "150_000"], 150_000),
        (units.parse_size, ["4MiB", "4096 kib"], 4 * 2**20),
        (units.parse_time, ["1us", "1 \N{MICRO SIGN}s", "1\N{GREEK SMALL LETTER MU}s", "1000NS", "0.001ms"], 10**6),
        (units.parse_probability, ["0.2", "20%", "20 %", "1/5", ".2"], 0.2),
    ],
)
def test_spellings_of_one_quantity(parse, texts, expected):
    assert [parse(text) for text in texts] == [expected] * len(texts)


@pytest.mark.parametrize(
    ("parse", "text", "hints"),
    [
        (units.parse_size, "160Kb", ["160KB", "20KB"]),
        (units.parse_rate, "10GB/s", ["10Gbps", "80Gbps"]),
        (units.parse_rate, "100", ["100Gbps"]),
        (units.parse_time, "55", ["55us"]),
        (units.parse_probability, "20", ["20%", "0.2"]),
        (units.parse_size, "1,5MB", ["comma"]),
        (units.parse_size, "-1KB", ["negative"]),
        (units.parse_time, "1e999s", ["expected"]),
        (units.parse_ratio, "nan", ["expected"]),
    ],
)
def test_doubtful_quantities_are_refused_with_their_readings(parse, text, hints):
    with pytest.raises(ValueError, match=".*".join(hints)):
        parse(text)


@settings(derandomize=True, database=None)
@given(st.integers(0, 10**16))
def test_exact_text_reads_back(amount):
    assert units.parse_size(units.exact_size(amount)) == amount
    assert units.parse_rate(units.exact_rate(amount)) == amount
    assert units.parse_time(units.exact_time(amount)) == amount

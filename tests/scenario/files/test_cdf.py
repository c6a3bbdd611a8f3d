"""Distributions of flow sizes are read as their authors meant them, or refused."""

from pathlib import Path

import pytest

from emu.scenario.files.cdf import load_distribution
from tests.scenario.helpers import on_eight_hosts
from tests.support.common import refusal


def points_of(text, notes=None):
    Path("sizes.txt").write_bytes(text.encode())
    return load_distribution(Path(), "sizes.txt", [] if notes is None else notes).points


@pytest.mark.parametrize(
    "text",
    [
        "0 0\n4000 22.5\n2000000 100\n",
        "0 1 0\n4000 1 0.225\n2e6 1 1\n",
        "0 0\n4000 22,5\n2000000 100\n",
        "size,cdf\n0,0\n4000,0.225\n2000000,1\n",
        "Sizes 2024;\n\nSIZE (KB);CDF\n0;0%\n4;22,5 %\n;\n2000;100%\n",
    ],
)
def test_cdf_files_read_alike(text):
    Path("sizes.txt").write_text(text)
    sizes = load_distribution(Path(), "sizes.txt", [])
    assert sizes.points == [(0, 0), (4000, 0.225), (2_000_000, 1)]
    assert sizes.size_at(0.1125) == 2000
    assert sizes.mean_bytes == pytest.approx(0.225 * 2000 + 0.775 * 1_002_000)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("0 0\n10 60\n", "cut short"),
        ("0 0\n0.5 10\n1 100\n", "columns swapped"),
        ("size,cdf (%)\n10,0\n20,1\n", "cut short"),
        ("size (packets),cdf\n1,0\n20,1\n", "packets of an unknown size"),
        ("size (Kb),cdf\n1,0\n20,1\n", "bits or bytes"),
        ("log10(size),cdf\n1,0\n6,1\n", "scales them"),
        ("size (4KB blocks),cdf\n1,0\n6,1\n", "scales them"),
        ("size,cumulative share of bytes\n1,0\n600,1\n", "shares of the bytes"),
        ("# in KB\n# or in MB\n1 0\n6 1\n", "several units"),
        ("100 1 0\n900 1 0.5\n20000 1 1\n", "may count bytes or packets"),
        ("size,cdf\nn/a,0.1\n200,1\n", "line 2: this row has a probability"),
        ("100,n/a\n200,1\n", "line 1"),
        ("1,100,0\n2,500,1\n", "two columns"),
        ("0 0\n10 60\n5 100\n", "line 3: sizes"),
    ],
)
def test_a_broken_cdf_is_refused(text, words):
    Path("sizes.txt").write_text(text)
    assert words in refusal(on_eight_hosts({"pattern": "poisson", "load": 0.1, "sizes": "sizes.txt", "until": "1ms"}))


@pytest.mark.parametrize(
    "header",
    [
        "Flow size in KB,CDF",
        "Size of the flow [kB],Cumulative probability",
        "KB per flow,P",
        "flowSizeKB,cdf",
        "sizekb,cdf",
        "flowsizekb,cdf",
        "size_k,cdf",
        "Size (x1000),cdf",
        "Flow size in KBs,CDF",
        "Taille (Ko),CDF",
        "\u0420\u0430\u0437\u043c\u0435\u0440 (\u041a\u0411),CDF",
        "Size in KB (1 KB = 1000 bytes),CDF",
        "# Sizes are given in KB, not bytes",
        "size/kilobytes,F(x)",
        "Size (K),CDF",
        "Size (thousands of bytes),CDF",
        "Size (in units of 1000 bytes),CDF",
        "Size (1000-byte packets),CDF",
        "# size (KB), cdf",
        "#size_kb,cdf",
        "Our cluster's flows of 2024 (up to 30 MB; sizes in KB)\nsize,cdf",
        "size,cdf\nKB,",
        "Measured in bytes\nsize (KB),cdf",
    ],
)
@pytest.mark.parametrize("separator", ",\t")
def test_a_cdfs_unit_holds_however_it_is_worded(header, separator):
    text = f"{header}\n1,0\n10,0.5\n100,1\n".replace(",", separator)
    assert points_of(text) == [(1000, 0), (10_000, 0.5), (100_000, 1)]


@pytest.mark.parametrize(
    "text",
    [
        "Flow size in KB   CDF\n1 0\n10 0.5\n100 1\n",
        "1 KB 0\n10 KB 50 %\n100 KB 100 %\n",
        "size,cdf\n1,0\n10,0.5\n100,1\n# sizes in KB\n",
        "# mean size (KB): 30\n# converted from KB to bytes\n1000 0\n10000 0.5\n100000 1\n",
        "size,size_unit,cdf\n1,KB,0\n10,KB,0.5\n0.1,MB,1\n",
        "Packet size,CDF\n1000,0\n10000,0.5\n100000,1\n",
        "Packet size (KB),CDF\n1,0\n10,0.5\n100,1\n",
        "size,cdf_flows,cdf_bytes\n1000,0,0\n10000,0.5,0.1\n100000,1,1\n",
        "# GB200 racks, from packet traces\n1000 0\n10000 0.5\n100000 1\n",
        "# Cluster B, sizes in KB\n1 0\n10 0.5\n100 1\n",
        "percentile,size_kb\n0,1\n50,10\n100,100\n",
        ",size_kb,count,cdf\n0,1,0,0\n1,10,7,0.5\n2,100,7,1\n",
        "# sizes in bytes\n1000 1 0\n10000 1 0.5\n100000 1 1\n",
        "# sizes in packets of 1000 bytes\n1 1 0\n10 1 0.5\n100 1 1\n",
    ],
)
def test_a_cdfs_column_names_say_which_columns_count(text):
    assert points_of(text) == [(1000, 0), (10_000, 0.5), (100_000, 1)]


def test_a_comment_may_define_its_kilobyte():
    assert points_of("# sizes in KB, 1 KB = 1024 bytes\n1 0\n10 1\n") == [(1024, 0), (10_240, 1)]


def test_a_pfabric_cdf_counts_packets():
    notes = []
    assert points_of("4 1 0\n40 1 0.6\n9000 1 1\n", notes) == [(5840, 0), (58_400, 0.6), (13_140_000, 1)]
    assert "1,460 bytes" in notes[0]

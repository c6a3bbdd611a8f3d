"""Traces and size distributions, as their authors meant them, and the limits that hold while they are read."""

import tracemalloc
from pathlib import Path

import pytest

from emu.scenario.files import cdf, data_file
from emu.scenario.files.cdf import load_distribution
from tests.support.common import US, plan_of, refusal, run, says


def on_eight_hosts(*traffic, **keys):
    return {"fabric": {"hosts_per_leaf": 8}, "traffic": list(traffic), **keys}


def flows_of(scenario):
    return [(each.src, each.dst, each.size_bytes, each.start_ps) for each in plan_of(scenario).connections]


def tracing(text, **keys):
    Path("flows.txt").write_bytes(text.encode())
    return on_eight_hosts({"pattern": "trace", "file": "flows.txt"}, **keys)


def points_of(text, notes=None):
    Path("sizes.txt").write_bytes(text.encode())
    return load_distribution(Path(), "sizes.txt", [] if notes is None else notes).points


TRACE = [("h1", "h2", 1_500_000, 2_500_000), ("h3", "h2", 64, 10_000_000)]


@pytest.mark.parametrize(
    "text",
    [
        "src,dst,size,start_us\nh1,h2,1500000,2.5\nh3,h2,64,10\n",
        "My flows;;;\n;;;\nSRC;DST;Size;Start (us)\nH1;H2;1.500.000;2,5\n\n;;;\nh3;h2;64;10\n",
        '\ufeffsep=,\r\nFrom,To,Bytes,Start\r\n1,2,"1,500,000",2.5us\r\n3,2,64B,0.01 ms\r\n',
        "start_s\tsource\tdestination\tsize (KB)\n0,0000025\th1\th2\t1500\n1E-05\th3\th2\t0,064\n",
        "src_port,src,dst,packet_size,Size (kilobytes),end_time,Start (\u03bcs)\n"
        "9,1,2,9,1500,9,2.5\n9,3,2,9,0.064,9,10\n",
        "2\n1 2 3 100 1500000 0.0000025\n3 2 3 100 64 0.00001\n",
        "Nodes 8\nConnections 2\n0->1 id 1 start 2500000 size 1500000\n2->1 start 10000000 size 64\n",
    ],
    ids=["plain", "semicolons", "excel", "tabs", "more columns", "ns-3", "htsim"],
)
def test_flow_files_read_alike(text):
    Path("flows.txt").write_bytes(text.encode())
    assert flows_of(on_eight_hosts({"pattern": "trace", "file": "flows.txt"})) == TRACE


@pytest.mark.parametrize(
    "text",
    [
        "src,dst,size,time_us,start_us\nh1,h2,7000,9,0\nh1,h2,9000,9,500\n",
        "src,dst,size,timestamp_us\nh1,h2,7000,0\nh1,h2,9000,500\n",
        "src,dst,flowSizeKB,fct_us,startTimeMs\nh1,h2,7,3,0\nh1,h2,9,3,0.5\n",
        "src,dst,Size in kilobits,t [microseconds]\nh1,h2,56,0\nh1,h2,72,500\n",
        "src,dst,packets,bytes,message_size,ts_ns\nh1,h2,7,7000,1,0\nh1,h2,9,9000,1,5e5\n",
        "src,dst,size (packets of 1000 bytes),start_us\nh1,h2,7,0\nh1,h2,9,500\n",
        "# All sizes in KB, up to 1 MB\nsrc,dst,size,start_us,comment\nh1,h2,7,0,first\nh1,h2,9,500\n",
        "# src dst size_kb start_us\n1 2 7.0e+00 0.0e+00\n1 2 9.0e+00 5.0e+02\n",
        "src,dst,size,timestamp_s\nh1,h2,7000,1700000000.25\nh1,h2,9000,1700000000.2505\n",
        "src,dst,size,start\n,,KB,ms\nh1,h2,7,0\nh1,h2,9,0.5\n",
        "```\nsrc;dst;size;start_ms\nh1;h2;7.000;0\nh1;h2;9.000;0,5\n```\n",
        "2 \n1 2 3 7000 0.000000000\n1 2 3 9000 0.000500000\n",
        "2 # flows\n1 2 3 100 7000 0 # the first\n1 2 3 100 9000 0.0005\n",
        "0->1 start 0.000000 size 7000\n0->1 size 9000 start 500000000\n",
        "Nodes 8\nConnections 2\n0->1 id 1 start 0 size 7000\n0->1 id 2 start 500 size 9000\n",
        "src,dst,size,when\nh1,h2,7000,0us\nh1,h2,9000,500us\n",
        "src,dst,size,offset_us\nh1,h2,7000,0\nh1,h2,9000,500\n",
        "src,dst,size_k,sent_at_ms\nh1,h2,7,0\nh1,h2,9,0.5\n",
        "src,dst,size,unit,start,time_unit\nh1,h2,7,KB,0,s\nh1,h2,0.009,MB,500,us\n",
        "src,dst,size,start_us\nh1,h2,7000,\nh1,h2,9000,500\nTotal,,16000,\n",
        "# MTU in KB: 4\n# buffer size in MB\n# rates in GB/s\nsrc,dst,size,start_us\nh1,h2,7000,0\nh1,h2,9000,500\n",
        "# size in KB, start in ms\nsrc,dst,size,start\nh1,h2,7,0\nh1,h2,9,0.5\n",
        "src,dst,size,start_us\n# sizes in KB\nh1,h2,7,0\nh1,h2,9,500\n",
        "src,dst,size,start_us\nh1,h2,7000,0\n# now one of 9 KB\nh1,h2,9000,500\n",
        "src dst size start\nh1 h2 7 KB 0 ms\nh1 h2 9 KB 0.5 ms\n",
    ],
)
def test_the_size_and_start_are_the_columns_that_the_author_meant(text):
    assert flows_of(tracing(text)) == [("h1", "h2", 7000, 0), ("h1", "h2", 9000, 500 * US)]


def test_the_dcqcn_simulators_flows_count_packets():
    plan = plan_of(tracing("2\n1 4 3 500 1.0 4.5\n2 4 3 20 1.5 4.5\n", nic={"mtu": 2048}))
    assert [(each.size_bytes, each.start_ps) for each in plan.connections] == [(1_024_000, 10**12), (40_960, 1.5e12)]
    assert "counts packets" in plan.notes[0]
    assert flows_of(tracing("1\n1 2 3 10000000 0.0 0.5\n", duration="1ms"))[0][2] == 1024 * 10**7


def test_an_htsim_flow_of_size_0_sends_until_the_end():
    result = run(tracing("Nodes 4\nConnections 2\n1->0 start 0 size 0\n2->0 start 0 size 0\n", duration="50us"))
    assert [(flow.size_bytes, flow.delivered_bytes > 100_000) for flow in result.flows] == [(None, True)] * 2


def test_rows_after_the_declared_count_get_a_note():
    Path("flows.txt").write_text("1\n1 2 3 100 5000 2\n3 2 3 100 64 2\n\nsrc dst 3 port size start\n")
    result = run(on_eight_hosts({"pattern": "trace", "file": "flows.txt"}))
    assert [flow.name for flow in result.flows] == ["h1-h2"]
    assert says(result, "The rest, from line 3, was not")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("src,dst,size,start\nh1,h2,5,7\n", "line 2: a time needs its unit"),
        ("src;dst;size\nh1;h2;1.500\n", "line 2: '1.500' may mean 1500 or 1.5"),
        ("src,dst,size\nh1,h2,1,500\n", "line 2: this row has more cells"),
        ("src,dst,size\nh1,h9,5\n", "line 2: unknown host h9"),
        ("3\n1 2 3 100 5000 2\n", "cut short"),
        ("Nodes 8\nConnections 1\n0->1 trigger 1 size 5\n", "line 3: 'trigger' is not supported"),
        ("src,dst,size_Kb\nh1,h2,8\n", "bits or bytes"),
        ("src,dst,size (packets)\nh1,h2,8\n", "packets of an unknown size"),
        ("src,dst,size,start (ticks)\nh1,h2,8,1\n", "no known unit"),
        ("src,dst,size,start_us\nh1,h2,7000,0\nh1,h2,20", "line 3: this row has fewer cells"),
        ("src,dst,size,start_us,class\nh1,h2,20,3\n", "line 2: this row has fewer cells"),
        ("src,dst,size,start_us,start_ms\nh1,h2,8,1,2\n", "'start_us' and 'start_ms' may both be start"),
        ("src,dst,size,arrival_us,timestamp_us\nh1,h2,8,1,2\n", "may both be start"),
        ("src,dst,size,start_us\nh1,h2,9,0\nh1,h2,20,\n", "line 3: start is empty"),
        ("src,dst,size,sent_at\nh1,h2,8,1\n", "'sent_at' may be when flows start"),
        ("src,dst,size,bytes\nh1,h2,8,9\n", "may both be size"),
        ("src,dst,size,gap_us\nh1,h2,8,1\n", "'gap_us' may be when flows start"),
        ("src,dst,size,time_us,start (100ns)\nh1,h2,8,1,2\n", "may be when flows start"),
        ("src,dst,size,timestamp\nh1,h2,8,1\n", "a time needs its unit"),
        ("src,dst,size,name,unit\nh1,h2,8,a,KB\n", "'unit' gives units"),
        ("src,dst,size (4KB blocks)\nh1,h2,8\n", "no row names the columns"),
        ("1\n1 2 3 500 1 4\n", "may be port, bytes and start, or packets, start and stop"),
        ("1\n1 2 3 48000 2.0 0\n", "may be port, bytes and start, or packets, start and stop"),
        ("1\n1 2 3 10000000 2.0 2.5\n", "line 2: this flow's stop time may come before its last packet"),
        ("1\n7 1 2 3 100 5000 2\n", "line 2: expected: source"),
        ("2\n1 2 3 100 5000 2\n1 2 3 100 2\n", "line 3: this row has 5 columns"),
        ("Nodes 8\nConnections 1\n0->1 start 0 size 5\n0->2 start 0 size 5\n", "declares fewer"),
        ("Nodes 8\nConnections 1\n0->1 start 2000.5 size 5\n", "may be microseconds"),
        ("Nodes 8\nConnections 1\n0->1 start 0 size 5 size 6\n", "one start and one size"),
        ("Nodes 8\nConnections 1\n0->1 start 0 size 0\n", "never ends"),
        ("just words\n", "no row names the columns"),
    ],
)
def test_doubtful_flow_files_are_refused(text, words):
    Path("flows.txt").write_text(text)
    assert words in refusal(on_eight_hosts({"pattern": "trace", "file": "flows.txt"}))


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
def test_a_cdfs_titles_say_which_columns_count(text):
    assert points_of(text) == [(1000, 0), (10_000, 0.5), (100_000, 1)]


def test_a_title_may_define_its_kilobyte():
    assert points_of("# sizes in KB, 1 KB = 1024 bytes\n1 0\n10 1\n") == [(1024, 0), (10_240, 1)]


def test_a_pfabric_cdf_counts_packets():
    notes = []
    assert points_of("4 1 0\n40 1 0.6\n9000 1 1\n", notes) == [(5840, 0), (58_400, 0.6), (13_140_000, 1)]
    assert "1,460 bytes" in notes[0]


@pytest.mark.parametrize(
    ("head", "row"),
    [("src,dst,size\n", "h1,h2,7\n"), ("2000\n", "1 2 3 100 7 0\n"), ("Nodes 8\n", "0->1 start 0 size 7\n")],
)
def test_a_trace_over_the_limit_is_refused_before_its_rows_are_read(head, row):
    scenario = tracing(head + row.replace("7", "wrong") + row * 1999)
    scenario["traffic"][0]["qps"] = 1024
    assert "passes the limit of 500,000 flows" in refusal(scenario)


def test_rows_after_the_limit_or_the_declared_count_are_never_split(monkeypatch):
    monkeypatch.setattr(data_file, "MAX_DATA_FILE_BYTES", 2_000_000)
    monkeypatch.setattr(cdf, "MAX_CDF_POINTS", 100)
    Path("sizes.txt").write_text("1 0\n" * 200_000)
    scenario = tracing("1\n" + "1 2 3 100 7 0\n" * 100_000)
    tracemalloc.start()
    assert len(flows_of(scenario)) == 1
    assert "limit of 100" in refusal(
        on_eight_hosts({"pattern": "poisson", "load": 1, "sizes": "sizes.txt"}, duration="1ms")
    )
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < 10_000_000


def test_a_topology_over_the_limit_is_refused_at_its_first_line():
    Path("topology.txt").write_text("3 1 50000\n0\n")
    assert "line 1: this passes the limit" in refusal({"fabric": {"file": "topology.txt"}, "traffic": []})


EXPERTS = {"parameters": "1B", "experts": 1000, "expert_share": 0.5}


@pytest.mark.parametrize(
    ("traffic", "words"),
    [
        ([{"pattern": "storage", "from": "h1..h32", "to": "h1..h32", "queue_depth": 65535}], "commands outstanding"),
        ([{"pattern": "storage", "from": "h1", "to": "h2", "queue_depth": 65535, "qps": 50}] * 2, "1.queue_depth"),
        ([{"pattern": "parameter_server", "size": "1MB", "to": "h1..h600"}], "500,000 queue pairs"),
        ([{"pattern": "training", "model": EXPERTS, "parallel": {"expert": 1000}}], "500,000 queue pairs"),
        ([{"pattern": "all_reduce", "size": "1GB", "ranks": 100, "channels": 64, "qps": 1024}], "500,000 queue pairs"),
        ([{"pattern": "all_reduce", "size": "1KB", "ranks": 2, "repeat": 500_000}] * 9, "rounds between them"),
        ([{"pattern": "probe", "from": "h1..h100", "to": "h1..h100", "frames": [64] * 5000}], "limit is 500,000"),
    ],
)
def test_keys_that_multiply_into_too_much_are_refused(traffic, words):
    fabric = {"leaves": 40, "spines": 1, "hosts_per_leaf": 25}
    assert words in refusal({"fabric": fabric, "duration": "10us", "traffic": traffic})


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"nic": {"mtu": 1000}}, "did you mean 1024?"),
        ({"nic": {"mtu": 1500}}, "did you mean 1024?"),
        ({"nic": {"mtu": "4KB"}}, "did you mean 4096?"),
        ({"nic": {"mtu": 9000}}, "did you mean 4096?"),
        ({"overrides": {"where": "90G", "switch.ecn": "off"}}, "did you mean '100Gbps'?"),
    ],
)
def test_a_number_that_is_no_choice_gets_the_nearest(keys, words):
    assert words in refusal(on_eight_hosts({"from": "h1", "to": "h2", "size": 1}, **keys))

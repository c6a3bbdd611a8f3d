"""Traces in every format are read as their authors meant them, or refused."""

from pathlib import Path

import pytest

from tests.scenario.helpers import flows_of, on_eight_hosts, with_trace
from tests.support.common import US, plan_of, refusal, run, says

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
    assert flows_of(with_trace(text)) == [("h1", "h2", 7000, 0), ("h1", "h2", 9000, 500 * US)]


def test_the_dcqcn_simulators_flows_count_packets():
    plan = plan_of(with_trace("2\n1 4 3 500 1.0 4.5\n2 4 3 20 1.5 4.5\n", nic={"mtu": 2048}))
    assert [(connection.size_bytes, connection.start_ps) for connection in plan.connections] == [
        (1_024_000, 10**12),
        (40_960, 1.5e12),
    ]
    assert "counts packets" in plan.notes[0]
    assert flows_of(with_trace("1\n1 2 3 10000000 0.0 0.5\n", duration="1ms"))[0][2] == 1024 * 10**7


def test_an_htsim_flow_of_size_0_sends_until_the_end():
    result = run(with_trace("Nodes 4\nConnections 2\n1->0 start 0 size 0\n2->0 start 0 size 0\n", duration="50us"))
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

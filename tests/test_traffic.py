from collections import Counter
from itertools import pairwise
from pathlib import Path
from statistics import fmean, stdev

import pytest
from support import incast, plan_of, port, refusal, run, says

from emu.scenario.files.cdf import load_distribution


def on_eight_hosts(*traffic, **keys):
    return {"fabric": {"hosts_per_leaf": 8}, "traffic": list(traffic), **keys}


def flows_of(scenario):
    return [(each.src, each.dst, each.size_bytes, each.start_ps) for each in plan_of(scenario).connections]


def test_unnamed_flows_are_numbered_on_a_repeat():
    flow = {"from": "h1", "to": "h2", "size": 1}
    assert [each.name for each in plan_of(on_eight_hosts(flow, flow, flow)).connections] == [
        "h1-h2",
        "h1-h2-2",
        "h1-h2-3",
    ]


def test_a_permutation_follows_the_seed_and_has_no_fixed_point():
    first, again, other = (
        flows_of(on_eight_hosts({"pattern": "permutation", "size": 1}, seed=seed)) for seed in (1, 1, 2)
    )
    assert first == again != other
    assert sorted(flow[0] for flow in first) == sorted(flow[1] for flow in first)
    assert all(flow[0] != flow[1] for flow in first)


def test_bursts_start_together_and_repeat():
    entry = {"pattern": "burst", "from": "h1..h3", "to": "h8", "size": "1KB", "every": "10us", "start": "5us"}
    starts = Counter(flow[3] for flow in flows_of(on_eight_hosts(entry, duration="30us")))
    assert starts == {5_000_000: 3, 15_000_000: 3, 25_000_000: 3}


@pytest.mark.parametrize("fan_in", [1, 4])
def test_poisson_arrivals_offer_their_load_with_exponential_gaps(fan_in):
    entry = {"pattern": "poisson", "load": "40%", "sizes": "rpc", "fan_in": fan_in, "until": "2ms"}
    flows = flows_of(on_eight_hosts(entry))
    assert sum(flow[2] for flow in flows) * 8 / (8 * 100e9 * 0.002) == pytest.approx(0.4, rel=0.1)
    arrivals = Counter((flow[3], flow[1]) for flow in flows)
    assert set(arrivals.values()) == {fan_in}
    times = [time_ps for time_ps, _ in arrivals]
    gaps = [later - earlier for earlier, later in pairwise(times)]
    assert stdev(gaps) / fmean(gaps) == pytest.approx(1, abs=0.08)


def test_every_pattern_and_per_entry_key_runs(engine):
    Path("flows.csv").write_text("src,dst,size,start_us\nh7,h8,3000,20\n")
    scenario = on_eight_hosts(
        {"pattern": "permutation", "from": "h1..h3", "size": "100KB", "qps": 3, "cc": "dctcp"},
        {
            "pattern": "burst",
            "from": "h4..h5",
            "to": "h6",
            "size": "30KB",
            "every": "20us",
            "repeat": 2,
            "verb": "read",
        },
        {"pattern": "poisson", "load": "5%", "sizes": "rpc", "until": "20us", "dscp": 0, "verb": "send"},
        {"pattern": "trace", "file": "flows.csv"},
    )
    result = run(scenario, engine)
    assert all(flow.delivered_bytes == flow.size_bytes and flow.slowdown > 0.99 for flow in result.flows)
    assert (result.flows[0].qps, result.flows[0].cc, result.flows[0].size_bytes) == (3, "dctcp", 100_000)
    assert sum(each.flows for each in result.slowdown_by_size) == len(result.flows)


def test_a_window_caps_the_rate_at_window_over_round_trip(engine):
    result = run(incast(1, duration="500us", warmup="100us", nic={"window": 10_240, "ack_every": 1}), engine)
    round_trip_s = 4e-6 + 2 * 200e-9 + 2 * (1106 + 86) * 8 / 100e9
    assert result.summary.goodput_gbps == pytest.approx(10_240 * 8 / round_trip_s / 1e9, rel=0.03)


def test_queue_pairs_on_different_uplinks_do_not_beat_the_ideal():
    fabric = {"leaves": 2, "spines": 4, "hosts_per_leaf": 1, "uplink_rate": "25G"}
    (flow,) = run(
        {"fabric": fabric, "traffic": {"from": "h1", "to": "h2", "size": "1MB", "qps": 16, "cc": "none"}}
    ).flows
    assert flow.slowdown >= 1


def test_one_host_sends_to_128_others_in_equal_turns():
    traffic = [{"from": "h1", "to": f"h{number}", "size": "100KB"} for number in range(2, 130)]
    result = run({"fabric": {"hosts_per_leaf": 129}, "traffic": traffic})
    assert result.summary.unfinished == 0
    assert port(result, "h1>leaf1").utilization > 0.99
    assert min(flow.fct_us for flow in result.flows) > 0.98 * result.summary.fct_p99_us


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
        ("src,dst,size (packets)\nh1,h2,8\n", "no unit of size"),
        ("src,dst,size,start (ticks)\nh1,h2,8,1\n", "no known unit"),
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
    sizes = load_distribution(Path(), "sizes.txt")
    assert sizes.points == [(0, 0), (4000, 0.225), (2_000_000, 1)]
    assert sizes.size_at(0.1125) == 2000
    assert sizes.mean_bytes == pytest.approx(0.225 * 2000 + 0.775 * 1_002_000)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("0 0\n10 60\n", "cut short"),
        ("100,n/a\n200,1\n", "line 1"),
        ("1,100,0\n2,500,1\n", "two columns"),
        ("0 0\n10 60\n5 100\n", "line 3: sizes"),
    ],
)
def test_a_broken_cdf_is_refused(text, words):
    Path("sizes.txt").write_text(text)
    assert words in refusal(on_eight_hosts({"pattern": "poisson", "load": 0.1, "sizes": "sizes.txt", "until": "1ms"}))

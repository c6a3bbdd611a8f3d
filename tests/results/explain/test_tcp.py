"""What the explanation says when TCP and RoCE share a queue."""

from tests.support.common import run, says
from tests.support.tcp import tcp_incast


def test_the_explanation_names_the_transport_that_starves():
    tcp_starves = run("tcp-and-roce", variants=["one-queue"])
    assert says(tcp_starves, "TCP was starved") and says(tcp_starves, "DCQCN raises its rate on a timer")
    scenario = tcp_incast(2, None, {"dscp": 26, "from": "h1"}, duration="2ms", warmup="1ms")
    scenario["traffic"].append({"from": "h2", "to": "h3", "cc": "swift"})
    assert says(run(scenario), "RoCE was starved")

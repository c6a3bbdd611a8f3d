"""The routing tables that the planner fills, as an engine reads them."""

import pytest

from emu.core import numbering
from emu.plan import forwarding
from tests.support.common import plan_of


def two_leaves(routing="spray", down=(), **flow):
    """h1 on leaf1 sends to h2 on leaf2, over three spines. The links in `down` fail together, and are repaired."""
    return plan_of(
        {
            "fabric": {"leaves": 2, "spines": 3, "hosts_per_leaf": 1, "routing": routing},
            "traffic": {"from": "h1", "to": "h2", "size": "1MB", **flow},
            "faults": [{"kind": "link_down", "link": link, "start": "1us", "until": "1ms"} for link in down],
        }
    )


def next_nodes(plan, switch, period):
    return [port.peer for port in forwarding.next_hops(plan, switch, "h2", period)]


def nodes_on(plan, path):
    return [plan.ports[index].peer for index in path]


def test_the_ends_of_links_and_connections_name_each_other():
    plan = two_leaves(qps=2)
    for port in plan.ports:
        peer = plan.ports[port.peer_port]
        assert (peer.node, peer.peer, peer.peer_port) == (port.peer, port.node, port.index)
        assert plan.links[numbering.link_of(port.index)] in (port, peer)
    assert [index for connection in plan.connections for index in connection.queue_pairs] == list(plan.queue_pairs)
    for connection in plan.connections:
        assert numbering.peer_queue_pair(connection.src_qp) == connection.dst_qp
        assert [plan.connection_of(index) for index in connection.queue_pairs] == [connection, connection]
        assert [plan.hosts_of(index) for index in connection.queue_pairs] == [("h1", "h2"), ("h2", "h1")]
        assert [plan.path_of(index) for index in connection.queue_pairs] == [connection.path, connection.return_path]


def test_static_routing_needs_no_tables():
    routing = two_leaves("ecmp").routing
    assert routing.is_static
    assert not routing.next_hops
    assert not routing.distances


def test_tables_cover_only_the_edge_switches_in_use_and_share_equal_groups():
    plan = plan_of({"fabric": {"fat_tree": 4, "routing": "spray"}, "traffic": {"from": "h1", "to": "h16", "size": 1}})
    tables = plan.routing.next_hops
    assert set(tables) == {"edge1", "edge8"}
    assert tables["edge1"]["edge4"] is tables["edge8"]["edge4"]


def test_spraying_shares_the_load_among_the_spines():
    plan = two_leaves()
    shares = forwarding.load_shares(plan, plan.connections[0])
    by_name = {plan.ports[index].name: share for index, share in shares.items()}
    trunks = [name for n in (1, 2, 3) for name in (f"leaf1>spine{n}", f"spine{n}>leaf2")]
    assert by_name == pytest.approx({"h1>leaf1": 1, "leaf2>h2": 1} | dict.fromkeys(trunks, 1 / 3))
    assert set(forwarding.possible_ports(plan, plan.connections[0])) == set(shares)
    passed = {plan.ports[index].name: forwarding.switches_passed(plan, 0, index) for index in shares}
    assert passed == {"h1>leaf1": 0, "leaf2>h2": 3} | dict(zip(trunks, [1, 2] * 3, strict=True))


def test_a_failed_link_is_avoided_until_it_is_repaired():
    plan = two_leaves(down=[["spine2", "leaf2"]])
    spines = ["spine1", "spine2", "spine3"]
    assert [next_nodes(plan, "leaf1", period) for period in range(3)] == [spines, ["spine1", "spine3"], spines]
    assert next_nodes(plan, "spine2", 1) == ["leaf1"]  # a packet that is already there goes round
    assert set(plan.routing.periods[1].changed_next_hops["leaf2"]) == {"leaf1", "spine2"}


@pytest.mark.parametrize("down", [[["leaf2", "spine"]], [["leaf2", "h2"], ["leaf1", "spine1"]]])
def test_packets_for_a_host_that_is_cut_off_go_as_if_no_link_were_down(down):
    plan = two_leaves(down=down)
    assert next_nodes(plan, "leaf1", 1) == ["spine1", "spine2", "spine3"]
    assert plan.path_of(0, 1) == plan.connections[0].path


def test_ecmp_stores_only_the_paths_that_a_failure_changes():
    plan = two_leaves("ecmp", [["leaf1", "spine1"]], qps=16)
    broken = {index for index in plan.queue_pairs if "spine1" in nodes_on(plan, plan.path_of(index))}
    assert set(plan.routing.periods[1].changed_paths) == broken != set()
    assert not any("spine1" in nodes_on(plan, plan.path_of(index, 1)) for index in plan.queue_pairs)
    assert not plan.routing.next_hops


def test_an_explicit_route_binds_the_data_but_not_the_acks():
    plan = two_leaves(down=[["leaf1", "spine1"]], route=["leaf1", "spine1", "leaf2"])
    connection = plan.connections[0]
    assert [forwarding.is_multipath(plan, index) for index in connection.queue_pairs] == [False, True]
    assert nodes_on(plan, plan.path_of(connection.src_qp, 1)) == ["leaf1", "spine1", "leaf2", "h2"]

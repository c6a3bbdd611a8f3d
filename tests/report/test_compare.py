from tests.support.common import incast, invoke, saved


def test_a_changed_dscp_map_does_not_crowd_out_the_other_settings():
    switches = {"a": {"dscp_map": {str(dscp): 3 for dscp in range(64)}}, "b": {"ecn": {"kmin": "77KB"}}}
    for name, switch in switches.items():
        invoke("run", saved(incast(size="2KB", switch=switch)), "--engine", "sim", "--out", name)
    table = invoke("compare", "a", "b").stdout
    assert "switch.ecn.kmin" in table and "more: see --json" in table

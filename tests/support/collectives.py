"""Scenarios that run one collective."""

MIB = 2**20


def collective_scenario(op, hosts=8, gpus=1, entry=None, **keys):
    """On one switch, with nothing to slow the senders."""
    traffic = {"pattern": op, "size": 8 * MIB, **(entry or {})}
    scenario = {"fabric": {"hosts_per_leaf": hosts}, "server": {"gpus": gpus}, "nic": {"mtu": 4096, "cc": "none"}}
    return scenario | {"traffic": [traffic]} | keys

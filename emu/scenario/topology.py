"""The fabric as a graph of named nodes."""

import re
from dataclasses import dataclass

from emu.scenario.document import KeyPath, SettingError
from emu.scenario.limits import MAX_HOST_NUMBER, MAX_LINKS, MAX_NODES
from emu.scenario.schema import Fabric


@dataclass(frozen=True)
class Link:
    ends: tuple[str, str]
    rate_bps: int
    delay_ps: int


@dataclass(frozen=True)
class Topology:
    hosts: list[str]
    switches: list[str]
    links: list[Link]


def is_host(name: str) -> bool:
    return re.fullmatch(r"h\d+", name) is not None


def build_topology(fabric: Fabric) -> Topology:
    pairs = _leaf_spine(fabric) if fabric.links is None else _listed(fabric, fabric.links)
    nodes = list(dict.fromkeys(node for pair in pairs for node in pair))
    uplink_rate_bps = fabric.uplink_rate or fabric.rate
    return Topology(
        hosts=sorted(filter(is_host, nodes), key=lambda host: int(host[1:])),
        switches=[node for node in nodes if not is_host(node)],
        links=[Link(pair, fabric.rate if any(map(is_host, pair)) else uplink_rate_bps, fabric.delay) for pair in pairs],
    )


def _check_size(nodes: int, links: int, *paths: KeyPath) -> None:
    if nodes > MAX_NODES:
        raise SettingError(f"{nodes:,} nodes pass the limit of {MAX_NODES:,}", *paths)
    if links > MAX_LINKS:
        raise SettingError(f"{links:,} links pass the limit of {MAX_LINKS:,}", *paths)


def _leaf_spine(fabric: Fabric) -> list[tuple[str, str]]:
    hosts_key, leaves_key = ("fabric", "hosts_per_leaf"), ("fabric", "leaves")
    if not fabric.hosts_per_leaf:
        raise SettingError("this key is required: give leaves, spines and hosts_per_leaf, or else links", hosts_key)
    leaves = fabric.leaves or len(fabric.hosts_per_leaf)
    spines = fabric.spines if fabric.spines is not None else int(leaves > 1)
    hosts_per_leaf = fabric.hosts_per_leaf * leaves if len(fabric.hosts_per_leaf) == 1 else fabric.hosts_per_leaf
    if len(hosts_per_leaf) != leaves:
        raise SettingError(
            f"hosts_per_leaf has {len(hosts_per_leaf)} numbers for {leaves} leaves: give one number, or one per leaf",
            hosts_key,
            leaves_key,
        )
    hosts = sum(hosts_per_leaf)
    _check_size(hosts + leaves + spines, hosts + leaves * spines, hosts_key, leaves_key, ("fabric", "spines"))
    homes = [f"leaf{leaf}" for leaf, count in enumerate(hosts_per_leaf, 1) for _ in range(count)]
    return [(f"h{number}", leaf) for number, leaf in enumerate(homes, 1)] + [
        (f"leaf{leaf}", f"spine{spine}") for leaf in range(1, leaves + 1) for spine in range(1, spines + 1)
    ]


def _listed(fabric: Fabric, pairs: list[tuple[str, str]]) -> list[tuple[str, str]]:
    if any(value is not None for value in (fabric.leaves, fabric.spines, fabric.hosts_per_leaf)):
        raise SettingError(
            "links stands instead of leaves, spines and hosts_per_leaf: remove those", ("fabric", "links")
        )
    _check_size(len({node for pair in pairs for node in pair}), len(pairs), ("fabric", "links"))
    joined: set[frozenset[str]] = set()
    cabled_hosts: set[str] = set()
    for position, (one, other) in enumerate(pairs):
        path = ("fabric", "links", position)
        if one == other:
            raise SettingError(f"this link joins {one} to itself", path)
        if frozenset((one, other)) in joined:
            raise SettingError(f"{one} and {other} are already joined: remove one of the links", path)
        joined.add(frozenset((one, other)))
        for host in filter(is_host, (one, other)):
            if host in cabled_hosts:
                raise SettingError(f"{host} already has a link, and a host has one port: remove one", path)
            if (host[1] == "0" and host != "h0") or int(host[1:]) > MAX_HOST_NUMBER:
                raise SettingError(f"hosts are h0 to h{MAX_HOST_NUMBER}, with no leading zero, not {host}", path)
            cabled_hosts.add(host)
    return pairs

"""Builds the fabric as a graph of named hosts and switches: leaf-spine, fat tree, or a list of links."""

import re
from collections import Counter
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from emu.plan.cable import cable_delay_ps
from emu.scenario.fields import parse_node_names
from emu.scenario.files.ns3_topology import load_links
from emu.scenario.limits import MAX_HOST_NUMBER, MAX_LINKS, MAX_NODES
from emu.scenario.schema.fabric import Fabric, LinkSettings, ListedLink
from emu.scenario.wildcards import matching
from emu.scenario.yaml_tree import KeyPath, SettingError

_KEYS_BY_SHAPE = (("leaves", "spines", "hosts_per_leaf"), ("fat_tree",), ("links",), ("file",))
NodePairs = list[tuple[str, str]]


@dataclass(frozen=True)
class Link:
    ends: tuple[str, str]
    rate_bps: int
    delay_ps: int
    loss: float


@dataclass(frozen=True)
class Topology:
    hosts: list[str]
    switches: list[str]
    links: list[Link]
    default_delay_ps: int = 0  # of a link that gives no delay or cable; 0 if the fabric sets none


def is_host(name: str) -> bool:
    return re.fullmatch(r"h\d+", name) is not None


def tier_of(name: str) -> str:
    """`host`, or a switch's name without its number: `leaf`, `spine`, `edge`, `agg`, `core`."""
    return "host" if is_host(name) else name.rstrip("0123456789")


def reducer_of(switch: str) -> str:
    """The name of the node that does in-network reduction inside a switch."""
    return f"{switch}-reducer"


def with_reducers(topology: Topology, reducers: Container[str]) -> Topology:
    """Attach each reducer to its switch by a link with no delay, as fast as all the switch's other links together."""
    links = [
        Link((reducer_of(switch), switch), sum(link.rate_bps for link in topology.links if switch in link.ends), 0, 0.0)
        for switch in topology.switches
        if reducer_of(switch) in reducers
    ]
    return replace(topology, links=topology.links + links)


def nodes_matching(target: str, nodes: list[str]) -> list[str]:
    """The nodes that a name, a pattern with `*`, a tier or a range selects. A range must exist in full."""
    matches = matching(target, nodes) or [node for node in nodes if tier_of(node) == target]
    if matches or ".." not in target:
        return matches
    try:
        named = parse_node_names(target)
    except ValueError:
        return []
    return named if set(named) <= set(nodes) else []


def linked_pairs(targets: Sequence[str], links: Sequence[Link]) -> set[tuple[str, str]]:
    """Each pair of linked nodes that match the two targets, in the same order."""
    nodes = list(dict.fromkeys(node for link in links for node in link.ends))
    one, other = (set(nodes_matching(target, nodes)) for target in targets)
    return {(a, b) for link in links for a, b in (link.ends, link.ends[::-1]) if a in one and b in other}


def build_topology(fabric: Fabric, gpus: int, folder: Path, notes: list[str]) -> Topology:
    """`gpus` is the number in each server. Remarks on a topology file are added to `notes`."""
    given_keys = [[key for key in keys if getattr(fabric, key) is not None] for keys in _KEYS_BY_SHAPE]
    shapes = [keys[0] for keys in given_keys if keys]
    if len(shapes) > 1:
        paths = [("fabric", key) for key in shapes]
        raise SettingError(f"{shapes[0]} and {shapes[1]} each describe a whole fabric: remove one", *paths)
    if fabric.cabling == "rail" and not given_keys[0]:
        raise SettingError("rails are for a fabric of leaves and spines: use `in-order`", ("fabric", "cabling"))
    listed = _listed_links(fabric, folder, notes)
    pairs = [link.between for link in listed] or (
        _fat_tree(fabric.fat_tree) if fabric.fat_tree else _leaf_spine(fabric, gpus)
    )
    nodes = list(dict.fromkeys(node for pair in pairs for node in pair))
    hosts = set(filter(is_host, nodes))
    trunks = sum(hosts.isdisjoint(pair) for pair in pairs)
    _check_size(len(nodes), len(pairs) + trunks * (fabric.parallel_links - 1), ("fabric", "parallel_links"))
    uplink_rate_bps = _uplink_rate_bps(fabric, pairs, hosts)
    delay_ps = _delay_ps(fabric)
    links = []
    for position, pair in enumerate(pairs):
        is_trunk = hosts.isdisjoint(pair)
        link = Link(pair, uplink_rate_bps if is_trunk else fabric.rate, delay_ps, fabric.loss)
        links += [_with_settings(link, listed[position]) if listed else link] * (
            fabric.parallel_links if is_trunk else 1
        )
    for position, settings in enumerate(fabric.per_link):
        joined = linked_pairs(settings.between, links)
        indexes = [n for n, link in enumerate(links) if link.ends in joined or link.ends[::-1] in joined]
        if not indexes:
            raise SettingError(f"no link joins {' and '.join(settings.between)}", ("fabric", "per_link", position))
        if settings.model_fields_set == {"between"}:
            raise SettingError("this sets nothing: add rate, delay, cable or loss", ("fabric", "per_link", position))
        for index in indexes:
            links[index] = _with_settings(links[index], settings)
    switches = [node for node in nodes if node not in hosts]
    return Topology(sorted(hosts, key=lambda host: int(host[1:])), switches, links, delay_ps)


def _delay_ps(settings: Fabric | LinkSettings) -> int:
    return cable_delay_ps(settings.cable) if settings.cable is not None else settings.delay or 0


def _with_settings(link: Link, settings: LinkSettings) -> Link:
    return replace(
        link,
        rate_bps=settings.rate or link.rate_bps,
        delay_ps=link.delay_ps if settings.delay is None and settings.cable is None else _delay_ps(settings),
        loss=link.loss if settings.loss is None else settings.loss,
    )


def _uplink_rate_bps(fabric: Fabric, pairs: NodePairs, hosts: set[str]) -> int:
    """Oversubscription is an edge switch's downlink capacity over its uplink capacity, where that is highest."""
    if fabric.oversubscription is None:
        return fabric.uplink_rate or fabric.rate
    downlinks = Counter(node for pair in pairs if not hosts.isdisjoint(pair) for node in pair if node not in hosts)
    uplinks = Counter(node for pair in pairs if hosts.isdisjoint(pair) for node in pair)
    ratios = [count / uplinks[switch] / fabric.parallel_links for switch, count in downlinks.items() if uplinks[switch]]
    if not ratios:
        raise SettingError("this fabric has no uplinks to oversubscribe", ("fabric", "oversubscription"))
    return round(fabric.rate * max(ratios) / fabric.oversubscription)


def _check_size(nodes: int, links: int, *paths: KeyPath) -> None:
    if nodes > MAX_NODES:
        raise SettingError(f"{nodes:,} nodes pass the limit of {MAX_NODES:,}", *paths)
    if links > MAX_LINKS:
        raise SettingError(f"{links:,} links pass the limit of {MAX_LINKS:,}", *paths)


def _leaf_spine(fabric: Fabric, gpus: int) -> NodePairs:
    hosts_key, leaves_key = ("fabric", "hosts_per_leaf"), ("fabric", "leaves")
    if not fabric.hosts_per_leaf:
        raise SettingError("this key is required: give it with leaves and spines, or else fat_tree or links", hosts_key)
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
    host_leaves = [f"leaf{leaf}" for leaf, count in enumerate(hosts_per_leaf, 1) for _ in range(count)]
    if fabric.cabling == "rail":
        host_leaves = _rail_leaves(hosts_per_leaf, gpus)
    return [(f"h{number}", leaf) for number, leaf in enumerate(host_leaves, 1)] + [
        (f"leaf{leaf}", f"spine{spine}") for leaf in range(1, leaves + 1) for spine in range(1, spines + 1)
    ]


def _rail_leaves(hosts_per_leaf: list[int], gpus: int) -> list[str]:
    """The leaf of each host. Leaves come in sets of `gpus`, and leaf n of a set connects GPU n of its servers."""
    if gpus == 1 or len(hosts_per_leaf) % gpus or len(set(hosts_per_leaf)) > 1:
        message = (
            f"rails need servers of several GPUs, and equal leaves in sets of one per GPU. Here server.gpus is {gpus}, "
            f"and there are {len(hosts_per_leaf)} leaves"
        )
        raise SettingError(message, ("fabric", "cabling"), ("server", "gpus"))
    servers = range(sum(hosts_per_leaf) // gpus)
    return [f"leaf{server // hosts_per_leaf[0] * gpus + rail + 1}" for server in servers for rail in range(gpus)]


def _fat_tree(k: int) -> NodePairs:
    """k pods of k/2 edge and k/2 aggregation switches, under (k/2)^2 cores."""
    if k % 2:
        raise SettingError(f"a fat tree's k is even: use {k - 1} or {k + 1}", ("fabric", "fat_tree"))
    half, per_tier, hosts = k // 2, k * k // 2, k**3 // 4
    _check_size(hosts + 2 * per_tier + half * half, 3 * hosts, ("fabric", "fat_tree"))
    return [
        *((f"h{host + 1}", f"edge{host // half + 1}") for host in range(hosts)),
        *((f"edge{n + 1}", f"agg{n // half * half + up + 1}") for n in range(per_tier) for up in range(half)),
        *((f"agg{n + 1}", f"core{n % half * half + up + 1}") for n in range(per_tier) for up in range(half)),
    ]


def _listed_links(fabric: Fabric, folder: Path, notes: list[str]) -> list[ListedLink]:
    key = "links" if fabric.file is None else "file"
    try:
        if fabric.file is None:
            links = fabric.links or []
        else:
            links = load_links(folder, fabric.file, notes, ListedLink.model_validate)
    except ValueError as error:
        raise SettingError(str(error), ("fabric", key)) from None
    _check_size(len({node for link in links for node in link.between}), len(links), ("fabric", key))
    cabled_hosts: set[str] = set()
    for position, link in enumerate(links):
        path = ("fabric", key, position)
        if link.between[0] == link.between[1]:
            raise SettingError(f"this link joins {link.between[0]} to itself", path)
        for host in filter(is_host, link.between):
            if host in cabled_hosts:
                raise SettingError(f"{host} already has a link, and a host has one port: remove one", path)
            if host != f"h{int(host[1:])}" or int(host[1:]) > MAX_HOST_NUMBER:
                raise SettingError(f"hosts are h0 to h{MAX_HOST_NUMBER}, with no leading zero, not {host}", path)
            cabled_hosts.add(host)
    return links

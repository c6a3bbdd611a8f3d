"""Lays a collective out on its ranks: which rings, trees or pairs it uses, given their servers and switches."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import ceil

from emu.plan.collectives import ABSENT, ROOT, AllToAll, Layout, PointToPoint, Rings, Trees
from emu.plan.jobs import CollectivePlan, GroupPlan, ServerPlan
from emu.planner.topology import Topology, reducer_of

SEND = "send"
_DEFAULT_ALGORITHMS = {"alltoall": "direct", "parameter_server": "direct", SEND: "direct"}
_LEAST_SCALED_CHUNK_BYTES = 16 * 1024  # smaller ones would cost more time to run, and gain nothing
Phases = list[list[GroupPlan]]


def scaled_chunk_bytes(chunk_bytes: int, scale: float) -> int:
    """Rounded up, or a piece of whole chunks would take one more."""
    return max(ceil(chunk_bytes * scale), min(chunk_bytes, _LEAST_SCALED_CHUNK_BYTES))


@dataclass(frozen=True)
class Chunking:
    """How data is cut into messages."""

    channels: int | None
    chunk_bytes: int
    inner_chunk_bytes: int  # for a group that lies within one server


class CollectivePlanner:
    """Raises ValueError where the ranks do not suit the algorithm."""

    def __init__(self, topology: Topology, server: ServerPlan, cut: Chunking) -> None:
        self._server = server
        self._cut = cut
        self._peers: dict[str, dict[str, None]] = defaultdict(dict)
        for one, other in (link.ends for link in topology.links):
            self._peers[one][other] = self._peers[other][one] = None

    def plan(
        self,
        name: str,
        op: str,
        ranks: Sequence[str],
        size_bytes: int,
        rounds: int,
        algorithm: str | None = None,
        servers: Sequence[str] = (),
    ) -> CollectivePlan:
        """`servers` are a parameter server's hosts."""
        algorithm = algorithm or _DEFAULT_ALGORITHMS.get(op, "ring")
        channels = self._cut.channels or 1
        if algorithm in ("hierarchical", "in-network"):
            phases = self._by_rails(ranks, size_bytes, algorithm == "in-network")
        elif algorithm == "tree":
            phases = [[self._double_trees(ranks, size_bytes)]]
        elif algorithm == "ring":
            phases = [[self._rings(ranks, size_bytes, op != "all_gather", op != "reduce_scatter")]]
        elif op == "parameter_server":
            phases = [[self._stars(ranks, size_bytes, servers)]]
        else:
            layout = PointToPoint(channels) if op == SEND else AllToAll(len(ranks), channels)
            phases = [[self._group(ranks, layout, size_bytes)]]
        return CollectivePlan(name, op, algorithm, size_bytes, tuple(ranks), tuple(map(tuple, phases)), rounds)

    def _group(self, ranks: Sequence[str], layout: Layout, size_bytes: int, helpers: Sequence[str] = ()) -> GroupPlan:
        """Pieces and messages are padded to equal sizes."""
        is_inner = not helpers and len(self._by_server(ranks)) == 1
        piece_bytes = -(-size_bytes // layout.pieces)
        chunks = -(-piece_bytes // (self._cut.inner_chunk_bytes if is_inner else self._cut.chunk_bytes))
        return GroupPlan((*ranks, *helpers), len(ranks), layout, chunks, -(-piece_bytes // chunks))

    def _by_server(self, ranks: Sequence[str]) -> list[list[int]]:
        nodes: dict[int, list[int]] = defaultdict(list)
        for node, host in enumerate(ranks):
            nodes[self._server.server_of[host]].append(node)
        return list(nodes.values())

    def _channels_for(self, servers: list[list[int]]) -> range:
        """A channel leaves a server by one NIC, so by default there is one for each that every server has."""
        return range(self._cut.channels or (min(map(len, servers)) if len(servers) > 1 else 1))

    def _rings(self, ranks: Sequence[str], size_bytes: int, sums: bool, copies: bool) -> GroupPlan:
        """Every other server is crossed backwards, so that a ring enters each on the rail on which it left the last."""
        servers = self._by_server(ranks)
        orders = [
            [node for n, own in enumerate(servers) for node in _rotated(own, channel + 1)[:: 1 if n % 2 else -1]]
            for channel in self._channels_for(servers)
        ]
        return self._group(ranks, Rings(orders, sums, copies), size_bytes)

    def _double_trees(self, ranks: Sequence[str], size_bytes: int) -> GroupPlan:
        """Two binary trees of servers, in which the leaves of one are the other's inner nodes. A server is a chain."""
        servers = self._by_server(ranks)
        channels = self._channels_for(servers)
        trees = []
        for channel in channels:
            chains = [_rotated(own, channel) for own in servers]
            for order in (chains, chains[::-1]):
                parents = {below: above for chain in order for above, below in pairwise(chain)}
                parents |= {chain[0]: order[(n - 1) // 2][0] if n else ROOT for n, chain in enumerate(order)}
                trees.append([parents[node] for node in range(len(ranks))])
        return self._group(ranks, Trees(trees, len(channels)), size_bytes)

    def _stars(self, ranks: Sequence[str], size_bytes: int, servers: Sequence[str]) -> GroupPlan:
        helpers = [host for host in servers if host not in ranks]
        channels = self._cut.channels or 1
        trees = [
            [
                ROOT if node == root else root if node < len(ranks) else ABSENT
                for node in range(len(ranks) + len(helpers))
            ]
            for root in map([*ranks, *helpers].index, servers)
        ]
        return self._group(ranks, Trees(trees * channels, channels), size_bytes, helpers)

    def _by_rails(self, ranks: Sequence[str], size_bytes: int, in_network: bool) -> Phases:
        """Reduce-scatter in each server, all-reduce along each rail, and all-gather in each server."""
        servers = [[ranks[node] for node in own] for own in self._by_server(ranks)]
        if len(counts := set(map(len, servers))) > 1:
            raise ValueError(
                f"this algorithm needs as many ranks in each server, and they hold {min(counts)} to {max(counts)}: "
                "use whole servers, or `ring`"
            )
        rails = list(zip(*servers, strict=True)) if len(servers) > 1 else []
        shard_bytes = -(-size_bytes // len(servers[0]))
        return [
            [self._rings(own, size_bytes, True, False) for own in servers if len(own) > 1],
            [
                self._switch_trees(rail, shard_bytes, n) if in_network else self._rings(rail, shard_bytes, True, True)
                for n, rail in enumerate(rails)
            ],
            [self._rings(own, size_bytes, False, True) for own in servers if len(own) > 1],
        ]

    def _switch_trees(self, ranks: Sequence[str], size_bytes: int, rail: int) -> GroupPlan:
        """Each rank's switch sums its own ranks, and so on by shortest paths to one that is nearest to them all."""
        homes = [next(iter(self._peers[host])) for host in ranks]
        if any(home in self._server.server_of for home in homes):
            raise ValueError("these ranks are cabled to each other, so there is no switch to sum for them")
        reaches = [self._hops_from(home) for home in dict.fromkeys(homes)]
        farthest = {node: max(hops[node] for hops in reaches) for node in reaches[0] if all(node in h for h in reaches)}
        if not farthest:
            raise ValueError("no switch reaches all these ranks: add a spine or a link that joins them")
        least = min(farthest.values())
        tops = [node for node, hops in farthest.items() if hops == least]
        channels = self._cut.channels or 1
        trees = [self._toward(tops[(rail * channels + channel) % len(tops)], homes) for channel in range(channels)]
        switches = list(dict.fromkeys(switch for tree in trees for switch in tree))
        node_of = {switch: len(ranks) + number for number, switch in enumerate(switches)} | {"": ROOT}
        parents = [
            [node_of[home] for home in homes] + [node_of[tree[each]] if each in tree else ABSENT for each in switches]
            for tree in trees
        ]
        return self._group(ranks, Trees(parents, channels), size_bytes, list(map(reducer_of, switches)))

    def _hops_from(self, start: str) -> dict[str, int]:
        """To each switch that it reaches."""
        hops, frontier = {start: 0}, [start]
        for switch in frontier:
            for peer in self._peers[switch]:
                if peer not in hops and peer not in self._server.server_of:
                    hops[peer] = hops[switch] + 1
                    frontier.append(peer)
        return hops

    def _toward(self, root: str, homes: Sequence[str]) -> dict[str, str]:
        """The parent of each switch on the ways from these to the root. The root's has no name."""
        hops, parents = self._hops_from(root), {root: ""}
        for switch in homes:
            while switch not in parents:
                parents[switch] = next(peer for peer in self._peers[switch] if hops.get(peer) == hops[switch] - 1)
                switch = parents[switch]
        return parents


def _rotated(nodes: list[int], by: int) -> list[int]:
    return nodes[by % len(nodes) :] + nodes[: by % len(nodes)]

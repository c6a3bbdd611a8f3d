"""Chooses a collective's rings, trees or pairs, from its algorithm and from where its ranks are in the fabric."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from math import ceil

from emu.plan.collectives import ABSENT, ROOT, AllToAll, Layout, PointToPoint, Rings, Trees
from emu.plan.jobs import CollectivePlan, GroupPlan, ServerPlan
from emu.planner.topology import Topology, reducer_of

POINT_TO_POINT_OP = "send"
_MIN_SCALED_CHUNK_BYTES = 16 * 1024  # smaller chunks would take longer to simulate, and gain no accuracy
Phases = list[list[GroupPlan]]


def scaled_chunk_bytes(chunk_bytes: int, scale: float) -> int:
    """Rounds up, so that scaling adds no chunk to a piece that is a whole number of chunks."""
    return max(ceil(chunk_bytes * scale), min(chunk_bytes, _MIN_SCALED_CHUNK_BYTES))


@dataclass(frozen=True)
class Chunking:
    """How data is cut into messages."""

    channels: int | None
    chunk_bytes: int
    intra_server_chunk_bytes: int  # for a group whose ranks are all in one server


@dataclass(frozen=True)
class _Request:
    ranks: Sequence[str]
    size_bytes: int
    parameter_servers: Sequence[str]


class CollectivePlanner:
    """Plans one collective at a time. Raises ValueError if the ranks do not suit the algorithm."""

    def __init__(self, topology: Topology, server: ServerPlan, chunking: Chunking) -> None:
        self._server_plan = server
        self._chunking = chunking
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
        parameter_servers: Sequence[str] = (),
    ) -> CollectivePlan:
        """`parameter_servers` are the hosts that sum the data of the op `parameter_server`."""
        algorithms = _ALGORITHMS[op]
        algorithm = algorithm or next(iter(algorithms))
        phases = algorithms[algorithm](self, _Request(ranks, size_bytes, parameter_servers))
        return CollectivePlan(name, op, algorithm, size_bytes, tuple(ranks), tuple(map(tuple, phases)), rounds)

    # The algorithms, which _ALGORITHMS lists.

    def ring(self, request: _Request, reduces: bool = True, broadcasts: bool = True) -> Phases:
        return [[self._rings(request.ranks, request.size_bytes, reduces, broadcasts)]]

    def all_to_all(self, request: _Request) -> Phases:
        layout = AllToAll(len(request.ranks), self._chunking.channels or 1)
        return [[self._group(request.ranks, layout, request.size_bytes)]]

    def point_to_point(self, request: _Request) -> Phases:
        return [[self._group(request.ranks, PointToPoint(self._chunking.channels or 1), request.size_bytes)]]

    def double_tree(self, request: _Request) -> Phases:
        """Two binary trees of servers per channel. The leaves of one are the inner nodes of the other.

        Inside each server, the ranks form a chain.
        """
        ranks = request.ranks
        servers = self._by_server(ranks)
        channels = self._channels_for(servers)
        trees = []
        for channel in channels:
            chains = [_rotated(members, channel) for members in servers]
            for order in (chains, chains[::-1]):
                parents = {below: above for chain in order for above, below in pairwise(chain)}
                parents |= {chain[0]: order[(n - 1) // 2][0] if n else ROOT for n, chain in enumerate(order)}
                trees.append([parents[node] for node in range(len(ranks))])
        return [[self._group(ranks, Trees(tuple(map(tuple, trees)), len(channels)), request.size_bytes)]]

    def stars(self, request: _Request) -> Phases:
        """A tree per parameter server, with every rank as its child."""
        ranks, parameter_servers = request.ranks, request.parameter_servers
        extra_nodes = [host for host in parameter_servers if host not in ranks]
        channels = self._chunking.channels or 1
        trees = [
            [
                ROOT if node == root else root if node < len(ranks) else ABSENT
                for node in range(len(ranks) + len(extra_nodes))
            ]
            for root in map([*ranks, *extra_nodes].index, parameter_servers)
        ]
        layout = Trees(tuple(map(tuple, trees)) * channels, channels)
        return [[self._group(ranks, layout, request.size_bytes, extra_nodes)]]

    def hierarchical(self, request: _Request, in_network: bool = False) -> Phases:
        """Reduce-scatter in each server, all-reduce along each rail, and all-gather in each server."""
        ranks, size_bytes = request.ranks, request.size_bytes
        servers = [[ranks[node] for node in members] for members in self._by_server(ranks)]
        if len(counts := set(map(len, servers))) > 1:
            raise ValueError(
                f"this algorithm needs as many ranks in each server, and they hold {min(counts)} to {max(counts)}: "
                "use whole servers, or `ring`"
            )
        rails = list(zip(*servers, strict=True)) if len(servers) > 1 else []
        shard_bytes = -(-size_bytes // len(servers[0]))
        return [
            [self._rings(members, size_bytes, True, False) for members in servers if len(members) > 1],
            [
                self._switch_trees(rail, shard_bytes, n) if in_network else self._rings(rail, shard_bytes, True, True)
                for n, rail in enumerate(rails)
            ],
            [self._rings(members, size_bytes, False, True) for members in servers if len(members) > 1],
        ]

    # Building blocks of the algorithms.

    def _group(
        self, ranks: Sequence[str], layout: Layout, size_bytes: int, extra_nodes: Sequence[str] = ()
    ) -> GroupPlan:
        """Pieces and messages are padded to equal sizes."""
        is_intra_server = not extra_nodes and len(self._by_server(ranks)) == 1
        piece_bytes = -(-size_bytes // layout.pieces)
        chunk_bytes = self._chunking.intra_server_chunk_bytes if is_intra_server else self._chunking.chunk_bytes
        chunks = -(-piece_bytes // chunk_bytes)
        return GroupPlan((*ranks, *extra_nodes), len(ranks), layout, chunks, -(-piece_bytes // chunks))

    def _by_server(self, ranks: Sequence[str]) -> list[list[int]]:
        """The positions in `ranks`, grouped by server."""
        nodes: dict[int, list[int]] = defaultdict(list)
        for node, host in enumerate(ranks):
            nodes[self._server_plan.server_of[host]].append(node)
        return list(nodes.values())

    def _channels_for(self, servers: list[list[int]]) -> range:
        """Each channel leaves a server by one NIC. By default there are as many as the emptiest server has ranks."""
        return range(self._chunking.channels or (min(map(len, servers)) if len(servers) > 1 else 1))

    def _rings(self, ranks: Sequence[str], size_bytes: int, reduces: bool, broadcasts: bool) -> GroupPlan:
        """Alternate servers are crossed in reverse, so that a ring stays on one rail between two servers."""
        servers = self._by_server(ranks)
        orders = [
            [
                node
                for n, members in enumerate(servers)
                for node in _rotated(members, channel + 1)[:: 1 if n % 2 else -1]
            ]
            for channel in self._channels_for(servers)
        ]
        return self._group(ranks, Rings(tuple(map(tuple, orders)), reduces, broadcasts), size_bytes)

    def _switch_trees(self, ranks: Sequence[str], size_bytes: int, rail: int) -> GroupPlan:
        """In-network reduction. Edge switches sum their ranks, and the sums meet at a switch nearest to them all."""
        edges = [next(iter(self._peers[host])) for host in ranks]
        if any(edge in self._server_plan.server_of for edge in edges):
            raise ValueError("these ranks are cabled to each other, so there is no switch to sum for them")
        distances = [self._distances_from(edge) for edge in dict.fromkeys(edges)]
        common = [node for node in distances[0] if all(node in hops for hops in distances)]
        farthest = {node: max(hops[node] for hops in distances) for node in common}
        if not farthest:
            raise ValueError("no switch reaches all these ranks: add a spine or a link that joins them")
        min_distance = min(farthest.values())
        roots = [node for node, hops in farthest.items() if hops == min_distance]
        channels = self._chunking.channels or 1
        trees = [
            self._tree_toward(roots[(rail * channels + channel) % len(roots)], edges) for channel in range(channels)
        ]
        switches = list(dict.fromkeys(switch for tree in trees for switch in tree))
        node_of = {switch: len(ranks) + number for number, switch in enumerate(switches)} | {"": ROOT}
        parents = [
            [node_of[edge] for edge in edges]
            + [node_of[tree[switch]] if switch in tree else ABSENT for switch in switches]
            for tree in trees
        ]
        layout = Trees(tuple(map(tuple, parents)), channels)
        return self._group(ranks, layout, size_bytes, list(map(reducer_of, switches)))

    def _distances_from(self, start: str) -> dict[str, int]:
        """The hops from the switch `start` to each switch that it reaches."""
        hops, frontier = {start: 0}, [start]
        for switch in frontier:
            for peer in self._peers[switch]:
                if peer not in hops and peer not in self._server_plan.server_of:
                    hops[peer] = hops[switch] + 1
                    frontier.append(peer)
        return hops

    def _tree_toward(self, root: str, edges: Sequence[str]) -> dict[str, str]:
        """The parent of each switch on shortest paths from `edges` to `root`. The root's parent is ""."""
        hops, parents = self._distances_from(root), {root: ""}
        for switch in edges:
            while switch not in parents:
                parents[switch] = next(peer for peer in self._peers[switch] if hops.get(peer) == hops[switch] - 1)
                switch = parents[switch]
        return parents


# The algorithms of each op, by name. The first is its default.
_ALGORITHMS: dict[str, dict[str, Callable[[CollectivePlanner, _Request], Phases]]] = {
    "all_reduce": {
        "ring": CollectivePlanner.ring,
        "tree": CollectivePlanner.double_tree,
        "hierarchical": CollectivePlanner.hierarchical,
        "in-network": partial(CollectivePlanner.hierarchical, in_network=True),
    },
    "all_gather": {"ring": partial(CollectivePlanner.ring, reduces=False)},
    "reduce_scatter": {"ring": partial(CollectivePlanner.ring, broadcasts=False)},
    "alltoall": {"direct": CollectivePlanner.all_to_all},
    "parameter_server": {"direct": CollectivePlanner.stars},
    POINT_TO_POINT_OP: {"direct": CollectivePlanner.point_to_point},
}


def _rotated(nodes: list[int], by: int) -> list[int]:
    return nodes[by % len(nodes) :] + nodes[: by % len(nodes)]

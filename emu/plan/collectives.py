"""Who sends what to whom in a collective.

The data is cut into equal pieces. Each is summed up a tree of nodes to its root, and then copied down a tree from
there. Either part may be missing, and a ring is a tree without branches. Nodes and pieces are numbers from 0.
"""

from collections import Counter
from collections.abc import Iterator, Sequence

ROOT = -1
ABSENT = -2
Link = tuple[int, int, int]  # from a node, to a node, on a channel


class Layout:
    pieces: int

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __hash__(self) -> int:
        return hash((type(self), self.pieces))

    def channel_of(self, piece: int) -> int:
        raise NotImplementedError

    def initial_pieces(self, node: int) -> Sequence[int]:
        """The pieces for which it waits for no other node."""
        raise NotImplementedError

    def reduce_inputs(self, piece: int, node: int) -> int:
        """How many send it their sums."""
        return 1

    def reduce_to(self, piece: int, node: int) -> int:
        """Where it sends its sum, or ROOT if that is the whole."""
        return ROOT

    def broadcast_to(self, piece: int, node: int) -> Sequence[int]:
        """Where it sends the whole."""
        raise NotImplementedError

    def completed_pieces(self, node: int) -> int:
        """Of how many pieces it ever holds the whole."""
        raise NotImplementedError

    def links(self) -> dict[Link, int]:
        """How many pieces cross each."""
        raise NotImplementedError


class Rings(Layout):
    """A ring per channel, with a piece per node. Piece `channel * nodes + n` has node n as its root."""

    def __init__(self, orders: Sequence[Sequence[int]], sums: bool, copies: bool) -> None:
        self._nodes = len(orders[0])
        self._next = [dict(zip(order, [*order[1:], order[0]], strict=True)) for order in orders]
        self._previous = [{after: node for node, after in ring.items()} for ring in self._next]
        self._sums = sums
        self._copies = copies
        self.pieces = len(orders) * self._nodes

    def channel_of(self, piece: int) -> int:
        return piece // self._nodes

    def initial_pieces(self, node: int) -> Sequence[int]:
        roots = [ring[node] if self._sums else node for ring in self._previous]
        return [channel * self._nodes + root for channel, root in enumerate(roots)]

    def reduce_to(self, piece: int, node: int) -> int:
        return ROOT if node == piece % self._nodes else self._next[piece // self._nodes][node]

    def broadcast_to(self, piece: int, node: int) -> Sequence[int]:
        following = self._next[piece // self._nodes][node]
        return (following,) if self._copies and following != piece % self._nodes else ()

    def completed_pieces(self, node: int) -> int:
        return self.pieces if self._copies else len(self._next)

    def links(self) -> dict[Link, int]:
        pieces = (self._nodes - 1) * (self._sums + self._copies)
        return {(*ends, channel): pieces for channel, ring in enumerate(self._next) for ends in ring.items()}


class Trees(Layout):
    """A tree per piece, given as each node's parent, and used both ways. The channels take them in turn."""

    def __init__(self, parents: Sequence[Sequence[int]], channels: int) -> None:
        self._parents = parents
        self._channels = channels
        self._children: list[list[list[int]]] = [[[] for _ in tree] for tree in parents]
        for piece, node, parent in self._edges():
            self._children[piece][parent].append(node)
        self.pieces = len(parents)

    def channel_of(self, piece: int) -> int:
        return piece * self._channels // self.pieces

    def initial_pieces(self, node: int) -> Sequence[int]:
        return [piece for piece, children in enumerate(self._children) if not children[node]]

    def reduce_inputs(self, piece: int, node: int) -> int:
        return len(self._children[piece][node])

    def reduce_to(self, piece: int, node: int) -> int:
        return self._parents[piece][node]

    def broadcast_to(self, piece: int, node: int) -> Sequence[int]:
        return self._children[piece][node]

    def completed_pieces(self, node: int) -> int:
        return sum(tree[node] != ABSENT for tree in self._parents)

    def links(self) -> dict[Link, int]:
        both_ways = ((piece, ends) for piece, a, b in self._edges() for ends in ((a, b), (b, a)))
        return Counter((*ends, self.channel_of(piece)) for piece, ends in both_ways)

    def _edges(self) -> Iterator[tuple[int, int, int]]:
        for piece, tree in enumerate(self._parents):
            yield from ((piece, node, parent) for node, parent in enumerate(tree) if parent >= 0)


class AllToAll(Layout):
    """Each node has a piece per channel for each node. Piece `channel * nodes + n` of a node is for node n.

    The pieces of all nodes are numbered in a row. Each node starts with its next neighbour's, to spread the load.
    """

    def __init__(self, nodes: int, channels: int) -> None:
        self._nodes = nodes
        self._channels = channels
        self.pieces = channels * nodes

    def channel_of(self, piece: int) -> int:
        return piece % self.pieces // self._nodes

    def initial_pieces(self, node: int) -> Sequence[int]:
        peers = [(node + step) % self._nodes for step in range(1, self._nodes)]
        return [node * self.pieces + each * self._nodes + peer for peer in peers for each in range(self._channels)]

    def broadcast_to(self, piece: int, node: int) -> Sequence[int]:
        return (piece % self._nodes,) if node == piece // self.pieces else ()

    def completed_pieces(self, node: int) -> int:
        return 2 * self._channels * (self._nodes - 1)

    def links(self) -> dict[Link, int]:
        nodes = range(self._nodes)
        return {(a, b, channel): 1 for a in nodes for b in nodes if a != b for channel in range(self._channels)}


class PointToPoint(Layout):
    """From node 0 to node 1, a piece per channel."""

    def __init__(self, channels: int) -> None:
        self.pieces = channels

    def channel_of(self, piece: int) -> int:
        return piece

    def initial_pieces(self, node: int) -> Sequence[int]:
        return () if node else range(self.pieces)

    def broadcast_to(self, piece: int, node: int) -> Sequence[int]:
        return () if node else (1,)

    def completed_pieces(self, node: int) -> int:
        return self.pieces

    def links(self) -> dict[Link, int]:
        return {(0, 1, channel): 1 for channel in range(self.pieces)}

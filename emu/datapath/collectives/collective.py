"""A collective as it runs. A node sends a chunk on when all that it is made of has arrived, and not before.

The nth launch by each rank belongs to the nth round, and several rounds may be under way at once. A rank holds back
what it is sent until it has entered that round itself.
"""

from __future__ import annotations

from collections.abc import Callable

from emu.datapath.collectives.chunk import Chunk, ChunkStage
from emu.plan.collectives import ROOT
from emu.plan.jobs import Channel, CollectivePlan, GroupPlan


class Collective:
    def __init__(
        self, plan: CollectivePlan, stops_of: Callable[[Channel], list[ChunkStage]], on_done: Callable[[str, int], None]
    ) -> None:
        """`on_done` is told of each rank that has finished a round."""
        self._on_done = on_done
        self.launches = dict.fromkeys(plan.ranks, 0)
        self._seats: dict[str, list[tuple[Group, int]]] = {rank: [] for rank in plan.ranks}
        for each in plan.groups:
            group = Group(each, self, stops_of)
            for node in range(each.rank_count):
                seats = self._seats[each.nodes[node]]
                group.next_seats.append(len(seats) + 1)
                seats.append((group, node))

    def launch(self, rank: str) -> None:
        """The rank may be done before this returns."""
        self.launches[rank] += 1
        self.take_seat(rank, 0, self.launches[rank] - 1)

    def take_seat(self, rank: str, seat: int, number: int) -> None:
        seats = self._seats[rank]
        if seat == len(seats):
            self._on_done(rank, number)
        else:
            group, node = seats[seat]
            group.enter(node, number)


class Group:
    def __init__(
        self, plan: GroupPlan, collective: Collective, stops_of: Callable[[Channel], list[ChunkStage]]
    ) -> None:
        self.plan = plan
        self.layout = plan.layout
        self.chunks = plan.chunks
        self.message_bytes = plan.message_bytes
        self.next_seats: list[int] = []  # by node
        self._collective = collective
        self._stops_of = stops_of
        self._node_count = len(plan.nodes)
        self._stops: dict[int, list[ChunkStage]] = {}
        self._rounds: dict[int, Round] = {}

    def enter(self, node: int, number: int) -> None:
        if number not in self._rounds:
            self._rounds[number] = Round(self, number)
        self._rounds[number].enter(node)

    def leave(self, node: int, number: int, is_last: bool) -> None:
        if is_last:
            del self._rounds[number]
        self._collective.take_seat(self.plan.nodes[node], self.next_seats[node], number)

    def send(self, parcel: Chunk) -> None:
        channel = self.layout.channel_of(parcel.piece)
        key = (channel * self._node_count + parcel.src) * self._node_count + parcel.dst
        stops = self._stops.get(key)
        if stops is None:
            nodes = self.plan.nodes
            stops = self._stops[key] = self._stops_of((nodes[parcel.src], nodes[parcel.dst], channel))
        parcel.stops = stops
        parcel.move_on()


class Round:
    def __init__(self, group: Group, number: int) -> None:
        self.group = group
        self._number = number
        self._ranks = self._busy_ranks = group.plan.rank_count
        self._held: dict[int, list[Chunk]] = {node: [] for node in range(self._ranks)}  # for those yet to enter
        self._missing_wholes = [group.layout.completed_pieces(node) * group.chunks for node in range(self._ranks)]
        self._missing_sums: dict[tuple[int, int, int], int] = {}

    def enter(self, node: int) -> None:
        held, pieces = self._held.pop(node), self.group.layout.initial_pieces(node)
        for chunk in range(self.group.chunks):
            for piece in pieces:
                self._on_sum(piece, chunk, node)
        for parcel in held:
            self.receive(parcel)

    def receive(self, parcel: Chunk) -> None:
        piece, chunk, node = parcel.piece, parcel.chunk, parcel.dst
        if self._held and node in self._held:
            self._held[node].append(parcel)
        elif not parcel.is_sum:
            self._on_whole(piece, chunk, node)
        elif self._was_last_input(piece, chunk, node):
            self._on_sum(piece, chunk, node)

    def _was_last_input(self, piece: int, chunk: int, node: int) -> bool:
        inputs = self.group.layout.reduce_inputs(piece, node)
        if inputs == 1:
            return True
        missing = self._missing_sums.pop((piece, chunk, node), inputs) - 1
        if missing:
            self._missing_sums[piece, chunk, node] = missing
        return not missing

    def _on_sum(self, piece: int, chunk: int, node: int) -> None:
        parent = self.group.layout.reduce_to(piece, node)
        if parent == ROOT:
            self._on_whole(piece, chunk, node)
        else:
            self.group.send(Chunk(self, piece, chunk, node, parent, True))

    def _on_whole(self, piece: int, chunk: int, node: int) -> None:
        for child in self.group.layout.broadcast_to(piece, node):
            self.group.send(Chunk(self, piece, chunk, node, child, False))
        if node < self._ranks:
            self._missing_wholes[node] -= 1
            if not self._missing_wholes[node]:
                self._busy_ranks -= 1
                self.group.leave(node, self._number, not self._busy_ranks)

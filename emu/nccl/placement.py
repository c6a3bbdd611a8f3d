"""Which operation a log of nccl-tests ran, among how many ranks, and where they were.

Its list of ranks may be shortened, missing, or split into groups that each run the operation. The table tells too.
Bus bandwidth is algorithm bandwidth times (n-1)/n, and the size is n times the count. For all-reduce, the first is
twice that, and the size is the count's.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, floor
from typing import NamedTuple

from emu.scenario.limits import MAX_NODES

_MOST_RANKS = 10 * MAX_NODES
_BITS = {"char": 8, "half": 16, "int": 32, "uint": 32, "float": 32, "double": 64}  # other types name theirs
_SUMMING_OPS = ("all_reduce", "reduce_scatter")


class Row(NamedTuple):
    size_bytes: int
    elements: int
    type: str
    redop: str
    has_root: bool
    time_us: float
    algbw: str  # as printed, since the decimals tell how exact they are
    busbw: str

    @property
    def shares(self) -> float:
        """The size over that of `elements`: 1 for all-reduce, and else the number of ranks."""
        bits = _BITS.get(self.type) or int(re.findall(r"\d+", self.type)[0])
        return self.size_bytes * 8 / (self.elements * bits) if self.elements else 1


class Listed(NamedTuple):
    group: int
    host: str
    device: int | None


Seat = tuple[int, int]  # a server and a GPU in it, each counted from 0


@dataclass(frozen=True)
class Placement:
    ranks: int | None = None  # of one group
    groups: tuple[tuple[Seat, ...], ...] = ()  # none if the log does not say where its ranks were
    gpus_per_server: int | None = None
    doubt: str = ""  # why the log cannot be placed


def objection(op: str, rows: Sequence[Row]) -> str | None:
    """Why these rows are not of this operation."""
    if any(row.has_root for row in rows):
        return "its rows name a root rank, as those of broadcast, reduce, gather and scatter do"
    redops = {row.redop for row in rows} - {""}
    if redops and (redops != {"none"}) != (op in _SUMMING_OPS):
        return f"its column redop is that of an operation whose ranks {'copy' if op in _SUMMING_OPS else 'sum'} data"
    if op == "all_reduce" and any(row.shares > 1 for row in rows):
        return "its sizes are several times its counts, as when each rank holds a share"
    if not _possible_ranks(op, rows):
        best = max(rows, key=lambda row: float(row.algbw))
        factor = float(best.busbw) / (float(best.algbw) or 1)
        return f"its bus bandwidth is {factor:.2f} times its algorithm bandwidth, which fits no number of ranks"
    return None


def _possible_ranks(op: str, rows: Sequence[Row]) -> range:
    """The numbers of ranks that agree with every row, given how its figures are rounded."""
    fewest, most = 2, _MOST_RANKS
    for row in rows:
        if row.shares > 1 and row.shares.is_integer():
            fewest, most = max(fewest, int(row.shares)), min(most, int(row.shares))
        (alg, alg_error), (bus, bus_error) = _rounded(row.algbw), _rounded(row.busbw)
        if alg > alg_error:
            passes = 2 if op == "all_reduce" else 1
            low, high = (bus - bus_error) / (alg + alg_error) / passes, (bus + bus_error) / (alg - alg_error) / passes
            fewest = max(fewest, ceil(1 / (1 - low)) if low < 1 else _MOST_RANKS + 1)
            most = min(most, floor(1 / (1 - high)) if high < 1 else most)
    return range(fewest, most + 1)


def _rounded(figure: str) -> tuple[float, float]:
    """Its value, and how far from the true one it may be."""
    return float(figure), 0.51 / 10 ** len(figure.partition(".")[2])


def place(op: str, rows: Sequence[Row], listed: dict[int, Listed], gpus_per_process: int) -> Placement:
    possible = _possible_ranks(op, rows)
    upper = "" if len(possible) == 1 else " or more" if possible[-1] == _MOST_RANKS else f" to {possible[-1]:,}"
    figures = f"its figures are those of {possible[0]:,}{upper} ranks"
    total = max(listed, default=-1) + 1
    sizes = Counter(each.group for each in listed.values())
    if len(sizes) > 1:
        if len(listed) < total or len(set(sizes.values())) > 1 or total // len(sizes) not in possible:
            return Placement(doubt=f"its list of groups is shortened, or they differ in size, and {figures}")
        return _seated(listed)
    if total in possible and len(listed) == total:
        return _seated(listed)
    if total > possible[-1]:
        return Placement(doubt=f"it lists {total:,} ranks, but {figures}, as in groups or another operation")
    counts = [total] if total in possible and total % gpus_per_process == 0 else possible
    counts = [count for count in counts if count >= total and count % gpus_per_process == 0]
    if len(counts) != 1:
        return Placement(doubt=f"it does not list all its ranks, and {figures}")
    return _filled_in(listed, counts[0]) if listed else Placement(counts[0])


def _seated(listed: dict[int, Listed]) -> Placement:
    """A device's number is no seat: a launcher may show each process only its own GPU, as number 0."""
    servers: dict[str, int] = {}
    taken: Counter[str] = Counter()
    groups: dict[int, list[Seat]] = defaultdict(list)
    for _, each in sorted(listed.items()):
        groups[each.group].append((servers.setdefault(each.host, len(servers)), taken[each.host]))
        taken[each.host] += 1
    per_server = set(taken.values())
    seats = tuple(map(tuple, groups.values()))
    return Placement(len(seats[0]), seats, per_server.pop() if len(per_server) == 1 else None)


def _filled_in(listed: dict[int, Listed], ranks: int) -> Placement:
    """Launchers fill one server after another, so the lines that are left may tell how many GPUs each has."""
    devices = {rank: each.device for rank, each in listed.items() if each.device}
    hosts = {each.host for each in listed.values()}

    def fits(gpus: int) -> bool:
        servers = {rank // gpus for rank in listed}
        pairs = {(rank // gpus, each.host) for rank, each in listed.items()}
        return len(pairs) == len(servers) == len(hosts) and all(rank % gpus == devices[rank] for rank in devices)

    fitting = [gpus for gpus in range(1, ranks + 1) if ranks % gpus == 0 and fits(gpus)]
    if not fitting:
        return Placement(
            ranks, doubt=f"its list of ranks is shortened, and does not show where the {ranks:,} ranks were"
        )
    if len(fitting) > 1:
        return Placement(ranks)
    return _seated({rank: Listed(0, str(rank // fitting[0]), None) for rank in range(ranks)})

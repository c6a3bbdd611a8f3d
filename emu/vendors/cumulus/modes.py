"""The defaults of Cumulus Linux in each RoCE mode, from NVIDIA's QoS and RoCE guides."""

import re
from dataclasses import dataclass, field, replace

from emu.vendors.base.model import DSCPS


@dataclass(frozen=True)
class RoceMode:
    default_source: str = "Cumulus Linux's default"
    marked_queues: tuple[int, ...] = (0,)
    kmin_bytes: int = 150_000
    kmax_bytes: int = 1_500_000
    pmax: float = 1.0
    lossless_priorities: tuple[int, ...] = ()
    trust: str = "l2"
    priority_of_dscp: tuple[int, ...] = tuple(dscp >> 3 for dscp in DSCPS)
    queue_of_priority: tuple[int, ...] = tuple(range(8))
    weights: dict[int, int] = field(default_factory=lambda: {queue: 12 + queue % 2 for queue in range(8)})
    strict_queues: tuple[int, ...] = ()
    pool_share: float | None = None


WITHOUT_ROCE = RoceMode()
_LOSSY = RoceMode(
    "Cumulus Linux's default in RoCE mode",
    marked_queues=(0, 3),
    trust="both",
    queue_of_priority=(0, 0, 0, 3, 0, 0, 6, 0),
    weights={0: 50, 3: 50},
    strict_queues=(6,),
)
ROCE_MODES = {
    "lossless": replace(_LOSSY, lossless_priorities=(3,), pool_share=0.5),
    "lossless-single-ipool": replace(_LOSSY, lossless_priorities=(3,), pool_share=1.0),
    "lossy": _LOSSY,
    "lossy-multi-tc": RoceMode(
        "Cumulus Linux's default in lossy-multi-tc mode",
        marked_queues=(1, 2, 3),
        kmin_bytes=163 * 1024,
        kmax_bytes=234 * 1024,
        pmax=0.05,
        trust="both",
        priority_of_dscp=(0, 1, 1, 2, 2, 3, 3, *[0] * 4, *[4] * 30, *[5] * 10, *[0] * 13),
        weights={0: 4, 1: 8, 2: 18, 3: 22, 4: 22, 5: 22, 6: 4},
        pool_share=1.0,
    ),
}
_CELL_BYTES = {"2": 96, "3": 144, "4": 144, "5": 192}  # by the first digit of a model, such as SN5600


def cell_bytes_of(model: str) -> int | None:
    match = re.match(r"m?sn(\d)\d{3}", model.lower())
    return _CELL_BYTES.get(match[1]) if match else None

"""The ports among which the BPF program chooses for each sender at each switch, epoch by epoch."""

import ctypes

from emu.core.time import NEVER
from emu.engines.netns.bpf import loader, structs
from emu.engines.netns.routes import pinned_ways, sender_key
from emu.plan.model import Plan


class NextHopGroups:
    def __init__(self, plan: Plan, switch_ids: dict[str, int]) -> None:
        periods = [pinned_ways(plan, period) for period in range(len(plan.routing.periods))]
        numbers = {key: number for number, key in enumerate(dict.fromkeys(key for ways in periods for key in ways))}
        array = loader.SharedArray(ctypes.sizeof(structs.Way), len(numbers))
        self._ways = (structs.Way * len(numbers)).from_buffer(array.memory)
        pins = {
            structs.PIN.pack(switch_ids[switch], sender_key(plan, sender)): number
            for (switch, sender), number in numbers.items()
        }
        self.map_fds = {"ways": array.fd, "pins": loader.create_hash(structs.PIN.size, pins)}
        # Made beforehand, because a change of epoch falls in the middle of the run.
        self._changes = [
            {numbers[key]: _way([port.index for port in ports]) for key, ports in ways.items()} for ways in periods
        ]
        self.enter(0)

    def enter(self, period: int) -> None:
        """A switch that a sender no longer uses keeps its old ports, for the frames that are on their way."""
        for number, way in self._changes[period].items():
            self._ways[number] = way


def _way(ports: list[int]) -> structs.Way:
    way = structs.Way(count=len(ports), last_ns=-NEVER // 2)
    way.ports[: len(ports)] = ports
    return way

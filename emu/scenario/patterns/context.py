"""What a traffic pattern is given to make its flows, and the record in which it returns each flow."""

from dataclasses import dataclass
from pathlib import Path
from random import Random

from emu.scenario.fields import parse_node_names
from emu.scenario.limits import MAX_FLOWS
from emu.scenario.yaml_tree import KeyPath, SettingError


@dataclass(frozen=True, slots=True)
class Subflow:
    """The part of a flow that one connection carries."""

    size_bytes: int | None
    message_bytes: int
    channel: int | None = None  # in a job


@dataclass(frozen=True, slots=True)
class FlowSpec:
    """One flow, before it has paths and queue pairs. Optional fields that are set replace the entry's own keys."""

    src: str
    dst: str
    size_bytes: int | None  # None sends until the run ends
    start_ps: int
    name: str | None = None
    message_bytes: int | None = None
    rate_bps: int | None = None
    subflows: tuple[Subflow, ...] = ()  # if empty, the flow is split equally over the entry's `qps`


@dataclass(frozen=True)
class TrafficContext:
    """The scenario as one traffic entry sees it."""

    position: int  # of the entry in `traffic`
    host_rates_bps: dict[str, int]  # the link rate of every host, in the order of their numbers
    duration_ps: int | None
    mtu_bytes: int
    qps: int
    folder: Path  # where data files are found
    notes: list[str]  # append sentences for the user here
    # Seeded from the scenario's seed and the entry's position. Call only `rng.random()` and `random_index`: Python
    # does not promise that the other methods give the same numbers in every version.
    rng: Random

    def key_path(self, *keys: str) -> KeyPath:
        return ("traffic", self.position, *keys)

    def error(self, message: object, *keys: str) -> SettingError:
        """An error that is reported at the line of one of the entry's keys, or of the entry itself."""
        return SettingError(str(message), self.key_path(*keys))

    def random_index(self, count: int) -> int:
        """A random number from 0 to `count` - 1."""
        return int(self.rng.random() * count)

    def check_flow_count(self, flows: float, key: str) -> None:
        """Refuse too many flows before they are made. The error is reported at `key`."""
        if flows * self.qps > MAX_FLOWS:
            queue_pairs = f" of {self.qps:,} queue pairs" * (self.qps > 1)
            raise self.error(f"this makes about {flows:,.0f} flows{queue_pairs}, and the limit is {MAX_FLOWS:,}", key)

    def hosts(self, value: object, key: str) -> list[str]:
        """The hosts that a key such as `from` names. None and `all` mean every host."""
        if value is None or value == "all":
            return list(self.host_rates_bps)
        try:
            names = parse_node_names(value)
        except ValueError as error:
            raise self.error(f"expected hosts such as h1, h1..h6 or [h1, h3]: {error}", key) from None
        for name in names:
            if name not in self.host_rates_bps:
                raise self.error(self.unknown_host_message(name), key)
        return names

    def distinct_hosts(self, value: object, key: str) -> list[str]:
        return list(dict.fromkeys(self.hosts(value, key)))

    def unknown_host_message(self, name: str) -> str:
        known = list(self.host_rates_bps)
        listed = ", ".join(known) if len(known) <= 12 else f"{known[0]} to {known[-1]}"
        hint = "write a range as h1..h6" if "-" in name or ".." in name else f"the hosts are {listed or 'none'}"
        return f"unknown host {name[:40]}: {hint}"

    def many_to_one(self, from_value: object, to_value: object) -> list[tuple[str, str]]:
        """A pair for each sender, with the only receiver. `from: all` means every other host."""
        receivers = self.hosts(to_value, "to")
        if len(receivers) != 1:
            raise self.error("this pattern has one receiver: write an entry for each", "to")
        senders = self.hosts(from_value, "from")
        if from_value == "all":
            senders.remove(receivers[0])
        if receivers[0] in senders:
            raise self.error(f"{receivers[0]} would send to itself: take it out of `from`", "from")
        return [(sender, receivers[0]) for sender in senders]

    def all_pairs(self, from_value: object, to_value: object) -> list[tuple[str, str]]:
        """Every sender with every receiver other than itself."""
        senders, receivers = self.hosts(from_value, "from"), self.hosts(to_value, "to")
        self.check_flow_count(len(senders) * len(receivers), "from")
        pairs = [(src, dst) for src in senders for dst in receivers if src != dst]
        if not pairs:
            raise self.error(f"{senders[0]} would send to itself: name another host", "to")
        return pairs

"""What it takes to give some ports a marking of their own, and keep the rest of the policy that they share.

A statement is kept only if it is all known keywords, numbers and names of profiles, so no other text reaches a result.
"""

from dataclasses import dataclass, field, replace

from emu.vendors.base.model import ALL_PORTS, ConfigError, Marking

Words = list[str]


@dataclass(frozen=True)
class Binding:
    """Where a port gets its egress policy."""

    place: str  # at which another would be attached: the port, or its bundle
    policy: str | None = None
    is_own: bool = False  # it is named at that place, and not inherited
    inherited: list[Words] = field(default_factory=list)  # Junos: what a port with no entry has from a wildcard's
    is_movable: bool = True
    asic: str | None = None


@dataclass(frozen=True)
class Body:
    """The statements of a profile, a scheduler or a policy's class."""

    statements: list[Words] = field(default_factory=list)
    unknown_line: int | None = None  # of a statement that could not be kept

    def copied(self) -> list[Words]:
        if self.unknown_line:
            raise ConfigError(
                "these ports need a copy of the policy that they share with others, and emu does not know the "
                f"statement on line {self.unknown_line} of the imported file. Give them a policy of their own first"
            )
        return self.statements


@dataclass(frozen=True)
class PolicyClass:
    name: str
    queues: list[int]
    body: Body = Body()
    scheduler: str | None = None


@dataclass(frozen=True)
class Egress:
    bindings: dict[str, Binding] = field(default_factory=dict)  # by port
    policies: dict[str, list[PolicyClass]] = field(default_factory=dict)
    profiles: dict[str, Body] = field(default_factory=dict)
    markings: list[Marking] = field(default_factory=list)  # all that are declared
    class_of_queue: dict[str, str] = field(default_factory=dict)  # Junos's forwarding classes

    def binding(self, port: str) -> Binding:
        """A port that the file does not name has the switch-wide policy, or else what its first port inherits."""
        if port in self.bindings:
            return self.bindings[port]
        if ALL_PORTS in self.bindings:
            return replace(self.bindings[ALL_PORTS], place=port, is_own=False)
        shared = (each for name, each in self.bindings.items() if "*" in name or not each.is_own)
        return Binding(port, next((each.policy for each in shared), None))

    @property
    def names(self) -> set[str]:
        """Those that a new profile or policy cannot take, in lower case."""
        classes = (each for policy in self.policies.values() for each in policy)
        schedulers = (each.scheduler for each in classes)
        found = (*self.policies, *self.profiles, *schedulers, *(each.profile for each in self.markings))
        return {name.lower() for name in found if name}


@dataclass(frozen=True)
class Move:
    """Ports with one policy, which get a copy of it under a new name."""

    name: str
    wanted: Marking  # with the `address` of the original, if there is one
    original: Marking | None
    egress: Egress

    @property
    def bindings(self) -> list[Binding]:
        """One for each place."""
        return list({each.place: each for each in map(self.egress.binding, self.wanted.ports)}.values())

    @property
    def places(self) -> tuple[str, ...]:
        return tuple(each.place for each in self.bindings)

    @property
    def policy(self) -> str | None:
        return self.bindings[0].policy

    @property
    def classes(self) -> list[PolicyClass]:
        return self.egress.policies.get(self.policy or "", [])

    def is_changed(self, member: PolicyClass) -> bool:
        return not set(member.queues).isdisjoint(self.wanted.queues)

    @property
    def queues_without_class(self) -> list[int]:
        return [queue for queue in self.wanted.queues if all(queue not in each.queues for each in self.classes)]

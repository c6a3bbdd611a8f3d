"""What it takes to give some ports a marking of their own, and keep the rest of the policy that they share.

A statement is kept only if it is all known keywords, numbers and names of profiles, so no other text reaches a result.
"""

from dataclasses import dataclass, field, replace

from emu.vendors.base.model import ALL_PORTS, ConfigError, Marking

Words = list[str]


@dataclass(frozen=True)
class PolicyBinding:
    """Where a port gets its egress policy."""

    interface: str  # at which another would be attached: the port, or its bundle
    policy: str | None = None
    is_explicit: bool = False  # it is named at that place, and not inherited
    inherited: list[Words] = field(default_factory=list)  # Junos: what a port with no entry has from a wildcard's
    is_replaceable: bool = True
    asic: str | None = None


@dataclass(frozen=True)
class StatementBlock:
    """The statements of a profile, a scheduler or a policy's class."""

    statements: list[Words] = field(default_factory=list)
    unknown_line: int | None = None  # of a statement that could not be kept

    def copy_statements(self) -> list[Words]:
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
    body: StatementBlock = StatementBlock()
    scheduler: str | None = None


@dataclass(frozen=True)
class QueuingPolicies:
    bindings: dict[str, PolicyBinding] = field(default_factory=dict)  # by port
    policies: dict[str, list[PolicyClass]] = field(default_factory=dict)
    profiles: dict[str, StatementBlock] = field(default_factory=dict)
    markings: list[Marking] = field(default_factory=list)  # all that are declared
    class_of_queue: dict[str, str] = field(default_factory=dict)  # Junos's forwarding classes

    def binding(self, port: str) -> PolicyBinding:
        """A port that the file does not name has the switch-wide policy, or else what its first port inherits."""
        if port in self.bindings:
            return self.bindings[port]
        if ALL_PORTS in self.bindings:
            return replace(self.bindings[ALL_PORTS], interface=port, is_explicit=False)
        shared = (each for name, each in self.bindings.items() if "*" in name or not each.is_explicit)
        return PolicyBinding(port, next((each.policy for each in shared), None))

    @property
    def names(self) -> set[str]:
        """Those that a new profile or policy cannot take, in lower case."""
        classes = (each for policy in self.policies.values() for each in policy)
        schedulers = (each.scheduler for each in classes)
        found = (*self.policies, *self.profiles, *schedulers, *(each.profile for each in self.markings))
        return {name.lower() for name in found if name}


@dataclass(frozen=True)
class PolicyCopy:
    """Ports with one policy, which get a copy of it under a new name."""

    name: str
    marking: Marking  # with the `address` of the original, if there is one
    original: Marking | None
    queuing: QueuingPolicies

    @property
    def bindings(self) -> list[PolicyBinding]:
        """One for each place."""
        return list({each.interface: each for each in map(self.queuing.binding, self.marking.ports)}.values())

    @property
    def interfaces(self) -> tuple[str, ...]:
        return tuple(each.interface for each in self.bindings)

    @property
    def policy(self) -> str | None:
        return self.bindings[0].policy

    @property
    def classes(self) -> list[PolicyClass]:
        return self.queuing.policies.get(self.policy or "", [])

    def is_changed(self, member: PolicyClass) -> bool:
        return not set(member.queues).isdisjoint(self.marking.queues)

    @property
    def queues_without_class(self) -> list[int]:
        return [queue for queue in self.marking.queues if all(queue not in each.queues for each in self.classes)]

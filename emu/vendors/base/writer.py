"""What `emu export` needs from a vendor: the commands that set ECN thresholds, and those that undo them."""

from abc import ABC, abstractmethod

from emu.vendors.base.model import Marking
from emu.vendors.base.queuing import PolicyCopy, QueuingPolicies
from emu.vendors.base.units import UnitSizes


class Writer(ABC):
    """Each method returns lines to print. It raises ConfigError if the system cannot be given these values."""

    profile_name: str  # for a new profile
    port_name: str  # with {} for the port's number
    comment_prefix: str | None = None
    one_ramp_per_profile = False  # so all queues that use a profile change together
    ecn_flag_outside_profile = False  # so one profile may mark for some queues and drop for others
    has_asic_files = False  # a switch with several ASICs takes a file for each: see `select_asic`
    # Says where a new marking goes if neither a file nor --port names a port.
    default_target_note = "The profile is attached to a placeholder port. Name your own ports with --port."

    @abstractmethod
    def write_marking(self, marking: Marking, unit_sizes: UnitSizes) -> list[str]:
        """Puts a marking in force: in place if it has the reader's `vendor_data`, or else as a new profile."""

    @abstractmethod
    def remove_marking(self, marking: Marking) -> list[str]:
        """Undoes `write_marking` for a marking that the switch did not have before."""

    @abstractmethod
    def attach_copy(self, copy: PolicyCopy, unit_sizes: UnitSizes) -> list[str]:
        """Gives some ports a marking of their own, and keeps the rest of the policy that they share with others."""

    @abstractmethod
    def detach_copy(self, copy: PolicyCopy, unit_sizes: UnitSizes) -> list[str]:
        """Undoes `attach_copy`."""

    def read_queuing(self, files: list[list[str]]) -> QueuingPolicies:
        """What `attach_copy` needs from an imported file. Only a driver with `read_merged` gets several files."""
        return QueuingPolicies()

    def join(self, blocks: list[list[str]]) -> list[str]:
        """Combines the lines of several steps into one output."""
        return [line for block in blocks for line in block]

    def check_unit_sizes(self, unit_sizes: UnitSizes) -> None:
        """Raises InputError if a size that this system's thresholds depend on is unknown."""
        return

    def explain_rounding(self, unit_sizes: UnitSizes) -> str | None:
        """A sentence for the error that refuses values which this system would round too far."""
        return None

    def notes(self, lines: list[str], unit_sizes: UnitSizes, adds_profile: bool) -> list[str]:
        """What the user should know before applying these lines."""
        return []

    def select_asic(self, lines: list[str], asic: str) -> list[str]:
        """One ASIC's part of the output. Only a writer with `has_asic_files` is asked."""
        raise NotImplementedError

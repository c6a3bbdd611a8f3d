"""A step of an export: it gives some ports one set of values, and can undo that."""

from dataclasses import dataclass, replace

from emu.studies.export.stored_config import RampChange
from emu.vendors.base.model import ConfigValue, Marking
from emu.vendors.base.queuing import PolicyCopy, QueuingPolicies
from emu.vendors.base.ramp import Ramp
from emu.vendors.base.units import Threshold, UnitSizes
from emu.vendors.base.writer import Writer


@dataclass(frozen=True)
class Step:
    ports: tuple[str, ...]
    queues: tuple[int, ...]
    values: RampChange
    original: Marking | None = None  # what the imported file gives these ports
    profile_name: str | None = None  # of a new profile; None edits the original, or lets the writer choose
    queuing: QueuingPolicies | None = None  # given if the new profile goes into a copy of the ports' present policy
    matches_original: bool = False  # the original has these values already
    result_ports: tuple[str, ...] = ()  # what `ports` stand for, if those are placeholders or come from --port

    @property
    def is_in_force(self) -> bool:
        """Whether the switch has these values on these ports already."""
        return self.matches_original and self.original is not None and bool(self.original.ports)

    def write(self, writer: Writer, unit_sizes: UnitSizes, ramp: Ramp) -> list[str]:
        if copy := self._policy_copy(ramp):
            return writer.attach_copy(copy, unit_sizes)
        return writer.write_marking(self._imported() if self.matches_original else self._marking(ramp), unit_sizes)

    def write_undo(self, writer: Writer, unit_sizes: UnitSizes, ramp: Ramp, restores_original: bool) -> list[str]:
        """`restores_original` says whether the original is what the switch has today."""
        if copy := self._policy_copy(ramp):
            return writer.detach_copy(copy, unit_sizes)
        if self.original and restores_original:
            return writer.write_marking(self._imported(), unit_sizes)
        return writer.remove_marking(self._marking(ramp))

    def _marking(self, ramp: Ramp) -> Marking:
        kmin, kmax = (ConfigValue(Threshold(size_bytes, "bytes")) for size_bytes in ramp[:2])
        marks, drops = ConfigValue(True), ConfigValue(False)
        new = Marking(
            self.profile_name, self.queues, kmin, kmax, ConfigValue(ramp.pmax), marks, drops, ports=self.ports
        )
        if self.original is None:
            return replace(new, profile=None) if self.queuing else new
        old = self._imported()
        weight = ConfigValue(0) if old.weight else None  # emu marks on the instantaneous queue depth
        ports = self.ports if self.queuing else old.ports
        return replace(new, profile=old.profile, vendor_data=old.vendor_data, weight=weight, ports=ports)

    def _imported(self) -> Marking:
        """The original on this step's queues, flagged so that a writer knows that it is attached already."""
        assert self.original is not None
        return replace(self.original, queues=self.queues, vendor_data=self.original.vendor_data | {"imported": "yes"})

    def _policy_copy(self, ramp: Ramp) -> PolicyCopy | None:
        if self.profile_name and self.queuing:
            return PolicyCopy(self.profile_name, self._marking(ramp), self.original, self.queuing)
        return None

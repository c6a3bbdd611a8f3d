"""The checks that need no run: they follow from the Plan, and from the ports of the imported files."""

from emu.studies.check.formulas import buffers, classes, deadlock, file_ports, marking, mtu
from emu.studies.check.formulas.design import MARK_DRIVEN, Design
from emu.studies.check.formulas.findings import by_formula, worst
from emu.studies.schema.check import Finding

__all__ = ["MARK_DRIVEN", "Design", "by_formula", "findings_of", "worst"]
_CHECKS = (
    *(classes.check, file_ports.check, file_ports.check_roles, mtu.check, marking.check_profiles, marking.check),
    *(buffers.check_headroom, buffers.check_budget, deadlock.check),
)


def findings_of(design: Design) -> list[Finding]:
    """A question that does not arise, such as that of headroom without PFC, has none."""
    return [finding for check in _CHECKS if (finding := worst(check(design)))]

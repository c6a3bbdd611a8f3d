"""Lists the checks by formula, and runs them."""

from emu.studies.check.formulas import buffers, deadlock, file_ports, marking, mtu, traffic_classes
from emu.studies.check.formulas.findings import worst
from emu.studies.check.formulas.inputs import FormulaInputs
from emu.studies.schema.check import Finding

_CHECKS = (
    traffic_classes.check,
    file_ports.check,
    file_ports.check_roles,
    mtu.check,
    marking.check_profiles,
    marking.check,
    buffers.check_headroom,
    buffers.check_budget,
    deadlock.check,
)


def run_checks(inputs: FormulaInputs) -> list[Finding]:
    """The worst finding of each check. A check that does not apply, such as headroom without PFC, has none."""
    return [finding for check in _CHECKS if (finding := worst(check(inputs)))]

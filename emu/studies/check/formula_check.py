"""One configuration under the checks by formula, and the assumed values that its verdicts rest on."""

from collections.abc import Sequence
from typing import Any

from emu.errors import BufferBudgetError, InputError
from emu.planner.experiment import Variant
from emu.runner.spec import RunSpec
from emu.scenario.merging import VariantSettings
from emu.scenario.units import format_size
from emu.studies.check.formulas import Design, by_formula, findings_of
from emu.studies.check.formulas.value_sources import Origins
from emu.studies.schema.check import Finding
from emu.wording import listed

_INDEPENDENT_OF_THE_BUFFER = ("classes", "ports", "port-roles", "mtu", "profile", "headroom", "deadlock")
_BUFFER_KEYS = ("switch.buffer", "switch.pool")


class FormulaCheck:
    def __init__(self, job: RunSpec) -> None:
        self.variant: Variant | None = None  # stays None if no switch can be built with this buffer
        self.imports: list[dict[str, Any]] = []
        try:
            self.variant = job.load()
        except BufferBudgetError as error:
            self.findings = [by_formula("buffer-budget", "fail", error.problem, error.remedy)]
        self._origins = Origins(job.tree(), self.variant, job.source.imports.has_switches)
        if self.variant is None:
            return
        plan = self.variant.plan
        if not plan.connections:
            raise InputError("all its ranks are in one server, so no switch has anything to do: use more ranks")
        self.imports = job.source.imports.documents(plan)
        changes = VariantSettings(job.source.changes_of(job.variant), job.settings)
        self.findings = findings_of(Design(plan, self.imports, self._origins, changes.keys))

    def with_assumptions(self, findings: Sequence[Finding]) -> list[Finding]:
        """Call it once, on all findings, those by experiment too. One that rests on an assumed buffer is no pass."""
        if self.variant is None:
            is_given = self._origins.gives(None, *_BUFFER_KEYS)
            return [finding if is_given else _resting_on("", finding) for finding in findings]
        ports = {port.node: port for port in self.variant.plan.ports if port.switch}
        switches = self.variant.plan.switches
        lacking = [each for each in switches if not self._origins.gives(ports[each.name], *_BUFFER_KEYS)]
        if not lacking:
            return list(findings)
        where = f" at {listed([each.name for each in lacking])}" * (len(lacking) < len(switches))
        return [_resting_on(f" of {format_size(lacking[0].buffer_bytes)}{where}", finding) for finding in findings]


def _resting_on(size: str, finding: Finding) -> Finding:
    if finding.name in _INDEPENDENT_OF_THE_BUFFER:
        return finding
    caveat = f"This rests on an assumed buffer{size}: give --set switch.buffer=SIZE."
    changes = {
        "rests_on_assumed_buffer": True,
        "verdict": "warn" if finding.verdict == "pass" else finding.verdict,
        "remedy": f"{finding.remedy} {caveat}" if finding.remedy else caveat,
    }
    return finding.model_copy(update=changes)

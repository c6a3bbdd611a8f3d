"""One configuration under the checks by formula, and the assumed values that its verdicts rest on."""

from collections.abc import Sequence
from typing import Any

from emu.batch.job import Job
from emu.errors import BudgetError, InputError
from emu.scenario.document import Node
from emu.scenario.layers import IMPORTED
from emu.scenario.loading import Variant
from emu.scenario.topology import nodes_matching
from emu.scenario.units import format_size
from emu.tuning.formulas import Formulas, by_formula
from emu.tuning.records import Finding
from emu.wording import listed

_INDEPENDENT_OF_THE_BUFFER = ("classes", "profile", "headroom", "deadlock")


class FormulaCheck:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._tree = job.tree()
        self.variant: Variant | None = None  # stays None if no switch can be built with this buffer
        self.imports: list[dict[str, Any]] = []
        try:
            self.variant = job.load()
        except BudgetError as error:
            self.findings = [by_formula("buffer-budget", "fail", error.problem, error.remedy)]
            return
        plan = self.variant.plan
        if not plan.connections:
            raise InputError("all its ranks are in one server, so no switch has anything to do: use more ranks")
        self.imports = job.source.imports.documents(plan)
        headroom_is_assumed = job.source.imports.has_switches and bool(self._lacking("switch.pfc.headroom"))
        self.findings = Formulas(plan, headroom_is_assumed, self.imports).findings()

    def with_assumptions(self, findings: Sequence[Finding]) -> list[Finding]:
        """Call it once, on all findings, those by experiment too. One that rests on an assumed buffer is no pass."""
        lacking = self._lacking("switch.buffer", "switch.pool")
        if not lacking:
            return list(findings)
        sizes = {each.name: each.buffer_bytes for each in self.variant.plan.switches} if self.variant else {}
        size = f" of {format_size(sizes[lacking[0]])}" if sizes else ""
        where = f" at {listed(lacking)}" * (len(lacking) < len(sizes))
        return [_resting_on(size + where, finding) for finding in findings]

    def _lacking(self, *keys: str) -> list[str]:
        """The switches for which nobody gave any of these. A shipped scenario knows nothing of the user's switch."""
        borrowed = self._job.source.is_shipped and self._job.source.imports.has_switches

        def gives(settings: Node) -> bool:
            found = (node for key, node in settings.leaves() if key in keys and node.value not in (None, "auto"))
            return any(node.layer >= IMPORTED or not borrowed for node in found)

        if gives(self._tree):
            return []
        names = [switch.name for switch in self.variant.plan.switches] if self.variant else ["its switches"]
        overrides = self._tree.find(("overrides",))
        for entry in filter(gives, overrides.items() if overrides else []):
            for target in entry.nearest(("where",)).items():
                covered = nodes_matching(str(target.value).partition(">")[0], names)
                names = [name for name in names if name not in covered]
        return names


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

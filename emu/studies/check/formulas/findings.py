"""What the checks by formula share: their questions, and helpers that build findings."""

from collections.abc import Iterable, Sequence
from typing import Any

from emu.studies.schema.check import VERDICTS, CheckVerdict, Finding
from emu.wording import listed

QUESTIONS = {
    "classes": "Does RoCE travel in a class that is lossless and marked?",
    "ports": "Does every link in the imported files treat RoCE in the same way?",
    "port-roles": "Do the imported files show what each port is connected to?",
    "mtu": "Do the packets fit every port's MTU?",
    "profile": "Does the imported ECN profile work the way that emu models it?",
    "marking-before-pause": "Does ECN marking start before PFC pauses?",
    "headroom": "Is the PFC headroom enough for the cable, the MTU and the neighbour's reaction time?",
    "buffer-budget": "Is the buffer large enough for the headroom and the shared pool?",
    "deadlock": "Can the routes cause a PFC deadlock?",
}
_MAX_NAMES = 16


def formula_finding(
    name: str, verdict: CheckVerdict, finding: str, remedy: str | None = None, **figures: Any
) -> Finding:
    return Finding(
        name=name,
        question=QUESTIONS[name],
        by="formula",
        verdict=verdict,
        finding=finding,
        remedy=remedy,
        figures=figures,
    )


def worst(findings: Iterable[Finding]) -> Finding | None:
    """The first finding that has the worst verdict."""
    return max(findings, key=lambda finding: VERDICTS.index(finding.verdict), default=None)


def add_caveat(finding: Finding, reason: str, remedy: str | None, **figures: Any) -> Finding:
    """Add a reason for doubt to a finding. A verdict is never better than its evidence, so a pass becomes a warning."""
    changes = {
        "verdict": "warn" if finding.verdict == "pass" else finding.verdict,
        "finding": f"{finding.finding} {reason}",
        "remedy": " ".join(filter(None, (finding.remedy, remedy))) or None,
        "figures": finding.figures | figures,
    }
    return finding.model_copy(update=changes)


def flag_assumptions(finding: Finding, assumed: dict[str, tuple[str, str]]) -> Finding:
    """`assumed` maps each assumed key to its value in words, and to a placeholder for the real value."""
    if not assumed:
        return finding
    reason = (
        f"This verdict depends on {join_names([words for words, _ in assumed.values()])}, which the configuration "
        "does not give."
    )
    options = " ".join(f"--set {key}={placeholder}" for key, (_, placeholder) in assumed.items())
    return add_caveat(finding, reason, f"Look up the real values, and give them with {options}.", assumed=list(assumed))


def join_names(names: Sequence[str]) -> str:
    """Like `wording.listed`, but shows more names, because an operator must find each of these ports."""
    return listed(names, _MAX_NAMES)


def names_with_verb(names: Sequence[str]) -> str:
    """Such as `Ethernet1 has`, or `Ethernet1 and Ethernet2 have`."""
    return f"{join_names(names)} {'has' if len(names) == 1 else 'have'}"

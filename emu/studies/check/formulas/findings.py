"""What every check by formula answers with."""

from collections.abc import Iterable, Sequence
from typing import Any

from emu.studies.schema.check import VERDICTS, CheckVerdict, Finding

QUESTIONS = {
    "classes": "Does RoCE travel in a class that is lossless and marked?",
    "ports": "Does every link in the imported files treat RoCE as the others do?",
    "port-roles": "Is it known what each port of the imported files leads to?",
    "mtu": "Do the packets fit every port's MTU?",
    "profile": "Is the imported profile in force as it is modelled?",
    "marking-before-pause": "Does marking start before pause?",
    "headroom": "Is the headroom enough for the cable, the MTU and the peer's reaction?",
    "buffer-budget": "Does the buffer budget add up?",
    "deadlock": "Can the routes deadlock?",
}
_MOST_NAMED = 16


def by_formula(name: str, verdict: CheckVerdict, finding: str, remedy: str | None = None, **figures: Any) -> Finding:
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
    """The first of those with the worst verdict."""
    return max(findings, key=lambda finding: VERDICTS.index(finding.verdict), default=None)


def doubted(finding: Finding, reason: str, remedy: str | None, **figures: Any) -> Finding:
    """A verdict is never better than its evidence, so this one is no pass."""
    changes = {
        "verdict": "warn" if finding.verdict == "pass" else finding.verdict,
        "finding": f"{finding.finding} {reason}",
        "remedy": " ".join(filter(None, (finding.remedy, remedy))) or None,
        "figures": finding.figures | figures,
    }
    return finding.model_copy(update=changes)


def resting_on(finding: Finding, assumed: dict[str, tuple[str, str]]) -> Finding:
    """`assumed` has for each such key its value in words, and a placeholder for the real one."""
    if not assumed:
        return finding
    reason = f"This rests on {named([words for words, _ in assumed.values()])}, which the configuration does not give."
    options = " ".join(f"--set {key}={placeholder}" for key, (_, placeholder) in assumed.items())
    return doubted(finding, reason, f"Look up the real values, and give {options}.", assumed=list(assumed))


def named(names: Sequence[str]) -> str:
    """An operator must find each of these ports, so more are spelt out than in other lists."""
    if len(names) > _MOST_NAMED:
        return f"{', '.join(names[: _MOST_NAMED - 1])} and {len(names) - _MOST_NAMED + 1:,} more"
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"


def has(names: Sequence[str]) -> str:
    return f"{named(names)} {'has' if len(names) == 1 else 'have'}"

"""The verdict on a proposed change: it may not slow a workload by more than a tenth, unless it cures a failure."""

from collections.abc import Sequence
from typing import Any

from emu.studies.check.findings import by_experiment
from emu.studies.schema.check import Finding
from emu.studies.workloads.comparison import SLOWDOWN, Comparison, describe_change, worst_per_workload
from emu.wording import listed

_MOST_TOLD = 3


def cured_failures(today: Sequence[Finding], proposed: Sequence[Finding]) -> list[str]:
    """A victim's harm is only a warning, since the victim is not the user's traffic, but curing it is worth a cost."""
    after = {finding.name: finding.verdict for finding in proposed}
    return [
        finding.name
        for finding in today
        if (finding.verdict == "fail" and after.get(finding.name) in ("pass", "warn"))
        or (finding.name, finding.verdict, after.get(finding.name)) == ("victim", "warn", "pass")
    ]


def slowdown(comparison: Comparison, cured: Sequence[str]) -> Finding:
    losses = worst_per_workload(comparison.losses(SLOWDOWN))
    told = [f"{name} no longer finishes" for name in comparison.stranded()] + list(map(describe_change, losses))
    figures: dict[str, Any] = {
        "worst_loss": max((each.loss for each in comparison.judged), default=0),
        "cures": list(cured),
    }
    if not told:
        finding = f"No workload gets more than {SLOWDOWN:.0%} slower."
        if gains := comparison.gains():
            finding += f" At best, {describe_change(gains[0])}."
        if dropping := comparison.new_drops():
            return by_experiment("slowdown", "warn", f"{finding} But {listed(dropping)} now drops packets.", **figures)
        return by_experiment("slowdown", "pass", finding, **figures)
    more = f"; and {len(told) - _MOST_TOLD} more, as the table shows" * (len(told) > _MOST_TOLD)
    finding = f"Yes: {'; '.join(told[:_MOST_TOLD])}{more}."
    if cured and not comparison.stranded():
        checks = listed([f"`{name}`" for name in cured])
        finding += (
            f" That is only a warning, because the change also cures what {checks} finds today. "
            "The cure may not need all of the change: `emu tune` looks for thresholds that cost less."
        )
        return by_experiment("slowdown", "warn", finding, **figures)
    return by_experiment("slowdown", "fail", f"{finding} The limit is {SLOWDOWN:.0%}.", **figures)


def unmeasured() -> Finding:
    return by_experiment(
        "slowdown", "warn", "That is not known: only runs can tell, and --formulas-only left them out."
    )

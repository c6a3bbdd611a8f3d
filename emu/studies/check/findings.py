"""What the checks by experiment share: their questions, and how they tell a range over seeds."""

from collections.abc import Callable, Sequence
from typing import Any

from emu.studies.schema.check import CheckVerdict, Evidence, Finding
from emu.studies.workloads.run_cache import Sample

QUESTIONS = {
    "slowdown": "Does the change slow any workload?",
    "own-traffic": "Does the scenario's own traffic get through, its opening burst included?",
    "expectations": "Are the scenario's expectations met?",
    "victim": "What do that traffic's pauses take from a victim flow?",
    "standard-suite": "Does the standard suite of other traffic get through?",
    "fan-in": "From what fan-in do pauses begin?",
    "two-flows": "Do two flows still fill the link?",
    "stopped-receiver": "Does the fabric stay lossless when a receiver stops, with the slowest allowed peers?",
}
Columns = dict[str, tuple[Sequence[float], Callable[[float], str]]]  # by title: a value per seed, and how to show it
percent = "{:.1%}".format
count = "{:,.0f}".format


def by_experiment(
    name: str, verdict: CheckVerdict, finding: str, evidence: Evidence | None = None, **figures: Any
) -> Finding:
    return Finding(
        name=name,
        question=QUESTIONS[name],
        by="experiment",
        verdict=verdict,
        finding=finding,
        figures=figures,
        evidence=evidence,
    )


def span(values: Sequence[float], show: Callable[[float], str]) -> str:
    low, high = show(min(values)), show(max(values))
    return low if low == high else f"{low} to {high}"


def per_seed(samples: Sequence[Sample], columns: Columns) -> Evidence:
    rows = [
        [str(sample.seed), *(show(values[number]) for values, show in columns.values())]
        for number, sample in enumerate(samples)
    ]
    return Evidence(header=["Seed", *columns], rows=rows)

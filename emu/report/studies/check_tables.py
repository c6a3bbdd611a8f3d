"""The parts of a check's report, as plain text for the terminal and for HTML."""

from collections import defaultdict

from emu.report.studies.workload_tables import difference_table, workload_table
from emu.report.tables import ABSENT, Table
from emu.studies.schema.check import Assessment, CheckResult, Finding
from emu.studies.schema.study import Thresholds
from emu.studies.tune.conclusions import describe_thresholds

UNCHANGED = "Both"


def sides_of(check: CheckResult) -> dict[str, Assessment]:
    return {"Today": check, "Proposed": check.proposed} if check.proposed else {"Verdict": check}


def marking_told(by_switch: dict[str, Thresholds | None], by_port: dict[str, Thresholds | None]) -> str:
    """By port only where a switch's ports differ."""
    differ = any(values != by_switch[name.partition(">")[0]] for name, values in by_port.items())
    return describe_thresholds(by_port if differ else dict(sorted(by_switch.items()))) or ABSENT


def figure_table(check: CheckResult) -> Table | None:
    if check.proposed and check.workloads and check.proposed.workloads:
        return difference_table(check.workloads, check.proposed.workloads, ("Today", "Proposed"))
    return workload_table(check.deciding.workloads) if check.deciding.workloads else None


def _by_question(check: CheckResult) -> dict[str, dict[str, Finding]]:
    """The question that decides on a change comes first."""
    questions: dict[str, dict[str, Finding]] = defaultdict(dict)
    for title, side in sides_of(check).items():
        for finding in side.checks:
            questions[finding.question][title] = finding
    return dict(sorted(questions.items(), key=lambda item: next(iter(item[1].values())).name != "slowdown"))


def _whatever_the_file(check: CheckResult, text: str) -> str:
    """So that two sentences which differ only in the name of today's file or the proposed one count as the same."""
    names = {each["file"] for each in [*check.imports, *(check.proposed.imports if check.proposed else ())]}
    for name in sorted(names, key=len, reverse=True):
        text = text.replace(name, "")
    return text


def questions_of(check: CheckResult) -> dict[str, dict[str, Finding]]:
    """By question, each side's finding, or one for both if it did not change."""
    questions = _by_question(check)
    for question, found in questions.items():
        told = {(each.verdict, _whatever_the_file(check, each.finding)) for each in found.values()}
        if len(found) == 2 and len(told) == 1:
            questions[question] = {UNCHANGED: found["Proposed"]}
    return questions


def notes_of(check: CheckResult) -> list[str]:
    """A note that only one side has names that side."""
    sides = sides_of(check)
    holders: dict[str, dict[str, str]] = defaultdict(dict)
    for title, side in sides.items():
        for note in side.notes:
            holders[_whatever_the_file(check, note)][title] = note
    return [
        f"{title}: " * (len(notes) < len(sides)) + note
        for notes in holders.values()
        for title, note in [*notes.items()][-1:]
    ]


def verdict_table(check: CheckResult) -> Table:
    sides = sides_of(check)
    rows = [
        [question, *(found[title].verdict.upper() if title in found else ABSENT for title in sides)]
        for question, found in _by_question(check).items()
    ]
    return Table(["", *sides], [*rows, ["Overall", *(side.verdict.upper() for side in sides.values())]])

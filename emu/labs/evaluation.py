"""Evaluates a student's work by running it on `sim`. `emu lab check` and `emu lab grade` both use it, so they agree."""

import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from emu.engines.progress import Progress
from emu.engines.registry import SIM
from emu.errors import InputError
from emu.labs.allowed_edits import apply_allowed_edits, has_key
from emu.labs.answers import Answer, grade_answer, grade_prediction
from emu.labs.definition import CONTROLLER_FILE, LAB_FILE, SCENARIO_FILE, Lab
from emu.labs.frames import FIELDS, first_frames
from emu.labs.sandbox import seccomp
from emu.labs.sandbox.proxy import sandboxed_controllers
from emu.labs.schema import GradedItem, LabReport
from emu.planner.experiment import plan_variants
from emu.result_schema.run import ExpectationResult, Run
from emu.results import verdicts
from emu.runner.runner import CaptureTarget, run_variant
from emu.scenario import yaml_tree
from emu.scenario.expectations import parse_expectation, parse_quotient
from emu.scenario.files.text import normalize_text
from emu.scenario.source import ScenarioSource
from emu.wire.capture import CaptureOptions

RUN_FAILED = "the scenario did not run"
_DEFAULT_TIME_LIMIT_S = 60
_CAPTURE_BYTES = 20_000_000
_CAPTURE_FILE = "starter.pcapng"


@dataclass(frozen=True)
class Submission:
    predictions: Mapping[str, str]
    answers: Mapping[str, str]
    files: Mapping[str, str]


@dataclass(frozen=True)
class RunPolicy:
    limit_s: int = _DEFAULT_TIME_LIMIT_S
    runs_python: bool = True
    quiet: bool = False  # whether to discard what the student's Python prints


@dataclass(frozen=True)
class AnswerKey:
    """The right answers for one student, from a run of their starter scenario."""

    outcomes: dict[str, str | None]  # the choice of each prediction that came true
    answers: dict[str, Answer]


def compute_answer_key(lab: Lab) -> AnswerKey:
    """Raises InputError if the lab itself has a mistake."""
    questions = lab.settings.questions
    wanted = {(question.port, question.frame) for question in questions.values() if question.port and question.frame}
    with tempfile.TemporaryDirectory() as folder:
        options = CaptureOptions(sorted({port for port, _ in wanted}), False, _CAPTURE_BYTES)
        capture = CaptureTarget(options, Path(folder), _CAPTURE_FILE) if wanted else None
        run = _run(lab, _starter_tree(lab), lab.files.get(CONTROLLER_FILE), RunPolicy(quiet=True), capture)
        frames = first_frames(Path(folder, _CAPTURE_FILE), wanted) if wanted else {}
    answers: dict[str, Answer] = {}
    for name, question in questions.items():
        frame = frames.get((question.port or "", question.frame or ""))
        frame_field = FIELDS[question.field](frame) if frame and question.field else None
        correct = _figure(lab, question.figure, run) if question.figure else frame_field
        if correct is None:
            raise _lab_error(lab, f"questions.{name}: the starter's run has no such figure or frame")
        answers[name] = correct
    outcomes = {
        name: next((choice for choice, text in prediction.choices.items() if _verdict(lab, text, run).met), None)
        for name, prediction in lab.settings.predictions.items()
    }
    resolved = yaml_tree.YamlNode.from_python(run.scenario, SCENARIO_FILE)
    for key in lab.settings.allowed:
        if not has_key(resolved, key) and not has_key(_starter_tree(lab), key):
            raise _lab_error(
                lab, f"allowed: the scenario has no key {key}. An entry of a list is named as in traffic.0.rate"
            )
    for goal in lab.settings.goals:
        _verdict(lab, goal.expect, run)
    return AnswerKey(outcomes, answers)


def evaluate(lab: Lab, submission: Submission, policy: RunPolicy) -> LabReport:
    items = list(_grade_sheet(lab, submission))
    goals, ignored = lab.settings.goals, list[str]()
    controller = submission.files.get(CONTROLLER_FILE, "") if CONTROLLER_FILE in lab.files else None
    if controller is not None and not policy.runs_python:
        items += [
            GradedItem(kind="goal", name=goal.says, met=None, why="the Python controller was not run") for goal in goals
        ]
        return LabReport(lab=lab.name, student=lab.student, marks=items, ignored_edits=[])
    try:
        edited = yaml_tree.parse_yaml(normalize_text(submission.files.get(SCENARIO_FILE, "")), SCENARIO_FILE)
        if not isinstance(edited.value, dict):
            raise edited.error((), "this file is no longer a scenario: copy the one in starter/ over it")
        tree, ignored = apply_allowed_edits(_starter_tree(lab), edited, lab.settings.allowed)
        run = _run(lab, tree, controller, policy, None)
    except InputError as error:
        items += [GradedItem(kind="goal", name=goal.says, met=False, why=f"{RUN_FAILED}: {error}") for goal in goals]
    else:
        for goal in goals:
            verdict = _verdict(lab, goal.expect, run)
            why = f"`{goal.expect}`, found {verdict.found}"
            items.append(GradedItem(kind="goal", name=goal.says, met=bool(verdict.met), why=why))
    return LabReport(lab=lab.name, student=lab.student, marks=items, ignored_edits=ignored)


def _grade_sheet(lab: Lab, submission: Submission) -> Iterator[GradedItem]:
    answer_key = compute_answer_key(lab)
    for name, prediction in lab.settings.predictions.items():
        yield grade_prediction(name, prediction, submission.predictions.get(name, ""), answer_key.outcomes[name])
    for name, question in lab.settings.questions.items():
        yield grade_answer(name, question, submission.answers.get(name, ""), answer_key.answers[name])


def _lab_error(lab: Lab, message: str) -> InputError:
    return InputError(f"{lab.folder / LAB_FILE}: {message}")


def _verdict(lab: Lab, text: str, run: Run) -> ExpectationResult:
    try:
        return verdicts.check_expectation(parse_expectation(text, ()), run, {})
    except ValueError as error:
        raise _lab_error(lab, str(error)) from None


def _figure(lab: Lab, text: str, run: Run) -> float | None:
    try:
        return verdicts.evaluate_quotient(parse_quotient(text, ()), run, {})
    except ValueError as error:
        raise _lab_error(lab, str(error)) from None


def _starter_tree(lab: Lab) -> yaml_tree.YamlNode:
    return yaml_tree.parse_yaml(lab.files[SCENARIO_FILE], str(lab.folder / SCENARIO_FILE))


class _Deadline(Progress):
    def __init__(self, limit_s: int) -> None:
        self._limit_s = limit_s
        self._end_s = time.monotonic() + limit_s

    def advance(self, fraction: float) -> None:
        if time.monotonic() > self._end_s:
            raise InputError(f"the run took over {self._limit_s} s")


def _run(
    lab: Lab,
    tree: yaml_tree.YamlNode,
    controller: str | None,
    policy: RunPolicy,
    capture: CaptureTarget | None,
) -> Run:
    """Run the first variant. A seed that the student chose has no effect, unless the lab allows that key."""
    with ExitStack() as stack:
        plugins = []
        if controller is not None:
            confined = seccomp.is_supported()
            plugins = stack.enter_context(
                sandboxed_controllers(CONTROLLER_FILE, controller, policy.limit_s, confined, policy.quiet)
            )
        source = ScenarioSource(tree, lab.folder, lab.name, plugins)
        variant = replace(plan_variants(source, source.variant_names[:1])[0], expectations=())
        return run_variant(variant, SIM.name, None, capture, _Deadline(policy.limit_s))

"""Judges a student's work by running it on `sim`. `check` and `grade` both come here, and so agree."""

import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from emu.engines.progress import Progress
from emu.engines.registry import SIM
from emu.errors import InputError
from emu.labs.allowed_edits import allowed_part, has_key
from emu.labs.answers import Truth, mark_answer, mark_prediction
from emu.labs.definition import CONTROLLER_FILE, LAB_FILE, SCENARIO_FILE, Lab
from emu.labs.frames import FIELDS, first_frames
from emu.labs.sandbox import seccomp
from emu.labs.sandbox.proxy import remote_controllers
from emu.labs.schema import Mark, Report
from emu.planner.experiment import plan_variants
from emu.result_schema.run import ExpectationResult, Run
from emu.results import verdicts
from emu.runner.runner import run_variant
from emu.scenario import yaml_tree
from emu.scenario.expectations import parse_expectation, parse_quotient
from emu.scenario.files.text import normalize_text
from emu.scenario.source import ScenarioSource
from emu.wire.capture import CaptureOptions

TIME_LIMIT_S = 60
_CAPTURE_BYTES = 20_000_000
_CAPTURE_FILE = "starter.pcapng"


@dataclass(frozen=True)
class Work:
    predictions: Mapping[str, str]
    answers: Mapping[str, str]
    files: Mapping[str, str]


@dataclass(frozen=True)
class Rules:
    limit_s: int = TIME_LIMIT_S
    runs_python: bool = True
    quiet: bool = False  # whether to discard what that Python prints


@dataclass(frozen=True)
class Facts:
    """What the starter does, for one student."""

    outcomes: dict[str, str | None]  # the choice of each prediction that came true
    answers: dict[str, Truth]


def compute_answer_key(lab: Lab) -> Facts:
    """Raises InputError for what is wrong with the lab itself."""
    questions = lab.settings.questions
    wanted = {(each.port, each.frame) for each in questions.values() if each.port and each.frame}
    with tempfile.TemporaryDirectory() as folder:
        options = CaptureOptions(sorted({port for port, _ in wanted}), False, _CAPTURE_BYTES)
        capture = (options, Path(folder), _CAPTURE_FILE) if wanted else None
        run = _run(lab, _starter_tree(lab), lab.files.get(CONTROLLER_FILE), Rules(quiet=True), capture)
        frames = first_frames(Path(folder, _CAPTURE_FILE), wanted) if wanted else {}
    answers: dict[str, Truth] = {}
    for name, question in questions.items():
        frame = frames.get((question.port or "", question.frame or ""))
        of_frame = FIELDS[question.field](frame) if frame and question.field else None
        truth = _figure(lab, question.figure, run) if question.figure else of_frame
        if truth is None:
            raise _fault(lab, f"questions.{name}: the starter's run has no such figure or frame")
        answers[name] = truth
    outcomes = {
        name: next((choice for choice, text in each.choices.items() if _verdict(lab, text, run).met), None)
        for name, each in lab.settings.predictions.items()
    }
    resolved = yaml_tree.YamlNode.from_python(run.scenario, SCENARIO_FILE)
    for key in lab.settings.allowed:
        if not has_key(resolved, key) and not has_key(_starter_tree(lab), key):
            raise _fault(
                lab, f"allowed: the scenario has no key {key}. An entry of a list is named as in traffic.0.rate"
            )
    for goal in lab.settings.goals:
        _verdict(lab, goal.expect, run)
    return Facts(outcomes, answers)


def judge(lab: Lab, work: Work, rules: Rules) -> Report:
    marks = list(_sheet_marks(lab, work))
    goals, ignored = lab.settings.goals, list[str]()
    controller = work.files.get(CONTROLLER_FILE, "") if CONTROLLER_FILE in lab.files else None
    if controller is not None and not rules.runs_python:
        marks += [Mark(kind="goal", name=each.says, met=None, why="its Python was not run") for each in goals]
        return Report(lab=lab.name, student=lab.student, marks=marks, ignored_edits=[])
    try:
        edited = yaml_tree.parse_yaml(normalize_text(work.files.get(SCENARIO_FILE, "")), SCENARIO_FILE)
        if not isinstance(edited.value, dict):
            raise edited.error((), "this is no scenario any more: copy the one in starter/ over it")
        tree, ignored = allowed_part(_starter_tree(lab), edited, lab.settings.allowed)
        run = _run(lab, tree, controller, rules, None)
    except InputError as error:
        marks += [Mark(kind="goal", name=each.says, met=False, why=f"it did not run: {error}") for each in goals]
    else:
        for goal in goals:
            verdict = _verdict(lab, goal.expect, run)
            why = f"`{goal.expect}`, found {verdict.found}"
            marks.append(Mark(kind="goal", name=goal.says, met=bool(verdict.met), why=why))
    return Report(lab=lab.name, student=lab.student, marks=marks, ignored_edits=ignored)


def _sheet_marks(lab: Lab, work: Work) -> Iterator[Mark]:
    facts = compute_answer_key(lab)
    for name, prediction in lab.settings.predictions.items():
        yield mark_prediction(name, prediction, work.predictions.get(name, ""), facts.outcomes[name])
    for name, question in lab.settings.questions.items():
        yield mark_answer(name, question, work.answers.get(name, ""), facts.answers[name])


def _fault(lab: Lab, message: str) -> InputError:
    return InputError(f"{lab.folder / LAB_FILE}: {message}")


def _verdict(lab: Lab, text: str, run: Run) -> ExpectationResult:
    try:
        return verdicts.check_expectation(parse_expectation(text, ()), run, {})
    except ValueError as error:
        raise _fault(lab, str(error)) from None


def _figure(lab: Lab, text: str, run: Run) -> float | None:
    try:
        return verdicts.evaluate_quotient(parse_quotient(text, ()), run, {})
    except ValueError as error:
        raise _fault(lab, str(error)) from None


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
    rules: Rules,
    capture: tuple[CaptureOptions, Path, str] | None,
) -> Run:
    """The first variant. A seed that the student chose never reaches it, unless the lab allows that key."""
    with ExitStack() as stack:
        plugins = []
        if controller is not None:
            confined = seccomp.is_possible()
            plugins = stack.enter_context(
                remote_controllers(CONTROLLER_FILE, controller, rules.limit_s, confined, rules.quiet)
            )
        source = ScenarioSource(tree, lab.folder, lab.name, plugins)
        variant = replace(plan_variants(source, source.variant_names[:1])[0], expectations=())
        return run_variant(variant, SIM.name, None, capture, _Deadline(rules.limit_s))

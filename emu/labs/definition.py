"""Loads a lab, which is a folder of data files. Each student's ID selects their own values for its parameters."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import blake2b
from pathlib import Path
from string import Template
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, ValidationError, model_validator

from emu.core.seeds import derive_seed
from emu.errors import InputError
from emu.labs.frames import FIELDS, KINDS
from emu.scenario import units, yaml_tree
from emu.scenario.fields import (
    FieldError,
    SchemaModel,
    Text,
    as_list,
    choice,
    count,
    parse_name,
    parse_node_name,
    suggest,
)
from emu.scenario.files.text import read_text
from emu.scenario.limits import MAX_FILE_BYTES
from emu.scenario.validation import setting_error

LAB_FILE = "lab.yaml"
SCENARIO_FILE = "scenario.yaml"
CONTROLLER_FILE = "controller.py"
PAGES = ("handout.md", "hints.md")
_PACKAGE = Path(__file__).resolve().parent.parent
_SEED_RANGE = 10**6
Id = Annotated[str, BeforeValidator(parse_node_name)]


class Prediction(SchemaModel):
    ask: Text
    choices: dict[Id, Text]  # each choice, and the expectation that makes it the right one


class Question(SchemaModel):
    """A question about the starter's run: one of its figures, or a field of the first frame of a kind at a port."""

    ask: Text
    figure: Text | None = None
    tolerance: Annotated[float, BeforeValidator(units.parse_probability)] = 0.05
    port: Text | None = None
    frame: Annotated[str, choice(*KINDS)] | None = None
    field: Annotated[str, choice(*FIELDS)] | None = None

    @model_validator(mode="after")
    def _check_kind(self) -> "Question":
        frame_keys = [self.port, self.frame, self.field]
        if any(frame_keys) if self.figure else not all(frame_keys):
            raise FieldError("give either `figure`, or `port`, `frame` and `field`", ())
        return self


class Goal(SchemaModel):
    says: Text
    expect: Text


class LabFile(SchemaModel):
    format: Annotated[int, count(1, 1)] = 1
    title: Text
    number: Annotated[int, count(0, 10**6)] = 1000
    minutes: Annotated[int, count(1, 10**4)] = 30
    parameters: dict[str, Annotated[list[Any], Field(min_length=1)]] = Field(default_factory=dict)
    allowed: Annotated[list[Text], BeforeValidator(as_list)] = Field(default_factory=list)
    predictions: dict[Id, Prediction] = Field(default_factory=dict)
    questions: dict[Id, Question] = Field(default_factory=dict)
    goals: Annotated[list[Goal], Field(min_length=1)]


@dataclass(frozen=True)
class Lab:
    """A lab with one student's parameters filled in."""

    name: str
    student: str
    folder: Path
    fingerprint: str  # a digest of the files that decide a grade, before parameters are filled in
    settings: LabFile
    values: dict[str, str]
    files: dict[str, str]  # the handout, the hints and the starter files, by name

    @property
    def starter(self) -> dict[str, str]:
        return {name: text for name, text in self.files.items() if name not in PAGES}


def find_labs(folders: Sequence[Path] = ()) -> dict[str, Path]:
    """The folders of the shipped labs and of a teacher's labs, by name. Each of `folders` is a lab or holds labs."""
    installed = _PACKAGE / "shipped_labs"
    labs: dict[str, Path] = {}
    for folder in (installed if installed.is_dir() else _PACKAGE.parent / "labs", *folders):
        files = [folder / LAB_FILE] if (folder / LAB_FILE).exists() else sorted(folder.glob(f"*/{LAB_FILE}"))
        if not files:
            raise InputError(f"--labs {folder}: there is no {LAB_FILE} in this folder or its subfolders")
        labs |= {file.resolve().parent.name: file.resolve().parent for file in files}
    return labs


def parse_student_id(text: str) -> str:
    """Normalise an ID, so that letter case and spacing do not matter."""
    try:
        return parse_name(unicodedata.normalize("NFKC", text).casefold())
    except ValueError as error:
        raise InputError(f"--student: {error}") from None


def load_lab(name: str, student: str, labs: dict[str, Path]) -> Lab:
    if name not in labs:
        raise InputError(f"there is no lab '{name[:60]}': {suggest(name, labs)} (a teacher's own lab needs --labs DIR)")
    folder = labs[name]
    needed = (LAB_FILE, SCENARIO_FILE, PAGES[0])
    names = [*needed, *(file for file in (PAGES[1], CONTROLLER_FILE) if (folder / file).exists())]
    texts = {file: read_text(folder / file, MAX_FILE_BYTES) for file in names}
    source = str(folder / LAB_FILE)
    values = _draw_parameters(yaml_tree.parse_yaml(texts[LAB_FILE], source), name, student)
    files = {file: Template(text).safe_substitute(values) for file, text in texts.items()}
    tree = yaml_tree.parse_yaml(files.pop(LAB_FILE), source)
    try:
        settings = LabFile.model_validate(tree.to_python())
    except ValidationError as error:
        raise setting_error(error, ()).to_input_error(tree) from None
    graded_text = "\0".join(text for file, text in texts.items() if file not in PAGES)
    return Lab(name, student, folder, blake2b(graded_text.encode(), digest_size=8).hexdigest(), settings, values, files)


def _draw_parameters(tree: yaml_tree.YamlNode, name: str, student: str) -> dict[str, str]:
    """Choose one value for each parameter. A value that is a map sets several parameters that belong together."""
    values = {"seed": str(derive_seed(0, name, student) % _SEED_RANGE)}
    parameters = tree.find(("parameters",))
    for key, node in parameters.value.items() if parameters and isinstance(parameters.value, dict) else ():
        options = node.as_list() or [node]
        drawn = options[derive_seed(0, name, student, key) % len(options)].to_python()
        values |= (
            {parameter: str(value) for parameter, value in drawn.items()}
            if isinstance(drawn, dict)
            else {key: str(drawn)}
        )
    return values

"""A lab is a folder of data. Each student gets it with parameters of their own, drawn from their ID."""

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
_SEEDS = 10**6
Id = Annotated[str, BeforeValidator(parse_node_name)]


class Prediction(SchemaModel):
    ask: Text
    choices: dict[Id, Text]  # each with the expectation that makes it the right one


class Question(SchemaModel):
    """About the starter's run: one of its figures, or a field of the first frame of a kind that a port sent."""

    ask: Text
    figure: Text | None = None
    tolerance: Annotated[float, BeforeValidator(units.parse_probability)] = 0.05
    port: Text | None = None
    frame: Annotated[str, choice(*KINDS)] | None = None
    field: Annotated[str, choice(*FIELDS)] | None = None

    @model_validator(mode="after")
    def _check_kind(self) -> "Question":
        of_a_frame = [self.port, self.frame, self.field]
        if any(of_a_frame) if self.figure else not all(of_a_frame):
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
    """As one student gets it."""

    name: str
    student: str
    folder: Path
    fingerprint: str  # of the files that decide a grade, before any parameter is filled in
    settings: LabFile
    values: dict[str, str]
    files: dict[str, str]  # the pages and the starter, by name

    @property
    def starter(self) -> dict[str, str]:
        return {name: text for name, text in self.files.items() if name not in PAGES}


def find_labs(folders: Sequence[Path] = ()) -> dict[str, Path]:
    """Those that come with emu, and then a teacher's: each of the folders is a lab, or holds labs."""
    installed = _PACKAGE / "shipped_labs"
    found: dict[str, Path] = {}
    for folder in (installed if installed.is_dir() else _PACKAGE.parent / "labs", *folders):
        files = [folder / LAB_FILE] if (folder / LAB_FILE).exists() else sorted(folder.glob(f"*/{LAB_FILE}"))
        if not files:
            raise InputError(f"--labs {folder}: neither it nor a folder in it holds a {LAB_FILE}")
        found |= {file.resolve().parent.name: file.resolve().parent for file in files}
    return found


def read_student(text: str) -> str:
    """The same for any letter case and spacing."""
    try:
        return parse_name(unicodedata.normalize("NFKC", text).casefold())
    except ValueError as error:
        raise InputError(f"--student: {error}") from None


def load_lab(name: str, student: str, labs: dict[str, Path]) -> Lab:
    if name not in labs:
        raise InputError(f"there is no lab '{name[:60]}': {suggest(name, labs)} (a teacher's own needs --labs DIR)")
    folder = labs[name]
    needed = (LAB_FILE, SCENARIO_FILE, PAGES[0])
    names = [*needed, *(each for each in (PAGES[1], CONTROLLER_FILE) if (folder / each).exists())]
    texts = {each: read_text(folder / each, MAX_FILE_BYTES) for each in names}
    source = str(folder / LAB_FILE)
    values = _draw(yaml_tree.parse_yaml(texts[LAB_FILE], source), name, student)
    files = {each: Template(text).safe_substitute(values) for each, text in texts.items()}
    tree = yaml_tree.parse_yaml(files.pop(LAB_FILE), source)
    try:
        settings = LabFile.model_validate(tree.to_python())
    except ValidationError as error:
        raise setting_error(error, ()).to_input_error(tree) from None
    judged = "\0".join(text for each, text in texts.items() if each not in PAGES)
    return Lab(name, student, folder, blake2b(judged.encode(), digest_size=8).hexdigest(), settings, values, files)


def _draw(tree: yaml_tree.YamlNode, name: str, student: str) -> dict[str, str]:
    """One value of each parameter. A value that is a map sets several that belong together."""
    values = {"seed": str(derive_seed(0, name, student) % _SEEDS)}
    parameters = tree.find(("parameters",))
    for key, node in parameters.value.items() if parameters and isinstance(parameters.value, dict) else ():
        options = node.as_list() or [node]
        drawn = options[derive_seed(0, name, student, key) % len(options)].to_python()
        values |= {each: str(value) for each, value in drawn.items()} if isinstance(drawn, dict) else {key: str(drawn)}
    return values

"""What labs store. The keys are a contract: add to them, with defaults, and rename nothing."""

from typing import Literal

from pydantic import Field

from emu.result_schema.stored_model import StoredModel


class Ticket(StoredModel):
    """It says whose a folder is."""

    format: int = Field(default=1, ge=1)
    lab: str
    student: str
    labs: str | None = None  # the lab's own folder, if it does not come with emu


class Mark(StoredModel):
    kind: Literal["prediction", "question", "goal"]
    name: str
    met: bool | None  # None if it was not judged. A prediction is met by being made
    why: str
    right: bool | None = None  # of a prediction


class Report(StoredModel):
    format: int = Field(default=1, ge=1)
    lab: str
    student: str
    marks: list[Mark]
    ignored_edits: list[str]

    @property
    def passed(self) -> bool:
        return all(mark.met for mark in self.marks)


class HandIn(StoredModel):
    format: int = Field(default=1, ge=1)
    lab: str
    student: str
    fingerprint: str
    created: str
    versions: dict[str, str]
    predictions: dict[str, str]
    answers: dict[str, str]
    files: dict[str, str]
    marks: list[Mark] = Field(default_factory=list)  # as the student saw them. Grading never reads these

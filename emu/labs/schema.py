"""What labs store. The keys are a contract: add new ones with defaults, and rename none."""

from typing import Literal

from pydantic import Field

from emu.result_schema.stored_model import StoredModel


class WorkspaceInfo(StoredModel):
    """Says which lab and which student a folder belongs to."""

    format: int = Field(default=1, ge=1)
    lab: str
    student: str
    labs: str | None = None  # the lab's own folder, if it does not come with emu


class GradedItem(StoredModel):
    """The result of one prediction, question or goal."""

    kind: Literal["prediction", "question", "goal"]
    name: str
    met: bool | None  # None if it was not evaluated; a prediction is met by any valid choice
    why: str
    right: bool | None = None  # for a prediction, whether it came true


class LabReport(StoredModel):
    format: int = Field(default=1, ge=1)
    lab: str
    student: str
    marks: list[GradedItem]
    ignored_edits: list[str]

    @property
    def passed(self) -> bool:
        return all(item.met for item in self.marks)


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
    marks: list[GradedItem] = Field(default_factory=list)  # as the student saw them; grading ignores these

"""sweep.json: what `emu sweep` stores."""

from typing import Any, ClassVar

from emu.studies.schema.study import Study


class SweepResult(Study):
    file: ClassVar[str] = "sweep.json"
    fingerprint: str  # a digest of the settings and files that all points share
    variant: str
    keys: list[str]
    rows: list[dict[str, Any]]
    points: int = 0  # of the whole grid; the first release did not store it

    @property
    def incomplete_notice(self) -> str | None:
        if len(self.rows) >= self.points:
            return None
        return f"This sweep is incomplete: it holds {len(self.rows):,} of {self.points:,} points."

"""What each reader of a list of flows returns."""

from dataclasses import dataclass, field

from emu.errors import InputError
from emu.scenario.files.data_file import DataFile
from emu.scenario.limits import MAX_FLOWS


@dataclass(frozen=True, slots=True)
class TraceRow:
    line: int
    src: str  # a host's name, or its number
    dst: str
    size: int | None  # in bytes, unless the trace counts packets. None sends until the run ends
    start_ps: int
    name: str | None = None
    stop_ps: int | None = None


@dataclass
class Trace:
    file: DataFile
    most_rows: int
    rows: list[TraceRow] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    counts_from_zero: bool = False
    counts_packets: bool = False

    def add(self, row: TraceRow) -> None:
        if row.size == 0:
            raise self.file.error(row.line, "a flow needs at least one byte")
        if len(self.rows) == self.most_rows:
            raise self.too_long()
        self.rows.append(row)

    def note(self, predicate: str) -> None:
        self.notes.append(f"{self.file.path.name} {predicate}")

    def too_long(self) -> InputError:
        return InputError(f"{self.file.path}: it passes the limit of {MAX_FLOWS:,} flows, each queue pair counted")

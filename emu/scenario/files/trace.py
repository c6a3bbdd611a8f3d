"""A trace is a file that lists flows. These are the records that the reader of each format fills in."""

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
    max_rows: int
    rows: list[TraceRow] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    counts_from_zero: bool = False  # host 0 is the fabric's first host
    counts_packets: bool = False  # sizes are packets, and not bytes

    def add(self, row: TraceRow) -> None:
        if row.size == 0:
            raise self.file.error(row.line, "a flow needs at least one byte")
        if len(self.rows) == self.max_rows:
            raise self.too_long_error()
        self.rows.append(row)

    def note(self, predicate: str) -> None:
        """Add a sentence for the user, whose subject is the file's name."""
        self.notes.append(f"{self.file.path.name} {predicate}")

    def too_long_error(self) -> InputError:
        return InputError(
            f"{self.file.path}: the trace passes the limit of {MAX_FLOWS:,} flows, each queue pair counted"
        )

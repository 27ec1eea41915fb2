"""What a reader returns: a table, and notes of what was done to get it."""

import warnings
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from phreatic.tables.errors import DataWarning


class Note(NamedTuple):
    """One thing that was `read`, `left out`, `repaired` or `flagged`."""

    file: str
    well: str
    kind: str
    message: str


@dataclass
class Reading:
    """A table, what is known of its wells, and everything that was done to get it."""

    table: pd.DataFrame
    notes: list[Note]
    #: A row a well: x, y, reference (m), and the datum in words.
    wells: pd.DataFrame

    def warn(self) -> None:
        for note in [note for note in self.notes if note.kind != "read"][:20]:
            place = ", ".join(filter(None, (note.file, note.well)))
            warnings.warn(f"{place}: {note.kind}: {note.message}", DataWarning, stacklevel=3)

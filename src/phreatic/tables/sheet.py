"""The table in a file: found below its titles, with recognised headers, and able to say where a cell is wrong."""

import glob
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from phreatic.tables import cells, dates, numbers, units
from phreatic.tables.errors import DataError, listed
from phreatic.tables.headers import Header, folded
from phreatic.tables.options import Column, File
from phreatic.tables.settings import validated

_SUMMARY = r"(?:grand )?(?:totals?|sum|summe|mean|average|mittel(?:wert)?|min(?:imum)?|max(?:imum)?|合计|总计|平均值?|最[大小]值)\W*"


class Note(NamedTuple):
    """One thing that was `read`, `left out`, `repaired` or `flagged`."""

    file: str
    well: str
    kind: str
    message: str


def expanded(given: Any, folder: Path, options: dict[str, Any]) -> list[tuple[Path, File]]:
    """Return each file, with its options, from paths, globs and entries as in a config."""
    found = []
    for entry in given if isinstance(given, list | tuple) else [given]:
        if not isinstance(entry, File):
            entry = validated(File, options | (entry if isinstance(entry, dict) else {"file": str(entry)}), "Options")
        path = folder / Path(entry.file).expanduser()
        matches = [] if path.exists() else glob.glob(entry.file, root_dir=folder, recursive=True)  # noqa: PTH207
        paths = [
            folder / match for match in sorted(matches) if not Path(match).name.startswith("~$")
        ]  # Excel's lock files
        found += [(one, entry) for one in paths or [path]]
    return found


@contextmanager
def about(place: object) -> Iterator[None]:
    """Put the place before any DataError raised inside."""
    try:
        yield
    except DataError as error:
        raise DataError(f"{place}: {str(error).rstrip('.')}{'' if str(error).endswith('?') else '.'}") from None


@dataclass
class Sheet:
    path: Path
    options: File
    headers: list[Header]
    rows: pd.DataFrame  # columns numbered as the headers
    titles: str = ""
    separator: str = ""
    notes: list[Note] = field(default_factory=list)

    @classmethod
    def open(cls, path: Path, options: File, recognise: Callable[[str], Header]) -> "Sheet":
        """Find the table. Of a workbook's sheets, exactly one must look like it, unless `sheet` chooses."""
        declared = {folded(name): column for name, column in options.columns.items()}

        def meaning(text: str) -> Header:
            header, column = recognise(text), declared.get(folded(text))
            if column and column.name:
                header = recognise(column.name)._replace(
                    text=text, known=True, unit=header.unit if units.is_unit(header.unit) else ""
                )
            return header._replace(unit=column.unit) if column and column.unit else header

        found = {name: _located(grid, options, meaning) for name, grid in cells.grids(path, options)}
        scores = {name: sum(header.known for header in parts[0]) for name, parts in found.items() if len(parts[1])}
        if not scores:
            raise DataError("It has no rows of data.")
        likely = [
            name
            for name, score in scores.items()
            if score >= min(2, max(scores.values())) and 2 * score > max(scores.values()) - 1
        ]
        if len(likely) > 1:
            raise DataError(
                f"The sheets {listed(likely)} all hold tables. Set `sheet`, and list the file once for each that you need."
            )
        sheet = cls(path, options, *found[likely[0]])
        if absent := [
            name
            for name in (*(options.columns if options.strict else ()), *options.where)
            if folded(name) not in {folded(h.text) for h in sheet.headers}
        ]:
            raise DataError(f"It has no column {listed(absent)}; it has {sheet.names()}.")
        if others := [name for name in scores if name != likely[0]]:
            sheet.note("left out", f"Read sheet {likely[0]}, and not {listed(others)}.")
        sheet._trim()
        return sheet

    def _trim(self) -> None:
        for name, value in self.options.where.items():
            column = [folded(header.text) for header in self.headers].index(folded(name))
            self.rows = self.rows[numbers.as_text(self.rows[column]) == value]
        first = numbers.tidied(self.rows[0])
        self.drop(first.str.match(r"#(?:[#\s]|$|\d{4}\D)"), "comments")
        self.drop(first.str.fullmatch(_SUMMARY), "totals and means")
        last = max(k for k, header in enumerate(self.headers) if header.text)
        again = numbers.as_text(self.rows[last]) == self.headers[last].text
        self.drop(again & (first == self.headers[0].text.lower()), "repeated headers")

    def drop(self, which: pd.Series, what: str) -> None:
        if which.any():
            self.note("left out", f"{what.capitalize()}, in line {listed(which.index[which])}.")
            self.rows = self.rows[~which]
        if self.rows.empty:
            raise DataError("It has no rows of data.")

    def drop_remarks(self, measured: Sequence[int], keyed: pd.Series) -> None:
        """Drop footnotes and blank forms: rows with no key, and nothing but words where measurements belong."""
        loose = self.rows.loc[~keyed.reindex(self.rows.index), list(measured)]
        figures = [numbers.tidied(loose[k]).str.fullmatch(r"[-+<\d.,e' ]*\d").to_numpy(bool) for k in measured]
        wordy = loose.index[~pd.DataFrame(figures, columns=range(len(loose))).any().to_numpy(bool)]
        self.drop(pd.Series(self.rows.index.isin(wordy), self.rows.index), "remarks")
        for k in range(len(self.headers)):
            beyond = not any(later.text for later in self.headers[k:])
            if beyond and self.separator and not self.options.header and (extra := self.text(k) != "").any():
                raise DataError(
                    f"Line {extra.idxmax()} has more fields than the header. Remove the stray '{self.separator}', or quote the value that holds it."
                )

    def note(self, kind: str, message: str, well: str = "") -> None:
        self.notes.append(Note(self.path.name, well, kind, message))

    def names(self) -> str:
        return listed((header.text for header in self.headers if header.text), 20)

    def declared(self, k: int) -> Column | None:
        return next(
            (column for name, column in self.options.columns.items() if folded(name) == folded(self.headers[k].text)),
            None,
        )

    def find(self, name: str) -> int | None:
        """Return the first column with this meaning; a declared one comes before any that was recognised."""
        having = [k for k, header in enumerate(self.headers) if header.known and header.name == name]
        return min(having, key=lambda k: (not self.declared(k), folded(self.headers[k].text) != name), default=None)

    def text(self, k: int) -> pd.Series:
        return numbers.as_text(self.rows[k])

    def labels(self, k: int) -> pd.Series:
        """Return names, without the wrapping that keeps them text in a spreadsheet."""
        return self.text(k).str.replace(r'^="(.*)"$|^\'([=+\-@].*)', r"\1\2", regex=True)

    def dates(self, k: int) -> pd.Series:
        with about(f"Column {self.headers[k].text}"):
            return dates.parsed(self.rows[k], self.options.dayfirst, self.options.date_format)

    @cached_property
    def _marks(self) -> set[str]:
        sample = self.rows.iloc[:: 1 + self.rows.size // 50_000]
        measured = [
            k
            for k, header in enumerate(self.headers)
            if header.name not in ("date", "well", "sample", "site", "source")
        ]
        return (
            numbers.proven_marks(pd.concat([sample[k].astype(object) for k in measured], ignore_index=True))
            if measured
            else set()
        )

    def numbers(self, k: int, cells: pd.Series | None = None, optional: bool = False) -> pd.Series | None:
        """Return a column's numbers. An `optional` column that is mostly not numbers gives None."""
        cells, name = self.rows[k] if cells is None else cells, self.headers[k].text
        if optional:
            sample = numbers.tidied(cells.iloc[:: 1 + len(cells) // 2000])
            sample = sample[~sample.isin(numbers.MISSING)]
            if len(sample) and sample.str.fullmatch(r"[-+\d.,e' %]*\d%?").mean() <= 0.5:
                return None
        with about(f"Column {name}"):
            values, wrong = numbers.parsed(
                cells, self.options.decimal, self._marks, self.separator, self.options.missing
            )
        if wrong.any():
            line = wrong.idxmax()
            raise DataError(
                f"Line {line} has '{cells[line]}' for {name}, which is not a number. Correct it, or list it under `missing` if it means no value."
            )
        if (coded := numbers.sentinels(values)).any():
            self.note(
                "repaired",
                f"{name}: {listed(f'{code:g}' for code in values[coded].unique())} is taken as missing, in line {listed(values.index[coded])}.",
            )
        return values.mask(coded)


def _located(
    grid: pd.DataFrame, options: File, meaning: Callable[[str], Header]
) -> tuple[list[Header], pd.DataFrame, str, str]:
    """Return the headers, the rows below them, the titles above them and the separator."""
    separator = grid.attrs.pop("separator", "")
    if grid.empty or isinstance(grid.columns[0], str):
        return [meaning(name) for name in map(str, grid.columns)], grid.set_axis(range(grid.shape[1]), axis=1), "", ""
    head = grid.head(cells.HEAD)
    lines = numbers.as_text(pd.Series(head.to_numpy().ravel())).to_numpy(object).reshape(head.shape).tolist()
    start = 0
    if options.after:
        start = 1 + next(
            (n for n, line in enumerate(lines) if folded(" ".join(line)).startswith(folded(options.after))), -1
        )
        if not start:
            raise DataError(f"None of its first {cells.HEAD} lines starts with '{options.after}', which `after` names.")
    if options.header:
        at, below = start, start
        headers = [meaning(name) for name in [*options.header, *[""] * grid.shape[1]][: grid.shape[1]]]
    else:
        at = _header_line(lines, start, meaning)
        headers, below = _with_units(lines, at, meaning)
    rows = grid.iloc[below:]
    filled = [(rows[k].notna() & (rows[k].str.strip() != "" if separator else True)).to_numpy() for k in rows]
    kept = [k for k, header in enumerate(headers) if header.text or filled[k].any()]
    rows = rows.loc[pd.DataFrame(dict(enumerate(filled))).any(axis=1).to_numpy(), kept].set_axis(
        range(len(kept)), axis=1
    )
    return [headers[k] for k in kept], rows, " ".join(" ".join(line) for line in lines[:at]), separator


def _header_line(lines: list[list[str]], start: int, meaning: Callable[[str], Header]) -> int:
    """Return the line with the most recognised headers; of equals, the fullest, and then the first."""
    known: dict[str, str] = {}

    def merit(n: int) -> tuple[int, int, int]:
        texts = [text for text in lines[n] if text]
        for text in texts:
            if text not in known:
                header = meaning(text) if len(text) < 100 and re.search(r"[^\W\d_]", text) else None
                known[text] = header.name if header and header.known else ""
        names = {known[text] for text in texts} - {""}
        figures = sum(bool(re.fullmatch(r"[-+]?\d+[.,]\d+|\d+[-/.]\d+[-/.]\d+.*", text)) for text in texts)
        return len(names) * (len(texts) > 1) * (not figures), len(texts) * (not figures), -n

    return max(range(start, len(lines)), key=merit, default=start - 1)


def _with_units(lines: list[list[str]], at: int, meaning: Callable[[str], Header]) -> tuple[list[Header], int]:
    """Return the headers, completed from the line above and from a row of units below, and where the data starts."""
    above = lines[at - 1] if at else [""] * len(lines[at])
    headers = [
        meaning(text or (over if meaning(over).known else "")) for text, over in zip(lines[at], above, strict=True)
    ]
    below = at + 1
    for n in range(below, min(at + 4, len(lines))):
        if any(
            re.fullmatch(r"[-+<＜]?[\d.,]+|.*\d{4}.*|\d+[-/.]\d+[-/.]\d+.*", text) and not units.is_unit(text)
            for text in lines[n]
        ):
            break
        headers = [
            h if h.unit or not units.is_unit(text) else h._replace(unit=text)
            for h, text in zip(headers, lines[n], strict=True)
        ]
        if any(lines[n]) and n + 1 == len(lines):
            break
        below = n + 1
    return headers, below

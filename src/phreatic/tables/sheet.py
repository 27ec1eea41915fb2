"""The table in a file: found below its titles, with recognised headers, and able to say where a cell is wrong."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path

import pandas as pd

from phreatic.tables import cells, dates, numbers, units
from phreatic.tables.errors import DataError, about, listed
from phreatic.tables.header_rows import located
from phreatic.tables.headers import Header, Meaning, folded
from phreatic.tables.options import Column, File
from phreatic.tables.reading import Note

_COUNTERS = ("序号", "编号", "no", "no.", "id")  # names for a sample only if nothing better is there
SUMMARY = r"(?:grand )?(?:totals?|sum|summe|mean|average|mittel(?:wert)?|min(?:imum)?|max(?:imum)?|合计|总计|平均值?|最[大小]值)\W*"


@dataclass
class Sheet:
    path: Path
    options: File
    headers: list[Header]
    rows: pd.DataFrame  # columns numbered as the headers
    titles: str = ""
    separator: str = ""
    name: str = ""
    notes: list[Note] = field(default_factory=list)
    remarks: str = ""  # the text of the rows that were dropped as such

    @classmethod
    def open(cls, path: Path, options: File, recognise: Meaning) -> "Sheet":
        """Find the table. Of a workbook's sheets, exactly one must look like it, unless `sheet` chooses."""
        first, *others = sheets = cls.each(path, options, recognise)
        if others:
            raise DataError(
                f"The sheets {listed(sheet.name for sheet in sheets)} all hold tables. "
                "Set `sheet`, and list the file once for each that you need."
            )
        first.trim()
        return first

    @classmethod
    def each(
        cls,
        path: Path,
        options: File,
        recognise: Meaning,
        telling: Callable[[Header], bool] = lambda header: header.known,
        turned: Callable[[pd.DataFrame, Meaning], pd.DataFrame] | None = None,
    ) -> list["Sheet"]:
        """Return the table of each sheet that has about as many `telling` headers as the best.

        If none has three, the sheets are looked at again once they are `turned`.
        """
        declared = {folded(name): column for name, column in options.columns.items()}

        def meaning(text: str) -> Header:
            header, column = recognise(text), declared.get(folded(text))
            if column and column.name:
                header = recognise(column.name)._replace(
                    text=text, known=True, unit=header.unit if units.is_unit(header.unit) else ""
                )
            return header._replace(unit=column.unit) if column and column.unit else header

        grids = dict(cells.grids(path, options))
        found = [cls(path, options, *located(grid, options, meaning), name) for name, grid in grids.items()]
        if turned and not any(
            len({h.name for h in sheet.headers if telling(h)}) > 2 and len(sheet.rows) for sheet in found
        ):
            lax = options.model_copy(update={"strict": False})  # What is mapped may have been a row.
            for at, sheet in enumerate(found):
                (grid := turned(grids[sheet.name], meaning)).attrs["separator"] = sheet.separator
                found[at] = cls(path, lax, *located(grid, options, meaning), sheet.name)
        scores = {sheet.name: sum(map(telling, sheet.headers)) for sheet in found if len(sheet.rows)}
        if not scores:
            raise DataError("It has no rows of data.")
        best = max(scores.values())
        likely = [sheet for sheet in found if scores.get(sheet.name, -1) >= max(min(2, best), best / 2)]
        names = [sheet.name for sheet in likely]
        if others := [name for name in scores if name not in names]:
            likely[0].note("left out", f"Read sheet {listed(names)}, and not {listed(others)}.")
        return likely

    def trim(self) -> None:
        """Keep the rows that `where` asks for, without comments, totals and repeated headers."""
        headers = [folded(header.text) for header in self.headers]
        named = *(self.options.columns if self.options.strict else ()), *self.options.where
        if absent := [name for name in named if folded(name) not in headers]:
            raise DataError(f"It has no column {listed(absent)}; it has {self.names()}.")
        for name, value in self.options.where.items():
            self.rows = self.rows[self.text(headers.index(folded(name))) == value]
        for pattern, what in (r"#(?:[#\s].*|\d{4}\D.*)?", "comments"), (SUMMARY, "totals and means"):
            self.drop(self.matching(0, pattern), what)
        last = max(k for k, header in enumerate(self.headers) if header.text)
        if (again := self.matching(0, re.escape(headers[0]))).any():
            self.drop(again & (self.text(last) == self.headers[last].text), "repeated headers")

    def matching(self, k: int, pattern: str) -> pd.Series:
        """Mark the rows whose cell, in lower case and without its typography, is this pattern."""
        return numbers.by_distinct(lambda cells: numbers.tidied(cells).str.fullmatch(f"(?s){pattern}"), self.text(k))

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
        self.remarks = " ".join(self.rows.loc[wordy[-5:]].stack().dropna().map(str))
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
        return min(
            having,
            key=lambda k: (
                not self.declared(k),
                folded(self.headers[k].text) in _COUNTERS,
                folded(self.headers[k].text) != name,
            ),
            default=None,
        )

    def text(self, k: int) -> pd.Series:
        return numbers.as_text(self.rows[k])

    def labels(self, k: int) -> pd.Series:
        """Return names, without the wrapping that keeps them text in a spreadsheet."""
        return self.text(k).str.replace(r'^="(.*)"$|^\'([=+\-@].*)', r"\1\2", regex=True)

    def dates(self, k: int) -> pd.Series:
        with about(f"Column {self.headers[k].text}"):
            return numbers.by_distinct(
                partial(dates.parsed, dayfirst=self.options.dayfirst, spelling=self.options.date_format), self.rows[k]
            )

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
            how = self.options.decimal, self._marks, self.separator, self.options.missing
            found = numbers.by_distinct(lambda distinct: numbers.parsed(distinct, *how), cells)
        values, wrong = found["value"].rename(cells.name), found["wrong"]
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

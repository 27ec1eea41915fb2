"""Laboratory reports with the ions down the page, turned so that a row is a sample.

That covers samples across the page, a form for one sample (also with cations beside anions), and a row a result.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
import pandas as pd

from phreatic.tables import cells, numbers, units
from phreatic.tables.analyses import NO_SAMPLE, UNDETECTED
from phreatic.tables.errors import DataError
from phreatic.tables.headers import Meaning, folded, is_ion
from phreatic.tables.ions import DESCRIPTIONS
from phreatic.tables.sheet import SUMMARY

_ITEMS = (
    r".*(?:项目|指标|离子|组分)(?:名称)?|(?:parameter|analyte|determin\w+|ion|constituent|compound|item|test)s?(?:_.*)?"
)
_RESULTS = r"|.*(?:结果|含量|浓度|[测数]值|百分[比数]|results?|values?|concentrations?|wert|ergebnis)"
_FIGURE = r"[<>≤]? ?[.,]?\d[\d.,]*(?:e[-+]?\d+)? ?[^\d\s-]{0,3}"

#: What tells a sample from the others: its name, site, date and so on.
Facts = dict[str, Any]


def turned(grid: pd.DataFrame, meaning: Meaning) -> pd.DataFrame:
    """Return a grid whose ions are down the page as titles, a header and a row a sample; and any other as it is."""
    if grid.empty or isinstance(grid.columns[0], str):
        return grid
    meaning, text = cache(meaning), grid.apply(numbers.as_text).to_numpy(object)

    def ions_in(k: int) -> set[str]:
        words = [cell for cell in set(text[: cells.HEAD, k]) if len(cell) < 60 and re.search(r"[^\W\d]", cell)]
        return {header.name for header in map(meaning, words) if is_ion(header)}

    items = [k for k in range(grid.shape[1]) if len(ions_in(k)) > 1]
    blocks = [
        block
        for item, end in zip(items, [*items[1:], grid.shape[1]], strict=False)
        for block in _pages(grid.to_numpy(object), text, meaning, item, range(item if len(items) > 1 else 0, end))
    ]
    samples: dict[tuple, dict[str, Any]] = {}
    for block in blocks:
        for facts, line, header, value in block.results():
            if samples.setdefault(tuple(facts.items()), dict(facts)).setdefault(header, value) != value:
                raise DataError(f"Line {line} gives {header} again for sample '{facts['sample']}'. Name each sample.")
    if all(re.fullmatch(NO_SAMPLE, folded(str(sample["sample"]))) for sample in samples.values()):
        return grid
    table = pd.DataFrame(list(samples.values()), dtype=object)
    lines = [[blocks[0].titles, *[None] * (table.shape[1] - 1)], list(table.columns), *table.to_numpy().tolist()]
    # Messages name a line by its label, so samples go by their names.
    labels = table["sample"].astype(str).replace("", "1")
    labels = labels.where(~labels.duplicated(), labels + " (" + (table.index + 1).astype(str) + ")")
    return pd.DataFrame(lines, ["titles", "header", *labels], dtype=grid.dtypes.iloc[0])


def _pages(values: np.ndarray, text: np.ndarray, meaning: Meaning, item: int, columns: range) -> Iterator["_Block"]:
    """Yield a block for each time that the header stands over this column of items."""
    names = text[:, item]
    ions = [n for n, name in enumerate(names) if name and is_ion(meaning(name))]
    above = range(ions[0] - 1, -1, -1)

    def headed(n: int) -> bool:
        beside = [meaning(cell).name for cell in text[n, max(item - 1, 0) : item + 1]]
        return any(re.fullmatch(_ITEMS, name) for name in beside) or meaning(names[n]).name == "sample"

    def wordy(n: int) -> bool:
        right = [folded(cell) for cell in text[n, item + 1 : columns.stop] if cell]
        return bool(right) and not meaning(names[n]).known and not (names[n] and re.fullmatch(_FIGURE, right[-1]))

    if (first := next(filter(headed, above), next(filter(wordy, above), None))) is None:
        return
    again = [n for n in range(ions[0], ions[-1]) if names[n] == names[first] and (names[n] or wordy(n))]
    tops = [n for n in [first, *again] if n == first or names[n - 1] != names[n] or not names[n]]
    while tops[0] and names[tops[0] - 1] == names[first] != "":  # merged down several lines
        tops[0] -= 1
    for top, end in zip(tops, [*tops[1:], len(names)], strict=True):
        if own := [n for n in ions if top < n < end]:
            start = max((n + 1 for n in ions if n < top), default=0)
            yield _Block(values, text, meaning, item, columns, range(start, end), top, own)


@dataclass
class _Block:
    """One column of items with its header, and the results beside it."""

    values: np.ndarray
    text: np.ndarray
    meaning: Meaning
    item: int
    columns: range
    lines: range
    top: int  # the header's first line
    ions: list[int]  # the lines that hold one

    @cached_property
    def header(self) -> range:
        names = self.text[:, self.item]
        return range(
            self.top, next(n for n in range(self.top + 1, self.ions[0] + 1) if names[n] not in ("", names[self.top]))
        )

    @property
    def titles(self) -> str:
        return " ".join(filter(None, [*self.text[: self.top].ravel(), self.text[self.top, self.item]]))

    def results(self) -> Iterator[tuple[Facts, int, str, Any]]:
        """Yield each result's sample, line number, item with its unit, and value."""
        lines = [n for n in range(self.header.stop, self.lines.stop) if self.text[n, self.item] and not self._label(n)]
        lines = [n for n in lines if not re.fullmatch(SUMMARY, folded(self.text[n, self.item]))]
        described, row_units = self._described_by_columns(), self._units()
        with_unit = cache(self._with_unit)
        for k, facts in self._samples(described).items():
            unit = self._unit(k)
            for n in lines:
                stated = {name: self.values[n, at] for name, at in described.items() if self.text[n, at]}
                # A row a result may leave its sample blank, to go on with the one above.
                facts = {"sample": ""} | stated if stated.keys() & {"sample", "site"} else facts | stated
                if self.text[n, k]:
                    header = with_unit(self.text[n, self.item], unit or row_units.get(n, ""))
                    yield facts, n + 1, header, self.values[n, k]

    def _with_unit(self, item: str, unit: str) -> str:
        alone = self.meaning(item)
        if not unit or units.is_unit(alone.unit):
            return item
        both = self.meaning(f"{item} ({unit})")
        return (
            both.text
            if (both.name, units.spelled(both.unit)) == (alone.name, units.spelled(unit))
            else f"{alone.name} ({unit})"
        )

    def _unit(self, k: int) -> str:
        """Return the unit that a column is headed by."""
        texts = [one for cell in self.text[self.header, k][::-1] for one in (cell, self.meaning(cell).unit)]
        return next(filter(units.is_share, texts), "")

    def _units(self) -> dict[int, str]:
        """Return each line's unit, from the column that has most. An ion without one has that of the ion above."""
        share = cache(units.is_share)
        counts = {k: sum(map(share, self.text[self.ions, k])) for k in self.columns}
        if not counts[k := max(counts, key=counts.__getitem__)]:
            return {}
        stated = pd.Series(self.text[:, k])
        return stated.to_dict() | stated[self.ions].replace("", None).ffill().fillna("").to_dict()

    def _label(self, n: int) -> str:
        """Return the description, such as the date, that a line gives for each sample across it."""
        name = self.meaning(self.text[n, self.item]).name
        return name if name in DESCRIPTIONS else ""

    def _described_by_columns(self) -> dict[str, int]:
        """Return the columns that describe the samples in a row a result, and not those that number the lines."""
        found = {
            name: k
            for k in range(self.text.shape[1])
            if k != self.item
            and (name := self.meaning(self.text[self.top, k]).name) in DESCRIPTIONS
            and len(set(self.text[self.ions, k])) < len(self.ions)
        }
        return found if found.keys() & {"sample", "site"} else {}

    def _samples(self, described: dict[str, int]) -> dict[int, Facts]:
        """Return the columns of results, each with its sample."""
        columns = [
            k
            for k in self.columns
            if k not in described.values()
            and self.meaning(self.text[self.top, k]).name not in ("sample", "ignore")
            and any(
                re.fullmatch(_FIGURE, cell) or cell in UNDETECTED for cell in map(folded, set(self.text[self.ions, k]))
            )
        ]
        columns = [k for k in columns if k > self.item] or columns
        names = self._names(columns)
        unnamed = [k for k in columns if not names[k]]
        real = [k for k in columns if not re.fullmatch(NO_SAMPLE, folded(names[k]))]
        if (
            described
            or (real and real[0] in unnamed)
            or any(self.text[self.top, k] and not self._unit(k) for k in unnamed)
        ):
            return dict.fromkeys(unnamed, self._form())  # Its other columns are limits, dilutions and the like.
        samples, name = {}, ""
        for k in columns:
            name = names[k] or name  # merged over several dates or units
            given = [n for n in self.lines if self._label(n) and self.text[n, k] and n <= self.ions[-1]]
            samples[k] = {self._label(n): self.values[n, k] for n in given} | {"sample": name}
            if not names[k] and not given and k - 1 in samples:
                samples[k] = samples[k - 1]
        return samples

    def _names(self, columns: list[int]) -> dict[int, str]:
        """Return what each column is called: in a line of sample names, or in the line that tells them apart best."""

        def name(n: int, k: int) -> str:
            cell = self.text[n, k]
            generic = re.fullmatch(_RESULTS, self.meaning(cell).name) and not re.fullmatch(NO_SAMPLE, folded(cell))
            if generic or units.is_share(cell):
                return ""
            return cell[: -len(unit)].rstrip("([（ ") if (unit := self._bracketed(cell)) else cell

        labelled = [n for n in self.lines if n < self.ions[0] and self._label(n) == "sample"]
        across = [n for n in labelled if sum(bool(self.text[n, k]) for k in columns) > 1 and self.text[n, columns[-1]]]
        lines = across or list(self.header)
        if (
            self.top
            and len(columns) > 1
            and all(re.fullmatch(r"results?", folded(self.text[self.top, k])) for k in columns)
        ):
            lines.append(self.top - 1)
        best = max(lines, key=lambda n: len({name(n, k) for k in columns} - {""}))
        return {k: name(best, k) or (name(self.top, k) if self.text[self.top, k] else "") for k in columns}

    def _bracketed(self, cell: str) -> str:
        end = re.search(r"[(\[（]([^()]*)[)\]）]$", cell)
        return end[0] if end and units.is_share(end[1]) else ""

    def _form(self) -> Facts:
        """Return what the head of a form says of its sample, as in '样品编号：S1' or in two cells."""
        facts: Facts = {}
        for line in self.text[self.lines.start : self.top]:
            parts = re.findall(r"(.+?)(：|(?<!\d):|: |\t|\s{2,}|$)\s*", "\t".join(filter(None, line)))
            for (label, _), (value, after) in zip(parts, parts[1:], strict=False):
                name = self.meaning(label).name
                if name in DESCRIPTIONS and not self.meaning(value).known and after.strip() == "":
                    facts.setdefault(name, value)
        return {"sample": ""} | facts

"""Laboratory reports with the ions down the page, turned so that a row is a sample.

That covers samples across the page, a form for one sample (also with cations beside anions), and a row a result.
"""

import re
from dataclasses import dataclass
from functools import cache
from typing import Any

import pandas as pd

from phreatic.tables import cells, ions, numbers, units
from phreatic.tables.analyses import LIMITS, is_ion
from phreatic.tables.errors import DataError
from phreatic.tables.headers import Header, Meaning, folded

_ITEMS = r".*(?:项目|指标|离子|组分)(?:名称)?|parameters?|analytes?|determinands?|ions?|constituents?|items?"
_RESULTS = r"|.*(?:结果|含量|浓度|[测数]值)|results?|values?|concentrations?"
_FIGURE = r"[<≤]? ?[\d.,]*\d.?"

#: A sample's descriptions, by header.
Key = tuple[tuple[str, Any], ...]


def turned(grid: pd.DataFrame, meaning: Meaning) -> pd.DataFrame:
    """Return a grid whose ions are down the page as titles, a header and a row a sample; and any other as it is."""
    meaning = cache(meaning)

    def count(line: pd.Series) -> int:
        words = [cell for cell in set(line) if isinstance(cell, str) and len(cell) < 60 and re.search(r"[^\W\d]", cell)]
        return len({header.name for header in map(meaning, words) if is_ion(header)})

    head = grid.head(cells.HEAD)
    if grid.empty or isinstance(grid.columns[0], str) or any(count(line) > 2 for _, line in head.iterrows()):
        return grid
    items = [k for k in range(grid.shape[1]) if count(head[k]) > 1]
    form = _Form(grid.to_numpy(object), grid.apply(numbers.as_text).to_numpy(object), meaning)
    samples: dict[Key, dict[str, Any]] = {}
    for item, end in zip(items, [*items[1:], grid.shape[1]], strict=False):
        form.gather(item, end, samples)
    if all(re.fullmatch(LIMITS, folded(str(dict(key)["sample"]))) for key in samples):
        return grid
    table = pd.DataFrame([dict(key) | results for key, results in samples.items()], dtype=object)
    lines = [[form.titles, *[None] * (table.shape[1] - 1)], list(table.columns), *table.to_numpy().tolist()]
    # Messages name a line by its label, so samples go by their names.
    labels = table["sample"].astype(str).replace("", "1")
    labels = labels.where(~labels.duplicated(), labels + " (" + (table.index + 1).astype(str) + ")")
    result = pd.DataFrame(lines, ["titles", "header", *labels], dtype=grid.dtypes.iloc[0])
    result.attrs = grid.attrs
    return result


@dataclass
class _Form:
    values: Any
    text: Any
    meaning: Meaning
    titles: str = ""

    def gather(self, item: int, end: int, samples: dict[Key, dict[str, Any]]) -> None:
        """Add the results of one column of items, which stand in the columns up to `end`."""
        names = self.text[:, item]
        having = [n for n, name in enumerate(names) if name and is_ion(self.meaning(name))]
        top, first = self._header(item, having[0])
        heads = [[self.meaning(text) for text in column if text] for column in self.text[top:first].T]
        self.titles = " ".join(filter(None, self.text[:top].ravel()))
        self.titles += "".join(f" {head.text}" for head in heads[item] if head.unit)
        known = {head.name: k for k, column in enumerate(heads) for head in column if head.known and k != item}
        described = {
            name: k for name, k in known.items() if name in ions.DESCRIPTIONS and self._varies_slowly(k, having)
        }
        described = described if described.keys() & {"sample", "site"} else {}
        unit_column = next((k for k in range(item + 1, end) if any(h.name == "unit" for h in heads[k])), None)
        facts = {"sample": ""} | self._facts(first)
        rows = [n for n in range(first, len(names)) if names[n]]
        title = ""
        for k in range(item + 1, end):
            if k in described.values() or not any(re.fullmatch(_FIGURE, folded(text)) for text in self.text[having, k]):
                continue
            title, unit = _title_and_unit(heads[k], title)
            if title and described:  # A row a result has one column of results; others are limits and the like.
                continue
            own = {"sample": title} | self._described(k, item, rows) if title else facts
            for n in rows:
                if self.meaning(names[n]).name in ions.DESCRIPTIONS or not self.text[n, k]:
                    continue
                if described:
                    own = own | {name: self.values[n, at] for name, at in described.items() if self.text[n, at]}
                stated = unit or (self.text[n, unit_column] if unit_column else "")
                header = f"{names[n]} ({stated})" if stated and not self.meaning(names[n]).unit else names[n]
                results = samples.setdefault(tuple(own.items()), {})
                if results.setdefault(header, self.values[n, k]) != self.values[n, k]:
                    raise DataError(
                        f"Line {n + 1} gives {names[n]} again for sample '{own['sample']}'. Give each sample its own name."
                    )

    def _header(self, item: int, first_ion: int) -> tuple[int, int]:
        """Return the first line of the header over a column of items, and the first line below it."""
        for top in range(first_ion - 1, -1, -1):
            if any(
                re.fullmatch(_ITEMS, self.meaning(text).name) for text in self.text[top, max(item - 1, 0) : item + 1]
            ):
                if top and self.text[top - 1, item] == self.text[top, item] != "":  # merged down two lines
                    continue
                below = range(top + 1, first_ion + 1)
                return top, next(n for n in below if self.text[n, item] not in ("", self.text[top, item]))
        named = (n for n in range(first_ion - 1, -1, -1) if self.meaning(self.text[n, item]).name == "sample")
        top = next(named, max(first_ion - 1, 0))
        return top, min(top + 1, first_ion)

    def _varies_slowly(self, k: int, rows: list[int]) -> bool:
        """Tell a column that describes samples from one that numbers the lines."""
        return len(set(self.text[rows, k])) < len(rows)

    def _described(self, k: int, item: int, rows: list[int]) -> dict[str, Any]:
        """Return a sample's name, date and so on from the lines that give them among its results."""
        found = {self.meaning(self.text[n, item]).name: self.values[n, k] for n in rows if self.text[n, k]}
        return {name: value for name, value in found.items() if name in ions.DESCRIPTIONS}

    def _facts(self, end: int) -> dict[str, Any]:
        """Return what the head of a form says of its sample, as in '样品编号：S1' or in two cells."""
        facts: dict[str, Any] = {}
        for line in self.text[: end - 1]:
            parts = [part.strip() for text in line for part in re.split(r"：|(?<!\d):|: |\s{2,}", text) if part.strip()]
            for label, value in zip(parts, parts[1:], strict=False):
                if (name := self.meaning(label).name) in ions.DESCRIPTIONS and not self.meaning(value).known:
                    facts.setdefault(name, value)
        return facts


def _title_and_unit(heads: list[Header], before: str) -> tuple[str, str]:
    """Return the sample that a column is headed by, if it is, and its unit. A name may be merged over several units."""
    unit = next((text for head in heads[::-1] for text in (head.text, head.unit) if units.is_share(text)), "")
    words = [head for head in heads if not units.is_share(head.text)]
    if unit and not words:
        return "" if re.fullmatch(LIMITS, folded(before)) else before, unit
    return next((head.text for head in words[::-1] if not re.fullmatch(_RESULTS, head.name)), ""), unit

"""Cells as text and as numbers, whatever the decimal mark and the missing-value codes."""

import re
from collections.abc import Callable
from typing import TypeVar

import numpy as np
import pandas as pd

from phreatic.tables.errors import DataError

Table = TypeVar("Table", pd.Series, pd.DataFrame)
MISSING = {"", "no data", *"- -- --- – — / ? * . na n/a n.a. nan null none #n/a nd nr nm m missing nodata".split()}
MISSING |= set("dry gap lücke k.a. 缺测 缺失 缺 无 未测 干涸".split())
SENTINELS = [
    sign * code for sign in (1, -1) for code in (999, 999.9, 999.99, 9999, 9999.9, 9999.99, 99999, 999999, 32766)
]
SENTINELS += [-99, -99.9, -99.99, -777, -7777, -888, -8888, -32768]
_PLAIN = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[+-]?[0-9]+)?"
_GROUPED = r"[+-]?[1-9]\d{0,2}(?:MARK\d{3})+"
_TYPOGRAPHY = {"−": "-", "’": "'"}


def as_text(cells: pd.Series) -> pd.Series:
    """Return cells as stripped text, with '' for an empty one. A spreadsheet's 7.0 is '7'."""
    if not isinstance(cells.dtype, pd.StringDtype):
        codes, distinct = pd.factorize(cells)
        spelled = [str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell) for cell in distinct]
        cells = pd.Series(pd.array([*spelled, ""], "str").take(codes), cells.index)
    return cells.fillna("").str.strip()


def by_distinct(work: Callable[[pd.Series], Table], cells: pd.Series) -> Table:
    """Apply `work` to the first line of each distinct text only. Long tables repeat their names, dates and values."""
    if not isinstance(cells.dtype, pd.StringDtype):  # Typed cells are quick to read, and TRUE would count as 1.
        return work(cells)
    codes = pd.factorize(cells, use_na_sentinel=False)[0]
    first = np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))
    return work(cells.iloc[first]).iloc[codes].set_axis(cells.index)


def tidied(cells: pd.Series) -> pd.Series:
    """Return text in lower case, without full-width forms or typographic signs."""
    text = as_text(cells).str.lower()
    if not text.str.isascii().all():
        text = text.str.normalize("NFKC")
        for odd, usual in _TYPOGRAPHY.items():
            text = text.str.replace(odd, usual)
    return text


def _typed(cells: pd.Series) -> pd.Series:
    """Return the numbers that a spreadsheet or Parquet holds as such: no decimal mark applies to them."""
    if cells.dtype.kind in "fiu":
        return cells.astype(float)
    if cells.dtype == object:
        return cells.where(cells.map(type).isin([float, int])).astype(float)
    return pd.Series(np.nan, cells.index)


def proven_marks(cells: pd.Series) -> set[str]:
    """Return the marks that these cells can only be using as the decimal mark."""
    text, marks = tidied(cells[_typed(cells).isna()]).str.lstrip("<> "), set()
    for mark in ".,":
        having = text[text.str.contains(mark, regex=False)]
        last = having.str.fullmatch(rf"[+-]?[\d{',' if mark == '.' else '.'} ']*\{mark}\d+(?:e[+-]?\d+)?")
        if (last & ~having.str.fullmatch(_GROUPED.replace("MARK", re.escape(mark)))).any():
            marks.add(mark)
    return marks


def _decimal_mark(text: pd.Series, marks: set[str], separator: str) -> str:
    """Choose the mark for one column's text, given what the whole file proves."""
    commas = text[text.str.contains(",", regex=False)]
    if commas.empty and marks != {","}:
        dotted = text[text.str.contains(".", regex=False)]
        if marks or separator != ";" or len(dotted) in (0, (text != "").sum()) or not dotted.str.endswith("0").any():
            return "."
    own = proven_marks(text)
    if len(own) == 2:
        raise DataError(
            f"line {commas.index[0]} has '{commas.iloc[0]}' while other lines have a decimal point. Use one mark throughout"
        )
    if len(settled := own or marks) == 1:
        return next(iter(settled))
    if commas.empty and marks:
        return "."
    doubtful = text[text.str.contains(r"\d[.,]\d{3}$")]
    if doubtful.empty or (separator == ";" and len(commas) == (text != "").sum()):
        return ","
    raise DataError(
        f"line {doubtful.index[0]} has '{doubtful.iloc[0]}', which may be a decimal or thousands. Set `decimal` to '.' or ','"
    )


def parsed(cells: pd.Series, decimal: str | None, marks: set[str], separator: str, missing: list[str]) -> pd.DataFrame:
    """Return each cell's `value`, and whether it is `wrong`: neither a number nor a missing-value code."""
    values = _typed(cells)
    wrong = np.isinf(values)
    if cells.dtype.kind not in "fiu":
        text = tidied(cells if values.isna().all() else cells.where(values.isna()))
        text = text.mask(text.isin(MISSING | set(tidied(pd.Series(missing, dtype=str)))), "")
        plain = text
        if (decimal or _decimal_mark(text, marks, separator)) == ",":
            plain = _ungrouped(plain, r". '", ",")
            plain = plain.mask(plain.str.contains(".", regex=False), "?").str.replace(",", ".", regex=False)
        elif not (readable := plain.str.fullmatch(f"{_PLAIN}|")).all():
            plain = plain.where(readable, _ungrouped(plain[~readable], ", '", "."))
        readable = plain.str.fullmatch(_PLAIN)
        values = values.fillna(plain.where(readable).str.removeprefix("+").astype("float64[pyarrow]").astype(float))
        wrong = ((text != "") & ~readable) | np.isinf(values)
    codes = [float(code) for code in missing if re.fullmatch(_PLAIN, code)]
    return pd.DataFrame({"value": values.mask(values.isin(codes) | wrong), "wrong": wrong})


def _ungrouped(text: pd.Series, separators: str, mark: str) -> pd.Series:
    """Remove thousands separators, but only where they stand between groups of three."""
    grouped = text.str.fullmatch(_GROUPED.replace("MARK", f"[{separators}]") + rf"(?:\{mark}\d*)?")
    return text.mask(grouped, text.str.replace(f"[{separators}]", "", regex=True)).str.removesuffix("%").str.strip()


def sentinels(values: pd.Series) -> pd.Series:
    """Mark codes such as -9999, unless the other values come near them."""
    coded = values.isin(SENTINELS)
    if not coded.any() or (others := values[~coded].dropna()).empty:
        return coded & (values < 0)
    low, high = others.min(), others.max()
    # A wet month or a brine may really reach 999, so a positive code must stand far above the rest.
    return coded & (
        (values < low - 0.2 * abs(low) - 20)
        | (values > 5 * high + 100)
        | ((values > 1.5 * high) & (high - low < 0.2 * high))
    )

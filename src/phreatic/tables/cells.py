"""A file as a grid of cells, indexed by line or row number."""

import csv
import io
import re
import zipfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import chardet
import pandas as pd
import pyarrow
import pyarrow.parquet
import python_calamine

from phreatic.tables.errors import DataError, listed
from phreatic.tables.options import Options

MOST_BYTES = 1_000_000_000
MOST_ROWS = 20_000_000
MOST_COLUMNS = 5_000
MOST_CELLS = 100_000_000
HEAD = 500  # the header is looked for in so many lines
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods")
_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "gb18030", "cp1252"]


def decoded(path: Path, encoding: str | None = None) -> str:
    """Return a file's text, with plain line ends."""
    raw = path.read_bytes()
    try:
        text = raw.decode(
            encoding or chardet.detect(raw, include_encodings=_ENCODINGS, max_bytes=len(raw) + 1)["encoding"] or "utf-8"
        )
    except (UnicodeError, LookupError) as error:
        raise DataError(f"It cannot be read as text ({error}). If it is text, set `encoding`.") from None
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def _within_limits(rows: int, columns: int, size: int = 0) -> None:
    limits = {
        "bytes": (size, MOST_BYTES),
        "rows": (rows, MOST_ROWS),
        "columns": (columns, MOST_COLUMNS),
        "cells": (rows * columns, MOST_CELLS),
    }
    for what, (count, most) in limits.items():
        if count > most:
            raise DataError(f"It has {count:,} {what}, past the limit of {most:,}. Split it into several files.")


def grids(path: Path, options: Options) -> Iterator[tuple[str, pd.DataFrame]]:
    """Yield each sheet's name and cells. Parquet keeps its column names; other grids have numbered columns."""
    try:
        _within_limits(0, 0, path.stat().st_size)
        if path.suffix.lower() == ".parquet":
            shape = pyarrow.parquet.read_metadata(path)
            _within_limits(shape.num_rows, shape.num_columns)
            table = pd.read_parquet(path)
            table = table.reset_index(
                drop=not any(table.index.names) and table.index.dtype.kind != "M",
                names=[name or "date" for name in table.index.names],
            )
            yield "", table.rename(columns=str).set_axis(table.index + 1)
        elif path.suffix.lower() in _WORKBOOKS:
            yield from _sheets(path, options.sheet)
        else:
            yield "", _delimited(decoded(path, options.encoding), options.separator)
    except FileNotFoundError:
        raise DataError("There is no such file. Paths in a config are relative to the config.") from None
    except (OSError, pyarrow.ArrowException, python_calamine.CalamineError, zipfile.BadZipFile, csv.Error) as error:
        raise DataError(f"It cannot be read as {path.suffix or 'text'}: {error}.") from None


def _sheets(path: Path, wanted: str | None) -> Iterator[tuple[str, pd.DataFrame]]:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            _within_limits(0, 0, sum(part.file_size for part in archive.infolist()))
    with python_calamine.CalamineWorkbook.from_path(path) as book:
        if wanted and wanted not in book.sheet_names:
            raise DataError(f"It has no sheet '{wanted}', only {listed(book.sheet_names)}.")
        visible = [
            sheet.name for sheet in book.sheets_metadata if sheet.visible == python_calamine.SheetVisibleEnum.Visible
        ]
        for name in [wanted] if wanted else visible:
            sheet = book.get_sheet_by_name(name, load_merged_cells=path.suffix.lower() != ".ods")
            _within_limits(sheet.total_height, sheet.total_width)
            grid = pd.DataFrame(sheet.to_python(skip_empty_area=False), dtype=object)
            for (top, left), (bottom, right) in sheet.merged_cell_ranges or []:
                if top < len(grid) and left < grid.shape[1] and left == right:  # A label merged down a group of rows.
                    grid.iloc[top : bottom + 1, left] = grid.iloc[top, left]
            yield name, grid.mask(grid.eq("")).set_axis(grid.index + 1)


def _separator(lines: list[str]) -> str:
    """Return the separator that splits most lines evenly. Commas come late, since they may be decimal marks."""
    for separator in "\t", ";", "|", ",", "，":
        counts = Counter(len(row) for row in csv.reader(lines, delimiter=separator, skipinitialspace=True))
        if sum(number for count, number in counts.items() if count > 1) >= 0.5 * len(lines):
            return separator
    return " "


def _delimited(text: str, separator: str | None) -> pd.DataFrame:
    _within_limits(rows := text.count("\n"), 0)
    if "\0" in text:
        raise DataError("It is not a text file. Save it as CSV, xlsx or Parquet, or set `encoding`.")
    first, last = text[:2_000_000].split("\n")[:HEAD], text[-500_000:].split("\n")[-40:]
    body = [line for line in last if line.strip() and not line.startswith("#")]
    if not body:
        raise DataError("It is empty.")
    dense = [line for line in body if sum(map(str.isdigit, line)) > 5]  # rather than titles and footnotes
    separator = separator or _separator(dense or body)
    if separator == "，":
        return _delimited(text.replace("，", ","), ",")
    width = max(
        len(row) for line in first + body for row in csv.reader([line], delimiter=separator, skipinitialspace=True)
    )
    _within_limits(rows, width)
    try:
        grid = pd.read_csv(
            io.BytesIO(text.encode()), sep=separator, names=range(width + 1), index_col=False, dtype=str,
            na_filter=False, skip_blank_lines=False, skipinitialspace=separator != "\t",
        )  # fmt: skip
    except pd.errors.ParserError as error:
        place = re.sub(r".*error: ", "", str(error)).strip()
        raise DataError(f"Its lines do not form a table: {place}. Look there for a stray separator or quote.") from None
    grid.attrs["separator"] = separator
    return grid.set_axis(grid.index + 1)

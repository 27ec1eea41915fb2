"""Reading water analyses."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from phreatic.tables import analyses, forms, headers, ions
from phreatic.tables.errors import DataError, about, listed
from phreatic.tables.options import expanded
from phreatic.tables.reading import Note, Reading
from phreatic.tables.sheet import Sheet

_recognise = partial(headers.recognised, keys=headers.SAMPLE_KEYS, values={})


def read_samples(files: Any, **options: Any) -> pd.DataFrame:
    """Return sample, source if labelled, and na_k, ca, mg, cl, hco3, so4 in mg/L, then any other measurements.

    `files` and `options` are as for `read_levels`. A value below a stated detection limit becomes half of it, and one
    that is only 'not detected' becomes zero; the column `below_detection` then says so. A blank stays missing.
    """
    reading = inspect(files, Path(), options)
    reading.warn()
    return reading.table


def inspect(files: Any, folder: Path, options: dict[str, Any] | None = None) -> Reading:
    tables, notes = [], []
    for path, entry in expanded(files, folder, options or {}):
        with about(path):
            sheets = Sheet.each(path, entry, _recognise, headers.is_ion, forms.turned)
            tables += _of_workbook(sheets)
            notes += [note for sheet in sheets for note in sheet.notes]
    table = pd.concat(tables, ignore_index=True)
    named = table["sample"] != ""
    if (again := table.duplicated() & named).any():
        notes.append(Note("", "", "repaired", f"Repeated samples are counted once: {listed(table['sample'][again])}."))
    table["sample"] = table["sample"].where(named, (table.index + 1).astype(str))
    if "source" in table and table["source"].notna().any():
        plain = table["source"].str.normalize("NFKC").str.casefold().str.rstrip(".。")
        spelled = table["source"].groupby(plain).transform(lambda names: names.mode()[0]).astype("str")
        if len(changed := table["source"][(spelled != table["source"]) & spelled.notna()].unique()):
            said = f"Sources that differ only in letter case or typography are one: {listed(changed)}."
            notes.append(Note("", "", "repaired", said))
        table["source"] = spelled
    first = [name for name in ("sample", "source", *ions.IONS) if name in table]
    table = table.loc[~again, [*first, *table.columns.drop(first)]].reset_index(drop=True)
    return Reading(table, notes + _flags(table), pd.DataFrame())


def _of_workbook(sheets: list[Sheet]) -> list[pd.DataFrame]:
    """Read every sheet of analyses, if their names show that they are of different samples."""
    blanks = [sheet.name for sheet in sheets if sheet.matching(0, analyses.NO_SAMPLE).all()]
    if 0 < len(blanks) < len(sheets):
        sheets = [sheet for sheet in sheets if sheet.name not in blanks]
        sheets[0].note("left out", f"Sheet {listed(blanks)}: limits, standards and blanks.")
    if len(sheets) == 1:
        return [analyses.table_of(sheets[0])]
    tables = []
    for sheet in sheets:
        with about(f"Sheet {sheet.name}"):
            table = analyses.table_of(sheet)
        tables.append(table.assign(sample=table["sample"].replace("", sheet.name)) if len(table) == 1 else table)
    names = pd.concat([table["sample"].drop_duplicates() for table in tables])
    if (names.duplicated() | (names == "")).any():
        raise DataError(
            f"The sheets {listed(sheet.name for sheet in sheets)} may hold the same samples, since their names repeat or "
            "are missing. Set `sheet`."
        )
    return tables


def _flags(table: pd.DataFrame) -> list[Note]:
    balance, said = ions.charge_balance(table), []
    if (off := np.abs(balance) > ions.BALANCE_LIMIT).any():
        said.append(
            f"Out of charge balance: {listed(f'{name} ({b:+.1f}%)' for name, b in zip(table['sample'][off], balance[off], strict=True))}."
        )
    said += [
        f"Incomplete, with no {ion}: {listed(table['sample'][table[ion].isna()])}."
        for ion in ions.IONS
        if table[ion].isna().any()
    ]
    return [Note("", "", "flagged", message) for message in said]

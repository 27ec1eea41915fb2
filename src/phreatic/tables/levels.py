"""Reading levels and their drivers, from one file or several."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from phreatic.tables import layouts, quality
from phreatic.tables.errors import DataError, about, listed
from phreatic.tables.layouts import SHARED, Part
from phreatic.tables.options import expanded
from phreatic.tables.panel import MOST_CELLS, ONLY_WELL, checked
from phreatic.tables.reading import Note, Reading

KEYS = ["well", "date"]


def read_levels(files: Any, **options: Any) -> pd.DataFrame:
    """Return well, date, level (head, m) and a column a driver, at the files' own time steps.

    Parameters
    ----------
    files : path, glob, or a list of those or of mappings with `file` and its own options
        CSV, TSV, xlsx, xls or Parquet. Drivers that name no well are shared by all. Where files overlap, the later wins.
    **options
        As in a config (`columns`, `sheet`, `dayfirst` and so on; see docs/data.md). Ordinary files need none.

    Whatever is left out, repaired or flagged comes as a `DataWarning`.
    """
    reading = inspect(files, Path(), options)
    reading.notes += quality.flags(reading.table)
    reading.warn()
    return reading.table


def inspect(files: Any, folder: Path, options: dict[str, Any] | None = None) -> Reading:
    """Read and join the files."""
    entries = expanded(files, folder, options or {})
    parts = [layouts.read(path, entry) for path, entry in entries]
    if any("level" in table for part in parts if not part.guessed for table in part.tables):
        # With the levels known to be elsewhere, unrecognised columns are drivers rather than wells.
        parts = [
            layouts.read(*entry, wells_across=False) if part.guessed else part
            for part, entry in zip(parts, entries, strict=True)
        ]
    guessed = [(part.file, {table["well"].iloc[0] for table in part.tables}) for part in parts if part.guessed]
    if strangers := [file for file, wells in guessed if not wells & guessed[0][1]]:
        raise DataError(
            f"{guessed[0][0]} and {strangers[0]} could each have a column a well. Set `values: level` for those that do."
        )
    names = listed(path for path, _ in entries)
    tables = [table for part in parts for table in part.tables]
    if not any("level" in table and table["level"].notna().any() for table in tables):
        read = listed(dict.fromkeys(name for table in tables for name in table.columns[2:]), 20)
        raise DataError(
            f"{names}: there is no level, only {read or 'dates'}. Add a column named level, or map one to `level` or `depth` under `columns`."
        )
    notes = [note for part in parts for note in part.notes]
    with about(names):
        table, nameless = _joined(parts, notes)
    places = pd.concat([part.places for part in parts]).rename({SHARED: nameless}).groupby(level=0).last()
    wells = places.reindex(index=pd.Index(table["well"].unique(), name="well"), columns=["x", "y", "reference"])
    depths = pd.Series(
        {well or nameless: reference for part in parts for well, reference in part.depths.items()}, dtype=float
    )
    # Depths that came without a reference take it from a table of wells, if there is one.
    late = wells["reference"].reindex(depths.index[depths.isna()]).dropna()
    if len(late):
        table["level"] += table["well"].map(late).fillna(0)
    wells["reference"] = depths.combine_first(wells["reference"])
    hanging = wells.index.isin(depths.index)
    wells["datum"] = [_datum(depth, reference) for depth, reference in zip(hanging, wells["reference"], strict=True)]
    wells.loc[hanging, "reference"] = wells["reference"].fillna(0)
    return Reading(table, notes, wells)


def _datum(depth: bool, reference: float) -> str:
    if not depth:
        return "head (m), on the file's datum"
    return (
        "minus the depth (m): the datum is the measuring point"
        if np.isnan(reference)
        else f"head (m): {reference:g} m minus the depth"
    )


def read_drivers(path: Path, options: dict[str, Any] | None = None) -> pd.DataFrame:
    """Return a table of coming drivers; it has a well column only if the file has one."""
    ((path, entry),) = expanded({"file": str(path)}, Path(), options or {})[:1]
    table = layouts.read(path, entry, wells_across=False).tables[-1]
    return table.drop(columns="well") if (table["well"] == SHARED).all() else table


def _joined(parts: list[Part], notes: list[Note]) -> tuple[pd.DataFrame, str]:
    """Return one table, and the name given to a well that had none."""
    pieces = [(part.file, table) for part in parts for table in part.tables]
    wells = list(dict.fromkeys(well for _, table in pieces if "level" in table for well in table["well"].unique()))
    if SHARED in wells and len(wells) > 1:
        raise DataError("Some files of levels name their wells and some do not. Set `well` for those that do not.")
    nameless = wells[0] or ONLY_WELL
    wells = [well or nameless for well in wells]
    if sum(len(table) * len(wells) for _, table in pieces if table["well"].iloc[0] == SHARED) > MOST_CELLS / 4:
        raise DataError(
            f"Sharing these drivers among {len(wells):,} wells would pass {MOST_CELLS // 4:,} rows. Give them at a longer step."
        )
    blocks: dict[tuple[str, ...], list[tuple[str, pd.DataFrame]]] = {}
    for file, table in pieces:
        named = table["well"].unique().tolist()
        if named == [SHARED] or ("level" not in table and len(named) == 1 and named[0] not in wells and len(wells) > 0):
            # One station's weather holds for every well.
            table = (
                pd.DataFrame({"well": wells}).merge(table.drop(columns="well"), "cross")
                if len(wells) > 1
                else table.assign(well=nameless)
            )
        elif strangers := sorted(set(named) - set(wells)):
            if len(strangers) == len(named):
                raise DataError(
                    f"{file} has drivers for {listed(strangers)}, but the levels are of {listed(wells)}. Use the same names, or choose one with `where`."
                )
            notes.append(Note(file, "", "left out", f"{listed(strangers)}: drivers but no levels."))
            table = table[table["well"].isin(wells)]
        blocks.setdefault(tuple(table.columns[2:]), []).append((file, table))
    table = _latest(pieces=[piece for group in blocks.values() for piece in group], notes=notes)
    if empty := [name for name in table.columns[2:] if table[name].isna().all()]:
        notes.append(Note("", "", "left out", f"Column {listed(empty)}: it is empty."))
    table = table.drop(columns=empty)
    return checked(table[table.iloc[:, 2:].notna().any(axis=1)], what="Together the data"), nameless


def _latest(pieces: list[tuple[str, pd.DataFrame]], notes: list[Note]) -> pd.DataFrame:
    """Stack tables. Where several give a value, the last one's stands, and the revision is noted."""
    if len(pieces) == 1:
        return pieces[0][1]
    stacked = (
        pd.concat([table for _, table in pieces], keys=range(len(pieces)))
        .reset_index(level=0, names="piece")
        .reset_index(drop=True)
    )
    groups = stacked.groupby(KEYS, sort=False)
    for name in stacked.columns.drop([*KEYS, "piece"]):
        if sum(name in table for _, table in pieces) < 2:
            continue
        rows = stacked.loc[stacked[name].notna(), [*KEYS, "piece", name]]
        earlier = rows.groupby(KEYS, sort=False)[name].shift()
        changed = earlier.notna() & ~np.isclose(earlier, rows[name], rtol=1e-9, atol=1e-9)
        for piece, revised in rows[changed].groupby("piece"):
            file = pieces[int(piece)][0]
            if len(revised) > max(12, 0.8 * (rows["piece"] == piece).sum()):
                remedy = "set `well: '{file}'`" if name == "level" else f"map its column to `{name}_2`"
                raise DataError(
                    f"{file} changes nearly every {name} of an earlier file. If it is another series, {remedy}; if a revision, leave the old file out."
                )
            notes.append(
                Note(file, "", "repaired", f"It revises {name} on {listed(revised['date'].dt.date.unique())}.")
            )
    return groups.last().drop(columns="piece").reset_index()

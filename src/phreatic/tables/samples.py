"""Reading water analyses."""

import re
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from phreatic.tables import headers, ions, numbers, roles, units
from phreatic.tables.errors import DataError, about, listed
from phreatic.tables.options import Column, expanded
from phreatic.tables.reading import Note, Reading
from phreatic.tables.sheet import Sheet

_recognise = partial(headers.recognised, keys=headers.SAMPLE_KEYS, values={})
_UNDETECTED = [
    "nd",
    "n.d.",
    "n.d",
    "bdl",
    "b.d.l.",
    "bd",
    "not detected",
    "<dl",
    "<lod",
    "<loq",
    "<mdl",
    "lod",
    "n.n.",
    "tr",
    "trace",
]
_UNDETECTED += ["未检出", "低于检出限", "痕量"]
_MEASURED = {*ions.SPECIES, "alkalinity"}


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
            sheet = Sheet.open(path, entry, _recognise)
            tables.append(_table(sheet).assign(file=path.name))
            notes += sheet.notes
    table = pd.concat(tables).reset_index(names="line")
    named = table["sample"] != ""
    if (again := table.drop(columns=["file", "line"]).duplicated() & named).any():
        notes.append(Note("", "", "repaired", f"Repeated samples are counted once: {listed(table['sample'][again])}."))
    table["sample"] = table["sample"].where(named, (table.index + 1).astype(str))
    if "source" in table:
        spelled = (
            table["source"]
            .groupby(table["source"].str.normalize("NFKC").str.casefold().str.rstrip(".。"))
            .transform(lambda names: names.mode()[0])
            .astype("str")
        )
        if (changed := (spelled != table["source"]) & spelled.notna()).any():
            notes.append(
                Note(
                    "",
                    "",
                    "repaired",
                    f"Sources that differ only in letter case or typography are one: {listed(table['source'][changed].unique())}.",
                )
            )
        table["source"] = spelled
    first = [name for name in ("sample", "source", *ions.IONS) if name in table]
    table = table.loc[~again, [*first, *table.columns.drop([*first, "file", "line"])]].reset_index(drop=True)
    return Reading(table, notes + _flags(table), pd.DataFrame())


def _table(sheet: Sheet) -> pd.DataFrame:
    chemistry = [k for k, header in enumerate(sheet.headers) if header.known and header.name in _MEASURED]
    if len({sheet.headers[k].name for k in chemistry}) < 3:
        raise DataError(
            f"The major ions were not recognised among {sheet.names()}. Map them under `columns` to {', '.join(ions.IONS)}."
        )
    started = sum(sheet.text(k) != "" for k in chemistry) > 1
    sheet.drop_remarks(chemistry, started)
    table = pd.DataFrame({"sample": ""}, sheet.rows.index)
    below = pd.Series("", table.index)
    amounts: dict[str, tuple[pd.Series, str]] = {}
    for k, header in enumerate(sheet.headers):
        chosen = sheet.find(header.name) if header.name not in _MEASURED else _preferred(sheet, header.name)
        if header.name == "ignore":
            continue
        if header.known and k != chosen:
            sheet.note(
                "left out", f"Column {header.text}: {header.name} is read from {sheet.headers[chosen or 0].text}."
            )
        elif header.known and header.name == "date":
            table["date"] = sheet.dates(k)
            if (wrong := table["date"].isna() & ~numbers.tidied(sheet.rows[k]).isin(numbers.MISSING)).any():
                raise DataError(
                    f"Line {wrong.idxmax()} has '{sheet.text(k)[wrong.idxmax()]}' for its date. Correct it, or set `date_format`."
                )
        elif header.known and header.name in ions.DESCRIPTIONS:
            labels = sheet.labels(k)
            table[header.name] = (
                labels
                if header.name == "sample"
                else labels.mask(labels.str.lower().isin(["", "?", "-", "n/a", "na", "nan", "unknown", "未知", "待判"]))
            )
            sheet.note("read", f"{header.text} as {header.name}.")
        elif (measured := _measured(sheet, k)) is None:
            sheet.note(
                "left out", f"Column {header.text or k + 1}: it is not a measurement. Map it under `columns` to use it."
            )
        elif header.name in _MEASURED:
            amounts[header.name] = _concentration(sheet, k, measured[0])
            below += measured[1] if header.name not in ions.MINOR else ""
        else:
            table[header.name] = measured[0]
    table = table.assign(**_milligrams(sheet, amounts))
    if (below != "").any():
        table["below_detection"] = below.str.removesuffix("; ")
    _refuse_equivalents(sheet, table)
    return table


def _preferred(sheet: Sheet, name: str) -> int | None:
    """Of an ion given in several units, take mg/L."""
    having = [k for k, header in enumerate(sheet.headers) if header.known and header.name == name]
    ranks = {
        k: (
            not sheet.declared(k),
            units.spelled(sheet.headers[k].unit) not in ("", "mg/l"),
            "%" in sheet.headers[k].unit,
        )
        for k in having
    }
    best = [k for k in having if ranks[k] == min(ranks.values())]
    if len(best) > 1 and not ranks[best[0]][1]:
        raise DataError(
            f"{listed(sheet.headers[k].text for k in best)} all hold {name}. Keep one, or map the others to `ignore`."
        )
    return best[0] if best else None


def _measured(sheet: Sheet, k: int) -> tuple[pd.Series, pd.Series] | None:
    """Return a column's values, and the rule applied to each one below detection."""
    header, cells = sheet.headers[k], sheet.rows[k]
    if not header.known and not (header.text and roles.drivers([header.name])):
        return None
    text = numbers.tidied(cells)
    undetected = text.str.replace("< ", "<").isin(_UNDETECTED)
    limited = (
        text.str.fullmatch(r"[<≤]=? ?[\d.,]+|[\d.,]+ ?\(?l\)?") & ~undetected
    )  # '0.05L' is the Chinese standard's '<0.05'.
    if (undetected | limited).any():
        cells = cells.astype(object).mask(limited, text.str.strip("<≤= l()")).mask(undetected, "0")
    if (values := sheet.numbers(k, cells, optional=not header.known)) is None:
        return None
    rules = pd.Series("", cells.index).mask(
        limited, f"{header.name} " + sheet.text(k) + " is taken as half that limit; "
    )
    rules = rules.mask(undetected, f"{header.name} " + sheet.text(k) + " is taken as zero; ")
    if (marked := limited | undetected).any():
        sheet.note(
            "repaired",
            f"{header.text} is below detection in line {listed(cells.index[marked])}: half the limit, or zero where none is stated.",
        )
    return values.mask(limited, values / 2) * (sheet.declared(k) or Column()).factor, rules


def _concentration(sheet: Sheet, k: int, values: pd.Series) -> tuple[pd.Series, str]:
    """Return an ion in mg, meq or mmol a litre, and which."""
    header = sheet.headers[k]
    titled = {
        units.spelled(unit) for unit in re.findall(r"(?:mg|meq|mmol) ?[/·] ?l(?:-1)?", headers.folded(sheet.titles))
    }
    unit = units.spelled(header.unit or sheet.options.unit or (titled.pop() if len(titled) == 1 else "mg/l"))
    if header.name == "alkalinity" and unit == "mg/l" and "hco3" not in headers.folded(header.text + header.unit):
        unit = "mg/lcaco3"  # the convention for alkalinity
    if unit not in units.CONCENTRATIONS:
        raise DataError(
            f"Column {header.text}: the unit '{header.unit or unit}' is not understood. Declare mg/L, meq/L or mmol/L under `columns`."
        )
    if (values < 0).any():
        line = (values < 0).idxmax()
        raise DataError(
            f"Line {line} has {values[line]:g} for {header.text}. Write '<{-values[line]:g}' for a detection limit, or list the code under `missing`."
        )
    sheet.note("read", f"{header.text} as {header.name} ({unit.replace('/l', '/L').replace('caco3', ' as CaCO3')}).")
    scale, kind = units.CONCENTRATIONS[unit]
    return values * scale, kind


def _milligrams(sheet: Sheet, amounts: dict[str, tuple[pd.Series, str]]) -> dict[str, pd.Series]:
    def milligrams(name: str, counted_as: str) -> pd.Series:
        values, kind = amounts.get(name, (pd.Series(np.nan, sheet.rows.index), "mg"))
        return values * {"mg": 1, "meq": ions.equivalent_mass(counted_as), "mmol": ions.SPECIES[counted_as][0]}[kind]

    table = {name: milligrams(name, name) for name in ions.IONS + [name for name in ions.MINOR if name in amounts]}
    # Laboratories add the two by mass; given as amounts, potassium counts as that much sodium.
    sodium, potassium = milligrams("na", "na"), milligrams("k", "na")
    if (alone := table["na_k"].isna() & sodium.notna() & potassium.isna()).any():
        sheet.note("repaired", f"Na stands for Na+K where there is no K, in line {listed(alone.index[alone])}.")
    table["na_k"] = table["na_k"].fillna(sodium + potassium.fillna(0))
    table["hco3"] = table["hco3"].fillna(milligrams("alkalinity", "hco3"))
    return table


def _refuse_equivalents(sheet: Sheet, table: pd.DataFrame) -> None:
    """Where no unit is given, mg/L is assumed, unless the analyses only balance as equivalents or moles."""
    whole = table[ions.IONS].dropna()
    if (
        sheet.options.unit
        or whole.empty
        or any(header.unit for header in sheet.headers)
        or re.search(r"(?i)[/·] ?l", sheet.titles)
    ):
        return
    for unit, charges in ("meq/L", [1, 1, 1, -1, -1, -1]), ("mmol/L", [1, 2, 2, -1, -1, -2]):
        balance = np.median(np.abs(whole @ charges) / (whole @ np.abs(charges)).clip(1e-9))
        if balance < 0.04 and np.median(np.abs(ions.charge_balance(whole))) > 15 and whole["hco3"].median() < 40:
            raise DataError(
                f"No unit is given, and the ions balance as {unit} but not as mg/L. Set `unit`, or add it to the headers."
            )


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

"""The unit that a sheet's ions are in, and their amounts as mg/L."""

import re

import numpy as np
import pandas as pd

from phreatic.tables import headers, ions, units
from phreatic.tables.errors import DataError, listed
from phreatic.tables.sheet import Sheet

UNIT = r"(?:mg|meq|mmol) ?[/·] ?l(?:-1)?"
_RANKS = {"": 0, "mg/l": 0, "meq/l": 1, "%": 3}


def rank(unit: str) -> int:
    """Order units, the best first. mmol/L is among the rest, since laboratories count it in ions or in charges."""
    return _RANKS.get(units.spelled(unit), 2)


def preferred(sheet: Sheet, name: str) -> int | None:
    """Of an ion given in several units, take mg/L."""
    having = [k for k, header in enumerate(sheet.headers) if header.known and header.name == name]
    ranks = {k: (not sheet.declared(k), rank(sheet.headers[k].unit)) for k in having}
    best = [k for k in having if ranks[k] == min(ranks.values())]
    if len(best) > 1 and ranks[best[0]][1] == rank("mg/L"):
        raise DataError(
            f"{listed(sheet.headers[k].text for k in best)} all hold {name}. Keep one, or map the others to `ignore`."
        )
    return best[0] if best else None


def _stated(sheet: Sheet, k: int) -> str:
    """Return an ion's unit from its header, the settings, the titles or a footnote about all of them; or nothing."""
    footnotes = re.findall(
        r"(?:(?:离子|结果|^|注:)[^。;,]{0,2}单位|均[为以]|\bunits?:|(?:results|concentrations|values|ions)(?: are)? in )[^。;]*",
        headers.folded(sheet.remarks),
    )
    found = re.findall(UNIT, headers.folded(sheet.titles)) or re.findall(UNIT, " ".join(footnotes))
    around = found[0] if len(set(map(units.spelled, found))) == 1 else ""
    return sheet.headers[k].unit or sheet.options.unit or around


def amount(sheet: Sheet, k: int, values: pd.Series) -> tuple[pd.Series, str]:
    """Return an ion in mg, meq or mmol a litre, and which."""
    header = sheet.headers[k]
    unit = units.spelled(_stated(sheet, k) or "mg/l")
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


def milligrams(sheet: Sheet, amounts: dict[str, tuple[pd.Series, str]]) -> dict[str, pd.Series]:
    def in_mg(name: str, counted_as: str) -> pd.Series:
        values, kind = amounts.get(name, (pd.Series(np.nan, sheet.rows.index), "mg"))
        return values * {"mg": 1, "meq": ions.equivalent_mass(counted_as), "mmol": ions.SPECIES[counted_as][0]}[kind]

    table = {name: in_mg(name, name) for name in ions.IONS + [name for name in ions.MINOR if name in amounts]}
    # Laboratories add the two by mass; given as amounts, potassium counts as that much sodium.
    sodium, potassium = in_mg("na", "na"), in_mg("k", "na")
    if (alone := table["na_k"].isna() & sodium.notna() & potassium.isna()).any():
        sheet.note("repaired", f"Na stands for Na+K where there is no K, in line {listed(alone.index[alone])}.")
    table["na_k"] = table["na_k"].fillna(sodium + potassium.fillna(0))
    table["hco3"] = table["hco3"].fillna(in_mg("alkalinity", "hco3"))
    return table


def refuse_other_units(sheet: Sheet, table: pd.DataFrame) -> None:
    """Refuse analyses that balance only in another unit than the assumed mg/L, or than mmol/L of the ions themselves."""
    columns = [k for name in ("ca", "mg", "so4") if (k := preferred(sheet, name)) is not None]
    whole, stated = table[ions.IONS].dropna(), {units.spelled(_stated(sheet, k)) for k in columns}
    given = sheet.options.unit and not any(sheet.headers[k].unit for k in columns)
    if whole.empty or given or any(map(sheet.declared, columns)):
        return
    masses, charges = np.array([ions.SPECIES[ion] for ion in ions.IONS]).T

    def imbalance(meq: pd.DataFrame) -> float:
        return float(np.median(np.abs(meq @ np.sign(charges)) / meq.sum(axis=1).clip(1e-9)))

    as_read = np.median(np.abs(ions.charge_balance(table.loc[whole.index])))
    if stated == {"mmol/l"} and imbalance(whole / masses) < 0.025 and as_read > 5:
        raise DataError("The ions are given as mmol/L, but balance only as mmol of charge. If so, write meq/L instead.")
    for unit, size in ("meq/l", masses / np.abs(charges)), ("mmol/l", masses):
        around = stated == {unit} and not any(re.search(UNIT, headers.folded(sheet.headers[k].text)) for k in columns)
        if around and as_read > 10 and imbalance(whole / size / masses * np.abs(charges)) < 0.04:
            raise DataError(f"The ions seem to be in {unit}, but balance only as mg/L. Write the unit in each header.")
    for unit, meq in ("meq/L", whole), ("mmol/L", whole * np.abs(charges)):
        if stated == {""} and imbalance(meq) < 0.04 and as_read > 15 and whole["hco3"].median() < 40:
            raise DataError(
                f"No unit is given, and the ions balance as {unit} but not as mg/L. Set `unit`, or add it to the headers."
            )
